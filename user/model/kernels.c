// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <glib.h>
#include <unistd.h>

#include "model/kernels.h"
#include "util/table.h"

#define KERNELS_MAX	250000
#define NAMES_IN_MEMORY (12 * MiB)
#define NAMES_MAX	(8192 * MiB)
#define ALLOTMENTS_MAX	(1 << 14)

_Static_assert(KERNELS_MAX < 1 << 18, "a kernel's number may not fit");

struct allotment_place {
	struct table_key key;
	u32 place;
};

struct kernels {
	GHashTable *numbers; /* by id */
	bool renumbered;     /* some id is not its number, as after a gap */
	GArray *all;
	GArray *allotments; /* of struct registers; the first is all 0 */
	GHashTable *allotment_places;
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
	kernels->allotments =
		g_array_set_size(g_array_new(false, true, sizeof(struct registers)), 1);
	kernels->allotment_places = table_new(g_free);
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
	g_array_unref(kernels->allotments);
	g_hash_table_destroy(kernels->allotment_places);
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

static u32 find_allotment(struct kernels *kernels, const struct registers *registers)
{
	u64 vector = (u64)registers->accum_vgprs << 32 | registers->vgprs;
	struct allotment_place *known =
		table_find(kernels->allotment_places, vector, registers->sgprs);

	if (known)
		return known->place;
	if (!registers->vgprs || kernels->allotments->len == ALLOTMENTS_MAX)
		return 0;
	known = table_add(kernels->allotment_places, vector, registers->sgprs, sizeof(*known));
	known->place = kernels->allotments->len;
	g_array_append_vals(kernels->allotments, registers, 1);
	return known->place;
}

int kernels_add(struct kernels *kernels, const struct record_kernel *record)
{
	const char *name = record->name && *record->name ? record->name : record->symbol ?: "";
	size_t size = strnlen(name, TRACE_STRING_MAX);
	struct kernel kernel = {
		.number = kernels->all->len + 1,
		.name_offset = kernels->names_size,
		.name_size = size,
		.allotment = find_allotment(kernels, &record->registers),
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

const struct registers *kernels_registers(const struct kernels *kernels,
					  const struct kernel *kernel)
{
	return &g_array_index(kernels->allotments, struct registers, kernel->allotment);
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
