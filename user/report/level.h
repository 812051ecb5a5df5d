/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef GPUTRACE_REPORT_LEVEL_H
#define GPUTRACE_REPORT_LEVEL_H

#include "report/extent.h"

/* Bytes held, and the most that were during the selected time */
struct level {
	u64 peak, last;
	bool in_window;
};

static inline void level_set(struct level *level, struct period window, u64 time, u64 bytes)
{
	if (time > window.end)
		return;
	level->in_window |= time >= window.start;
	level->peak = level->in_window ? MAX(level->peak, bytes) : bytes;
	level->last = bytes;
}

#endif
