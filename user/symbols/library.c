// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "symbols/elf_file.h"
#include "symbols/library.h"
#include "util/proc.h"

#define ENDBR64		"\xf3\x0f\x1e\xfa"
#define LOAD_RAX	"\x48\x8b\x05"		       /* mov disp32(%rip), %rax */
#define JUMP_BY_RAX	"\xff\xa0"		       /* jmp *disp32(%rax) */
#define IOCTL_SYSCALL	"\xb8\x10\x00\x00\x00\x0f\x05" /* mov $16, %eax; syscall */
#define LENGTH(literal) (sizeof(literal) - 1)

#define API_NAME(function) #function,

const char *const api_names[API_COUNT] = { FOR_EACH_API(API_NAME) };
const char *const stub_names[STUBS] = { "hsa_signal_store_screlease", "hsa_signal_store_relaxed",
					"hsa_status_string" };

static int open_library(struct elf_file *file, int path_fd)
{
	g_autofree char *path = proc_fd_path(path_fd);
	int fd = open(path, O_RDONLY | O_NONBLOCK);

	return fd < 0 ? -errno : elf_file_open(file, fd, EM_X86_64);
}

static u64 site_of(const struct elf_file *file, u64 address)
{
	const char *code = elf_file_at(file, address, 1);

	return code ? code - file->bytes : 0;
}

/* Steps @address over an instruction if it starts with @opcode. */
static bool step_over(const struct elf_file *file, u64 *address, const char *opcode, s32 *operand)
{
	size_t length = strlen(opcode), whole = length + (operand ? sizeof(*operand) : 0);
	const char *code = elf_file_at(file, *address, whole);

	if (!code || memcmp(code, opcode, length) != 0)
		return false;
	if (operand)
		memcpy(operand, code + length, sizeof(*operand));
	*address += whole;
	return true;
}

static struct stub decode_stub(const struct elf_file *file, u64 address)
{
	struct stub stub = { .site = site_of(file, address) };
	s32 table, slot;
	u64 after_load;

	step_over(file, &address, ENDBR64, NULL);
	if (!step_over(file, &address, LOAD_RAX, &table))
		return stub;
	after_load = address;
	if (step_over(file, &address, JUMP_BY_RAX, &slot)) {
		stub.table_pointer = after_load + table;
		stub.slot = slot;
	}
	return stub;
}

static u64 find_ioctl_return(const struct elf_file *file, const Elf64_Sym *symbol)
{
	const char *code = elf_file_at(file, symbol->st_value, symbol->st_size);

	code = code ? memmem(code, symbol->st_size, IOCTL_SYSCALL, LENGTH(IOCTL_SYSCALL)) : NULL;
	return code ? code + LENGTH(IOCTL_SYSCALL) - file->bytes : 0;
}

static void note_export(const struct elf_file *file, const char *name, const Elf64_Sym *symbol,
			struct library_layout *layout)
{
	if (!strcmp(name, "_amdgpu_r_debug"))
		layout->loader_debug = symbol->st_value;
	else if (!strcmp(name, "ioctl"))
		layout->ioctl_return_site = find_ioctl_return(file, symbol);
	if (!g_str_has_prefix(name, "hsa_") && !g_str_has_prefix(name, "roctx"))
		return;
	for (int i = 0; i < API_COUNT; i++)
		if (!strcmp(name, api_names[i]))
			layout->api_sites[i] = site_of(file, symbol->st_value);
	for (int i = 0; i < STUBS; i++)
		if (!strcmp(name, stub_names[i]))
			layout->stubs[i] = decode_stub(file, symbol->st_value);
}

static int layout_job(const struct job *job, int input, FILE *output)
{
	struct library_layout layout = { 0 };
	struct elf_file file = { 0 };
	int err = open_library(&file, input);

	if (err)
		return err;
	for (size_t i = file.segment_count; i-- > 0;) {
		if (file.segments[i].p_type == PT_LOAD && file.segments[i].p_flags & PF_X) {
			layout.text_address = file.segments[i].p_vaddr;
			layout.text_offset = file.segments[i].p_offset;
		}
	}
	for (u64 i = 0; i < file.symbol_count; i++) {
		const char *name = elf_file_export(&file, i);

		if (name)
			note_export(&file, name, &file.symbols[i], &layout);
	}
	fwrite(&layout, sizeof(layout), 1, output);
	return 0;
}

int library_read_layout(struct worker *worker, const struct credentials *user, int file,
			struct library_layout *layout)
{
	struct job job = { .run = layout_job, .user = *user };

	return worker_ask(worker, &job, file, layout, sizeof(*layout));
}

/* The unwinder's search table lists every function, even in a stripped file. */
static bool starts_function(const struct elf_file *file, u64 address)
{
	static const u8 usual_encodings[] = { 1, 0x1b, 0x03, 0x3b };
	const Elf64_Phdr *segment = elf_file_segment(file, PT_GNU_EH_FRAME);
	const struct {
		u8 encodings[4];
		s32 frames;
		u32 count;
		struct {
			s32 start, description;
		} functions[];
	} *table = segment ? elf_file_table(file, segment->p_vaddr, sizeof(*table), sizeof(u32)) :
			     NULL;

	if (!table || memcmp(table->encodings, usual_encodings, sizeof(usual_encodings)) != 0 ||
	    !elf_file_at(file, segment->p_vaddr,
			 sizeof(*table) + table->count * sizeof(*table->functions)))
		return false;
	for (u32 i = 0; i < table->count; i++)
		if (segment->p_vaddr + table->functions[i].start == address)
			return true;
	return false;
}

static int site_job(const struct job *job, int input, FILE *output)
{
	struct elf_file file = { 0 };
	u64 address = job->offset, site;
	int err = open_library(&file, input);

	if (err)
		return err;
	if (!starts_function(&file, address))
		return -ENXIO;
	/* The kernel single-steps endbr64, but emulates the push that usually follows. */
	step_over(&file, &address, ENDBR64, NULL);
	site = site_of(&file, address);
	fwrite(&site, sizeof(site), 1, output);
	return site ? 0 : -ENXIO;
}

int library_find_site(struct worker *worker, const struct credentials *user, int file, u64 address,
		      u64 *site)
{
	struct job job = { .run = site_job, .user = *user, .offset = address };

	return worker_ask(worker, &job, file, site, sizeof(*site));
}
