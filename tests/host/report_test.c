// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* 'gputrace report' on traces whose answers can be worked out by hand. */
#include "lib/harness.h"
#include "lib/report.h"
#include "trace/stack.h"

#define ORDERED (PACKET_RUNG | PACKET_ORDERED)
#define VRAM_A	((struct memory){ MEMORY_VRAM, GPU_A })
#define VRAM_B	((struct memory){ MEMORY_VRAM, GPU_B })
#define SYSTEM	((struct memory){ MEMORY_SYSTEM, 0 })

/* clang-format off */
FIXTURE(report) {};
FIXTURE_TEARDOWN(report) {}
/* clang-format on */

FIXTURE_SETUP(report)
{
	enter_scratch_directory();
}

static struct trace_writer *writer;
static u64 operations, next_index;

/* Times here are milliseconds from T0, and the GPU counts nanoseconds. */
static u64 ms(u64 count)
{
	return T0 + count * MS;
}

static void add_clocks(void)
{
	for (u64 time = 0; time <= 100; time += 100)
		ADD(writer, CLOCK, ms(time), .clock = { GPU_A, ms(time) });
}

static void begin(void)
{
	writer = start_trace("out.bin");
	add_clocks();
}

static void begin_rank(u32 rank, const char *host, const char *level)
{
	writer = create_trace(g_strdup_printf("rank%u.bin", rank));
	ADD(writer, SESSION, T0, .session = { T0, MS, host, .level = level, .clock_error_ns = 1 });
	ADD(writer, GPU, T0, .gpu = { GPU_A, 0 });
	ADD(writer, PROCESS, T0,
	    .process = { 1, 7000 + rank, .name = "solver", .job = "3187", .step = "0",
			 .rank = g_strdup_printf("%u", rank) });
	ADD(writer, QUEUE, T0, .queue = { 1, 1, GPU_A });
	ADD(writer, KERNEL, T0, .kernel = { 1, .name = "step" });
	add_clocks();
}

static void end(void)
{
	finish_trace(writer, ms(100));
}

static void end_process(u64 time)
{
	ADD(writer, PROCESS_END, ms(time), .process_end = { 1 });
}

static void stamp(u64 start, u64 stop)
{
	ADD(writer, COMPLETION, ms(stop) + 500 * US,
	    .completion = { operations, 0, GPU_A, ms(start), ms(stop) });
}

static void run_kernel(u32 queue, u32 kernel, u64 start, u64 stop)
{
	ADD(writer, PACKET, ms(start) - 500 * US,
	    .packet = { queue, TEST_TID, PACKET_DISPATCH, ORDERED, next_index++, ++operations,
			kernel });
	stamp(start, stop);
}

static void call_copy(struct memory src, struct memory dst, u64 bytes, u64 time)
{
	ADD(writer, TRANSFER, ms(time),
	    .transfer = { 1, TEST_TID, ++operations, 0, 1, TRANSFER_COPY, CALL_ASYNC, GPU_A, 0, src,
			  dst, .bytes = bytes });
}

static void copy(struct memory src, struct memory dst, u64 bytes, u64 start, u64 stop)
{
	call_copy(src, dst, bytes, start - 1);
	stamp(start, stop);
}

static void buffer(u32 type, u64 time, u64 address, u64 mebibytes, u32 stack)
{
	trace_writer_add(writer,
			 &(struct record){ type, ms(time),
					   .buffer = { 1, TEST_TID, BUFFER_ALLOCATED, VRAM_A,
						       address, mebibytes * MiB, 0, stack } });
}

static void add_stack(u32 id, const char *function, u32 line)
{
	GByteArray *frames = g_byte_array_new();

	stack_frame_pack(frames, &(struct stack_frame){ function, "/src/halo.cpp", "app", line });
	ADD(writer, STACK, ms(99), .stack = { id, 0, "hipMalloc", { frames->data, frames->len } });
}

static void wait_edge(u32 tid, u64 time, bool is_end)
{
	ADD(writer, WAIT, ms(time), .wait = { 1, tid, is_end, 1, 0x1000 });
}

static char *text(const char *arguments)
{
	return run("$GPUTRACE report %s", arguments).out;
}

static bool shows(const char *page, const char *pattern)
{
	bool found = g_regex_match_simple(pattern, page, G_REGEX_MULTILINE, 0);

	if (!found)
		printf("# no /%s/ in:\n%s", pattern, page);
	return found;
}

static long widest_line(const char *page)
{
	long widest = 0;

	for (char **line = g_strsplit(page, "\n", -1); *line; line++)
		widest = MAX(widest, g_utf8_strlen(*line, -1));
	return widest;
}

TEST_F(report, kernels_are_summed_and_a_gpu_is_their_union)
{
	json_object *all;

	begin();
	ADD(writer, QUEUE, T0, .queue = { 2, 1, GPU_A });
	run_kernel(1, 1, 10, 40);
	for (u64 start = 30; start < 60; start += 10)
		run_kernel(2, 2, start, start + 5);
	end();

	all = report("");
	EXPECT_STREQ("kernel_1(float*)", text_at(all, "/kernels/0/kernel"));
	EXPECT_TRUE(is_exactly(at(all, "/kernels/0/time_ns"), 30 * MS));
	EXPECT_TRUE(is_exactly(at(all, "/kernels/1/time_ns"), 15 * MS));
	EXPECT_TRUE(is_exactly(at(all, "/processes/0/kernel_ns"), 45 * MS));
	EXPECT_EQ(1, rows_at(all, "/gpus"));
	EXPECT_TRUE(is_exactly(at(all, "/gpus/0/busy_ns"), 40 * MS));
	EXPECT_TRUE(is_exactly(at(all, "/gpus/0/idle_ns"), 60 * MS));
	EXPECT_TRUE(shows(text(""), "40 ms +60 ms +40.0%  ___#@{10}=_@\\+_{14}$"));
	EXPECT_TRUE(shows(text(""), "by count\n.*\n +15 ms +3 +5 ms +kernel_2"));
	EXPECT_EQ(NULL, strchr(text(""), '~'));

	all = report("--from 20ms --to 42ms");
	EXPECT_TRUE(is_exactly(at(all, "/kernels/0/time_ns"), 20 * MS));
	EXPECT_EQ(2, number_at(all, "/kernels/1/count"));
	EXPECT_TRUE(is_exactly(at(all, "/gpus/0/idle_ns"), 0));

	all = report("--kernel kernel_2");
	EXPECT_TRUE(is_exactly(at(all, "/gpus/0/busy_ns"), 15 * MS));
	EXPECT_EQ(NULL, at(all, "/gpus/0/idle_ns"));
	EXPECT_EQ(NULL, at(all, "/memory"));
}

TEST_F(report, a_backlog_counts_once_in_an_upper_bound)
{
	json_object *all;

	begin();
	for (u64 i = 0; i < 10; i++)
		add_packet(writer, ms(10), i, 1, ORDERED, 0);
	add_packet(writer, ms(10), 10, 0, ORDERED, 1);
	ADD(writer, COMPLETION, ms(30), .completion = { 1 });
	/* These may run side by side, and from then to the end. */
	add_packet(writer, ms(60), 11, 2, PACKET_RUNG, 0);
	add_packet(writer, ms(70), 12, 2, PACKET_RUNG, 0);
	end();

	all = report("--to 1h");
	EXPECT_EQ(0, number_at(all, "/kernels/0/time_ns/min"));
	EXPECT_EQ(20 * MS, number_at(all, "/kernels/0/time_ns/max"));
	EXPECT_EQ(2, number_at(all, "/kernels/1/not_seen_to_run"));
	EXPECT_EQ(70 * MS, number_at(all, "/kernels/1/time_ns/max"));
	EXPECT_EQ(60 * MS, number_at(all, "/gpus/0/busy_ns/max"));
	EXPECT_EQ(40 * MS, number_at(all, "/gpus/0/idle_ns/min"));
	EXPECT_TRUE(shows(text(""), "~[0-9.]+ ms +0 to 20 ms +10 +~"));
	EXPECT_TRUE(shows(text("--from 1h"), "outside the recording"));
}

TEST_F(report, names_stay_distinct_and_harmless)
{
	char *filler = g_strnfill(150, 'a'), *page;

	begin();
	for (u32 i = 0; i < 2; i++) {
		ADD(writer, KERNEL, T0,
		    .kernel = { 60 + i, .name = g_strdup_printf("void each<%s%u%s>(int)", filler, i,
								filler) });
		run_kernel(1, 60 + i, 10 + 20 * i, 20 + 15 * i);
	}
	for (u32 i = 0; i < 2; i++) {
		ADD(writer, KERNEL, T0,
		    .kernel = { 70 + i,
				.name = g_strdup_printf("void scan<%s, %s, %s>(int)", filler,
							i ? "float" : "double", filler) });
		run_kernel(1, 70 + i, 41 + 4 * i, 44 + 3 * i);
	}
	ADD(writer, KERNEL, T0, .kernel = { 62, .name = "\033[2J\n\xc2\x9b\xff" });
	run_kernel(1, 62, 50, 51);
	ADD(writer, PROCESS, T0, .process = { 2, 9, .name = "\033]0;", .job = "\r" });
	ADD(writer, PROBE, T0, .probe = { 0, 0, "hsa_\a", "\033c" });
	ADD(writer, LOST, T0, .lost = { 1, "\033c" });
	buffer(RECORD_ALLOC, 1, 0x1000, 1, 1);
	add_stack(1, "\033[H", 3);
	end();

	page = text("");
	EXPECT_TRUE(shows(page, "scan.* \\[double\\]\n.*scan.* \\[float\\]\n"));
	EXPECT_TRUE(shows(page, "each.* #1\n.*each.* #2\n"));
	EXPECT_LE(widest_line(page), 100);
	EXPECT_TRUE(shows(page, "\\A[^\\x00-\\x09\\x0b-\\x1f\\x7f-\\x9f]*\\z"));
	EXPECT_TRUE(shows(text("--json"), "\\A[^\\x00-\\x09\\x0b-\\x1f\\x7f-\\x9f]*\\z"));
	EXPECT_EQ(317, strlen(text_at(report(""), "/kernels/0/kernel")));
}

TEST_F(report, channels_have_links_and_bandwidths)
{
	json_object *all;

	begin();
	ADD(writer, LINK, T0, .link = { GPU_A, 0, 2 });
	ADD(writer, LINK, T0, .link = { GPU_A, GPU_B, 11 });
	copy(SYSTEM, VRAM_A, 30000000, 10, 20);
	copy(SYSTEM, VRAM_A, 30000000, 15, 30);
	call_copy(SYSTEM, VRAM_A, 7, 90);
	copy(VRAM_B, VRAM_A, 5000000, 40, 41);
	call_copy(VRAM_A, VRAM_A, 1000000, 50);
	ADD(writer, COMPLETION, ms(60), .completion = { operations });
	copy(VRAM_B, SYSTEM, 1, 70, 71);
	end();

	all = report("");
	EXPECT_STREQ("pcie", text_at(all, "/channels/0/link"));
	EXPECT_EQ(60000007, number_at(all, "/channels/0/bytes"));
	EXPECT_TRUE(is_exactly(at(all, "/channels/0/bytes_per_s"), 3000000000));
	EXPECT_STREQ("xgmi", text_at(all, "/channels/1/link"));
	EXPECT_STREQ("within-gpu", text_at(all, "/channels/2/link"));
	EXPECT_EQ(100000000, number_at(all, "/channels/2/bytes_per_s/min"));
	EXPECT_EQ(NULL, at(all, "/channels/2/bytes_per_s/max"));
	EXPECT_EQ(NULL, at(all, "/channels/3/link"));
	/* 95.37 MiB/s, which must not be rounded up */
	EXPECT_TRUE(shows(text(""), "GPU 0 to GPU 0 +within a GPU .* ~.* 95.3 MiB/s or more"));
}

static void add_buffers(void)
{
	begin();
	buffer(RECORD_ALLOC, 10, 0x1000, 64, 1);
	buffer(RECORD_ALLOC, 20, 0x2000, 8, 2);
	buffer(RECORD_ALLOC, 21, 0x3000, 8, 3);
	buffer(RECORD_FREE, 30, 0x1000, 64, 0);
	buffer(RECORD_ALLOC, 50, 0x1000, 32, 1);
	buffer(RECORD_FREE, 80, 0x1000, 32, 0);
	add_stack(1, "make_halo", 88);
	add_stack(2, "leak", 12);
	add_stack(3, "leak", 12);
}

TEST_F(report, memory_by_site)
{
	json_object *all;

	add_buffers();
	end_process(90);
	end();

	all = report("");
	EXPECT_EQ(80 * MiB, number_at(all, "/memory/0/peak_bytes"));
	ASSERT_EQ(2, rows_at(all, "/sites"));
	EXPECT_EQ(64 * MiB, number_at(all, "/sites/0/peak_bytes"));
	EXPECT_EQ(16 * MiB, number_at(all, "/sites/1/peak_bytes"));
	EXPECT_TRUE(shows(text(""), "never freed\n.*\n +16 MiB +vram +2 +leak at halo.cpp:12\n\n"));

	all = report("--from 40ms --to 60ms");
	EXPECT_EQ(48 * MiB, number_at(all, "/memory/0/peak_bytes"));
	EXPECT_EQ(1, number_at(all, "/sites/0/allocated/count"));
	EXPECT_EQ(0, number_at(all, "/sites/0/never_freed/count"));
	EXPECT_EQ(0, rows_at(report("--from 95ms"), "/memory"));
}

TEST_F(report, a_running_process_has_leaked_nothing)
{
	add_buffers();
	end();
	EXPECT_EQ(0, number_at(report(""), "/sites/1/never_freed/bytes"));
	EXPECT_EQ(16 * MiB, number_at(report(""), "/sites/1/still_held/bytes"));
	EXPECT_TRUE(shows(text(""), "still running"));
	EXPECT_EQ(NULL, strstr(text(""), "never freed"));
}

TEST_F(report, waits_with_and_without_their_edges)
{
	json_object *all;

	begin();
	wait_edge(9, 5, true);
	wait_edge(TEST_TID, 10, false);
	wait_edge(TEST_TID, 40, true);
	wait_edge(TEST_TID, 50, false);
	wait_edge(TEST_TID, 60, true);
	wait_edge(9, 80, false);
	end();

	all = report("");
	EXPECT_STREQ("worker", text_at(all, "/waits/0/thread"));
	EXPECT_TRUE(is_exactly(at(all, "/waits/0/time_ns"), 40 * MS));
	EXPECT_EQ(30 * MS, number_at(all, "/waits/0/longest_ns"));
	EXPECT_EQ(40 * MS, number_at(all, "/summary/waiting_ns/min"));
	EXPECT_EQ(65, number_at(all, "/summary/waiting_ns/max") / MS);
	EXPECT_TRUE(is_exactly(at(report("--from 20ms --to 25ms"), "/summary/waiting_ns"), 5 * MS));
}

TEST_F(report, nested_evictions_count_once)
{
	json_object *all;

	begin();
	DRIVER(writer, EVICTED, 10 * MS, 1, GPU_A, .trigger = EVICTION_USERPTR);
	DRIVER(writer, EVICTED, 10 * MS, 1, GPU_B, .trigger = EVICTION_USERPTR);
	DRIVER(writer, EVICTED, 15 * MS, 1, GPU_A, .trigger = EVICTION_USERPTR);
	DRIVER(writer, EVICTED, 20 * MS, 1, GPU_A, .trigger = EVICTION_TTM);
	for (u64 time = 25; time <= 35; time += 5)
		DRIVER(writer, RESTORED, time * MS, 1, GPU_A);
	DRIVER(writer, RESTORED, 40 * MS, 1, GPU_B);
	end();

	all = report("");
	EXPECT_STREQ("userptr", text_at(all, "/evictions/0/trigger"));
	EXPECT_EQ(3, number_at(all, "/evictions/0/count"));
	EXPECT_TRUE(is_exactly(at(all, "/evictions/0/time_ns"), 30 * MS));
	EXPECT_TRUE(is_exactly(at(all, "/evictions/1/time_ns"), 5 * MS));
	EXPECT_TRUE(is_exactly(at(all, "/summary/evicted_ns"), 30 * MS));
	EXPECT_TRUE(shows(text(""), "any +4 +1 +30 ms"));
}

static void migrate(u64 time, u64 address, u32 to, u32 error)
{
	for (u32 action = DRIVER_MIGRATION_STARTED; action <= DRIVER_MIGRATION_ENDED; action++)
		ADD(writer, DRIVER, T0 + time++,
		    .driver = { action, 1, GPU_A, MIGRATION_GPU_FAULT, to ? 0 : GPU_A, to,
				.error = error, .address = address, .bytes = 4096 });
}

TEST_F(report, a_late_hot_spot_is_found_among_many_cold_ones)
{
	json_object *all;

	begin();
	for (u64 i = 0; i < 20000; i++)
		migrate(2 * i, (1000 + i) * 2 * MiB, GPU_A, 0);
	for (u64 i = 0; i < 5; i++)
		migrate(MS + 2 * i, 0x400000 + i * 4096, i % 2 ? 0 : GPU_A, 0);
	migrate(2 * MS, 0x400000, GPU_A, ENOMEM);
	end();

	all = report("--top 1");
	EXPECT_EQ(20005, number_at(all, "/summary/migrations"));
	EXPECT_TRUE(number_at(all, "/summary/beyond_limits"));
	EXPECT_TRUE(shows(text(""), "4100 +0x400000 +3 +2 +20 KiB +gpu-fault"));
}

TEST_F(report, ranks_of_a_large_job)
{
	json_object *all;
	char *page;

	/* The eight ranks of a host take turns on its GPU, but rank 100 overruns into the next. */
	for (u32 rank = 0; rank < 288; rank++) {
		begin_rank(rank, g_strdup_printf("node%04u.cluster.example", rank / 8), "timeline");
		run_kernel(1, 1, 10 + rank % 8 * 10, 10 + rank % 8 * 10 + (rank == 100 ? 12 : 4));
		buffer(RECORD_ALLOC, 5, 0x1000, 1 + rank, 1 + rank);
		add_stack(1 + rank, "make_halo", 88);
		wait_edge(7000 + rank, 95, false);
		end();
	}
	all = report(".");
	EXPECT_EQ(288, rows_at(all, "/processes"));
	EXPECT_STREQ("node0012.cluster.example", text_at(all, "/processes/100/host"));
	EXPECT_EQ(7100, number_at(all, "/processes/100/pid"));
	EXPECT_EQ(36, rows_at(all, "/gpus"));
	EXPECT_TRUE(is_exactly(at(all, "/gpus/11/busy_ns"), 32 * MS));
	EXPECT_TRUE(is_exactly(at(all, "/gpus/12/busy_ns"), 38 * MS));
	EXPECT_TRUE(is_exactly(at(all, "/imbalance/0/kernel_ns/most"), 12 * MS));
	EXPECT_TRUE(is_exactly(at(all, "/imbalance/0/kernel_ns/mean"), 1160 * MS / 288));
	EXPECT_EQ(100, number_at(all, "/imbalance/0/kernel_ns/most_rank"));
	EXPECT_EQ(1, rows_at(all, "/sites"));
	EXPECT_EQ(288 * MiB, number_at(all, "/sites/0/peak_bytes"));
	EXPECT_EQ(2, number_at(report("--rank 99-100 ."), "/imbalance/0/ranks"));

	page = text(".");
	EXPECT_LE(widest_line(page), 100);
	EXPECT_LT(g_strv_length(g_strsplit(page, "\n", -1)), 100);
	EXPECT_TRUE(shows(page, "kernel time .* 12 ms \\(100\\) +2.98"));
	EXPECT_TRUE(shows(page, "BUSY.*\n +node0012 +0 +38 ms"));
	EXPECT_TRUE(shows(text("--top all ."), "node0035 +287 +7287 +solver +3187.0"));
}

TEST_F(report, what_was_not_recorded_is_not_zero)
{
	json_object *all;

	begin_rank(0, "node", "faults");
	ADD(writer, FAULT, ms(50), .fault = { 1, GPU_A, FAULT_NOT_PRESENT, 0, 0x7000 });
	end();
	all = report("rank0.bin");
	EXPECT_EQ(NULL, at(all, "/gpus"));
	EXPECT_EQ(NULL, at(all, "/processes/0/dispatches"));
	EXPECT_TRUE(shows(text("rank0.bin"), "Kernels: not recorded"));
	EXPECT_TRUE(shows(text("rank0.bin"), "gputrace explain.*\n.*\n +50 ms +fault .* 0x7000"));
	EXPECT_EQ(NULL, strchr(text("rank0.bin"), '%'));

	/* Its neighbour's GPU may have been busy with its work. */
	begin_rank(1, "node", "timeline");
	run_kernel(1, 1, 10, 20);
	end();
	all = report(".");
	EXPECT_EQ(0, number_at(all, "/gpus/0/idle_ns/min"));
	EXPECT_EQ(NULL, at(all, "/imbalance/0/kernel_ns"));
}

TEST_F(report, forgotten_time_is_not_idle)
{
	json_object *all;

	begin();
	ADD(writer, FORGOTTEN, ms(90), .forgotten = { ms(80), .freed_buffers = 3 });
	run_kernel(1, 1, 85, 95);
	end();
	all = report("");
	EXPECT_EQ(20 * MS, number_at(all, "/gpus/0/recorded_ns"));
	EXPECT_EQ(10 * MS, number_at(all, "/gpus/0/idle_ns/value"));
	EXPECT_TRUE(shows(text(""), "only the latest events.*\n +3 buffers were dropped"));
}

TEST_F(report, gaps_take_away_the_bounds_that_they_concern)
{
	json_object *all;

	begin();
	run_kernel(1, 1, 10, 20);
	wait_edge(TEST_TID, 10, false);
	wait_edge(TEST_TID, 20, true);
	ADD(writer, LOST, ms(30), .lost = { 5, "packets" });
	ADD(writer, LOST, ms(40), .lost = { 7, "packets" });
	ADD(writer, PROBE, T0, .probe = { 0, 0, HOOK_PREFIX "evictions", "no such function" });
	ADD(writer, PROBE, T0, .probe = { 0, 1, "doorbells", "" });
	end();

	all = report("");
	EXPECT_EQ(12, number_at(all, "/lost/0/count"));
	EXPECT_EQ(1, rows_at(all, "/probes"));
	EXPECT_EQ(NULL, at(all, "/kernels/0/time_ns/max"));
	EXPECT_EQ(NULL, at(all, "/summary/evicted_ns/max"));
	EXPECT_TRUE(is_exactly(at(all, "/summary/waiting_ns"), 10 * MS));
	EXPECT_TRUE(shows(text(""), "Evictions: none seen, but some may be missing"));
	EXPECT_TRUE(shows(text(""), "Migrations: none$"));
}

TEST_F(report, inputs_and_exit_statuses)
{
	struct result cut;

	write_every_record("out.bin");
	EXPECT_STREQ(text(""), run("cat out.bin | $GPUTRACE report -").out);
	cut = run("head -c -70 out.bin >cut.bin; $GPUTRACE report cut.bin");
	EXPECT_TRUE(ended_with(cut, 3));
	EXPECT_TRUE(shows(cut.out, "damaged or incomplete"));
	EXPECT_TRUE(ended_with(run("$GPUTRACE report /bin/sh"), 1));
	EXPECT_TRUE(ended_with(run("$GPUTRACE report --json >/dev/full"), 1));
	finish_trace(create_trace("out.bin"), T0);
	EXPECT_EQ(0, rows_at(report(""), "/processes"));
	EXPECT_TRUE(shows(text(""), "0 processes"));
}

TEST_HARNESS_MAIN
