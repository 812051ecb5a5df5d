// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <glib.h>
#include <fcntl.h>
#include <unistd.h>

#include "trace/flight.h"
#include "trace/output.h"
#include "util/proc.h"

struct output {
	struct trace_options options;
	struct flight *flight;	 /* if there is a limit */
	struct trace_file *file; /* that takes the frames */
	struct trace_file
		*waiting; /* an output that cannot be rewritten, and gets @file at the end */
	bool durable;	  /* it holds something that a crash of the host must not undo */
};

static bool can_take_frames(const struct output *output)
{
	return !output->options.keep || output->options.replace;
}

/* Leaves it in @waiting. */
static int create(struct output *output)
{
	int fd = output->options.create(output->options.context);

	if (fd < 0)
		return fd;
	output->waiting = trace_file_new(fd);
	output->waiting->may_spill = output->options.outlasts_disk;
	return 0;
}

static int open_file(struct output *output)
{
	int err = output->options.only_on_fault ? 0 : create(output);

	if (err && !output->options.outlasts_disk)
		return err;
	output->file = output->waiting && can_take_frames(output) ?
			       g_steal_pointer(&output->waiting) :
			       trace_file_in_memory();
	return output->file ? 0 : -errno;
}

int output_open(const struct trace_options *options, struct output **result)
{
	struct output *output = g_new0(struct output, 1);
	int err;

	output->options = *options;
	err = open_file(output);
	if (err) {
		output_close(output);
		return err;
	}
	if (options->keep)
		output->flight = flight_new(options->keep);
	*result = output;
	return 0;
}

int output_close(struct output *output)
{
	int waiting = output->waiting ? trace_file_close(output->waiting) : 0;
	int file = output->file ? trace_file_close(output->file) : 0;

	if (output->flight)
		flight_free(output->flight);
	g_free(output);
	return waiting ?: file;
}

int output_begin(struct output *output)
{
	return trace_file_begin(output->file);
}

/* The file that is to take the output's place, or NULL, having set errno. */
static struct trace_file *successor(struct output *output)
{
	int fd = output->options.replace(output->options.context, -1);

	errno = -fd;
	return fd < 0 ? NULL : trace_file_new(fd);
}

/* Makes @fresh the file that takes the frames, unless filling it gave @err. */
static int change_to(struct output *output, struct trace_file *fresh, int err)
{
	const struct trace_options *options = &output->options;

	if (!err && !fresh->in_memory && output->durable)
		err = trace_file_spill(fresh, trace_file_sync(fresh));
	if (!err && !fresh->in_memory)
		err = trace_file_spill(fresh, options->replace(options->context, fresh->fd));
	if (err < 0) {
		trace_file_close(fresh);
		return err;
	}
	trace_file_close(output->file);
	output->file = fresh;
	fresh->may_spill = options->outlasts_disk;
	return 0;
}

/* The old file stays whole, under its name, until the new one is. */
static int compact(struct output *output)
{
	struct trace_file *fresh = output->file->in_memory ? NULL : successor(output);

	if (output->file->in_memory || (!fresh && output->options.outlasts_disk))
		fresh = trace_file_in_memory();
	if (!fresh)
		return -errno;
	fresh->may_spill = output->options.outlasts_disk;
	return change_to(output, fresh, flight_compact(output->flight, output->file, fresh));
}

static void return_to_disk(struct output *output)
{
	struct trace_file *fresh = successor(output);
	int err = fresh ? trace_file_copy(fresh, output->file) : 0;

	/* Half a copy would only keep the disk full. */
	if (err && ftruncate(fresh->fd, 0))
		err = -errno;
	if (fresh)
		change_to(output, fresh, err);
}

int output_tend(struct output *output, u64 expiry)
{
	int err = expiry && flight_expire(output->flight, expiry) ? compact(output) : 0;

	if (!err && output->file->in_memory && output->options.outlasts_disk)
		return_to_disk(output);
	return err;
}

int output_reopen(const struct output *output)
{
	g_autofree char *path = proc_fd_path(output->file->fd);
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

static int write_within_limit(struct output *output, const struct frame_header *header,
			      const u8 *raw, bool notice)
{
	int err = 0;

	if (header->kind == FRAME_END)
		return flight_end(output->flight, output->file, header);
	switch (flight_admit(output->flight, output->file, header, raw)) {
	case FLIGHT_LEAVE_OUT:
		return 0;
	case FLIGHT_COMPACT:
		err = compact(output);
		/* State has reached the new file through the ledger. */
		if (header->kind == FRAME_STATE)
			return err;
		break;
	case FLIGHT_APPEND:
		break;
	}
	return err ?: flight_append(output->flight, output->file, header, raw, notice);
}

int output_write(struct output *output, const struct frame_header *header, const u8 *raw,
		 bool notice)
{
	int err = output->flight ? write_within_limit(output, header, raw, notice) :
				   trace_file_append(output->file, header, raw, notice);

	if (!err && header->kind == FRAME_END && output->waiting)
		err = trace_file_copy(output->waiting, output->file);
	return err;
}

int output_save(struct output *output)
{
	int err;

	if (output_exists(output) || !output->options.only_on_fault)
		return 0;
	err = create(output);
	if (err || !can_take_frames(output))
		return err;
	err = trace_file_copy(output->waiting, output->file);
	trace_file_close(output->file);
	output->file = g_steal_pointer(&output->waiting);
	return err;
}

int output_sync(struct output *output)
{
	output->durable = true;
	if (output->file->in_memory)
		return 0;
	return trace_file_spill(output->file, trace_file_sync(output->file));
}

bool output_exists(const struct output *output)
{
	return !output->file->in_memory || output->waiting;
}

u64 output_size(const struct output *output)
{
	return output_exists(output) ? output->file->size : 0;
}
