// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/driver.h"
#include "model/operation.h"
#include "model/queue.h"

#define GPUS_MAX      128
#define PROCESSES_MAX 32768

/* Work is held until it fills this much memory, since every later record may narrow its bounds. */
#define HELD_MAX (20 * MiB)
/* How late a record may come: a thread can be preempted between its packet and its doorbell. */
#define LATENESS (3 * NSEC_PER_SEC)

#define DEFAULT_SAMPLE_PERIOD NSEC_PER_MSEC

struct model *model_new(struct event_sink sink, struct model_totals *totals)
{
	struct model *model = g_new0(struct model, 1);

	model->sink = sink;
	model->totals = totals;
	model->queue_base = totals->last_queue;
	model->operation_base = totals->last_operation;
	model->sample_period = DEFAULT_SAMPLE_PERIOD;
	model->unknown_gpu.index = NO_GPU;
	model->gpus = table_new(g_free);
	model->processes = table_new(g_free);
	model->kernels = kernels_new();
	model->queues = table_new(queue_free);
	model->timings = g_array_new(false, false, sizeof(struct packet_timing));
	model->operations = table_new(g_free);
	model->channels = table_new(g_free);
	model->usages = table_new(g_free);
	model->open_spans = table_new(g_free);
	model->driver = driver_state_new(model);
	return model;
}

struct gpu *model_gpu(struct model *model, u32 id)
{
	struct gpu *gpu = id ? table_find(model->gpus, id, 0) : &model->unknown_gpu;

	if (gpu)
		return gpu;
	if (g_hash_table_size(model->gpus) == GPUS_MAX)
		return &model->unknown_gpu;
	gpu = table_add(model->gpus, id, 0, sizeof(*gpu));
	gpu->index = NO_GPU;
	return gpu;
}

const struct process *model_process(struct model *model, u32 id)
{
	static const struct process unknown = { .end = NEVER };

	return table_find(model->processes, id, 0) ?: &unknown;
}

void model_deliver(struct model *model, const struct event *event)
{
	model->sink.deliver(model->sink.context, event);
}

void model_deliver_work(struct model *model, struct event *event, enum event_type type)
{
	struct interval *interval = &event->work.interval;

	event->type = type;
	if (interval->latest == NEVER)
		interval->latest = 0;
	model_deliver(model, event);
}

static struct event event_of(struct model *model, const struct record *record, enum event_type type,
			     u32 process, u32 gpu)
{
	return (struct event){
		.type = type,
		.pid = model_process(model, process)->pid,
		.gpu = model_gpu(model, gpu)->index,
		.record = record,
	};
}

static void pass_on(struct model *model, const struct record *record, enum event_type type,
		    u32 process, u32 tid, u32 gpu)
{
	struct event event = event_of(model, record, type, process, gpu);

	event.tid = tid;
	model_deliver(model, &event);
}

static void add_session(struct model *model, const struct record *record)
{
	u64 period = record->session.sample_period_ns;

	if (period && period <= 60 * NSEC_PER_SEC)
		model->sample_period = period;
	pass_on(model, record, EVENT_SESSION, 0, 0, 0);
}

static void add_gpu(struct model *model, const struct record *record)
{
	struct gpu *gpu = model_gpu(model, record->gpu.gpu);

	if (gpu == &model->unknown_gpu || record->gpu.index > G_MAXINT16)
		model->totals->ignored++;
	else
		gpu->index = record->gpu.index;
	pass_on(model, record, EVENT_GPU, 0, 0, record->gpu.gpu);
}

static void add_link(struct model *model, const struct record *record)
{
	struct event event = event_of(model, record, EVENT_LINK, 0, record->link.gpu);

	event.peer = model_gpu(model, record->link.peer)->index;
	model_deliver(model, &event);
}

static void add_process(struct model *model, const struct record *record)
{
	struct process *process = table_find(model->processes, record->process.process, 0);

	if (!process && g_hash_table_size(model->processes) == PROCESSES_MAX) {
		if (!model->ended_processes.length) {
			model->totals->ignored++;
			return;
		}
		g_hash_table_remove(model->processes, g_queue_pop_head(&model->ended_processes));
	}
	if (!process) {
		process = table_add(model->processes, record->process.process, 0, sizeof(*process));
		process->end = NEVER;
	}
	process->pid = record->process.pid;
	process->start = MIN(record->process.start_ns, TIME_MAX);
	pass_on(model, record, EVENT_PROCESS, record->process.process, 0, 0);
}

static void end_process(struct model *model, const struct record *record)
{
	struct process *process = table_find(model->processes, record->process_end.process, 0);

	if (process && process->end == NEVER) {
		process->end = record->time;
		g_queue_push_tail(&model->ended_processes, process);
	}
	pass_on(model, record, EVENT_PROCESS_END, record->process_end.process, 0, 0);
}

static void add_queue(struct model *model, const struct record *record)
{
	struct event event =
		event_of(model, record, EVENT_QUEUE, record->queue.process, record->queue.gpu);

	queues_define(model, &record->queue);
	event.queue = queue_number(model, record->queue.queue);
	model_deliver(model, &event);
}

static void add_clock(struct model *model, const struct record *record)
{
	struct gpu *gpu = model_gpu(model, record->clock.gpu);

	if (gpu != &model->unknown_gpu)
		gpu_clock_add(&gpu->clock, record->time, record->clock.ticks);
}

static void apply(struct model *model, const struct record *record)
{
	switch (record->type) {
	case RECORD_PACKET:
		return queues_add_packet(model, record);
	case RECORD_DOORBELL:
		return queues_add_doorbell(model, record);
	case RECORD_PROGRESS:
		return queues_add_progress(model, record);
	case RECORD_QUEUE:
		return add_queue(model, record);
	case RECORD_QUEUE_END:
		return queues_end(model, record);
	case RECORD_RING:
		return queues_add_ring(model, record);
	case RECORD_HELD_PACKET:
		return queues_add_held_packet(model, record);
	case RECORD_TRANSFER:
		return operations_add_transfer(model, record);
	case RECORD_COMPLETION:
		return operations_add_completion(model, record);
	case RECORD_CLOCK:
		return add_clock(model, record);
	case RECORD_WAIT:
		return spans_add_wait(model, record);
	case RECORD_RANGE:
		return spans_add_range(model, record);
	case RECORD_ALLOC:
	case RECORD_FREE:
		return buffers_add(model, record);
	case RECORD_SESSION:
		return add_session(model, record);
	case RECORD_GPU:
		return add_gpu(model, record);
	case RECORD_LINK:
		return add_link(model, record);
	case RECORD_PROCESS:
		return add_process(model, record);
	case RECORD_PROCESS_END:
		return end_process(model, record);
	case RECORD_KERNEL:
		if (kernels_add(model->kernels, &record->kernel))
			model->totals->ignored++;
		return;
	case RECORD_THREAD:
		return pass_on(model, record, EVENT_THREAD, record->thread.process,
			       record->thread.tid, 0);
	case RECORD_CODE_OBJECT:
		return pass_on(model, record, EVENT_CODE_OBJECT, record->code_object.process, 0,
			       record->code_object.gpu);
	case RECORD_CODE_UNLOAD:
		return pass_on(model, record, EVENT_CODE_UNLOAD, 0, 0, 0);
	case RECORD_ACCESS:
		return pass_on(model, record, EVENT_ACCESS, record->access.process,
			       record->access.tid, record->access.gpu);
	case RECORD_PROBE:
		return pass_on(model, record, EVENT_PROBE, record->probe.process, 0, 0);
	case RECORD_FAULT:
		return pass_on(model, record, EVENT_FAULT, record->fault.process, 0,
			       record->fault.gpu);
	case RECORD_DRIVER:
		return driver_add_work(model, record);
	case RECORD_ALARM:
		return driver_add_alarm(model, record);
	case RECORD_LOST:
		driver_note_loss(model, &record->lost);
		return pass_on(model, record, EVENT_LOST, 0, 0, 0);
	}
}

static size_t held_bytes(const struct model *model)
{
	return model->queue_bytes + model->operation_bytes;
}

static void deliver_held(struct model *model, enum urgency urgency)
{
	queues_deliver(model, urgency);
	operations_deliver(model, urgency);
}

/* Frees at least a quarter, so that the passes over what stays cost a constant for each record. */
static void make_room(struct model *model)
{
	enum urgency urgency = DELIVER_SETTLED;

	model->cutoff = MAX(model->half_full_at, model->now - MIN(model->now, LATENESS));
	model->half_full_at = 0;
	do {
		model->totals->hurried += urgency == DELIVER_OLD_HALF;
		deliver_held(model, urgency);
		urgency = MIN(urgency + 1, DELIVER_OLD_HALF);
	} while (held_bytes(model) > HELD_MAX / 4 * 3);
}

void model_add(struct model *model, const struct record *record)
{
	if (record->time > TIME_MAX) {
		model->totals->ignored++;
		return;
	}
	model->now = MAX(model->now, record->time);
	apply(model, record);

	if (held_bytes(model) >= HELD_MAX / 2 && !model->half_full_at)
		model->half_full_at = model->now;
	if (held_bytes(model) >= HELD_MAX)
		make_room(model);
}

void model_gap(struct model *model)
{
	spans_close_all(model);
	driver_close_all(model);
}

void model_finish(struct model *model, u64 end_time)
{
	model->now = MAX(model->now, MIN(end_time, TIME_MAX));
	deliver_held(model, DELIVER_ALL);
	spans_close_all(model);
	driver_close_all(model);

	g_hash_table_destroy(model->gpus);
	g_hash_table_destroy(model->processes);
	g_queue_clear(&model->ended_processes);
	kernels_free(model->kernels);
	g_hash_table_destroy(model->queues);
	g_array_unref(model->timings);
	g_hash_table_destroy(model->operations);
	g_hash_table_destroy(model->channels);
	g_hash_table_destroy(model->usages);
	g_hash_table_destroy(model->open_spans);
	driver_state_free(model->driver);
	g_free(model);
}
