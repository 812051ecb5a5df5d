// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "agent/imports.h"
#include "agent/peek.h"

#define LIBRARIES_MAX 4096

struct library {
	u64 bias;
	const char *path;
	u64 protected_start, protected_end; /* what the loader made read-only */
	u64 tags[DT_NUM];
};

/* The headers stay valid while the library is held. */
struct listed {
	char *path;
	u64 bias;
	const Elf64_Phdr *segments;
	u32 segment_count;
};

struct listing {
	const void *address;
	u32 count;
	struct listed libraries[LIBRARIES_MAX];
};

static bool holds(const struct dl_phdr_info *info, const void *address)
{
	for (int i = 0; i < info->dlpi_phnum; i++)
		if (info->dlpi_phdr[i].p_type == PT_LOAD &&
		    (size_t)address - info->dlpi_addr - info->dlpi_phdr[i].p_vaddr <
			    info->dlpi_phdr[i].p_memsz)
			return true;
	return false;
}

/* Only lists them: calling the loader from here could deadlock with another thread's dlopen(). */
static int list_library(struct dl_phdr_info *info, size_t size, void *context)
{
	struct listing *listing = context;

	if (!listing->address || holds(info, listing->address))
		listing->libraries[listing->count++] =
			(struct listed){ strdup(info->dlpi_name), info->dlpi_addr, info->dlpi_phdr,
					 info->dlpi_phnum };
	return listing->count == LIBRARIES_MAX;
}

static void read_headers(struct library *library, const struct listed *listed)
{
	for (u32 i = 0; i < listed->segment_count; i++) {
		const Elf64_Phdr *segment = &listed->segments[i];
		u64 start = library->bias + segment->p_vaddr;

		if (segment->p_type == PT_GNU_RELRO) {
			library->protected_start = start & -(u64)PAGE_BYTES;
			library->protected_end = (start + segment->p_memsz) & -(u64)PAGE_BYTES;
		}
		if (segment->p_type != PT_DYNAMIC)
			continue;
		for (const Elf64_Dyn *entry = pointer_to(start); entry->d_tag; entry++)
			if ((u64)entry->d_tag < DT_NUM)
				library->tags[entry->d_tag] = entry->d_un.d_val;
	}
}

/* The loader adds the bias to these in place, unless they are read-only. */
static const void *table_of(const struct library *library, int tag)
{
	u64 address = library->tags[tag];

	return pointer_to(address < library->bias ? address + library->bias : address);
}

static bool rewrite(const struct library *library, u64 address, void *function)
{
	bool protected = address >= library->protected_start && address < library->protected_end;
	void *page = pointer_to(address & -(u64)PAGE_BYTES), **import = pointer_to(address);

	if (*import == function ||
	    (protected && mprotect(page, PAGE_BYTES, PROT_READ | PROT_WRITE)))
		return *import == function;
	__atomic_store_n(import, function, __ATOMIC_RELEASE);
	if (protected)
		mprotect(page, PAGE_BYTES, PROT_READ);
	return true;
}

static int divert_table(const struct library *library, int table_tag, int size_tag,
			import_chooser *choose)
{
	const Elf64_Rela *relocations = table_of(library, table_tag);
	const Elf64_Sym *symbols = table_of(library, DT_SYMTAB);
	const char *names = table_of(library, DT_STRTAB);
	int changed = 0;

	for (u64 i = 0; i < library->tags[size_tag] / sizeof(*relocations); i++) {
		u32 type = ELF64_R_TYPE(relocations[i].r_info);
		const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
		void *function;

		if ((type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) ||
		    symbol->st_shndx != SHN_UNDEF)
			continue;
		function = choose(names + symbol->st_name, library->path);
		changed += function &&
			   rewrite(library, library->bias + relocations[i].r_offset, function);
	}
	return changed;
}

/* Opening it keeps it there, and waits for a thread that is still relocating it. */
static int divert_library(const struct listed *listed, import_chooser *choose)
{
	void *held = dlopen(*listed->path ? listed->path : NULL, RTLD_LAZY | RTLD_NOLOAD);
	struct library library = { .bias = listed->bias, .path = listed->path };
	struct link_map *map;
	int changed = 0;

	if (!held)
		return 0;
	if (!dlinfo(held, RTLD_DI_LINKMAP, &map) && map->l_addr == listed->bias) {
		read_headers(&library, listed);
		changed = divert_table(&library, DT_JMPREL, DT_PLTRELSZ, choose) +
			  divert_table(&library, DT_RELA, DT_RELASZ, choose);
	}
	dlclose(held);
	return changed;
}

int imports_divert(const void *address, import_chooser *choose)
{
	struct listing *listing = calloc(1, sizeof(*listing));
	int changed = 0;

	if (listing) {
		listing->address = address;
		dl_iterate_phdr(list_library, listing);
	}
	for (u32 i = 0; listing && i < listing->count; i++) {
		if (listing->libraries[i].path)
			changed += divert_library(&listing->libraries[i], choose);
		free(listing->libraries[i].path);
	}
	free(listing);
	return changed;
}
