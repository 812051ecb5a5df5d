/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Whose a process is. Text may be anything, and is NULL if unknown. */
#ifndef GPUTRACE_DAEMON_TENANT_H
#define GPUTRACE_DAEMON_TENANT_H

#include "trace/record.h"

struct tenant {
	u32 uid;
	char *user;
	char *job;
	char *rank;
	char *pod;
	char *namespace;
	char *container;

	u32 reader; /* who may see its data, beside root */
	char *container_id;
};

/* For a process that has just been put in the trace */
void tenant_identify(struct tenant *tenant, const struct record_process *process);
/* Looks for its pod in the kubelet's directory, unless that is known already. */
void tenant_find_pod(struct tenant *tenant, const char *container_logs);
void tenant_clear(struct tenant *tenant);

#endif
