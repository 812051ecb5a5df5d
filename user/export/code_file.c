// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "export/code.h"

char *code_file_path(const char *directory, const struct code_entry *entry)
{
	g_autofree char *name = g_strconcat(entry->sha256, ".hsaco", NULL);

	return g_build_filename(directory, name, NULL);
}

static bool file_holds(const char *path, const u8 *bytes, size_t size)
{
	g_autofree char *contents = NULL;
	struct stat file;
	size_t length;

	return !stat(path, &file) && S_ISREG(file.st_mode) && (size_t)file.st_size == size &&
	       g_file_get_contents(path, &contents, &length, NULL) && length == size &&
	       !memcmp(contents, bytes, size);
}

int code_file_write(const char *path, mode_t mode, const u8 *bytes, size_t size)
{
	struct outfile output;
	struct stat file;
	int err;

	if (!lstat(path, &file))
		return file_holds(path, bytes, size) ? 0 : -EEXIST;
	err = outfile_open(&output, path, mode);
	if (err)
		return err;
	for (size_t at = 0; at < size; at += OUTFILE_FLUSH_SIZE)
		output.end = mempcpy(outfile_reserve(&output), bytes + at,
				     MIN(size - at, OUTFILE_FLUSH_SIZE));
	return outfile_commit(&output) ?: 1;
}
