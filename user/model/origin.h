/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Where one trace of several belongs. They are replayed by host, and then by rank. */
#ifndef GPUTRACE_MODEL_ORIGIN_H
#define GPUTRACE_MODEL_ORIGIN_H

#include "types.h"

struct origin {
	const char *host; /* never NULL, but perhaps empty */
	u32 host_number;  /* from 0, in the order of replay */
	u32 hosts;
	u32 traces;
	/* What makes its clock the timeline's. Its events have it added, unless the format opts
	 * out. */
	u64 offset_ns;
	/* How far its times may be from those of other hosts: 0 for one host, or all ones if
	 * unknown */
	u64 uncertainty_ns;
	u64 until_ns; /* where the selected time ends on the timeline, or all ones */
};

static const struct origin lone_origin = { .host = "", .hosts = 1, .traces = 1, .until_ns = ~0ULL };

#endif
