/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Divides an archive's time into a tree of tiles, which all slots share. Only crowded tiles are
 * divided. One that is not has full detail, and stands for itself in every finer level.
 */
#ifndef GPUTRACE_EXPORT_LEGION_TILING_H
#define GPUTRACE_EXPORT_LEGION_TILING_H

#include "export/legion_cbor.h"

#define TILE_PARTS 4
/* Of a slot's items in order, each of this many leaves a mark. */
#define ITEMS_PER_MARK 1024

struct mark {
	u32 slot;
	u64 start;
};

struct tile {
	struct period period;
	u32 level; /* the first that it is in */
	u32 parts; /* the index of the first, which is above its own; or 0 */
};

/* The tiles, with the whole first. @marks are by slot, and then by time. */
GArray *tiling_new(struct period whole, const GArray *marks, u32 files_per_tile);
u32 tiling_levels(const GArray *tiles);
/* The periods of one level, in order */
GArray *tiling_level(const GArray *tiles, u32 level);

static inline struct tile *tile_at(const GArray *tiles, u32 index)
{
	return &g_array_index(tiles, struct tile, index);
}

#endif
