/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* For how long at least one of many things was happening, with bounds. */
#ifndef GPUTRACE_REPORT_OCCUPANCY_H
#define GPUTRACE_REPORT_OCCUPANCY_H

#include "report/coverage.h"

/* Starts as zeros. */
struct occupancy {
	struct coverage *coverages[CERTAINTIES];
	u64 open_since; /* the earliest start of anything whose end was never seen, or 0 */
	bool estimated;
};

void occupancy_add(struct occupancy *occupancy, struct coverage_pool *pool,
		   const struct extent *extent);
/* What had no end may have lasted until @end, and no longer counts after that. */
void occupancy_close(struct occupancy *occupancy, struct coverage_pool *pool, u64 end);
/* Returns the total, and leaves @occupancy as zeros. */
struct figure occupancy_take(struct occupancy *occupancy);

#endif
