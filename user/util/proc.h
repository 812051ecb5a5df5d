/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef GPUTRACE_UTIL_PROC_H
#define GPUTRACE_UTIL_PROC_H

#include "types.h"

/* The text of /proc/@pid/@name, or NULL. */
char *proc_read(u32 pid, const char *name);
int proc_open(u32 pid, const char *name, int flags);

/* Its variables as they were at its exec, for g_strfreev(). Empty if they cannot be read. */
char **proc_environment(u32 pid);

/* What follows the label, such as "Uid", in the text of a status file. Empty if it is absent. */
const char *proc_status_field(const char *status, const char *label);

/* As proc_pid_stat(5) numbers them */
enum stat_field {
	STAT_PARENT = 4,
	STAT_FLAGS = 9,
	STAT_START_TIME = 22,
	STAT_EXIT_CODE = 52,
};

/* In STAT_FLAGS */
#define PF_EXITING    0x4
#define PF_FORKNOEXEC 0x40

/* 0 if the process has gone. */
u64 proc_stat_number(u32 pid, enum stat_field field);
/* Or is that process itself */
bool proc_descends(u32 pid, u32 ancestor);

/* A name for what @fd refers to, even if that is deleted or in another mount namespace. */
char *proc_fd_path(int fd);

#endif
