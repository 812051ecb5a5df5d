// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <math.h>

#include "export/legion_summary.h"
#include "export/legion_tiling.h"

/* A tile has fewer buckets where all of them together would be too many. */
#define BUCKETS_WANTED (1 << 21)
#define BUCKETS_MIN    32
#define BUCKETS_MAX    1000
/* Rounding makes a steady stretch compare equal, and only its ends are written. */
#define PRECISION 10000

static double *steps_of(const struct utilisation *utilisation, u32 tile)
{
	return utilisation->steps + (size_t)tile * (utilisation->buckets + 2);
}

void utilisation_init(struct utilisation *utilisation, const GArray *tiles, u32 kinds)
{
	u32 buckets = CLAMP(BUCKETS_WANTED / tiles->len / MAX(kinds, 1), BUCKETS_MIN, BUCKETS_MAX);

	utilisation->tiles = tiles;
	utilisation->buckets = buckets - buckets % TILE_PARTS;
	utilisation->steps = g_new0(double, (size_t)tiles->len *(utilisation->buckets + 2));
}

void utilisation_clear(struct utilisation *utilisation)
{
	g_free(utilisation->steps);
}

/* A change within a bucket counts in part there, and in full from the next. */
static void add_step(double *steps, double position, double weight)
{
	u32 bucket = position;
	double late = weight * (position - bucket);

	steps[bucket] += weight - late;
	steps[bucket + 1] += late;
}

void utilisation_add(struct utilisation *utilisation, const struct kind *kind, u32 tile,
		     struct period period, u64 weight)
{
	struct period whole = tile_at(utilisation->tiles, tile)->period;
	double scale = (double)utilisation->buckets / (whole.stop - whole.start);
	double from = (period.start - whole.start) * scale;
	double to = (period.stop - whole.start) * scale;

	if (kind_styles[kind->type].measure == MEASURE_PRESENCE) {
		from = MIN(floor(from), utilisation->buckets - 1);
		to = CLAMP(ceil(to), from + 1, utilisation->buckets);
	}
	add_step(steps_of(utilisation, tile), from, weight);
	add_step(steps_of(utilisation, tile), to, -(double)weight);
}

/* Replaces a tile's steps with its shares. Those of its parts are there already. */
static void find_shares(struct utilisation *utilisation, const struct kind *kind, u32 tile)
{
	bool is_presence = kind_styles[kind->type].measure == MEASURE_PRESENCE;
	u32 parts = tile_at(utilisation->tiles, tile)->parts, buckets = utilisation->buckets;
	double *shares = steps_of(utilisation, tile), weight = 0;

	for (u32 i = 0; !parts && i < buckets; i++) {
		weight += shares[i];
		shares[i] = CLAMP(weight / MAX(kind->capacity, 1), 0, 1);
	}
	for (u32 i = 0; parts && i < TILE_PARTS * buckets; i++) {
		double share = steps_of(utilisation, parts + i / buckets)[i % buckets];
		double *sum = &shares[i / TILE_PARTS];

		*sum = is_presence ? MAX(*sum, share) : *sum + share / TILE_PARTS;
	}
}

struct point {
	u64 time;
	float share;
};

static u32 find_points(const struct utilisation *utilisation, u32 tile, struct point *points)
{
	struct period whole = tile_at(utilisation->tiles, tile)->period;
	unsigned __int128 width = whole.stop - whole.start;
	u32 count = 0;

	for (u32 i = 0; i < utilisation->buckets; i++) {
		struct point point = {
			whole.start + width * (2 * i + 1) / (2 * utilisation->buckets),
			(float)(round(steps_of(utilisation, tile)[i] * PRECISION) / PRECISION),
		};

		if (count && point.time == points[count - 1].time)
			continue;
		if (count > 1 && point.share == points[count - 1].share &&
		    point.share == points[count - 2].share)
			count--;
		points[count++] = point;
	}
	return count;
}

static void write_tile(const struct utilisation *utilisation, u32 tile, struct entry_id id,
		       struct legion_file *file)
{
	struct point points[BUCKETS_MAX];
	u32 count = find_points(utilisation, tile, points);
	u8 *at = legion_file_begin_tile(file, "summary_tile", id,
					tile_at(utilisation->tiles, tile)->period, "utilization");

	at = put_array(at, count);
	for (u32 i = 0; i < count; i++) {
		at = put_word(put_map(legion_file_make_room(file, at), 2), "time");
		at = put_word(put_number(at, points[i].time), "util");
		at += cbor_encode_single(points[i].share, at, HEAD_MAX);
	}
	legion_file_end(file, at);
}

void utilisation_write(struct utilisation *utilisation, const struct kind *kind,
		       struct legion_file *file)
{
	struct entry_id id = ((struct slot *)kind->slots->pdata[0])->id;
	u32 tiles = utilisation->tiles->len;

	id.slot = SUMMARY_INDEX;
	for (u32 tile = tiles; tile--;) {
		find_shares(utilisation, kind, tile);
		write_tile(utilisation, tile, id, file);
	}
	memset(utilisation->steps, 0,
	       (steps_of(utilisation, tiles) - utilisation->steps) * sizeof(double));
}
