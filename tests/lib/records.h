/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Random records, and comparing what was written with what is read. */
#ifndef GPUTRACE_TESTS_RECORDS_H
#define GPUTRACE_TESTS_RECORDS_H

#include "lib/traces.h"
#include "trace/codec.h"
#include "trace/reader.h"

struct contents {
	int error;
	GPtrArray *records; /* as text */
	struct trace_condition condition;
};

/* Its type's name, and then all that is in it */
char *describe(const struct record *record);

/* Closes @fd. */
struct contents read_descriptor(int fd, bool skim);
struct contents read_trace(const char *path);

u64 random_number(GRand *random);
void randomise(GRand *random, struct record *record, u32 type);

#endif
