// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* --replace-code. The recorder hashes and checks each code object, and answers with a file. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/parts.h"
#include "util/parcel.h"

/* It may have gigabytes to hash. */
#define PATIENCE_MS 120000

#define EXTENSION_LOADER 0x201
/* Of hsa_ven_amd_loader_code_object_reader_create_from_file_with_offset_size() in its table */
#define PART_READER_SLOT 5

static u32 (*next_from_memory)(const void *code, size_t bytes, u64 *reader);
static u32 (*next_from_file)(int file, u64 *reader);
static u32 (*next_from_part)(int file, size_t offset, size_t bytes, u64 *reader);
static u32 (*next_deserialize)(const void *code, size_t bytes, const char *options, u64 *object);
static u32 (*next_get_table)(u16 extension, u16 major, size_t bytes, void **table);

/* Returns a file to load instead, -ENOENT for the original, or why neither may be loaded. */
static int ask(const void *code, size_t bytes)
{
	struct agent_message question = { .purpose = AGENT_CODE, .code = { (size_t)code, bytes } };
	int connection = is_recording() ? link_send(question, NULL, 0) : -EPIPE;
	int answer = 0, file = -1;
	bool answered =
		connection >= 0 && !link_await(connection, PATIENCE_MS) &&
		parcel_receive(connection, &answer, sizeof(answer), &file, 1) == sizeof(answer);

	if (connection >= 0)
		close(connection);
	if (answered)
		return answer ?: file >= 0 ? file : -EMFILE;
	fputs("gputrace: warning: the recorder does not answer, so a code object is loaded as it is\n",
	      stderr);
	return -ENOENT;
}

/* @bytes 0 means the whole file. */
static int ask_of_file(int file, size_t offset, size_t bytes)
{
	struct stat status;
	char *contents;
	int answer;

	/* The runtime could not load it either. */
	if (fstat(file, &status) || offset >= (size_t)status.st_size)
		return -EINVAL;
	contents = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
	if (contents == MAP_FAILED)
		return -ENOMEM;
	answer = ask(contents + offset, bytes ?: status.st_size - offset);
	munmap(contents, status.st_size);
	return answer;
}

static u32 read_replacement(int file, u64 *reader)
{
	u32 status;

	if (file < 0)
		return STATUS_INVALID_CODE_OBJECT;
	status = next_from_file(file, reader);
	close(file);
	return status;
}

static u32 from_memory(const void *code, size_t bytes, u64 *reader)
{
	int file = code && bytes ? ask(code, bytes) : -ENOENT;

	return file == -ENOENT ? next_from_memory(code, bytes, reader) :
				 read_replacement(file, reader);
}

static u32 from_file(int original, u64 *reader)
{
	int file = ask_of_file(original, 0, 0);

	return file == -ENOENT ? next_from_file(original, reader) : read_replacement(file, reader);
}

static u32 from_part(int original, size_t offset, size_t bytes, u64 *reader)
{
	int file = ask_of_file(original, offset, bytes);

	return file == -ENOENT ? next_from_part(original, offset, bytes, reader) :
				 read_replacement(file, reader);
}

/* This one takes a copy. */
static u32 deserialize(const void *code, size_t bytes, const char *options, u64 *object)
{
	int file = code && bytes ? ask(code, bytes) : -ENOENT;
	u32 status = STATUS_INVALID_CODE_OBJECT;
	off_t size;

	if (file < 0)
		return file == -ENOENT ? next_deserialize(code, bytes, options, object) : status;
	size = lseek(file, 0, SEEK_END);
	code = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
	close(file);
	if (code == MAP_FAILED)
		return status;
	status = next_deserialize(code, size, options, object);
	munmap((void *)code, size);
	return status;
}

static u32 get_table(u16 extension, u16 major, size_t bytes, void **table)
{
	u32 status = next_get_table(extension, major, bytes, table);

	if (!status && extension == EXTENSION_LOADER && major == 1 &&
	    bytes / sizeof(*table) > PART_READER_SLOT) {
		next_from_part = table[PART_READER_SLOT];
		table[PART_READER_SLOT] = from_part;
	}
	return status;
}

void replacements_install(void)
{
	static const char loss[] = "code that is loaded through it cannot be replaced";

	if (runtime_wrap("hsa_code_object_reader_create_from_file", from_file, &next_from_file,
			 "no code can be replaced"))
		return;
	runtime_wrap("hsa_code_object_reader_create_from_memory", from_memory, &next_from_memory,
		     loss);
	runtime_wrap("hsa_code_object_deserialize", deserialize, &next_deserialize, loss);
	runtime_wrap("hsa_system_get_major_extension_table", get_table, &next_get_table, loss);
}
