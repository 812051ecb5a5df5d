// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <glib.h>

#include "export/legion_rows.h"

static void grow(struct rows *rows)
{
	u32 capacity = rows->capacity * 2 ?: 1;
	u64 *free_at = g_new0(u64, 2 * capacity);

	for (u32 row = 0; row < rows->capacity; row++)
		free_at[capacity + row] = rows->free_at[rows->capacity + row];
	for (u32 node = capacity - 1; node; node--)
		free_at[node] = MIN(free_at[2 * node], free_at[2 * node + 1]);
	g_free(rows->free_at);
	rows->free_at = free_at;
	rows->capacity = capacity;
}

u32 rows_take(struct rows *rows, u64 start, u64 stop)
{
	u32 row, node = 1;

	if (!rows->capacity || rows->free_at[1] > start) {
		if (rows->capacity == ROWS_MAX)
			return NO_ROW;
		grow(rows);
	}
	while (node < rows->capacity)
		node = 2 * node + (rows->free_at[2 * node] > start);
	row = node - rows->capacity;
	rows->free_at[node] = stop;
	for (node /= 2; node; node /= 2)
		rows->free_at[node] = MIN(rows->free_at[2 * node], rows->free_at[2 * node + 1]);
	rows->used = MAX(rows->used, row + 1);
	return row;
}

void rows_clear(struct rows *rows)
{
	g_free(rows->free_at);
	*rows = (struct rows){ 0 };
}
