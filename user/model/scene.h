/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A process as a snapshot found it: its rings, their work, and the memory that it had ever had. */
#ifndef GPUTRACE_MODEL_SCENE_H
#define GPUTRACE_MODEL_SCENE_H

#include <glib.h>

#include "trace/ledger.h"

/* Beside those of enum buffer_origin */
#define EXTENT_CODE 0

/* A buffer or a loaded code object, from its making to its release */
struct extent {
	u32 origin;
	struct memory memory;
	u64 address;	  /* as the GPU sees it */
	u64 bytes;	  /* 0 if only its release was seen */
	u64 host_address; /* of pinned memory, where that is another */
	u64 allocated_at; /* 0 if it is older than the trace */
	u64 freed_at;	  /* 0 if it is live */
	u32 allocated_stack;
	u32 freed_stack;
	GArray *gpus;	/* of u32: that were given access; NULL if none were seen to be */
	bool read_only; /* for the GPU of the snapshot */
};

enum work_state {
	WORK_RUNNING, /* the last that its ring had taken */
	WORK_NEXT,    /* some GPUs would show a running one like this */
	WORK_RECENT,  /* taken, and not proved to have finished */
	WORK_QUEUED,
	WORK_FINISHED,
};

struct scene_ring {
	struct record_ring record;
	bool resumed;
};

/* A packet, an SDMA command, or a copy kernel, which is both */
struct held_work {
	struct scene_ring *ring;
	u64 index;
	u32 flags;
	enum work_state state;
	bool presumed; /* to have finished, only because the GPU took a barrier after it */
	u32 age;       /* how many lie between it and the running one */
	struct record_held_packet packet;   /* all zero on an SDMA ring */
	struct record_held_copy copy;	    /* all zero unless it is one */
	const struct record_kernel *kernel; /* or NULL */
};

/* Beside those of enum snapshot_reason: the driver told of a timeout, a reset or an ECC error. */
#define SCENE_RESET 256

/* What the driver's alarms have said of it */
struct driver_account {
	u32 alarms; /* a bit for each enum alarm_kind */
	u32 pid;
	u32 pasid;
	u32 flags;
	u32 status;
	u32 resets;
	u32 resets_ended;
	bool after_hardware_error; /* in another scene */
	u64 address;
	u64 count;
	u64 latest_ns;
	u64 hardware_ns;
	u64 unmapped_ns;
	u64 restore_failed_ns;
	char name[32];
	char unit[32];
	char block[16];
};

struct scene {
	struct record_snapshot snapshot;
	u32 number;	/* in its casebook */
	u32 error_type; /* of its RECORD_FAULT */
	struct driver_account driver;
	u64 time;
	GPtrArray *rings;
	GPtrArray *work;    /* of struct held_work, ring by ring */
	GPtrArray *extents; /* in the order of their making */
	u64 lost_state;	    /* events that may have been a buffer's */
	u64 lost_stacks;
	bool history_cut; /* buffers were forgotten for want of room */

	GHashTable *kernels;
	GPtrArray *copies; /* of the text and blobs that it points to */
};

/* For the RECORD_SNAPSHOT that @ledger has just been given */
struct scene *scene_new(const struct ledger *ledger, const struct record *snapshot);
void scene_free(struct scene *scene);
void scene_add_loss(struct scene *scene, const struct record_lost *lost);

/* scene_state.c */
void scene_judge_states(struct scene *scene);

/* scene_memory.c */
struct scene_memory *scene_memory_new(struct scene *scene);
void scene_memory_add(struct scene_memory *memory, const struct record *record);
/* Leaves the scene only those that are near the address, or that its work points into. */
void scene_memory_finish(struct scene_memory *memory);

static inline bool extent_holds(const struct extent *extent, u64 address)
{
	return address - extent->address < MAX(extent->bytes, 1);
}

static inline bool overlaps_page(u64 address, u64 bytes, u64 page)
{
	return bytes && (page - address < bytes || address - page < GPU_PAGE_BYTES);
}

static inline bool is_barrier_work(const struct held_work *work)
{
	u32 kind = work->packet.kind;

	return kind == PACKET_BARRIER_AND || kind == PACKET_BARRIER_OR ||
	       kind == PACKET_BARRIER_VALUE || kind == PACKET_VENDOR || work->copy.awaited ||
	       work->flags & HELD_NO_KERNEL;
}

#endif
