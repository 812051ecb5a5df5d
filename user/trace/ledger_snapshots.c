// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Which of a ledger's snapshots and faults matter, and what else it takes to explain them. */
#include "trace/ledger_entry.h"
#include "util/compare.h"

/* For the first faults, snapshots of faults and interrupts, and the last other snapshots */
#define PLACES (4 * INCIDENTS_MAX + 1)
/* How many earlier buffers at a fault's own address are of interest */
#define HISTORY_MAX 16

struct incident {
	const struct entry *entry;
	u32 history;
};

struct needs {
	struct ledger *ledger;
	struct incident incidents[PLACES]; /* the most important first */
	u32 count;
	u32 unfinished;	  /* the snapshot whose records are still coming */
	GArray *pointers; /* what the held work may point to, ascending */
};

static struct entry *snapshot_of(const struct ledger *ledger, const struct entry *part)
{
	return ledger_lookup(ledger, RECORD_SNAPSHOT, part->id, 0);
}

static bool is_held(const struct entry *entry)
{
	return entry->type == RECORD_HELD_PACKET || entry->type == RECORD_HELD_COPY;
}

/* A snapshot has ended if it has stalled rings, and they have all resumed. */
static void find_resumed(struct needs *needs)
{
	struct ledger *ledger = needs->ledger;

	for (int stuck = 0; stuck <= 1; stuck++) {
		for (struct entry *entry = ledger->entries; entry < ledger_end(ledger); entry++) {
			struct entry *snapshot;

			if (entry->type != RECORD_RING)
				continue;
			snapshot = snapshot_of(ledger, entry);
			needs->unfinished = snapshot ? 0 : entry->id;
			if (!snapshot || !(entry->flags & ENTRY_STALLED) ||
			    (bool)(entry->flags & ENTRY_ENDED) == stuck)
				continue;
			snapshot->flags =
				(snapshot->flags & ~ENTRY_ENDED) | (stuck ? 0 : ENTRY_ENDED);
		}
	}
}

/* An incident's @partner is its place in the order, plus 1. */
static void admit(struct needs *needs, struct entry *entry)
{
	needs->incidents[needs->count++] = (struct incident){ entry, 0 };
	entry->partner = needs->count;
	entry->worth = worth_of(needs->ledger, entry, RANK_ESSENTIAL, ~needs->count);
}

static void choose_incidents(struct needs *needs)
{
	struct ledger *ledger = needs->ledger;
	u32 faults = 0, snapshots = 0, others = 0;

	for (struct entry *entry = ledger->entries; entry < ledger_end(ledger); entry++) {
		if (!(entry->flags & ENTRY_FAULT) || entry->flags & ENTRY_REPLACED ||
		    entry->type == RECORD_ALARM)
			continue;
		entry->worth = worth_of(ledger, entry, RANK_SURPLUS, age_of(ledger, entry));
		if ((entry->type == RECORD_FAULT ? faults++ : snapshots++) < INCIDENTS_MAX)
			admit(needs, entry);
	}
	for (u32 link = ledger->count; link; link--) {
		struct entry *entry = linked(ledger, link);

		if (entry->type != RECORD_SNAPSHOT || entry->flags & (ENTRY_FAULT | ENTRY_REPLACED))
			continue;
		entry->worth = worth_of(ledger, entry, RANK_OBSOLETE, 0);
		if (!(entry->flags & ENTRY_ENDED) && others++ < INCIDENTS_MAX)
			admit(needs, entry);
	}
}

/* An interrupt needs its surroundings too, since no snapshot may follow it. */
static void choose_interrupts(struct needs *needs)
{
	struct ledger *ledger = needs->ledger;
	u32 interrupts = 0;

	for (struct entry *entry = ledger->entries; entry < ledger_end(ledger); entry++) {
		if (entry->type != RECORD_ALARM || !(entry->flags & ENTRY_FAULT))
			continue;
		entry->worth = worth_of(ledger, entry, RANK_SURPLUS, age_of(ledger, entry));
		if (interrupts++ < INCIDENTS_MAX)
			admit(needs, entry);
	}
}

static void add_pointer(struct needs *needs, u64 value)
{
	if (value >= GPU_PAGE_BYTES && needs->pointers->len < needs->ledger->capacity / 128)
		g_array_append_val(needs->pointers, value);
}

static void add_pointers(struct needs *needs, const struct entry *held)
{
	struct record record;
	u64 value;

	ledger_decode(needs->ledger, held, &record);
	if (held->type == RECORD_HELD_COPY) {
		add_pointer(needs, record.held_copy.src);
		add_pointer(needs, record.held_copy.dst);
		return;
	}
	add_pointer(needs, record.held_packet.kernel_object);
	for (u32 at = 0; at + sizeof(value) <= record.held_packet.arguments.size;
	     at += sizeof(value)) {
		memcpy(&value, (const u8 *)record.held_packet.arguments.data + at, sizeof(value));
		add_pointer(needs, GUINT64_FROM_LE(value));
	}
}

/* Higher for work that is nearer to its ring's read index. It takes 24 bits. */
static u32 held_merit(const struct ledger *ledger, const struct entry *held)
{
	const struct entry *ring = ledger_lookup(ledger, RECORD_RING, held->id, held->ring);
	u64 distance = ring ? MIN(held->address - ring->address, ring->address - held->address) : 0;

	/* An SDMA ring counts bytes. */
	if (ring && ring->origin == RING_SDMA)
		distance /= 64;
	return !(held->flags & ENTRY_FINISHED) << 23 | (0x7fffff - MIN(distance, 0x7fffff));
}

static void appraise_parts(struct needs *needs)
{
	struct ledger *ledger = needs->ledger;
	g_autoptr(GArray) bids = bids_new();

	for (struct entry *entry = ledger->entries; entry < ledger_end(ledger); entry++) {
		const struct entry *snapshot;
		bool unfinished;
		u32 place, merit;

		if ((!is_held(entry) && entry->type != RECORD_RING &&
		     entry->type != RECORD_RESUMED) ||
		    entry->flags & ENTRY_REPLACED)
			continue;
		snapshot = snapshot_of(ledger, entry);
		unfinished = !snapshot && entry->id == needs->unfinished;
		place = snapshot ? snapshot->partner : 0;
		if (!place && !unfinished) {
			entry->worth = snapshot ? snapshot->worth :
						  worth_of(ledger, entry, RANK_OBSOLETE, 0);
			continue;
		}
		/* An unfinished one may turn out to be a fault, but only the first one matters
		 * most. */
		if (unfinished)
			place = 1 +
				(needs->count && needs->incidents[0].entry->flags & ENTRY_FAULT);
		merit = (255 - place) << 24 |
			(is_held(entry) ? held_merit(ledger, entry) : 0xffffff);
		entry->worth = worth_of(ledger, entry, RANK_SURPLUS, merit);
		ledger_bid(bids, ledger, entry, worth_of(ledger, entry, RANK_NEEDED, merit),
			   entry->weight);
		if (is_held(entry) && snapshot && snapshot->flags & ENTRY_FAULT)
			add_pointers(needs, entry);
	}
	ledger_award(ledger, bids, ledger->capacity / 4);
}

static int compare_with_range(const void *pointer, const void *range)
{
	u64 value = *(const u64 *)pointer;
	const struct entry *entry = range;

	return (value > entry_last_byte(entry)) - (value < entry->address);
}

static u64 distance_from(const struct entry *entry, u64 address)
{
	u64 last = entry_last_byte(entry);

	return address < entry->address ? entry->address - address : address - MIN(address, last);
}

/* Keeps the order of distances, in 23 bits. */
static u32 nearness(u64 distance)
{
	u32 shift = distance >> 17 ? g_bit_storage(distance) - 17 : 0;

	return 0x7fffff - (shift << 17 | distance >> shift);
}

/* How much @incident needs a buffer or a code object, or 0. */
static u32 need_of(struct needs *needs, struct incident *incident, const struct entry *entry)
{
	const struct entry *cause = incident->entry;
	bool fault = cause->flags & ENTRY_FAULT;
	u32 moment = link_to(needs->ledger, cause), reused = entry->reused_by;
	u64 distance = cause->address ? distance_from(entry, cause->address) : G_MAXUINT64;

	if (entry->process != cause->process || entry > cause)
		return 0;
	if (reused && reused < moment &&
	    (distance >= GPU_PAGE_BYTES || incident->history++ >= HISTORY_MAX))
		return 0;
	/* A stall has no address, and the job may run on to a fault that needs the room. */
	if (!fault && entry->type != RECORD_CODE_OBJECT &&
	    (entry->partner || entry->type != RECORD_ALLOC))
		return 0;
	if (distance > GPU_PAGE_BYTES &&
	    g_array_binary_search(needs->pointers, entry, compare_with_range, NULL))
		distance = GPU_PAGE_BYTES;
	return (fault ? 254U : 1U) << 24 | nearness(distance);
}

static void raise_surroundings(struct needs *needs)
{
	struct ledger *ledger = needs->ledger;
	g_autoptr(GArray) bids = bids_new();
	g_autofree u32 *weights = g_new0(u32, ledger->count + 1);

	g_array_sort(needs->pointers, compare_u64);
	for (u32 link = ledger->count; link; link--) {
		struct entry *entry = linked(ledger, link);
		u32 need = 0;

		if (!entry_leads_buffer(entry) && entry->type != RECORD_CODE_OBJECT) {
			/* A free and an access record weigh on their allocation. */
			if ((entry->type == RECORD_FREE || entry->type == RECORD_ACCESS) &&
			    weights[entry->partner] < 64 * (u64)entry->weight)
				weights[entry->partner] += entry->weight;
			continue;
		}
		for (u32 i = 0; i < needs->count; i++) {
			u32 this_need = need_of(needs, &needs->incidents[i], entry);

			need = MAX(need, this_need);
		}
		if (!need || entry->flags & ENTRY_REPLACED)
			continue;
		/* Beyond the share it competes as if its process were still running. */
		if (entry->worth < rank_floor(RANK_SURPLUS))
			entry->worth = MAX(entry->worth, worth_of(ledger, entry, RANK_FREED, need));
		ledger_bid(bids, ledger, entry, worth_of(ledger, entry, RANK_NEEDED, need),
			   entry->weight + weights[link]);
	}
	ledger_award(ledger, bids, ledger->capacity / 8 * 3);
}

/* What could not be observed qualifies a diagnosis. */
static void raise_probes(struct needs *needs)
{
	struct ledger *ledger = needs->ledger;
	g_autoptr(GArray) bids = bids_new();

	for (struct entry *entry = ledger->entries; entry < ledger_end(ledger); entry++) {
		for (u32 i = 0; entry->type == RECORD_PROBE && i < needs->count; i++) {
			if (entry->process != needs->incidents[i].entry->process)
				continue;
			ledger_bid(bids, ledger, entry, worth_of(ledger, entry, RANK_NEEDED, ~i),
				   entry->weight);
			break;
		}
	}
	ledger_award(ledger, bids, ledger->capacity / 64);
}

void ledger_appraise_snapshots(struct ledger *ledger)
{
	g_autoptr(GArray) pointers = g_array_new(false, false, sizeof(u64));
	struct needs needs = { .ledger = ledger, .pointers = pointers };

	find_resumed(&needs);
	choose_incidents(&needs);
	appraise_parts(&needs);
	choose_interrupts(&needs);
	if (!needs.count)
		return;
	raise_surroundings(&needs);
	raise_probes(&needs);
}
