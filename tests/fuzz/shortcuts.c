// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Does without what costs milliseconds under a sanitizer, and has no bearing on an input. */
#include <errno.h>
#include <glib.h>

#include "trace/ledger.h"
#include "util/helper.h"

typeof(ledger_new) __wrap_ledger_new, __real_ledger_new;
typeof(helper_start) __wrap_helper_start;

/* It reserves megabytes that no input fills. */
struct ledger *__wrap_ledger_new(struct ledger_limits limits)
{
	limits.memory = MIN(limits.memory, 64 * KiB);
	return __real_ledger_new(limits);
}

/* Helpers read the GPUs' clocks, and tidy up after a kill. */
pid_t __wrap_helper_start(const char *name, int (*main)(int socket, int shared), int shared,
			  int *socket)
{
	return -EAGAIN;
}
