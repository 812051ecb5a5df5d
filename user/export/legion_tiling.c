// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "export/legion_tiling.h"

/* How many items of one slot may start in a tile: the first, unless that makes too many files */
#define TILE_ITEMS     16384
#define TILE_ITEMS_MAX 131072
#define FILES_WANTED   20000

static bool divide(GArray *tiles, u32 index)
{
	struct tile tile = *tile_at(tiles, index);
	unsigned __int128 width = tile.period.stop - tile.period.start;

	if (tile.parts || width < TILE_PARTS)
		return tile.parts;
	tile_at(tiles, index)->parts = tiles->len;
	for (u32 i = 0; i < TILE_PARTS; i++) {
		struct tile part = {
			.period = { tile.period.start + width * i / TILE_PARTS,
				    tile.period.start + width * (i + 1) / TILE_PARTS },
			.level = tile.level + 1,
		};

		g_array_append_val(tiles, part);
	}
	return true;
}

/* Divides every tile that holds both times. */
static void separate(GArray *tiles, u64 first, u64 last)
{
	for (u32 index = 0; last < tile_at(tiles, index)->period.stop && divide(tiles, index);)
		for (index = tile_at(tiles, index)->parts;
		     first >= tile_at(tiles, index)->period.stop;)
			index++;
}

static GArray *tile_by_items(struct period whole, const GArray *marks, u32 items)
{
	GArray *tiles = g_array_new(false, false, sizeof(struct tile));
	const struct mark *mark = (struct mark *)marks->data;
	u32 levels, reach = items / ITEMS_PER_MARK - 1;

	g_array_append_vals(tiles, &(struct tile){ .period = whole }, 1);
	for (u32 i = reach; i < marks->len; i++)
		if (mark[i - reach].slot == mark[i].slot)
			separate(tiles, mark[i - reach].start, mark[i].start);

	/* Before version 0.8, the viewer takes a level's scale from its first tiles. */
	levels = tiling_levels(tiles);
	for (u32 index = 0; tile_at(tiles, index)->level + 1 < levels && divide(tiles, index);)
		index = tile_at(tiles, index)->parts;
	return tiles;
}

GArray *tiling_new(struct period whole, const GArray *marks, u32 files_per_tile)
{
	for (u32 items = TILE_ITEMS;; items *= 2) {
		GArray *tiles = tile_by_items(whole, marks, items);

		if (items == TILE_ITEMS_MAX || (u64)tiles->len * files_per_tile <= FILES_WANTED)
			return tiles;
		g_array_unref(tiles);
	}
}

u32 tiling_levels(const GArray *tiles)
{
	u32 last = 0;

	for (u32 i = 0; i < tiles->len; i++)
		last = MAX(last, tile_at(tiles, i)->level);
	return last + 1;
}

static void list_periods(GArray *periods, const GArray *tiles, u32 index, u32 level)
{
	const struct tile *tile = tile_at(tiles, index);

	if (tile->level == level || !tile->parts)
		g_array_append_val(periods, tile->period);
	else
		for (u32 i = 0; i < TILE_PARTS; i++)
			list_periods(periods, tiles, tile->parts + i, level);
}

GArray *tiling_level(const GArray *tiles, u32 level)
{
	GArray *periods = g_array_new(false, false, sizeof(struct period));

	list_periods(periods, tiles, 0, level);
	return periods;
}
