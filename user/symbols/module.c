// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <string.h>

#include "symbols/module.h"
#include "symbols/module_file.h"

#define DELETED_SUFFIX " (deleted)"

Elf_Scn *next_section(Elf *elf, Elf_Scn *section, u32 type, GElf_Shdr *header)
{
	while ((section = elf_nextscn(elf, section)))
		if (gelf_getshdr(section, header) && header->sh_type == type)
			break;
	return section;
}

static const char *read_soname(Elf *elf)
{
	GElf_Shdr header = { 0 };
	Elf_Data *entries = elf_getdata(next_section(elf, NULL, SHT_DYNAMIC, &header), NULL);
	GElf_Dyn entry;

	for (int i = 0; gelf_getdyn(entries, i, &entry); i++)
		if (entry.d_tag == DT_SONAME)
			return elf_strptr(elf, header.sh_link, entry.d_un.d_val);
	return NULL;
}

static char *unescape_path(const char *path)
{
	g_auto(GStrv) lines = g_strsplit(path, "\\012", -1);
	char *plain = g_strjoinv("\n", lines);

	if (g_str_has_suffix(plain, DELETED_SUFFIX))
		plain[strlen(plain) - strlen(DELETED_SUFFIX)] = '\0';
	return plain;
}

struct module *module_open(const struct file_access *access, const char *path, u64 inode)
{
	struct module *module = g_new0(struct module, 1);
	struct elf_file file;
	int fd;

	module->access = access;
	module->path = unescape_path(path);
	fd = module_file_open(module, inode);
	if (fd >= 0 && !elf_file_open(&file, fd, EM_X86_64)) {
		module->file = file;
		module->soname = read_soname(file.elf);
		module->unwind_table = dwarf_getcfi_elf(file.elf);
	}
	if (!module->soname)
		module->soname = g_path_get_basename(module->path);
	return module;
}

static bool is_code(const Elf64_Phdr *segment)
{
	return segment->p_type == PT_LOAD && segment->p_flags & PF_X;
}

bool module_code_address(const struct module *module, u64 offset, u64 *address)
{
	for (size_t i = 0; i < module->file.segment_count; i++) {
		const Elf64_Phdr *segment = &module->file.segments[i];

		if (is_code(segment) && offset - segment->p_offset < segment->p_filesz) {
			*address = offset - segment->p_offset + segment->p_vaddr;
			return true;
		}
	}
	return false;
}

bool module_has_code(const struct module *module, u64 address)
{
	for (size_t i = 0; i < module->file.segment_count; i++) {
		const Elf64_Phdr *segment = &module->file.segments[i];

		if (is_code(segment) && address - segment->p_vaddr < segment->p_filesz)
			return true;
	}
	return false;
}

static Elf *debug_file(struct module *module)
{
	if (!module->sought_debug_file)
		module->debug_file = module_file_find_debug(module);
	module->sought_debug_file = true;
	return module->debug_file;
}

static void index_symbols(GArray *index, const Elf64_Sym *symbols, u64 count, struct blob strings)
{
	for (u64 i = 0; i < count; i++) {
		const Elf64_Sym *symbol = &symbols[i];

		if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF &&
		    symbol->st_name < strings.size)
			address_index_add(index, symbol->st_value,
					  symbol->st_value + symbol->st_size,
					  (char *)strings.data + symbol->st_name);
	}
}

static bool index_symbol_table(GArray *index, Elf *elf)
{
	GElf_Shdr header = { 0 };
	Elf_Data *symbols = elf_getdata(next_section(elf, NULL, SHT_SYMTAB, &header), NULL);
	Elf_Data *strings = symbols ? elf_getdata(elf_getscn(elf, header.sh_link), NULL) : NULL;

	if (!strings || !strings->d_buf || !strings->d_size || !symbols->d_buf ||
	    !is_aligned(symbols->d_buf, sizeof(u64)) ||
	    ((char *)strings->d_buf)[strings->d_size - 1])
		return false;
	index_symbols(index, symbols->d_buf, symbols->d_size / sizeof(Elf64_Sym),
		      (struct blob){ strings->d_buf, strings->d_size });
	return true;
}

const struct address_range *module_symbol(struct module *module, u64 address)
{
	const struct elf_file *file = &module->file;

	if (!module->symbols) {
		module->symbols = address_index_new();
		if (!index_symbol_table(module->symbols, file->elf) &&
		    !index_symbol_table(module->symbols, debug_file(module)))
			index_symbols(module->symbols, file->symbols, file->symbol_count,
				      (struct blob){ file->strings, file->strings_size });
		address_index_sort(module->symbols);
	}
	return address_index_find(module->symbols, address);
}

static bool has_units(Dwarf *dwarf)
{
	Dwarf_CU *unit;

	return dwarf && !dwarf_get_units(dwarf, NULL, &unit, NULL, NULL, NULL, NULL);
}

Dwarf *module_dwarf(struct module *module)
{
	if (module->sought_dwarf || !module->access->reads_dwarf)
		return module->dwarf;
	module->sought_dwarf = true;
	module->dwarf = module_file_read_dwarf(module, module->file.elf);
	if (!has_units(module->dwarf) && debug_file(module))
		module->dwarf = module_file_read_dwarf(module, debug_file(module));
	return module->dwarf;
}

Dwarf_Frame *module_frame_rules(struct module *module, u64 address, bool reads_dwarf)
{
	Dwarf_Frame *rules;

	if (!dwarf_cfi_addrframe(module->unwind_table, address, &rules))
		return rules;
	/* Code built without unwind tables may still have .debug_frame. */
	if (!reads_dwarf ||
	    dwarf_cfi_addrframe(dwarf_getcfi(module_dwarf(module)), address, &rules))
		return NULL;
	return rules;
}
