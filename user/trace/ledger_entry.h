/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The inside of a ledger. ledger.c stores records, and the ledger_*.c files say what they are
 * worth. */
#ifndef GPUTRACE_TRACE_LEDGER_ENTRY_H
#define GPUTRACE_TRACE_LEDGER_ENTRY_H

#include <glib.h>

#include "trace/ledger.h"

#define POSITION_BITS  28
#define DISPATCH_SLOTS 1024
/* How many faults, snapshots or alarms of one kind outlast everything else */
#define INCIDENTS_MAX 64

/* The lowest goes first. */
enum rank {
	RANK_REPLACED, /* by a later record with its id */
	RANK_IMAGE_DATA,
	RANK_OBSOLETE,
	RANK_UNUSED_NAME,
	RANK_REUSED,
	RANK_SURPLUS, /* beyond the share of its kind */
	RANK_FREED,
	RANK_LIVE,
	RANK_IN_SHARE,
	RANK_NEEDED, /* by a snapshot */
	RANK_ESSENTIAL,
};

enum entry_flags {
	ENTRY_REPLACED = 1 << 0,
	ENTRY_ENDED =
		1 << 1, /* exited, destroyed, unloaded or resumed; an image that is not loaded */
	ENTRY_DISPATCHED = 1 << 2,
	ENTRY_STALLED = 1 << 3,
	ENTRY_FINISHED = 1 << 4, /* held work that is known to be done */
	ENTRY_FAULT = 1 << 5, /* a fault, its interrupt, or a snapshot of one or of a queue error */
	ENTRY_CUT = 1 << 6,   /* a process, some of whose buffers were dropped */
};

/* An alarm's @origin is its kind, or one of these. */
enum {
	ALARM_OF_LATER_VERSION = 0,
	ALARM_WITHOUT_INTERRUPT = ALARM_POISON + 1,
	ALARM_ORIGINS
};

/* A record, with the fields that decide its fate */
struct entry {
	u64 address; /* or an index in a ring, or an offset in an image */
	union {
		u64 bytes;
		u64 event_number; /* see ledger_events() */
	};
	u32 offset; /* of the encoded record, in the arena */
	u32 size;
	u32 weight;  /* its part of the capacity */
	u32 touched; /* the ledger's clock when it came, ended or was last dispatched */
	u32 process;
	u32 id; /* its own, or that of the snapshot, code object or image that it is part of */
	u32 ring;
	u32 uses; /* a held packet's kernel, a ring's queue, or the image of a kernel or code object
		   */
	u32 stack;
	u8 type;
	u8 origin;
	u8 flags;

	/* Found afresh each time that the ledger is full. A link is a position plus 1, or 0. */
	u8 accesses;
	u32 partner;   /* links an allocation to its free, and a free or access to the allocation */
	u32 reused_by; /* links an allocation to a later one that covers it */
	u64 worth;
};

struct ledger {
	struct ledger_limits limits;
	u64 capacity;
	u64 weight;

	/* One arena: entries grow from its start, and their records from its end. */
	struct entry *entries;
	u32 count;
	u32 records_start;

	GHashTable *index; /* the entries that define an id */
	GByteArray *scratch;
	u32 clock;
	u64 events;
	u32 image;			/* the last that a piece came of */
	bool image_gone;		/* so the rest of its pieces are of no use */
	u32 dispatched[DISPATCH_SLOTS]; /* kernels that were marked since it was last full */

	struct record_forgotten given;
	struct record_forgotten dropped;
};

static inline struct entry *ledger_end(const struct ledger *ledger)
{
	return ledger->entries + ledger->count;
}

static inline u32 link_to(const struct ledger *ledger, const struct entry *entry)
{
	return entry - ledger->entries + 1;
}

static inline struct entry *linked(const struct ledger *ledger, u32 link)
{
	return link ? &ledger->entries[link - 1] : NULL;
}

/* Within a rank the higher @merit stays, and then the later entry. */
static inline u64 worth_of(const struct ledger *ledger, const struct entry *entry, enum rank rank,
			   u32 merit)
{
	return ((u64)rank << 32 | merit) << POSITION_BITS | link_to(ledger, entry);
}

static inline u64 rank_floor(enum rank rank)
{
	return (u64)rank << (32 + POSITION_BITS);
}

static inline u32 age_of(const struct ledger *ledger, const struct entry *entry)
{
	return ledger->clock - entry->touched;
}

/* An entry's claim to some room */
struct bid {
	u64 worth;
	u32 weight;
	u32 link;
};

static inline GArray *bids_new(void)
{
	return g_array_new(false, false, sizeof(struct bid));
}

/* ledger_entry.c */
void entry_describe(const struct record *record, struct entry *entry);

/* ledger.c */
guint ledger_hash(u64 first, u64 second);
struct entry *ledger_lookup(const struct ledger *ledger, u32 type, u32 id, u32 ring);
void ledger_decode(const struct ledger *ledger, const struct entry *entry, struct record *record);
void ledger_keep_above(struct ledger *ledger, u64 cutoff);

/* ledger_worth.c: sets every entry's worth, and returns the highest that must go. */
u64 ledger_appraise(struct ledger *ledger);
bool ledger_process_ended(const struct ledger *ledger, u32 process);
void ledger_bid(GArray *bids, const struct ledger *ledger, const struct entry *entry, u64 worth,
		u32 weight);
/* The best of @bids that fit in @room get the worth that they bid. */
void ledger_award(struct ledger *ledger, GArray *bids, u64 room);

/* ledger_buffers.c: links buffers' records and appraises each buffer, then the rest of its records.
 */
void ledger_appraise_buffers(struct ledger *ledger);
void ledger_spread_buffers(struct ledger *ledger);

/* ledger_snapshots.c: appraises snapshots and faults, and raises what they need. */
void ledger_appraise_snapshots(struct ledger *ledger);

/* ledger_alarms.c: appraises the alarms that are not faults, once those have their worth. */
void ledger_appraise_alarms(struct ledger *ledger);

/* An allocation, or a free or access that belongs to none */
static inline bool entry_leads_buffer(const struct entry *entry)
{
	return entry->type == RECORD_ALLOC ||
	       ((entry->type == RECORD_FREE || entry->type == RECORD_ACCESS) && !entry->partner);
}

static inline u64 entry_last_byte(const struct entry *entry)
{
	return entry->address + MIN(entry->bytes ? entry->bytes - 1 : 0, ~entry->address);
}

#endif
