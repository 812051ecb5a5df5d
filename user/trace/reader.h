/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Reads a trace from start to end, stepping over damage. A pipe will do. */
#ifndef GPUTRACE_TRACE_READER_H
#define GPUTRACE_TRACE_READER_H

#include "trace/frame.h"
#include "trace/record.h"
#include "util/io.h"

struct trace_reader;

/* What the first line says */
struct trace_version {
	u32 major;
	u32 minor;
	char writer[TRACE_LINE_MAX];
};

/* What has been seen so far */
struct trace_condition {
	bool complete;	     /* it has an end frame */
	u64 end_time;	     /* of the recording, or else of the last intact frame */
	u64 watermark;	     /* no record in a frame still to come is older */
	u64 offset;	     /* how much of the file has been read */
	u64 skipped_bytes;   /* that were not part of an intact frame */
	u64 first_skipped;   /* the offset of the first of them */
	u64 missing_frames;  /* between intact ones */
	u64 unknown_records; /* from a newer minor version */
};

enum trace_item {
	TRACE_END = 0,
	TRACE_RECORD = 1,
	TRACE_GAP = 2, /* records are missing here */
};

/*
 * Leaves @fd open. Fails with -ENODATA for an empty file, -EBADMSG for one that is not a trace,
 * and -EPROTONOSUPPORT, having filled in @version, for another major version.
 */
int trace_reader_open(int fd, struct trace_version *version, struct trace_reader **reader);

/* Likewise, from the very start of @input, which it copies. */
int trace_reader_open_input(struct input *input, struct trace_version *version,
			    struct trace_reader **reader);

/* Whether @input starts as a trace does, even if its first line is damaged. */
bool trace_has_signature(const struct input *input);

/*
 * From now on, steps over event frames that hold no fault, loss or process end, where the trace
 * says which those are. Damage inside them goes unnoticed; truncation and missing frames do not.
 */
void trace_reader_skim(struct trace_reader *reader);

/* Offsets in the file */
struct trace_window {
	u64 start;
	u64 end;
};

/* Skims only outside @window, and gives a TRACE_GAP wherever it has stepped over something. */
void trace_reader_keep_to(struct trace_reader *reader, struct trace_window window);

/* Returns an enum trace_item, or an error. Strings and blobs last until the next call. */
int trace_reader_next(struct trace_reader *reader, struct record *record);

const struct trace_condition *trace_reader_condition(const struct trace_reader *reader);
void trace_reader_close(struct trace_reader *reader);

static inline bool trace_is_intact(const struct trace_condition *condition)
{
	return condition->complete && !condition->skipped_bytes && !condition->missing_frames;
}

#endif
