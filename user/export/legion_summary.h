/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The utilisation of one kind at a time, in equal buckets of every tile. */
#ifndef GPUTRACE_EXPORT_LEGION_SUMMARY_H
#define GPUTRACE_EXPORT_LEGION_SUMMARY_H

#include "export/legion_panels.h"

struct utilisation {
	const GArray *tiles;
	u32 buckets;
	/* For each tile, how the weight changes at each bucket, and at two more */
	double *steps;
};

void utilisation_init(struct utilisation *utilisation, const GArray *tiles, u32 kinds);
void utilisation_clear(struct utilisation *utilisation);

/* @period is within that tile, which has no parts. */
void utilisation_add(struct utilisation *utilisation, const struct kind *kind, u32 tile,
		     struct period period, u64 weight);
/* Writes all the tiles of what has been added, and starts again. */
void utilisation_write(struct utilisation *utilisation, const struct kind *kind,
		       struct legion_file *file);

#endif
