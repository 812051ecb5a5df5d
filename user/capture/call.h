/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Library calls: pairs each with its return and its copies of memory, and hands it on. */
#ifndef GPUTRACE_CAPTURE_CALL_H
#define GPUTRACE_CAPTURE_CALL_H

#include "capture/process.h"

struct call {
	struct process *process;
	struct thread *thread;
	enum api api;
	u64 argument[CALL_ARGUMENTS];
	u64 entered;
	u64 returned; /* 0 until it has */
	u64 value;
	u32 stack;
	u64 id; /* for its handlers to keep something in */
	/* Private */
	u64 frame;
	GPtrArray *peeks;
	u64 peeked_bytes;
	GList open_link;
};

typedef void call_handler(struct call *call);

/* Whether the decoder wants to see @api return. */
bool call_has_return(enum api api);

void call_peeked(struct process *process, struct thread *thread, const struct peek_event *peek);
void call_signal_seen(struct process *process, struct thread *thread,
		      const struct signal_event *seen, u64 time);
void call_entered(struct process *process, struct thread *thread, const struct call_event *event,
		  u64 time);
void call_returned(struct process *process, struct thread *thread, const struct return_event *event,
		   u64 time);
/* For a thread whose calls will never be seen to return. */
void calls_abandon(struct process *process, struct thread *thread);

/* A copy is written once it is known to have been accepted, but with the time of its call. */
u64 calls_oldest_unwritten(struct decoder *decoder, u64 drained);

/* The target's memory as it was during the call. If no probe copied it, the call counts as lost. */
bool call_read(struct call *call, u64 address, void *buffer, u64 size);
/* Likewise, but NULL is no loss. */
GBytes *call_bytes(struct call *call, u64 address, u64 size);
/* How many of a list's @count entries to read. A longer one than @limit counts as a loss. */
u64 call_list_length(struct call *call, u64 count, u64 limit);
char *call_text(struct call *call, u64 address);
/* 0 for a CPU. */
u32 process_agent_gpu(struct process *process, u64 agent);

#endif
