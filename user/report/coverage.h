/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The length of the union of periods that come in any order. It is exact until a pool of coverages
 * fills its memory. Then periods are folded into a grid that knows only how much of each cell is
 * covered, and where later periods fall among those, the overlap is no longer certain.
 */
#ifndef GPUTRACE_REPORT_COVERAGE_H
#define GPUTRACE_REPORT_COVERAGE_H

#include "report/extent.h"

/* Starts as zeros. */
struct coverage_pool {
	GQueue members;
	size_t periods;
};

/* A pool has room for four times as many periods. */
#define COVERAGE_POOL_EASY (1 << 17)

void coverage_pool_shrink(struct coverage_pool *pool);

/* Call this when few of the periods still to come will fall among those that have. */
static inline void coverage_pool_rest(struct coverage_pool *pool)
{
	if (pool->periods > COVERAGE_POOL_EASY)
		coverage_pool_shrink(pool);
}

struct coverage;

/* An uncertain overlap is resolved so that the length errs to the side that @certainty allows. */
struct coverage *coverage_new(struct coverage_pool *pool, enum certainty certainty);
void coverage_free(struct coverage *coverage);
void coverage_add(struct coverage *coverage, struct period period);

/* Sets *@guessed if an overlap was uncertain. */
u64 coverage_length(struct coverage *coverage, bool *guessed);
/* Adds to @shares how much of each of @count equal parts of @whole is covered, from 0 to 1. */
void coverage_plot(struct coverage *coverage, struct period whole, float *shares, u32 count);

#endif
