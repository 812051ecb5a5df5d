// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What a ledger can do without once it is old: ended processes, with all that was only theirs. */
#include "trace/ledger_entry.h"

/* In place of a worth */
enum {
	EXPIRED,
	KEPT,
};

#define for_each_entry(each, ledger) \
	for (struct entry * (each) = (ledger)->entries; (each) < ledger_end(ledger); (each)++)

static struct record record_of(const struct ledger *ledger, const struct entry *entry)
{
	struct record record;

	ledger_decode(ledger, entry, &record);
	return record;
}

static void expire_processes(struct ledger *ledger, u64 before)
{
	g_autoptr(GHashTable) ended = g_hash_table_new(NULL, NULL);

	for_each_entry(entry, ledger)
		if (entry->type == RECORD_PROCESS_END && entry->process &&
		    record_of(ledger, entry).time < before)
			g_hash_table_add(ended, GUINT_TO_POINTER(entry->process));
	for_each_entry(entry, ledger)
		entry->worth = g_hash_table_contains(ended, GUINT_TO_POINTER(entry->process)) ?
				       EXPIRED :
				       KEPT;
}

/* A loss qualifies the diagnosis of each process that was running at the time. */
static void expire_ownerless(struct ledger *ledger, u64 before)
{
	u64 first_start = before;

	for_each_entry(entry, ledger)
		if (entry->type == RECORD_PROCESS && entry->worth == KEPT)
			first_start = MIN(first_start, record_of(ledger, entry).process.start_ns);
	for_each_entry(entry, ledger) {
		if ((entry->type == RECORD_LOST && record_of(ledger, entry).time < first_start) ||
		    (entry->type == RECORD_ALARM && !entry->process &&
		     record_of(ledger, entry).time < before))
			entry->worth = EXPIRED;
	}
}

static struct entry *whole_of(const struct ledger *ledger, const struct entry *part)
{
	switch (part->type) {
	case RECORD_RING:
	case RECORD_HELD_PACKET:
	case RECORD_HELD_COPY:
	case RECORD_RESUMED:
		return ledger_lookup(ledger, RECORD_SNAPSHOT, part->id, 0);
	case RECORD_CODE_UNLOAD:
		return ledger_lookup(ledger, RECORD_CODE_OBJECT, part->id, 0);
	case RECORD_IMAGE_DATA:
		return ledger_lookup(ledger, RECORD_IMAGE, part->id, 0);
	case RECORD_KERNEL:
		return ledger_lookup(ledger, RECORD_IMAGE, part->uses, 0);
	default:
		return NULL;
	}
}

static void expire_parts(struct ledger *ledger)
{
	for_each_entry(entry, ledger) {
		const struct entry *whole = whole_of(ledger, entry);

		if (whole && whole->worth == EXPIRED)
			entry->worth = EXPIRED;
	}
}

/* Gives the stacks and images of the entries that have this fate the same one. */
static void share_fate(struct ledger *ledger, u64 fate)
{
	for_each_entry(entry, ledger) {
		struct entry *stack, *image = NULL;

		if (entry->worth != fate)
			continue;
		stack = entry->stack ? ledger_lookup(ledger, RECORD_STACK, entry->stack, 0) : NULL;
		if (entry->type == RECORD_CODE_OBJECT)
			image = ledger_lookup(ledger, RECORD_IMAGE, entry->uses, 0);
		if (stack)
			stack->worth = fate;
		if (image)
			image->worth = fate;
	}
}

bool ledger_expire(struct ledger *ledger, u64 before)
{
	u32 count = ledger->count;

	expire_processes(ledger, before);
	expire_ownerless(ledger, before);
	expire_parts(ledger);
	share_fate(ledger, EXPIRED);
	share_fate(ledger, KEPT);
	expire_parts(ledger);
	ledger_keep_above(ledger, EXPIRED);
	return ledger->count < count;
}
