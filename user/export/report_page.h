/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the parts of a report's text share. */
#ifndef GPUTRACE_EXPORT_REPORT_PAGE_H
#define GPUTRACE_EXPORT_REPORT_PAGE_H

#include "export/display_table.h"
#include "export/report.h"
#include "util/units.h"

#define PAGE_WIDTH 100

struct page {
	const struct digest *digest;
	GString *out;
	u32 top;
	bool has_estimates;
	bool was_cut; /* some table has more rows than that */

	/* The table that is being filled */
	struct column columns[16];
	json_object *rows;
	u32 column;
};

/* These make their text printable. */
G_GNUC_PRINTF(2, 3) void page_heading(struct page *page, const char *format, ...);
/* Indented, and wrapped */
G_GNUC_PRINTF(2, 3) void page_paragraph(struct page *page, const char *format, ...);

/* Starts a section, and returns true. If it has no rows, says why instead. */
bool page_section(struct page *page, const char *title, u32 topic, u32 rows);

static inline u32 page_rows(const struct page *page, const GPtrArray *rows)
{
	return MIN(rows->len, page->top);
}

/* Each row gives the same cells, in order. A column whose cells are all empty is left out. */
void page_row(struct page *page);
G_GNUC_PRINTF(3, 4) void page_left(struct page *page, const char *title, const char *format, ...);
G_GNUC_PRINTF(3, 4) void page_right(struct page *page, const char *title, const char *format, ...);
void page_number(struct page *page, const char *title, bool known, u64 number);
/* Host, rank and pid, as far as they tell processes apart */
void page_owner(struct page *page, const char *host, u64 rank, u32 pid);
void page_process(struct page *page, const struct process_row *process);
/* How wide one more column of the rows so far could be */
u32 page_room(const struct page *page);
/* Adds that column's cell to a row. */
void page_append(struct page *page, u32 row, const char *title, const char *text);
/* Prints the table, which shows some of @total rows. */
void page_table(struct page *page, u32 total);

enum quantity {
	QUANTITY_COUNT,
	QUANTITY_TIME,
	QUANTITY_BYTES,
	QUANTITY_RATE,	/* bytes a second */
	QUANTITY_SHARE, /* thousandths */
};

struct phrase {
	char text[80];
};

/* Such as "1.8 ms", or for an estimate "~1.8 ms" */
struct phrase figure_in_words(struct figure figure, enum quantity quantity);
/* Such as "0 to 2.1 ms", rounded outwards, or empty if it is exact */
struct phrase bounds_in_words(struct figure figure, enum quantity quantity);
struct figure figure_as_share(struct figure figure, u64 whole);

/* report_kernels.c */
void page_add_kernels(struct page *page);

/* report_work.c */
void page_add_gpus(struct page *page);
void page_add_channels(struct page *page);
void page_add_waits(struct page *page);

/* report_memory.c */
void page_add_memory(struct page *page);
void page_add_evictions(struct page *page);
void page_add_migrations(struct page *page);

#endif
