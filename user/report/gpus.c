// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* When each GPU of a host was running a kernel, from any queue, process or trace. */
#include "report/state.h"

#define HOST_GPUS_MAX 128
#define GPUS_MAX      8192

struct host_gpu {
	bool has_queue;
	struct occupancy busy;
};

struct gpu_state {
	struct host_gpu gpus[HOST_GPUS_MAX];
	struct occupancy recorded;
	struct period hull; /* of that */
	bool incomplete;
};

void gpus_add_queue(struct digest *digest, int gpu)
{
	if (gpu != NO_GPU && digest_has_room(digest, gpu, HOST_GPUS_MAX))
		digest->state->gpus->gpus[gpu].has_queue = true;
}

void gpus_add_work(struct digest *digest, int gpu, const struct extent *extent)
{
	struct gpu_state *state = digest->state->gpus;

	if (gpu == NO_GPU)
		state->incomplete = true;
	else if (gpu < HOST_GPUS_MAX)
		occupancy_add(&state->gpus[gpu].busy, &digest->state->pool, extent);
}

static void start(struct digest *digest)
{
	digest->gpus = g_ptr_array_new_with_free_func(g_free);
	digest->state->gpus = g_new0(struct gpu_state, 1);
}

static void end_trace(struct digest *digest)
{
	const struct trace_state *trace = &digest->state->trace;
	struct period window = digest_trace_window(digest);
	struct gpu_state *state = digest->state->gpus;
	struct extent extent = extent_of_edges(window, true, window);

	for (int i = 0; i < HOST_GPUS_MAX; i++)
		occupancy_close(&state->gpus[i].busy, &digest->state->pool, window.end);
	state->incomplete |= trace->blind.incomplete & TOPIC(KERNELS);
	/* At that level, the time around the work was not watched, and must not pass for idle. */
	if (trace->faults_level)
		extent_clip(&extent, trace->dispatching);
	window = extent.periods[CERTAIN];
	if (!period_length(window))
		return;
	occupancy_add(&state->recorded, &digest->state->pool, &extent);
	state->hull.start = MIN(state->hull.start ?: UNBOUNDED, window.start);
	state->hull.end = MAX(state->hull.end, window.end);
}

static void end_host(struct digest *digest)
{
	struct gpu_state *state = digest->state->gpus;
	u64 recorded = occupancy_take(&state->recorded).value;

	for (int i = 0; i < HOST_GPUS_MAX; i++) {
		struct occupancy *busy = &state->gpus[i].busy;
		struct gpu_row row = { .host = digest->state->trace.host,
				       .gpu = i,
				       .incomplete = state->incomplete,
				       .recorded_ns = recorded,
				       .plotted = state->hull };

		if (busy->coverages[PROBABLE])
			coverage_plot(busy->coverages[PROBABLE], state->hull, row.plot,
				      PLOT_COLUMNS);
		row.busy = occupancy_take(busy);
		if (recorded && state->gpus[i].has_queue &&
		    digest_has_room(digest, digest->gpus->len, GPUS_MAX))
			g_ptr_array_add(digest->gpus, g_memdup2(&row, sizeof(row)));
	}
	*state = (struct gpu_state){ 0 };
}

static void finish(struct digest *digest)
{
	for (u32 i = 0; i < digest->gpus->len; i++) {
		struct gpu_row *row = digest->gpus->pdata[i];
		u64 all = row->recorded_ns;

		if (row->incomplete || digest->damaged)
			figure_unbound(&row->busy);
		figure_limit(&row->busy, all);
		row->idle = (struct figure){ all - row->busy.value, all - row->busy.high,
					     all - row->busy.low, row->busy.estimated };
	}
}

static void stop(struct digest *digest)
{
	struct gpu_state *state = digest->state->gpus;

	occupancy_take(&state->recorded);
	for (int i = 0; i < HOST_GPUS_MAX; i++)
		occupancy_take(&state->gpus[i].busy);
	g_free(state);
	g_ptr_array_unref(digest->gpus);
}

const struct digest_part gpus_part = { start, end_trace, end_host, finish, stop };
