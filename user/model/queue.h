/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A queue's packets, and the observations that will time them. */
#ifndef GPUTRACE_MODEL_QUEUE_H
#define GPUTRACE_MODEL_QUEUE_H

#include "model/operation.h"

/* Packets, doorbells and samples each start with the index that they are sorted by. */
struct packet {
	u64 index;
	u64 shown_at;
	struct operation *operation;
	u32 tid;
	u32 kernel;
	u32 kind;
	u32 flags;
	struct launch launch;
};

struct doorbell {
	u64 index;
	u64 time;
	u32 tid;
};

/* The read index reached @read_index after @after, and by @by. */
struct sample {
	u64 read_index;
	u64 after;
	u64 by;
};

struct queue {
	struct table_key key;
	GList link; /* in model->queue_list */
	u32 process;
	u32 gpu;
	u64 end;

	GArray *packets;
	GArray *doorbells;
	GArray *samples;
	bool unsorted;
	u64 judged_index; /* pace.c has seen the samples below this read index */

	/* The last packet that the GPU had begun when the queue was found stalled, at this time or
	 * 0 */
	u64 stalled_index;
	u64 stalled_at;
	u64 first_stalled_at; /* of any packet */

	/* What the packets already delivered leave to the rest */
	u64 next_index;
	u64 some_running_at; /* certainly, the last of them ended no earlier */
	u64 busy_until;	     /* by their estimates */
};

struct packet_timing {
	struct interval interval;
	struct inner_bounds inner;
	const struct sample *passed; /* the first that shows the read index beyond it, or NULL */
	u32 tid;
};

/* One queue's held packets, side by side with their times */
struct timeline {
	struct model *model;
	struct queue *queue;
	const struct process *process;
	const struct packet *packets;
	struct packet_timing *timings;
	size_t count;
};

/* When a GPU moves the read index past a packet */
enum pace {
	PACE_AT_END,
	PACE_AT_START,
	PACE_LAZY, /* some time later, past several at once */
};

struct estimator {
	struct timeline *timeline;
	enum pace pace;
	u64 period;

	/* The packets before @group_end end together, by @group_by. */
	size_t group_end;
	u64 group_by;
	double group_left; /* the weight of those still to be placed */
};

void queues_define(struct model *model, const struct record_queue *record);
void queues_add_packet(struct model *model, const struct record *record);
void queues_add_doorbell(struct model *model, const struct record *record);
void queues_add_progress(struct model *model, const struct record *record);
void queues_add_ring(struct model *model, const struct record *record);
void queues_add_held_packet(struct model *model, const struct record *record);
void queues_end(struct model *model, const struct record *record);
void queues_deliver(struct model *model, enum urgency urgency);
void queue_free(void *queue);
u64 queue_number(struct model *model, u32 id);

/* bounds.c. The first fills in every timing; the second finishes one, in ascending order. */
void bound_by_successors(struct timeline *timeline);
void bound_by_predecessors(struct timeline *timeline, size_t i);

/* pace.c */
void pace_observe(struct model *model, struct queue *queue);
enum pace pace_of(struct model *model, const struct queue *queue);

/* lazy.c */
void lazy_learn_durations(const struct timeline *timeline, size_t count);

/* estimate.c. The first @count packets are then placed in ascending order. */
struct estimator estimator_start(struct timeline *timeline, size_t count);
void estimator_place(struct estimator *estimator, size_t i);

static inline struct kernel *kernel_at(const struct timeline *timeline, size_t i)
{
	return kernels_find(timeline->model->kernels, timeline->packets[i].kernel);
}

static inline bool is_barrier(const struct packet *packet)
{
	return packet->kind == PACKET_BARRIER_AND || packet->kind == PACKET_BARRIER_OR ||
	       packet->kind == PACKET_BARRIER_VALUE;
}

/* It takes no time of its own. */
static inline bool is_instant(const struct packet *packet)
{
	return is_barrier(packet) && !(packet->flags & PACKET_WAITS);
}

static inline u64 finished_by(const struct packet *packet)
{
	return packet->operation ? packet->operation->finished_by : NEVER;
}

#endif
