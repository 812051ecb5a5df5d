/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef GPUTRACE_UTIL_CLOCK_H
#define GPUTRACE_UTIL_CLOCK_H

#include <limits.h>
#include <time.h>

#include "types.h"

static inline u64 clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

/* The clock of every time in a trace, and the one that KFD pairs with the GPU's. */
static inline u64 now_ns(void)
{
	return clock_ns(CLOCK_BOOTTIME);
}

/* A timeout for poll() that does not end before @deadline. A long one may need repeating. */
static inline int milliseconds_until(u64 deadline)
{
	u64 now = now_ns();
	u64 left = deadline > now ? (deadline - now + NSEC_PER_MSEC - 1) / NSEC_PER_MSEC : 0;

	return left < INT_MAX ? left : INT_MAX;
}

#endif
