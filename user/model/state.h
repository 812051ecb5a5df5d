/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the parts of the model share. */
#ifndef GPUTRACE_MODEL_STATE_H
#define GPUTRACE_MODEL_STATE_H

#include "model/gpu_clock.h"
#include "model/kernels.h"
#include "model/model.h"
#include "util/table.h"

/* An upper bound that is not known. Inside the model, only lower bounds use 0 for that. */
#define NEVER (~0ULL)

/* Evidence of when a GPU's read index passes a packet: see pace.c. */
struct pace_votes {
	u64 at_start;
	u64 at_end;
	u64 singly;
	u64 in_bursts;
};

/* The bytes migrated one way, up to a time */
struct migrated {
	u64 bytes;
	u64 time;
};

struct gpu {
	struct table_key key;
	int index;
	struct pace_votes votes;
	struct gpu_clock clock;
	struct migrated migrated_in, migrated_out;
};

struct process {
	struct table_key key;
	u32 pid;
	u64 start;
	u64 end;
};

/* How much of the held work to deliver. Each includes those before it. */
enum urgency {
	DELIVER_SETTLED,  /* what finished before the cutoff */
	DELIVER_STARTED,  /* what has finished, or has been overtaken */
	DELIVER_OLD_HALF, /* finished or not */
	DELIVER_ALL,
};

struct model {
	struct event_sink sink;
	struct model_totals *totals;
	u64 queue_base; /* added to the trace's ids */
	u64 operation_base;

	u64 now; /* the latest time in any record */
	u64 sample_period;

	GHashTable *gpus;
	struct gpu unknown_gpu;
	struct pace_votes votes; /* of all GPUs */
	GHashTable *processes;
	GQueue ended_processes;
	struct kernels *kernels;

	GHashTable *queues;
	GQueue queue_list;
	struct queue *recent_queue;
	u32 stalled_queue; /* whose packets a snapshot is listing, or 0 */
	GArray *timings;   /* scratch space for one queue */
	size_t queue_bytes;

	GHashTable *operations;
	GQueue unclaimed; /* operations that no packet owns, oldest first */
	size_t operation_bytes;
	GHashTable *channels;

	u64 half_full_at;
	u64 cutoff;

	GHashTable *usages;
	GHashTable *open_spans;
	size_t span_bytes;

	struct driver_state *driver;
};

/* These never fail: what is undefined has no index, or no pid. */
struct gpu *model_gpu(struct model *model, u32 id);
const struct process *model_process(struct model *model, u32 id);

void model_deliver(struct model *model, const struct event *event);
/* Fills in the type, and turns an upper bound of NEVER into 0. */
void model_deliver_work(struct model *model, struct event *event, enum event_type type);

/* buffers.c */
void buffers_add(struct model *model, const struct record *record);

/* spans.c */
void spans_add_wait(struct model *model, const struct record *record);
void spans_add_range(struct model *model, const struct record *record);
void spans_close_all(struct model *model);

#endif
