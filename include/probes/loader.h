/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Finds the code objects that have just been loaded, at the end of the loader's list. */
#ifndef GPUTRACE_PROBES_LOADER_H
#define GPUTRACE_PROBES_LOADER_H

#include "event.h"

/* An executable seldom has several code objects, but threads can load side by side. */
#define NEWEST_CODE_OBJECTS 8
/* The loader's list is followed for the square of this many nodes. */
#define LIST_STRIDE 128

/* Follows the pointer at @link in each node, for at most @steps. Returns the last node. */
__global u64 follow_list(u64 node, u64 link, u64 steps)
{
	u64 next;

	for (u64 i = 0; i < LIST_STRIDE && i < steps; i++) {
		if (read_user(&next, node + link) || !next)
			break;
		node = next;
	}
	return node;
}

__global u64 last_node(u64 node)
{
	for (int i = 0; i < LIST_STRIDE; i++) {
		u64 next = follow_list(node, offsetof(struct hsa_loader_node, next), LIST_STRIDE);

		if (next == node)
			break;
		node = next;
	}
	return node;
}

static __always_inline u64 first_of_newest(u64 loader_debug)
{
	struct hsa_loader_debug debug;

	if (read_user(&debug, loader_debug))
		return 0;
	return follow_list(last_node(debug.first), offsetof(struct hsa_loader_node, previous),
			   NEWEST_CODE_OBJECTS - 1);
}

#endif
