/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Where a process's AQL and SDMA rings are, and whether they move. This needs no doorbell probe. */
#ifndef GPUTRACE_CAPTURE_RING_H
#define GPUTRACE_CAPTURE_RING_H

#include "capture/process.h"

#define RING_POLL_PERIOD_NS (100 * NSEC_PER_MSEC)

struct ring {
	struct ring_place place;
	u32 slot;
	u32 queue; /* its id, once it is in the trace */

	u64 read_index;
	u64 pending;  /* packets, or bytes on SDMA */
	u64 moved_at; /* or when it was first seen, or last idle */
	u64 polled_at;
	u64 tail_signal; /* of a kernel that the read index has passed, until it finishes */
	bool holds_work;
	bool timed_out;	    /* since it last moved */
	GArray *stalled_in; /* of struct record_resumed: the snapshots since it last moved */
};

struct rings *rings_new(void);
void rings_free(struct process *process);
/* The process has ended well, so whatever seemed stalled was slow. */
void rings_succeeded(struct process *process);

void ring_created(struct process *process, const union kfd_arguments *kfd);
void ring_destroyed(struct process *process, u32 slot);
/* For the queue at @address, which is about to go. Returns its id in the trace, or 0. */
u32 ring_closing(struct process *process, u64 address);

/* For those that are older than the probes */
void ring_found(struct process *process, const struct ring_place *place);
void ring_found_aql(struct process *process, u64 address, const struct hsa_queue *state, u32 gpu);
/* Finds the SDMA rings of a GPU, from the runtime's @object for one of its queues. */
void sdma_scan(struct process *process, GArray *maps, u64 object);

struct ring *ring_of_queue(struct process *process, u64 address);
bool rings_exist(const struct process *process);
/* In order of their slots. Free it with g_list_free(). */
GList *rings_list(struct process *process);

/* Puts the queue at @address in the trace, unless it is there. Returns its id. */
u32 ring_announce(struct process *process, u64 address, const struct hsa_queue *state, u32 gpu,
		  u64 first_index);

/* Looks at each ring. Returns whether one has just been stalled for @timeout, unless that is 0. */
bool rings_poll(struct process *process, u64 timeout);
/* For how long it had held work without moving, at the last look */
u64 ring_stalled_ns(const struct ring *ring);
/* As of the last look */
bool rings_have_stalled(struct process *process, u64 timeout);

#endif
