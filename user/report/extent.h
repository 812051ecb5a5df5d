/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* When something happened: certainly, probably and possibly. */
#ifndef GPUTRACE_REPORT_EXTENT_H
#define GPUTRACE_REPORT_EXTENT_H

#include "model/event.h"
#include "report/figure.h"

/* Empty unless @start is before @end */
struct period {
	u64 start, end;
};

enum certainty {
	CERTAIN,
	PROBABLE,
	POSSIBLE, /* it ends at UNBOUNDED if its end was never seen */
	CERTAINTIES
};

struct extent {
	struct period periods[CERTAINTIES];
	bool estimated;
};

static inline u64 period_length(struct period period)
{
	return period.end - MIN(period.start, period.end);
}

static inline bool period_touches(struct period period, struct period other)
{
	return period.start <= other.end && period.end >= other.start;
}

struct extent extent_of_work(const struct interval *interval);
/* From @start to @end, of which either may be a guess. It then lies somewhere in @limits. */
struct extent extent_of_edges(struct period edges, bool both_seen, struct period limits);
/* Returns whether any of it may be left. An end that was never seen stays UNBOUNDED. */
bool extent_clip(struct extent *extent, struct period window);
struct figure extent_length(const struct extent *extent);

#endif
