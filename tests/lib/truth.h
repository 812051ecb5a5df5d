/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Compares a recorded trace with what the emulated GPU really did. */
#ifndef GPUTRACE_TESTS_TRUTH_H
#define GPUTRACE_TESTS_TRUTH_H

#include "lib/run.h"

struct comparison {
	GPtrArray *decoded;
	GPtrArray *truth;
	/* What was matched */
	u32 dispatches, copies, fills, barriers, exact;
	u32 differences; /* the first few are printed */
};

enum comparison_scope {
	/* Everything that started after the trace did */
	WHOLE_TRACE,
	/* A busy program's trace: no gaps, but more may have run before and after */
	TRACED_SPAN,
};

/*
 * Decodes out.bin and holds it against gpu.log: number, order, names, sizes, addresses and GPUs,
 * and every true interval within its bounds. The runtime's own queues are left out. Each matched
 * object gets its counterpart as the member "truth".
 */
struct comparison compare_with_gpu(enum comparison_scope scope);

/* How many things in the runtime could not be observed */
u32 count_gaps(GPtrArray *decoded);

#endif
