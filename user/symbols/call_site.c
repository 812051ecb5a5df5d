// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <string.h>

#include "symbols/call_site.h"

/* Each is followed by a displacement of 32 bits. */
#define CALL	     "\xe8"
#define JUMP	     "\xe9"
#define CALL_BY_SLOT "\xff\x15"
#define JUMP_BY_SLOT "\xff\x25"

#define CALL_BYTES_MAX	  7
#define SCANNED_BYTES_MAX (64 * KiB)

bool is_runtime_api(const char *name)
{
	static const char *const camel_prefixes[] = { "hip", "__hip", "cl" };

	for (size_t i = 0; i < ARRAY_SIZE(camel_prefixes); i++)
		if (g_str_has_prefix(name, camel_prefixes[i]) &&
		    g_ascii_isupper(name[strlen(camel_prefixes[i])]))
			return true;
	return g_str_has_prefix(name, "hsa_");
}

static bool has_bytes(const struct module *module, u64 address, const char *bytes)
{
	const char *code = elf_file_at(&module->file, address, strlen(bytes));

	return code && !memcmp(code, bytes, strlen(bytes));
}

/* Where the instruction that ends at @end points, if it has that @opcode. Otherwise 0. */
static u64 operand_before(const struct module *module, u64 end, const char *opcode)
{
	s32 displacement;
	const void *bytes = elf_file_at(&module->file, end - sizeof(s32), sizeof(s32));

	if (!bytes || !has_bytes(module, end - sizeof(s32) - strlen(opcode), opcode))
		return 0;
	memcpy(&displacement, bytes, sizeof(displacement));
	return end + displacement;
}

bool follows_call(const struct module *module, u64 return_address)
{
	for (int length = 2; length <= CALL_BYTES_MAX; length++) {
		const u8 *code = elf_file_at(&module->file, return_address - length, length);

		/* An indirect call is 0xff with 2 in the middle field of the next byte. */
		if (code && code[0] == 0xff && (code[1] >> 3 & 7) == 2)
			return true;
	}
	return operand_before(module, return_address, CALL);
}

static void index_relocations(struct module *module, Elf_Scn *section, const GElf_Shdr *header)
{
	Elf *elf = module->file.elf;
	Elf_Scn *table = elf_getscn(elf, header->sh_link);
	Elf_Data *relocations = elf_getdata(section, NULL), *symbols = elf_getdata(table, NULL);
	GElf_Shdr table_header;
	GElf_Rela relocation;
	GElf_Sym symbol;

	if (!relocations || !gelf_getshdr(table, &table_header) ||
	    table_header.sh_type != SHT_DYNSYM)
		return;
	/* Linkers put the relative ones first, and there can be millions. */
	for (size_t i = relocations->d_size / sizeof(relocation);
	     i-- && gelf_getrela(relocations, i, &relocation);) {
		u32 type = GELF_R_TYPE(relocation.r_info);
		char *name;

		if (type == R_X86_64_RELATIVE)
			break;
		if ((type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) ||
		    !gelf_getsym(symbols, GELF_R_SYM(relocation.r_info), &symbol))
			continue;
		name = elf_strptr(elf, table_header.sh_link, symbol.st_name);
		if (name && is_runtime_api(name))
			g_hash_table_insert(module->imports,
					    g_memdup2(&relocation.r_offset, sizeof(u64)), name);
	}
}

/* The function of the runtime whose address the loader puts in @slot, or NULL. */
static const char *import_in(struct module *module, u64 slot)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;

	if (!slot)
		return NULL;
	if (!module->imports) {
		module->imports = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
		while ((section = next_section(module->file.elf, section, SHT_RELA, &header)))
			index_relocations(module, section, &header);
	}
	return g_hash_table_lookup(module->imports, &slot);
}

/* The same for an entry of the procedure linkage table. */
static const char *import_behind(struct module *module, u64 stub)
{
	static const char endbr64[] = "\xf3\x0f\x1e\xfa", bnd[] = "\xf2", load_r11[] = "\x41\xbb";

	if (!stub)
		return NULL;
	if (has_bytes(module, stub, endbr64))
		stub += strlen(endbr64);
	/* As the mold linker writes them */
	if (has_bytes(module, stub, load_r11))
		stub += strlen(load_r11) + sizeof(u32);
	if (has_bytes(module, stub, bnd))
		stub += strlen(bnd);
	return import_in(module, operand_before(module, stub + strlen(JUMP_BY_SLOT) + sizeof(s32),
						JUMP_BY_SLOT));
}

static const struct address_range *function_starting(struct module *module, u64 address)
{
	const struct address_range *symbol = address ? module_symbol(module, address) : NULL;

	return symbol && symbol->start == address ? symbol : NULL;
}

/* A destructor that ends in hipFree() has left the stack. If it has one way out, that was it. */
static struct runtime_call find_tail_call(struct module *module,
					  const struct address_range *function)
{
	struct runtime_call call = { 0 }, unknown = { 0 };

	if (!function || function->end - function->start > SCANNED_BYTES_MAX)
		return unknown;
	for (u64 end = function->start + sizeof(s32) + 1; end <= function->end; end++) {
		u64 target = operand_before(module, end, JUMP);
		const char *entry =
			import_behind(module, target) ?:
				import_in(module, operand_before(module, end, JUMP_BY_SLOT));

		if (entry && !call.entry)
			call = (struct runtime_call){ entry, end };
		else if (entry || (target != function->start && function_starting(module, target)))
			return unknown;
	}
	return call;
}

struct runtime_call decode_runtime_call(struct module *module, u64 return_address)
{
	u64 target = operand_before(module, return_address, CALL);
	const struct address_range *function = function_starting(module, target);
	const char *entry;

	if (function)
		return find_tail_call(module, function);
	entry = import_behind(module, target) ?:
			import_in(module, operand_before(module, return_address, CALL_BY_SLOT));
	return (struct runtime_call){ .entry = entry };
}
