/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * --gpu-time. The GPU stamps the completion signal of whatever it runs, so work that has none is
 * lent one. No packet is added, and no header changes, so the order and the overlap stay the same.
 */
#ifndef GPUTRACE_AGENT_STAMPS_H
#define GPUTRACE_AGENT_STAMPS_H

#include "agent/queue.h"

/* Before anything else is wrapped, and after, since one looks beneath the rest and one over it. */
void stamps_prepare(void);
void stamps_install(void);

/* The signals lent to a queue's packets. NULL if it gets none, which the rest accept. */
struct loans *loans_new(struct queue *queue);
void loans_free(struct loans *loans);
/* Before the doorbell rings for @index. */
void loans_make(struct queue *queue, u64 index);
/* Sends the stamps of those that have finished. */
void loans_collect(struct loans *loans);

/* proxy.c: a signal that counts several operations would keep only the last one's stamps. */

void proxies_prepare(void);
void proxies_install(void);
/* Returns a signal for one operation that passes its end on to @signal, or else @signal itself. */
u64 proxy_if_shared(u64 signal);

#endif
