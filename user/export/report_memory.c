// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The tables of memory, allocation sites, evictions and migrations. */
#include "export/diagnosis_text.h"
#include "export/report_page.h"
#include "util/log.h"

#define ELLIPSIS "..."

/* As many frames as fit, the innermost first */
static char *site_label(const struct site_row *row, u32 width)
{
	struct blob frames = site_frames(&(struct site){ .frames = row->frames });
	g_autoptr(GString) text = g_string_new(NULL);
	g_autofree char *safe = NULL;
	struct stack_frame frame;
	GString *label;

	if (!row->frames)
		return g_strdup("(no stack)");
	while (text->len <= width && stack_frame_unpack(&frames, &frame)) {
		g_string_append(text, text->len ? " < " : "");
		text_add_frame(text, &frame, false);
	}
	if (!text->len)
		g_string_printf(text, *row->entry ? "(the runtime, in %s)" : "(the runtime)",
				row->entry);
	safe = printable(text->str);
	label = g_string_new(NULL);
	display_append(label, safe, width);
	if (label->len < strlen(safe)) {
		display_append(g_string_truncate(label, 0), safe, width - strlen(ELLIPSIS));
		g_string_append(label, ELLIPSIS);
	}
	return g_string_free(label, false);
}

static void end_site_table(struct page *page, const GPtrArray *rows)
{
	u32 width = page_room(page);

	for (u32 i = 0; i < page_rows(page, rows); i++) {
		g_autofree char *label = site_label(rows->pdata[i], width);

		page_append(page, i, "ALLOCATED AT", label);
	}
	page_table(page, rows->len);
}

static void add_site_peaks(struct page *page)
{
	GPtrArray *rows = page->digest->sites;

	page_section(page, "Peak memory by allocation site, in any one process", TOPIC(BUFFERS),
		     rows->len);
	for (u32 i = 0; i < page_rows(page, rows); i++) {
		const struct site_row *row = rows->pdata[i];

		page_row(page);
		page_right(page, "PEAK", "%s", bytes_in_words(row->peak_bytes).text);
		page_left(page, "MEMORY", "%s", row->memory);
		page_right(page, "CALLS", "%llu", row->allocated.count);
	}
	if (rows->len)
		end_site_table(page, rows);
}

static const struct buffer_count *unfreed(const struct site_row *row, bool ended)
{
	return ended ? &row->never_freed : &row->still_held;
}

static int most_unfreed_first(const void *left, const void *right, void *ended)
{
	u64 a = unfreed(*(void *const *)left, ended)->bytes;
	u64 b = unfreed(*(void *const *)right, ended)->bytes;

	return (a < b) - (a > b);
}

/* Of the processes that have @ended, or of the others */
static void add_unfreed(struct page *page, bool ended)
{
	const struct digest *digest = page->digest;
	g_autoptr(GPtrArray) rows = g_ptr_array_new();
	bool applies = false;

	for (u32 i = 0; i < digest->sites->len; i++)
		if (unfreed(digest->sites->pdata[i], ended)->count)
			g_ptr_array_add(rows, digest->sites->pdata[i]);
	for (u32 i = 0; i < digest->processes->len; i++)
		applies |=
			ended == (((struct process_row *)digest->processes->pdata[i])->life.end !=
				  UNBOUNDED);
	if ((!applies && !rows->len) ||
	    !page_section(page,
			  ended ? "Buffers never freed" :
				  "Buffers held by processes that were still running at the end",
			  TOPIC(BUFFERS), rows->len))
		return;
	g_ptr_array_sort_with_data(rows, most_unfreed_first, GINT_TO_POINTER(ended));
	for (u32 i = 0; i < page_rows(page, rows); i++) {
		const struct site_row *row = rows->pdata[i];

		page_row(page);
		page_right(page, "BYTES", "%s", bytes_in_words(unfreed(row, ended)->bytes).text);
		page_left(page, "MEMORY", "%s", row->memory);
		page_right(page, "COUNT", "%llu", unfreed(row, ended)->count);
	}
	end_site_table(page, rows);
	if (digest->blind.incomplete & TOPIC(BUFFERS))
		page_paragraph(page, "A buffer is also listed if only its free is missing.");
}

void page_add_memory(struct page *page)
{
	GPtrArray *rows = page->digest->memories;

	if (!page_section(page, "Peak memory", TOPIC(BUFFERS), rows->len))
		return;
	for (u32 i = 0; i < page_rows(page, rows); i++) {
		const struct memory_row *row = rows->pdata[i];

		page_row(page);
		page_process(page, row->process);
		page_left(page, "MEMORY", "%s", row->name);
		page_right(page, "PEAK", "%s", bytes_in_words(row->peak_bytes).text);
		page_right(page, "AT THE END", "%s", bytes_in_words(row->final_bytes).text);
	}
	page_table(page, rows->len);
	add_site_peaks(page);
	add_unfreed(page, true);
	add_unfreed(page, false);
}

static void add_eviction(struct page *page, const char *trigger, const struct eviction_row *row)
{
	page_row(page);
	page_left(page, "TRIGGER", "%s", trigger);
	page_right(page, "COUNT", "%llu", row->count);
	page_right(page, "PROCESSES", "%llu", row->processes);
	page_number(page, "FAILED RESTORES", row->failed_restores, row->failed_restores);
	page_right(page, "TIME", "%s", figure_in_words(row->time, QUANTITY_TIME).text);
	page_left(page, "BOUNDS", "%s", bounds_in_words(row->time, QUANTITY_TIME).text);
}

void page_add_evictions(struct page *page)
{
	GPtrArray *rows = page->digest->evictions;

	if (!page_section(page, "Evictions", TOPIC(EVICTIONS), rows->len))
		return;
	for (u32 i = 0; i < rows->len; i++) {
		const struct eviction_row *row = rows->pdata[i];

		add_eviction(page, row->trigger ?: "unknown", row);
	}
	if (rows->len > 1)
		add_eviction(page, "any", &page->digest->all_evictions);
	page_table(page, 0);
}

void page_add_migrations(struct page *page)
{
	const struct migration_row *all = &page->digest->all_migrations;
	GPtrArray *rows = page->digest->migrations;

	if (!page_section(page, rows->len ? "Migration hot spots" : "Migrations", TOPIC(MIGRATIONS),
			  rows->len))
		return;
	for (u32 i = 0; i < page_rows(page, rows); i++) {
		const struct migration_row *row = rows->pdata[i];

		page_row(page);
		page_process(page, row->process);
		page_right(page, "2 MIB REGION", "0x%llx", row->address);
		page_right(page, "TO A GPU", "%llu", row->to_gpu);
		page_right(page, "TO THE HOST", "%llu", row->to_host);
		page_right(page, "BYTES", "%s", bytes_in_words(row->bytes).text);
		page_left(page, "MOSTLY BY", "%s", digest_trigger_name(row) ?: "");
	}
	page_table(page, rows->len);
	if (rows->len > 1)
		page_paragraph(page, "In all: %llu migrations, %s", all->count,
			       bytes_in_words(all->bytes).text);
}
