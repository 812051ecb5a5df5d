/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Records what a process's rings hold. */
#ifndef GPUTRACE_CAPTURE_SNAPSHOT_H
#define GPUTRACE_CAPTURE_SNAPSHOT_H

#include "capture/ring.h"

struct snapshot {
	struct process *process;
	struct thread *thread; /* whose glimpses to use up; NULL to read the living process */
	u64 time;
	u32 full_gpu;	 /* see snapshot_depth() */
	u64 blamed_ring; /* its address, or 0 */
	u64 stalled_ns;	 /* from which a ring counts as stalled; 0 for never */
	bool rehearsal;	 /* it writes nothing, and leaves what it reads as the thread's glimpses */
	struct record_snapshot record;
};

void snapshot_glimpsed(struct process *process, struct thread *thread,
		       const struct peek_event *glimpse);
/* Writes the rings and then @snapshot->record, whose ids and device it fills in. */
void snapshot_take(struct snapshot *snapshot);

/*
 * For the readers of each kind of ring. Returns how many bytes it got. Sets *@late if they may
 * not be as they were at the snapshot's moment.
 */
size_t snapshot_read(struct snapshot *snapshot, u64 address, void *buffer, size_t size, bool *late);
void snapshot_write(struct snapshot *snapshot, struct record *record);
/* Completes and writes @described. */
void snapshot_begin_ring(struct snapshot *snapshot, struct ring *ring,
			 struct record_ring *described);

void snapshot_aql(struct snapshot *snapshot, struct ring *ring, struct record_ring *described);
void snapshot_sdma(struct snapshot *snapshot, struct ring *ring, struct record_ring *described);

#endif
