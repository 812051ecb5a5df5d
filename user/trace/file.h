/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A trace file that is being written: compresses frames, numbers them and appends them. */
#ifndef GPUTRACE_TRACE_FILE_H
#define GPUTRACE_TRACE_FILE_H

#include <zstd.h>

#include "trace/frame.h"

struct trace_file {
	int fd;
	bool regular;
	bool may_spill; /* when a write fails, the file goes on as a copy in memory */
	bool in_memory;
	u64 size;
	u32 trace_id;
	u32 sequence;
	ZSTD_CCtx *zstd;
	u8 stored[FRAME_HEADER_SIZE + FRAME_STORED_MAX];
};

/* Takes over @fd, and writes nothing yet. */
struct trace_file *trace_file_new(int fd);
/* NULL, having set errno, if that fails. */
struct trace_file *trace_file_in_memory(void);
int trace_file_close(struct trace_file *file);

/* After @err, goes on as a copy in memory if it may. Returns @err unless it does. */
int trace_file_spill(struct trace_file *file, int err);

/* Writes the first line. */
int trace_file_begin(struct trace_file *file);

/* Appends a frame, after a FRAME_NOTICE if @notice. */
int trace_file_append(struct trace_file *file, const struct frame_header *header, const u8 *raw,
		      bool notice);

/* The most that trace_file_append() adds to the file. */
static inline u64 trace_file_bound(const struct frame_header *header)
{
	return 2ULL * FRAME_HEADER_SIZE + ZSTD_compressBound(header->raw_size);
}

/* Appends the event frames of @from, with their notices, that lie from @start to @end. */
int trace_file_copy_events(struct trace_file *file, const struct trace_file *from, u64 start,
			   u64 end);

/* Makes the empty @file a copy of @from, that goes on where that ends. */
int trace_file_copy(struct trace_file *file, const struct trace_file *from);

/* Waits for the storage device, if there is one. */
int trace_file_sync(struct trace_file *file);

#endif
