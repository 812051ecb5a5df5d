// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Encodes what a caption says, for the spill. */
#include "export/hex.h"
#include "export/legion_archive.h"

/* The viewer's times are signed. */
#define VIEWER_TIME_MAX ((u64)G_MAXINT64)

#define INLINE_TITLE_MAX 128
#define FIELD_TEXT_MAX	 256

_Static_assert(sizeof(struct item) + TEXT_ROOM(INLINE_TITLE_MAX) +
			       ANNOTATIONS_MAX * (4 * HEAD_MAX + TEXT_ROOM(FIELD_TEXT_MAX)) <=
		       ITEM_SIZE_MAX,
	       "the largest item fits");
_Static_assert(ITEM_SIZE_MAX + 32 * HEAD_MAX <= LEGION_FILE_ROOM, "an item is put at one go");

/* A title has the same colour everywhere. None is red, which the viewer gives to a selection. */
static u32 colour_of(const char *title)
{
	static const u32 palette[] = {
		0x3a78c2, 0x4aa84e, 0xe39a2d, 0x8d63c4, 0x2fa8a8, 0xc9b52e, 0xc86bb0, 0x8a6a45,
		0x74a9e8, 0x93c95a, 0xe8b878, 0xb49ae0, 0x1f7a64, 0x5a5fb8, 0x7d8c2a, 0x62cfc0,
	};

	return palette[g_str_hash(title) % G_N_ELEMENTS(palette)];
}

struct stored_title archive_store_title(struct archive *archive, const char *text)
{
	size_t size = strlen(text);
	g_autofree u8 *encoded = g_malloc(TEXT_ROOM(size));

	size = put_text(encoded, text, size) - encoded;
	return (struct stored_title){ spill_store(archive->spill, encoded, size), colour_of(text) };
}

static u8 *put_annotation(u8 *at, const struct annotation *annotation)
{
	u8 hex[sizeof("0x") + 16];

	if (annotation->kind == ANNOTATION_NUMBER)
		return put_number(begin_field(at, annotation->key, "U64"), annotation->number);
	at = begin_field(at, annotation->key, "String");
	if (annotation->kind == ANNOTATION_ADDRESS)
		return put_utf8(at, (char *)hex, put_hex(hex, annotation->number) - hex);
	return put_text(at, annotation->text, strnlen(annotation->text, FIELD_TEXT_MAX));
}

static u8 *put_title(struct archive *archive, struct item *item, const char *text,
		     const struct stored_title *stored)
{
	size_t size = stored ? 0 : strnlen(text, INLINE_TITLE_MAX + 1);
	struct stored_title title;

	if (stored) {
		title = *stored;
	} else if (size > INLINE_TITLE_MAX) {
		title = archive_store_title(archive, text);
	} else {
		title = (struct stored_title){ .colour = colour_of(text) };
		item->title_size = put_text(item->encoded, text, size) - item->encoded;
	}
	item->title = title.encoded;
	item->colour = title.colour;
	return item->encoded + item->title_size;
}

/* Bounds are of more use on the viewer's clock, so a pair is kept until its zero is known. */
static void take_bounds(struct item *item, const struct caption *caption)
{
	u64 earliest = 0, latest = 0;

	for (u32 i = 0; i < caption->annotation_count; i++) {
		if (caption->annotations[i].key == KEY_EARLIEST)
			earliest = caption->annotations[i].number;
		else if (caption->annotations[i].key == KEY_LATEST)
			latest = caption->annotations[i].number;
	}
	if (earliest && earliest <= latest && latest <= VIEWER_TIME_MAX) {
		item->earliest = earliest;
		item->latest = latest;
	}
}

void archive_add(struct archive *archive, const struct slot *slot, const struct caption *caption,
		 const struct stored_title *title, u64 weight)
{
	const struct kind_style *style = &kind_styles[slot->kind->type];
	struct item *item = spill_reserve(archive->spill);
	u64 start = MIN(caption->start, VIEWER_TIME_MAX - 1);
	u8 *at;

	*item = (struct item){
		.start = start,
		.stop = CLAMP(caption->end, start + 1, VIEWER_TIME_MAX),
		.weight = weight,
		.order = slot->order,
	};
	at = put_title(archive, item, caption->title, title);
	if (style->measure == MEASURE_PRESENCE)
		item->colour = style->colour;
	take_bounds(item, caption);
	for (u32 i = 0; i < caption->annotation_count; i++) {
		enum key key = caption->annotations[i].key;

		if (item->latest && (key == KEY_EARLIEST || key == KEY_LATEST))
			continue;
		at = put_null(put_annotation(at, &caption->annotations[i]));
		item->field_count++;
	}
	item->size = at - (u8 *)item;
	archive->first = MIN(archive->first, item->start);
	archive->last = MAX(archive->last, item->stop);
	archive->items++;
	spill_add(archive->spill);
}
