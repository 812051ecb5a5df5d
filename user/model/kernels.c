// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <glib.h>
#include <unistd.h>

#include "model/kernels.h"

#define KERNELS_MAX	250000
#define NAMES_IN_MEMORY (12 * MiB)
#define NAMES_MAX	(8192 * MiB)

struct kernels {
	GHashTable *numbers; /* by id */
	bool renumbered;     /* some id is not its number, as after a gap */
	GArray *all;
	char *names;
	u64 names_size; /* offsets from NAMES_IN_MEMORY on are in the file */
	int file;
	char fetched[TRACE_STRING_MAX + 1];
};

struct kernels *kernels_new(void)
{
	struct kernels *kernels = g_new0(struct kernels, 1);

	kernels->numbers = g_hash_table_new(NULL, NULL);
	kernels->all = g_array_new(false, false, sizeof(struct kernel));
	kernels->names = g_malloc(NAMES_IN_MEMORY + sizeof(kernels->fetched));
	kernels->file = -1;
	return kernels;
}

void kernels_free(struct kernels *kernels)
{
	if (kernels->file >= 0)
		close(kernels->file);
	g_hash_table_destroy(kernels->numbers);
	g_array_unref(kernels->all);
	g_free(kernels->names);
	g_free(kernels);
}

static int spill(struct kernels *kernels, const char *name, size_t size)
{
	if (kernels->file < 0) {
		g_autofree char *path = NULL;

		kernels->file = g_file_open_tmp("gputrace-names.XXXXXX", &path, NULL);
		if (kernels->file < 0)
			return -EIO;
		unlink(path);
	}
	if (pwrite(kernels->file, name, size, kernels->names_size - NAMES_IN_MEMORY) != (s64)size)
		return -ENOSPC;
	return 0;
}

int kernels_add(struct kernels *kernels, const struct record_kernel *record)
{
	const char *name = record->name && *record->name ? record->name : record->symbol ?: "";
	size_t size = strnlen(name, TRACE_STRING_MAX);
	struct kernel kernel = {
		.number = kernels->all->len + 1,
		.name_offset = kernels->names_size,
		.name_size = size,
		.registers = record->registers,
	};
	int err = 0;

	/* A snapshot repeats those that it names. */
	if (kernels_find(kernels, record->kernel))
		return 0;
	if (kernels->all->len == KERNELS_MAX || kernels->names_size > NAMES_MAX)
		return -E2BIG;
	if (kernels->names_size < NAMES_IN_MEMORY)
		*(char *)mempcpy(kernels->names + kernels->names_size, name, size) = '\0';
	else
		err = spill(kernels, name, size);
	if (err)
		return err;

	kernels->names_size += size + 1;
	kernels->renumbered |= record->kernel != kernel.number;
	g_array_append_val(kernels->all, kernel);
	g_hash_table_insert(kernels->numbers, GUINT_TO_POINTER(record->kernel),
			    GUINT_TO_POINTER(kernel.number));
	return 0;
}

struct kernel *kernels_find(struct kernels *kernels, u32 id)
{
	u32 number = id;

	if (kernels->renumbered || id > kernels->all->len)
		number = GPOINTER_TO_UINT(
			g_hash_table_lookup(kernels->numbers, GUINT_TO_POINTER(id)));
	return id && number ? &g_array_index(kernels->all, struct kernel, number - 1) : NULL;
}

const char *kernels_name(struct kernels *kernels, const struct kernel *kernel)
{
	u64 offset = kernel->name_offset;
	ssize_t size = kernel->name_size;

	if (!size)
		return NULL;
	if (offset < NAMES_IN_MEMORY)
		return kernels->names + offset;
	if (pread(kernels->file, kernels->fetched, size, offset - NAMES_IN_MEMORY) != size)
		return NULL;
	kernels->fetched[size] = '\0';
	return kernels->fetched;
}
