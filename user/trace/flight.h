/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The flight recorder: keeps a file within a limit. It grows to five eighths of it, and is then
 * compacted into a new file of three eighths, which holds the ledger and the latest event frames.
 * Names that nothing has used, and images, take only the room that waits for that new file.
 */
#ifndef GPUTRACE_TRACE_FLIGHT_H
#define GPUTRACE_TRACE_FLIGHT_H

#include "trace/file.h"
#include "trace/record.h"

/* A frame is at most the limit divided by these, unless it is a single state record. */
#define FLIGHT_EVENT_FRAMES 16
#define FLIGHT_STATE_FRAMES 64

struct flight;

enum flight_verdict {
	FLIGHT_APPEND,
	FLIGHT_COMPACT, /* and then append it, if it holds events */
	FLIGHT_LEAVE_OUT,
};

/* The records of a state frame must all give the same answer. */
static inline u32 flight_bulk_type(u32 type)
{
	return type == RECORD_KERNEL || type == RECORD_IMAGE_DATA ? type : 0;
}

struct flight *flight_new(u64 keep);
void flight_free(struct flight *flight);

/* Takes note of the next frame, and says what to do with it. */
enum flight_verdict flight_admit(struct flight *flight, const struct trace_file *file,
				 const struct frame_header *header, const u8 *raw);
int flight_append(struct flight *flight, struct trace_file *file, const struct frame_header *header,
		  const u8 *raw, bool notice);

/* Lets go of what is older than that time. Returns whether the file now wants compacting. */
bool flight_expire(struct flight *flight, u64 before);

/* Fills the empty file @fresh, which is to take the place of @old. */
int flight_compact(struct flight *flight, const struct trace_file *old, struct trace_file *fresh);

/* Appends the end frame, after an account of what was left out. */
int flight_end(struct flight *flight, struct trace_file *file, const struct frame_header *header);

#endif
