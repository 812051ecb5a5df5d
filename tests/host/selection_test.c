// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Decoding a part of a trace, and what long work looks like. */
#include "lib/harness.h"
#include "lib/perfetto.h"
#include "lib/traces.h"

#define LOOP 1500000

/* clang-format off */
FIXTURE(selection) {};
FIXTURE_TEARDOWN(selection) {}
/* clang-format on */

FIXTURE_SETUP(selection)
{
	enter_scratch_directory();
}

static u32 count(const char *arguments, const char *type)
{
	return of_type(decode_trace(arguments), type)->len;
}

static bool says(struct result result, int status, const char *message)
{
	return ended_with(result, status) && contains(result.err, message);
}

static void write_loop(u64 dispatches)
{
	struct trace_writer *writer = start_trace("out.bin");

	finish_trace(writer, add_launch_loop(writer, dispatches, 5 * US));
}

TEST_F(selection, kernels_by_part_of_their_name_or_by_pattern)
{
	write_loop(10 * TEST_KERNELS);
	EXPECT_EQ(10, count("--kernel 'l_7(float*)' out.bin", "dispatch"));
	EXPECT_EQ(110, count("--kernel kernel_1 out.bin", "dispatch"));
	EXPECT_EQ(60, count("--kernel 'kernel_?0*' --kernel '_3(' out.bin", "dispatch"));
	EXPECT_TRUE(says(run("$GPUTRACE decode --kernel _50"), 0, " 10 dispatches"));
}

TEST_F(selection, gpus_keep_the_copies_that_touch_them)
{
	write_every_record("out.bin");
	EXPECT_EQ(1, count("--gpu 1 out.bin", "dispatch"));
	EXPECT_EQ(1, count("--gpu 1 out.bin", "fault"));
	EXPECT_EQ(0, count("--gpu 0 out.bin", "dispatch"));
	EXPECT_EQ(0, count("--gpu 0 out.bin", "fault"));
	EXPECT_EQ(1, count("--gpu 0 out.bin", "copy"));
	EXPECT_EQ(0, count("--gpu 2 out.bin", "copy"));
	EXPECT_EQ(1, count("--gpu 2 out.bin", "lost"));
}

TEST_F(selection, processes_of_one_trace)
{
	struct trace_writer *writer = start_trace("out.bin");
	GPtrArray *all;

	ADD(writer, PROCESS, T0, .process = { 2, 77, .name = "other", .rank = "3" });
	ADD(writer, QUEUE, T0, .queue = { 2, 2, GPU_B, 1024 });
	add_packet(writer, T0 + MS, 0, 1, PACKET_RUNG, 0);
	ADD(writer, PACKET, T0 + MS,
	    .packet = { 2, 78, PACKET_DISPATCH, PACKET_RUNG, .kernel = 2 });
	finish_trace(writer, T0 + 2 * MS);

	all = decode_trace("--pid 77 out.bin");
	ASSERT_EQ(1, of_type(all, "dispatch")->len);
	EXPECT_EQ(77, number_of(of_type(all, "dispatch")->pdata[0], "pid"));
	EXPECT_EQ(1, of_type(all, "process")->len);
	EXPECT_EQ(1, count("--rank 3 out.bin", "dispatch"));
	EXPECT_EQ(2, count("--pid 77,4100 - <out.bin", "dispatch"));
}

/* Bytes of the trace that a decode reads */
static u64 bytes_read(const char *options)
{
	return g_ascii_strtoull(
		run("$GPUTRACE decode -o /dev/null %s; awk '/^rchar/ { print $2 }' /proc/$$/io; :",
		    options)
			.out,
		NULL, 10);
}

TEST_F_TIMEOUT(selection, a_window_is_a_piece_of_the_whole_and_skips_the_rest, 120)
{
	write_loop(LOOP);
	/* The lines whose start_ns is at most 4.01 s after T0, and whose end_ns is at least 4 s
	 * after. */
	EXPECT_TRUE(ended_with(
		run("$GPUTRACE decode -f jsonl -o - | grep -E '\"end_ns\":50040[01]' | "
		    "awk -F '\"start_ns\":' '$2 + 0 <= 5004010000000' >whole; "
		    "$GPUTRACE decode -f jsonl -o - --from 4s --to 5004010000000 | grep end_ns >part; "
		    "test $(wc -l <part) -gt 1900 && cmp whole part"),
		0));
	EXPECT_LT(bytes_read("--from 4 --to 4.01"), bytes_read("") * 3 / 4);
}

TEST_F(selection, around_a_fault)
{
	struct trace_writer *writer = start_trace("out.bin");
	u64 end = add_launch_loop(writer, 3000, MS), fault = end - 500 * MS;
	GPtrArray *all, *dispatches;

	ADD(writer, FAULT, fault, .fault = { 1, GPU_A, .address = 0x1000 });
	finish_trace(writer, end);
	all = decode_trace("--around-fault=100ms out.bin");
	dispatches = of_type(all, "dispatch");
	EXPECT_EQ(1, of_type(all, "fault")->len);
	EXPECT_TRUE(dispatches->len > 180 && dispatches->len < 220);
	for (u32 i = 0; i < dispatches->len; i++) {
		EXPECT_GE(number_of(dispatches->pdata[i], "end_ns"), (s64)(fault - 100 * MS));
		EXPECT_LE(number_of(dispatches->pdata[i], "start_ns"), (s64)(fault + 100 * MS));
	}
	EXPECT_GT(count("--around-fault out.bin", "dispatch"), 1400);
}

TEST_F(selection, buffers_that_span_the_window)
{
	struct trace_writer *writer = start_trace("out.bin");
	struct record_buffer buffer = { 1, TEST_TID, BUFFER_ALLOCATED, { MEMORY_VRAM, GPU_A } };
	json_object *interval;
	GPtrArray *items;

	if (perfetto_missing())
		SKIP(return, "%s", perfetto_missing());
	for (u64 i = 1; i <= 2; i++) {
		buffer.address = buffer.bytes = i * MiB;
		ADD(writer, ALLOC, T0 + i * MS, .buffer = buffer);
	}
	ADD(writer, FREE, T0 + 3 * MS, .buffer = buffer);
	buffer.address = buffer.bytes = MiB;
	ADD(writer, FREE, T0 + 30 * MS, .buffer = buffer);
	ADD(writer, PROCESS_END, T0 + 40 * MS, .process_end = { 1 });
	finish_trace(writer, T0 + 40 * MS);

	run("for format in perfetto legion; do $GPUTRACE decode -f $format --from 10ms --to 20ms; done");
	EXPECT_STREQ("5000010000000 1048576",
		     perfetto_answer("out.pftrace",
				     "select ts || ' ' || cast(value as int) it from counter"));
	items = parse_lines(run("$TOP/tests/legion/check out.legion").out);
	ASSERT_EQ(1, items->len);
	interval = json_object_object_get(items->pdata[0], "interval");
	EXPECT_EQ(T0 + 10 * MS, number_of(interval, "start"));
	EXPECT_EQ(T0 + 20 * MS, number_of(interval, "stop"));
}

TEST_F(selection, mistakes_name_their_cure)
{
	write_loop(10);
	EXPECT_TRUE(says(run("$GPUTRACE decode --around-fault"), 1,
			 "no fault or hang to be around; select"));
	EXPECT_TRUE(says(run("$GPUTRACE decode --from 2 --to 1"), 2, "later than --to"));
	EXPECT_TRUE(says(run("$GPUTRACE decode --from soon"), 2, "'soon'"));
	EXPECT_TRUE(says(run("$GPUTRACE decode --gpu 3-1"), 2, "such as 3 or 0,4-7"));
	EXPECT_STREQ("out.bin\n", run("ls -A").out);
	write_every_record("out.bin");
	EXPECT_TRUE(says(run("$GPUTRACE decode --from 1h"), 0, "the selection holds no GPU work"));
	EXPECT_TRUE(
		says(run("$GPUTRACE decode --kernel gemm"), 0, "the selection holds no GPU work"));
}

TEST_F_TIMEOUT(selection, too_much_for_the_viewer_is_a_warning, 120)
{
	write_loop(LOOP);
	EXPECT_TRUE(says(run("$GPUTRACE decode -o /dev/null out.bin{,,,}"), 0,
			 "too large for the viewer; select a part with --rank, --from"));
	EXPECT_EQ(NULL, strstr(run("$GPUTRACE decode -o /dev/null --to 1").err, "too large"));
}

/* A reader that waits makes the work long on any machine. */
TEST_F_TIMEOUT(selection, progress_shows_only_on_a_terminal, 120)
{
	const char *decode = "$GPUTRACE decode -o - | { sleep 0.5; cat >/dev/null; }";

	write_loop(600000);
	EXPECT_TRUE(
		g_regex_match_simple("\\[#+ *\\] +\\d+%, \\d+ s to go\r\033\\[Kgputrace: 1 process",
				     run("script -qec '%s' /dev/null", decode).out, 0, 0));
	EXPECT_EQ(NULL, strstr(run("%s", decode).err, "to go"));
}

TEST_HARNESS_MAIN
