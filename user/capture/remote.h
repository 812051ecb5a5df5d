/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Reads a target's memory, without waiting long for a page whose file system does not answer. */
#ifndef GPUTRACE_CAPTURE_REMOTE_H
#define GPUTRACE_CAPTURE_REMOTE_H

#include <sys/types.h>

#include "types.h"

struct process;
struct remote;

/* As pread(), but an error is a negative errno. */
ssize_t remote_read(struct process *process, u64 address, void *buffer, size_t size);
/* A read is still waiting. It holds a lock of the address space, so nothing else should look. */
bool remote_is_stuck(struct process *process);
void remote_free(struct remote *remote);

#endif
