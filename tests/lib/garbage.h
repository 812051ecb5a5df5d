/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef GPUTRACE_TESTS_GARBAGE_H
#define GPUTRACE_TESTS_GARBAGE_H

#include <stdbool.h>

/*
 * As root and with little memory, records the garbage workload as nobody, beside a good one. Prints
 * whatever is wrong with the outcome.
 */
bool survives_garbage(const char *backend);

#endif
