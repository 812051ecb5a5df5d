/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A bar on a terminal, for work that turns out to be long. */
#ifndef GPUTRACE_UTIL_PROGRESS_H
#define GPUTRACE_UTIL_PROGRESS_H

#include "types.h"

struct progress {
	u64 total; /* bytes, or 0 if that is unknown */
	u64 started;
	u64 shown;
};

struct progress progress_start(u64 total);
/* log_status_clear() takes it away. */
void progress_show(struct progress *progress, u64 done);

#endif
