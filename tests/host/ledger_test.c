// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What a ledger keeps under each kind of flood, judged only by the records that it gives back. */
#include <malloc.h>

#include "lib/harness.h"
#include "lib/traces.h"
#include "trace/codec.h"
#include "trace/ledger.h"

#define GIVE(kind, ...) \
	ledger_add(ledger, &(struct record){ .type = RECORD_##kind, .time = T0, __VA_ARGS__ })
#define HAS(kind, id) ledger_find(ledger, RECORD_##kind, id, &(struct record){ 0 })

#define VICTIM 0x7f0000000000ULL
#define HEAP   0x7e0000000000ULL
#define PAGE   4096ULL
#define FLOOD  100000

static const struct ledger_limits small = { .memory = 16 * MiB, .encoded = 256 * KiB };
static const u8 filler[16 * KiB];

static struct ledger *start(struct ledger_limits limits)
{
	struct ledger *ledger = ledger_new(limits);

	GIVE(SESSION, .session = { .host = "node1" });
	GIVE(GPU, .gpu = { GPU_A });
	GIVE(PROCESS, .process = { 1, TEST_PID });
	return ledger;
}

static void allocate(struct ledger *ledger, u32 process, u64 address, u64 bytes, u32 stack)
{
	GIVE(ALLOC, .buffer = { process, 1, BUFFER_ALLOCATED, { 0 }, address, bytes, 0, stack });
}

static void use_once(struct ledger *ledger, u32 process, u64 address, u64 bytes, u32 stack)
{
	allocate(ledger, process, address, bytes, stack);
	GIVE(FREE, .buffer = { process, 1, BUFFER_ALLOCATED, { 0 }, address, bytes, 0, stack + 1 });
}

static void collect(void *records, const struct record *record)
{
	g_array_append_vals(records, record, 1);
}

/* How many records of @type there are. A nonzero @address selects among those of buffers. */
static u32 count(const struct ledger *ledger, u32 type, u64 address)
{
	g_autoptr(GArray) records = g_array_new(false, false, sizeof(struct record));
	u32 found = 0;

	ledger_for_each(ledger, collect, records);
	for (u32 i = 0; i < records->len; i++) {
		const struct record *record = &g_array_index(records, struct record, i);
		u64 at = type == RECORD_ACCESS ? record->access.address : record->buffer.address;

		found += record->type == type && (!address || at == address);
	}
	return found;
}

struct encoding {
	struct codec codec;
	size_t size;
	u8 bytes[MiB];
};

static void encode(void *context, const struct record *record)
{
	struct encoding *encoding = context;

	encoding->size += codec_encode(&encoding->codec, record, encoding->bytes) - encoding->bytes;
}

static size_t encoded_size(const struct ledger *ledger)
{
	g_autofree struct encoding *encoding = g_new0(struct encoding, 1);

	ledger_for_each(ledger, encode, encoding);
	return encoding->size;
}

static size_t heap_in_use(void)
{
	struct mallinfo2 heap = mallinfo2();

	return heap.uordblks + heap.hblkhd;
}

TEST(state_and_lasting_events_come_back_in_order)
{
	struct ledger *ledger = ledger_new((struct ledger_limits){ MiB, 0, true });
	GArray *kept = g_array_new(false, false, sizeof(struct record));
	const struct record *given;
	struct record found;
	u32 next = 0;

	for (given = every_record(); given->type; given++)
		ledger_add(ledger, given);
	ledger_for_each(ledger, collect, kept);
	for (given = every_record(); given->type; given++) {
		if (given->type >= RECORD_FORGOTTEN && given->type != RECORD_ALARM &&
		    given->type != RECORD_FAULT && given->type != RECORD_LOST &&
		    given->type != RECORD_PROCESS_END)
			continue;
		ASSERT_LT(next, kept->len);
		found = g_array_index(kept, struct record, next++);
		EXPECT_EQ(given->type, found.type);
		EXPECT_EQ(given->time, found.time);
	}
	EXPECT_EQ(next, kept->len);
	ASSERT_TRUE(ledger_find(ledger, RECORD_KERNEL, 5, &found));
	EXPECT_STREQ("scale(float*, int)", found.kernel.name);
	EXPECT_TRUE(HAS(SESSION, 0) && HAS(GPU, GPU_B) && HAS(PROCESS, 1) && HAS(STACK, 11));
	EXPECT_FALSE(HAS(STACK, 12));
	EXPECT_EQ(3, ledger_forgotten(ledger).freed_buffers);

	GIVE(KERNEL, .kernel = { 5, .name = "again" });
	EXPECT_EQ(2, count(ledger, RECORD_KERNEL, 0));
	ASSERT_TRUE(ledger_find(ledger, RECORD_KERNEL, 5, &found));
	EXPECT_STREQ("again", found.kernel.name);
}

TEST(temporaries_do_not_displace_an_old_freed_buffer)
{
	/* At one address, at overlapping ones, and at ones that are never used again */
	for (int pattern = 0; pattern < 3; pattern++) {
		struct ledger *ledger = start(small);
		u32 loops = pattern ? 2 * FLOOD : 20 * FLOOD;

		GIVE(FORGOTTEN, .forgotten = { .freed_buffers = 7 });
		allocate(ledger, 1, VICTIM, 2 * PAGE, 10);
		GIVE(ACCESS, .access = { 1, .address = VICTIM + PAGE, .bytes = PAGE });
		GIVE(FREE, .buffer = { 1, 1, BUFFER_ALLOCATED, { 0 }, VICTIM, 2 * PAGE, 0, 11 });
		GIVE(STACK, .stack = { 10 });
		GIVE(STACK, .stack = { 11 });
		/* Only its start is used again. */
		use_once(ledger, 1, VICTIM, 64, 12);
		for (u32 i = 0; i < loops; i++) {
			u64 page = pattern == 2 ? i : pattern * (i * 7919 % 3001);

			use_once(ledger, 1, HEAP + page * PAGE,
				 PAGE * (pattern == 1 ? 1 + i % 97 : 1), 20);
			if (i % 16 == 0)
				GIVE(STACK, .stack = { 100 + i });
		}
		EXPECT_EQ(2, count(ledger, RECORD_ALLOC, VICTIM));
		EXPECT_EQ(2, count(ledger, RECORD_FREE, VICTIM));
		EXPECT_EQ(1, count(ledger, RECORD_ACCESS, VICTIM + PAGE));
		EXPECT_TRUE(HAS(STACK, 10) && HAS(STACK, 11));
		EXPECT_EQ(count(ledger, RECORD_ALLOC, 0), count(ledger, RECORD_FREE, 0));
		EXPECT_EQ(7 + 2 + loops,
			  ledger_forgotten(ledger).freed_buffers + count(ledger, RECORD_FREE, 0));
		EXPECT_EQ(0, ledger_forgotten(ledger).live_buffers);
		EXPECT_LE(encoded_size(ledger), small.encoded);
	}
}

TEST(reused_goes_before_freed_and_freed_before_live)
{
	struct ledger *ledger = start(small);
	u64 added = 0;

	allocate(ledger, 1, VICTIM, PAGE, 1);
	use_once(ledger, 1, VICTIM + 8 * PAGE, PAGE, 2);
	use_once(ledger, 1, VICTIM + 17 * PAGE, PAGE, 4);
	allocate(ledger, 1, VICTIM + 16 * PAGE, 4 * PAGE, 6);
	for (; !ledger_forgotten(ledger).freed_buffers; added++)
		use_once(ledger, 1, HEAP + added * PAGE, PAGE, 20);
	EXPECT_EQ(0, count(ledger, RECORD_ALLOC, VICTIM + 17 * PAGE));
	EXPECT_EQ(1, count(ledger, RECORD_ALLOC, VICTIM + 8 * PAGE));
	EXPECT_EQ(0, count(ledger, RECORD_ALLOC, HEAP));

	for (u64 i = 0; i < FLOOD; i++)
		allocate(ledger, 1, HEAP + (added + i) * PAGE, PAGE, 30);
	EXPECT_EQ(0, count(ledger, RECORD_FREE, 0));
	EXPECT_EQ(1, count(ledger, RECORD_ALLOC, VICTIM));
	EXPECT_EQ(FLOOD + 2,
		  ledger_forgotten(ledger).live_buffers + count(ledger, RECORD_ALLOC, 0));
}

TEST(locks_nest_and_a_free_needs_no_allocation)
{
	struct ledger *ledger = start(small);
	struct record_buffer lock = { 1, 1, BUFFER_LOCKED, { 0 }, VICTIM, PAGE };

	GIVE(ALLOC, .buffer = lock);
	GIVE(FREE, .buffer = { 1, 1, BUFFER_ALLOCATED, { 0 }, HEAP });
	for (u32 i = 0; i < FLOOD; i++) {
		GIVE(ALLOC, .buffer = lock);
		GIVE(FREE, .buffer = lock);
		GIVE(ACCESS, .access = { 1, .address = VICTIM });
	}
	EXPECT_EQ(count(ledger, RECORD_FREE, VICTIM) + 1, count(ledger, RECORD_ALLOC, VICTIM));
	EXPECT_EQ(1, count(ledger, RECORD_FREE, HEAP));
	EXPECT_EQ(0, ledger_forgotten(ledger).live_buffers);
}

TEST(bulk_data_displaces_neither_buffers_nor_dispatched_names)
{
	struct ledger *ledger = start((struct ledger_limits){ MiB, 0, true });

	use_once(ledger, 1, VICTIM, PAGE, 1);
	for (u32 id = 1; id <= FLOOD; id++) {
		GIVE(KERNEL, .kernel = { id, .name = "kernel(float*)" });
		if (id == 30000)
			GIVE(PACKET, .packet = { .kernel = id });
		if (id % 1000)
			continue;
		GIVE(IMAGE, .image = { id });
		for (u64 at = 0; at < 2 * sizeof(filler); at += sizeof(filler))
			GIVE(IMAGE_DATA, .image_data = { id, at, { filler, sizeof(filler) } });
	}
	/* A reader that skims cannot know that the first was dispatched. */
	EXPECT_TRUE(HAS(KERNEL, 1) && HAS(KERNEL, 30000));
	EXPECT_FALSE(HAS(KERNEL, 30001));
	EXPECT_EQ(1, count(ledger, RECORD_FREE, VICTIM));
	EXPECT_EQ(FLOOD, ledger_forgotten(ledger).kernels + count(ledger, RECORD_KERNEL, 0));
	EXPECT_EQ(2 * FLOOD / 1000,
		  2 * ledger_forgotten(ledger).images + count(ledger, RECORD_IMAGE_DATA, 0));
}

static void come_and_go(struct ledger *ledger, u32 id)
{
	GIVE(PROCESS, .process = { id, id, .name = "short" });
	GIVE(THREAD, .thread = { 1, id, "short" });
	GIVE(QUEUE, .queue = { id, 1 });
	GIVE(IMAGE, .image = { id });
	GIVE(CODE_OBJECT, .code_object = { id, 1, id });
	GIVE(KERNEL, .kernel = { id, id, .name = "compiled just in time" });
	GIVE(PACKET, .packet = { .kernel = id });
	allocate(ledger, id, HEAP, PAGE, id);
	GIVE(STACK, .stack = { id, 0, "hipMalloc", { filler, 200 } });
	GIVE(CODE_UNLOAD, .code_unload = { id });
	GIVE(QUEUE_END, .queue_end = { id });
	GIVE(LOST, .lost = { 1, "ring" });
	GIVE(PROCESS_END, .process_end = { id });
}

TEST(what_comes_and_goes_leaves_memory_flat_and_the_rest_alone)
{
	size_t before = heap_in_use();
	struct ledger *ledger = start((struct ledger_limits){ .memory = 2 * MiB });

	GIVE(QUEUE, .queue = { 1, 1 });
	GIVE(IMAGE, .image = { 1 });
	GIVE(CODE_OBJECT, .code_object = { 1, 1, 1 });
	GIVE(KERNEL, .kernel = { 1, 1 });
	GIVE(PACKET, .packet = { .kernel = 1 });
	use_once(ledger, 1, VICTIM, PAGE, 0);
	for (u32 id = 2; id <= FLOOD; id++)
		come_and_go(ledger, id);
	/* The arena counts in full here, though part of it is never touched. */
	EXPECT_MEMORY_LE(heap_in_use() - before, 2 * MiB + 512 * KiB);
	EXPECT_TRUE(HAS(SESSION, 0) && HAS(GPU, GPU_A) && HAS(PROCESS, 1) && HAS(QUEUE, 1));
	EXPECT_TRUE(HAS(KERNEL, 1) && HAS(IMAGE, 1) && HAS(CODE_OBJECT, 1) && HAS(PROCESS, FLOOD));
	EXPECT_EQ(1, count(ledger, RECORD_FREE, VICTIM));
	EXPECT_EQ(count(ledger, RECORD_PROCESS, 0) - 1, count(ledger, RECORD_PROCESS_END, 0));
	EXPECT_EQ(count(ledger, RECORD_CODE_OBJECT, 0) - 1, count(ledger, RECORD_CODE_UNLOAD, 0));
}

/* Of process 1. Its one packet has the snapshot's id as its kernel and its stack. */
static void take_snapshot(struct ledger *ledger, u32 id, u32 reason, u64 address, u64 argument)
{
	GIVE(KERNEL, .kernel = { id });
	GIVE(RING, .ring = { id, 1, .flags = reason == SNAPSHOT_TIMEOUT ? RING_STALLED : 0 });
	GIVE(HELD_PACKET, .held_packet = { id, 1, .kernel = id, .stack = id,
					   .arguments = { &argument, sizeof(argument) } });
	GIVE(SNAPSHOT, .snapshot = { id, 1, reason, .address = address });
	GIVE(STACK, .stack = { id });
}

TEST(a_fault_keeps_its_surroundings_as_they_were)
{
	struct ledger *ledger = start(small);

	use_once(ledger, 1, HEAP, PAGE, 5);
	for (u64 i = 0; i < 2400; i++)
		use_once(ledger, 1, VICTIM + i * PAGE, PAGE, 7);
	take_snapshot(ledger, 1, SNAPSHOT_VM_FAULT, VICTIM + 500 * PAGE, HEAP + 8);
	allocate(ledger, 1, VICTIM, 2400 * PAGE, 9);
	GIVE(PROCESS_END, .process_end = { 1 });
	GIVE(PROCESS, .process = { 2 });
	for (u64 i = 0; i < FLOOD; i++) {
		allocate(ledger, 2, HEAP + (1 + i) * PAGE, PAGE, 30);
		if (i % 10 == 0)
			come_and_go(ledger, 100 + i);
	}
	EXPECT_TRUE(HAS(PROCESS, 1) && HAS(SNAPSHOT, 1) && HAS(KERNEL, 1) && HAS(STACK, 1));
	EXPECT_EQ(1, count(ledger, RECORD_HELD_PACKET, 0));
	for (u64 page = 100; page <= 900; page += 100)
		EXPECT_EQ(1, count(ledger, RECORD_FREE, VICTIM + page * PAGE));
	EXPECT_EQ(1, count(ledger, RECORD_FREE, HEAP));
	EXPECT_EQ(0, count(ledger, RECORD_FREE, VICTIM + 2399 * PAGE));
	EXPECT_LE(encoded_size(ledger), small.encoded);
}

TEST(the_first_faults_and_unresumed_stalls_outlast_other_snapshots)
{
	struct ledger *ledger = start(small);

	take_snapshot(ledger, 1, SNAPSHOT_TIMEOUT, 0, 0);
	for (u32 id = 2; id < 20000; id++) {
		take_snapshot(ledger, id, id < 10000 ? SNAPSHOT_TIMEOUT : SNAPSHOT_VM_FAULT, VICTIM,
			      0);
		if (id < 10000)
			GIVE(RESUMED, .resumed = { id, 1 });
	}
	for (u64 i = 0; i < FLOOD; i++)
		allocate(ledger, 1, HEAP + i * PAGE, PAGE, 0);
	EXPECT_TRUE(HAS(SNAPSHOT, 1) && HAS(SNAPSHOT, 10000) && HAS(SNAPSHOT, 10063));
	EXPECT_EQ(65, count(ledger, RECORD_SNAPSHOT, 0));
	EXPECT_EQ(65, count(ledger, RECORD_HELD_PACKET, 0));
	EXPECT_EQ(0, count(ledger, RECORD_RESUMED, 0));
}

TEST(a_snapshot_too_large_keeps_the_work_at_the_read_index)
{
	struct ledger *ledger = start(small);
	GArray *kept = g_array_new(false, false, sizeof(struct record));
	u32 near = 0;

	GIVE(RING, .ring = { 1, 1, .engine = RING_AQL, .read_index = 300 });
	for (u64 index = 0; index < 5000; index++)
		GIVE(HELD_PACKET, .held_packet = { 1, 1, index, .arguments = { filler, KiB } });
	GIVE(SNAPSHOT, .snapshot = { 1, 1, SNAPSHOT_VM_FAULT });
	ledger_for_each(ledger, collect, kept);
	for (u32 i = 0; i < kept->len; i++) {
		const struct record *record = &g_array_index(kept, struct record, i);

		near += record->type == RECORD_HELD_PACKET && record->held_packet.index - 280 <= 40;
	}
	EXPECT_EQ(41, near);
	EXPECT_EQ(1, count(ledger, RECORD_RING, 0));
	EXPECT_LE(encoded_size(ledger), small.encoded);
}

static void raise_alarm(struct ledger *ledger, u32 kind, u32 process, u32 pasid, u64 count)
{
	GIVE(ALARM, .alarm = { kind, process, 0, GPU_A, pasid, .address = VICTIM, .count = count });
}

/* The counts of the alarms of one kind and PASID, in order */
static const char *counts_of(const struct ledger *ledger, u32 kind, u32 pasid)
{
	g_autoptr(GArray) records = g_array_new(false, false, sizeof(struct record));
	GString *text = g_string_new(NULL);

	ledger_for_each(ledger, collect, records);
	for (u32 i = 0; i < records->len; i++) {
		const struct record *record = &g_array_index(records, struct record, i);

		if (record->type == RECORD_ALARM && record->alarm.kind == kind &&
		    record->alarm.pasid == pasid)
			g_string_append_printf(text, "%llu ", record->alarm.count);
	}
	return text->str;
}

static void fill_with_live_buffers(struct ledger *ledger)
{
	GIVE(PROCESS, .process = { 2 });
	for (u64 i = 0; i < FLOOD; i++)
		allocate(ledger, 2, HEAP + i * PAGE, PAGE, 0);
}

TEST(a_storm_keeps_its_first_fault_its_last_count_and_its_buffer)
{
	struct ledger *ledger = start(small);

	use_once(ledger, 1, VICTIM, PAGE, 5);
	GIVE(STACK, .stack = { 6 });
	raise_alarm(ledger, ALARM_FAULT, 1, 7, 1);
	raise_alarm(ledger, ALARM_FAULT, 0, 8, 1);
	for (u64 total = 2; total <= FLOOD; total++) {
		raise_alarm(ledger, ALARM_MORE_FAULTS, 1, 7, total);
		raise_alarm(ledger, ALARM_MORE_FAULTS, 0, 8, 2 * total);
		if (total == 10)
			raise_alarm(ledger, ALARM_FAULT, 1, 7, 0);
	}
	GIVE(PROCESS_END, .process_end = { 1 });
	raise_alarm(ledger, ALARM_FAULT, 0, 7, 3);
	raise_alarm(ledger, ALARM_MORE_FAULTS, 0, 7, 5);
	fill_with_live_buffers(ledger);

	EXPECT_STREQ("1 0 3 ", counts_of(ledger, ALARM_FAULT, 7));
	EXPECT_STREQ("100000 5 ", counts_of(ledger, ALARM_MORE_FAULTS, 7));
	EXPECT_STREQ("200000 ", counts_of(ledger, ALARM_MORE_FAULTS, 8));
	EXPECT_TRUE(HAS(PROCESS, 1) && HAS(STACK, 6));
	EXPECT_EQ(1, count(ledger, RECORD_FREE, VICTIM));
	EXPECT_EQ(0, ledger_forgotten(ledger).other);
}

TEST(the_first_alarms_of_each_kind_outlast_a_flood_of_them)
{
	struct ledger *ledger = start(small);
	GString *first = g_string_new(NULL), *their_totals = g_string_new(NULL);

	for (u32 i = 1; i <= FLOOD / 4; i++) {
		raise_alarm(ledger, ALARM_RESET_STARTED, 0, 0, i);
		raise_alarm(ledger, ALARM_RESET_ENDED, 0, 0, i);
		raise_alarm(ledger, ALARM_FAULT, 0, 7, i);
		raise_alarm(ledger, ALARM_MORE_FAULTS, 0, 7, 1000 + i);
		if (i > 64)
			continue;
		g_string_append_printf(first, "%u ", i);
		g_string_append_printf(their_totals, "%u ", 1000 + i);
	}
	raise_alarm(ledger, ALARM_POISON, 1, 0, 9);
	GIVE(PROCESS_END, .process_end = { 1 });
	for (u32 id = 10; id < 10000; id++)
		come_and_go(ledger, id);
	fill_with_live_buffers(ledger);

	EXPECT_STREQ(first->str, counts_of(ledger, ALARM_RESET_STARTED, 0));
	EXPECT_STREQ(first->str, counts_of(ledger, ALARM_RESET_ENDED, 0));
	EXPECT_STREQ(first->str, counts_of(ledger, ALARM_FAULT, 7));
	EXPECT_STREQ(their_totals->str, counts_of(ledger, ALARM_MORE_FAULTS, 7));
	EXPECT_STREQ("9 ", counts_of(ledger, ALARM_POISON, 0));
	EXPECT_TRUE(HAS(PROCESS, 1));
}

TEST(the_drivers_hooks_outlast_other_notes)
{
	struct ledger *ledger = start(small);

	for (u32 i = 0; i < 1000; i++)
		GIVE(LOST, .lost = { 1, "ring" });
	for (u32 i = 0; i < 60; i++)
		GIVE(PROBE, .probe = { 0, i % 2, "kfd_smi_event_migration_start",
				       "its prototype in this kernel is not one that is known" });
	for (u32 i = 0; i < FLOOD; i++)
		GIVE(LOST, .lost = { 1, "ring" });
	fill_with_live_buffers(ledger);
	EXPECT_EQ(60, count(ledger, RECORD_PROBE, 0));
}

/* Mostly a few small numbers, so that ids and addresses meet in every way. */
static u64 hostile_number(GRand *random)
{
	u64 value = (u64)g_rand_int(random) << 32 | g_rand_int(random);

	return value % 8 ? (value >> 8) % 8 - 2 : value >> (value >> 8) % 64;
}

TEST(hostile_records_stay_within_the_limit)
{
	GRand *random = g_rand_new_with_seed(1);

	for (size_t limit = KiB; limit <= 256 * KiB; limit *= 16) {
		struct ledger *ledger = ledger_new((struct ledger_limits){ 16 * MiB, limit, true });

		for (u32 i = 0; i < FLOOD; i++) {
			struct record record = { g_rand_int_range(random, 0, 50),
						 hostile_number(random) };
			const struct record_layout *layout = record_layout(record.type);

			for (u32 f = 0; layout && f < layout->count; f++) {
				void *member = (u8 *)&record + layout->fields[f].offset;
				u64 value = hostile_number(random);

				if (layout->fields[f].coding == FIELD_BLOB)
					*(struct blob *)member = (struct blob){
						filler, value % (i % 64 ? 50 : sizeof(filler))
					};
				else if (layout->fields[f].coding == FIELD_U32)
					*(u32 *)member = value;
				else if (layout->fields[f].coding != FIELD_STRING)
					*(u64 *)member = value;
			}
			ledger_add(ledger, &record);
			if (i % 997 == 0)
				ASSERT_LE(encoded_size(ledger), limit);
		}
		EXPECT_GT(encoded_size(ledger), limit / 8);
		ledger_free(ledger);
	}
}

TEST_HARNESS_MAIN
