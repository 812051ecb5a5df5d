/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The recorder's end of an agent's ring. All that is in it comes from the target, and may be false.
 */
#ifndef GPUTRACE_CAPTURE_CHANNEL_H
#define GPUTRACE_CAPTURE_CHANNEL_H

#include "agent.h"

struct channel {
	struct agent_channel *shared;
	u32 ring_bytes;
	u64 consumed;
	u64 blocked_since; /* by an entry that is being written, or 0 */
	u64 malformed;	   /* entries that were dropped */
};

/* @file stays the caller's. */
int channel_map(struct channel *channel, int file, u32 ring_bytes);
/* The agent then sends no more. */
void channel_unmap(struct channel *channel);

/*
 * Hands a checked copy of each event that is there now to @consume. Returns false if one that is
 * still being written held back the rest. If the process has @ended, such a one is passed over.
 */
bool channel_drain(struct channel *channel, bool ended,
		   void (*consume)(void *context, struct event *event), void *context);

#endif
