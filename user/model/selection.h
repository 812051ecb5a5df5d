/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The part of a timeline that somebody wants. All zeros select everything. */
#ifndef GPUTRACE_MODEL_SELECTION_H
#define GPUTRACE_MODEL_SELECTION_H

#include <glib.h>

#include "model/event.h"

struct number_range {
	u64 first, last;
};

struct moment {
	bool given;
	bool absolute; /* on the timeline's clock, rather than since its start */
	u64 ns;
};

struct selection {
	struct moment from, to;
	u64 around_fault_ns;
	/* Of struct number_range, or NULL */
	GArray *pids, *ranks, *gpus;
	GPtrArray *kernels; /* of glob patterns in UTF-8, or NULL */
};

#define NO_RANK G_MAXUINT64

u64 rank_of_process(const struct record_process *process);

static inline bool selection_has_times(const struct selection *selection)
{
	return selection->from.given || selection->to.given || selection->around_fault_ns;
}

static inline bool selection_has_processes(const struct selection *selection)
{
	return selection->pids || selection->ranks;
}

/* Work that never ran counts while it waited, which is what a look at a fault or a hang is for. */
bool interval_overlaps(const struct interval *interval, u64 from, u64 to);

void selection_clear(struct selection *selection);
bool selection_is_partial(const struct selection *selection);
bool selection_wants_process(const struct selection *selection,
			     const struct record_process *process);

/* Passes on the events of one trace that a selection wants, between two times on its clock. */
struct filter *filter_new(const struct selection *selection, u64 from, u64 to,
			  struct event_sink sink);
/* For a viewer: see holdover.h. */
void filter_hold_buffers_over(struct filter *filter);
void filter_deliver(void *filter, const struct event *event);
void filter_free(struct filter *filter, u64 trace_end);

#endif
