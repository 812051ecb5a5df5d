// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <glib.h>

#include "model/replay.h"

int model_replay(struct trace_reader *reader, struct event_sink sink, struct model_totals *totals,
		 const int *stop)
{
	struct model *model = model_new(sink, totals);
	struct record record;
	int item;

	while ((item = trace_reader_next(reader, &record)) > 0 && !*stop) {
		if (item == TRACE_GAP)
			model_gap(model);
		else
			model_add(model, &record);
	}
	model_finish(model, trace_reader_condition(reader)->end_time);
	return MIN(item, 0);
}
