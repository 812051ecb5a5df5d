// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "symbols/source.h"
#include "symbols/unwind.h"
#include "symbols/unwind_job.h"

/* The recorder keeps a copy of them until they are written. */
#define ANSWERS_BYTES_MAX (64 * MiB)

static void write_padded(FILE *file, const void *data, size_t size)
{
	static const u64 zero;

	fwrite(data, 1, size, file);
	fwrite(&zero, 1, padded_size(size) - size, file);
}

static int write_question(FILE *file, const struct unwind_request *request, bool reads_dwarf)
{
	struct unwind_question question = { request->mapping_count, request->sample_count,
					    reads_dwarf };

	write_padded(file, &question, sizeof(question));
	for (u32 i = 0; i < request->mapping_count; i++) {
		const struct code_mapping *mapping = &request->mappings[i];
		struct packed_mapping packed = { mapping->start, mapping->end, mapping->offset,
						 mapping->inode };

		write_padded(file, &packed, sizeof(packed));
		write_padded(file, mapping->path, strlen(mapping->path) + 1);
	}
	for (u32 i = 0; i < request->sample_count; i++)
		write_padded(file, request->samples[i],
			     sizeof(struct stack_sample) + request->samples[i]->size);
	return fflush(file) || ferror(file) ? -EIO : 0;
}

/* Returns the job's output. */
static int ask(struct worker *worker, const struct unwind_request *request, bool reads_dwarf)
{
	struct job job = { .run = unwind_job,
			   .user = *request->user,
			   .input_is_root = true,
			   .wants_own_maps = true,
			   .output_max = ANSWERS_BYTES_MAX };
	int fd = memfd_create("gputrace-stacks", MFD_CLOEXEC), result;
	FILE *question;

	if (fd < 0)
		return -errno;
	question = fdopen(fd, "w");
	if (!question) {
		close(fd);
		return -ENOMEM;
	}
	result = write_question(question, request, reads_dwarf) ?:
			 worker_run_attached(worker, &job, request->root, fd);
	fclose(question);
	return result;
}

static bool frames_are_sound(struct blob frames)
{
	struct stack_frame frame;

	for (int depth = 0; depth < STACK_DEPTH_MAX && stack_frame_unpack(&frames, &frame); depth++)
		if (strlen(frame.function) > FUNCTION_BYTES_MAX ||
		    strlen(frame.file) > PATH_BYTES_MAX || strlen(frame.module) > PATH_BYTES_MAX)
			return false;
	return !frames.size;
}

bool unwind_answer_take(struct blob *output, struct record_stack *stack)
{
	const char *bytes = output->data;
	struct unwind_answer answer;
	u64 size;

	if (output->size < sizeof(answer))
		return false;
	memcpy(&answer, bytes, sizeof(answer));
	size = sizeof(answer) + (u64)answer.entry_size + answer.frames_size;
	if (size > output->size || !answer.entry_size || answer.entry_size > ENTRY_BYTES_MAX + 1)
		return false;
	stack->truncated = !!answer.truncated;
	stack->entry = bytes + sizeof(answer);
	stack->frames = (struct blob){ stack->entry + answer.entry_size, answer.frames_size };
	*output = (struct blob){ bytes + size, output->size - size };
	return !stack->entry[answer.entry_size - 1] && frames_are_sound(stack->frames);
}

int unwind_stacks(struct worker *worker, const struct unwind_request *request,
		  void (*found)(void *context, const struct record_stack *stack), void *context)
{
	g_autoptr(GBytes) output = NULL;
	struct blob answers;
	int fd = ask(worker, request, true);

	/* Debug information that is damaged or huge should cost only the lines. */
	if (fd == -ENOTRECOVERABLE || fd == -EFBIG || fd == -ETIMEDOUT)
		fd = ask(worker, request, false);
	if (fd < 0)
		return fd;
	output = map_file(fd);
	close(fd);
	if (!output || g_bytes_get_size(output) > UINT32_MAX)
		return -EPROTO;
	answers = (struct blob){ g_bytes_get_data(output, NULL), g_bytes_get_size(output) };
	for (u32 i = 0; i < request->sample_count; i++) {
		struct record_stack stack = { .stack = request->samples[i]->stack };

		if (!unwind_answer_take(&answers, &stack))
			return -EPROTO;
		found(context, &stack);
	}
	return 0;
}
