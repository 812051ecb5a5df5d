/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The few lines on standard error that say what a decoded trace held, and what it lacked. */
#ifndef GPUTRACE_EXPORT_SUMMARY_H
#define GPUTRACE_EXPORT_SUMMARY_H

#include "model/model.h"
#include "model/origin.h"

struct summary {
	const struct origin *origin; /* of the trace that is being added */
	u64 events[EVENT_TYPES];
	u64 timings[TIMINGS]; /* of dispatches, copies and fills */
	u64 sample_period;
	u64 bytes_copied;
	u64 interrupts; /* a storm counts once */
	u64 retries;
	u64 lost;
	u64 missing_probes;
};

/* Faults, losses and missing probes are printed as they come, up to a few of each. */
void summary_add(struct summary *summary, const struct event *event);
bool summary_has_work(const struct summary *summary);
void summary_print(const struct summary *summary, const struct model_totals *totals);

#endif
