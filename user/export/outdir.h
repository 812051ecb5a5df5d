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

/*
 * The first thing under one of @names in @path that we cannot have made, or NULL. Our files start
 * with @signature, and our directories have only numbered entries. Free it with g_free().
 */
char *outdir_find_stranger(const char *path, const char *const *names, const char *signature);

int outdir_open(struct outdir *output, const char *path, mode_t mode);

/* Where to make that file now. It makes the directories in @name. Free it with g_free(). */
char *outdir_path(struct outdir *output, const char *name);

/*
 * Either ends the use of @output. What a directory already held stays, unless it is among @names,
 * which has all that such an output may hold, and then NULL.
 */
int outdir_commit(struct outdir *output, const char *const *names);
void outdir_discard(struct outdir *output);

#endif
