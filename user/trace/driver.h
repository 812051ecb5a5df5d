/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The records of what the amdgpu and KFD driver did. Numbers here are on disk. */
#ifndef GPUTRACE_TRACE_DRIVER_H
#define GPUTRACE_TRACE_DRIVER_H

#include "types.h"

/* Starts the name of each RECORD_PROBE that is about the driver. */
#define HOOK_PREFIX "driver: "

/* Each names the members that it sets, beside @process and @gpu. */
enum driver_action {
	/* A scheduler job, known by its fence: @context, @sequence, and the ring in @name */
	DRIVER_JOB_QUEUED = 1,
	DRIVER_JOB_RUNNING = 2,
	DRIVER_JOB_DONE = 3, /* it may lack all but the fence */

	/* By SDMA: @address to @target, and @bytes. The fence is its job's, if that was seen. */
	DRIVER_COPY = 4,
	/* A buffer object: @bytes, and @from and @to of enum domain */
	DRIVER_MOVE = 5,

	DRIVER_QUEUE_CREATED = 6,   /* its ring's @address and @bytes, and its type in @name */
	DRIVER_QUEUE_DESTROYED = 7, /* KFD's number for it in @sequence */

	/* A process's queues on a GPU. Evictions nest, and each has its own restore. */
	DRIVER_EVICTED = 8, /* @trigger, of enum eviction_trigger */
	DRIVER_RESTORED = 9,
	DRIVER_RESTORE_FAILED = 10, /* @error; 0 if it was only put off */

	/* @address, @bytes, @trigger of enum migration_trigger; @from and @to are GPUs, or 0 */
	DRIVER_MIGRATION_STARTED = 11,
	DRIVER_MIGRATION_ENDED = 12, /* and @error */

	/* Demand paging at @address. The start has @flags, and the end sets @to if it migrated. */
	DRIVER_PAGING_STARTED = 13,
	DRIVER_PAGING_ENDED = 14,
	DRIVER_UNMAPPED = 15, /* @address, @bytes, and @trigger of enum unmap_trigger */
	/* @count interrupts that asked for it since the last such record, the first at @address */
	DRIVER_RETRIES = 16,
};

enum domain {
	DOMAIN_NONE = 0,
	DOMAIN_SYSTEM = 1,
	DOMAIN_GTT = 2,
	DOMAIN_VRAM = 3,
	DOMAIN_OTHER = 4,
};

/* These three are KFD's numbers. */
enum eviction_trigger {
	EVICTION_SVM = 0,
	EVICTION_USERPTR = 1,
	EVICTION_TTM = 2,
	EVICTION_SUSPEND = 3,
	EVICTION_CHECKPOINT = 4,
	EVICTION_CHECKPOINT_RESTORE = 5,
};

enum migration_trigger {
	MIGRATION_PREFETCH = 0,
	MIGRATION_GPU_FAULT = 1,
	MIGRATION_CPU_FAULT = 2,
	MIGRATION_TTM = 3,
};

enum unmap_trigger {
	UNMAP_NOTIFIER = 0,
	UNMAP_MIGRATION = 1,
	UNMAP_BY_CPU = 2,
};

enum access_flags {
	ACCESS_READ = 1 << 0,
	ACCESS_WRITE = 1 << 1,
	ACCESS_EXECUTE = 1 << 2,
};

/* The driver's routine work */
struct record_driver {
	u32 action;
	u32 process; /* 0: the kernel's own, or unknown */
	u32 gpu;
	u32 trigger;
	u32 from;
	u32 to;
	u32 flags; /* enum access_flags */
	u32 error; /* an errno */
	u64 context;
	u64 sequence;
	u64 address;
	u64 target;
	u64 bytes;
	u64 count;
	const char *name;
};

enum alarm_kind {
	ALARM_FAULT = 1,       /* an interrupt that no retry will cure, on the hub in @unit */
	ALARM_MORE_FAULTS = 2, /* of that storm: @count is the total so far */
	ALARM_TIMEOUT = 3,     /* of a job on the ring in @unit */
	ALARM_RECOVERY = 4,    /* the driver has decided to reset the GPU */
	ALARM_RESET_STARTED = 5,
	ALARM_RESET_ENDED = 6,
	ALARM_QUEUE_RESET = 7, /* KFD told processes of a reset, of their queues or of the GPU */
	ALARM_ECC = 8,
	ALARM_POISON = 9, /* a process has used memory that had an ECC error */
};

/* Beside the access_flags: it is another process's trouble, and no incident of this trace. */
#define ALARM_BYSTANDER (1 << 8)

/*
 * Something went wrong. The record can be written a while after @seen_ns, but a fault's comes
 * before the snapshot of the same fault. With @count 0 no interrupt was seen, and it only brings
 * the last two times to that snapshot.
 */
struct record_alarm {
	u32 kind;
	u32 process;
	u32 pid; /* also for a process that is not in the trace; or 0 */
	u32 gpu;
	u32 pasid;
	u32 flags;  /* enum access_flags */
	u32 status; /* the hub's fault status register, or 0 */
	u64 address;
	u64 count;
	u64 seen_ns;
	u64 unmapped_ns;       /* when the driver unmapped that page by itself, or 0 */
	u64 restore_failed_ns; /* when the process's last restore failed, or 0 */
	const char *name;      /* the process's */
	const char *unit;
	const char *block; /* that made the access, such as TCP */
};

#endif
