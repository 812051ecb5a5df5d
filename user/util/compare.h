/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef GPUTRACE_UTIL_COMPARE_H
#define GPUTRACE_UTIL_COMPARE_H

#include "types.h"

/* For sorting numbers whose difference may not fit in an int */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* It also sorts structures that start with one. */
static inline int compare_u64(const void *first, const void *second)
{
	return COMPARE(*(const u64 *)first, *(const u64 *)second);
}

#endif
