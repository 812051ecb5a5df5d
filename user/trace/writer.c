// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <glib.h>

#include "trace/flight.h"
#include "trace/open_frame.h"
#include "trace/spool.h"
#include "trace/writer.h"
#include "util/clock.h"

/* Leaves time to drain, compress and write within the 250 ms that the format promises. */
#define FLUSH_INTERVAL (150 * NSEC_PER_MSEC)

/* The backlogs at which records are dropped */
#define BACKLOG_EVENTS (10 * MiB)
#define BACKLOG_STATE  (14 * MiB)
#define BACKLOG_VITAL  (15 * MiB)

struct trace_writer {
	struct trace_options options;
	struct spool *spool;
	u64 watermark;
	u64 flushed_watermark;
	u64 flushed_at;
	u64 dropped;
	u64 unrecorded_drops[2]; /* of ordinary events, and of what a diagnosis needs */
	u32 state_bulk;		 /* flight_bulk_type() of the records in @state */
	size_t state_max;
	size_t events_max;
	struct open_frame state;
	struct open_frame events;
};

int trace_writer_start(const struct trace_options *options, struct trace_writer **result)
{
	u64 keep = options->keep ?: G_MAXUINT64;
	struct trace_writer *writer;
	struct spool *spool;
	int err;

	if (keep < TRACE_KEEP_MIN || !options->create)
		return -EINVAL;
	err = spool_open(options, &spool);
	if (err)
		return err;
	writer = g_new0(struct trace_writer, 1);
	writer->options = *options;
	writer->spool = spool;
	writer->flushed_at = now_ns();
	writer->state_max = MIN(keep / FLIGHT_STATE_FRAMES, FRAME_RAW_MAX);
	writer->events_max = MIN(keep / FLIGHT_EVENT_FRAMES, FRAME_RAW_MAX);
	open_frame_reset(&writer->state, FRAME_STATE);
	open_frame_reset(&writer->events, FRAME_EVENTS);
	*result = writer;
	return 0;
}

static int given_descriptor(void *fd)
{
	return *(int *)fd;
}

int trace_writer_open(int fd, struct trace_writer **result)
{
	return trace_writer_start(
		&(struct trace_options){ .create = given_descriptor, .context = &fd }, result);
}

static void flush_frame(struct trace_writer *writer, struct open_frame *frame)
{
	if (!frame->header.records)
		return;
	/* Events that are still waiting will follow this frame in the file. */
	frame->header.watermark = writer->watermark;
	if (frame != &writer->events)
		frame->header.watermark = MIN(writer->watermark, writer->events.header.first_time);
	spool_add(writer->spool, &frame->header, frame->raw, frame->lasting ? SPOOL_NOTICE : 0);
	open_frame_reset(frame, frame->header.kind);
}

/* State goes first, because events refer to it. */
static void flush(struct trace_writer *writer, u32 flags)
{
	flush_frame(writer, &writer->state);
	flush_frame(writer, &writer->events);
	if (flags)
		spool_add(writer->spool, &(struct frame_header){ 0 }, NULL, flags);
	writer->flushed_watermark = writer->watermark;
	writer->flushed_at = now_ns();
}

static void append_state(struct trace_writer *writer, const struct record *record,
			 size_t size_bound)
{
	u32 bulk = writer->options.keep ? flight_bulk_type(record->type) : 0;

	if (writer->state.header.raw_size + size_bound > writer->state_max)
		flush(writer, 0);
	else if (bulk != writer->state_bulk)
		flush_frame(writer, &writer->state);
	writer->state_bulk = bulk;
	open_frame_add(&writer->state, record);
}

static void append_event(struct trace_writer *writer, const struct record *record,
			 size_t size_bound)
{
	if (writer->events.header.raw_size + size_bound > writer->events_max)
		flush(writer, 0);
	open_frame_add(&writer->events, record);
}

static size_t backlog_limit(u32 type)
{
	switch (type) {
	case RECORD_FAULT:
	case RECORD_ALARM:
	case RECORD_LOST:
	case RECORD_STACK:
	case RECORD_RING:
	case RECORD_HELD_PACKET:
	case RECORD_HELD_COPY:
	case RECORD_SNAPSHOT:
	case RECORD_RESUMED:
		return BACKLOG_VITAL;
	case RECORD_CLOCK:
	case RECORD_QUEUE_END:
	case RECORD_PROCESS_END:
		return BACKLOG_STATE;
	default:
		return record_layout(type)->state ? BACKLOG_STATE : BACKLOG_EVENTS;
	}
}

/* The machine may not survive these. A storm's running count is not worth a sync each time. */
static bool is_urgent(const struct record *record)
{
	return record->type == RECORD_FAULT ||
	       (record->type == RECORD_ALARM && record->alarm.kind != ALARM_MORE_FAULTS);
}

void trace_writer_add(struct trace_writer *writer, const struct record *record)
{
	size_t size_bound = record_size_bound(record);
	bool state = size_bound != SIZE_MAX && record_layout(record->type)->state;

	if (writer->options.observe)
		writer->options.observe(writer->options.context, record);
	if (size_bound > (state ? FRAME_RAW_MAX : writer->events_max) ||
	    spool_backlog(writer->spool) >= backlog_limit(record->type)) {
		writer->dropped++;
		writer->unrecorded_drops[backlog_limit(record->type) != BACKLOG_EVENTS]++;
		return;
	}
	if (state)
		append_state(writer, record, size_bound);
	else
		append_event(writer, record, size_bound);
	if (is_urgent(record))
		flush(writer, SPOOL_DURABLE);
}

static void record_drops(struct trace_writer *writer)
{
	static const char *const sources[] = { "output", "state" };
	struct record record = { .type = RECORD_LOST, .time = writer->watermark };

	for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
		record.lost = (struct record_lost){ writer->unrecorded_drops[i], sources[i] };
		if (record.lost.count)
			append_event(writer, &record, record_size_bound(&record));
		writer->unrecorded_drops[i] = 0;
	}
}

void trace_writer_advance(struct trace_writer *writer, u64 watermark)
{
	writer->watermark = MAX(writer->watermark, watermark);
	/* The watermark keeps frames short in the trace's time too, when a backlog is replayed. */
	if (now_ns() < writer->flushed_at + FLUSH_INTERVAL &&
	    writer->watermark < writer->flushed_watermark + FLUSH_INTERVAL)
		return;
	if (spool_backlog(writer->spool) < BACKLOG_STATE)
		record_drops(writer);
	flush(writer, 0);
}

void trace_writer_save(struct trace_writer *writer)
{
	record_drops(writer);
	flush(writer, SPOOL_SAVE | SPOOL_DURABLE);
}

void trace_writer_tend(struct trace_writer *writer, u64 expiry)
{
	spool_add_chore(writer->spool, &(struct chore){ .expiry = expiry });
}

void trace_writer_lend(struct trace_writer *writer, void (*take)(void *context, int fd),
		       void *context)
{
	record_drops(writer);
	flush(writer, 0);
	spool_add_chore(writer->spool, &(struct chore){ .take = take, .context = context });
}

void trace_writer_sync(struct trace_writer *writer)
{
	spool_drain(writer->spool);
}

bool trace_writer_is_limited(const struct trace_writer *writer)
{
	return writer->options.keep;
}

int trace_writer_error(struct trace_writer *writer)
{
	return spool_error(writer->spool);
}

struct trace_writer_totals trace_writer_totals(struct trace_writer *writer)
{
	return (struct trace_writer_totals){ spool_written(writer->spool), writer->dropped,
					     spool_saved(writer->spool) };
}

int trace_writer_close(struct trace_writer *writer, u64 end_time,
		       struct trace_writer_totals *totals)
{
	struct frame_header end = {
		.kind = FRAME_END,
		.first_time = end_time,
		.last_time = end_time,
		.watermark = end_time,
	};
	int err;

	record_drops(writer);
	flush(writer, 0);
	spool_add(writer->spool, &end, NULL, 0);
	spool_drain(writer->spool);
	if (totals)
		*totals = trace_writer_totals(writer);
	err = spool_close(writer->spool);
	g_free(writer);
	return err;
}

void trace_writer_abandon(struct trace_writer *writer)
{
	spool_close(writer->spool);
	g_free(writer);
}
