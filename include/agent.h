/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What the agent and the recorder say to each other. Both come from one build, so this may change
 * freely, with the version. The agent connects to the recorder's socket for each message.
 */
#ifndef GPUTRACE_AGENT_H
#define GPUTRACE_AGENT_H

#include <stdatomic.h>

#include "control.h"
#include "event.h"

#define AGENT_VERSION 1

/* Holds the flags, the ring's size, the SMI mask, and the socket's abstract name. */
#define AGENT_VARIABLE	   "GPUTRACE_AGENT"
#define AGENT_FORMAT(name) "%x,%x,%llx,%" name "s"

enum agent_flags {
	AGENT_TIMELINE = 1 << 0,
	AGENT_MEMORY_STACKS = 1 << 1,
	AGENT_LAUNCH_STACKS = 1 << 2,
	AGENT_GPU_TIME = 1 << 3,
	AGENT_REPLACES_CODE = 1 << 4,
};

enum agent_purpose {
	/* Brings the channel and the process's memory. The recorder hangs up when it has looked. */
	AGENT_HELLO,
	/* Brings a GPU's SMI descriptor. */
	AGENT_SMI,
	/* Names a code object in memory. The answer is an errno or 0, and perhaps a file to load.
	 */
	AGENT_CODE,
};

#define AGENT_DESCRIPTORS_MAX 2

struct agent_message {
	u32 version;
	u32 purpose;
	union {
		struct {
			u64 loader_debug;
			u64 runtime; /* any address in its code */
		} hello;
		u32 smi_gpu;
		struct {
			u64 address;
			u64 bytes;
		} code;
	};
};

/* Something that the agent cannot see. */
struct gap_event {
	struct event event;
	char name[64];
	char detail[192];
};

/* After EVENT_LEAVING the agent waits, so that the recorder can read what is left in signals. */

/*
 * Each entry of the ring is a word with its size, and then an event. A thread reserves one by
 * moving
 * @produced, and the recorder zeroes what it has consumed. An entry never wraps.
 */
#define ENTRY_READY   (1ULL << 32)
#define ENTRY_SKIPPED (1ULL << 33)

#define CHANNEL_EXITED (1U << 31)

struct agent_channel {
	/* The agent writes these. */
	_Alignas(64) _Atomic u64 produced;
	_Atomic u64 lost[LOSS_KINDS];
	_Atomic u32 exit_status; /* with CHANNEL_EXITED, once the process has called exit() */

	/* The recorder writes these. */
	_Alignas(64) _Atomic u64 consumed;
	_Atomic u64 drained_at;
	_Atomic u32 closed;
	_Alignas(64) _Atomic u64 plain_kernels[1 << PLAIN_KERNEL_BITS];

	_Alignas(PAGE_BYTES) u8 ring[];
};

#endif
