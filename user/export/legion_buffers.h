/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Pairs allocations with their frees, so that each buffer is one item in its memory. */
#ifndef GPUTRACE_EXPORT_LEGION_BUFFERS_H
#define GPUTRACE_EXPORT_LEGION_BUFFERS_H

#include "export/legion_archive.h"

struct instances {
	struct archive *archive;
	u64 until; /* the end of the selected time */
	GHashTable *live;
	u32 count;
};

void instances_init(struct instances *instances, struct archive *archive);
void instances_clear(struct instances *instances);

/* Takes an EVENT_ALLOC or an EVENT_FREE. */
void instances_add(struct instances *instances, const struct event *event);
/* Ends those that are left, of one process or with @pid 0 of all. */
void instances_end(struct instances *instances, u32 pid, u64 time);

#endif
