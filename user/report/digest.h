/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What a set of traces comes to: the tables of 'gputrace report'. Every time is the part that lies
 * in both the recording and the selection. Text is anybody's, and need not be UTF-8.
 */
#ifndef GPUTRACE_REPORT_DIGEST_H
#define GPUTRACE_REPORT_DIGEST_H

#include "model/model.h"
#include "model/origin.h"
#include "model/selection.h"
#include "report/tally.h"

#define PLOT_COLUMNS	 32
#define HOT_REGION_BYTES (2 * MiB)
/* Longer names of processes, hosts, jobs and probes are cut. */
#define LABEL_BYTES 64

enum topic {
	TOPIC_KERNELS,
	TOPIC_COPIES,
	TOPIC_WAITS,
	TOPIC_BUFFERS,
	TOPIC_EVICTIONS,
	TOPIC_MIGRATIONS,
	TOPICS
};

#define TOPIC(name) (1U << TOPIC_##name)
#define ALL_TOPICS  ((1U << TOPICS) - 1)

/* Sets of topics */
struct blindness {
	u32 unrecorded; /* it was not looked for, or the selection leaves it out */
	u32 incomplete; /* that, or some of it may be missing */
};

/* One pid of one trace */
struct process_row {
	const char *host;
	char name[LABEL_BYTES], job[LABEL_BYTES], step[LABEL_BYTES];
	u32 pid;
	u64 rank;	    /* or NO_RANK */
	struct period life; /* in the trace; it ends at UNBOUNDED if the process outlived that */
	bool attached_late;
	struct blindness blind;

	u64 dispatches;
	struct tally kernels;
	u64 copied_bytes;
	u64 peak_vram_bytes; /* on any one GPU */
	struct figure waiting;
	struct figure evicted;
};

struct kernel_row {
	char *name;	   /* NULL if unknown */
	bool beyond_limit; /* it stands for all that did not fit */
	u32 place;	   /* by time, from 1 */
	u64 count;
	u64 not_seen_to_run;
	struct tally tally;
};

struct gpu_row {
	const char *host;
	int gpu;
	bool incomplete;
	u64 recorded_ns;
	struct figure busy, idle;
	struct period plotted;
	float plot[PLOT_COLUMNS]; /* the share of each part that it was busy */
};

enum link_kind {
	LINK_UNKNOWN,
	LINK_PCIE,
	LINK_XGMI,
	LINK_WITHIN_GPU,
	LINK_WITHIN_HOST,
};

/* The channels of all hosts that have one name and kind of link */
struct channel_row {
	char name[LABEL_BYTES];
	const char *direction;
	enum link_kind link;
	u64 count;
	u64 bytes;
	u64 timed_bytes;	 /* of those that were seen to finish */
	struct figure time;	 /* in which at least one of those was running */
	struct figure bandwidth; /* in bytes a second, if there is any such time */
};

struct memory_row {
	const struct process_row *process;
	char name[32];
	u64 peak_bytes;
	u64 final_bytes;
};

struct buffer_count {
	u64 count, bytes;
};

/* The buffers of one kind of memory that one call stack allocated, in any process */
struct site_row {
	const char *memory;
	/* NULL if the stack is unknown */
	char *entry;
	GBytes *frames;

	struct buffer_count allocated;
	struct buffer_count never_freed; /* by a process that has ended */
	struct buffer_count still_held;	 /* by one that outlived its trace */
	u64 peak_bytes;			 /* in any one process */
};

struct wait_row {
	const struct process_row *process;
	u32 tid;
	char thread[LABEL_BYTES];
	u64 count;
	u64 longest_ns; /* of those seen whole */
	struct figure time;
};

struct eviction_row {
	const char *trigger; /* NULL if unknown */
	u64 count;
	u64 failed_restores;
	u64 processes;
	struct figure time; /* the sum over them */
};

struct migration_row {
	const struct process_row *process;
	u64 address; /* of the region in which they start */
	u64 count;
	u64 bytes;
	u64 to_gpu, to_host;
	u64 by_trigger[MIGRATION_TTM + 1];
};

enum measure {
	MEASURE_KERNEL_TIME,
	MEASURE_DISPATCHES,
	MEASURE_COPIED,
	MEASURE_PEAK_VRAM,
	MEASURE_WAITING,
	MEASURE_EVICTED,
	MEASURES
};

struct spread {
	bool known;
	struct figure least, mean, most;
	u64 least_rank, most_rank;
	double most_over_mean;
};

/* A job step with several ranks */
struct step_row {
	const char *job, *step;
	u32 ranks;
	struct spread spreads[MEASURES];
};

struct trouble_row {
	const char *kind;
	const char *reason;
	const char *host;
	u64 time;
	u32 pid;
	u64 rank;
	int gpu;
	bool has_address;
	u64 address;
};

/* Events that one source lost, or the failures of one probe */
struct gap_row {
	char *name;
	char *detail;
	u64 count;
};

struct digest {
	/* Each has the greatest first, but for processes, GPUs, steps and troubles. */
	GPtrArray *processes;
	GPtrArray *kernels;
	GPtrArray *gpus;
	GPtrArray *channels;
	GPtrArray *memories;
	GPtrArray *sites;
	GPtrArray *waits;
	GPtrArray *evictions;
	GPtrArray *migrations;
	GPtrArray *steps;
	GPtrArray *troubles; /* the earliest */
	GPtrArray *losses;
	GPtrArray *probes;

	struct figure waiting;
	struct eviction_row all_evictions;
	struct migration_row all_migrations;
	u64 trouble_count;

	u32 traces, hosts;
	u64 began; /* what a time that a user gives counts from: unless set, the first record's */
	struct period period;
	struct blindness blind; /* unrecorded in every trace, and incomplete in any */
	u32 faults_level_traces;
	u32 forgetful_traces; /* whose earliest events are gone */
	u64 forgotten_buffers;
	u64 beyond_limits;
	bool damaged;
	bool selects_time, selects_processes, selects_gpus, selects_kernels;

	struct digest_state *state;
};

/* It applies @window itself, since what lies outside still bears on bounds and on buffers. */
struct digest *digest_new(const struct selection *selection, struct period window);
void digest_free(struct digest *digest);

/* For a replay, whose context is the digest. The traces of a host must come together. */
void digest_next_trace(void *context, const struct origin *origin);
void digest_add_record(void *context, const struct record *record);
void digest_add_event(void *context, const struct event *event);

/* The tables can be read after this. */
void digest_finish(struct digest *digest, const struct model_totals *totals, bool damaged);

#endif
