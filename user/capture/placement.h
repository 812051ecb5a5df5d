/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Which memory lies behind an address. That is the driver's knowledge: the agents that a copy
 * names say who does the work, and pools are opaque.
 */
#ifndef GPUTRACE_CAPTURE_PLACEMENT_H
#define GPUTRACE_CAPTURE_PLACEMENT_H

#include "capture/process.h"

struct placement *placement_new(void);
void placement_free(struct placement *placement);

/* Takes the blocks of VRAM in @maps. If @late, they are buffers that the trace would lack. */
void placement_adopt(struct process *process, GArray *maps, bool late);

/* @handle is the driver's, or 0. */
void placement_add(struct process *process, u64 address, u64 bytes, struct memory memory,
		   u64 handle);
void placement_remove(struct placement *placement, u64 address, u64 bytes);
void placement_remove_handle(struct placement *placement, u64 handle);

struct memory placement_find(const struct process *process, u64 address);

#endif
