/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef GPUTRACE_UTIL_COMPARE_H
#define GPUTRACE_UTIL_COMPARE_H

/* For sorting numbers whose difference may not fit in an int */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#endif
