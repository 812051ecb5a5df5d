// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Holds each queue's records in index order, and delivers its packets once they are timed. */
#include "model/queue.h"
#include "util/compare.h"

#define QUEUES_MAX 16384
/* A new queue counts as this much held work, so that ended ones are cleared away in time. */
#define QUEUE_WEIGHT (4 * KiB)
/* A record that is further out of order waits for a sort. */
#define INSERTION_REACH 256

static u64 index_at(GArray *array, size_t size, size_t position)
{
	return *(const u64 *)(const void *)(array->data + position * size);
}

static void hold(struct model *model, struct queue *queue, GArray *array, const void *item,
		 size_t size)
{
	u64 index = *(const u64 *)item;
	u32 position = array->len;

	while (position && index_at(array, size, position - 1) > index && !queue->unsorted) {
		if (array->len - --position == INSERTION_REACH)
			queue->unsorted = true;
	}
	if (position == array->len)
		g_array_append_vals(array, item, 1);
	else
		g_array_insert_vals(array, position, item, 1);
	model->queue_bytes += size;
}

static void queue_init(struct queue *queue)
{
	queue->end = NEVER;
	queue->packets = g_array_new(false, false, sizeof(struct packet));
	queue->doorbells = g_array_new(false, false, sizeof(struct doorbell));
	queue->samples = g_array_new(false, false, sizeof(struct sample));
}

void queue_free(void *entry)
{
	struct queue *queue = entry;

	g_array_unref(queue->packets);
	g_array_unref(queue->doorbells);
	g_array_unref(queue->samples);
	g_free(queue);
}

/* An undefined queue is followed like any other. NULL if there are too many. */
static struct queue *queue_of(struct model *model, u32 id)
{
	struct queue *queue = model->recent_queue;

	if (queue && queue->key.id == id)
		return queue;
	queue = table_find(model->queues, id, 0);
	if (!queue && id && model->queue_list.length < QUEUES_MAX) {
		queue = table_add(model->queues, id, 0, sizeof(*queue));
		queue_init(queue);
		queue->link.data = queue;
		g_queue_push_tail_link(&model->queue_list, &queue->link);
		model->queue_bytes += QUEUE_WEIGHT;
	}
	return model->recent_queue = queue;
}

u64 queue_number(struct model *model, u32 id)
{
	u64 number = id ? model->queue_base + id : 0;

	model->totals->last_queue = MAX(model->totals->last_queue, number);
	return number;
}

void queues_define(struct model *model, const struct record_queue *record)
{
	struct queue *queue = queue_of(model, record->queue);

	if (!queue) {
		model->totals->ignored++;
		return;
	}
	queue->process = record->process;
	queue->gpu = record->gpu;
}

/* @event comes with its process, thread, GPU and times. */
static void deliver(struct model *model, u64 queue, const struct packet *packet,
		    struct event *event)
{
	struct operation *operation = packet->operation;
	struct queued queued = { .queue = queue, .index = packet->index, .kind = packet->kind };
	enum event_type type = is_barrier(packet) ? EVENT_BARRIER : EVENT_PACKET;

	if (packet->kind == PACKET_DISPATCH) {
		const struct kernel *kernel = kernels_find(model->kernels, packet->kernel);

		type = EVENT_DISPATCH;
		queued.launch = &packet->launch;
		queued.kernel = kernel ? kernels_name(model->kernels, kernel) : NULL;
		queued.kernel_number = queued.kernel ? kernel->number : 0;
		queued.registers = kernel ? kernels_registers(model->kernels, kernel) : NULL;
	}
	queued.ordered = packet->flags & PACKET_ORDERED;
	event->work.queued = &queued;
	if (operation && operation->transfer)
		operation_deliver_queued(model, operation, event);
	else
		model_deliver_work(model, event, type);
	event->work.queued = NULL;
	if (operation)
		operation_release(model, operation);
}

void queues_add_packet(struct model *model, const struct record *record)
{
	const struct record_packet *from = &record->packet;
	struct queue *queue = queue_of(model, from->queue);
	struct packet packet = {
		.index = from->index,
		.shown_at = record->time,
		.operation = from->operation ? operation_claim(model, from->operation) : NULL,
		.tid = from->tid,
		.kernel = from->kernel,
		.kind = from->kind,
		.flags = from->flags,
		.launch.private_bytes = from->private_bytes,
		.launch.group_bytes = from->group_bytes,
	};

	memcpy(packet.launch.grid, from->grid, sizeof(from->grid));
	memcpy(packet.launch.workgroup, from->workgroup, sizeof(from->workgroup));
	if (queue)
		hold(model, queue, queue->packets, &packet, sizeof(packet));
	else
		deliver(model, queue_number(model, from->queue), &packet,
			&(struct event){ .gpu = NO_GPU });
}

void queues_add_doorbell(struct model *model, const struct record *record)
{
	struct doorbell doorbell = { record->doorbell.index, record->time, record->doorbell.tid };
	struct queue *queue = queue_of(model, record->doorbell.queue);

	if (queue)
		hold(model, queue, queue->doorbells, &doorbell, sizeof(doorbell));
}

void queues_add_progress(struct model *model, const struct record *record)
{
	const struct record_progress *progress = &record->progress;
	struct sample sample = { .read_index = progress->read_index, .by = record->time };
	struct queue *queue = queue_of(model, progress->queue);

	if (progress->window_ns && progress->window_ns < record->time)
		sample.after = record->time - progress->window_ns;
	if (queue)
		hold(model, queue, queue->samples, &sample, sizeof(sample));
}

void queues_add_ring(struct model *model, const struct record *record)
{
	model->stalled_queue = record->ring.flags & RING_STALLED ? record->ring.queue : 0;
}

void queues_add_held_packet(struct model *model, const struct record *record)
{
	const struct record_held_packet *held = &record->held_packet;
	struct queue *queue = table_find(model->queues, model->stalled_queue, 0);
	bool begun = held->flags & HELD_CONSUMED;

	if (!queue)
		return;
	/* If it has finished, or the next is waiting for a signal, the stall is not its doing. */
	if (begun || held->awaited)
		queue->stalled_at = begun && !(held->flags & HELD_SIGNALLED) ? record->time : 0;
	queue->first_stalled_at = queue->first_stalled_at ?: record->time;
	if (begun)
		queue->stalled_index = held->index;
	else
		model->stalled_queue = 0;
}

void queues_end(struct model *model, const struct record *record)
{
	struct queue *queue = queue_of(model, record->queue_end.queue);

	if (queue)
		queue->end = MIN(queue->end, record->time);
}

static size_t count_deliverable(const struct timeline *timeline, enum urgency urgency)
{
	const struct packet_timing *timings = timeline->timings;
	u64 cutoff = urgency == DELIVER_SETTLED ? timeline->model->cutoff : timeline->model->now;
	size_t count = urgency == DELIVER_OLD_HALF ? (timeline->count + 1) / 2 : 0;

	if (urgency == DELIVER_ALL)
		return timeline->count;
	for (; count < timeline->count; count++) {
		bool overtaken = urgency != DELIVER_SETTLED && count + 1 < timeline->count &&
				 timings[count + 1].inner.started_by != NEVER;

		if (timings[count].interval.latest > cutoff && !overtaken)
			break;
	}
	return count;
}

/* An array never gives memory back, so one that has become mostly empty is replaced. */
static void drop_first(GArray **array, size_t count)
{
	GArray *old = *array;
	size_t size = g_array_get_element_size(old);

	if (!count)
		return;
	if (count < (size_t)old->len / 4 * 3) {
		g_array_remove_range(old, 0, count);
		return;
	}
	*array = g_array_new(false, false, size);
	g_array_append_vals(*array, old->data + count * size, old->len - count);
	g_array_unref(old);
}

/* Drops the doorbells or samples below @index, which only delivered packets could use. */
static void drop_below(GArray **array, u64 index, enum urgency urgency)
{
	size_t size = g_array_get_element_size(*array);
	size_t count = urgency >= DELIVER_OLD_HALF ? ((*array)->len + 1) / 2 : 0;

	while (count < (*array)->len && index_at(*array, size, count) < index)
		count++;
	drop_first(array, count);
}

static void deliver_packets(struct model *model, struct queue *queue, enum urgency urgency)
{
	struct timeline timeline = {
		.model = model,
		.queue = queue,
		.process = model_process(model, queue->process),
		.packets = (const void *)queue->packets->data,
		.timings = (void *)g_array_set_size(model->timings, queue->packets->len)->data,
		.count = queue->packets->len,
	};
	u64 number = queue_number(model, queue->key.id);
	int gpu = model_gpu(model, queue->gpu)->index;
	struct estimator estimator;
	size_t count;

	bound_by_successors(&timeline);
	count = count_deliverable(&timeline, urgency);
	estimator = estimator_start(&timeline, count);
	/* In one pass, because the held work is far larger than the processor's cache. */
	for (size_t i = 0; i < count; i++) {
		struct event event = { .pid = timeline.process->pid,
				       .tid = timeline.timings[i].tid,
				       .gpu = gpu };

		bound_by_predecessors(&timeline, i);
		estimator_place(&estimator, i);
		event.work.interval = timeline.timings[i].interval;
		deliver(model, number, &timeline.packets[i], &event);
		queue->next_index = MAX(queue->next_index, timeline.packets[i].index + 1);
	}
	drop_first(&queue->packets, count);
}

static size_t held_by(const struct queue *queue)
{
	return queue->packets->len * sizeof(struct packet) +
	       queue->doorbells->len * sizeof(struct doorbell) +
	       queue->samples->len * sizeof(struct sample);
}

static void sort(struct queue *queue)
{
	g_array_sort(queue->packets, compare_u64);
	g_array_sort(queue->doorbells, compare_u64);
	g_array_sort(queue->samples, compare_u64);
	queue->unsorted = false;
}

void queues_deliver(struct model *model, enum urgency urgency)
{
	GList *next;

	/* All the evidence first, so that it serves the very first packet. */
	for (next = model->queue_list.head; next; next = next->next) {
		struct queue *queue = next->data;

		if (queue->unsorted)
			sort(queue);
		pace_observe(model, queue);
	}

	model->queue_bytes = 0;
	model->recent_queue = NULL;
	for (next = model->queue_list.head; next;) {
		struct queue *queue = next->data;

		next = next->next;
		queue->end = MIN(queue->end, model_process(model, queue->process)->end);
		deliver_packets(model, queue, urgency);
		drop_below(&queue->doorbells, queue->next_index, urgency);
		drop_below(&queue->samples, queue->next_index, urgency);
		if (queue->packets->len || queue->end > model->cutoff) {
			model->queue_bytes += held_by(queue);
			continue;
		}
		g_queue_unlink(&model->queue_list, &queue->link);
		g_hash_table_remove(model->queues, queue);
	}
}
