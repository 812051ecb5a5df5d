// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <dlfcn.h>
#include <glib.h>
#include <malloc.h>
#include <unistd.h>

#include "capture/maps.h"
#include "lib/footprint.h"

u64 heap_bytes(void)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

u32 open_descriptors(void)
{
	g_autoptr(GDir) directory = g_dir_open("/proc/self/fd", 0, NULL);
	u32 count = 0;

	while (g_dir_read_name(directory))
		count++;
	return count;
}

u32 count_mappings(void)
{
	g_autoptr(GArray) maps = maps_read(getpid());
	u32 count = 0;

	for_each_mapping(mapping, maps)
		count += !!mapping->inode;
	return count;
}

const char *cap_memory(u64 bytes)
{
	if (dlsym(RTLD_DEFAULT, "__asan_init"))
		return ":";
	return g_strdup_printf("ulimit -Sd %llu", bytes / KiB);
}
