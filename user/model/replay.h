/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef GPUTRACE_MODEL_REPLAY_H
#define GPUTRACE_MODEL_REPLAY_H

#include "model/model.h"
#include "trace/reader.h"

struct replay {
	struct event_sink sink;
	struct model_totals *totals;
	u64 offset_ns; /* is added to every time */

	/* These are optional. */
	const int *stop; /* it ends early when this is not 0 */
	void (*record)(void *context, const struct record *record);
	void *record_context;
	void (*progress)(void *context, u64 bytes_read); /* now and then */
	void *progress_context;
};

/* Sends a trace through a model. */
int model_replay(struct trace_reader *reader, const struct replay *replay);

#endif
