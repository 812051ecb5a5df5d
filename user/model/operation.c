// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/channel.h"
#include "model/operation.h"

/* What the allocator and the table add to each block */
#define BLOCK_OVERHEAD 40
#define OPERATION_SIZE (sizeof(struct operation) + BLOCK_OVERHEAD)
#define TRANSFER_SIZE  (sizeof(struct transfer) + BLOCK_OVERHEAD)

/* The parts of an operation on one channel */
struct transfer {
	struct transfer *next;
	struct channel_state *channel;
	u64 called;
	u32 process;
	u32 tid;
	u32 gpu;
	u32 followers; /* on its channel, that were seen to finish together with it */
	struct moved moved;
};

static struct operation *operation_of(struct model *model, u64 id)
{
	struct operation *operation = table_find(model->operations, id, 0);

	if (operation)
		return operation;
	operation = table_add(model->operations, id, 0, sizeof(*operation));
	operation->finished_by = NEVER;
	operation->link.data = operation;
	g_queue_push_tail_link(&model->unclaimed, &operation->link);
	model->operation_bytes += OPERATION_SIZE;
	return operation;
}

struct operation *operation_claim(struct model *model, u64 id)
{
	struct operation *operation = operation_of(model, id);

	if (operation->claimed)
		return NULL;
	operation->claimed = true;
	g_queue_unlink(&model->unclaimed, &operation->link);
	return operation;
}

void operation_release(struct model *model, struct operation *operation)
{
	while (operation->transfer) {
		struct transfer *transfer = operation->transfer;

		operation->transfer = transfer->next;
		model->operation_bytes -= TRANSFER_SIZE;
		g_free(transfer);
	}
	if (!operation->claimed)
		g_queue_unlink(&model->unclaimed, &operation->link);
	model->operation_bytes -= OPERATION_SIZE;
	g_hash_table_remove(model->operations, operation);
}

void operations_add_transfer(struct model *model, const struct record *record)
{
	const struct record_transfer *part = &record->transfer;
	struct channel_state *channel = channel_of(model, part);
	struct transfer **link = &operation_of(model, part->operation)->transfer;
	u64 number = part->operation ? model->operation_base + part->operation : 0;

	while (*link && (*link)->channel != channel)
		link = &(*link)->next;
	if (!*link) {
		*link = g_new(struct transfer, 1);
		**link = (struct transfer){
			.channel = channel,
			.called = record->time,
			.process = part->process,
			.tid = part->tid,
			.gpu = part->gpu,
			.moved.channel = &channel->channel,
			.moved.operation = number,
			.moved.engine_mask = part->engine_mask,
			.moved.call = part->call,
			.moved.src = part->src,
			.moved.dst = part->dst,
		};
		model->operation_bytes += TRANSFER_SIZE;
		model->totals->last_operation = MAX(model->totals->last_operation, number);
	}
	(*link)->moved.parts++;
	(*link)->moved.bytes += part->bytes;
}

void operations_add_completion(struct model *model, const struct record *record)
{
	const struct record_completion *completion = &record->completion;
	struct operation *operation = operation_of(model, completion->operation);

	operation->finished_by = record->time;
	if (completion->window_ns && completion->window_ns < record->time)
		operation->unfinished_at = record->time - completion->window_ns;
	operation->gpu = completion->gpu;
	operation->start_ticks = completion->start_ticks;
	operation->end_ticks = completion->end_ticks;
}

bool operation_apply_stamps(struct model *model, const struct operation *operation,
			    struct interval *interval, struct inner_bounds *inner)
{
	const struct gpu_clock *clock;
	struct converted start, end;

	if (!operation->start_ticks || operation->end_ticks < operation->start_ticks)
		return false;
	clock = &model_gpu(model, operation->gpu)->clock;
	if (!gpu_clock_convert(clock, operation->start_ticks, &start) ||
	    !gpu_clock_convert(clock, operation->end_ticks, &end))
		return false;
	/* Signals are recycled, so the stamps may be another operation's. */
	if (start.time + start.error < interval->earliest ||
	    end.time - end.error > interval->latest || interval->earliest > interval->latest)
		return false;

	interval->timing = TIMING_EXACT;
	interval->error = MAX(start.error, end.error);
	interval->earliest = MAX(interval->earliest, start.time - start.error);
	interval->latest = MIN(interval->latest, end.time + end.error);
	interval->earliest = MIN(interval->earliest, interval->latest);
	interval->start = CLAMP(start.time, interval->earliest, interval->latest);
	interval->end = CLAMP(end.time, interval->start, interval->latest);
	inner->started_by = MIN(inner->started_by, start.time + start.error);
	inner->ended_after = MAX(inner->ended_after, end.time - end.error);
	return true;
}

static void deliver(struct model *model, const struct transfer *transfer, struct event event)
{
	event.work.moved = &transfer->moved;
	model_deliver_work(model, &event, transfer->channel->fills ? EVENT_FILL : EVENT_COPY);
}

void operation_deliver_queued(struct model *model, struct operation *operation, struct event *event)
{
	for (struct transfer *transfer = operation->transfer; transfer; transfer = transfer->next)
		deliver(model, transfer, *event);
}

static bool is_synchronous(const struct transfer *transfer)
{
	return transfer->moved.call == CALL_SYNC || transfer->moved.call == CALL_FILE;
}

/* It starts when its channel is free, and ends within the window in which it was seen to. */
static void estimate(const struct operation *operation, const struct transfer *transfer,
		     struct interval *interval)
{
	u64 busy_until = transfer->channel->busy_until;
	u64 from;

	interval->timing = TIMING_ESTIMATED;
	interval->start = interval->earliest;
	interval->end = interval->latest;
	if (is_synchronous(transfer))
		return;
	/* Otherwise it overtook the one before, on another engine. */
	if (busy_until < interval->latest)
		interval->start = MAX(interval->start, busy_until);
	from = CLAMP(operation->unfinished_at, interval->start, interval->latest);
	interval->end = from + (interval->latest - from + 1) / (transfer->followers + 2ULL);
}

static void deliver_unqueued(struct model *model, const struct operation *operation,
			     struct transfer *transfer)
{
	const struct process *process = model_process(model, transfer->process);
	struct event event = {
		.pid = process->pid,
		.tid = transfer->tid,
		.gpu = model_gpu(model, transfer->gpu)->index,
	};
	struct interval *interval = &event.work.interval;

	interval->submit = interval->earliest = transfer->called;
	interval->latest = MIN(operation->finished_by, process->end);
	if (interval->latest < interval->earliest)
		interval->latest = NEVER;
	else if (operation->finished_by != NEVER &&
		 !operation_apply_stamps(model, operation, interval, &(struct inner_bounds){ 0 }))
		estimate(operation, transfer, interval);
	if (interval->end && !is_synchronous(transfer))
		transfer->channel->busy_until = interval->end;
	deliver(model, transfer, event);
}

static void count_followers(struct model *model)
{
	for (GList *link = model->unclaimed.tail; link; link = link->prev) {
		const struct operation *operation = link->data;

		for (struct transfer *part = operation->transfer; part; part = part->next) {
			struct channel_state *channel = part->channel;
			u64 distance = MAX(channel->group_time, operation->finished_by) -
				       MIN(channel->group_time, operation->finished_by);

			if (distance > model->sample_period / 2) {
				channel->group_time = operation->finished_by;
				channel->group_size = 0;
			}
			part->followers = channel->group_size++;
		}
	}
}

void operations_deliver(struct model *model, enum urgency urgency)
{
	u64 cutoff = urgency == DELIVER_SETTLED ? model->cutoff : model->now;
	u32 forced = urgency == DELIVER_ALL ? model->unclaimed.length : 0;
	GList *next = model->unclaimed.head;

	if (urgency == DELIVER_OLD_HALF)
		forced = (model->unclaimed.length + 1) / 2;
	count_followers(model);
	for (u32 i = 0; next; i++) {
		struct operation *operation = next->data;

		next = next->next;
		if (i >= forced && operation->finished_by > cutoff)
			continue;
		for (struct transfer *part = operation->transfer; part; part = part->next)
			deliver_unqueued(model, operation, part);
		operation_release(model, operation);
	}
}
