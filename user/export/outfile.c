// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "export/outfile.h"
#include "util/io.h"
#include "util/proc.h"

static char *temporary_name(const char *path, const char *suffix)
{
	g_autofree char *directory = g_path_get_dirname(path);

	return g_strdup_printf("%s/.gputrace-%s", directory, suffix);
}

/* A file with no name leaves nothing behind, however we die. Not every file system has them. */
static int open_temporary(struct outfile *output)
{
	g_autofree char *directory = g_path_get_dirname(output->path);
	int fd = -1;

	if (!access("/proc/self/fd", X_OK))
		fd = open(directory, O_TMPFILE | O_WRONLY | O_CLOEXEC, output->mode);
	if (fd >= 0)
		return fd;
	output->temporary = temporary_name(output->path, "XXXXXX");
	fd = g_mkstemp_full(output->temporary, O_WRONLY | O_CLOEXEC, output->mode);
	return fd < 0 ? -errno : fd;
}

static bool is_standard_output(const struct stat *file)
{
	struct stat standard;

	return !fstat(STDOUT_FILENO, &standard) && standard.st_dev == file->st_dev &&
	       standard.st_ino == file->st_ino;
}

static int open_file(struct outfile *output, const char *path)
{
	struct stat file;
	bool exists = !stat(path, &file);
	int fd;

	if (!exists && errno != ENOENT)
		return -errno;
	if (!strcmp(path, "-") || (exists && is_standard_output(&file))) {
		fd = dup(STDOUT_FILENO);
	} else if (exists && !S_ISREG(file.st_mode)) {
		fd = open(path, O_WRONLY | O_CLOEXEC);
	} else {
		output->mode &= exists ? file.st_mode : output->mode;
		/* Replace what a symbolic link points to, not the link. */
		output->path = exists ? realpath(path, NULL) : g_strdup(path);
		return output->path ? open_temporary(output) : -errno;
	}
	return fd < 0 ? -errno : fd;
}

static void release(struct outfile *output)
{
	g_free(output->path);
	g_free(output->temporary);
	g_free(output->buffer);
}

int outfile_open(struct outfile *output, const char *path, mode_t mode)
{
	*output = (struct outfile){ .mode = mode };
	output->fd = open_file(output, path);
	if (output->fd < 0) {
		release(output);
		return output->fd;
	}
	output->buffer = output->end = g_malloc(OUTFILE_FLUSH_SIZE + OUTFILE_RESERVE_MAX);
	return 0;
}

void outfile_flush(struct outfile *output)
{
	if (!output->error)
		output->error = write_all(output->fd, output->buffer, output->end - output->buffer);
	output->flushed += output->end - output->buffer;
	output->end = output->buffer;
}

/* linkat() replaces nothing, so the file gets a name of its own first. */
static int name_temporary(struct outfile *output)
{
	g_autofree char *self = proc_fd_path(output->fd);
	g_autofree char *unique = g_uuid_string_random();
	g_autofree char *name = temporary_name(output->path, unique);

	if (linkat(AT_FDCWD, self, AT_FDCWD, name, AT_SYMLINK_FOLLOW))
		return -errno;
	output->temporary = g_steal_pointer(&name);
	return 0;
}

int outfile_commit(struct outfile *output)
{
	int err;

	outfile_flush(output);
	err = output->error;
	if (!err && output->path && !output->temporary)
		err = name_temporary(output);
	if (close(output->fd) && !err)
		err = -errno;
	if (!err && output->path && rename(output->temporary, output->path))
		err = -errno;
	if (err && output->temporary)
		unlink(output->temporary);
	release(output);
	return err;
}

void outfile_discard(struct outfile *output)
{
	output->error = -ECANCELED;
	outfile_commit(output);
}
