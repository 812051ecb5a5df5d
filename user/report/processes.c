// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Who was traced. Events name a process by its pid, so exec does not start a new row. */
#include "report/state.h"

#define PROCESSES_MAX 8192
#define IDS_MAX	      65536

struct process_row *processes_find(struct digest *digest, u32 pid)
{
	struct trace_state *trace = &digest->state->trace;

	if (!trace->recent || trace->recent->pid != pid)
		trace->recent = g_hash_table_lookup(trace->by_pid, GUINT_TO_POINTER(pid));
	return trace->recent;
}

struct process_row *processes_find_id(struct digest *digest, u32 id)
{
	return g_hash_table_lookup(digest->state->trace.by_id, GUINT_TO_POINTER(id));
}

void processes_add(struct digest *digest, const struct event *event)
{
	const struct record_process *record = &event->record->process;
	struct process_row *process = processes_find(digest, event->pid);
	struct trace_state *trace = &digest->state->trace;

	if (!process) {
		if (!digest_has_room(digest, digest->processes->len, PROCESSES_MAX))
			return;
		process = g_new0(struct process_row, 1);
		process->pid = event->pid;
		process->host = trace->host;
		process->life.start = event->record->time;
		g_ptr_array_add(digest->processes, process);
		g_hash_table_insert(trace->by_pid, GUINT_TO_POINTER(event->pid), process);
	}
	if (digest_has_room(digest, g_hash_table_size(trace->by_id), IDS_MAX))
		g_hash_table_insert(trace->by_id, GUINT_TO_POINTER(record->process), process);
	g_strlcpy(process->name, record->name, sizeof(process->name));
	g_strlcpy(process->job, record->job, sizeof(process->job));
	g_strlcpy(process->step, record->step, sizeof(process->step));
	process->rank = rank_of_process(record);
	process->attached_late |= record->attached_late;
	process->life.end = UNBOUNDED;
}

void processes_end(struct digest *digest, const struct event *event)
{
	struct process_row *process = processes_find(digest, event->pid);

	if (process)
		process->life.end = event->record->time;
}

bool processes_is_selected(const struct digest *digest, const struct process_row *process)
{
	return period_touches(process->life, digest->state->selected);
}

static void start(struct digest *digest)
{
	digest->processes = g_ptr_array_new_with_free_func(g_free);
	digest->state->trace.by_pid = g_hash_table_new(NULL, NULL);
	digest->state->trace.by_id = g_hash_table_new(NULL, NULL);
}

static void end_trace(struct digest *digest)
{
	struct trace_state *trace = &digest->state->trace;

	for (u32 i = trace->first_process; i < digest->processes->len; i++) {
		struct process_row *process = digest->processes->pdata[i];

		process->blind = trace->blind;
		tally_close(&process->kernels, digest_trace_window(digest));
	}
	g_hash_table_remove_all(trace->by_pid);
	g_hash_table_remove_all(trace->by_id);
}

static int by_rank(const void *left, const void *right)
{
	const struct process_row *a = ROW(left), *b = ROW(right);

	return strverscmp(a->job, b->job)	    ?:
		       strverscmp(a->step, b->step) ?:
		       COMPARE(a->rank, b->rank)    ?:
		       strverscmp(a->host, b->host) ?:
						      COMPARE(a->pid, b->pid);
}

static void qualify(const struct digest *digest, struct process_row *process)
{
	process->blind.incomplete |= digest->damaged ? ALL_TOPICS : 0;
	if (process->blind.incomplete & TOPIC(KERNELS))
		figure_unbound(&process->kernels.time);
	if (process->blind.incomplete & TOPIC(WAITS))
		figure_unbound(&process->waiting);
	if (process->blind.incomplete & TOPIC(EVICTIONS))
		figure_unbound(&process->evicted);
}

/* Other rows may point to those that are outside the selection, so they are only set aside. */
static void finish(struct digest *digest)
{
	GPtrArray *all = digest->state->all_processes = digest->processes;

	digest->processes = g_ptr_array_new();
	for (u32 i = 0; i < all->len; i++) {
		qualify(digest, all->pdata[i]);
		if (processes_is_selected(digest, all->pdata[i]))
			g_ptr_array_add(digest->processes, all->pdata[i]);
	}
	g_ptr_array_sort(digest->processes, by_rank);
}

static void stop(struct digest *digest)
{
	g_clear_pointer(&digest->state->all_processes, g_ptr_array_unref);
	g_ptr_array_unref(digest->processes);
	g_hash_table_unref(digest->state->trace.by_pid);
	g_hash_table_unref(digest->state->trace.by_id);
}

const struct digest_part processes_part = { start, end_trace, NULL, finish, stop };
