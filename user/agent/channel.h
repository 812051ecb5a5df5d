/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The ring of events that this process shares with the recorder. No thread ever waits for room. */
#ifndef GPUTRACE_AGENT_CHANNEL_H
#define GPUTRACE_AGENT_CHANNEL_H

#include "agent/link.h"

/* A forked child finds this zeroed. */
struct session {
	struct agent_channel *channel;
	int memory; /* this process's */
	u32 pid;
};

extern struct session *session;

/* Does nothing if this process has one already. */
int channel_open(u64 loader_debug, u64 runtime);

static inline bool is_recording(void)
{
	return session->channel &&
	       !atomic_load_explicit(&session->channel->closed, memory_order_relaxed);
}

/* The rest are for when is_recording(). */

/* How full the ring may be for an event to get in, in eighths */
enum headroom {
	UNLESS_BUSY = 2,
	UNLESS_CONGESTED = 6,
	UNLESS_NEARLY_FULL = 7,
	UNLESS_FULL = 8,
};

bool channel_has_room(enum headroom headroom);
void count_loss(enum loss loss);

/* A zeroed event of this thread. NULL if it was lost, which is counted. */
void *reserve_at(u64 time, u32 size, enum event_kind kind, u32 detail, enum loss loss);
void *reserve(u32 size, enum event_kind kind, u32 detail, enum loss loss);
void submit(void *event);
void discard(void *event);

__attribute__((format(printf, 2, 3))) void report_gap(const char *name, const char *format, ...);

/* Gives a recorder that is alive a moment to deal with all that was sent. */
void channel_await_recorder(void);

#endif
