// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What Debian's static libraries call, and glibc 2.28 lacks. */
#include <sys/syscall.h>
#include <unistd.h>

#if !__GLIBC_PREREQ(2, 34)
int close_range(unsigned int first, unsigned int last, int flags);

/* glib has another way for a kernel that lacks it. */
int close_range(unsigned int first, unsigned int last, int flags)
{
	return syscall(__NR_close_range, first, last, flags);
}
#endif
