/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Gives each item of a slot, in order of their starts, the lowest row that is free. */
#ifndef GPUTRACE_EXPORT_LEGION_ROWS_H
#define GPUTRACE_EXPORT_LEGION_ROWS_H

#include "types.h"

#define ROWS_MAX 65536
#define NO_ROW	 ROWS_MAX

/* Start with zeros. */
struct rows {
	u32 used;
	u32 capacity;
	/* A binary tree from index 1: the soonest that any row below each node is free */
	u64 *free_at;
};

u32 rows_take(struct rows *rows, u64 start, u64 stop);
void rows_clear(struct rows *rows);

#endif
