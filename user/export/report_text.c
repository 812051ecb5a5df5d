// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The order of a report, and its tables of processes, ranks, faults and gaps. */
#include "export/report_page.h"

static void add_title(struct page *page)
{
	const struct digest *digest = page->digest;
	g_autoptr(GPtrArray) notes = digest_notes(digest);
	u32 count = digest->processes->len;
	const struct process_row *first = count ? digest->processes->pdata[0] : NULL;
	g_autofree char *where = digest->hosts > 1 ?
					 g_strdup_printf(" on %u hosts", digest->hosts) :
				 first && *first->host ? g_strconcat(" on ", first->host, NULL) :
							 g_strdup("");

	page_heading(page, "%s of %u process%s%s",
		     time_in_words(period_length(digest->period)).text, count,
		     count == 1 ? "" : "es", where);
	for (u32 i = 0; i < notes->len; i++)
		page_paragraph(page, "%s", (char *)notes->pdata[i]);
}

static void add_troubles(struct page *page)
{
	const struct digest *digest = page->digest;

	if (!digest->troubles->len)
		return;
	page_heading(page, "Faults and other trouble, which 'gputrace explain' diagnoses");
	for (u32 i = 0; i < page_rows(page, digest->troubles); i++) {
		const struct trouble_row *row = digest->troubles->pdata[i];
		u64 start = digest->began;

		page_row(page);
		page_right(page, "AT", "%s%s", row->time < start ? "-" : "",
			   time_in_words(MAX(row->time, start) - MIN(row->time, start)).text);
		page_left(page, "KIND", "%s", row->kind);
		page_owner(page, row->host, row->rank, row->pid);
		page_number(page, "GPU", row->gpu != NO_GPU, row->gpu);
		page_right(page, "ADDRESS", row->has_address ? "0x%llx" : "-", row->address);
		page_left(page, "REASON", "%s", row->reason ?: "");
	}
	page_table(page, MIN(digest->trouble_count, G_MAXUINT32));
}

static void add_processes(struct page *page)
{
	GPtrArray *rows = page->digest->processes;

	if (!rows->len)
		return;
	page_heading(page, "Processes");
	for (u32 i = 0; i < page_rows(page, rows); i++) {
		const struct process_row *row = rows->pdata[i];
		bool timed = !(row->blind.unrecorded & TOPIC(KERNELS));
		struct figure time = row->kernels.time;

		page_row(page);
		page_process(page, row);
		page_left(page, "NAME", "%.16s", row->name);
		page_left(page, "JOB", *row->step ? "%.12s.%.4s" : "%.16s", row->job, row->step);
		page_number(page, "DISPATCHES", timed, row->dispatches);
		page_right(page, "KERNEL TIME", "%s",
			   timed ? figure_in_words(time, QUANTITY_TIME).text : "");
		page_left(page, "BOUNDS", "%s",
			  timed ? bounds_in_words(time, QUANTITY_TIME).text : "");
	}
	page_table(page, rows->len);
}

static void add_spread(struct page *page, enum measure measure, const struct spread *spread)
{
	static const struct {
		const char *name;
		enum quantity quantity;
	} measures[MEASURES] = {
		[MEASURE_KERNEL_TIME] = { "kernel time", QUANTITY_TIME },
		[MEASURE_DISPATCHES] = { "dispatches", QUANTITY_COUNT },
		[MEASURE_COPIED] = { "copied", QUANTITY_BYTES },
		[MEASURE_PEAK_VRAM] = { "peak VRAM", QUANTITY_BYTES },
		[MEASURE_WAITING] = { "waiting", QUANTITY_TIME },
		[MEASURE_EVICTED] = { "evicted", QUANTITY_TIME },
	};
	enum quantity quantity = measures[measure].quantity;

	page_row(page);
	page_left(page, "MEASURE", "%s", measures[measure].name);
	page_right(page, "LEAST (RANK)", "%s (%llu)", figure_in_words(spread->least, quantity).text,
		   spread->least_rank);
	page_right(page, "MEAN", "%s", figure_in_words(spread->mean, quantity).text);
	page_right(page, "MOST (RANK)", "%s (%llu)", figure_in_words(spread->most, quantity).text,
		   spread->most_rank);
	page_right(page, "MOST/MEAN", "%s%.2f", spread->most.estimated ? "~" : "",
		   spread->most_over_mean);
	page_left(page, "BOUNDS OF THE MOST", "%s", bounds_in_words(spread->most, quantity).text);
}

static void add_imbalance(struct page *page)
{
	GPtrArray *steps = page->digest->steps;

	for (u32 i = 0; i < page_rows(page, steps); i++) {
		const struct step_row *step = steps->pdata[i];

		for (int measure = 0; measure < MEASURES; measure++)
			if (step->spreads[measure].known && step->spreads[measure].most.value)
				add_spread(page, measure, &step->spreads[measure]);
		if (!page->rows)
			continue;
		page_heading(page, "Imbalance between %u ranks%s%s%s%s", step->ranks,
			     *step->job ? " of job " : "", step->job, *step->step ? ", step " : "",
			     step->step);
		page_table(page, 0);
	}
	page->was_cut |= steps->len > page->top;
}

static void add_gaps(struct page *page)
{
	GPtrArray *losses = page->digest->losses, *probes = page->digest->probes;

	if (page_section(page, "Lost events", 0, losses->len)) {
		for (u32 i = 0; i < page_rows(page, losses); i++) {
			const struct gap_row *row = losses->pdata[i];

			page_row(page);
			page_right(page, "COUNT", "%llu", row->count);
			page_left(page, "SOURCE", "%s", row->name);
		}
		page_table(page, losses->len);
	}
	if (!probes->len)
		return;
	page_heading(page, "Probes that did not attach");
	for (u32 i = 0; i < page_rows(page, probes); i++) {
		const struct gap_row *row = probes->pdata[i];

		page_paragraph(page, row->count > 1 ? "%s: %s (%llu times)" : "%s: %s", row->name,
			       row->detail, row->count);
	}
	if (probes->len > page->top)
		page_paragraph(page, "and %u more", probes->len - page->top);
	page->was_cut |= probes->len > page->top;
}

static void add_legend(struct page *page)
{
	if (page->has_estimates || page->was_cut)
		g_string_append_c(page->out, '\n');
	if (page->has_estimates)
		g_string_append(
			page->out,
			"~ marks an estimate, whose bounds hold the truth. 'record --gpu-time' measures GPU work.\n");
	if (page->was_cut)
		g_string_append(page->out, "'--top all' shows every row.\n");
}

char *digest_text(const struct digest *digest, u32 top)
{
	struct page page = { .digest = digest, .out = g_string_new(NULL), .top = top };

	add_title(&page);
	add_troubles(&page);
	add_processes(&page);
	add_imbalance(&page);
	page_add_gpus(&page);
	page_add_kernels(&page);
	page_add_channels(&page);
	page_add_waits(&page);
	page_add_memory(&page);
	page_add_evictions(&page);
	page_add_migrations(&page);
	add_gaps(&page);
	add_legend(&page);
	return g_string_free(page.out, false);
}
