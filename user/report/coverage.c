// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <math.h>

#include "report/coverage.h"
#include "util/compare.h"

/* For a whole pool: 8 MiB and 6 MiB, and some more while one coverage is sorted */
#define POOL_PERIODS (4 * COVERAGE_POOL_EASY)
#define POOL_CELLS   (1 << 18)

#define CELLS_MIN 2
#define CELLS_MAX 8192

struct cell {
	struct period hull; /* of what is covered */
	u64 covered;
};

struct coverage {
	struct coverage_pool *pool;
	GList link;
	enum certainty certainty;
	bool guessed;

	GArray *periods; /* not yet folded */
	bool unsorted;	 /* otherwise they ascend, and are apart */

	struct cell *cells;
	u32 cell_count;
	u32 shift; /* the logarithm of a cell's length */
};

struct coverage *coverage_new(struct coverage_pool *pool, enum certainty certainty)
{
	struct coverage *coverage = g_new(struct coverage, 1);

	*coverage = (struct coverage){
		.pool = pool,
		.link.data = coverage,
		.certainty = certainty,
		.periods = g_array_new(false, false, sizeof(struct period)),
	};
	g_queue_push_tail_link(&pool->members, &coverage->link);
	return coverage;
}

void coverage_free(struct coverage *coverage)
{
	coverage->pool->periods -= coverage->periods->len;
	g_queue_unlink(&coverage->pool->members, &coverage->link);
	g_array_unref(coverage->periods);
	g_free(coverage->cells);
	g_free(coverage);
}

static struct period *period_at(const struct coverage *coverage, u32 index)
{
	return &g_array_index(coverage->periods, struct period, index);
}

static int by_start(const void *left, const void *right)
{
	const struct period *a = left, *b = right;

	return COMPARE(a->start, b->start);
}

/* An array never gives memory back, so it is replaced. */
static void keep_first(struct coverage *coverage, u32 count)
{
	GArray *old = coverage->periods;

	coverage->pool->periods -= old->len - count;
	coverage->periods = g_array_new(false, false, sizeof(struct period));
	g_array_append_vals(coverage->periods, old->data, count);
	g_array_unref(old);
}

static void join_overlaps(struct coverage *coverage)
{
	u32 kept = 1;

	if (!coverage->unsorted)
		return;
	g_array_sort(coverage->periods, by_start);
	for (u32 i = 1; i < coverage->periods->len; i++) {
		struct period *last = period_at(coverage, kept - 1), next = *period_at(coverage, i);

		if (next.start <= last->end)
			last->end = MAX(last->end, next.end);
		else
			*period_at(coverage, kept++) = next;
	}
	keep_first(coverage, kept);
	coverage->unsorted = false;
}

static struct period intersection(struct period a, struct period b)
{
	return (struct period){ MAX(a.start, b.start), MIN(a.end, b.end) };
}

/* @part must be apart from what @cell has. */
static void cell_extend(struct cell *cell, struct cell part)
{
	cell->hull.start = cell->covered ? MIN(cell->hull.start, part.hull.start) : part.hull.start;
	cell->hull.end = MAX(cell->hull.end, part.hull.end);
	cell->covered += part.covered;
}

static u64 overlap_of(struct coverage *coverage, const struct cell *a, const struct cell *b)
{
	u64 shared = period_length(intersection(a->hull, b->hull));
	u64 holes = period_length(a->hull) - a->covered + period_length(b->hull) - b->covered;
	u64 most = MIN(shared, MIN(a->covered, b->covered)), least = shared - MIN(shared, holes);
	u64 by_chance;

	if (least >= most)
		return most;
	coverage->guessed = true;
	if (coverage->certainty != PROBABLE)
		return coverage->certainty == CERTAIN ? most : least;
	by_chance = (double)shared * a->covered / period_length(a->hull) * b->covered /
		    period_length(b->hull);
	return CLAMP(by_chance, least, most);
}

static void cell_unite(struct coverage *coverage, struct cell *cell, struct cell other)
{
	u64 overlap = overlap_of(coverage, cell, &other);

	cell_extend(cell, other);
	cell->covered -= overlap;
}

/* Makes a grid that reaches over the periods too. Returns the number of its first cell. */
static u64 regrid(struct coverage *coverage, u32 cells_max)
{
	g_autofree struct cell *old = coverage->cells;
	u32 old_count = coverage->cell_count, count = coverage->periods->len;
	u64 first = UNBOUNDED, last = 0;

	if (count) {
		first = period_at(coverage, 0)->start;
		last = period_at(coverage, count - 1)->end - 1;
	}
	if (old) {
		first = MIN(first, old[0].hull.start);
		last = MAX(last, old[old_count - 1].hull.end - 1);
	}
	while ((last >> coverage->shift) - (first >> coverage->shift) >= cells_max)
		coverage->shift++;
	first >>= coverage->shift;
	coverage->cell_count = (last >> coverage->shift) - first + 1;
	coverage->cells = g_new0(struct cell, coverage->cell_count);
	for (u32 i = 0; old && i < old_count; i++)
		if (old[i].covered)
			cell_extend(
				&coverage->cells[(old[i].hull.start >> coverage->shift) - first],
				old[i]);
	return first;
}

static void fold(struct coverage *coverage)
{
	u32 share = POOL_CELLS / coverage->pool->members.length;
	g_autofree struct cell *added = NULL;
	u64 first;

	if (!coverage->periods->len && !coverage->cells)
		return;
	first = regrid(coverage, CLAMP(share, CELLS_MIN, CELLS_MAX));
	added = g_new0(struct cell, coverage->cell_count);
	for (u32 i = 0; i < coverage->periods->len; i++) {
		for (struct period rest = *period_at(coverage, i); period_length(rest);) {
			u64 last_in_cell = rest.start | ((1ULL << coverage->shift) - 1);
			struct period part = { rest.start, MIN(rest.end - 1, last_in_cell) + 1 };

			cell_extend(&added[(part.start >> coverage->shift) - first],
				    (struct cell){ part, period_length(part) });
			rest.start = part.end;
		}
	}
	for (u32 i = 0; i < coverage->cell_count; i++)
		if (added[i].covered)
			cell_unite(coverage, &coverage->cells[i], added[i]);
	keep_first(coverage, 0);
}

void coverage_pool_shrink(struct coverage_pool *pool)
{
	for (GList *link = pool->members.head; link; link = link->next)
		join_overlaps(link->data);
	if (pool->periods <= COVERAGE_POOL_EASY / 2)
		return;
	for (GList *link = pool->members.head; link; link = link->next)
		fold(link->data);
}

void coverage_add(struct coverage *coverage, struct period period)
{
	u32 count = coverage->periods->len;
	struct period *last = count ? period_at(coverage, count - 1) : NULL;

	if (!period_length(period))
		return;
	if (last && period.start >= last->start && period.start <= last->end) {
		last->end = MAX(last->end, period.end);
		return;
	}
	coverage->unsorted |= last && period.start < last->start;
	g_array_append_val(coverage->periods, period);
	if (++coverage->pool->periods >= POOL_PERIODS)
		coverage_pool_shrink(coverage->pool);
}

/* Afterwards it has periods or cells, but not both. Returns how many. */
static u32 settle(struct coverage *coverage)
{
	join_overlaps(coverage);
	if (coverage->cells)
		fold(coverage);
	return coverage->cells ? coverage->cell_count : coverage->periods->len;
}

static struct cell piece_at(const struct coverage *coverage, u32 index)
{
	if (coverage->cells)
		return coverage->cells[index];
	return (struct cell){ *period_at(coverage, index),
			      period_length(*period_at(coverage, index)) };
}

u64 coverage_length(struct coverage *coverage, bool *guessed)
{
	u64 length = 0;

	for (u32 i = 0, count = settle(coverage); i < count; i++)
		length += piece_at(coverage, i).covered;
	*guessed |= coverage->guessed;
	return length;
}

void coverage_plot(struct coverage *coverage, struct period whole, float *shares, u32 count)
{
	double width = (double)period_length(whole) / count;

	for (u32 i = 0, pieces = settle(coverage); i < pieces; i++) {
		struct cell piece = piece_at(coverage, i);
		struct period inside = intersection(piece.hull, whole);
		double from, to;

		if (!period_length(inside))
			continue;
		from = (inside.start - whole.start) / width;
		to = (inside.end - whole.start) / width;
		for (u32 column = from; column < count && column < to; column++)
			shares[column] += (fmin(to, column + 1) - fmax(from, column)) *
					  piece.covered / period_length(piece.hull);
	}
}
