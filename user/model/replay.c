// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <glib.h>

#include "model/replay.h"

#define PROGRESS_RECORDS 16384

static void shift(u64 *time, u64 offset)
{
	*time += *time ? offset : 0;
}

static void shift_record(struct record *record, u64 offset)
{
	record->time += offset;
	if (record->type == RECORD_PROCESS) {
		shift(&record->process.start_ns, offset);
	} else if (record->type == RECORD_FORGOTTEN) {
		shift(&record->forgotten.events_before, offset);
	} else if (record->type == RECORD_ALARM) {
		shift(&record->alarm.seen_ns, offset);
		shift(&record->alarm.unmapped_ns, offset);
		shift(&record->alarm.restore_failed_ns, offset);
	}
}

int model_replay(struct trace_reader *reader, const struct replay *replay)
{
	const struct trace_condition *condition = trace_reader_condition(reader);
	struct model *model = model_new(replay->sink, replay->totals);
	struct record record;
	int item;

	for (u64 count = 0; (item = trace_reader_next(reader, &record)) > 0; count++) {
		if (!(count % PROGRESS_RECORDS) && replay->stop && *replay->stop)
			break;
		if (!(count % PROGRESS_RECORDS) && replay->progress)
			replay->progress(replay->progress_context, condition->offset);
		if (item == TRACE_GAP) {
			model_gap(model);
			continue;
		}
		if (replay->offset_ns)
			shift_record(&record, replay->offset_ns);
		if (replay->record)
			replay->record(replay->record_context, &record);
		model_add(model, &record);
	}
	model_finish(model, condition->end_time + replay->offset_ns);
	return MIN(item, 0);
}
