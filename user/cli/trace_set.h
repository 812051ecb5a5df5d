/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The traces that a command was given, in one order and on one clock, or the part that it asked
 * for. */
#ifndef GPUTRACE_CLI_TRACE_SET_H
#define GPUTRACE_CLI_TRACE_SET_H

#include <sys/stat.h>

#include "cli/selection_options.h"
#include "model/model.h"
#include "model/origin.h"

struct trace_visitor {
	void (*next_trace)(void *context, const struct origin *origin);
	/* Optional: sees each record that is read, selected or not, before the model does. */
	void (*record)(void *context, const struct record *record);
	struct event_sink sink;
	bool keeps_clocks;
	bool holds_buffers_over; /* into the selected time, as if they were made at its start */
	const int *error;	 /* optional: the replay ends when this is not 0 */
};

struct trace_set {
	GPtrArray *inputs; /* of struct trace_source */
	struct selection selection;
	u64 began;    /* on the timeline's clock, or 0 for a pipe that is read as it comes */
	u64 from, to; /* what that comes to on the timeline's clock */
	struct model_totals totals;
	mode_t mode;  /* no more open than the traces */
	bool damaged; /* after the replay */
};

/*
 * @paths are files, directories of traces, or "-". It takes over @selection, and trace_set_close()
 * must follow in either case. These two say why they fail.
 */
int trace_set_open(struct trace_set *set, char **paths, int count,
		   const struct selection *selection);
/* With a progress bar. Each callback gets the context of the sink. */
int trace_set_replay(struct trace_set *set, const struct trace_visitor *visitor);
void trace_set_close(struct trace_set *set);

/* The path by which @file was given, or NULL. */
const char *trace_set_find_file(const struct trace_set *set, const struct stat *file);

#endif
