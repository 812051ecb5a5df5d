// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* /proc/PID/maps, whose paths are the target's to choose. */
#include "capture/maps.h"
#include "fuzz/fuzz.h"

static bool ascends(GArray *maps)
{
	u64 end = 0;

	for_each_mapping(mapping, maps) {
		if (mapping->start < end || mapping->end <= mapping->start)
			return false;
		end = mapping->end;
	}
	return true;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	FILE *text = fmemopen((void *)data, size, "r");
	g_autoptr(GArray) maps = maps_parse(text), code = maps_of_code(maps);
	bool is_possible = ascends(maps);

	fclose(text);
	for_each_mapping(mapping, maps) {
		g_assert_null(strchr(mapping->path, '\n'));
		g_assert_true(maps_find(maps, mapping->end - 1) == mapping || !is_possible);
		g_assert_true(!mapping_render_minor(mapping) || strstr(mapping->path, "renderD"));
		g_assert_true(!maps_doorbell_gpu(maps, mapping->start) || mapping->offset ||
			      !is_possible);
	}
	g_assert_true(maps_are_within(code, maps) || !is_possible);
	return 0;
}
