/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Measuring and capping memory. A sanitizer has its own allocator, and defeats both. */
#ifndef GPUTRACE_TESTS_FOOTPRINT_H
#define GPUTRACE_TESTS_FOOTPRINT_H

#include "types.h"

/* What this process has allocated and not freed */
u64 heap_bytes(void);
u32 open_descriptors(void);
u32 count_mappings(void);

/* A shell command that caps the memory of what follows it. A child may lift the cap. */
const char *cap_memory(u64 bytes);

#endif
