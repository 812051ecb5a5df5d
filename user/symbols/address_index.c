// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "symbols/address_index.h"
#include "util/compare.h"

GArray *address_index_new(void)
{
	return g_array_new(false, false, sizeof(struct address_range));
}

void address_index_add(GArray *index, u64 start, u64 end, void *item)
{
	struct address_range range = { start, end, item };

	if (start < end)
		g_array_append_val(index, range);
}

static int compare_starts(const void *left, const void *right)
{
	const struct address_range *a = left, *b = right;

	return COMPARE(a->start, b->start);
}

void address_index_sort(GArray *index)
{
	g_array_sort(index, compare_starts);
}

const struct address_range *address_index_find(const GArray *index, u64 address)
{
	const struct address_range *ranges = (const void *)index->data;
	u32 low = 0, high = index->len;

	while (low < high) {
		u32 middle = low + (high - low) / 2;

		if (ranges[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && address < ranges[low - 1].end ? &ranges[low - 1] : NULL;
}
