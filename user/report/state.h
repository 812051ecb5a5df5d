/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the parts of a digest share while it is being made. */
#ifndef GPUTRACE_REPORT_STATE_H
#define GPUTRACE_REPORT_STATE_H

#include "report/digest.h"
#include "report/occupancy.h"
#include "util/compare.h"
#include "util/table.h"

struct trace_state {
	const char *host;
	struct period recorded;
	struct period dispatching; /* from its first submission to the last end of one */
	struct blindness blind;
	bool faults_level;
	bool lost_calls;
	struct record_forgotten forgotten;

	u32 first_process;  /* in digest->processes */
	GHashTable *by_pid; /* of struct process_row */
	GHashTable *by_id;  /* likewise */
	struct process_row *recent;
};

struct digest_state {
	struct period selected;
	u32 host_number;
	GStringChunk *hosts;
	struct trace_state trace;
	struct coverage_pool pool;
	u32 stalled_snapshot;
	u64 stalled_at;

	struct kernel_state *kernels;
	struct gpu_state *gpus;
	struct channel_tables *channels;
	struct buffer_state *buffers;
	struct site_state *sites;
	GPtrArray *usages; /* the rows of memories, by this trace's numbers */
	GHashTable *threads;
	GHashTable *evictions;
	GHashTable *regions;
	GPtrArray *all_processes;
};

/* One job of the digest. Each of these is optional, and they are called in this order. */
struct digest_part {
	void (*start)(struct digest *digest);
	void (*end_trace)(struct digest *digest);
	void (*end_host)(struct digest *digest);
	void (*finish)(struct digest *digest);
	void (*stop)(struct digest *digest);
};

extern const struct digest_part kernels_part, gpus_part, channels_part, memories_part, buffers_part,
	sites_part, waits_part, evictions_part, migrations_part, processes_part, ranks_part,
	troubles_part, gaps_part;

/* What times are clipped to. Until the trace has ended, its end is only the selection's. */
static inline struct period digest_window(const struct digest *digest)
{
	const struct digest_state *state = digest->state;

	return (struct period){ MAX(state->selected.start, state->trace.recorded.start),
				state->selected.end };
}

/* Once the trace has ended: its part of the selection */
static inline struct period digest_trace_window(const struct digest *digest)
{
	struct period window = digest_window(digest);

	window.end = MIN(window.end, digest->state->trace.recorded.end);
	return window;
}

/* Whether a table of @size rows can take another. If not, the report will say so. */
static inline bool digest_has_room(struct digest *digest, size_t size, size_t limit)
{
	digest->beyond_limits += size >= limit;
	return size < limit;
}

/* In a function that g_ptr_array_sort() calls */
#define ROW(pointer) (*(void *const *)(pointer))

/* These are NULL for a process that is unknown, or not selected. */
struct process_row *processes_find(struct digest *digest, u32 pid);
struct process_row *processes_find_id(struct digest *digest, u32 id);
void processes_add(struct digest *digest, const struct event *event);
void processes_end(struct digest *digest, const struct event *event);
bool processes_is_selected(const struct digest *digest, const struct process_row *process);

/* @extent is clipped. @counts is false if the work only may have been in the window. */
void kernel_rows_add(struct digest *digest, const struct event *event, const struct extent *extent,
		     bool counts);
void gpus_add_queue(struct digest *digest, int gpu);
void gpus_add_work(struct digest *digest, int gpu, const struct extent *extent);
void channels_add_link(struct digest *digest, const struct event *event);
void channels_add(struct digest *digest, const struct event *event);

void memories_add(struct digest *digest, const struct event *event, struct process_row *process);
void buffer_rows_add(struct digest *digest, const struct event *event);
void buffer_rows_end_process(struct digest *digest, u32 id);
void sites_add_stack(struct digest *digest, const struct record_stack *stack);
/* The first stack of the trace that has the same frames, or 0 if those are not known yet */
u32 sites_first_alike(struct digest *digest, u32 stack);
/* Once the trace has ended. @memory must last. */
struct site_row *sites_find(struct digest *digest, u32 stack, const char *memory);

void waits_add(struct digest *digest, const struct event *event);
void waits_name_thread(struct digest *digest, const struct event *event);
void eviction_rows_add(struct digest *digest, const struct event *event);
void migrations_add(struct digest *digest, const struct event *event);

void troubles_add(struct digest *digest, const struct event *event);
void troubles_add_record(struct digest *digest, const struct record *record);
void gaps_add_loss(struct digest *digest, const struct record_lost *lost);
void gaps_add_probe(struct digest *digest, const struct record_probe *probe);

#endif
