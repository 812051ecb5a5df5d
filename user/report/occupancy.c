// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "report/occupancy.h"

static void cover(struct occupancy *occupancy, struct coverage_pool *pool, enum certainty certainty,
		  struct period period)
{
	if (!period_length(period))
		return;
	if (!occupancy->coverages[certainty])
		occupancy->coverages[certainty] = coverage_new(pool, certainty);
	coverage_add(occupancy->coverages[certainty], period);
}

void occupancy_add(struct occupancy *occupancy, struct coverage_pool *pool,
		   const struct extent *extent)
{
	struct period possible = extent->periods[POSSIBLE];

	occupancy->estimated |= extent->estimated;
	cover(occupancy, pool, CERTAIN, extent->periods[CERTAIN]);
	cover(occupancy, pool, PROBABLE, extent->periods[PROBABLE]);
	if (possible.end == UNBOUNDED)
		occupancy->open_since =
			MIN(occupancy->open_since ?: UNBOUNDED, possible.start ?: 1);
	else
		cover(occupancy, pool, POSSIBLE, possible);
}

void occupancy_close(struct occupancy *occupancy, struct coverage_pool *pool, u64 end)
{
	if (occupancy->open_since)
		cover(occupancy, pool, POSSIBLE, (struct period){ occupancy->open_since, end });
	occupancy->open_since = 0;
}

struct figure occupancy_take(struct occupancy *occupancy)
{
	bool estimated = occupancy->estimated;
	u64 lengths[CERTAINTIES] = { 0 }, low, high;

	for (int i = 0; i < CERTAINTIES; i++) {
		bool guessed = false;

		if (!occupancy->coverages[i])
			continue;
		lengths[i] = coverage_length(occupancy->coverages[i], &guessed);
		estimated |= guessed && i == PROBABLE;
		coverage_free(occupancy->coverages[i]);
	}
	*occupancy = (struct occupancy){ 0 };
	low = lengths[CERTAIN];
	high = MAX(lengths[POSSIBLE], low);
	return (struct figure){ CLAMP(lengths[PROBABLE], low, high), low, high, estimated };
}
