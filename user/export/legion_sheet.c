// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <stdio.h>

#include "export/legion_sheet.h"

/* A coarse tile has this many grains in a row, or fewer if it has many rows. */
#define ROW_GRAINS   2000
#define SHEET_GRAINS 16000

#define MIXED_COLOUR 0x808080

struct sheet_row {
	u32 count;
	u32 first, last;
};

static struct piece *piece_at(const struct sheet *sheet, u32 index)
{
	return &g_array_index(sheet->pieces, struct piece, index);
}

void sheet_init(struct sheet *sheet, struct archive *archive, const struct slot *slot,
		const struct tile *tile)
{
	u32 grains = CLAMP(SHEET_GRAINS / MAX(slot->rows, 1), 1, ROW_GRAINS);
	u64 width = tile->period.stop - tile->period.start;

	*sheet = (struct sheet){
		.archive = archive,
		.slot = slot,
		.period = tile->period,
		.grain = tile->parts ? (width + grains - 1) / grains : 0,
		.pieces = g_array_new(false, false, sizeof(struct piece)),
		.rows = g_new0(struct sheet_row, slot->rows),
	};
}

void sheet_clear(struct sheet *sheet)
{
	for (u32 i = 0; i < sheet->pieces->len; i++)
		placed_release(piece_at(sheet, i)->placed);
	g_array_unref(sheet->pieces);
	g_free(sheet->rows);
}

static void merge(struct sheet *sheet, struct piece *piece, const struct placed *placed)
{
	if (piece->placed) {
		placed_release(g_steal_pointer(&piece->placed));
		piece->uid = ++sheet->archive->last_uid;
	}
	piece->period.stop = placed->period.stop;
	piece->items++;
	if (piece->colour != placed->item.colour)
		piece->colour = MIXED_COLOUR;
}

void sheet_add(struct sheet *sheet, struct placed *placed)
{
	struct sheet_row *row = &sheet->rows[placed->row];
	struct piece *last = row->count ? piece_at(sheet, row->last) : NULL;
	struct period shown = sheet_clip(sheet, placed->period);
	struct piece piece = {
		.period = placed->period,
		.placed = placed,
		.items = 1,
		.uid = placed->uid,
		.colour = placed->item.colour,
		.is_small = shown.stop - shown.start < sheet->grain,
	};

	if (piece.is_small && last && last->is_small &&
	    shown.start - last->period.stop < sheet->grain)
		return merge(sheet, last, placed);
	row->last = sheet->pieces->len;
	*(last ? &last->next : &row->first) = row->last;
	row->count++;
	placed->users++;
	g_array_append_val(sheet->pieces, piece);
}

static u8 *put_shape(const struct sheet *sheet, u8 *at, const struct piece *piece)
{
	struct period shown = sheet_clip(sheet, piece->period);
	u64 limit = piece->next ? piece_at(sheet, piece->next)->period.start : sheet->period.stop;

	shown.stop = MAX(shown.stop, MIN(shown.start + sheet->grain, limit));
	at = put_number(put_word(put_map(at, 3), "item_uid"), piece->uid);
	at = put_period(put_word(at, "interval"), shown.start, shown.stop);
	return put_colour(put_word(at, "color"), piece->colour);
}

static u8 *put_period_field(u8 *at, enum legion_field field, s64 start, s64 stop)
{
	return put_null(put_period(begin_field(at, field, "Interval"), start, stop));
}

static u8 *put_item_details(const struct sheet *sheet, u8 *at, const struct placed *placed)
{
	const struct archive *archive = sheet->archive;
	const struct item *item = &placed->item;
	const u8 *fields = item->encoded + item->title_size;

	if (item->title.size)
		at = legion_file_append(archive->file, at, spill_load(archive->spill, item->title),
					item->title.size);
	at = put_word(mempcpy(at, item->encoded, item->title_size), "fields");
	/* The viewer shows no times but those in fields. */
	at = put_array(at, item->field_count + 1 + !!item->latest);
	at = put_period_field(at, FIELD_TIME, placed->period.start, placed->period.stop);
	if (item->latest)
		at = put_period_field(at, FIELD_BOUNDS, item->earliest - archive->zero,
				      item->latest - archive->zero);
	return mempcpy(at, fields, (const u8 *)item + item->size - fields);
}

static u8 *put_details(const struct sheet *sheet, u8 *at, const struct piece *piece)
{
	char title[48];

	at = put_number(put_word(put_map(at, 4), "item_uid"), piece->uid);
	at = put_period(put_word(at, "original_interval"), piece->period.start, piece->period.stop);
	at = put_word(at, "title");
	if (piece->placed)
		return put_item_details(sheet, at, piece->placed);
	snprintf(title, sizeof(title), "%llu items; zoom in", piece->items);
	at = put_array(put_word(put_word(at, title), "fields"), 2);
	at = put_period_field(at, FIELD_TIME, piece->period.start, piece->period.stop);
	return put_null(put_number(begin_field(at, FIELD_ITEMS, "U64"), piece->items));
}

static void write_file(const struct sheet *sheet, const char *directory,
		       u8 *(*put)(const struct sheet *, u8 *, const struct piece *))
{
	struct legion_file *file = sheet->archive->file;
	u8 *at = legion_file_begin_tile(file, directory, sheet->slot->id, sheet->period, "items");

	at = put_array(at, sheet->slot->rows);
	for (u32 i = 0; i < sheet->slot->rows; i++) {
		const struct sheet_row *row = &sheet->rows[i];

		at = put_array(legion_file_make_room(file, at), row->count);
		for (u32 left = row->count, index = row->first; left--;
		     index = piece_at(sheet, index)->next)
			at = put(sheet, legion_file_make_room(file, at), piece_at(sheet, index));
	}
	legion_file_end(file, at);
}

void sheet_write(struct sheet *sheet)
{
	write_file(sheet, "slot_tile", put_shape);
	write_file(sheet, "slot_meta_tile", put_details);
}
