/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A shared object as a loader sees it, so that stripping its sections hides nothing. */
#ifndef GPUTRACE_SYMBOLS_ELF_FILE_H
#define GPUTRACE_SYMBOLS_ELF_FILE_H

#include <libelf.h>

#include "types.h"

struct elf_file {
	Elf *elf;
	const char *bytes;
	size_t size;
	const Elf64_Phdr *segments;
	size_t segment_count;
	const Elf64_Sym *symbols;
	u64 symbol_count;
	const char *strings;
	u64 strings_size;
};

/* Only a job may call this. It is over soon, so there is no close. */
int elf_file_open(struct elf_file *file, int fd, int machine);

const Elf64_Phdr *elf_file_segment(const struct elf_file *file, u32 type);
/* The @size bytes that are loaded at @address, or NULL. */
const void *elf_file_at(const struct elf_file *file, u64 address, u64 size);
/* The same for what is read as more than bytes: NULL too unless it has that @alignment. */
const void *elf_file_table(const struct elf_file *file, u64 address, u64 size, size_t alignment);
/* The name of dynamic symbol @index, or NULL unless the file defines it. */
const char *elf_file_export(const struct elf_file *file, u64 index);

/* On x86, libelf hands out a table wherever the file has it. */
static inline bool is_aligned(const void *table, size_t alignment)
{
	return !((size_t)table % alignment);
}

#endif
