/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef GPUTRACE_UTIL_MODULE_H
#define GPUTRACE_UTIL_MODULE_H

#include "types.h"

struct module_state {
	u64 instance;	/* differs after each load; 0 unless it has finished loading */
	u32 references; /* all ones if it cannot be unloaded */
};

struct module_state module_state(const char *name);

#endif
