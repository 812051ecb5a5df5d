// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <stdio.h>

#include "export/caption_parts.h"

const char *const key_names[KEYS] = {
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

const char *const stock_titles[TITLES] = {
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

void name_gpu(char name[GPU_NAME_MAX], int gpu)
{
	if (gpu == NO_GPU)
		g_strlcpy(name, "Unknown GPU", GPU_NAME_MAX);
	else
		snprintf(name, GPU_NAME_MAX, "GPU %d", gpu);
}

char *place_name(const struct place *place)
{
	static const char *const suffixes[TIMINGS] = {
		[TIMING_UNKNOWN] = " (not seen to run)",
		[TIMING_ESTIMATED] = " (estimated)",
		[TIMING_EXACT] = "",
	};
	char gpu[GPU_NAME_MAX];

	name_gpu(gpu, place->gpu);
	switch (place->kind) {
	case PLACE_THREAD:
		return g_strdup_printf("Thread %llu", place->id);
	case PLACE_RANGES:
		return g_strdup("Ranges");
	case PLACE_GPU:
		return g_strdup(gpu);
	case PLACE_QUEUE:
		return g_strdup_printf("%s queue %llu%s", gpu, place->id, suffixes[place->timing]);
	case PLACE_CHANNEL:
		return g_strconcat("Channel: ", place->name, suffixes[place->timing], NULL);
	case PLACE_DRIVER:
		return g_strconcat(place->prefix, gpu, " ", place->name, NULL);
	case PLACE_GAPS:
		return g_strdup("Gaps in the recording");
	case PLACE_MIGRATED:
		return g_strconcat(place->prefix, gpu, NULL);
	default:
		return g_strdup(place->name);
	}
}

static void set_stock_title(struct caption *caption, enum stock_title title)
{
	caption->stock_title = title;
	caption->title = stock_titles[title];
}

/* Such as "4096x1x1". It is written backwards, since snprintf() would halve the decoder's rate. */
static const char *shape_in_words(char *end, const u32 size[3])
{
	for (int axis = 2; axis >= 0; axis--) {
		u32 value = size[axis];

		*--end = axis == 2 ? '\0' : 'x';
		do {
			*--end = (char)('0' + value % 10);
			value /= 10;
		} while (value);
	}
	return end;
}

static void caption_launch(struct caption *caption, const struct queued *queued)
{
	const struct launch *launch = queued->launch;
	size_t room = sizeof(caption->texts[0]);

	if (queued->kernel) {
		caption->stock_title = TITLE_OTHER;
		caption->title = queued->kernel;
	}
	annotate_text(caption, KEY_GRID, shape_in_words(caption->texts[0] + room, launch->grid));
	annotate_text(caption, KEY_WORKGROUP,
		      shape_in_words(caption->texts[1] + room, launch->workgroup));
	annotate_nonzero(caption, KEY_PRIVATE_BYTES, launch->private_bytes);
	annotate_nonzero(caption, KEY_GROUP_BYTES, launch->group_bytes);
}

static void annotate_moved(struct caption *caption, const struct event *event)
{
	const struct moved *moved = event->work.moved;
	const struct queued *queued = event->work.queued;

	annotate_number(caption, KEY_BYTES, moved->bytes);
	if (event->type == EVENT_COPY)
		annotate_address(caption, KEY_SRC, moved->src);
	annotate_address(caption, KEY_DST, moved->dst);
	annotate_text(caption, KEY_ENGINE, engine_name(moved->call));
	annotate_nonzero(caption, KEY_OPERATION, moved->operation);
	annotate_nonzero(caption, KEY_PARTS, moved->parts);
	if (!queued)
		return;
	annotate_nonzero(caption, KEY_QUEUE, queued->queue);
	annotate_text(caption, KEY_KERNEL, queued->kernel);
}

static void caption_work(struct caption *caption, const struct event *event)
{
	const struct work *work = &event->work;

	caption_place_work(caption, event);
	set_stock_title(caption, TITLE_WORK + event->type);
	annotate_text(caption, KEY_TIMING, timing_name(work->interval.timing));
	annotate_nonzero(caption, KEY_EARLIEST, work->interval.earliest);
	annotate_nonzero(caption, KEY_LATEST, work->interval.latest);
	if (work->queued) {
		annotate_number(caption, KEY_INDEX, work->queued->index);
		if (event->type == EVENT_DISPATCH && work->queued->launch)
			caption_launch(caption, work->queued);
	}
	if (work->moved)
		annotate_moved(caption, event);
}

static void caption_span(struct caption *caption, const struct event *event)
{
	const struct span *span = &event->span;

	caption->place = (struct place){ .kind = PLACE_RANGES, .pid = event->pid };
	if (span->kind != SPAN_FREE && event->pid && event->tid) {
		caption->place.kind = PLACE_THREAD;
		caption->place.id = event->tid;
	}
	caption->is_instant = span->kind == SPAN_MARK;
	caption->start = span->start;
	caption->end = caption->is_instant ? span->start : span->end;
	if (event->type == EVENT_WAIT) {
		set_stock_title(caption, TITLE_WAIT);
		annotate_address(caption, KEY_SIGNAL, span->signal);
	} else {
		caption->title = span->text ?: "";
	}
	if (!span->start_seen)
		annotate_text(caption, KEY_NOTE, NOTE_NO_START);
	if (!span->end_seen)
		annotate_text(caption, KEY_NOTE, NOTE_NO_END);
}

static bool caption_record(struct caption *caption, const struct event *event)
{
	const struct record *record = event->record;

	caption_instant(caption, record->time);
	caption->place = (struct place){ .kind = PLACE_GAPS };
	switch (event->type) {
	case EVENT_FAULT:
		caption->place = place_of_gpu(event->pid, event->gpu);
		set_stock_title(caption, TITLE_FAULT);
		annotate_address(caption, KEY_ADDRESS, record->fault.address);
		annotate_text(caption, KEY_REASON, fault_reason(record->fault.flags));
		return true;
	case EVENT_LOST:
		set_stock_title(caption, TITLE_LOST);
		annotate_text(caption, KEY_SOURCE, record->lost.source);
		annotate_nonzero(caption, KEY_COUNT, record->lost.count);
		return true;
	case EVENT_PROBE:
		set_stock_title(caption, TITLE_PROBE);
		annotate_text(caption, KEY_SOURCE, record->probe.name);
		annotate_text(caption, KEY_REASON, record->probe.detail);
		return !record->probe.attached;
	default:
		return false;
	}
}

bool caption_event(struct caption *caption, const struct event *event)
{
	caption->stock_title = TITLE_OTHER;
	caption->annotation_count = 0;
	if (event_has_record(event))
		caption->now = MAX(caption->now, event->record->time);

	if (event->type <= EVENT_FILL)
		caption_work(caption, event);
	else if (event->type <= EVENT_RANGE)
		caption_span(caption, event);
	else if (event_is_of_driver(event))
		caption_driver(caption, event);
	else
		return caption_record(caption, event);
	return true;
}

static u32 read_migrated(struct reading *reading, const struct migration_end *end, bool inwards)
{
	*reading = (struct reading){
		.place = { .kind = PLACE_MIGRATED,
			   .id = (u64)end->gpu * 2 + inwards,
			   .gpu = end->gpu,
			   .prefix = inwards ? "Migrated to " : "Migrated from " },
		.time = end->total_at,
		.bytes = end->total,
	};
	return end->total != 0;
}

u32 readings_of_event(struct reading readings[READINGS_MAX], const struct event *event)
{
	if (event->type == EVENT_MIGRATION) {
		u32 count = read_migrated(readings, &event->activity->from, false);

		return count + read_migrated(readings + count, &event->activity->to, true);
	}
	if ((event->type != EVENT_ALLOC && event->type != EVENT_FREE) || !event->usage)
		return 0;
	readings[0] = (struct reading){
		.place = { .kind = PLACE_USAGE,
			   .pid = event->pid,
			   .id = event->usage->number,
			   .name = event->usage->name },
		.time = event->record->time,
		.bytes = event->usage->bytes,
	};
	return 1;
}
