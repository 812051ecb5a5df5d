/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What the model makes of a trace. An event and all it points to last only while it is delivered.
 * An unknown time, pid, tid or queue is 0, and unknown text is NULL. Text need not be UTF-8.
 */
#ifndef GPUTRACE_MODEL_EVENT_H
#define GPUTRACE_MODEL_EVENT_H

#include "trace/record.h"

#define NO_GPU (-1)

enum event_type {
	/* These carry a struct work. */
	EVENT_DISPATCH,
	EVENT_BARRIER,
	EVENT_PACKET, /* of any other kind */
	EVENT_COPY,
	EVENT_FILL,

	/* These carry a struct span. */
	EVENT_WAIT,
	EVENT_RANGE,

	/* These carry a struct activity. */
	EVENT_JOB,
	EVENT_MOVE,
	EVENT_EVICTION,
	EVENT_MIGRATION,
	EVENT_PAGING,
	EVENT_RESET,

	/* These carry their record, and some a little more. */
	EVENT_SESSION,
	EVENT_GPU,
	EVENT_LINK,
	EVENT_PROCESS,
	EVENT_PROCESS_END,
	EVENT_THREAD,
	EVENT_QUEUE,
	EVENT_CODE_OBJECT,
	EVENT_CODE_UNLOAD,
	EVENT_ALLOC,
	EVENT_FREE,
	EVENT_ACCESS,
	EVENT_PROBE,
	EVENT_FAULT,
	EVENT_LOST,
	EVENT_UNMAP,
	EVENT_RETRIES,
	EVENT_DRIVER_QUEUE,
	/* The time of these two records is when the driver saw the trouble. */
	EVENT_INTERRUPT,
	EVENT_ALARM,

	EVENT_TYPES
};

enum timing {
	TIMING_UNKNOWN, /* it was never seen to start, so it has no start or end */
	TIMING_ESTIMATED,
	TIMING_EXACT,
	TIMINGS
};

/* The true interval lies between @earliest and @latest, and so do @start and @end. */
struct interval {
	u64 submit;
	u64 earliest;
	u64 start;
	u64 end;
	u64 latest;
	enum timing timing;
	u32 error; /* if exact, the most that @start and @end are wrong by */
};

struct launch {
	u32 grid[3]; /* in work-items */
	u32 workgroup[3];
	u32 private_bytes;
	u32 group_bytes;
};

/* A packet's place in its queue, and what it launched */
struct queued {
	u64 queue;
	u64 index;
	enum packet_kind kind;
	bool ordered; /* it started after all earlier packets of its queue had ended */
	const struct launch *launch;
	const char *kernel;
	u32 kernel_number; /* small, and the same whenever @kernel is, within one trace */
	const struct registers *registers; /* NULL if the kernel is undefined */
};

struct channel_end {
	u32 kind; /* enum memory_kind. What a fill reads is none of them */
	int gpu;  /* whose VRAM it is, or NO_GPU */
};

/* From one memory to another, or into one for a fill */
struct channel {
	u32 number; /* small, within one trace */
	struct channel_end src, dst;
	const char *direction;
	char name[64];
};

/* All the parts of one operation that use one channel. The addresses are the first part's. */
struct moved {
	const struct channel *channel;
	u64 operation;
	u32 parts;
	u32 engine_mask;
	enum transfer_call call;
	u64 src;
	u64 dst;
	u64 bytes;
};

struct work {
	struct interval interval;
	const struct queued *queued; /* NULL for a transfer that used no queue */
	const struct moved *moved;   /* NULL unless it is a copy or fill */
};

enum span_kind {
	SPAN_NESTED, /* among the waits and ranges of its thread */
	SPAN_FREE,   /* a range that any thread may stop */
	SPAN_MARK,
};

/* Time on the host. An unseen start is put just before the end, an unseen end as late as can be. */
struct span {
	enum span_kind kind;
	u64 start;
	u64 end;
	bool start_seen;
	bool end_seen;
	const char *text;
	u32 signals;
	u64 signal;
};

/* How much of one memory a process holds, after an allocation or free */
struct usage {
	u32 number; /* small, and the same whenever the process and @name are */
	char name[32];
	u64 bytes;
};

/* One end of a migration */
struct migration_end {
	bool is_gpu;
	int gpu;
	u64 total; /* of the bytes that have left it, or reached it; 0 if this one adds none */
	u64 total_at;
};

/* Something that the driver took time over. Any of its three times may be unknown. */
struct activity {
	const struct record_driver *driver; /* its first record, with what the later ones add */
	u64 submit;
	u64 start;
	u64 end;
	u64 first_seen;
	u64 horizon; /* without an end: when its process, or the trace of it, ended */
	bool restore_failed;
	struct migration_end from, to;
};

struct event {
	enum event_type type;
	u32 pid;
	u32 tid;
	int gpu; /* its index */
	union {
		struct work work;
		struct span span;
		const struct activity *activity;
		struct {
			const struct record *record;
			union {
				u64 queue;		   /* EVENT_QUEUE */
				int peer;		   /* EVENT_LINK */
				const struct usage *usage; /* EVENT_ALLOC, EVENT_FREE; or NULL */
			};
		};
	};
};

struct event_sink {
	void (*deliver)(void *context, const struct event *event);
	void *context;
};

static inline bool event_has_record(const struct event *event)
{
	return event->type >= EVENT_SESSION;
}

static inline bool event_is_of_driver(const struct event *event)
{
	return (event->type >= EVENT_JOB && event->type <= EVENT_RESET) ||
	       (event->type >= EVENT_UNMAP && event->type <= EVENT_ALARM);
}

/* The words that every output uses. Each is NULL for a value that this version does not know. */
const char *event_type_name(enum event_type type);
const char *timing_name(enum timing timing);
const char *packet_kind_name(u32 kind);
const char *engine_name(u32 call);
const char *call_name(u32 call);
const char *memory_name(u32 kind);
const char *origin_name(u32 origin);
const char *access_name(u32 kind);
const char *fault_reason(u32 flags);
const char *domain_name(u32 domain);
const char *alarm_name(u32 kind);
/* Of an eviction, a migration or an unmap */
const char *trigger_name(const struct record_driver *driver);
/* Of one of enum access_flags */
const char *access_flag_name(u32 flag);

#endif
