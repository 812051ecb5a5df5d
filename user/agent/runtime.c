// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Tables differ even within one major version, so no slot is assumed. Each export is a stub that
 * loads a table's address and jumps through a slot, and its code says which.
 */
#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include "agent/channel.h"
#include "agent/runtime.h"

/* These may come before and after the load: endbr64, and the widening of an argument. */
static const struct opcode {
	const char *start;
	u32 length;
} fillers[] = { { "\xf3\x0f\x1e\xfa", 4 },
		{ "\x40\x0f\xb6", 4 },
		{ "\x0f\xb6\x44\x24", 5 },
		{ "\x89\x44\x24", 4 } };

#define LOAD_TABLE "\x48\x8b\x05" /* mov disp32(%rip), %rax */

/* jmp *disp(%rax), or as clang has it, mov disp(%rax), %rax and then jmp *%rax */
static const struct opcode slot_uses[] = {
	{ "\xff\x60", 3 }, { "\xff\xa0", 6 }, { "\x48\x8b\x40", 4 }, { "\x48\x8b\x80", 7 }
};

static const struct api_tables *tables;
static void *library;

void runtime_open(const struct api_tables *given)
{
	Dl_info info;

	tables = given;
	/* They lie in its data. If it is part of the program, this stays RTLD_DEFAULT. */
	library = dladdr(tables, &info) ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

void runtime_close(void)
{
	if (library)
		dlclose(library);
	/* Our failed searches are not the application's errors. */
	dlerror();
}

void *runtime_symbol(const char *name)
{
	return dlsym(library, name);
}

static const struct opcode *match(const char *code, const struct opcode *opcodes, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!strncmp(code, opcodes[i].start, strlen(opcodes[i].start)))
			return &opcodes[i];
	return NULL;
}

static const char *skip_fillers(const char *code)
{
	for (const struct opcode *filler; (filler = match(code, fillers, ARRAY_SIZE(fillers)));)
		code += filler->length;
	return code;
}

static s32 displacement(const char *code, const struct opcode *opcode)
{
	size_t start = strlen(opcode->start);
	s32 wide;

	if (opcode->length - start == 1)
		return (signed char)code[start];
	memcpy(&wide, code + start, sizeof(wide));
	return wide;
}

static void **find_slot(const char *stub)
{
	const struct opcode load = { LOAD_TABLE, 7 }, *use;
	const char *code = skip_fillers(stub);
	struct table_version *table;
	u32 slot;

	if (!match(code, &load, 1))
		return NULL;
	memcpy(&table, code + load.length + displacement(code, &load), sizeof(void *));
	code = skip_fillers(code + load.length);
	use = match(code, slot_uses, ARRAY_SIZE(slot_uses));
	if (!use || (table != tables->core && table != tables->extensions))
		return NULL;
	slot = displacement(code, use);
	if (slot < sizeof(*table) || slot >= table->bytes || slot % sizeof(void *))
		return NULL;
	return (void **)((char *)table + slot);
}

void *runtime_function(const char *name)
{
	void *stub = runtime_symbol(name), **slot = stub ? find_slot(stub) : NULL;

	return slot ? *slot : stub;
}

int runtime_wrap(const char *name, void *wrapper, void *next, const char *feature)
{
	void *stub = runtime_symbol(name), **slot;

	if (!stub)
		return -ENOENT;
	slot = find_slot(stub);
	if (!slot || !*slot) {
		report_gap(name, "the agent cannot find its place in this runtime's table, so %s",
			   feature);
		return -ENOEXEC;
	}
	memcpy(next, slot, sizeof(*slot));
	__atomic_store_n(slot, wrapper, __ATOMIC_RELEASE);
	return 0;
}
