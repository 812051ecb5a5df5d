// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Small traces made by hand, and the JSON Lines that they must become. */
#include <sys/resource.h>

#include "lib/harness.h"
#include "lib/traces.h"
#include "trace/codec.h"

#define ORDERED	  (PACKET_RUNG | PACKET_ORDERED)
#define AT(ms)	  (T0 + (u64)((ms)*MS))
#define SYSTEM	  ((struct memory){ MEMORY_SYSTEM, 0 })
#define VRAM(gpu) ((struct memory){ MEMORY_VRAM, gpu })

/* clang-format off */
FIXTURE(model) { struct trace_writer *writer; };
FIXTURE_TEARDOWN(model) {}
/* clang-format on */

FIXTURE_SETUP(model)
{
	enter_scratch_directory();
	self->writer = start_trace("out.bin");
}

static GPtrArray *decoded(struct trace_writer *writer)
{
	finish_trace(writer, AT(100));
	return decode_trace("out.bin");
}

/* The named members of each object of @type. Times are in milliseconds from T0, and null is "-". */
static const char *table(GPtrArray *all, const char *type, const char *members)
{
	g_auto(GStrv) keys = g_strsplit(members, " ", -1);
	GPtrArray *objects = of_type(all, type);
	GString *text = g_string_new(NULL);

	for (guint i = 0; i < objects->len; i++) {
		for (char **key = keys; *key; key++) {
			const char *value = text_of(objects->pdata[i], *key);

			g_string_append(text, key > keys ? " " : i ? "; " : "");
			if (*value && g_str_has_suffix(*key, "_ns"))
				g_string_append_printf(
					text, "%.5g",
					(number_of(objects->pdata[i], *key) - (s64)T0) / 1e6);
			else
				g_string_append(text, *value ? value : "-");
		}
	}
	return text->str;
}

static void add_copy(struct trace_writer *writer, u64 time, u64 operation, u32 call,
		     struct memory src, struct memory dst, u64 bytes)
{
	ADD(writer, TRANSFER, time,
	    .transfer = { 1, TEST_TID, operation, 0, 1, TRANSFER_COPY, call, GPU_A, 0, src, dst,
			  0x10000 + bytes, 0x20000 + bytes, bytes });
}

TEST_F(model, a_batch_becomes_one_linked_part_for_each_channel)
{
	add_copy(self->writer, AT(1), 5, CALL_BATCH, SYSTEM, SYSTEM, 0x100);
	add_copy(self->writer, AT(1), 5, CALL_BATCH, VRAM(GPU_A), SYSTEM, 0x200);
	add_copy(self->writer, AT(1), 5, CALL_BATCH, SYSTEM, SYSTEM, 0x400);
	ADD(self->writer, COMPLETION, AT(4), .completion = { 5, MS });

	EXPECT_STREQ("system to system h2h 5 2 1280 0x10100 1 4; "
		     "GPU 0 to system d2h 5 1 512 0x10200 1 4",
		     table(decoded(self->writer), "copy",
			   "channel direction operation parts bytes src earliest_ns latest_ns"));
}

TEST_F(model, copies_take_turns_on_their_channel)
{
	add_copy(self->writer, AT(1), 1, CALL_ASYNC, SYSTEM, VRAM(GPU_A), 1);
	add_copy(self->writer, AT(2), 2, CALL_ASYNC, SYSTEM, VRAM(GPU_A), 2);
	add_copy(self->writer, AT(2), 3, CALL_ASYNC, VRAM(GPU_A), VRAM(GPU_B), 3);
	add_copy(self->writer, AT(3), 4, CALL_SYNC, VRAM(GPU_B), VRAM(GPU_B), 4);
	add_copy(self->writer, AT(4), 5, CALL_ASYNC, SYSTEM, VRAM(GPU_A), 5);
	ADD(self->writer, COMPLETION, AT(6), .completion = { 1, MS });
	ADD(self->writer, COMPLETION, AT(7), .completion = { 3, MS });
	ADD(self->writer, COMPLETION, AT(8), .completion = { 4 });
	ADD(self->writer, COMPLETION, AT(9), .completion = { 2, MS });

	EXPECT_STREQ("h2d estimated 1 5.5; h2d estimated 5.5 8.5; p2p estimated 2 6.5; "
		     "d2d estimated 3 8; h2d unknown - -",
		     table(decoded(self->writer), "copy", "direction timing start_ns end_ns"));
}

TEST_F(model, a_copy_kernel_is_a_copy_and_no_dispatch)
{
	GPtrArray *all;

	add_copy(self->writer, AT(1), 1, CALL_KERNEL, VRAM(GPU_A), VRAM(GPU_A), 64);
	add_packet(self->writer, AT(1), 9, 3, ORDERED | PACKET_TRANSFER, 1);
	add_packet(self->writer, AT(2), 10, 0, ORDERED, 2);
	ADD(self->writer, COMPLETION, AT(3), .completion = { 2, MS });

	all = decoded(self->writer);
	EXPECT_STREQ("", table(all, "dispatch", "index"));
	EXPECT_STREQ("kernel 1 9 kernel_3(float*) 64 estimated 3",
		     table(all, "copy", "engine queue index kernel bytes timing latest_ns"));
}

TEST_F(model, the_read_index_proves_only_that_a_packet_started)
{
	add_packet(self->writer, AT(1), 0, 1, ORDERED, 0);
	add_packet(self->writer, AT(2), 1, 1, PACKET_RUNG, 0);
	add_packet(self->writer, AT(3), 2, 1, ORDERED, 0);
	add_packet(self->writer, AT(4), 3, 1, ORDERED, 0);
	ADD(self->writer, PROGRESS, AT(10), .progress = { 1, 2, MS });
	ADD(self->writer, PROGRESS, AT(20), .progress = { 1, 3, MS });

	EXPECT_STREQ("estimated 1 20; estimated 2 20; estimated 3 -; unknown 4 -",
		     table(decoded(self->writer), "dispatch", "timing earliest_ns latest_ns"));
}

TEST_F(model, a_kernel_is_not_charged_for_the_wait_behind_it)
{
	/* The index rests on an idle barrier, so it moves at the start. The kernel takes 10 ms. */
	add_packet(self->writer, AT(0.5), 0, 1, ORDERED, 0);
	add_packet(self->writer, AT(0.6), 1, 0, ORDERED, 0);
	add_packet(self->writer, AT(0.7), 2, 1, ORDERED, 0);
	add_packet(self->writer, AT(0.8), 3, 0, ORDERED | PACKET_WAITS, 0);
	ADD(self->writer, PROGRESS, AT(1), .progress = { 1, 1, MS });
	ADD(self->writer, PROGRESS, AT(11), .progress = { 1, 3, MS });
	ADD(self->writer, PROGRESS, AT(61), .progress = { 1, 4, MS });

	EXPECT_STREQ("0.5 10.5; 10.5 20.5",
		     table(decoded(self->writer), "dispatch", "start_ns end_ns"));
}

TEST_F(model, the_end_of_a_process_bounds_work_but_does_not_run_it)
{
	add_packet(self->writer, AT(1), 0, 1, ORDERED, 0);
	ADD(self->writer, PROCESS_END, AT(7), .process_end = { 1 });

	EXPECT_STREQ("unknown - - 7",
		     table(decoded(self->writer), "dispatch", "timing start_ns end_ns latest_ns"));
}

TEST_F(model, doorbells_decide_thread_and_submit_time)
{
	ADD(self->writer, PACKET, AT(0),
	    .packet = { 1, 0, PACKET_DISPATCH, PACKET_BEFORE_ATTACH, 4 });
	add_packet(self->writer, AT(5), 8, 1, PACKET_RUNG, 0);
	add_packet(self->writer, AT(5), 7, 1, 0, 0);
	add_packet(self->writer, AT(5), 6, 1, 0, 0);
	add_packet(self->writer, AT(5), 5, 1, 0, 0);
	ADD(self->writer, DOORBELL, AT(4), .doorbell = { 1, 55, 5 });
	ADD(self->writer, DOORBELL, AT(90), .doorbell = { 1, 77, 7 });

	EXPECT_STREQ("4 - - -2.5e+06; 5 55 4 4; 6 77 5 5; 7 77 5 5; 8 4101 5 5",
		     table(decoded(self->writer), "dispatch", "index tid submit_ns earliest_ns"));
}

TEST_F(model, stamps_are_used_only_when_they_can_be_trusted)
{
	/* 1,000 ticks a millisecond. The second is stale, and the third's GPU has one sample. */
	ADD(self->writer, CLOCK, AT(0), .clock = { GPU_A, 1000000 });
	ADD(self->writer, CLOCK, AT(0), .clock = { GPU_B, 1000000 });
	for (int i = 0; i < 4; i++)
		add_packet(self->writer, AT(10 * i + 1), i, 1, ORDERED, i + 1);
	ADD(self->writer, COMPLETION, AT(9), .completion = { 1, MS, GPU_A, 1002000, 1008250 });
	ADD(self->writer, COMPLETION, AT(19), .completion = { 2, MS, GPU_A, 1002000, 1008250 });
	ADD(self->writer, CLOCK, AT(20), .clock = { GPU_A, 1020000 });
	ADD(self->writer, COMPLETION, AT(29), .completion = { 3, MS, GPU_B, 1022000, 1028250 });
	ADD(self->writer, COMPLETION, AT(39), .completion = { 4, MS, GPU_A, 1032000, 1038250 });

	EXPECT_STREQ("exact 2 8.25 1.996 8.2542; estimated 11 18.5 11 19; "
		     "estimated 21 28.5 21 29; exact 32 38.25 31.99 38.263",
		     table(decoded(self->writer), "dispatch",
			   "timing start_ns end_ns earliest_ns latest_ns"));
}

TEST_F(model, undefined_ids_are_null)
{
	ADD(self->writer, PACKET, AT(1),
	    .packet = { 99, 5, PACKET_DISPATCH, ORDERED, 0, 0, .kernel = 12345 });

	EXPECT_STREQ("- - 99 - 1",
		     table(decoded(self->writer), "dispatch", "pid gpu queue kernel submit_ns"));
}

TEST_F(model, waits_and_ranges_may_lack_an_edge)
{
	GPtrArray *all;

	ADD(self->writer, WAIT, AT(1), .wait = { 1, TEST_TID, true });
	ADD(self->writer, RANGE, AT(2), .range = { 1, TEST_TID, RANGE_POP });
	ADD(self->writer, RANGE, AT(3), .range = { 1, TEST_TID, RANGE_PUSH, 0, "outer" });
	ADD(self->writer, RANGE, AT(4), .range = { 1, TEST_TID, RANGE_START, 9, "free" });
	ADD(self->writer, RANGE, AT(5), .range = { 1, TEST_TID, RANGE_PUSH, 0, "inner" });
	ADD(self->writer, RANGE, AT(6), .range = { 1, 2, RANGE_STOP, 9 });
	ADD(self->writer, RANGE, AT(7), .range = { 1, TEST_TID, RANGE_POP });
	ADD(self->writer, WAIT, AT(8), .wait = { 1, TEST_TID, false });

	all = decoded(self->writer);
	EXPECT_STREQ("- 1; 8 -", table(all, "wait", "start_ns end_ns"));
	EXPECT_STREQ("free 4 6; inner 5 7; outer 3 -", table(all, "range", "name start_ns end_ns"));
}

TEST_F_TIMEOUT(model, names_stay_text_however_many_and_long, 120)
{
	const int count = 300;
	GPtrArray *dispatches;

	/* More than the model keeps in memory */
	for (int i = 0; i < count; i++) {
		char *name =
			g_strdup_printf("%d\"\\\n\033\xff\xc3\xa9%s", i, g_strnfill(65536, 'k'));

		ADD(self->writer, KERNEL, T0, .kernel = { .kernel = 100 + i, .name = name });
		add_packet(self->writer, AT(1), i, 100 + i, ORDERED, 0);
		trace_writer_sync(self->writer);
	}
	dispatches = of_type(decoded(self->writer), "dispatch");
	ASSERT_EQ(count, dispatches->len);
	for (int i = 0; i < count; i++)
		ASSERT_TRUE(!strcmp(text_of(dispatches->pdata[i], "kernel"),
				    g_strdup_printf("%d\"\\\n\033\xef\xbf\xbd\xc3\xa9%s", i,
						    g_strnfill(65536, 'k'))));
}

/* Small numbers, so that the records refer to one another, and now and then an absurd one */
static void add_nonsense(struct trace_writer *writer, GRand *random, u32 type, u64 time)
{
	const struct record_layout *layout = record_layout(type);
	struct record record = { .type = type, .time = time };

	for (u32 i = 0; i < layout->count; i++) {
		void *member = (u8 *)&record + layout->fields[i].offset;
		u64 value = g_rand_int_range(random, 0, 16) ? g_rand_int_range(random, 0, 5) : -1;

		if (layout->fields[i].coding == FIELD_U32)
			*(u32 *)member = value;
		else if (layout->fields[i].coding <= FIELD_INDEX)
			*(u64 *)member =
				value * g_rand_int_range(random, 1, value == 4 ? 500000 : 60);
	}
	trace_writer_add(writer, &record);
}

TEST_F_TIMEOUT(model, contradictory_records_still_give_intervals_within_bounds, 120)
{
	static const u32 common[] = { RECORD_PACKET, RECORD_PACKET, RECORD_PROGRESS,
				      RECORD_COMPLETION };

	for (u32 seed = 1; seed <= 60; seed++) {
		struct trace_writer *writer = start_trace("out.bin");
		GRand *random = g_rand_new_with_seed(seed);
		GPtrArray *all;

		for (int i = 0; i < 1500; i++) {
			u32 type = i % 8 ? common[i % 4] :
					   (u32)g_rand_int_range(random, 2, RECORD_TYPE_LIMIT);

			if (record_layout(type) && type != RECORD_FAULT)
				add_nonsense(writer, random, type,
					     T0 + g_rand_int_range(random, 0, 50 * MS));
		}
		all = decoded(writer);
		ASSERT_TRUE(ended_with(run("$GPUTRACE decode -o /dev/null"), 0));
		for (guint i = 0; i < all->len; i++) {
			json_object *work = all->pdata[i];
			u64 start = number_of(work, "start_ns"), end = number_of(work, "end_ns");

			if (!*text_of(work, "timing") || !*text_of(work, "start_ns"))
				continue;
			ASSERT_TRUE(number_of(work, "earliest_ns") <= (s64)start && start <= end &&
				    end <= (u64)number_of(work, "latest_ns"))
			TH_LOG("%s", json_object_to_json_string(work));
		}
	}
}

/* Nothing ever finishes, and few ids are ever seen twice. */
static void add_hostile(struct trace_writer *writer, u32 i, u32 queues)
{
	u32 id = i * 2654435761U, queue = 1 + id % queues;
	u64 time = T0 + i;

	ADD(writer, PACKET, time, .packet = { queue, id, PACKET_DISPATCH, 0, id, 0, id, { id } });
	ADD(writer, PACKET, time, .packet = { queue, id, PACKET_DISPATCH, 0, id, (u64)i << 40 });
	ADD(writer, DOORBELL, time, .doorbell = { queue, id, ~(u64)id });
	ADD(writer, PROCESS, time, .process = { .process = id, .pid = id });
	ADD(writer, QUEUE, time, .queue = { .queue = queue, .process = id, .gpu = id });
	ADD(writer, KERNEL, time, .kernel = { .kernel = id, .name = "a name of some forty bytes" });
	ADD(writer, CLOCK, time, .clock = { id, id });
	ADD(writer, RANGE, time, .range = { id, id, RANGE_PUSH, 0, "open" });
	ADD(writer, ALLOC, time, .buffer = { id, id, BUFFER_ALLOCATED, SYSTEM, id, 1 });
	add_copy(writer, time, id, CALL_ASYNC, VRAM(id), SYSTEM, 1);
	ADD(writer, DRIVER, time,
	    .driver = { 1 + i % DRIVER_RETRIES, id, id, .context = i & 16, id, id });
}

TEST_F_TIMEOUT(model, hostile_traces_fit_in_128_mib, 300)
{
	const u32 rounds = 500000;

	for (u32 i = 0; i < rounds; i++) {
		add_hostile(self->writer, i, i < rounds / 2 ? 100000 : 1);
		if (i % 10000 == 0)
			trace_writer_sync(self->writer);
	}
	for (u32 i = 0; i < rounds; i++) {
		add_packet(self->writer, AT(1), (1ULL << 40) + i, 1, ORDERED, 0);
		if (i % 10000 == 0)
			trace_writer_sync(self->writer);
	}
	finish_trace(self->writer, AT(100));

	for (int json = 0; json < 2; json++) {
		struct result result =
			run("$GPUTRACE decode -o /dev/null -f %s", json ? "jsonl" : "perfetto");
		struct rusage usage;

		ASSERT_TRUE(ended_with(result, 0));
		EXPECT_TRUE(contains(result.err, "1500000 dispatches, 500000 copies"));
		getrusage(RUSAGE_CHILDREN, &usage);
		printf("# %ld MiB\n", usage.ru_maxrss / 1024);
		EXPECT_MEMORY_LE(usage.ru_maxrss, 128 * 1024);
	}
}

TEST_HARNESS_MAIN
