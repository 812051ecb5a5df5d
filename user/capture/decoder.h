/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Turns the events of any source into the records of a trace. */
#ifndef GPUTRACE_CAPTURE_DECODER_H
#define GPUTRACE_CAPTURE_DECODER_H

#include "capture/gpu_clocks.h"
#include "event.h"
#include "rings.h"

/* How often queue progress and completion signals are read. */
#define SAMPLE_PERIOD_NS NSEC_PER_MSEC

struct process;

enum level {
	LEVEL_TIMELINE,
	LEVEL_FAULTS, /* nothing on the path of a dispatch or copy */
};

enum stack_choice {
	STACKS_MEMORY,
	STACKS_NONE,
	STACKS_ALL,
};

struct decoder_options {
	const char *backend;
	enum level level;
	u64 hang_timeout_ns; /* or 0 */
	bool whole_node;
	u64 memory; /* that the recorder may have; 0 to ask the system */
	/* See struct capture_options. */
	bool resident;
	void (*count_packets)(void *context, u32 gpu, u64 packets);
	void *context;
	struct worker *worker;
	struct worker *stack_worker; /* NULL if no stacks will come */
};

/* What the decoder tells its source. */
struct source {
	/* The process's libraries want a look. @detail is an enum library_detail. */
	void (*inspect)(struct source *source, struct process *process, u32 detail);
	void (*forget)(struct source *source, struct process *process);
	/* Whether the kernel's arguments need not be copied. */
	void (*set_plain)(struct source *source, u64 epoch, u64 kernel_object, bool plain);
	/* A ring that the source could not see being made, or with NULL, one that has gone */
	void (*set_ring)(struct source *source, u64 epoch, u32 slot,
			 const struct ring_place *place);
	bool sees_returns;
	/* Optional: the process has ended, and whatever is left of its events must be fed now. */
	void (*flush)(struct source *source, struct process *process, const struct event *end);
};

struct decoder_totals {
	u64 events;    /* from the runtime */
	u64 processes; /* that had a runtime */
	u64 strays;    /* that had one without the agent */
	u64 dispatches;
	u64 copies;
	u64 faults;
	u64 driver_events; /* of targets */
	u64 lost;
};

struct decoder {
	struct source *source;
	struct trace_writer *writer;
	struct worker *worker;
	enum level level;
	u64 hang_timeout_ns;
	bool whole_node;
	bool resident;
	void (*count_packets)(void *context, u32 gpu, u64 packets);
	void *context;
	struct symboliser *symboliser; /* or NULL */
	struct driver *driver;	       /* or NULL */
	struct gpu_clocks clocks;
	struct topology topology;
	struct images *images;
	struct budgets *budgets;
	struct decoder_totals totals;
	u64 lost_by_anyone; /* how often a shared source has lost events */

	GHashTable *processes; /* by tgid */
	GQueue gpu_processes;
	u32 timeline_processes; /* of those */
	struct process *recent;
	GQueue open_transfers;

	/* Every event before this has been fed. */
	u64 drained;
	u64 watermark;
	u64 rings_polled;

	u32 last_process, last_queue, last_code_object, last_stack, last_snapshot;
	u64 last_operation;
};

struct decoder *decoder_new(struct source *source, struct trace_writer *writer,
			    const struct decoder_options *options);
/* Reads the GPUs afresh, and writes them if they have changed. */
void decoder_read_topology(struct decoder *decoder);
/* No more events will come. Writes those that were waiting for a later one. */
void decoder_stop(struct decoder *decoder);
/* Writes what was held back for the end, which takes a while. */
void decoder_finish(struct decoder *decoder);
void decoder_free(struct decoder *decoder);

/*
 * The source repeats three steps. It calls decoder_sample(), notes the time, feeds all the events
 * that it had by then, and passes that time to decoder_advance(). A sample counts only after the
 * events before it, since one of those may have changed what its address means.
 */
void decoder_sample(struct decoder *decoder);
void decoder_feed(struct decoder *decoder, const struct event *event);
void decoder_advance(struct decoder *decoder, u64 drained);

/* Takes a snapshot of every process, because the recorder got that signal. */
void decoder_snapshot(struct decoder *decoder, int signal);
/* Whether some stacks are still to be written. */
bool decoder_owes_stacks(const struct decoder *decoder);

/* Notes something that cannot be observed, in the trace and on the terminal. */
void decoder_report_gap(struct decoder *decoder, struct process *process, const char *probe,
			const char *detail);
void decoder_count_lost(struct decoder *decoder, const char *source, u64 count);
/* For a source's running @total of that enum loss, of which *@counted is in the trace. @process is
 * NULL if they all share the source. */
void decoder_tally_lost(struct decoder *decoder, struct process *process, int kind, u64 total,
			u64 *counted);

/* Writes a record, at the watermark if its time is earlier. */
static inline void emit(struct decoder *decoder, struct record *record)
{
	record->time = MAX(record->time, decoder->watermark);
	trace_writer_add(decoder->writer, record);
}

#endif
