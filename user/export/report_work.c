// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The tables of GPUs, channels and waits. */
#include <math.h>

#include "export/report_page.h"

#define PLOT_LEVELS "_.:-=+*#@"

static void add_gpu(struct page *page, const struct gpu_row *row)
{
	struct figure share = figure_as_share(row->busy, row->recorded_ns);
	bool has_idle = !page->digest->selects_kernels;

	page_row(page);
	page_owner(page, row->host, NO_RANK, 0);
	page_right(page, "GPU", "%d", row->gpu);
	page_right(page, "BUSY", "%s", figure_in_words(row->busy, QUANTITY_TIME).text);
	page_right(page, "IDLE", "%s",
		   has_idle ? figure_in_words(row->idle, QUANTITY_TIME).text : "");
	page_right(page, "BUSY%", "%s", figure_in_words(share, QUANTITY_SHARE).text);
	page_left(page, "BOUNDS", "%s", bounds_in_words(share, QUANTITY_SHARE).text);
}

/* Only a part with no work at all gets the lowest level. */
static void add_plot(struct page *page, u32 index, const struct gpu_row *row)
{
	size_t highest = strlen(PLOT_LEVELS) - 1;
	char plot[PLOT_COLUMNS + 1] = "";

	for (int i = 0; i < PLOT_COLUMNS; i++)
		plot[i] = PLOT_LEVELS[(size_t)fmin(ceil(row->plot[i] * highest), highest)];
	page_append(page, index, "OVER TIME (IDLE " PLOT_LEVELS " BUSY)", plot);
}

static int busiest_first(const void *left, const void *right)
{
	const struct gpu_row *a = *(void *const *)left, *b = *(void *const *)right;
	double difference =
		(double)b->busy.value / b->recorded_ns - (double)a->busy.value / a->recorded_ns;

	return (difference > 0) - (difference < 0);
}

void page_add_gpus(struct page *page)
{
	GPtrArray *gpus = page->digest->gpus;
	g_autoptr(GPtrArray) rows = g_ptr_array_new();
	bool is_cut = gpus->len > page->top;

	if (!page_section(page,
			  is_cut ? "GPUs running kernels, the most and least busy" :
				   "GPUs running kernels",
			  TOPIC(KERNELS), gpus->len))
		return;
	g_ptr_array_extend(rows, gpus, NULL, NULL);
	if (is_cut) {
		g_ptr_array_sort(rows, busiest_first);
		g_ptr_array_remove_range(rows, (page->top + 1) / 2, gpus->len - page->top);
	}
	for (u32 i = 0; i < rows->len; i++) {
		add_gpu(page, rows->pdata[i]);
		add_plot(page, i, rows->pdata[i]);
	}
	page_table(page, gpus->len);
}

void page_add_channels(struct page *page)
{
	static const char *const links[] = { [LINK_UNKNOWN] = "",
					     [LINK_PCIE] = "PCIe",
					     [LINK_XGMI] = "xGMI",
					     [LINK_WITHIN_GPU] = "within a GPU",
					     [LINK_WITHIN_HOST] = "within the host" };
	GPtrArray *rows = page->digest->channels;

	if (!page_section(page, "Copies and fills", TOPIC(COPIES), rows->len))
		return;
	for (u32 i = 0; i < page_rows(page, rows); i++) {
		const struct channel_row *row = rows->pdata[i];
		bool timed = row->time.value;

		page_row(page);
		page_left(page, "CHANNEL", "%s", row->name);
		page_left(page, "LINK", "%s", links[row->link]);
		page_right(page, "COUNT", "%llu", row->count);
		page_right(page, "BYTES", "%s", bytes_in_words(row->bytes).text);
		page_right(page, "BANDWIDTH", "%s",
			   timed ? figure_in_words(row->bandwidth, QUANTITY_RATE).text : "");
		page_left(page, "BOUNDS", "%s",
			  timed ? bounds_in_words(row->bandwidth, QUANTITY_RATE).text : "");
	}
	page_table(page, rows->len);
}

void page_add_waits(struct page *page)
{
	const struct digest *digest = page->digest;
	struct phrase bounds = bounds_in_words(digest->waiting, QUANTITY_TIME);

	if (!page_section(page, "Host threads waiting", TOPIC(WAITS), digest->waits->len))
		return;
	for (u32 i = 0; i < page_rows(page, digest->waits); i++) {
		const struct wait_row *row = digest->waits->pdata[i];

		page_row(page);
		/* With a rank and a tid, the pid is not worth its room. */
		if (row->process && row->process->rank != NO_RANK && row->tid)
			page_owner(page, row->process->host, row->process->rank, 0);
		else
			page_process(page, row->process);
		page_number(page, "TID", row->tid, row->tid);
		page_left(page, "THREAD", "%.16s", row->thread);
		page_right(page, "WAITS", "%llu", row->count);
		page_right(page, "LONGEST", "%s",
			   row->longest_ns ? time_in_words(row->longest_ns).text : "");
		page_right(page, "TIME", "%s", figure_in_words(row->time, QUANTITY_TIME).text);
		page_left(page, "BOUNDS", "%s", bounds_in_words(row->time, QUANTITY_TIME).text);
	}
	page_table(page, digest->waits->len);
	if (digest->waits->len > 1)
		page_paragraph(page, *bounds.text ? "In all: %s (%s)" : "In all: %s",
			       figure_in_words(digest->waiting, QUANTITY_TIME).text, bounds.text);
}
