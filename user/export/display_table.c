// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <time.h>

#include "export/display_table.h"
#include "util/log.h"
#include "util/units.h"

/* One long name must not push every row's other columns off the screen. */
#define CELL_WIDTH_MAX 40
#define GAP	       2
#define ELLIPSIS       "..."

static u32 width_at(const char *at)
{
	gunichar c = g_utf8_get_char(at);

	return g_unichar_iszerowidth(c) ? 0 : 1 + g_unichar_iswide(c);
}

static u32 width_of(const char *text)
{
	u32 width = 0;

	for (; *text; text = g_utf8_next_char(text))
		width += width_at(text);
	return width;
}

/* How many bytes of @text fit in @width columns */
static size_t fitting(const char *text, u32 width)
{
	const char *at = text;

	for (; *at && width_at(at) <= width; at = g_utf8_next_char(at))
		width -= width_at(at);
	return at - text;
}

void display_append(GString *out, const char *line, u32 width)
{
	g_string_append_len(out, line, width ? fitting(line, width) : strlen(line));
}

static char *date_text(u64 realtime_ns)
{
	time_t seconds = realtime_ns / NSEC_PER_SEC;
	char text[32] = "-";
	struct tm local;

	if (localtime_r(&seconds, &local))
		strftime(text, sizeof(text), "%F %T", &local);
	return g_strdup(text);
}

static char *cell_text(const struct column *column, json_object *row)
{
	json_object *value = json_object_object_get(row, column->key);
	s64 count = json_object_is_type(value, json_type_int) ? json_object_get_int64(value) : -1;
	g_autofree char *text = NULL;

	if (!value || !*json_object_get_string(value))
		return g_strdup("-");
	if (column->kind == CELL_RATE)
		return g_strdup_printf("%.*f", json_object_get_double(value) < 10,
				       json_object_get_double(value));
	if (column->kind == CELL_DATE && count >= 0)
		return date_text(count);
	if (column->kind == CELL_BYTES && count >= 0)
		return g_strdup(bytes_in_words(count).text);
	if (column->kind == CELL_DURATION && count >= 0)
		return g_strdup(count ? time_in_words(count).text : "-");
	text = printable(json_object_get_string(value));
	if (column->kind == CELL_WHOLE_TEXT || width_of(text) <= CELL_WIDTH_MAX)
		return g_steal_pointer(&text);
	text[fitting(text, CELL_WIDTH_MAX - strlen(ELLIPSIS))] = '\0';
	return g_strconcat(text, ELLIPSIS, NULL);
}

static void add_column(GString **lines, const struct column *column, json_object *rows)
{
	g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
	u32 width = width_of(column->title);
	bool wanted = !column->optional;

	g_ptr_array_add(cells, g_strdup(column->title));
	for (size_t i = 0; i < json_object_array_length(rows); i++) {
		char *cell = cell_text(column, json_object_array_get_idx(rows, i));

		wanted |= !g_str_equal(cell, "-");
		width = MAX(width, width_of(cell));
		g_ptr_array_add(cells, cell);
	}
	for (u32 i = 0; wanted && i < cells->len; i++) {
		const char *cell = cells->pdata[i];
		int spare = width - width_of(cell),
		    before = column->kind >= CELL_NUMBER ? spare : 0;

		g_string_append_printf(lines[i], "%*s%s%*s", before, "", cell, spare - before + GAP,
				       "");
	}
}

GPtrArray *display_table(const struct column *columns, json_object *rows)
{
	size_t count = 1 + json_object_array_length(rows);
	GPtrArray *table = g_ptr_array_new_with_free_func(g_free);
	g_autofree GString **lines = g_new0(GString *, count);

	for (size_t i = 0; i < count; i++)
		lines[i] = g_string_new(NULL);
	for (; columns->title; columns++)
		add_column(lines, columns, rows);
	for (size_t i = 0; i < count; i++)
		g_ptr_array_add(table, g_strchomp(g_string_free(lines[i], false)));
	return table;
}
