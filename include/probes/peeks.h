/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Copies of the target's memory that the decoder will need, taken while it still holds them. BPF
 * and the agent each implement these, and share the logic in this directory, which is written for
 * the verifier. They also define __global, and read_user(), which returns 0 or an error.
 */
#ifndef GPUTRACE_PROBES_PEEKS_H
#define GPUTRACE_PROBES_PEEKS_H

#include "event.h"

#define PEEK_BYTES_MAX	     (32 * KiB)
#define LARGE_PIECES_MAX     256
#define REGISTER_ARGUMENTS   6
#define BATCH_OPERATIONS_MAX 256

/* Each returns 0 if it sent all that was asked, up to its limit. */
int peek_as(u32 kind, u64 address, u64 bytes);
int peek_large(u64 address, u64 bytes);
int peek_text(u64 address);
int peek_agent(u64 agent);
int peek_signal(u64 handle, u32 detail);
int peek_newest_code(u64 executable);

static __always_inline int peek(u64 address, u64 bytes)
{
	return peek_as(EVENT_PEEK, address, bytes);
}

/* What to send when a call returns. */
struct sequel {
	u64 results[2]; /* addresses of 8-byte results */
	u64 signal;
	u64 executable;
};

static __always_inline void peek_sequel(const struct sequel *sequel)
{
	peek(sequel->results[0], sizeof(u64));
	peek(sequel->results[1], sizeof(u64));
	peek_signal(sequel->signal, SIGNAL_OBSERVED);
	if (sequel->executable)
		peek_newest_code(sequel->executable);
}

#endif
