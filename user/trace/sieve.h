/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Makes a trace of some processes from one of many, with nothing of the others in it. */
#ifndef GPUTRACE_TRACE_SIEVE_H
#define GPUTRACE_TRACE_SIEVE_H

#include <glib.h>

#include "types.h"

struct sieve_request {
	GHashTable *processes; /* a set of their ids, or NULL for the whole trace */
	/* These limit the events, but not the state or the events that last. */
	u64 from;
	u64 until;
};

/* Reads the file @input from its start, and writes a complete trace to @output, which it closes. */
int trace_sieve(int input, const struct sieve_request *request, int output);

#endif
