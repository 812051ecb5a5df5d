// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The time that host threads spent waiting for signals. */
#include "report/state.h"

/* Of a trace, and again of those that waited in any */
#define THREADS_MAX 8192

struct thread {
	struct table_key key;
	struct wait_row row;
	u64 running_at; /* the end of its last wait */
};

/* Beyond the limit, the threads of a process share a row with tid 0. */
static struct thread *thread_of(struct digest *digest, u32 pid, u32 tid)
{
	GHashTable *threads = digest->state->threads;
	struct thread *thread = table_find(threads, tid, pid);

	if (thread)
		return thread;
	if (tid && !digest_has_room(digest, g_hash_table_size(threads), THREADS_MAX))
		return thread_of(digest, processes_find(digest, pid) ? pid : 0, 0);
	thread = table_add(threads, tid, pid, sizeof(*thread));
	thread->row.tid = tid;
	return thread;
}

void waits_name_thread(struct digest *digest, const struct event *event)
{
	struct thread *thread = thread_of(digest, event->pid, event->tid);

	if (thread->row.tid)
		g_strlcpy(thread->row.thread, event->record->thread.name, LABEL_BYTES);
}

void waits_add(struct digest *digest, const struct event *event)
{
	struct thread *thread = thread_of(digest, event->pid, event->tid);
	const struct span *span = &event->span;
	struct period edges = { span->start, span->end };
	struct period limits = { span->start_seen ? span->start : thread->running_at, span->end };
	struct extent extent = extent_of_edges(edges, span->start_seen && span->end_seen, limits);

	thread->running_at = thread->row.tid ? span->end : 0;
	if (!extent_clip(&extent, digest_window(digest)))
		return;
	thread->row.count++;
	thread->row.longest_ns = MAX(thread->row.longest_ns, extent_length(&extent).low);
	figure_add(&thread->row.time, extent_length(&extent));
}

static void start(struct digest *digest)
{
	digest->waits = g_ptr_array_new_with_free_func(g_free);
	digest->state->threads = table_new(g_free);
}

static gboolean end_thread(void *entry, void *value, void *context)
{
	struct digest *digest = context;
	const struct trace_state *trace = &digest->state->trace;
	struct thread *thread = entry;
	struct process_row *process = processes_find(digest, thread->key.scope);
	struct wait_row *row = &thread->row;

	if (!row->count)
		return true;
	/* If an end and the next start were lost, two waits passed for one. */
	if (trace->lost_calls)
		row->time.low = 0;
	if (trace->blind.incomplete & TOPIC(WAITS))
		figure_unbound(&row->time);
	if (row->tid)
		figure_limit(&row->time, period_length(digest_trace_window(digest)));
	row->process = process;
	figure_add(&digest->waiting, row->time);
	if (process)
		figure_add(&process->waiting, row->time);
	if (digest_has_room(digest, digest->waits->len, THREADS_MAX))
		g_ptr_array_add(digest->waits, g_memdup2(row, sizeof(*row)));
	return true;
}

static void end_trace(struct digest *digest)
{
	g_hash_table_foreach_remove(digest->state->threads, end_thread, digest);
}

static int longest_first(const void *left, const void *right)
{
	const struct wait_row *a = ROW(left), *b = ROW(right);

	return COMPARE(b->time.value, a->time.value) ?: COMPARE(a->tid, b->tid);
}

static void finish(struct digest *digest)
{
	for (u32 i = 0; digest->damaged && i < digest->waits->len; i++)
		figure_unbound(&((struct wait_row *)digest->waits->pdata[i])->time);
	if (digest->blind.incomplete & TOPIC(WAITS))
		figure_unbound(&digest->waiting);
	g_ptr_array_sort(digest->waits, longest_first);
}

static void stop(struct digest *digest)
{
	g_hash_table_unref(digest->state->threads);
	g_ptr_array_unref(digest->waits);
}

const struct digest_part waits_part = { start, end_trace, NULL, finish, stop };
