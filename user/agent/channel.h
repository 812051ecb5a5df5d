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

struct thread_identity {
	u32 tid;
	u32 pid; /* for which that holds */
};

extern struct session *session;
extern _Thread_local struct thread_identity this_thread;

/* Does nothing if this process has one already. */
int channel_open(u64 loader_debug, u64 runtime);

static inline bool is_recording(void)
{
	return session->channel &&
	       !atomic_load_explicit(&session->channel->closed, memory_order_relaxed);
}

/* The rest are for when is_recording(). */

/* How full the ring may be for an event to get in, in 64ths */
enum headroom {
	UNLESS_BUSY = 16,
	UNLESS_CONGESTED = 48,
	UNLESS_NEARLY_FULL = 56,
	UNLESS_ONLY_FAULTS_FIT = 63,
	UNLESS_FULL = 64,
};

bool channel_has_room(enum headroom headroom);
void count_loss(enum loss loss);
struct thread_identity identify_thread(void);

/* These are inline because every launch runs them. */

static inline bool channel_fits(struct agent_channel *channel, u64 end, enum headroom headroom)
{
	u64 consumed = atomic_load_explicit(&channel->consumed, memory_order_acquire);

	return (s64)(end - consumed) <= (s64)settings.ring_bytes / 64 * headroom;
}

static inline enum headroom headroom_for(enum event_kind kind, enum loss loss)
{
	if (kind == EVENT_FAULT || kind == EVENT_QUEUE_ERROR || kind == EVENT_AGENT)
		return UNLESS_FULL;
	return loss == LOSS_STATE ? UNLESS_ONLY_FAULTS_FIT : UNLESS_CONGESTED;
}

/* A zeroed event of this thread. NULL if it was lost, which is counted. */
static __always_inline void *reserve_at(u64 time, u32 size, enum event_kind kind, u32 detail,
					enum loss loss)
{
	struct agent_channel *channel = session->channel;
	u64 start = atomic_load_explicit(&channel->produced, memory_order_relaxed), padding;
	u64 bytes = sizeof(u64) + ((size + 7) & ~7U), mask = settings.ring_bytes - 1;
	struct thread_identity thread = this_thread;
	_Atomic u64 *entry;
	struct event *event;

	if (thread.pid != session->pid)
		thread = identify_thread();
	do {
		padding = mask + 1 - (start & mask);
		padding = padding < bytes ? padding : 0;
		if (!channel_fits(channel, start + padding + bytes, headroom_for(kind, loss))) {
			count_loss(loss);
			return NULL;
		}
	} while (
		!atomic_compare_exchange_weak(&channel->produced, &start, start + padding + bytes));

	entry = (void *)&channel->ring[start & mask];
	if (padding) {
		atomic_store_explicit(entry, padding | ENTRY_SKIPPED, memory_order_release);
		entry = (void *)channel->ring;
	}
	/* The size first, so that the recorder can step over an entry whose thread was killed. */
	atomic_store_explicit(entry, bytes, memory_order_relaxed);
	atomic_signal_fence(memory_order_seq_cst);
	event = (void *)(entry + 1);
	*event = (struct event){ .time = time, .tid = thread.tid, .kind = kind, .detail = detail };
	return event;
}

/* The same, at the present time */
void *reserve(u32 size, enum event_kind kind, u32 detail, enum loss loss);

static inline void end_entry(void *event, u64 flag)
{
	_Atomic u64 *entry = (_Atomic u64 *)event - 1;

	atomic_store_explicit(entry, atomic_load_explicit(entry, memory_order_relaxed) | flag,
			      memory_order_release);
}

static inline void submit(void *event)
{
	end_entry(event, ENTRY_READY);
}

static inline void discard(void *event)
{
	end_entry(event, ENTRY_SKIPPED);
}

__attribute__((format(printf, 2, 3))) void report_gap(const char *name, const char *format, ...);

/* Gives a recorder that is alive a moment to deal with all that was sent. */
void channel_await_recorder(void);

#endif
