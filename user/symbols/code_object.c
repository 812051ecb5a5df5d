// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <libiberty/demangle.h>
#include <msgpack.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "symbols/code_object.h"
#include "symbols/elf_file.h"
#include "symbols/registers.h"

#define NOTE_AMDGPU_METADATA 32
#define DESCRIPTOR_SUFFIX    ".kd"
/* A process has only so many mappings, so smaller tables are copied. */
#define MAPPED_TABLE_MIN (256 * KiB)

/* Followed by the symbol, the name, the arguments and their names. Sizes count NULs. */
struct table_entry {
	u64 descriptor;
	u32 symbol_size;
	u32 name_size;
	u32 arguments_size;
	u32 names_size;
	struct kernel_memory memory;
	struct registers registers;
	u32 padding;
};

bool is_code_object(const Elf64_Ehdr *header)
{
	return !memcmp(header->e_ident, ELFMAG, SELFMAG) && header->e_machine == EM_AMDGPU;
}

static int open_regular(const char *path, struct stat *status)
{
	int fd;

	/* Merely opening a device can do something. */
	if (stat(path, status))
		return -errno;
	if (!S_ISREG(status->st_mode))
		return -ENOEXEC;
	fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
	if (fd < 0 || fstat(fd, status))
		return -errno;
	return S_ISREG(status->st_mode) ? fd : -ENOEXEC;
}

static int identify_job(const struct job *job, int input, FILE *output)
{
	struct file_identity identity;
	struct stat status;
	int fd = open_regular(job->path, &status);

	if (fd < 0)
		return fd;
	identity = (struct file_identity){ status.st_dev, status.st_ino, status.st_size,
					   status.st_ctim.tv_sec * NSEC_PER_SEC +
						   status.st_ctim.tv_nsec };
	fwrite(&identity, sizeof(identity), 1, output);
	return 0;
}

static int fetch_job(const struct job *job, int input, FILE *output)
{
	struct stat status;
	int fd = open_regular(job->path, &status);
	off_t offset = job->offset;
	u64 left = job->bytes;
	Elf64_Ehdr header;

	if (fd < 0)
		return fd;
	if (pread(fd, &header, sizeof(header), offset) != sizeof(header) ||
	    !is_code_object(&header))
		return -ENOEXEC;
	while (left) {
		ssize_t copied = sendfile(fileno(output), fd, &offset, left);

		if (copied <= 0)
			return copied ? -errno : -ENODATA;
		left -= copied;
	}
	return 0;
}

static void describe_file(struct job *job, const struct credentials *user,
			  const struct code_file *file)
{
	job->user = *user;
	job->input_is_root = true;
	job->offset = file->offset;
	job->bytes = file->bytes;
	g_strlcpy(job->path, file->path, sizeof(job->path));
}

int code_file_identify(struct worker *worker, const struct credentials *user,
		       const struct code_file *file, struct file_identity *identity)
{
	struct job job = { .run = identify_job };

	describe_file(&job, user, file);
	return worker_ask(worker, &job, file->root, identity, sizeof(*identity));
}

int code_file_fetch(struct worker *worker, const struct credentials *user,
		    const struct code_file *file)
{
	struct job job = { .run = fetch_job };

	describe_file(&job, user, file);
	return worker_run(worker, &job, file->root);
}

/* The member @key of @map, if it has that @type. Otherwise an empty or zero one. */
static msgpack_object_union member(const msgpack_object *map, const char *key,
				   msgpack_object_type type)
{
	static const msgpack_object_union nothing;

	for (u32 i = 0; map->type == MSGPACK_OBJECT_MAP && i < map->via.map.size; i++) {
		const msgpack_object_kv *pair = &map->via.map.ptr[i];

		if (pair->key.type == MSGPACK_OBJECT_STR && pair->val.type == type &&
		    pair->key.via.str.size == strlen(key) &&
		    !memcmp(pair->key.via.str.ptr, key, strlen(key)))
			return pair->val.via;
	}
	return nothing;
}

static char *text_member(const msgpack_object *map, const char *key)
{
	msgpack_object_str text = member(map, key, MSGPACK_OBJECT_STR).str;

	return g_strndup(text.size ? text.ptr : "", text.size);
}

static void read_metadata(const char *note, size_t size, GHashTable *descriptions,
			  struct code_summary *summary)
{
	g_autofree char *target = NULL;
	msgpack_object_array kernels;
	msgpack_unpacked metadata;
	const char *arch;

	msgpack_unpacked_init(&metadata);
	if (msgpack_unpack_next(&metadata, note, size, NULL) != MSGPACK_UNPACK_SUCCESS)
		return;
	target = text_member(&metadata.data, "amdhsa.target");
	arch = strstr(target, "gfx");
	if (arch)
		g_strlcpy(summary->arch, arch, sizeof(summary->arch));
	kernels = member(&metadata.data, "amdhsa.kernels", MSGPACK_OBJECT_ARRAY).array;
	for (u32 i = 0; i < kernels.size; i++)
		g_hash_table_insert(descriptions, text_member(&kernels.ptr[i], ".symbol"),
				    &kernels.ptr[i]);
}

/* A code object that was linked from several has a note from each. */
static void read_notes(const struct elf_file *file, const Elf64_Phdr *segment,
		       GHashTable *descriptions, struct code_summary *summary)
{
	Elf_Data *notes =
		elf_getdata_rawchunk(file->elf, segment->p_offset, segment->p_filesz, ELF_T_NHDR);
	size_t next = 0, name, contents;
	GElf_Nhdr note;

	while (notes && (next = gelf_getnote(notes, next, &note, &name, &contents)))
		if (note.n_type == NOTE_AMDGPU_METADATA)
			read_metadata((char *)notes->d_buf + contents, note.n_descsz, descriptions,
				      summary);
}

static enum argument_kind argument_kind(const msgpack_object *argument)
{
	g_autofree char *kind = text_member(argument, ".value_kind");

	if (!strcmp(kind, "global_buffer"))
		return ARGUMENT_POINTER;
	if (!strcmp(kind, "by_value"))
		return ARGUMENT_VALUE;
	return g_str_has_prefix(kind, "hidden_") ? ARGUMENT_HIDDEN : ARGUMENT_OTHER;
}

/* Compilers seldom keep a name, but a hidden argument's kind says what it is. */
static void append_name(GString *names, const msgpack_object *argument)
{
	g_autofree char *name = text_member(
		argument, argument_kind(argument) == ARGUMENT_HIDDEN ? ".value_kind" : ".name");

	g_string_append_len(names, name, strlen(name) + 1);
}

static void write_kernel(FILE *output, const char *descriptor_symbol, u64 descriptor,
			 const void *contents, const char *arch, const msgpack_object *description)
{
	g_autofree char *symbol =
		g_strndup(descriptor_symbol, strlen(descriptor_symbol) - strlen(DESCRIPTOR_SUFFIX));
	g_autofree char *demangled =
		cplus_demangle_v3(symbol, DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT);
	const char *name = demangled ?: symbol;
	g_autoptr(GString) names = g_string_new(NULL);
	msgpack_object_array arguments = { 0 };
	struct table_entry entry = { .descriptor = descriptor };

	if (contents) {
		memcpy(&entry.memory, contents, sizeof(entry.memory));
		entry.registers = registers_of_descriptor(contents, arch);
	}
	if (description)
		arguments = member(description, ".args", MSGPACK_OBJECT_ARRAY).array;
	for (u32 i = 0; i < arguments.size; i++)
		append_name(names, &arguments.ptr[i]);
	entry.names_size = names->len;
	entry.symbol_size = strlen(symbol) + 1;
	entry.name_size = strlen(name) + 1;
	entry.arguments_size = arguments.size * sizeof(struct kernel_argument);
	fwrite(&entry, sizeof(entry), 1, output);
	fwrite(symbol, entry.symbol_size, 1, output);
	fwrite(name, entry.name_size, 1, output);
	for (u32 i = 0; i < arguments.size; i++) {
		struct kernel_argument argument = {
			member(&arguments.ptr[i], ".offset", MSGPACK_OBJECT_POSITIVE_INTEGER).u64,
			member(&arguments.ptr[i], ".size", MSGPACK_OBJECT_POSITIVE_INTEGER).u64,
			argument_kind(&arguments.ptr[i]),
		};

		fwrite(&argument, sizeof(argument), 1, output);
	}
	fwrite(names->str, names->len, 1, output);
}

static int parse_job(const struct job *job, int input, FILE *output)
{
	g_autoptr(GHashTable) descriptions =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct code_summary summary = { 0 };
	struct elf_file file;
	int err = elf_file_open(&file, input, EM_AMDGPU);

	if (err)
		return err;
	for (size_t i = 0; i < file.segment_count; i++) {
		const Elf64_Phdr *segment = &file.segments[i];

		if (segment->p_type == PT_NOTE)
			read_notes(&file, segment, descriptions, &summary);
		if (segment->p_type == PT_LOAD)
			summary.load_bytes =
				MAX(summary.load_bytes, segment->p_vaddr + segment->p_memsz);
	}
	fwrite(&summary, sizeof(summary), 1, output);
	for (u64 i = 0; i < file.symbol_count; i++) {
		const char *name = elf_file_export(&file, i);

		/* Symbols can share one long name, so the table can dwarf the file. */
		if (ferror(output))
			return -EFBIG;
		if (name && g_str_has_suffix(name, DESCRIPTOR_SUFFIX))
			write_kernel(output, name, file.symbols[i].st_value,
				     elf_file_at(&file, file.symbols[i].st_value,
						 KERNEL_DESCRIPTOR_BYTES),
				     summary.arch, g_hash_table_lookup(descriptions, name));
	}
	return 0;
}

int code_object_parse(struct worker *worker, const struct credentials *user, int image, u64 room,
		      struct code_summary *summary, GBytes **table)
{
	struct job job = { .run = parse_job, .user = *user, .output_max = MAX(room, 1) };
	int output = worker_run(worker, &job, image);
	g_autoptr(GBytes) result = NULL;

	if (output < 0)
		return output;
	result = map_file(output);
	close(output);
	if (!result || g_bytes_get_size(result) < sizeof(*summary))
		return -EPROTO;
	memcpy(summary, g_bytes_get_data(result, NULL), sizeof(*summary));
	summary->arch[sizeof(summary->arch) - 1] = '\0';
	*table = g_bytes_new_from_bytes(result, sizeof(*summary),
					g_bytes_get_size(result) - sizeof(*summary));
	if (g_bytes_get_size(*table) < MAPPED_TABLE_MIN) {
		g_autoptr(GBytes) mapped = *table;

		*table = g_bytes_new(g_bytes_get_data(mapped, NULL), g_bytes_get_size(mapped));
	}
	return 0;
}

bool kernel_table_next(GBytes *table, u64 *position, struct record_kernel *kernel)
{
	size_t size;
	const char *at = g_bytes_get_data(table, &size);
	struct table_entry entry;
	u64 length;

	if (size - *position < sizeof(entry))
		return false;
	memcpy(&entry, at + *position, sizeof(entry));
	length = sizeof(entry) + (u64)entry.symbol_size + entry.name_size + entry.arguments_size +
		 entry.names_size;
	if (length > size - *position || !entry.symbol_size || !entry.name_size)
		return false;
	kernel->descriptor = entry.descriptor;
	kernel->registers = entry.registers;
	kernel->symbol = at + *position + sizeof(entry);
	kernel->name = kernel->symbol + entry.symbol_size;
	kernel->arguments = (struct blob){ kernel->name + entry.name_size, entry.arguments_size };
	kernel->argument_names =
		(struct blob){ at + *position + length - entry.names_size, entry.names_size };
	*position += length;
	return !kernel->symbol[entry.symbol_size - 1] && !kernel->name[entry.name_size - 1];
}

struct kernel_memory kernel_table_memory(GBytes *table, u64 position)
{
	struct table_entry entry;

	memcpy(&entry, (const char *)g_bytes_get_data(table, NULL) + position, sizeof(entry));
	return entry.memory;
}
