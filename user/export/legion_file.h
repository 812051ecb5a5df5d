/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Writes the files of an archive, one at a time. Each is a zstd frame. */
#ifndef GPUTRACE_EXPORT_LEGION_FILE_H
#define GPUTRACE_EXPORT_LEGION_FILE_H

#include "export/legion_cbor.h"
#include "export/outdir.h"

/* How much may be put at the position that any of these returns */
#define LEGION_FILE_ROOM (16 * KiB)

#define SUMMARY_INDEX (-1)

struct legion_file;

/* A slot's place among the panels, or with SUMMARY_INDEX that of its kind's summary */
struct entry_id {
	int node, kind, slot;
};

struct legion_file *legion_file_new(struct outdir *output);
void legion_file_free(struct legion_file *file);

u8 *legion_file_begin(struct legion_file *file, const char *name);
/* Also puts all that precedes the value of the one member of the tile's data. */
u8 *legion_file_begin_tile(struct legion_file *file, const char *directory, struct entry_id entry,
			   struct period tile, const char *member);
u8 *legion_file_make_room(struct legion_file *file, u8 *at);
/* Puts bytes of any size. */
u8 *legion_file_append(struct legion_file *file, u8 *at, const void *data, size_t size);
void legion_file_end(struct legion_file *file, u8 *at);

#endif
