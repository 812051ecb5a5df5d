/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What one slot has in one tile, and the two files that say so. */
#ifndef GPUTRACE_EXPORT_LEGION_SHEET_H
#define GPUTRACE_EXPORT_LEGION_SHEET_H

#include "export/legion_archive.h"
#include "export/legion_tiling.h"

/* An item that has its row. The sheets that show it share it. */
struct placed {
	struct period period;
	u64 uid;
	u32 row;
	u32 users;
	struct item item;
};

/* One item, or on a coarse sheet several that are too small to tell apart */
struct piece {
	struct period period;  /* not clipped to the tile */
	struct placed *placed; /* NULL if it is several */
	u64 items;
	u64 uid;
	u32 colour;
	u32 next; /* in its row */
	bool is_small;
};

struct sheet {
	struct archive *archive;
	const struct slot *slot;
	struct period period;
	u64 grain;	/* what is shorter is merged and widened; 0 for full detail */
	GArray *pieces; /* in the order in which they came */
	struct sheet_row *rows;
};

void sheet_init(struct sheet *sheet, struct archive *archive, const struct slot *slot,
		const struct tile *tile);
/* Add those of a row in order. */
void sheet_add(struct sheet *sheet, struct placed *placed);
void sheet_write(struct sheet *sheet);
void sheet_clear(struct sheet *sheet);

static inline void placed_release(struct placed *placed)
{
	if (placed && !--placed->users)
		g_free(placed);
}

static inline struct period sheet_clip(const struct sheet *sheet, struct period period)
{
	return (struct period){ MAX(period.start, sheet->period.start),
				MIN(period.stop, sheet->period.stop) };
}

#endif
