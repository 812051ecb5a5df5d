/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef GPUTRACE_MODEL_REPLAY_H
#define GPUTRACE_MODEL_REPLAY_H

#include "model/model.h"
#include "trace/reader.h"

/* Sends a whole trace through a model, or as much as was read when *@stop became nonzero. */
int model_replay(struct trace_reader *reader, struct event_sink sink, struct model_totals *totals,
		 const int *stop);

#endif
