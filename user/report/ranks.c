// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* How evenly the ranks of a job step share the work. A rank may be several processes. */
#include "report/state.h"

static const u32 topics[MEASURES] = {
	[MEASURE_KERNEL_TIME] = TOPIC(KERNELS), [MEASURE_DISPATCHES] = TOPIC(KERNELS),
	[MEASURE_COPIED] = TOPIC(COPIES),	[MEASURE_PEAK_VRAM] = TOPIC(BUFFERS),
	[MEASURE_WAITING] = TOPIC(WAITS),	[MEASURE_EVICTED] = TOPIC(EVICTIONS),
};

static struct figure measure_of(const struct process_row *process, enum measure measure)
{
	struct figure figures[MEASURES] = {
		[MEASURE_KERNEL_TIME] = process->kernels.time,
		[MEASURE_DISPATCHES] = figure_exact(process->dispatches),
		[MEASURE_COPIED] = figure_exact(process->copied_bytes),
		[MEASURE_PEAK_VRAM] = figure_exact(process->peak_vram_bytes),
		[MEASURE_WAITING] = process->waiting,
		[MEASURE_EVICTED] = process->evicted,
	};

	if (process->blind.incomplete & topics[measure]) {
		figure_unbound(&figures[measure]);
		/* A missing free raises a peak. */
		if (measure == MEASURE_PEAK_VRAM)
			figures[measure].low = 0;
	}
	return figures[measure];
}

/* The least may truly be another rank's, so its bounds come from all of them. */
static struct figure lesser(struct figure a, struct figure b)
{
	return (struct figure){ MIN(a.value, b.value), MIN(a.low, b.low), MIN(a.high, b.high),
				a.estimated || b.estimated };
}

static struct figure greater(struct figure a, struct figure b)
{
	return (struct figure){ MAX(a.value, b.value), MAX(a.low, b.low), MAX(a.high, b.high),
				a.estimated || b.estimated };
}

static void add_rank(struct spread *spread, u64 rank, struct figure figure)
{
	if (!spread->known)
		*spread = (struct spread){ true, figure, { 0 }, figure, rank, rank, 0 };
	if (figure.value < spread->least.value)
		spread->least_rank = rank;
	if (figure.value > spread->most.value)
		spread->most_rank = rank;
	spread->least = lesser(spread->least, figure);
	spread->most = greater(spread->most, figure);
	figure_add(&spread->mean, figure);
}

/* @processes are in order of rank. Ranks for which it was not recorded are left out. */
static struct spread spread_of(struct process_row **processes, u32 count, enum measure measure)
{
	struct spread spread = { 0 };
	struct figure sum = { 0 };
	bool recorded = false;
	u32 ranks = 0;

	for (u32 i = 0; i < count; i++) {
		struct figure figure = measure_of(processes[i], measure);

		if (measure == MEASURE_PEAK_VRAM)
			sum = greater(sum, figure);
		else
			figure_add(&sum, figure);
		recorded |= !(processes[i]->blind.unrecorded & topics[measure]);
		if (i + 1 < count && processes[i + 1]->rank == processes[i]->rank)
			continue;
		if (recorded)
			add_rank(&spread, processes[i]->rank, sum);
		ranks += recorded;
		sum = (struct figure){ 0 };
		recorded = false;
	}
	if (ranks < 2)
		return (struct spread){ 0 };
	spread.most_over_mean = (double)spread.most.value * ranks / MAX(spread.mean.value, 1);
	spread.mean.value /= ranks;
	spread.mean.low /= ranks;
	if (spread.mean.high != UNBOUNDED)
		spread.mean.high = spread.mean.high / ranks + (spread.mean.high % ranks > 0);
	return spread;
}

static void add_step(struct digest *digest, struct process_row **processes, u32 count)
{
	struct step_row step = { .job = processes[0]->job, .step = processes[0]->step, .ranks = 1 };

	for (u32 i = 1; i < count; i++)
		step.ranks += processes[i]->rank != processes[i - 1]->rank;
	if (step.ranks < 2)
		return;
	for (int measure = 0; measure < MEASURES; measure++)
		step.spreads[measure] = spread_of(processes, count, measure);
	g_ptr_array_add(digest->steps, g_memdup2(&step, sizeof(step)));
}

static bool are_peers(const struct process_row *a, const struct process_row *b)
{
	return g_str_equal(a->job, b->job) && g_str_equal(a->step, b->step) && b->rank != NO_RANK;
}

static void start(struct digest *digest)
{
	digest->steps = g_ptr_array_new_with_free_func(g_free);
}

static void finish(struct digest *digest)
{
	struct process_row **processes = (struct process_row **)digest->processes->pdata;

	for (u32 first = 0, next = 1; first < digest->processes->len; first = next++) {
		while (next < digest->processes->len &&
		       are_peers(processes[first], processes[next]))
			next++;
		add_step(digest, processes + first, next - first);
	}
}

static void stop(struct digest *digest)
{
	g_ptr_array_unref(digest->steps);
}

const struct digest_part ranks_part = { start, NULL, NULL, finish, stop };
