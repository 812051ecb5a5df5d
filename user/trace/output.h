/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Where frames go: to the output itself, or to memory until there is one that can take them. */
#ifndef GPUTRACE_TRACE_OUTPUT_H
#define GPUTRACE_TRACE_OUTPUT_H

#include "trace/frame.h"
#include "trace/writer.h"

struct output;

/* Creates the output, unless that is to wait for output_save(). It writes nothing. */
int output_open(const struct trace_options *options, struct output **output);
int output_close(struct output *output);

/* Writes the first line. */
int output_begin(struct output *output);
int output_write(struct output *output, const struct frame_header *header, const u8 *raw,
		 bool notice);
int output_save(struct output *output);
int output_sync(struct output *output);
/* See trace_writer_tend() and trace_writer_lend(). */
int output_tend(struct output *output, u64 expiry);
int output_reopen(const struct output *output);

bool output_exists(const struct output *output);
/* What the output holds, or will once it is handed the history. 0 while there is none. */
u64 output_size(const struct output *output);

#endif
