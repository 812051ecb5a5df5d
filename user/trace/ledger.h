/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What a trace has said so far that stays true: its state records, faults, losses and process ends,
 * within a limit on their size. A diagnosis reads it, and a flight recorder keeps it.
 *
 * When it is full it drops code images, then what concerns only ended processes and unloaded code,
 * then names never dispatched, then freed buffers (those whose address was reused first, and
 * otherwise the oldest), and only then live ones. An allocation goes with its free and its access
 * records, and a stack with its last user. What a snapshot or a fault may need goes last of all,
 * with the first alarms of each kind and the latest count of their storms.
 *
 * So that a flood of one kind of record cannot displace the rest, each kind has a share that
 * outlasts buffers, and so has what ended last. A record that repeats an id replaces the earlier
 * one.
 */
#ifndef GPUTRACE_TRACE_LEDGER_H
#define GPUTRACE_TRACE_LEDGER_H

#include "trace/record.h"

struct ledger;

struct ledger_limits {
	size_t memory;
	size_t encoded; /* what its records take in frames, before compression; 0 for no limit */
	bool images;	/* keep RECORD_IMAGE_DATA at all */
};

struct ledger *ledger_new(struct ledger_limits limits);
void ledger_free(struct ledger *ledger);

/* Takes any record, and copies what it keeps. It is quick for those that it does not keep. */
void ledger_add(struct ledger *ledger, const struct record *record);

/* In the order in which they came. A record lasts until @visit returns. */
void ledger_for_each(const struct ledger *ledger,
		     void (*visit)(void *context, const struct record *record), void *context);

/* How many faults, losses and process ends it has been given. */
u64 ledger_events(const struct ledger *ledger);

/* As ledger_for_each(), but leaves out those that came after the first @events of them. */
void ledger_for_each_until(const struct ledger *ledger, u64 events,
			   void (*visit)(void *context, const struct record *record),
			   void *context);

/*
 * The RECORD_PROCESS, RECORD_GPU, RECORD_KERNEL or RECORD_STACK with that id, or the
 * RECORD_SESSION for id 0. Its text lasts until the next ledger_add().
 */
bool ledger_find(const struct ledger *ledger, enum record_type type, u32 id, struct record *record);

/* What it has dropped, added to what the last RECORD_FORGOTTEN that it was given says. */
struct record_forgotten ledger_forgotten(const struct ledger *ledger);
/* Whether that may include buffers of that process. */
bool ledger_history_is_cut(const struct ledger *ledger, u32 process);

/*
 * Drops the processes that ended before that time, and old news of the node. They are not counted
 * as forgotten. Returns whether there were any.
 */
bool ledger_expire(struct ledger *ledger, u64 before);

#endif
