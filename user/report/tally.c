// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "report/tally.h"

/*
 * In a deep queue each packet's bounds span most of the backlog, and their sum would grow with its
 * square. But ordered packets cannot overlap, so together they fit in the union of their bounds.
 */
static struct period not_yet_covered(struct tally *tally, const struct queued *queued,
				     struct period possible)
{
	if (!queued->ordered || !queued->queue)
		return possible;
	if (queued->queue == tally->queue && queued->index > tally->index)
		possible.start = MAX(possible.start, tally->covered_until);
	tally->queue = queued->queue;
	tally->index = queued->index;
	tally->covered_until = MAX(possible.start, possible.end);
	return possible;
}

void tally_add(struct tally *tally, const struct queued *queued, const struct extent *extent)
{
	struct period possible = not_yet_covered(tally, queued, extent->periods[POSSIBLE]);
	struct figure time = extent_length(extent);

	time.high = period_length(possible);
	if (time.high && possible.end == UNBOUNDED) {
		tally->open++;
		tally->open_starts += possible.start;
		time.high = 0;
	}
	figure_add(&tally->time, time);
}

void tally_close(struct tally *tally, struct period window)
{
	u64 open_ns = tally->open * window.end - tally->open_starts;

	if (period_length(window))
		tally->time.high = saturated_sum(tally->time.high, open_ns);
	tally->open = tally->open_starts = 0;
	/* Estimates can overlap where the packets cannot. */
	figure_limit(&tally->time, tally->time.high);
}
