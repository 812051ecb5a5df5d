/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A process whose agent has called. */
#ifndef GPUTRACE_CAPTURE_RESIDENT_H
#define GPUTRACE_CAPTURE_RESIDENT_H

#include "capture/channel.h"
#include "capture/launch.h"
#include "capture/process.h"

struct resident {
	struct process *process;
	struct channel channel;
	struct smi *smi;
	u64 lost[LOSS_KINDS];
	u64 malformed;
	/* Its glimpses are a stalled process's rings, in case that is killed. */
	struct thread vigil;
	u64 vigil_due;
	u64 held_since; /* when its channel first held events back, or 0 */
	u64 held_paid;	/* how much of that time is in its budget */
};

/* Tells the decoder of the process, as BPF would. */
struct process *resident_introduce(struct decoder *decoder, u32 pid, u32 uid, u32 gid);
/* Puts it in the trace. Takes over @memory, and @channel. */
struct resident *resident_new(struct process *process, const struct agent_message *hello,
			      const struct channel *channel, int memory);
void resident_free(struct resident *resident);

/* The SMI events that a process can see of itself, as a mask for its descriptors */
u64 resident_smi_mask(void);
/* Takes over @fd, which is -1 if the driver refused. */
void resident_add_smi(struct resident *resident, u32 gpu, int fd);

bool resident_drain(struct resident *resident, bool ended);
void resident_keep_vigil(struct resident *resident);

/* If its address space has gone, fills in the event that says how. */
bool resident_has_ended(const struct resident *resident, const struct launch *launch,
			struct event *end);
/* Feeds the last of its events, and its stalled rings if it died of @signal. */
void resident_flush(struct resident *resident, int signal);

#endif
