/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Quantities that may be estimates, and the bounds that contain their true values. */
#ifndef GPUTRACE_REPORT_FIGURE_H
#define GPUTRACE_REPORT_FIGURE_H

#include <glib.h>

#include "types.h"

#define UNBOUNDED G_MAXUINT64

/* All zeros is exactly nothing. */
struct figure {
	u64 value;
	u64 low, high;
	bool estimated;
};

static inline u64 saturated_sum(u64 a, u64 b)
{
	return a + MIN(b, UNBOUNDED - a);
}

static inline struct figure figure_exact(u64 value)
{
	return (struct figure){ value, value, value, false };
}

static inline void figure_add(struct figure *sum, struct figure part)
{
	sum->value = saturated_sum(sum->value, part.value);
	sum->low = saturated_sum(sum->low, part.low);
	sum->high = saturated_sum(sum->high, part.high);
	sum->estimated |= part.estimated;
}

/* Something that belongs in it may be missing from the trace. */
static inline void figure_unbound(struct figure *figure)
{
	figure->high = UNBOUNDED;
	figure->estimated = true;
}

static inline void figure_limit(struct figure *figure, u64 most)
{
	figure->value = MIN(figure->value, most);
	figure->low = MIN(figure->low, most);
	figure->high = MIN(figure->high, most);
}

#endif
