/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef GPUTRACE_AGENT_COPY_H
#define GPUTRACE_AGENT_COPY_H

#include <stddef.h>

/* In a program that has AddressSanitizer, memcpy() aborts at the gaps in its stack frames. */
void copy_unchecked(void *to, const void *from, size_t size);

#endif
