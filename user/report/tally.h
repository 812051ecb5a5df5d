/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The sum of the durations of packets, with bounds. */
#ifndef GPUTRACE_REPORT_TALLY_H
#define GPUTRACE_REPORT_TALLY_H

#include "report/extent.h"

/* Starts as zeros. */
struct tally {
	struct figure time;

	/* The last ordered packet, and how far the upper bound covers its queue */
	u64 queue, index, covered_until;
	/* Packets whose end was never seen. The sum of their starts may wrap. */
	u64 open, open_starts;
};

void tally_add(struct tally *tally, const struct queued *queued, const struct extent *extent);
/* What had no end may have lasted to the end of @window, in which it starts. */
void tally_close(struct tally *tally, struct period window);

#endif
