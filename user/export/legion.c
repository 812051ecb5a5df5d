// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A Legion Prof archive: which slot each event goes to. */
#include "export/export.h"
#include "export/legion_buffers.h"
#include "model/selection.h"

struct legion {
	struct archive archive;
	struct instances instances;
	struct caption caption;
	GArray *kernel_titles; /* by kernel number; empty until it is stored */
	u64 trace_end;	       /* so far */
};

static void *legion_open(struct outdir *output)
{
	struct legion *legion = g_new0(struct legion, 1);

	legion->archive = (struct archive){
		.output = output,
		.spill = spill_new(output),
		.first = G_MAXUINT64,
		.zero = G_MAXUINT64,
	};
	panels_init(&legion->archive.panels);
	instances_init(&legion->instances, &legion->archive);
	legion->kernel_titles = g_array_new(false, true, sizeof(struct stored_title));
	return legion;
}

static void end_trace(struct legion *legion)
{
	instances_end(&legion->instances, 0, MAX(legion->trace_end, legion->caption.now));
	g_array_set_size(legion->kernel_titles, 0);
	legion->caption = (struct caption){ 0 };
	legion->trace_end = 0;
}

static void legion_next_trace(void *exporter, const struct origin *origin)
{
	struct legion *legion = exporter;

	end_trace(legion);
	legion->instances.until = origin->until_ns;
	panels_next_trace(&legion->archive.panels, origin);
	legion->archive.caveats.uncertainty_ns = origin->uncertainty_ns;
}

static const struct stored_title *kernel_title(struct legion *legion, const struct event *event)
{
	const struct queued *queued = event->work.queued;
	struct stored_title *title;

	if (event->type != EVENT_DISPATCH || legion->caption.title != queued->kernel)
		return NULL;
	if (queued->kernel_number >= legion->kernel_titles->len)
		g_array_set_size(legion->kernel_titles, queued->kernel_number + 1);
	title = &g_array_index(legion->kernel_titles, struct stored_title, queued->kernel_number);
	if (!title->encoded.size)
		*title = archive_store_title(&legion->archive, queued->kernel);
	return title;
}

static enum kind_type kind_of_event(const struct event *event, const struct place *place)
{
	switch (place->kind) {
	case PLACE_QUEUE:
		return KIND_GPU;
	case PLACE_CHANNEL:
		return KIND_CHANNEL;
	case PLACE_GPU:
		return KIND_FAULTS;
	case PLACE_GAPS:
		return KIND_GAPS;
	case PLACE_DRIVER:
		return event->type == EVENT_MOVE ? KIND_CHANNEL : KIND_DRIVER;
	default:
		return KIND_HOST;
	}
}

static void add_caption(struct legion *legion, const struct event *event)
{
	struct caption *caption = &legion->caption;
	struct archive *archive = &legion->archive;
	struct slot *slot = panels_slot(&archive->panels, &caption->place,
					kind_of_event(event, &caption->place));
	bool never_ran = event->type <= EVENT_FILL && caption->place.timing == TIMING_UNKNOWN;

	/* A batch of packets shares its submission, and would take a row each. */
	if (never_ran) {
		caption->start = MAX(caption->start, slot->not_before);
		caption->end = slot->not_before = caption->start + 1;
	}
	archive->caveats.estimated += caption->place.timing == TIMING_ESTIMATED;
	legion->trace_end = MAX(legion->trace_end, caption->end);
	archive_add(archive, slot, caption, kernel_title(legion, event), !never_ran);
}

static void note_record(struct legion *legion, const struct event *event)
{
	const struct record *record = event->record;
	struct archive *archive = &legion->archive;

	switch (event->type) {
	case EVENT_SESSION:
		archive->zero = MIN(archive->zero, record->time);
		return;
	case EVENT_PROCESS:
		return panels_name_process(&archive->panels, event->pid, record->process.name,
					   rank_of_process(&record->process));
	case EVENT_PROCESS_END:
		if (event->pid)
			instances_end(&legion->instances, event->pid, record->time);
		return;
	case EVENT_INTERRUPT:
		if (!record->alarm.process)
			panels_name_process(&archive->panels, event->pid, record->alarm.name,
					    NO_RANK);
		return;
	case EVENT_ALLOC:
	case EVENT_FREE:
		return instances_add(&legion->instances, event);
	case EVENT_LOST:
		archive->caveats.lost += record->lost.count;
		return;
	case EVENT_PROBE:
		archive->caveats.missing_probes += !record->probe.attached;
		return;
	default:
		return;
	}
}

static void legion_write(void *exporter, const struct event *event)
{
	struct legion *legion = exporter;

	if (event_has_record(event))
		note_record(legion, event);
	if (caption_event(&legion->caption, event))
		add_caption(legion, event);
}

static void legion_close(void *exporter)
{
	struct legion *legion = exporter;

	end_trace(legion);
	instances_clear(&legion->instances);
	g_array_unref(legion->kernel_titles);
	if (!legion->archive.output->error)
		archive_write(&legion->archive);
	panels_clear(&legion->archive.panels);
	spill_free(legion->archive.spill);
	g_free(legion);
}

const struct export_format legion_format = {
	.name = "legion",
	.extension = ".legion",
	.summary = "A directory for Legion Prof",
	.viewer = "open it with 'legion_prof attach'",
	.binary = true,
	.contents = (const char *const[]){ "info", "summary_tile", "slot_tile", "slot_meta_tile",
					   NULL },
	.signature = "\x28\xb5\x2f\xfd", /* zstd's */
	.open_directory = legion_open,
	.write = legion_write,
	.next_trace = legion_next_trace,
	.close = legion_close,
};
