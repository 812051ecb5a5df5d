// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <glib.h>

#include "export/csv_cell.h"

/* Spreadsheets in East Asian locales take the full-width signs too. */
#define FORMULA_STARTS "=+-@\t\r\uff1d\uff0b\uff0d\uff20"

static bool could_be_formula(const char *text)
{
	for (; *text; text = g_utf8_next_char(text)) {
		gunichar letter = g_utf8_get_char(text);

		if (g_utf8_strchr(FORMULA_STARTS, -1, letter))
			return true;
		/* An import may trim whatever cannot be seen. */
		if (g_unichar_isgraph(letter) && !g_unichar_isspace(letter))
			break;
	}
	return false;
}

char *csv_escape(const char *text)
{
	g_autofree char *valid = g_utf8_make_valid(text, -1);
	char *cell = g_malloc(2 * strlen(valid) + sizeof("'")), *to = cell;

	if (could_be_formula(valid))
		*to++ = '\'';
	for (const char *from = valid; *from; *to++ = *from++)
		if (*from == '"')
			*to++ = '"';
	*to = '\0';
	return cell;
}

u8 *csv_put_text(u8 *at, const char *text)
{
	g_autofree char *escaped = text ? csv_escape(text) : NULL;

	return csv_put_plain(at, escaped);
}
