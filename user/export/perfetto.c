// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Perfetto's protobuf trace, made of track events. */
#include "export/export.h"
#include "export/perfetto_event.h"
#include "export/perfetto_tracks.h"

#define SHAPE_SLOTS 1024

/* A slice's category is its event's type. Keys and stock titles have their own numbers as ids. */
#define CATEGORY_OF(type)     ((type) + 1)
#define CATEGORY_SUBMIT	      CATEGORY_OF(EVENT_TYPES)
#define TIMING_STRING(timing) ((timing) + 1)

struct perfetto {
	struct outfile *output;
	struct tracks *tracks;
	struct caption caption;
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

/* Nearly all events are these. It says what their captions would, with every string interned. */
static void write_dispatch(struct perfetto *perfetto, const struct event *event)
{
	const struct interval *interval = &event->work.interval;
	const struct queued *queued = event->work.queued;
	const struct launch *launch = queued->launch;
	struct caption *caption = &perfetto->caption;
	u64 track, flow, grid, workgroup;
	struct pf_packet packet;
	u32 title;
	u8 *at;

	caption_place_work(caption, event);
	track = track_of_caption(perfetto->tracks, caption);
	flow = write_submission(perfetto, event, caption->start);
	title = queued->kernel ? kernel_title(perfetto, queued) : TITLE_WORK + EVENT_DISPATCH;
	grid = shape_string(perfetto, launch->grid);
	workgroup = shape_string(perfetto, launch->workgroup);

	packet = begin_event(perfetto->output, PF_SLICE_BEGIN, track, caption->start);
	at = put_title(packet.at, CATEGORY_OF(EVENT_DISPATCH), title);
	if (flow)
		at = pb_fixed64(at, PF_EVENT_TERMINATING_FLOW_ID, flow);
	at = put_value(at, KEY_TIMING, PF_ANNOTATION_STRING_IID, TIMING_STRING(interval->timing));
	at = put_nonzero(at, KEY_EARLIEST, interval->earliest);
	at = put_nonzero(at, KEY_LATEST, interval->latest);
	at = put_value(at, KEY_INDEX, PF_ANNOTATION_UINT, queued->index);
	at = put_value(at, KEY_GRID, PF_ANNOTATION_STRING_IID, grid);
	at = put_value(at, KEY_WORKGROUP, PF_ANNOTATION_STRING_IID, workgroup);
	at = put_nonzero(at, KEY_PRIVATE_BYTES, launch->private_bytes);
	packet.at = put_nonzero(at, KEY_GROUP_BYTES, launch->group_bytes);
	pf_end(perfetto->output, &packet);
	end_slice(perfetto->output, track, caption->end);
}

static void write_caption(struct perfetto *perfetto, const struct event *event)
{
	struct caption *caption = &perfetto->caption;
	u64 track = track_of_caption(perfetto->tracks, caption);
	u64 flow =
		event->type <= EVENT_FILL ? write_submission(perfetto, event, caption->start) : 0;
	struct pf_packet packet =
		begin_event(perfetto->output, caption->is_instant ? PF_INSTANT : PF_SLICE_BEGIN,
			    track, caption->start);
	u8 *at = pb_varint(packet.at, PF_EVENT_CATEGORY_IID, CATEGORY_OF(event->type));

	if (caption->stock_title)
		at = pb_varint(at, PF_EVENT_NAME_IID, caption->stock_title);
	else
		at = pb_string(at, PF_EVENT_NAME, caption->title);
	if (flow)
		at = pb_fixed64(at, PF_EVENT_TERMINATING_FLOW_ID, flow);
	for (u32 i = 0; i < caption->annotation_count; i++) {
		if (caption->annotations[i].key == KEY_TIMING)
			at = put_value(at, KEY_TIMING, PF_ANNOTATION_STRING_IID,
				       TIMING_STRING(caption->place.timing));
		else
			at = put_annotation(at, &caption->annotations[i]);
	}
	packet.at = at;
	pf_end(perfetto->output, &packet);
	if (!caption->is_instant)
		end_slice(perfetto->output, track, caption->end);
}

static void write_reading(struct perfetto *perfetto, const struct reading *reading)
{
	u64 track = track_of_counter(perfetto->tracks, &reading->place);
	struct pf_packet packet = begin_event(perfetto->output, PF_COUNTER, track, reading->time);

	packet.at = pb_varint(packet.at, PF_EVENT_COUNTER_VALUE, reading->bytes);
	pf_end(perfetto->output, &packet);
}

static void perfetto_write(void *exporter, const struct event *event)
{
	struct reading readings[READINGS_MAX];
	struct perfetto *perfetto = exporter;

	if (event->type == EVENT_DISPATCH && event->work.queued->launch)
		return write_dispatch(perfetto, event);
	tracks_learn_names(perfetto->tracks, event);
	for (u32 i = 0, count = readings_of_event(readings, event); i < count; i++)
		write_reading(perfetto, &readings[i]);
	if (caption_event(&perfetto->caption, event))
		write_caption(perfetto, event);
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
		at = put_interned(at, PF_INTERNED_EVENT_NAME, title, stock_titles[title]);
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

	perfetto->caption.now = 0;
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
