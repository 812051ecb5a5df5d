// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "util/io.h"

int write_all(int fd, const void *data, size_t size)
{
	const u8 *at = data;

	while (size) {
		ssize_t written = write(fd, at, size);

		if (written > 0) {
			at += written;
			size -= written;
		} else if (!written) {
			return -ENOSPC;
		} else if (errno == EAGAIN) {
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		} else if (errno != EINTR) {
			return -errno;
		}
	}
	return 0;
}

static ssize_t read_some(int fd, void *buffer, size_t size)
{
	ssize_t length = TEMP_FAILURE_RETRY(read(fd, buffer, size));

	return length < 0 ? -errno : length;
}

int input_open(struct input *input, int fd)
{
	ssize_t length = 1;

	*input = (struct input){ .fd = fd };
	while (length > 0 && input->head_size < sizeof(input->head)) {
		length = read_some(fd, input->head + input->head_size,
				   sizeof(input->head) - input->head_size);
		if (length < 0)
			return length;
		input->head_size += length;
	}
	return 0;
}

ssize_t input_read(struct input *input, void *buffer, size_t size)
{
	size_t left = input->head_size - input->head_used;

	if (!left)
		return read_some(input->fd, buffer, size);
	if (size > left)
		size = left;
	memcpy(buffer, input->head + input->head_used, size);
	input->head_used += size;
	return size;
}

bool file_starts_with(const char *path, const char *text)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct input input;
	int err = input_open(&input, fd);

	close(fd);
	return !err && input.head_size >= strlen(text) && !memcmp(input.head, text, strlen(text));
}
