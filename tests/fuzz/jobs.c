// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Runs the worker's jobs in this process, where the fuzzer sees their branches. The linker's --wrap
 * leads here. A job leaves its clean-up to the end of its process, so this does that too.
 */
#include <errno.h>
#include <libelf.h>
#include <msgpack.h>
#include <unistd.h>

#include "fuzz/fuzz.h"
#include "symbols/worker.h"

typeof(worker_run) __wrap_worker_run;
typeof(worker_ask) __wrap_worker_ask;
typeof(elf_begin) __wrap_elf_begin;
typeof(msgpack_unpack_next) __wrap_msgpack_unpack_next, __real_msgpack_unpack_next;

struct leftover {
	GDestroyNotify release;
	void *item;
};

static GArray *leftovers;
static int job_input;

static void *leave(GDestroyNotify release, void *item)
{
	g_array_append_vals(leftovers, &(struct leftover){ release, item }, 1);
	return item;
}

static void end_elf(void *elf)
{
	elf_end(elf);
}

static void close_file(void *fd)
{
	close(GPOINTER_TO_INT(fd));
}

static void free_zone(void *zone)
{
	msgpack_zone_free(zone);
}

/* On the heap, since the sanitizer does not know where a mapped file ends. */
Elf *__wrap_elf_begin(int fd, Elf_Cmd command, Elf *parent)
{
	size_t size = lseek(fd, 0, SEEK_END);
	char *bytes = leave(g_free, g_malloc(size));

	g_assert_cmpint(pread(fd, bytes, size, 0), ==, size);
	if (fd != job_input)
		leave(close_file, GINT_TO_POINTER(fd));
	return leave(end_elf, elf_memory(bytes, size));
}

msgpack_unpack_return __wrap_msgpack_unpack_next(msgpack_unpacked *result, const char *data,
						 size_t size, size_t *offset)
{
	msgpack_unpack_return status = __real_msgpack_unpack_next(result, data, size, offset);

	leave(free_zone, msgpack_unpacked_release_zone(result));
	return status;
}

static int perform(const struct job *job, int input, FILE *output)
{
	int err;

	job_input = input;
	leftovers = g_array_new(false, false, sizeof(struct leftover));
	err = job->run(job, input, output);
	for (u32 i = leftovers->len; i--;) {
		struct leftover *leftover = &g_array_index(leftovers, struct leftover, i);

		leftover->release(leftover->item);
	}
	g_array_unref(leftovers);
	return err;
}

int __wrap_worker_run(struct worker *worker, const struct job *job, int input)
{
	FILE *output;
	int result;

	/* An input must not get to name this machine's files. */
	if (job->input_is_root)
		return -ENOENT;
	output = fdopen(file_of((struct blob){ "", 0 }), "w");
	result = perform(job, input, output) ?: dup(fileno(output));
	fclose(output);
	return result;
}

int __wrap_worker_ask(struct worker *worker, const struct job *job, int input, void *answer,
		      size_t size)
{
	int output = __wrap_worker_run(worker, job, input);

	if (output < 0)
		return output;
	g_assert_cmpint(pread(output, answer, size, 0), ==, size);
	close(output);
	return 0;
}
