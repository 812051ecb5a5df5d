/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef GPUTRACE_TRACE_WINDOW_H
#define GPUTRACE_TRACE_WINDOW_H

#include "trace/reader.h"

/*
 * Finds the frames of the file @fd whose events lie between two times, with @margin events on
 * either side. It reads only their headers, and leaves the file's position alone.
 */
struct trace_window trace_find_window(int fd, u64 from, u64 to, u64 margin);

#endif
