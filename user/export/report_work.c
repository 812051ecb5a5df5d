// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The tables of kernels, GPUs, channels and waits. */
#include <math.h>

#include "export/report_page.h"
#include "util/log.h"
#include "util/short_name.h"

#define PLOT_LEVELS "_.:-=+*#@"
/* For " #12345" */
#define MARK_WIDTH 7

static char *kernel_label(const struct kernel_row *row, u32 width)
{
	g_autofree char *safe = NULL;

	if (!row->name)
		return g_strdup(row->beyond_limit ? "(all others)" : "(no name)");
	safe = printable(row->name);
	return short_name(safe, width);
}

/* Kernels that differ only in what is cut out are told apart by their place in the order of time.
 */
static void add_kernel_names(struct page *page, const GPtrArray *rows)
{
	g_autoptr(GHashTable) uses = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	u32 width = page_room(page), count = page_rows(page, rows);

	for (u32 i = 0; i < count; i++) {
		char *label = kernel_label(rows->pdata[i], width);

		g_hash_table_insert(uses, label,
				    GINT_TO_POINTER(g_hash_table_contains(uses, label)));
	}
	for (u32 i = 0; i < count; i++) {
		const struct kernel_row *row = rows->pdata[i];
		g_autofree char *label = kernel_label(row, width);

		if (g_hash_table_lookup(uses, label)) {
			g_autofree char *shorter = kernel_label(row, width - MARK_WIDTH);

			g_free(label);
			label = g_strdup_printf("%s #%u", shorter, row->place);
		}
		page_append(page, i, "KERNEL", label);
	}
}

static void add_kernel_table(struct page *page, const GPtrArray *rows)
{
	for (u32 i = 0; i < page_rows(page, rows); i++) {
		const struct kernel_row *row = rows->pdata[i];
		struct figure time = row->tally.time, mean = time;
		u64 ran = row->count - row->not_seen_to_run;

		mean.value /= MAX(ran, 1);
		page_row(page);
		page_right(page, "TIME", "%s",
			   ran ? figure_in_words(time, QUANTITY_TIME).text : "");
		page_left(page, "BOUNDS", "%s", bounds_in_words(time, QUANTITY_TIME).text);
		page_right(page, "COUNT", "%llu", row->count);
		page_right(page, "MEAN", "%s",
			   ran ? figure_in_words(mean, QUANTITY_TIME).text : "");
	}
	add_kernel_names(page, rows);
	page_table(page, rows->len);
}

static int commonest_first(const void *left, const void *right)
{
	const struct kernel_row *a = *(void *const *)left, *b = *(void *const *)right;

	return (a->count < b->count) - (a->count > b->count);
}

void page_add_kernels(struct page *page)
{
	GPtrArray *kernels = page->digest->kernels;
	g_autoptr(GPtrArray) by_count = g_ptr_array_new();
	u64 dispatches = 0, not_run = 0;

	if (!page_section(page, kernels->len ? "Kernels by time" : "Kernels", TOPIC(KERNELS),
			  kernels->len))
		return;
	for (u32 i = 0; i < kernels->len; i++) {
		const struct kernel_row *row = kernels->pdata[i];

		dispatches += row->count;
		not_run += row->not_seen_to_run;
		g_ptr_array_add(by_count, kernels->pdata[i]);
	}
	add_kernel_table(page, kernels);
	if (not_run)
		page_paragraph(page, "%llu of the %llu dispatches were never seen to run.", not_run,
			       dispatches);

	g_ptr_array_sort(by_count, commonest_first);
	if (!memcmp(by_count->pdata, kernels->pdata, page_rows(page, kernels) * sizeof(void *))) {
		if (kernels->len > 1)
			page_paragraph(page, "The order by count is the same.");
		return;
	}
	page_section(page, "Kernels by count", TOPIC(KERNELS), kernels->len);
	add_kernel_table(page, by_count);
}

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
		page_process(page, row->process);
		page_right(page, "TID", "%.0u", row->tid);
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
