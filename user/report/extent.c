// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "report/extent.h"

/*
 * Without stamps nothing shows that a packet was running at any one moment, so its duration has no
 * lower bound but 0.
 */
struct extent extent_of_work(const struct interval *interval)
{
	struct extent extent = {
		.periods[PROBABLE] = { interval->start, interval->end },
		.periods[POSSIBLE] = { interval->earliest, interval->latest ?: UNBOUNDED },
		.estimated = interval->timing != TIMING_EXACT,
	};

	if (!extent.estimated && interval->end > interval->error)
		extent.periods[CERTAIN] = (struct period){ interval->start + interval->error,
							   interval->end - interval->error };
	return extent;
}

struct extent extent_of_edges(struct period edges, bool both_seen, struct period limits)
{
	if (both_seen)
		return (struct extent){ .periods = { edges, edges, edges } };
	return (struct extent){ { [PROBABLE] = edges, [POSSIBLE] = limits }, .estimated = true };
}

bool extent_clip(struct extent *extent, struct period window)
{
	bool touches = period_touches(extent->periods[POSSIBLE], window);

	for (int i = 0; i < CERTAINTIES; i++) {
		extent->periods[i].start = MAX(extent->periods[i].start, window.start);
		if (extent->periods[i].end != UNBOUNDED)
			extent->periods[i].end = MIN(extent->periods[i].end, window.end);
	}
	return touches;
}

struct figure extent_length(const struct extent *extent)
{
	return (struct figure){
		.value = period_length(extent->periods[PROBABLE]),
		.low = period_length(extent->periods[CERTAIN]),
		.high = period_length(extent->periods[POSSIBLE]),
		.estimated = extent->estimated,
	};
}
