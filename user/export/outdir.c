// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <ftw.h>
#include <glib.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "export/outdir.h"
#include "util/helper.h"
#include "util/io.h"

#define OPEN_DIRECTORIES_MAX 8

static mode_t directory_mode(const struct outdir *output)
{
	return output->mode | (output->mode & 0444) >> 2;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	return remove(path);
}

static void remove_tree(const char *path)
{
	nftw(path, remove_entry, OPEN_DIRECTORIES_MAX, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

/* For the janitor, which is forked */
static const char *staging_to_clear;

static int clear_when_orphaned(int socket, int unused)
{
	char nothing;

	if (!read(socket, &nothing, sizeof(nothing)))
		remove_tree(staging_to_clear);
	return 0;
}

static int is_unnumbered(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	return walk->level && path[walk->base + strspn(path + walk->base, "0123456789_-")];
}

static bool could_be_ours(const char *path, mode_t mode, const char *signature)
{
	if (S_ISDIR(mode))
		return !nftw(path, is_unnumbered, OPEN_DIRECTORIES_MAX, FTW_PHYS);
	return S_ISREG(mode) && file_starts_with(path, signature);
}

char *outdir_find_stranger(const char *path, const char *const *names, const char *signature)
{
	for (; *names; names++) {
		g_autofree char *old = g_build_filename(path, *names, NULL);
		struct stat status;

		if (lstat(old, &status))
			continue;
		if (!could_be_ours(old, status.st_mode, signature))
			return g_steal_pointer(&old);
	}
	return NULL;
}

/* The kernel resolves the rest: beyond a symbolic link, ".." is not what it seems. */
static char *without_final_slashes(const char *path)
{
	size_t length = strlen(path);

	while (length > 1 && path[length - 1] == '/')
		length--;
	return g_strndup(path, length);
}

int outdir_open(struct outdir *output, const char *path, mode_t mode)
{
	g_autofree char *whole = without_final_slashes(path);
	g_autofree char *parent = g_path_get_dirname(whole);
	struct stat status;
	int err = stat(whole, &status) ? -errno : S_ISDIR(status.st_mode) ? 0 : -ENOTDIR;

	if (err && (err != -ENOENT || !lstat(whole, &status)))
		return err;
	*output = (struct outdir){ .mode = mode, .existed = !err };
	output->staging =
		g_build_filename(output->existed ? whole : parent, ".gputrace-XXXXXX", NULL);
	if (!g_mkdtemp_full(output->staging, directory_mode(output))) {
		err = -errno;
		g_free(output->staging);
		return err;
	}
	staging_to_clear = output->staging;
	output->janitor =
		helper_start("gputrace-tidy", clear_when_orphaned, -1, &output->janitor_socket);
	output->path = g_steal_pointer(&whole);
	return 0;
}

char *outdir_path(struct outdir *output, const char *name)
{
	char *path = g_build_filename(output->staging, name, NULL);
	g_autofree char *directory = g_path_get_dirname(path);

	if (g_mkdir_with_parents(directory, directory_mode(output)))
		output->error = output->error ?: -errno;
	return path;
}

static int move(const char *from, const char *to, const char *name)
{
	g_autofree char *old = g_build_filename(from, name, NULL);
	g_autofree char *new = g_build_filename(to, name, NULL);

	return rename(old, new) && errno != ENOENT ? -errno : 0;
}

/* Removing takes long, so the old files only step aside, and go with the staging directory. */
static int move_in(const struct outdir *output, const char *const *names)
{
	g_autofree char *aside = g_build_filename(output->staging, ".old", NULL);
	int err = mkdir(aside, 0700) ? -errno : 0;
	sigset_t all, before;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, &before);
	for (; !err && *names; names++)
		err = move(output->path, aside, *names) ?:
							  move(output->staging, output->path, *names);
	sigprocmask(SIG_SETMASK, &before, NULL);
	return err;
}

int outdir_commit(struct outdir *output, const char *const *names)
{
	int err = output->error;

	if (!err && output->existed)
		err = move_in(output, names);
	else if (!err && rename(output->staging, output->path))
		err = -errno;
	outdir_discard(output);
	return err;
}

void outdir_discard(struct outdir *output)
{
	remove_tree(output->staging);
	if (output->janitor > 0)
		helper_stop(output->janitor, output->janitor_socket);
	g_free(output->staging);
	g_free(output->path);
}
