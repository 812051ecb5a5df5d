// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Reads the sorted items twice: to choose the tiles, and then to fill them. */
#include "export/legion_rows.h"
#include "export/legion_sheet.h"
#include "export/legion_summary.h"
#include "util/log.h"
#include "util/progress.h"

/* Each level has a quarter of the width of the last, and a time has 64 bits. */
#define LEVELS_MAX 33

struct sweep {
	struct archive *archive;
	struct utilisation utilisation;
	struct progress progress;
	u64 done;

	const struct slot *slot;
	struct rows rows;
	/* The items that began in an earlier tile, in order, and go on */
	GPtrArray *carried;
	/* The present tile at each level */
	struct sheet sheets[LEVELS_MAX];
};

static const struct item *item_of(const struct archive *archive, const struct slot *slot)
{
	const struct item *item = spill_item(archive->spill);

	return item && item->order == slot->order ? item : NULL;
}

static struct slot *next_slot(const struct archive *archive)
{
	const struct item *item = spill_item(archive->spill);

	return item ? panels_slot_in_order(&archive->panels, item->order) : NULL;
}

static void survey_slot(struct archive *archive, struct slot *slot, GArray *marks)
{
	struct rows rows = { 0 };
	const struct item *item;

	for (u64 count = 0; (item = item_of(archive, slot)); spill_advance(archive->spill)) {
		struct mark mark = { slot->order, item->start - archive->zero };

		if (rows_take(&rows, item->start, item->stop) == NO_ROW)
			archive->caveats.left_out++;
		else if (count++ % ITEMS_PER_MARK == 0)
			g_array_append_val(marks, mark);
	}
	slot->rows = rows.used;
	rows_clear(&rows);
}

static GArray *choose_tiles(struct archive *archive)
{
	g_autoptr(GArray) marks = g_array_new(false, false, sizeof(struct mark));
	const struct panels *panels = &archive->panels;
	struct period whole = { 0, 1 };

	if (archive->items)
		whole = (struct period){ archive->first - archive->zero,
					 archive->last - archive->zero };
	spill_rewind(archive->spill);
	for (struct slot *slot; (slot = next_slot(archive));)
		survey_slot(archive, slot, marks);
	return tiling_new(whole, marks, 2 * panels->slots->len + panels->kind_count);
}

static void place(struct sweep *sweep, const struct item *item, u32 level)
{
	struct archive *archive = sweep->archive;
	u32 row = rows_take(&sweep->rows, item->start, item->stop);
	struct placed *placed;

	if (row == NO_ROW)
		return;
	placed = g_malloc(sizeof(*placed) + item->size - offsetof(struct item, encoded));
	placed->period = (struct period){ item->start - archive->zero, item->stop - archive->zero };
	placed->uid = ++archive->last_uid;
	placed->row = row;
	placed->users = 0;
	memcpy((u8 *)placed + offsetof(struct placed, item), item, item->size);
	for (u32 i = 0; i <= level; i++)
		sheet_add(&sweep->sheets[i], placed);
}

/* Adds a full sheet to the utilisation, and keeps the items that outlast it. */
static void settle(struct sweep *sweep, const struct sheet *sheet, u32 tile)
{
	const struct kind *kind = sweep->slot->kind;
	bool adds_up = kind_styles[kind->type].measure == MEASURE_BYTES;
	u64 busy_until = 0;

	g_ptr_array_set_size(sweep->carried, 0);
	for (u32 i = 0; i < sheet->pieces->len; i++) {
		struct placed *placed = g_array_index(sheet->pieces, struct piece, i).placed;
		struct period period = sheet_clip(sheet, placed->period);

		if (!adds_up)
			period.start = MAX(period.start, busy_until);
		busy_until = MAX(busy_until, period.stop);
		if (period.start < period.stop)
			utilisation_add(&sweep->utilisation, kind, tile, period,
					placed->item.weight);
		if (placed->period.stop > sheet->period.stop) {
			placed->users++;
			g_ptr_array_add(sweep->carried, placed);
		}
	}
}

static void write_tile(struct sweep *sweep, u32 index)
{
	struct archive *archive = sweep->archive;
	const struct tile *tile = tile_at(archive->tiles, index);
	struct sheet *sheet = &sweep->sheets[tile->level];
	const struct item *item;

	sheet_init(sheet, archive, sweep->slot, tile);
	for (u32 i = 0; i < sweep->carried->len; i++)
		sheet_add(sheet, sweep->carried->pdata[i]);
	if (tile->parts) {
		for (u32 i = 0; i < TILE_PARTS && !archive->output->error; i++)
			write_tile(sweep, tile->parts + i);
	} else {
		for (; (item = item_of(archive, sweep->slot)) &&
		       item->start - archive->zero < tile->period.stop;
		     spill_advance(archive->spill), sweep->done++)
			place(sweep, item, tile->level);
		settle(sweep, sheet, index);
		progress_show(&sweep->progress, sweep->done);
	}
	sheet_write(sheet);
	sheet_clear(sheet);
}

static void release(void *placed)
{
	placed_release(placed);
}

static void write_tiles(struct archive *archive)
{
	struct sweep sweep = { .archive = archive,
			       .progress = progress_start(archive->items),
			       .carried = g_ptr_array_new_with_free_func(release) };

	utilisation_init(&sweep.utilisation, archive->tiles, archive->panels.kind_count);
	spill_rewind(archive->spill);
	for (sweep.slot = next_slot(archive); sweep.slot;) {
		const struct kind *kind = sweep.slot->kind;

		write_tile(&sweep, 0);
		rows_clear(&sweep.rows);
		sweep.slot = next_slot(archive);
		if (!sweep.slot || sweep.slot->kind != kind)
			utilisation_write(&sweep.utilisation, kind, archive->file);
	}
	log_status_clear();
	utilisation_clear(&sweep.utilisation);
	g_ptr_array_unref(sweep.carried);
}

void archive_write(struct archive *archive)
{
	archive->zero = MIN(archive->zero, archive->first);
	if (archive->zero == G_MAXUINT64)
		archive->zero = 0;
	panels_arrange(&archive->panels);
	archive->tiles = choose_tiles(archive);
	archive->file = legion_file_new(archive->output);
	write_tiles(archive);
	archive_write_info(archive);
	legion_file_free(archive->file);
	g_array_unref(archive->tiles);
}
