/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Whose a process is. Text may be anything, and is NULL if unknown. */
#ifndef GPUTRACE_DAEMON_TENANT_H
#define GPUTRACE_DAEMON_TENANT_H

#include "types.h"

struct tenant {
	u32 uid;
	char *user;
	char *job;
	char *rank;
	char *pod;
	char *namespace;
	char *container;
};

#endif
