/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The values of a Legion Prof archive. Each put_*() returns the end of what it wrote. */
#ifndef GPUTRACE_EXPORT_LEGION_CBOR_H
#define GPUTRACE_EXPORT_LEGION_CBOR_H

#include <cbor.h>
#include <string.h>

#include "export/caption.h"

/* The most that a number takes, or the start of a text, array or map */
#define HEAD_MAX 9

/* The fields of an item are the keys of annotations, and these. */
enum legion_field {
	FIELD_TIME = KEYS,
	FIELD_BOUNDS,
	FIELD_ITEMS,
	FIELDS
};

/* Both are on the archive's clock, and @stop is not part of it. */
struct period {
	u64 start;
	u64 stop;
};

/*
 * Most heads are one byte that the compiler knows, and calls to libcbor for those took a fifth of
 * the time.
 */
static __always_inline u8 *put_head(u8 *at, cbor_type type, u64 number,
				    size_t (*encode)(size_t, u8 *, size_t))
{
	if (number >= 24)
		return at + encode(number, at, HEAD_MAX);
	*at = type << 5 | number;
	return at + 1;
}

static inline u8 *put_number(u8 *at, u64 number)
{
	return put_head(at, CBOR_TYPE_UINT, number, cbor_encode_uint);
}

static inline u8 *put_signed(u8 *at, s64 number)
{
	return number >= 0 ? put_number(at, number) :
			     at + cbor_encode_negint(-1 - number, at, HEAD_MAX);
}

static inline u8 *put_null(u8 *at)
{
	*at = CBOR_TYPE_FLOAT_CTRL << 5 | CBOR_CTRL_NULL;
	return at + 1;
}

static inline u8 *put_array(u8 *at, size_t count)
{
	return put_head(at, CBOR_TYPE_ARRAY, count, cbor_encode_array_start);
}

static inline u8 *put_map(u8 *at, size_t count)
{
	return put_head(at, CBOR_TYPE_MAP, count, cbor_encode_map_start);
}

static __always_inline u8 *put_utf8(u8 *at, const char *text, size_t size)
{
	return mempcpy(put_head(at, CBOR_TYPE_STRING, size, cbor_encode_string_start), text, size);
}

/* For our own words, which are known to be UTF-8 */
static __always_inline u8 *put_word(u8 *at, const char *word)
{
	return put_utf8(at, word, strlen(word));
}

static inline u8 *put_period(u8 *at, s64 start, s64 stop)
{
	at = put_signed(put_word(put_map(at, 2), "start"), start);
	return put_signed(put_word(at, "stop"), stop);
}

/* @colour is 0xRRGGBB. */
static inline u8 *put_colour(u8 *at, u32 colour)
{
	at = put_number(put_array(at, 4), colour >> 16);
	return put_number(put_number(put_number(at, colour >> 8 & 0xff), colour & 0xff), 0xff);
}

/* Its value follows, and then put_null() for its colour. */
static __always_inline u8 *begin_field(u8 *at, u32 field, const char *type)
{
	return put_word(put_map(put_number(put_array(at, 3), field), 1), type);
}

/* What put_text() may need. A stray byte becomes the three of U+FFFD. */
#define TEXT_ROOM(size) (HEAD_MAX + 3 * (size))

static inline u8 *put_text(u8 *at, const char *text, size_t size)
{
	g_autofree char *valid = NULL;
	u8 bits = 0;

	for (size_t i = 0; i < size; i++)
		bits |= text[i];
	if (bits < 0x80)
		return put_utf8(at, text, size);
	valid = g_utf8_make_valid(text, size);
	return put_word(at, valid);
}

#endif
