/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Register counts according to LLVM. */
#ifndef GPUTRACE_TESTS_REGISTERS_H
#define GPUTRACE_TESTS_REGISTERS_H

#include "lib/run.h"

static inline u32 rounded_up(u32 count, u32 granule)
{
	return (MAX(count, 1) + granule - 1) / granule * granule;
}

/* What the compiler noted that the first kernel in @path uses. We read its descriptor instead. */
static inline u32 noted(const char *path, const char *kind)
{
	return strtoul(run("llvm-readelf-15 -n %s | sed -n 's/.*\\.%s_count://p'", path, kind).out,
		       NULL, 10);
}

#endif
