/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The command of `record -- COMMAND`. */
#ifndef GPUTRACE_CAPTURE_LAUNCH_H
#define GPUTRACE_CAPTURE_LAUNCH_H

#include <stdbool.h>
#include <sys/types.h>

/* As a shell has them. */
#define STATUS_CANNOT_RUN 126
#define STATUS_NOT_FOUND  127

struct launch {
	pid_t pid;
	int gate;
	bool ended;
	int wait_status;
};

/* Refuses a mistyped command, before its empty trace can displace a good one. */
int launch_check(char *name);
/* Forks at once, so the command inherits nothing that the recorder changes in itself. */
int launch_prepare(struct launch *launch, char **command);
/* @variables are added to its environment. They may be NULL. */
void launch_release(struct launch *launch, char **variables);
/* Whether it has ended. One that was never released ends now, without having run. */
bool launch_poll(struct launch *launch, bool block);

#endif
