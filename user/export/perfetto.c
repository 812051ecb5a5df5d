// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Perfetto's protobuf trace, made of track events. */
#include <stdio.h>

#include "export/export.h"
#include "export/perfetto_driver.h"
#include "export/perfetto_event.h"
#include "export/perfetto_tracks.h"

#define SHAPE_SLOTS 1024

static const char *const key_names[KEYS] = {
	[KEY_TIMING] = "timing",
	[KEY_EARLIEST] = "earliest_ns",
	[KEY_LATEST] = "latest_ns",
	[KEY_QUEUE] = "queue",
	[KEY_INDEX] = "index",
	[KEY_GRID] = "grid",
	[KEY_WORKGROUP] = "workgroup",
	[KEY_PRIVATE_BYTES] = "private_bytes",
	[KEY_GROUP_BYTES] = "group_bytes",
	[KEY_KERNEL] = "kernel",
	[KEY_BYTES] = "bytes",
	[KEY_SRC] = "src",
	[KEY_DST] = "dst",
	[KEY_ENGINE] = "engine",
	[KEY_OPERATION] = "operation",
	[KEY_PARTS] = "parts",
	[KEY_SIGNAL] = "signal",
	[KEY_NOTE] = "note",
	[KEY_ADDRESS] = "address",
	[KEY_REASON] = "reason",
	[KEY_SOURCE] = "source",
	[KEY_COUNT] = "count",
	[KEY_PID] = "pid",
	[KEY_CONTEXT] = "context",
	[KEY_SEQNO] = "seqno",
	[KEY_SUBMIT] = "submit_ns",
	[KEY_FROM] = "from",
	[KEY_TO] = "to",
	[KEY_TRIGGER] = "trigger",
	[KEY_ERROR] = "error",
	[KEY_ACCESS] = "access",
	[KEY_MIGRATED] = "migrated",
	[KEY_KIND] = "kind",
	[KEY_ID] = "id",
	[KEY_PASID] = "pasid",
	[KEY_HUB] = "hub",
	[KEY_BLOCK] = "block",
	[KEY_STATUS] = "status",
	[KEY_RING] = "ring",
};

/* Event names. Work has its type's title, and TITLE_SUBMIT more for its submission. */
enum title {
	TITLE_WORK = 1,
	TITLE_SUBMIT = TITLE_WORK + EVENT_FILL + 1,
	TITLE_WAIT = TITLE_SUBMIT + EVENT_FILL + 1,
	TITLE_FAULT,
	TITLE_LOST,
	TITLE_PROBE,
	TITLES
};

static const char *const titles[TITLES] = {
	[TITLE_WORK + EVENT_DISPATCH] = "Unknown kernel",
	[TITLE_WORK + EVENT_BARRIER] = "Barrier",
	[TITLE_WORK + EVENT_PACKET] = "Packet",
	[TITLE_WORK + EVENT_COPY] = "Copy",
	[TITLE_WORK + EVENT_FILL] = "Fill",
	[TITLE_SUBMIT + EVENT_DISPATCH] = "Submit dispatch",
	[TITLE_SUBMIT + EVENT_BARRIER] = "Submit barrier",
	[TITLE_SUBMIT + EVENT_PACKET] = "Submit packet",
	[TITLE_SUBMIT + EVENT_COPY] = "Submit copy",
	[TITLE_SUBMIT + EVENT_FILL] = "Submit fill",
	[TITLE_WAIT] = "Wait for signal",
	[TITLE_FAULT] = "Memory access fault",
	[TITLE_LOST] = "Events lost",
	[TITLE_PROBE] = "Probe not attached",
};

#define CATEGORY_SUBMIT	      CATEGORY_OF(EVENT_TYPES)
#define TIMING_STRING(timing) ((timing) + 1)

struct perfetto {
	struct outfile *output;
	struct tracks *tracks;
	u64 now; /* the latest time of any record, for work that has none of its own */
	u64 last_flow;

	GArray *kernel_titles; /* by kernel number; 0 until it is in the file */
	u32 last_title;

	/* The strings of recent grids and workgroups */
	struct shape {
		u32 size[3];
		u64 string;
	} shapes[SHAPE_SLOTS];
	u64 last_string;
};

static u8 *put_interned(u8 *at, u32 table, u64 id, const char *text)
{
	u8 *entry = pb_begin(at, table);

	return pb_end(entry,
		      pb_string(pb_varint(entry, PF_INTERNED_IID, id), PF_INTERNED_TEXT, text));
}

static void intern(struct perfetto *perfetto, u32 table, u64 id, const char *text)
{
	struct pf_packet packet = pf_begin(perfetto->output);

	packet.at = pb_varint(packet.at, PF_PACKET_SEQUENCE_FLAGS, PF_NEEDS_STATE);
	pf_begin_message(&packet, PF_PACKET_INTERNED_DATA);
	packet.at = put_interned(packet.at, table, id, text);
	pf_end(perfetto->output, &packet);
}

static u32 kernel_title(struct perfetto *perfetto, const struct queued *queued)
{
	u32 *title;

	if (queued->kernel_number >= perfetto->kernel_titles->len)
		g_array_set_size(perfetto->kernel_titles, queued->kernel_number + 1);
	title = &g_array_index(perfetto->kernel_titles, u32, queued->kernel_number);
	if (!*title) {
		*title = ++perfetto->last_title;
		intern(perfetto, PF_INTERNED_EVENT_NAME, *title, queued->kernel);
	}
	return *title;
}

static void intern_shape(struct perfetto *perfetto, struct shape *shape, const u32 *size)
{
	g_autofree char *text = g_strdup_printf("%ux%ux%u", size[0], size[1], size[2]);

	*shape = (struct shape){ { size[0], size[1], size[2] }, ++perfetto->last_string };
	intern(perfetto, PF_INTERNED_ANNOTATION_STRING, shape->string, text);
}

static __always_inline u64 shape_string(struct perfetto *perfetto, const u32 *size)
{
	u32 hash = ((size[0] * 31 + size[1]) * 31 + size[2]) * 0x9e3779b1U;
	struct shape *shape = &perfetto->shapes[(hash >> 16) % SHAPE_SLOTS];

	if (!shape->string || memcmp(shape->size, size, sizeof(shape->size)) != 0)
		intern_shape(perfetto, shape, size);
	return shape->string;
}

static u8 *annotate_moved(u8 *at, const struct event *event)
{
	const struct moved *moved = event->work.moved;
	const struct queued *queued = event->work.queued;

	at = annotate(at, KEY_BYTES, PF_ANNOTATION_UINT, moved->bytes);
	if (event->type == EVENT_COPY)
		at = annotate_address(at, KEY_SRC, moved->src);
	at = annotate_address(at, KEY_DST, moved->dst);
	at = annotate_text(at, KEY_ENGINE, engine_name(moved->call));
	at = annotate_nonzero(at, KEY_OPERATION, moved->operation);
	at = annotate_nonzero(at, KEY_PARTS, moved->parts);
	if (!queued)
		return at;
	return annotate_text(annotate_nonzero(at, KEY_QUEUE, queued->queue), KEY_KERNEL,
			     queued->kernel);
}

/* Returns the flow that leads from the submitting thread, or 0 if that is unknown. */
static u64 write_submission(struct perfetto *perfetto, const struct event *event, u64 start)
{
	u64 submit = event->work.interval.submit;
	u64 track = submit ? track_of_thread(perfetto->tracks, event->pid, event->tid) : 0;
	struct pf_packet packet;

	if (!track)
		return 0;
	/* An arrow that points back in time is dropped. */
	packet = begin_event(perfetto->output, PF_INSTANT, track, MIN(submit, start));
	packet.at = put_title(packet.at, CATEGORY_SUBMIT, TITLE_SUBMIT + event->type);
	packet.at = pb_fixed64(packet.at, PF_EVENT_FLOW_ID, ++perfetto->last_flow);
	pf_end(perfetto->output, &packet);
	return perfetto->last_flow;
}

static void write_work(struct perfetto *perfetto, const struct event *event)
{
	const struct interval *interval = &event->work.interval;
	const struct queued *queued = event->work.queued;
	const struct launch *launch = event->type == EVENT_DISPATCH ? queued->launch : NULL;
	u64 start = interval->start, end = MAX(interval->end, start + 1);
	u32 title = TITLE_WORK + event->type;
	u64 track, flow, grid = 0, workgroup = 0;
	struct pf_packet packet;
	u8 *at;

	if (interval->timing == TIMING_UNKNOWN)
		start = interval->submit ?: perfetto->now;
	perfetto->now = MAX(perfetto->now, end);
	track = track_of_work(perfetto->tracks, event, &start, &end);
	flow = write_submission(perfetto, event, start);
	if (launch) {
		title = queued->kernel ? kernel_title(perfetto, queued) : title;
		grid = shape_string(perfetto, launch->grid);
		workgroup = shape_string(perfetto, launch->workgroup);
	}

	packet = begin_event(perfetto->output, PF_SLICE_BEGIN, track, start);
	at = put_title(packet.at, CATEGORY_OF(event->type), title);
	if (flow)
		at = pb_fixed64(at, PF_EVENT_TERMINATING_FLOW_ID, flow);
	at = annotate(at, KEY_TIMING, PF_ANNOTATION_STRING_IID, TIMING_STRING(interval->timing));
	at = annotate_nonzero(at, KEY_EARLIEST, interval->earliest);
	at = annotate_nonzero(at, KEY_LATEST, interval->latest);
	if (queued)
		at = annotate(at, KEY_INDEX, PF_ANNOTATION_UINT, queued->index);
	if (launch) {
		at = annotate(at, KEY_GRID, PF_ANNOTATION_STRING_IID, grid);
		at = annotate(at, KEY_WORKGROUP, PF_ANNOTATION_STRING_IID, workgroup);
		at = annotate_nonzero(at, KEY_PRIVATE_BYTES, launch->private_bytes);
		at = annotate_nonzero(at, KEY_GROUP_BYTES, launch->group_bytes);
	}
	packet.at = event->work.moved ? annotate_moved(at, event) : at;
	pf_end(perfetto->output, &packet);
	end_slice(perfetto->output, track, end);
}

static void write_span(struct perfetto *perfetto, const struct event *event)
{
	const struct span *span = &event->span;
	bool mark = span->kind == SPAN_MARK;
	struct pf_packet packet;
	u64 track = 0;

	if (span->kind != SPAN_FREE)
		track = track_of_thread(perfetto->tracks, event->pid, event->tid);
	if (!track)
		track = track_of_range(perfetto->tracks, event->pid, span->start, span->end);

	packet = begin_event(perfetto->output, mark ? PF_INSTANT : PF_SLICE_BEGIN, track,
			     span->start);
	if (event->type == EVENT_WAIT) {
		packet.at = put_title(packet.at, CATEGORY_OF(EVENT_WAIT), TITLE_WAIT);
		packet.at = annotate_address(packet.at, KEY_SIGNAL, span->signal);
	} else {
		packet.at = pb_varint(packet.at, PF_EVENT_CATEGORY_IID, CATEGORY_OF(EVENT_RANGE));
		packet.at = pb_string(packet.at, PF_EVENT_NAME, span->text);
	}
	if (!span->start_seen)
		packet.at = annotate_text(packet.at, KEY_NOTE, "its start is not in the trace");
	if (!span->end_seen)
		packet.at = annotate_text(packet.at, KEY_NOTE, "its end is not in the trace");
	pf_end(perfetto->output, &packet);
	if (!mark)
		end_slice(perfetto->output, track, span->end);
}

static void write_usage(struct perfetto *perfetto, const struct event *event)
{
	u64 track = track_of_usage(perfetto->tracks, event->pid, event->usage);
	struct pf_packet packet =
		begin_event(perfetto->output, PF_COUNTER, track, event->record->time);

	packet.at = pb_varint(packet.at, PF_EVENT_COUNTER_VALUE, event->usage->bytes);
	pf_end(perfetto->output, &packet);
}

static void write_instant(struct perfetto *perfetto, const struct event *event, u64 track,
			  enum title title)
{
	const struct record *record = event->record;
	struct pf_packet packet = begin_event(perfetto->output, PF_INSTANT, track, record->time);
	u8 *at = put_title(packet.at, CATEGORY_OF(event->type), title);

	if (event->type == EVENT_FAULT) {
		at = annotate_address(at, KEY_ADDRESS, record->fault.address);
		at = annotate_text(at, KEY_REASON, fault_reason(record->fault.flags));
	} else if (event->type == EVENT_LOST) {
		at = annotate_text(at, KEY_SOURCE, record->lost.source);
		at = annotate_nonzero(at, KEY_COUNT, record->lost.count);
	} else {
		at = annotate_text(at, KEY_SOURCE, record->probe.name);
		at = annotate_text(at, KEY_REASON, record->probe.detail);
	}
	packet.at = at;
	pf_end(perfetto->output, &packet);
}

static void perfetto_write(void *exporter, const struct event *event)
{
	struct perfetto *perfetto = exporter;
	struct tracks *tracks = perfetto->tracks;

	if (event_has_record(event))
		perfetto->now = MAX(perfetto->now, event->record->time);
	if (event_is_of_driver(event))
		return perfetto_write_driver(perfetto->output, tracks, event);

	switch (event->type) {
	case EVENT_DISPATCH ... EVENT_FILL:
		return write_work(perfetto, event);
	case EVENT_WAIT:
	case EVENT_RANGE:
		return write_span(perfetto, event);
	case EVENT_PROCESS:
		return tracks_name_process(tracks, event->pid, event->record->process.name);
	case EVENT_THREAD:
		return tracks_name_thread(tracks, event->pid, event->tid,
					  event->record->thread.name);
	case EVENT_ALLOC:
	case EVENT_FREE:
		if (event->usage)
			write_usage(perfetto, event);
		return;
	case EVENT_FAULT:
		return write_instant(perfetto, event,
				     track_of_faults(tracks, event->pid, event->gpu), TITLE_FAULT);
	case EVENT_LOST:
		return write_instant(perfetto, event, track_of_notes(tracks), TITLE_LOST);
	case EVENT_PROBE:
		if (!event->record->probe.attached)
			write_instant(perfetto, event, track_of_notes(tracks), TITLE_PROBE);
		return;
	default:
		return;
	}
}

/* CLOCK_BOOTTIME is Perfetto's default clock, so the file needs no clock snapshot. */
static void write_vocabulary(struct outfile *output)
{
	struct pf_packet packet = pf_begin(output);
	u8 *at;

	packet.at = pb_varint(packet.at, PF_PACKET_SEQUENCE_FLAGS, PF_STATE_CLEARED);
	packet.at = pb_varint(packet.at, PF_PACKET_FIRST_ON_SEQUENCE, true);
	pf_begin_message(&packet, PF_PACKET_INTERNED_DATA);
	at = put_interned(packet.at, PF_INTERNED_CATEGORY, CATEGORY_SUBMIT, "submit");
	for (int type = 0; type < EVENT_TYPES; type++)
		at = put_interned(at, PF_INTERNED_CATEGORY, CATEGORY_OF(type),
				  event_type_name(type));
	for (int title = 1; title < TITLES; title++)
		at = put_interned(at, PF_INTERNED_EVENT_NAME, title, titles[title]);
	for (int key = 1; key < KEYS; key++)
		at = put_interned(at, PF_INTERNED_ANNOTATION_NAME, key, key_names[key]);
	for (int timing = 0; timing < TIMINGS; timing++)
		at = put_interned(at, PF_INTERNED_ANNOTATION_STRING, TIMING_STRING(timing),
				  timing_name(timing));
	packet.at = at;
	pf_end(output, &packet);
}

static void *perfetto_open(struct outfile *output)
{
	struct perfetto *perfetto = g_new0(struct perfetto, 1);

	perfetto->output = output;
	perfetto->tracks = tracks_new(output);
	perfetto->kernel_titles = g_array_new(false, true, sizeof(u32));
	perfetto->last_title = TITLES;
	perfetto->last_string = TIMING_STRING(TIMINGS);
	write_vocabulary(output);
	return perfetto;
}

static void perfetto_next_trace(void *exporter, const struct origin *origin)
{
	struct perfetto *perfetto = exporter;

	perfetto->now = 0;
	g_array_set_size(perfetto->kernel_titles, 0);
	tracks_next_trace(perfetto->tracks);
}

static void perfetto_close(void *exporter)
{
	struct perfetto *perfetto = exporter;

	tracks_free(perfetto->tracks);
	g_array_unref(perfetto->kernel_titles);
	g_free(perfetto);
}

const struct export_format perfetto_format = {
	.name = "perfetto",
	.extension = ".pftrace",
	.summary = "For https://ui.perfetto.dev",
	.viewer_bytes = 512 * MiB,
	.viewer = "open it at https://ui.perfetto.dev",
	.binary = true,
	.open = perfetto_open,
	.write = perfetto_write,
	.next_trace = perfetto_next_trace,
	.close = perfetto_close,
};
