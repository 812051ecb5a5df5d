/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef GPUTRACE_UTIL_IO_H
#define GPUTRACE_UTIL_IO_H

#include <sys/types.h>

#include "types.h"

/* Writes everything, waiting even if @fd does not block. */
int write_all(int fd, const void *data, size_t size);

/* A file or pipe whose start can be looked at before choosing who reads it. */
struct input {
	int fd;
	size_t head_size;
	size_t head_used;
	u8 head[512];
};

/* Fills the head, as far as the file goes. @fd stays the caller's to close. */
int input_open(struct input *input, int fd);
/* Reads from the very start. Returns a length, 0 at the end, or an error. */
ssize_t input_read(struct input *input, void *buffer, size_t size);

/* For a regular file. False if it cannot be read. */
bool file_starts_with(const char *path, const char *text);

#endif
