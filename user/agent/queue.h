/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The application's AQL queues, found from their doorbells without a lock. */
#ifndef GPUTRACE_AGENT_QUEUE_H
#define GPUTRACE_AGENT_QUEUE_H

#include "agent/parts.h"

struct queue {
	_Atomic u64 doorbell; /* the one that the application rings; 0 if this entry is free */
	struct queue *next;
	/* What the GPU reads. Another tool's intercept queue may stand in front of it. */
	volatile struct hsa_queue *real;
	u64 id;
	bool intercepted;
	atomic_bool announced;
	_Atomic u64 sent;  /* if it is intercepted, the index after the last that was sent */
	_Atomic u32 *rung; /* by slot: the low half of the last index that was rung there, plus 1 */
	struct loans *loans;
	struct error_handler *handler;
	struct queue *older;
};

void queues_install(void);
/* The runtime is stopping, and destroys them without a call for each. */
void queues_forget(void);

/* NULL unless @signal is a doorbell. */
struct queue *queue_of_doorbell(u64 signal);

static inline volatile struct aql_packet *queue_slot(const struct queue *queue, u64 index)
{
	return pointer_to(aql_slot_address(queue->real->ring, queue->real->slots, index));
}

#endif
