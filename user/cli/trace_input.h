/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the commands that read traces tell the user about them. Each error is also returned. */
#ifndef GPUTRACE_CLI_TRACE_INPUT_H
#define GPUTRACE_CLI_TRACE_INPUT_H

#include <sys/stat.h>

#include "trace/reader.h"

bool is_standard_stream(const char *path);
/* Of @path, or for "-" of the descriptor @standard */
int stat_stream(const char *path, int standard, struct stat *file);
/* Whether standard input is a pipe or a file. */
bool is_piped_in(void);

/* Whether @input ends within the first line of a trace. */
bool is_trace_stub(const struct input *input);

int report_trace_stub(const char *path);
int report_unreadable(const char *path, int err);
/* For an error from trace_reader_open() */
int report_not_a_trace(const char *path, int err, const struct trace_version *version);
void report_condition(const char *path, const struct trace_condition *condition,
		      const struct trace_version *version);

#endif
