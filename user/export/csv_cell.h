/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* CSV cells. Each csv_put puts one, and a comma, in room that is reserved, and returns the end. */
#ifndef GPUTRACE_EXPORT_CSV_CELL_H
#define GPUTRACE_EXPORT_CSV_CELL_H

#include "export/json.h"

/* Anybody's text, as it stands between the quotes of its cell. Free it with g_free(). */
char *csv_escape(const char *text);

/* For text that needs no escaping. NULL gives an empty cell. */
static inline u8 *csv_put_plain(u8 *at, const char *text)
{
	if (text) {
		*at++ = '"';
		at = mempcpy(at, text, strlen(text));
		*at++ = '"';
	}
	*at++ = ',';
	return at;
}

u8 *csv_put_text(u8 *at, const char *text);

static inline u8 *csv_put_number_if(u8 *at, bool known, u64 value)
{
	struct json_line digits = { at };

	if (known)
		json_put_decimal(&digits, value);
	*digits.end = ',';
	return digits.end + 1;
}

static inline u8 *csv_put_number(u8 *at, u64 value)
{
	return csv_put_number_if(at, true, value);
}

static inline u8 *csv_put_nonzero(u8 *at, u64 value)
{
	return csv_put_number_if(at, value, value);
}

#endif
