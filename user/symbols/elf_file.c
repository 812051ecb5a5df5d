// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>

#include "symbols/elf_file.h"

const Elf64_Phdr *elf_file_segment(const struct elf_file *file, u32 type)
{
	for (size_t i = 0; i < file->segment_count; i++)
		if (file->segments[i].p_type == type)
			return &file->segments[i];
	return NULL;
}

static bool fits(u64 offset, u64 size, u64 room)
{
	return offset <= room && size <= room - offset;
}

const void *elf_file_at(const struct elf_file *file, u64 address, u64 size)
{
	for (size_t i = 0; i < file->segment_count; i++) {
		const Elf64_Phdr *segment = &file->segments[i];
		u64 within = address - segment->p_vaddr;

		if (segment->p_type == PT_LOAD && fits(within, size, segment->p_filesz) &&
		    fits(segment->p_offset, segment->p_filesz, file->size))
			return file->bytes + segment->p_offset + within;
	}
	return NULL;
}

const void *elf_file_table(const struct elf_file *file, u64 address, u64 size, size_t alignment)
{
	const void *table = elf_file_at(file, address, size);

	return is_aligned(table, alignment) ? table : NULL;
}

static u64 dynamic_value(const struct elf_file *file, s64 tag)
{
	const Elf64_Phdr *segment = elf_file_segment(file, PT_DYNAMIC);
	const Elf64_Dyn *entries = NULL;

	if (segment)
		entries = elf_file_table(file, segment->p_vaddr, segment->p_filesz, sizeof(u64));
	for (size_t i = 0; entries && i < segment->p_filesz / sizeof(*entries); i++)
		if (entries[i].d_tag == tag)
			return entries[i].d_un.d_val;
	return 0;
}

/* The last symbol ends the chain that starts latest. */
static u64 count_gnu_hashed(const struct elf_file *file, u64 table)
{
	const struct {
		u32 buckets, first_symbol, bloom_words, bloom_shift;
	} *header = elf_file_table(file, table, sizeof(*header), sizeof(u32));
	const u32 *buckets, *link;
	u64 last = 0;

	if (!header)
		return 0;
	table += sizeof(*header) + header->bloom_words * sizeof(u64);
	buckets = elf_file_table(file, table, header->buckets * sizeof(u32), sizeof(u32));
	for (u32 i = 0; buckets && i < header->buckets; i++)
		last = buckets[i] > last ? buckets[i] : last;
	if (last < header->first_symbol)
		return 0;
	table += header->buckets * sizeof(u32);
	do {
		link = elf_file_table(file, table + (last++ - header->first_symbol) * sizeof(u32),
				      sizeof(u32), sizeof(u32));
	} while (link && !(*link & 1));
	return last;
}

static u64 count_symbols(const struct elf_file *file)
{
	u64 table = dynamic_value(file, DT_HASH);
	const u32 *sizes = table ? elf_file_table(file, table, sizeof(u32[2]), sizeof(u32)) : NULL;

	return sizes ? sizes[1] : count_gnu_hashed(file, dynamic_value(file, DT_GNU_HASH));
}

int elf_file_open(struct elf_file *file, int fd, int machine)
{
	const Elf64_Ehdr *header;

	elf_version(EV_CURRENT);
	*file = (struct elf_file){ .elf = elf_begin(fd, ELF_C_READ_MMAP, NULL) };
	header = elf64_getehdr(file->elf);
	file->segments = elf64_getphdr(file->elf);
	file->bytes = elf_rawfile(file->elf, &file->size);
	if (!header || header->e_machine != machine || !file->segments || !file->bytes ||
	    !is_aligned(file->segments, sizeof(u64)) ||
	    elf_getphdrnum(file->elf, &file->segment_count))
		return -ENOEXEC;

	file->symbol_count = count_symbols(file);
	file->symbols = elf_file_table(file, dynamic_value(file, DT_SYMTAB),
				       file->symbol_count * sizeof(*file->symbols), sizeof(u64));
	file->strings_size = dynamic_value(file, DT_STRSZ);
	file->strings = elf_file_at(file, dynamic_value(file, DT_STRTAB), file->strings_size);
	if (!file->symbols || !file->strings || !file->strings_size ||
	    file->strings[file->strings_size - 1])
		file->symbol_count = 0;
	return 0;
}

const char *elf_file_export(const struct elf_file *file, u64 index)
{
	const Elf64_Sym *symbol = &file->symbols[index];

	if (symbol->st_shndx == SHN_UNDEF || symbol->st_name >= file->strings_size)
		return NULL;
	return file->strings + symbol->st_name;
}
