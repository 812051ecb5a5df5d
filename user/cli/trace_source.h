/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* One trace of a set, and what a first look at it has found. These functions say why they fail. */
#ifndef GPUTRACE_CLI_TRACE_SOURCE_H
#define GPUTRACE_CLI_TRACE_SOURCE_H

#include <sys/stat.h>

#include "model/origin.h"
#include "model/selection.h"
#include "trace/reader.h"

/* What --around-fault prefers comes first. */
enum trouble_kind {
	TROUBLE_FAULT, /* in a process of the selection */
	TROUBLE_HANG,
	TROUBLE_OTHERS_FAULT,
	TROUBLE_KINDS
};

struct trace_source {
	char *path;
	struct stat status;
	int copy; /* of a pipe that must be read twice, or -1 */

	char *host;
	char *boot_id;
	u64 began;	      /* or 0 if it has no records */
	u64 boot_realtime_ns; /* the wall clock when its own was at 0, or 0 */
	u64 clock_error_ns;
	u64 rank;		     /* the first process's */
	bool is_wanted;		     /* it has a process of the selection */
	u64 troubles[TROUBLE_KINDS]; /* the time of the first, or 0 */

	struct origin origin;
};

/* Adds the file at @path, or the traces in that directory. One left out as empty sets @damaged. */
int trace_sources_add(GPtrArray *sources, const char *path, bool among_others, bool *damaged);
void trace_source_free(void *source);

/* Reads only as far as @selection makes it necessary. */
int trace_source_survey(struct trace_source *source, const struct selection *selection);

/* Returns the descriptor, which is to be closed after @reader. */
int trace_source_open(const struct trace_source *source, struct trace_version *version,
		      struct trace_reader **reader);
const char *trace_source_name(const struct trace_source *source);
bool trace_source_is_stream(const struct trace_source *source);

#endif
