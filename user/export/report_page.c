// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Headings, paragraphs and tables. */
#include "export/report_page.h"
#include "util/log.h"

#define INDENT	   "  "
#define COLUMN_GAP 2
#define ROOM_MIN   24

#define FORMATTED(format)                                   \
	({                                                  \
		va_list args;                               \
		char *formatted;                            \
		va_start(args, format);                     \
		formatted = g_strdup_vprintf(format, args); \
		va_end(args);                               \
		formatted;                                  \
	})

void page_heading(struct page *page, const char *format, ...)
{
	g_autofree char *text = FORMATTED(format);
	g_autofree char *safe = printable(text);

	g_string_append_printf(page->out, "%s%s\n", page->out->len ? "\n" : "", safe);
}

void page_paragraph(struct page *page, const char *format, ...)
{
	g_autofree char *text = FORMATTED(format);
	g_autofree char *safe = printable(text);
	g_auto(GStrv) words = g_strsplit(safe, " ", -1);
	size_t width = 0;

	for (char **word = words; *word; word++) {
		bool wraps = width && width + 1 + strlen(*word) > PAGE_WIDTH;
		const char *before = !width ? INDENT : wraps ? "\n" INDENT INDENT : " ";

		g_string_append_printf(page->out, "%s%s", before, *word);
		width = (wraps ? 0 : width) + strlen(before) + strlen(*word);
	}
	g_string_append_c(page->out, '\n');
}

bool page_section(struct page *page, const char *title, u32 topic, u32 rows)
{
	const struct blindness *blind = &page->digest->blind;
	bool incomplete = blind->incomplete & topic;

	if (blind->unrecorded & topic) {
		if (!page->digest->selects_kernels || topic == TOPIC(KERNELS))
			page_heading(page, "%s: not recorded", title);
		return false;
	}
	if (rows)
		page_heading(page, "%s%s", title, incomplete ? " (some may be missing)" : "");
	else
		page_heading(page, "%s: none%s", title,
			     incomplete ? " seen, but some may be missing" : "");
	return rows;
}

void page_row(struct page *page)
{
	page->rows = page->rows ?: json_object_new_array();
	json_object_array_add(page->rows, json_object_new_object());
	page->column = 0;
}

static void set_cell(struct page *page, u32 row, const char *title, enum cell_kind kind,
		     const char *text)
{
	page->columns[page->column] = (struct column){ title, title, kind, true };
	json_object_object_add(json_object_array_get_idx(page->rows, row), title,
			       json_object_new_string(text));
}

void page_left(struct page *page, const char *title, const char *format, ...)
{
	g_autofree char *text = FORMATTED(format);

	set_cell(page, json_object_array_length(page->rows) - 1, title, CELL_TEXT, text);
	page->column++;
}

void page_right(struct page *page, const char *title, const char *format, ...)
{
	g_autofree char *text = FORMATTED(format);

	page->has_estimates |= *text == '~';
	set_cell(page, json_object_array_length(page->rows) - 1, title, CELL_NUMBER, text);
	page->column++;
}

void page_number(struct page *page, const char *title, bool known, u64 number)
{
	if (known)
		page_right(page, title, "%llu", number);
	else
		page_right(page, title, "-");
}

void page_append(struct page *page, u32 row, const char *title, const char *text)
{
	set_cell(page, row, title, CELL_WHOLE_TEXT, text);
}

void page_owner(struct page *page, const char *host, u64 rank, u32 pid)
{
	/* Hosts of one cluster differ before their domain. */
	page_left(page, "HOST", "%.*s", page->digest->hosts > 1 ? (int)strcspn(host, ".") : 0,
		  host);
	page_number(page, "RANK", rank != NO_RANK, rank);
	page_number(page, "PID", pid, pid);
}

void page_process(struct page *page, const struct process_row *process)
{
	if (process)
		page_owner(page, process->host, process->rank, process->pid);
	else
		page_owner(page, "", NO_RANK, 0);
}

u32 page_room(const struct page *page)
{
	g_autoptr(GPtrArray) lines = display_table(page->columns, page->rows);
	long used = 0;

	for (u32 i = 0; i < lines->len; i++)
		used = MAX(used, g_utf8_strlen(lines->pdata[i], -1));
	return MAX(PAGE_WIDTH - (long)strlen(INDENT) - COLUMN_GAP - used, ROOM_MIN);
}

void page_table(struct page *page, u32 total)
{
	g_autoptr(GPtrArray) lines = display_table(page->columns, page->rows);
	u32 shown = lines->len - 1;

	for (u32 i = 0; i < lines->len; i++)
		g_string_append_printf(page->out, INDENT "%s\n", (char *)lines->pdata[i]);
	if (total > shown)
		page_paragraph(page, "and %u more", total - shown);
	page->was_cut |= total > shown;
	json_object_put(g_steal_pointer(&page->rows));
	memset(page->columns, 0, sizeof(page->columns));
}
