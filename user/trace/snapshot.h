/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The records of a snapshot: what a process's rings held when something went wrong. Each ring comes
 * before its contents, which ascend, and RECORD_SNAPSHOT comes last. Numbers here are on disk.
 */
#ifndef GPUTRACE_TRACE_SNAPSHOT_H
#define GPUTRACE_TRACE_SNAPSHOT_H

#include "types.h"

/* A fault's address is only the start of one. */
#define GPU_PAGE_BYTES 4096

enum ring_engine {
	RING_AQL = 1,
	RING_SDMA = 2, /* its indices count bytes */
};

enum ring_flags {
	RING_UNREADABLE = 1 << 0,
	RING_BLAMED = 1 << 1,  /* the queue error was reported for it */
	RING_STALLED = 1 << 2, /* it holds work, and has not moved for @stalled_ns */
};

struct record_ring {
	u32 snapshot;
	u32 ring; /* from 1, within the snapshot */
	u32 queue;
	u32 gpu;
	u32 device; /* HIP's index for @gpu, plus 1 */
	u32 engine;
	u32 flags;
	u64 read_index;
	u64 write_index;
	u64 stalled_ns; /* since it was last seen to move, or first seen */
};

enum held_flags {
	HELD_ORDERED = 1 << 0,	 /* as PACKET_ORDERED */
	HELD_CONSUMED = 1 << 1,	 /* as PACKET_CONSUMED; on SDMA, the read index has reached it */
	HELD_SIGNALLED = 1 << 2, /* its completion signal shows that it has finished */
	HELD_RECYCLED = 1 << 3,	 /* a later packet has taken over the room for its arguments */
	HELD_READ_LATE = 1 << 4, /* some of it was read after the process had run on */
	HELD_UNREADABLE = 1 << 5,
	HELD_NO_KERNEL = 1 << 6, /* its kind is unknown, but it has the shape of a barrier */
};

struct record_held_packet {
	u32 snapshot;
	u32 ring;
	u64 index;
	u32 kind; /* enum packet_kind */
	u32 flags;
	u32 kernel;
	u64 kernel_object;
	u32 grid[3];
	u64 submit_ns;
	u32 stack;   /* of its launch */
	u64 awaited; /* the first signal that a barrier is still waiting for */
	u64 awaited_value;
	u64 completion;
	struct blob arguments; /* empty if they could not be read */
};

/* An SDMA command. On an AQL ring, what the copy kernel before it moves. */
struct record_held_copy {
	u32 snapshot;
	u32 ring;
	u64 index;
	u32 kind; /* enum transfer_kind, or 0 for a wait on the address @awaited */
	u32 flags;
	u64 src;
	u64 src_bytes; /* from its first byte to its last */
	u64 dst;
	u64 dst_bytes;
	u64 awaited;
};

enum snapshot_reason {
	SNAPSHOT_VM_FAULT = 1,
	SNAPSHOT_QUEUE_ERROR = 2, /* @status is an hsa_status_t */
	SNAPSHOT_TIMEOUT = 3,
	SNAPSHOT_SIGNAL = 4, /* @status is its number */
};

enum mapping_flags {
	MAPPING_KNOWN = 1 << 0, /* so if @end is 0, the CPU has nothing there */
	MAPPING_READABLE = 1 << 1,
	MAPPING_WRITABLE = 1 << 2,
	MAPPING_DEVICE = 1 << 3,
};

/* What the CPU has at an address */
struct host_mapping {
	u32 flags;
	u64 start;
	u64 end;
	const char *name; /* a file's last component, [heap], [stack], or empty */
};

struct record_snapshot {
	u32 snapshot;
	u32 process;
	u32 reason;
	u32 gpu;
	u32 device; /* HIP's index for @gpu, plus 1 */
	u32 flags;  /* enum fault_flags */
	u32 status;
	u64 address;
	struct host_mapping mapping;
};

/* A ring that was stalled in @snapshot has moved. */
struct record_resumed {
	u32 snapshot;
	u32 ring;
};

#endif
