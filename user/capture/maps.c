// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "capture/maps.h"
#include "hsa_abi.h"
#include "util/proc.h"

#define RENDER_NODE    "/dev/dri/renderD"
#define MAPS_BYTES_MAX (64 * MiB)
/* What malloc() adds to a path */
#define PATH_OVERHEAD 32

static void clear_mapping(void *mapping)
{
	g_free(((struct mapping *)mapping)->path);
}

static u64 mapping_bytes(const struct mapping *mapping)
{
	return sizeof(*mapping) + strlen(mapping->path) + PATH_OVERHEAD;
}

u64 maps_bytes(GArray *maps)
{
	u64 bytes = 0;

	for_each_mapping(mapping, maps)
		bytes += mapping_bytes(mapping);
	return bytes;
}

GArray *maps_parse(FILE *text)
{
	GArray *maps = g_array_new(false, false, sizeof(struct mapping));
	char *line = NULL;
	size_t capacity;
	u64 bytes = 0;

	g_array_set_clear_func(maps, clear_mapping);
	while (text && bytes <= MAPS_BYTES_MAX && getline(&line, &capacity, text) > 0) {
		struct mapping mapping;
		char access[5];
		int path = 0;

		if (sscanf(line, "%llx-%llx %4c %llx %*s %llu %n", &mapping.start, &mapping.end,
			   access, &mapping.offset, &mapping.inode, &path) < 5)
			continue;
		mapping.readable = access[0] == 'r';
		mapping.writable = access[1] == 'w';
		mapping.executable = access[2] == 'x';
		mapping.path = g_strndup(line + path, strcspn(line + path, "\n"));
		g_array_append_val(maps, mapping);
		bytes += mapping_bytes(&mapping);
	}
	/* Part of a list would say that the rest is not mapped. */
	if (bytes > MAPS_BYTES_MAX)
		g_array_set_size(maps, 0);
	free(line);
	return maps;
}

GArray *maps_read(u32 pid)
{
	FILE *text = fdopen(proc_open(pid, "maps", O_RDONLY), "r");
	GArray *maps = maps_parse(text);

	if (text)
		fclose(text);
	return maps;
}

static int compare_address(const void *address, const void *entry)
{
	const struct mapping *mapping = entry;

	return (*(const u64 *)address >= mapping->end) - (*(const u64 *)address < mapping->start);
}

const struct mapping *maps_find(GArray *maps, u64 address)
{
	if (!maps->len)
		return NULL;
	return bsearch(&address, maps->data, maps->len, sizeof(struct mapping), compare_address);
}

GArray *maps_of_code(GArray *maps)
{
	GArray *code = maps_parse(NULL);

	for_each_mapping(mapping, maps) {
		struct mapping copy = *mapping;

		if (!mapping->executable || !mapping->inode)
			continue;
		copy.path = g_strdup(mapping->path);
		g_array_append_val(code, copy);
	}
	return code;
}

bool maps_are_within(GArray *some, GArray *all)
{
	for_each_mapping(mapping, some) {
		const struct mapping *other = maps_find(all, mapping->start);

		if (!other || other->start != mapping->start || other->end != mapping->end ||
		    other->offset != mapping->offset || other->inode != mapping->inode)
			return false;
	}
	return true;
}

/* Devices go by the end of their paths, which in a chroot have a prefix. */
u32 path_render_minor(const char *path)
{
	const char *name = strstr(path, RENDER_NODE);

	return name ? strtoul(name + strlen(RENDER_NODE), NULL, 10) : 0;
}

u32 maps_doorbell_gpu(GArray *maps, u64 address)
{
	const struct mapping *mapping = maps_find(maps, address);

	if (!mapping || !g_str_has_suffix(mapping->path, "/dev/kfd"))
		return 0;
	return kfd_offset_gpu(mapping->offset);
}
