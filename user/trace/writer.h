/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Writes a trace. One thread adds records; another, the writer's own, compresses and writes them,
 * so that adding never waits for the disk.
 */
#ifndef GPUTRACE_TRACE_WRITER_H
#define GPUTRACE_TRACE_WRITER_H

#include "trace/record.h"

#define TRACE_KEEP_MIN MiB

struct trace_writer;

/* The callbacks that return a descriptor return a negative errno instead if they fail. */
struct trace_options {
	/* A hard limit on the file's size, from TRACE_KEEP_MIN up, or 0. The oldest events go. */
	u64 keep;
	/* History stays in memory, within @keep, and there is no output until trace_writer_save().
	 */
	bool only_on_fault;
	/*
	 * Returns the output, empty, and O_RDWR if it is a regular file. With @only_on_fault it is
	 * called on the writer's thread.
	 */
	int (*create)(void *context);
	/*
	 * For @keep, and called on the writer's thread. Given -1, it returns a new, empty O_RDWR
	 * file beside the output. Given that file, it atomically gives it the output's name and
	 * returns 0. The writer closes every descriptor. Without it, the output is a stream, and
	 * gets the history at the end.
	 */
	int (*replace)(void *context, int fd);
	/* Optional: trace_writer_add() shows it every record, even one that is then dropped. */
	void (*observe)(void *context, const struct record *record);
	void *context;
	/* With @keep: when the output fails, history goes on in memory. See trace_writer_tend(). */
	bool outlasts_disk;
};

struct trace_writer_totals {
	u64 bytes;   /* in the file */
	u64 dropped; /* records, because the output was too slow */
	bool saved;  /* there is an output */
};

int trace_writer_start(const struct trace_options *options, struct trace_writer **writer);

/* The plain case: takes over @fd, which may be a pipe, and writes the first line. */
int trace_writer_open(int fd, struct trace_writer **writer);

/*
 * When the output falls behind, records are dropped and counted in the trace: ordinary events
 * first, then state, and faults, alarms, snapshots and stacks last. A fault is flushed at once, and
 * so is any alarm but ALARM_MORE_FAULTS.
 */
void trace_writer_add(struct trace_writer *writer, const struct record *record);

/*
 * Call this every few milliseconds: it flushes what has waited long enough. It promises that no
 * later record has a time before @watermark.
 */
void trace_writer_advance(struct trace_writer *writer, u64 watermark);

/*
 * Something has gone wrong: sends all that was added through to the storage device, without waiting
 * for it. With only_on_fault, the first call creates the output.
 */
void trace_writer_save(struct trace_writer *writer);

/*
 * With @keep, drops what has been over since @expiry, unless that is 0, and tries to return a
 * history that is in memory to its disk. Events go in the batches that came between two such times.
 */
void trace_writer_tend(struct trace_writer *writer, u64 expiry);

/*
 * Once all that was added is in the file, @take is called on the writer's thread with a descriptor
 * of its own for reading it, or an error. The file may go on growing.
 */
void trace_writer_lend(struct trace_writer *writer, void (*take)(void *context, int fd),
		       void *context);

/* For bulk data that must not be dropped: waits until the output has caught up. */
void trace_writer_sync(struct trace_writer *writer);

/* Whether it has @keep, and so forgets. */
bool trace_writer_is_limited(const struct trace_writer *writer);

/* 0, or why writing has stopped for good. -ENOSPC comes a little before the disk is full. */
int trace_writer_error(struct trace_writer *writer);
struct trace_writer_totals trace_writer_totals(struct trace_writer *writer);

/* Marks the trace complete at @end_time, unless writing failed, and frees @writer. */
int trace_writer_close(struct trace_writer *writer, u64 end_time,
		       struct trace_writer_totals *totals);
/* Likewise, but leaves it incomplete. */
void trace_writer_abandon(struct trace_writer *writer);

#endif
