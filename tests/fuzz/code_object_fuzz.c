// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A GPU code object: its ELF, metadata and descriptors. And the table that a job makes of one. */
#include <unistd.h>

#include "capture/blit.h"
#include "event.h"
#include "fuzz/fuzz.h"
#include "symbols/code_object.h"

static void check_kernel(const struct record_kernel *kernel, const char *table_end)
{
	g_autofree u8 *arguments = g_malloc0(ARGUMENT_BYTES);
	g_autofree struct blit *blit = blit_recognise(kernel);
	const struct blob *names = &kernel->argument_names;

	g_assert_true(kernel->symbol + strlen(kernel->symbol) < kernel->name);
	g_assert_true(kernel->name + strlen(kernel->name) < (const char *)kernel->arguments.data);
	g_assert_true((const char *)names->data + names->size <= table_end);
	if (blit)
		g_assert_false(blit_decode(blit, arguments, &(struct record_transfer){ 0 }));
}

/* Returns whether it was read to its end. */
static bool read_table(GBytes *table)
{
	struct record_kernel kernel;
	size_t size;
	const char *bytes = g_bytes_get_data(table, &size);
	u64 at = 0;

	for (u64 next = 0; kernel_table_next(table, &next, &kernel); at = next) {
		kernel_table_memory(table, at);
		check_kernel(&kernel, bytes + size);
	}
	return at == size;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	g_autoptr(GBytes) forged = g_bytes_new_static(data, size), table = NULL;
	int fd = file_of((struct blob){ data, size });
	struct code_summary summary;

	if (!code_object_parse(NULL, &(struct credentials){ 0 }, fd, 16 * MiB, &summary, &table))
		g_assert_true(read_table(table));
	/* A job that was subverted can answer anything. */
	read_table(forged);
	close(fd);
	return 0;
}
