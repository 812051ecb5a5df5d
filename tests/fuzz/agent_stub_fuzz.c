// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The agent's reading of a stub, which is the input. A runtime's stub only loads what is mapped, so
 * all that a displacement can reach is. This build of runtime.c calls find_export() for dlsym().
 */
#include <sys/mman.h>

#include "agent/channel.h"
#include "agent/runtime.h"
#include "fuzz/fuzz.h"

#define REACH	    (2048 * MiB + 2 * PAGE_BYTES)
#define TABLE_SLOTS 100

struct table {
	struct table_version version;
	void *slots[TABLE_SLOTS];
};

static u8 *code;
static u32 gaps;

void *find_export(void *library, const char *name);

void *find_export(void *library, const char *name)
{
	return code;
}

void report_gap(const char *name, const char *format, ...)
{
	gaps++;
}

/* The pointers to the tables lie just before the code. */
static void lay_out(const struct api_tables *tables, const u8 *data, size_t size)
{
	if (!code) {
		code = mmap(NULL, 2 * REACH, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		g_assert_true(code != MAP_FAILED);
		code += REACH;
		g_assert_false(mprotect(code - PAGE_BYTES, 2 * (size_t)PAGE_BYTES,
					PROT_READ | PROT_WRITE));
	}
	memcpy(code - sizeof(*tables), tables, sizeof(*tables));
	take(&(struct blob){ data, size }, code, PAGE_BYTES);
}

/* Each slot but the first holds its own address. */
static struct table *new_table(void)
{
	struct table *table = g_new0(struct table, 1);

	table->version.bytes = sizeof(*table);
	for (int i = 1; i < TABLE_SLOTS; i++)
		table->slots[i] = (void *)&table->slots[i];
	return table;
}

static u32 count_wrapped(const struct table *table)
{
	u32 count = 0;

	g_assert_true(table->version.bytes == sizeof(*table) && !table->version.step);
	for (int i = 0; i < TABLE_SLOTS; i++)
		count += table->slots[i] != (i ? &table->slots[i] : NULL);
	return count;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	g_autofree struct table *core = new_table(), *extensions = new_table();
	struct api_tables tables = { .core = &core->version, .extensions = &extensions->version };
	void *served, **next = NULL;
	int err;

	lay_out(&tables, data, size);
	gaps = 0;
	runtime_open(&tables);
	served = runtime_function("hsa_init");
	err = runtime_wrap("hsa_init", &gaps, (void *)&next, "");
	runtime_close();

	g_assert_cmpuint(count_wrapped(core) + count_wrapped(extensions), ==, !err);
	g_assert_cmpuint(gaps, ==, !!err);
	g_assert_true(err || (next == served && *next == &gaps));
	return 0;
}
