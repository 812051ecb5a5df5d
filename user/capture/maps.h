/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef GPUTRACE_CAPTURE_MAPS_H
#define GPUTRACE_CAPTURE_MAPS_H

#include <glib.h>
#include <stdio.h>

#include "types.h"

/* In an entry of /proc/PID/pagemap */
#define PAGEMAP_PRESENT (1ULL << 63)

/* A line of /proc/PID/maps. */
struct mapping {
	u64 start;
	u64 end;
	u64 offset;
	u64 inode;
	bool readable;
	bool writable;
	bool executable;
	char *path;
};

/* Both return an array of struct mapping, which is empty for a process that has gone, and if it
 * would take over 64 MiB. */
GArray *maps_parse(FILE *text);
GArray *maps_read(u32 pid);

#define for_each_mapping(mapping, maps)                                                     \
	for (const struct mapping *mapping = (const void *)(maps)->data;                    \
	     (maps)->len && (mapping) < (const struct mapping *)(maps)->data + (maps)->len; \
	     (mapping)++)

/* The one that holds @address, or NULL. */
const struct mapping *maps_find(GArray *maps, u64 address);
/* A copy of those that map a file's code. */
GArray *maps_of_code(GArray *maps);
bool maps_are_within(GArray *some, GArray *all);
/* The memory that they take */
u64 maps_bytes(GArray *maps);

/* The minor number of the render node at @path, or 0. */
u32 path_render_minor(const char *path);

static inline u32 mapping_render_minor(const struct mapping *mapping)
{
	return path_render_minor(mapping->path);
}

/* The GPU whose doorbell register is mapped at @address, or 0. */
u32 maps_doorbell_gpu(GArray *maps, u64 address);

#endif
