/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The first inputs of each fuzzer, in a directory with its name. */
#ifndef GPUTRACE_TESTS_FUZZ_SEEDS_H
#define GPUTRACE_TESTS_FUZZ_SEEDS_H

#include "fuzz/fuzz.h"
#include "lib/traces.h"

static inline GString *append(GString *seed, const void *bytes, size_t size)
{
	return g_string_append_len(seed, bytes, size);
}

/* One that starts with that byte */
GString *new_seed(u8 choice);
GString *load_file(const char *path);
void save_seed(const char *fuzzer, const GString *seed);

void write_channel_seeds(void);
void write_trace_seeds(void);

#endif
