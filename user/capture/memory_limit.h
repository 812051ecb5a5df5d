/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef GPUTRACE_CAPTURE_MEMORY_LIMIT_H
#define GPUTRACE_CAPTURE_MEMORY_LIMIT_H

#include "types.h"

/* The least of the machine's memory, our resource limits, and those of our cgroups */
u64 memory_limit(void);

#endif
