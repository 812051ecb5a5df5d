/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Asking Perfetto's own trace processor about a timeline. */
#ifndef GPUTRACE_TESTS_PERFETTO_H
#define GPUTRACE_TESTS_PERFETTO_H

#include "lib/run.h"

/* Why it cannot be asked here, for SKIP(), or NULL. */
const char *perfetto_missing(void);

/* The rows, as objects. A query that fails aborts the test. */
GPtrArray *perfetto_query(const char *timeline, const char *sql);
/* The text column "it" of each row, joined by "; " */
const char *perfetto_answer(const char *timeline, const char *sql);

/*
 * Decodes @trace to both formats. Returns whether Perfetto finds no error, and exactly the
 * dispatches, copies and fills of the JSON Lines: their names, times and timing, and an arrow from
 * each one's thread. Prints the first difference. It writes agree.jsonl and agree.pftrace.
 */
bool perfetto_agrees(const char *trace);
/* The same for Chrome's format, in agree.json */
bool chrome_agrees(const char *trace);

#endif
