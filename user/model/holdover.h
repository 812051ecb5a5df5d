/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The buffers that are live when a selected time begins. A viewer gets them as made just then. */
#ifndef GPUTRACE_MODEL_HOLDOVER_H
#define GPUTRACE_MODEL_HOLDOVER_H

#include "model/event.h"

struct holdover *holdover_new(void);
/* For an allocation, a free or the end of a process, from before that time */
void holdover_add(struct holdover *holdover, const struct event *event);
void holdover_deliver(struct holdover *holdover, u64 time, struct event_sink sink);
void holdover_free(struct holdover *holdover);

#endif
