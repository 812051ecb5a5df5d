// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Dispatches, by the whole name of their kernel. */
#include "report/state.h"

#define KERNELS_MAX    32768
#define NAME_BYTES_MAX (8 * MiB)

struct kernel_state {
	GHashTable *by_name;
	GPtrArray *by_number; /* in this trace */
	struct kernel_row *nameless, *others;
	size_t name_bytes;
};

static struct kernel_row *new_row(struct digest *digest, const char *name)
{
	struct kernel_row *row = g_new0(struct kernel_row, 1);

	row->name = g_strdup(name);
	g_ptr_array_add(digest->kernels, row);
	return row;
}

static struct kernel_row *row_named(struct digest *digest, const char *name)
{
	struct kernel_state *state = digest->state->kernels;
	struct kernel_row *row;

	if (!name)
		return state->nameless = state->nameless ?: new_row(digest, NULL);
	row = g_hash_table_lookup(state->by_name, name);
	if (row)
		return row;
	if (!digest_has_room(digest, digest->kernels->len, KERNELS_MAX) ||
	    !digest_has_room(digest, state->name_bytes, NAME_BYTES_MAX)) {
		state->others = state->others ?: new_row(digest, NULL);
		state->others->beyond_limit = true;
		return state->others;
	}
	row = new_row(digest, name);
	state->name_bytes += strlen(name);
	g_hash_table_insert(state->by_name, row->name, row);
	return row;
}

void kernel_rows_add(struct digest *digest, const struct event *event, const struct extent *extent,
		     bool counts)
{
	struct process_row *process = processes_find(digest, event->pid);
	GPtrArray *by_number = digest->state->kernels->by_number;
	const struct queued *queued = event->work.queued;
	struct kernel_row *row;

	if (queued->kernel_number >= by_number->len)
		g_ptr_array_set_size(by_number, queued->kernel_number + 1);
	row = by_number->pdata[queued->kernel_number] ?: row_named(digest, queued->kernel);
	by_number->pdata[queued->kernel_number] = row;

	row->count += counts;
	row->not_seen_to_run += counts && event->work.interval.timing == TIMING_UNKNOWN;
	tally_add(&row->tally, queued, extent);
	if (process) {
		process->dispatches += counts;
		tally_add(&process->kernels, queued, extent);
	}
}

static void row_free(void *entry)
{
	g_free(((struct kernel_row *)entry)->name);
	g_free(entry);
}

static void start(struct digest *digest)
{
	struct kernel_state *state = digest->state->kernels = g_new0(struct kernel_state, 1);

	digest->kernels = g_ptr_array_new_with_free_func(row_free);
	state->by_name = g_hash_table_new(g_str_hash, g_str_equal);
	state->by_number = g_ptr_array_new();
}

static void end_trace(struct digest *digest)
{
	GPtrArray *by_number = digest->state->kernels->by_number;

	for (u32 i = 0; i < by_number->len; i++) {
		struct kernel_row *row = by_number->pdata[i];

		if (row)
			tally_close(&row->tally, digest_trace_window(digest));
	}
	g_ptr_array_set_size(by_number, 0);
}

static int longest_first(const void *left, const void *right)
{
	const struct kernel_row *a = ROW(left), *b = ROW(right);

	return COMPARE(b->tally.time.value, a->tally.time.value) ?:
		       COMPARE(b->count, a->count)		 ?:
								   g_strcmp0(a->name, b->name);
}

static void finish(struct digest *digest)
{
	for (u32 i = digest->kernels->len; i--;)
		if (!((struct kernel_row *)digest->kernels->pdata[i])->count)
			g_ptr_array_remove_index_fast(digest->kernels, i);
	g_ptr_array_sort(digest->kernels, longest_first);
	for (u32 i = 0; i < digest->kernels->len; i++) {
		struct kernel_row *row = digest->kernels->pdata[i];

		row->place = i + 1;
		if (digest->blind.incomplete & TOPIC(KERNELS))
			figure_unbound(&row->tally.time);
	}
}

static void stop(struct digest *digest)
{
	g_hash_table_unref(digest->state->kernels->by_name);
	g_ptr_array_unref(digest->state->kernels->by_number);
	g_free(digest->state->kernels);
	g_ptr_array_unref(digest->kernels);
}

const struct digest_part kernels_part = { start, end_trace, NULL, finish, stop };
