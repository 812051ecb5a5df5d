/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Which buffers count towards the memory that a process holds. */
#ifndef GPUTRACE_MODEL_BUFFERS_H
#define GPUTRACE_MODEL_BUFFERS_H

#include "trace/record.h"

/* Mappings, reservations and imports are addresses for memory that is counted elsewhere. */
static inline bool origin_takes_memory(u32 origin)
{
	return origin == BUFFER_ALLOCATED || origin == BUFFER_HANDLE || origin == BUFFER_FOUND ||
	       origin == BUFFER_MANAGED || origin == BUFFER_LOCKED;
}

#endif
