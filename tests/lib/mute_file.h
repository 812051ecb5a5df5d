/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A FUSE file that can be opened and mapped, and never answers a read. */
#ifndef GPUTRACE_TESTS_MUTE_FILE_H
#define GPUTRACE_TESTS_MUTE_FILE_H

#include <sys/types.h>

/*
 * Mounts it at @path, in a mount namespace of the caller's own, which must have one thread. Returns
 * the server, or -1 if that is not permitted. Reads fail once that is killed, or after a minute.
 */
pid_t mute_file_mount(const char *path);

#endif
