// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A name or stack comes before or after whatever uses it, so a first pass finds the ids that the
 * chosen processes use. A record passes only if a rule here says that it is theirs or everybody's.
 */
#include <errno.h>
#include <unistd.h>

#include "trace/codec.h"
#include "trace/reader.h"
#include "trace/sieve.h"
#include "trace/writer.h"
#include "util/table.h"

#define UNSYNCED_MAX (2 * MiB)

enum id_kind {
	ID_QUEUE,
	ID_CODE_OBJECT,
	ID_IMAGE,
	ID_KERNEL,
	ID_STACK,
	ID_SNAPSHOT,
	ID_OPERATION,
	ID_KINDS,
};

struct held_ids {
	u32 snapshot;
	u32 kernel;
	u32 stack;
};

struct sieve {
	const struct sieve_request *request;
	GHashTable *ids[ID_KINDS];
	GArray *held;	    /* whose snapshot has not yet said whose they are */
	GHashTable *fences; /* of their unfinished jobs: the kernel's contexts serve everybody */
	u64 first_start;
	u64 readable; /* records: what is appended after the first pass would lack its names */
	struct record_forgotten forgotten;

	struct trace_writer *writer;
	u64 unsynced;
};

static bool is_chosen(const struct sieve *sieve, u32 process)
{
	return g_hash_table_contains(sieve->request->processes, GUINT_TO_POINTER(process));
}

static bool has(const struct sieve *sieve, enum id_kind kind, u64 id)
{
	return g_hash_table_contains(sieve->ids[kind], GSIZE_TO_POINTER(id));
}

static void add(struct sieve *sieve, enum id_kind kind, u64 id)
{
	if (id)
		g_hash_table_add(sieve->ids[kind], GSIZE_TO_POINTER(id));
}

static bool is_theirs(const struct sieve *sieve, const struct record *record)
{
	switch (record->type) {
	case RECORD_PROCESS:
		return is_chosen(sieve, record->process.process);
	case RECORD_PROCESS_END:
		return is_chosen(sieve, record->process_end.process);
	case RECORD_THREAD:
		return is_chosen(sieve, record->thread.process);
	case RECORD_QUEUE:
		return is_chosen(sieve, record->queue.process);
	case RECORD_CODE_OBJECT:
		return is_chosen(sieve, record->code_object.process);
	case RECORD_ALLOC:
	case RECORD_FREE:
		return is_chosen(sieve, record->buffer.process);
	case RECORD_ACCESS:
		return is_chosen(sieve, record->access.process);
	case RECORD_PROBE:
		return is_chosen(sieve, record->probe.process);
	case RECORD_SNAPSHOT:
		return is_chosen(sieve, record->snapshot.process);
	case RECORD_TRANSFER:
		return is_chosen(sieve, record->transfer.process);
	case RECORD_WAIT:
		return is_chosen(sieve, record->wait.process);
	case RECORD_RANGE:
		return is_chosen(sieve, record->range.process);
	case RECORD_FAULT:
		return is_chosen(sieve, record->fault.process);
	case RECORD_ALARM:
		return is_chosen(sieve, record->alarm.process);
	case RECORD_DRIVER:
		if (record->driver.process)
			return is_chosen(sieve, record->driver.process);
		return record->driver.action == DRIVER_JOB_DONE &&
		       table_find(sieve->fences, record->driver.sequence, record->driver.context);
	case RECORD_IMAGE:
		return has(sieve, ID_IMAGE, record->image.image);
	case RECORD_KERNEL:
		return has(sieve, ID_KERNEL, record->kernel.kernel);
	case RECORD_STACK:
		return has(sieve, ID_STACK, record->stack.stack);
	case RECORD_CODE_UNLOAD:
		return has(sieve, ID_CODE_OBJECT, record->code_unload.code_object);
	case RECORD_RING:
		return has(sieve, ID_SNAPSHOT, record->ring.snapshot);
	case RECORD_HELD_PACKET:
		return has(sieve, ID_SNAPSHOT, record->held_packet.snapshot);
	case RECORD_HELD_COPY:
		return has(sieve, ID_SNAPSHOT, record->held_copy.snapshot);
	case RECORD_RESUMED:
		return has(sieve, ID_SNAPSHOT, record->resumed.snapshot);
	case RECORD_PACKET:
		return has(sieve, ID_QUEUE, record->packet.queue);
	case RECORD_DOORBELL:
		return has(sieve, ID_QUEUE, record->doorbell.queue);
	case RECORD_PROGRESS:
		return has(sieve, ID_QUEUE, record->progress.queue);
	case RECORD_QUEUE_END:
		return has(sieve, ID_QUEUE, record->queue_end.queue);
	case RECORD_COMPLETION:
		return has(sieve, ID_OPERATION, record->completion.operation);
	default:
		return false;
	}
}

static void claim_held(struct sieve *sieve, u32 snapshot)
{
	add(sieve, ID_SNAPSHOT, snapshot);
	for (u32 i = 0; i < sieve->held->len; i++) {
		const struct held_ids *held = &g_array_index(sieve->held, struct held_ids, i);

		if (held->snapshot != snapshot)
			continue;
		add(sieve, ID_KERNEL, held->kernel);
		add(sieve, ID_STACK, held->stack);
	}
}

static void claim_ids(struct sieve *sieve, const struct record *record)
{
	switch (record->type) {
	case RECORD_PROCESS:
		sieve->first_start = MIN(sieve->first_start, record->process.start_ns);
		return;
	case RECORD_QUEUE:
		return add(sieve, ID_QUEUE, record->queue.queue);
	case RECORD_CODE_OBJECT:
		add(sieve, ID_CODE_OBJECT, record->code_object.code_object);
		add(sieve, ID_IMAGE, record->code_object.image);
		return add(sieve, ID_STACK, record->code_object.stack);
	case RECORD_CODE_UNLOAD:
		return add(sieve, ID_STACK, record->code_unload.stack);
	case RECORD_ALLOC:
	case RECORD_FREE:
		return add(sieve, ID_STACK, record->buffer.stack);
	case RECORD_PACKET:
		return add(sieve, ID_KERNEL, record->packet.kernel);
	case RECORD_SNAPSHOT:
		return claim_held(sieve, record->snapshot.snapshot);
	default:
		return;
	}
}

static int survey(struct sieve *sieve, struct record *record, u64 watermark)
{
	const struct record_held_packet *packet = &record->held_packet;

	if (record->type == RECORD_HELD_PACKET)
		g_array_append_vals(
			sieve->held,
			&(struct held_ids){ packet->snapshot, packet->kernel, packet->stack }, 1);
	else if (is_theirs(sieve, record))
		claim_ids(sieve, record);
	if (record->type == RECORD_SNAPSHOT)
		g_array_set_size(sieve->held, 0);
	return 0;
}

/* A reset or a hardware error disturbs everybody on its GPU, but who caused it stays private. */
static bool make_anonymous(struct record_alarm *alarm)
{
	if (alarm->kind < ALARM_RECOVERY || alarm->kind > ALARM_ECC)
		return false;
	*alarm = (struct record_alarm){ .kind = alarm->kind,
					.gpu = alarm->gpu,
					.flags = alarm->flags & ALARM_BYSTANDER,
					.seen_ns = alarm->seen_ns };
	return true;
}

/* May take the private parts out of @record. */
static bool is_everybodys(const struct sieve *sieve, struct record *record)
{
	switch (record->type) {
	case RECORD_SESSION:
	case RECORD_GPU:
	case RECORD_LINK:
	case RECORD_CLOCK:
	case RECORD_LOST:
		return true;
	case RECORD_PROBE:
		if (!g_str_has_prefix(record->probe.name, HOOK_PREFIX))
			record->probe.detail =
				"it failed on this node; the administrator's log says why";
		return !record->probe.process;
	case RECORD_ALARM:
		return record->time >= sieve->first_start && make_anonymous(&record->alarm);
	default:
		return false;
	}
}

static void follow_job(struct sieve *sieve, const struct record_driver *job)
{
	void *fence = table_find(sieve->fences, job->sequence, job->context);

	if (fence && job->action == DRIVER_JOB_DONE)
		g_hash_table_remove(sieve->fences, fence);
	else if (!fence && (job->action == DRIVER_JOB_QUEUED || job->action == DRIVER_JOB_RUNNING))
		table_add(sieve->fences, job->sequence, job->context, sizeof(struct table_key));
}

/* There are too many of these to keep, but each is over at its completion. */
static void follow_operations(struct sieve *sieve, const struct record *record)
{
	if (record->type == RECORD_PACKET)
		add(sieve, ID_OPERATION, record->packet.operation);
	else if (record->type == RECORD_TRANSFER)
		add(sieve, ID_OPERATION, record->transfer.operation);
	else if (record->type == RECORD_COMPLETION)
		g_hash_table_remove(sieve->ids[ID_OPERATION],
				    GSIZE_TO_POINTER(record->completion.operation));
	else if (record->type == RECORD_DRIVER)
		follow_job(sieve, &record->driver);
}

static bool is_untimely(struct sieve *sieve, const struct record *record)
{
	const struct sieve_request *request = sieve->request;

	if (record_layout(record->type)->state || record_is_lasting_event(record->type))
		return false;
	if (record->time < request->from)
		sieve->forgotten.events_before = MAX(sieve->forgotten.events_before, request->from);
	return record->time < request->from || record->time > request->until;
}

static void write_forgotten(struct sieve *sieve, u64 time)
{
	trace_writer_add(sieve->writer,
			 &(struct record){ RECORD_FORGOTTEN, time, .forgotten = sieve->forgotten });
}

static int pass(struct sieve *sieve, struct record *record, u64 watermark)
{
	u64 events_before = sieve->forgotten.events_before;

	if (record->type == RECORD_FORGOTTEN) {
		sieve->forgotten = record->forgotten;
		sieve->forgotten.events_before =
			MAX(events_before, record->forgotten.events_before);
		write_forgotten(sieve, record->time);
		return 0;
	}
	if (sieve->request->processes && !is_theirs(sieve, record) && !is_everybodys(sieve, record))
		return 0;
	if (is_untimely(sieve, record)) {
		if (sieve->forgotten.events_before != events_before)
			write_forgotten(sieve, record->time);
		return 0;
	}
	if (sieve->request->processes)
		follow_operations(sieve, record);
	trace_writer_advance(sieve->writer, MIN(watermark, sieve->request->until));
	trace_writer_add(sieve->writer, record);
	sieve->unsynced += record_size_bound(record);
	if (sieve->unsynced >= UNSYNCED_MAX) {
		trace_writer_sync(sieve->writer);
		sieve->unsynced = 0;
	}
	return trace_writer_error(sieve->writer);
}

/* The file may be growing, and so end in part of a frame. */
static int read_through(struct sieve *sieve, int input,
			int (*visit)(struct sieve *sieve, struct record *record, u64 watermark))
{
	u64 of_this_frame = 0, watermark = 0, records = 0;
	struct trace_version version;
	struct trace_reader *reader = NULL;
	struct record record;
	int err = lseek(input, 0, SEEK_SET) ? -errno : trace_reader_open(input, &version, &reader);
	int item = 0;

	if (err)
		return err;
	while (!err && records < sieve->readable &&
	       (item = trace_reader_next(reader, &record)) > 0) {
		if (trace_reader_condition(reader)->watermark != of_this_frame) {
			watermark = of_this_frame;
			of_this_frame = trace_reader_condition(reader)->watermark;
		}
		if (item != TRACE_RECORD)
			continue;
		err = visit(sieve, &record, watermark);
		records++;
	}
	sieve->readable = records;
	trace_reader_close(reader);
	return err ?: MIN(item, 0);
}

int trace_sieve(int input, const struct sieve_request *request, int output)
{
	struct sieve sieve = { .request = request,
			       .first_start = G_MAXUINT64,
			       .readable = G_MAXUINT64 };
	int err = trace_writer_open(output, &sieve.writer);

	if (err)
		return err;
	sieve.fences = table_new(g_free);
	sieve.held = g_array_new(false, false, sizeof(struct held_ids));
	for (int i = 0; i < ID_KINDS; i++)
		sieve.ids[i] = g_hash_table_new(NULL, NULL);
	if (request->processes)
		err = read_through(&sieve, input, survey);
	err = err ?: read_through(&sieve, input, pass);
	for (int i = 0; i < ID_KINDS; i++)
		g_hash_table_unref(sieve.ids[i]);
	g_array_unref(sieve.held);
	g_hash_table_unref(sieve.fences);
	if (!err)
		return trace_writer_close(sieve.writer, request->until, NULL);
	trace_writer_abandon(sieve.writer);
	return err;
}
