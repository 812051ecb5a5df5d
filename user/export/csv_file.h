/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* One CSV file of a directory. Its errors go to the directory too. */
#ifndef GPUTRACE_EXPORT_CSV_FILE_H
#define GPUTRACE_EXPORT_CSV_FILE_H

#include "export/outdir.h"
#include "export/outfile.h"

struct csv_file {
	struct outdir *directory;
	const char *name;
	bool is_open;
	struct outfile output;
};

/* @columns has their names, with commas between. An error leaves nothing to close. */
int csv_file_open(struct csv_file *file, struct outdir *directory, const char *name,
		  const char *columns);
void csv_file_close(struct csv_file *file);

/* Where to put the cells of a row */
static inline u8 *csv_file_start_row(struct csv_file *file)
{
	return outfile_reserve(&file->output);
}

void csv_file_end_row(struct csv_file *file, u8 *end);

/*
 * Adds @columns before the last one, whose cells must hold no comma. Each row so far gets the same
 * @cells in them, which end with a comma. After an error, write no more rows.
 */
int csv_file_widen(struct csv_file *file, const char *columns, const char *cells);

#endif
