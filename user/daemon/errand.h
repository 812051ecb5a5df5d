/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Lets other threads have something done on the one that owns the capture. */
#ifndef GPUTRACE_DAEMON_ERRAND_H
#define GPUTRACE_DAEMON_ERRAND_H

struct errands *errands_new(void);
void errands_free(struct errands *errands);

/* Returns when errands_do() has called @run. */
void errands_ask(struct errands *errands, void (*run)(void *context), void *context);
void errands_do(struct errands *errands);

#endif
