/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * --gpu-time. The GPU stamps the completion signal of whatever it runs, so work that has none is
 * lent one. No packet is added, and no header changes, so the order and the overlap stay the same.
 * A signal of the application's always stays: a stand-in could not pass its end on in order.
 */
#ifndef GPUTRACE_AGENT_STAMPS_H
#define GPUTRACE_AGENT_STAMPS_H

#include "agent/queue.h"

/* First, so that its own calls are not recorded. */
void stamps_install(void);
void stamps_expect_copy(void);

/* The signals lent to a queue's packets. NULL if it gets none, which the rest accept. */
struct loans *loans_new(struct queue *queue);
void loans_free(struct loans *loans);
/* Before the doorbell rings for @index. */
void loans_make(struct queue *queue, u64 index);
/* Sends the stamps of those that have finished. */
void loans_collect(struct loans *loans);

#endif
