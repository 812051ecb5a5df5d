/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The kernels of a trace. Names that do not fit in memory wait in a temporary file. */
#ifndef GPUTRACE_MODEL_KERNELS_H
#define GPUTRACE_MODEL_KERNELS_H

#include "trace/record.h"

struct kernels;

struct kernel {
	u32 number : 18;    /* from 1, without gaps */
	u32 allotment : 14; /* its place among the distinct register counts, which are few */
	float typical_ns;   /* how long it takes, or 0 until that can be told */
	/* How long the read index last rested on it, and just behind it; 0 if it never has */
	float rest_on_ns, rest_behind_ns;
	u64 name_offset : 40;
	u64 name_size : 23;
	u64 seen_long : 1; /* a queue's read index has rested on it */
};

struct kernels *kernels_new(void);
void kernels_free(struct kernels *kernels);
int kernels_add(struct kernels *kernels, const struct record_kernel *record);

/* NULL if undefined. It lasts until the next kernels_add(). */
struct kernel *kernels_find(struct kernels *kernels, u32 id);

/* All 0 if they are unknown. It lasts until the next kernels_add(). */
const struct registers *kernels_registers(const struct kernels *kernels,
					  const struct kernel *kernel);

/* It lasts until the next call. */
const char *kernels_name(struct kernels *kernels, const struct kernel *kernel);

#endif
