// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Many traces in one timeline. */
#include "lib/harness.h"
#include "lib/perfetto.h"
#include "lib/sample_job.h"

#define WALL_CLOCK (1700000000 * NSEC_PER_SEC)
#define RANKS	   288
#define PER_HOST   8

/* clang-format off */
FIXTURE(merge) {};
FIXTURE_TEARDOWN(merge) {}
/* clang-format on */

FIXTURE_SETUP(merge)
{
	enter_scratch_directory();
	run("mkdir job");
}

/* Hosts boot out of order. */
static u64 uptime_of(u32 rank)
{
	return T0 + (rank / PER_HOST * 7 + 3) % 36 * 100 * NSEC_PER_SEC;
}

/* Every rank has the same pid, and by the wall clock launches its kernel @rank ms into the job. */
static void write_rank(u32 rank, u64 clock_error)
{
	struct trace_writer *writer = create_trace(g_strdup_printf("job/out.%u.bin", RANKS - rank));
	char *host = g_strdup_printf("node%u", rank / PER_HOST + 1);
	u64 began = uptime_of(rank), launch = began + (rank + 1) * MS;

	ADD(writer, SESSION, began,
	    .session = { WALL_CLOCK, MS, host, .boot_id = host, .clock_error_ns = clock_error });
	ADD(writer, GPU, began, .gpu = { GPU_A });
	ADD(writer, PROCESS, began,
	    .process = { 1, TEST_PID, .name = "solver", .rank = g_strdup_printf("%u", rank) });
	ADD(writer, QUEUE, began, .queue = { 1, 1, GPU_A, 1024 });
	ADD(writer, KERNEL, began, .kernel = { 1, .name = g_strdup_printf("of_rank_%u", rank) });
	add_packet(writer, launch, 0, 1, PACKET_RUNG | PACKET_ORDERED, 1);
	ADD(writer, COMPLETION, launch + MS / 2, .completion = { 1 });
	finish_trace(writer, launch + MS);
}

static void write_job(void)
{
	for (u32 rank = 0; rank < RANKS; rank++)
		write_rank(rank, (rank / PER_HOST + 1) * 10 * US);
}

TEST_F_TIMEOUT(merge, hosts_share_one_clock_in_the_timeline, 120)
{
	struct result result;
	GPtrArray *slices;

	if (perfetto_missing())
		SKIP(return, "%s", perfetto_missing());
	write_job();
	result = run("ulimit -n 32; $GPUTRACE decode job");
	ASSERT_TRUE(ended_with(result, 0));
	EXPECT_TRUE(contains(result.err, "36 hosts or boots by their wall clocks"));
	/* The two worst clocks are wrong by up to 360 and 350 µs. */
	EXPECT_TRUE(contains(result.err, "uncertainty of up to 710"));

	slices = perfetto_query(
		"out.pftrace",
		"select name, ts from slice where category = 'dispatch' order by ts");
	ASSERT_EQ(RANKS, slices->len);
	for (u32 rank = 0; rank < RANKS; rank++) {
		EXPECT_STREQ(g_strdup_printf("of_rank_%u", rank),
			     text_of(slices->pdata[rank], "name"));
		EXPECT_EQ(rank * MS,
			  number_of(slices->pdata[rank], "ts") - number_of(slices->pdata[0], "ts"));
	}
}

TEST_F(merge, json_lines_keep_each_clock_and_give_its_offset)
{
	GPtrArray *all, *sessions, *processes, *dispatches;
	s64 first = 0;

	write_job();
	all = decode_trace("job/*");
	sessions = of_type(all, "session");
	processes = of_type(all, "process");
	dispatches = of_type(all, "dispatch");
	ASSERT_EQ(RANKS, dispatches->len);
	for (u32 rank = 0; rank < RANKS; rank++) {
		s64 submit = number_of(dispatches->pdata[rank], "submit_ns");
		s64 aligned = submit + number_of(sessions->pdata[rank], "clock_offset_ns");

		first = first ?: aligned;
		EXPECT_EQ(rank, number_of(processes->pdata[rank], "rank"));
		EXPECT_EQ(uptime_of(rank) + (rank + 1) * MS, (u64)submit);
		EXPECT_EQ(rank * MS, aligned - first);
	}
}

TEST_F(merge, an_unsynchronised_clock_is_a_warning_only_between_hosts)
{
	write_rank(0, 0);
	write_rank(1, 0);
	EXPECT_EQ(NULL, strstr(run("$GPUTRACE decode job").err, "aligned"));
	write_rank(PER_HOST, US);
	EXPECT_TRUE(contains(
		run("$GPUTRACE decode job").err,
		"warning: aligned the clocks of 2 hosts or boots by their wall clocks, with an unknown"));
}

TEST_F(merge, a_directory_gives_only_its_current_traces)
{
	struct result result;

	write_rank(0, US);
	write_rank(1, US);
	result = run(
		"cd job; cp out.288.bin out.288.bin.old; mv out.287.bin renamed; mkfifo pipe; mkdir more; "
		"echo text >slurm-1.out; touch killed.bin; head -c 20 renamed >cut.bin; head -n 1 renamed >bare.bin; $GPUTRACE decode .; $GPUTRACE decode --to 1s -f jsonl -o - .");
	ASSERT_TRUE(ended_with(result, 3));
	EXPECT_TRUE(contains(result.err, "leaving out ./bare.bin, which has no records"));
	EXPECT_TRUE(contains(run("$GPUTRACE decode job job/renamed").err, "more than once"));
	EXPECT_TRUE(contains(result.err, "leaving out ./killed.bin, which is empty"));
	EXPECT_EQ(2, of_type(parse_lines(result.out), "dispatch")->len);
}

TEST_F(merge, an_empty_trace_among_several_is_left_out)
{
	struct result result;

	write_rank(0, US);
	result = run("cd job; head -c 20 out.*.bin >cut.bin; touch killed.bin; "
		     "$GPUTRACE decode -f jsonl -o - *.bin");
	EXPECT_TRUE(ended_with(result, 3));
	EXPECT_TRUE(contains(result.err, "leaving out killed.bin, which is empty"));
	EXPECT_EQ(1, of_type(parse_lines(result.out), "dispatch")->len);
	EXPECT_TRUE(ended_with(run("$GPUTRACE report job/*.bin"), 3));
	EXPECT_TRUE(ended_with(run("$GPUTRACE report job/cut.bin job/killed.bin"), 1));
}

TEST_F(merge, pipes_merge_as_files_do)
{
	write_rank(0, US);
	write_rank(PER_HOST, US);
	EXPECT_TRUE(ended_with(
		run("$GPUTRACE decode job && cat job/out.280.bin | "
		    "$GPUTRACE decode -o - - <(cat job/out.288.bin) | cmp - out.pftrace"),
		0));
}

TEST_F(merge, ranks_are_selected)
{
	GPtrArray *dispatches;
	struct result result;

	write_job();
	dispatches = of_type(decode_trace("--rank 200,7-8 job"), "dispatch");
	ASSERT_EQ(3, dispatches->len);
	EXPECT_STREQ("of_rank_7", text_of(dispatches->pdata[0], "kernel"));
	EXPECT_STREQ("of_rank_200", text_of(dispatches->pdata[2], "kernel"));

	result = run("$GPUTRACE decode --rank 288 job");
	EXPECT_TRUE(ended_with(result, 1) &&
		    contains(result.err, "no process has that pid or rank"));
}

TEST_F(merge, a_time_means_the_same_on_every_host)
{
	GPtrArray *dispatches;

	write_job();
	dispatches = of_type(decode_trace("--from 100.9ms --to 120.9ms job"), "dispatch");
	ASSERT_EQ(20, dispatches->len);
	EXPECT_STREQ("of_rank_100", text_of(dispatches->pdata[0], "kernel"));
}

TEST_F(merge, one_ranks_fault_gives_the_time_for_another)
{
	u32 around;

	write_sample_job("job", US);
	around = of_type(decode_trace("--rank 0 --around-fault=5ms job"), "dispatch")->len;
	EXPECT_GT(around, 0);
	EXPECT_LT(around, (u32)sample_kernels(0) / 4);
}

TEST_F(merge, a_report_gives_a_fault_one_time_whatever_is_selected)
{
	const char *time = "$GPUTRACE report %s job | awk '$3 == \"fault\" { print $1, $2 }'";
	const char *whole;

	write_sample_job("job", US);
	whole = run(time, "").out;
	EXPECT_TRUE(contains(whole, " ms"));
	EXPECT_STREQ(whole, run(time, "--around-fault=5ms").out);
}

TEST_HARNESS_MAIN
