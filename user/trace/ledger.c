// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Adding only appends. When the ledger is full, everything is appraised at once and at least a
 * quarter goes, so that the passes over what stays cost a constant for each record.
 */
#include "trace/codec.h"
#include "trace/ledger_entry.h"

#define CAPACITY_MIN (4 * KiB)
#define CAPACITY_MAX (1024 * MiB)
/* Hardly any record takes more memory than this many times its size in a frame. */
#define MEMORY_PER_ENCODED 16
/* For each entry: the index, and the tables of an appraisal */
#define ENTRY_OVERHEAD 56

static gsize hash_seed;

/* Seeded, so that a trace cannot choose ids that collide. */
guint ledger_hash(u64 first, u64 second)
{
	u64 mixed = (first ^ hash_seed) * 0x9e3779b97f4a7c15ULL;

	return ((mixed ^ mixed >> 32) + second) * 0xff51afd7ed558ccdULL >> 32;
}

static guint hash_id(const void *key)
{
	const struct entry *entry = key;

	return ledger_hash((u64)entry->ring << 32 | entry->id, entry->type);
}

static gboolean same_id(const void *first, const void *second)
{
	const struct entry *a = first, *b = second;

	return a->id == b->id && a->type == b->type && a->ring == b->ring;
}

struct ledger *ledger_new(struct ledger_limits limits)
{
	struct ledger *ledger = g_new0(struct ledger, 1);
	u64 capacity = MIN(limits.memory, CAPACITY_MAX);

	if (g_once_init_enter(&hash_seed))
		g_once_init_leave(&hash_seed, (gsize)g_random_int() << 32 | g_random_int() | 1);
	if (limits.encoded && limits.encoded < capacity / MEMORY_PER_ENCODED)
		capacity = limits.encoded * MEMORY_PER_ENCODED;
	ledger->limits = limits;
	ledger->capacity = MAX(capacity, CAPACITY_MIN);
	/* Its pages take no memory until they are used. */
	ledger->entries = g_malloc(ledger->capacity);
	ledger->records_start = ledger->capacity;
	ledger->index = g_hash_table_new(hash_id, same_id);
	ledger->scratch = g_byte_array_new();
	return ledger;
}

void ledger_free(struct ledger *ledger)
{
	if (!ledger)
		return;
	g_byte_array_unref(ledger->scratch);
	g_hash_table_unref(ledger->index);
	g_free(ledger->entries);
	g_free(ledger);
}

struct entry *ledger_lookup(const struct ledger *ledger, u32 type, u32 id, u32 ring)
{
	return g_hash_table_lookup(ledger->index,
				   &(struct entry){ .type = type, .id = id, .ring = ring });
}

static u8 *arena(const struct ledger *ledger, u32 offset)
{
	return (u8 *)ledger->entries + offset;
}

void ledger_decode(const struct ledger *ledger, const struct entry *entry, struct record *record)
{
	const u8 *at = arena(ledger, entry->offset);

	memset(record, 0, sizeof(*record));
	codec_decode_alone(at, at + entry->size, record);
}

static bool defines_id(const struct entry *entry)
{
	const u64 types = 1 << RECORD_SESSION | 1 << RECORD_GPU | 1 << RECORD_PROCESS |
			  1 << RECORD_QUEUE | 1 << RECORD_IMAGE | 1 << RECORD_KERNEL |
			  1 << RECORD_CODE_OBJECT | 1 << RECORD_STACK | 1 << RECORD_RING |
			  1 << RECORD_SNAPSHOT;

	return types >> entry->type & 1 && !(entry->flags & ENTRY_REPLACED);
}

static void forget_contents(struct ledger *ledger, const struct entry *piece)
{
	ledger->dropped.images += !piece->address;
	ledger->image_gone |= piece->id == ledger->image;
}

static void cut_history(struct ledger *ledger, u32 process)
{
	struct entry *owner = ledger_lookup(ledger, RECORD_PROCESS, process, 0);

	if (owner)
		owner->flags |= ENTRY_CUT;
}

static void forget(struct ledger *ledger, const struct entry *entry)
{
	if (entry->flags & ENTRY_REPLACED)
		return;
	if (entry->type == RECORD_ALLOC || entry->type == RECORD_FREE)
		cut_history(ledger, entry->process);
	if (entry->type == RECORD_ALLOC)
		ledger->dropped.live_buffers += !entry->partner;
	else if (entry->type == RECORD_FREE)
		ledger->dropped.freed_buffers++;
	else if (entry->type == RECORD_KERNEL)
		ledger->dropped.kernels++;
	else if (entry->type == RECORD_IMAGE_DATA)
		forget_contents(ledger, entry);
	else if (entry->type != RECORD_ACCESS || !entry->partner ||
		 entry->worth != linked(ledger, entry->partner)->worth)
		ledger->dropped.other++;
}

void ledger_keep_above(struct ledger *ledger, u64 cutoff)
{
	struct entry *kept = ledger->entries;

	g_hash_table_remove_all(ledger->index);
	memset(ledger->dispatched, 0, sizeof(ledger->dispatched));
	ledger->records_start = ledger->capacity;
	ledger->weight = 0;
	for (struct entry *entry = ledger->entries; entry < ledger_end(ledger); entry++) {
		if (entry->worth <= cutoff)
			continue;
		ledger->records_start -= entry->size;
		ledger->weight += entry->weight;
		if (entry != kept) {
			memmove(arena(ledger, ledger->records_start), arena(ledger, entry->offset),
				entry->size);
			*kept = *entry;
			kept->offset = ledger->records_start;
		}
		if (defines_id(kept))
			g_hash_table_add(ledger->index, kept);
		kept++;
	}
	ledger->count = kept - ledger->entries;
}

static void make_room(struct ledger *ledger)
{
	u64 cutoff = ledger_appraise(ledger);

	for (struct entry *entry = ledger->entries; entry < ledger_end(ledger); entry++) {
		if (entry->worth <= cutoff)
			forget(ledger, entry);
	}
	ledger_keep_above(ledger, cutoff);
}

/* Each record counts against whichever limit it takes more of, so one sum keeps both. */
static u64 weigh(const struct ledger *ledger, const struct record *record, u64 size)
{
	u64 memory = sizeof(struct entry) + ENTRY_OVERHEAD + size;

	if (!ledger->limits.encoded)
		return memory;
	size += codec_difference_slack(record);
	return MAX(memory, size * ledger->capacity / ledger->limits.encoded + 1);
}

static void add_to_index(struct ledger *ledger, struct entry *entry)
{
	struct entry *earlier = g_hash_table_lookup(ledger->index, entry);

	if (earlier) {
		entry->flags |= earlier->flags & (ENTRY_DISPATCHED | ENTRY_ENDED | ENTRY_CUT);
		earlier->flags |= ENTRY_REPLACED;
	}
	g_hash_table_add(ledger->index, entry);
	if (entry->type == RECORD_KERNEL)
		ledger->dispatched[entry->id % DISPATCH_SLOTS] = 0;
}

static void store(struct ledger *ledger, const struct record *record, size_t size_bound)
{
	struct entry entry = { .type = record->type, .touched = ++ledger->clock };
	u64 weight = G_MAXUINT64;

	entry_describe(record, &entry);
	if (record_is_lasting_event(record->type))
		entry.event_number = ledger->events++;
	if (size_bound != SIZE_MAX) {
		if (ledger->scratch->len < size_bound)
			g_byte_array_set_size(ledger->scratch, size_bound);
		entry.size =
			codec_encode_alone(record, ledger->scratch->data) - ledger->scratch->data;
		weight = weigh(ledger, record, entry.size);
	}
	if (weight > ledger->capacity / 4)
		return forget(ledger, &entry);
	if (ledger->weight + weight > ledger->capacity)
		make_room(ledger);
	if (entry.type == RECORD_IMAGE_DATA && ledger->image_gone)
		return;

	ledger->weight += entry.weight = weight;
	entry.offset = ledger->records_start -= entry.size;
	memcpy(arena(ledger, entry.offset), ledger->scratch->data, entry.size);
	ledger->entries[ledger->count++] = entry;
	if (defines_id(&entry))
		add_to_index(ledger, linked(ledger, ledger->count));
}

static void mark(struct ledger *ledger, u32 type, u32 id, u32 ring, u8 flag)
{
	struct entry *entry = ledger_lookup(ledger, type, id, ring);

	if (!entry)
		return;
	entry->flags |= flag;
	entry->touched = ledger->clock;
}

static void mark_dispatched(struct ledger *ledger, u32 kernel)
{
	u32 *slot = &ledger->dispatched[kernel % DISPATCH_SLOTS];

	if (*slot == kernel || !kernel)
		return;
	*slot = kernel;
	mark(ledger, RECORD_KERNEL, kernel, 0, ENTRY_DISPATCHED);
}

void ledger_add(struct ledger *ledger, const struct record *record)
{
	const struct record_layout *layout;

	switch (record->type) {
	case RECORD_PACKET:
		return mark_dispatched(ledger, record->packet.kernel);
	case RECORD_QUEUE_END:
		return mark(ledger, RECORD_QUEUE, record->queue_end.queue, 0, ENTRY_ENDED);
	case RECORD_FORGOTTEN:
		ledger->given = record->forgotten;
		return;
	case RECORD_IMAGE_DATA:
		ledger->image_gone &= record->image_data.image == ledger->image;
		ledger->image = record->image_data.image;
		if (!ledger->limits.images || ledger->image_gone)
			return;
		break;
	case RECORD_HELD_PACKET:
		mark_dispatched(ledger, record->held_packet.kernel);
		break;
	case RECORD_PROCESS_END:
		mark(ledger, RECORD_PROCESS, record->process_end.process, 0, ENTRY_ENDED);
		break;
	case RECORD_CODE_UNLOAD:
		mark(ledger, RECORD_CODE_OBJECT, record->code_unload.code_object, 0, ENTRY_ENDED);
		break;
	case RECORD_RESUMED:
		mark(ledger, RECORD_RING, record->resumed.snapshot, record->resumed.ring,
		     ENTRY_ENDED);
		break;
	default:
		break;
	}
	layout = record_layout(record->type);
	if (layout && (layout->state || record_is_lasting_event(record->type)))
		store(ledger, record, record_size_bound(record));
}

u64 ledger_events(const struct ledger *ledger)
{
	return ledger->events;
}

void ledger_for_each_until(const struct ledger *ledger, u64 events,
			   void (*visit)(void *context, const struct record *record), void *context)
{
	struct record record;

	for (struct entry *entry = ledger->entries; entry < ledger_end(ledger); entry++) {
		if (entry->flags & ENTRY_REPLACED ||
		    (record_is_lasting_event(entry->type) && entry->event_number >= events))
			continue;
		ledger_decode(ledger, entry, &record);
		visit(context, &record);
	}
}

void ledger_for_each(const struct ledger *ledger,
		     void (*visit)(void *context, const struct record *record), void *context)
{
	ledger_for_each_until(ledger, ledger->events, visit, context);
}

bool ledger_find(const struct ledger *ledger, enum record_type type, u32 id, struct record *record)
{
	const struct entry *entry = ledger_lookup(ledger, type, id, 0);

	if (entry)
		ledger_decode(ledger, entry, record);
	return entry;
}

static u64 saturated_sum(u64 a, u64 b)
{
	return a + MIN(b, ~a);
}

struct record_forgotten ledger_forgotten(const struct ledger *ledger)
{
	const struct record_forgotten *given = &ledger->given, *dropped = &ledger->dropped;

	return (struct record_forgotten){
		.events_before = given->events_before,
		.images = saturated_sum(given->images, dropped->images),
		.kernels = saturated_sum(given->kernels, dropped->kernels),
		.freed_buffers = saturated_sum(given->freed_buffers, dropped->freed_buffers),
		.live_buffers = saturated_sum(given->live_buffers, dropped->live_buffers),
		.other = saturated_sum(given->other, dropped->other),
	};
}

bool ledger_history_is_cut(const struct ledger *ledger, u32 process)
{
	const struct entry *owner = ledger_lookup(ledger, RECORD_PROCESS, process, 0);
	struct record_forgotten forgotten = owner ? ledger->given : ledger_forgotten(ledger);

	return forgotten.freed_buffers || forgotten.live_buffers ||
	       (owner && owner->flags & ENTRY_CUT);
}
