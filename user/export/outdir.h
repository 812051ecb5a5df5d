/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* An output of several files, none of which gets its name until all are whole. */
#ifndef GPUTRACE_EXPORT_OUTDIR_H
#define GPUTRACE_EXPORT_OUTDIR_H

#include <stdbool.h>
#include <sys/types.h>

struct outdir {
	char *path;
	char *staging; /* a hidden directory in which they are made */
	mode_t mode;   /* of each file */
	bool existed;
	pid_t janitor;
	int janitor_socket;
	int error; /* the first; whoever writes a file puts theirs here */
};

int outdir_open(struct outdir *output, const char *path, mode_t mode);

/* Where to make that file now. It makes the directories in @name. Free it with g_free(). */
char *outdir_path(struct outdir *output, const char *name);
/* For a file that is made at one go */
void outdir_write(struct outdir *output, const char *name, const void *data, size_t size);

/*
 * Either ends the use of @output. What a directory already held stays, but for that which has one
 * of the new names, or of those in @obsolete, which ends with NULL.
 */
int outdir_commit(struct outdir *output, const char *const *obsolete);
void outdir_discard(struct outdir *output);

#endif
