// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <glib.h>
#include <stdio.h>

#include "export/csv_cell.h"
#include "export/csv_file.h"

static int note_error(struct csv_file *file, int err)
{
	file->directory->error = file->directory->error ?: err;
	return file->directory->error;
}

static int open_output(struct csv_file *file)
{
	g_autofree char *path = outdir_path(file->directory, file->name);
	int err =
		file->directory->error ?: outfile_open(&file->output, path, file->directory->mode);

	file->is_open = !err;
	return note_error(file, err);
}

static u8 *put_columns(u8 *at, const char *columns)
{
	g_auto(GStrv) names = g_strsplit(columns, ",", 0);

	for (char **name = names; *name; name++)
		at = csv_put_plain(at, *name);
	return at;
}

int csv_file_open(struct csv_file *file, struct outdir *directory, const char *name,
		  const char *columns)
{
	int err;

	*file = (struct csv_file){ .directory = directory, .name = name };
	err = open_output(file);
	if (!err)
		csv_file_end_row(file, put_columns(csv_file_start_row(file), columns));
	return err;
}

void csv_file_close(struct csv_file *file)
{
	if (!file->is_open)
		return;
	file->is_open = false;
	if (file->directory->error)
		outfile_discard(&file->output);
	else
		note_error(file, outfile_commit(&file->output));
}

void csv_file_end_row(struct csv_file *file, u8 *end)
{
	end[-1] = '\n';
	file->output.end = end;
	if (file->output.error)
		note_error(file, file->output.error);
}

static bool has_odd_quotes(const char *line)
{
	bool odd = false;

	for (; (line = strchr(line, '"')); line++)
		odd = !odd;
	return odd;
}

static int copy_widened(struct csv_file *file, FILE *narrow, const char *columns, const char *cells)
{
	bool in_cell = false, is_header = true;
	char *line = NULL;
	size_t room = 0;

	while (!file->output.error && getline(&line, &room, narrow) > 0) {
		const char *comma = strrchr(line, ','), *rest = line;
		u8 *at = outfile_reserve(&file->output);

		in_cell ^= has_odd_quotes(line);
		if (!in_cell && comma) {
			rest = comma + 1;
			at = mempcpy(at, line, rest - line);
			at = is_header ? put_columns(at, columns) :
					 mempcpy(at, cells, strlen(cells));
			is_header = false;
		}
		file->output.end = mempcpy(at, rest, strlen(rest));
	}
	free(line);
	return file->output.error ?: feof(narrow) ? 0 : -EIO;
}

int csv_file_widen(struct csv_file *file, const char *columns, const char *cells)
{
	g_autofree char *path = outdir_path(file->directory, file->name);
	FILE *narrow;
	int err;

	csv_file_close(file);
	narrow = fopen(path, "re");
	if (!narrow)
		return note_error(file, -errno);
	err = open_output(file) ?: copy_widened(file, narrow, columns, cells);
	fclose(narrow);
	return note_error(file, err);
}
