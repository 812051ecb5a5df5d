/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A small file system that a test can fill. */
#ifndef GPUTRACE_TESTS_DISK_H
#define GPUTRACE_TESTS_DISK_H

#include "lib/run.h"

/* At "disk", for this process and its children. It needs root, and no second thread yet. */
bool mount_small_disk(u32 mebibytes);
void fill_disk(void);
void free_disk(void);

#endif
