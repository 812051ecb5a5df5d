/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A target's files are hostile input to a root process. So each is opened and parsed by a job: a
 * new process with the target's user, limits on its resources, and a deadline. A job's result is
 * no more trustworthy than its input.
 */
#ifndef GPUTRACE_SYMBOLS_WORKER_H
#define GPUTRACE_SYMBOLS_WORKER_H

#include <glib.h>
#include <limits.h>
#include <stdio.h>
#include <sys/types.h>

#include "types.h"

#define GROUPS_MAX 1024

struct credentials {
	u32 uid;
	u32 gid;
	u32 capabilities;
	u32 group_count;
	u32 groups[GROUPS_MAX];
};

struct job {
	int (*run)(const struct job *job, int input, FILE *output);
	struct credentials user;
	bool input_is_root; /* the job sees that directory as / */
	bool wants_own_maps;
	u64 output_max; /* 0 for the usual limit */
	/* Descriptors that the worker fills in */
	int attachment;
	int own_maps; /* the job's /proc/self/maps, which another root would hide */
	u64 offset;
	u64 bytes;
	char path[PATH_MAX];
};

struct worker;

/* Jobs are forked from the process as it is now, so call this before it holds any secret. */
int worker_start(struct worker **worker);
void worker_stop(struct worker *worker);
/* The parent of every job. */
pid_t worker_pid(const struct worker *worker);

/* Returns a sealed file of what the job wrote. */
int worker_run(struct worker *worker, const struct job *job, int input);
/* The same with a second input. */
int worker_run_attached(struct worker *worker, const struct job *job, int input, int attachment);
/* For a job that writes exactly @size bytes. */
int worker_ask(struct worker *worker, const struct job *job, int input, void *answer, size_t size);

/* The contents of @fd, which may then be closed, or NULL. */
GBytes *map_file(int fd);

#endif
