// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* 'gputrace explain' as a user meets it. */
#include <fcntl.h>

#include "lib/failures.h"
#include "lib/faults.h"
#include "lib/harness.h"

#define KERNEL "void halo_exchange<6>(float*, View)"
#define RUNTIME_LINE \
	"Memory access fault by GPU node-2 (Agent handle: 0x55d0) on address 0x7f0000500000. Reason: Unknown."

/* clang-format off */
FIXTURE(explain) {};
FIXTURE_TEARDOWN(explain) {}
/* clang-format on */

FIXTURE_SETUP(explain)
{
	enter_scratch_directory();
}

static struct trace_writer *rank_trace(u32 rank, const char *kernel)
{
	return start_rank(create_trace(g_strdup_printf("out.%u.bin", rank)), rank, kernel);
}

static void write_faulting_rank(u32 rank, const char *kernel, u64 time)
{
	struct trace_writer *writer = rank_trace(rank, kernel);

	add_fault(writer, time);
	finish_trace(writer, time + MS);
}

static void write_killed_rank(u32 rank, const char *stalled_in)
{
	struct trace_writer *writer = rank_trace(rank, stalled_in ?: KERNEL);

	if (stalled_in)
		add_stall(writer, T0 + MS);
	ADD(writer, PROCESS_END, T0 + 20 * MS, .process_end = { 1, false, SIGTERM });
	finish_trace(writer, T0 + 21 * MS);
}

static u32 occurrences(const char *text, const char *part)
{
	return g_strv_length(g_strsplit(text, part, -1)) - 1;
}

TEST_F(explain, a_job_step_gets_one_summary)
{
	struct result result;

	write_killed_rank(0, NULL);
	write_killed_rank(1, NULL);
	write_killed_rank(2, "ncclDevKernel_Generic");
	write_faulting_rank(3, KERNEL, T0 + 9 * MS);
	write_faulting_rank(4, KERNEL, T0 + 8 * MS);
	write_faulting_rank(5, "other()", T0 + 10 * MS);
	result = run("$GPUTRACE explain out.*.bin");
	ASSERT_TRUE(ended_with(result, 0));
	EXPECT_TRUE(contains(result.out, "job 3187, step 0: 6 of 288 ranks\n  first     rank 4 "));
	EXPECT_TRUE(
		contains(result.out, "ranks 3-4: Memory access fault: use after free, in " KERNEL));
	EXPECT_TRUE(
		contains(result.out, "rank 5: Memory access fault: use after free, in other()"));
	EXPECT_TRUE(contains(result.out, "rank 2: waiting for peers"));
	EXPECT_TRUE(contains(result.out, "ranks 0-1: merely killed"));
	EXPECT_EQ(2, occurrences(result.out, "evict_lru at memory.cpp:142"));
	EXPECT_EQ(NULL, strstr(result.out, "differs"));
	EXPECT_STREQ(
		"2\n4\n3\n5\n",
		run("$GPUTRACE explain --json out.*.bin | grep -o '\"rank\":[0-9]*' | cut -d: -f2")
			.out);
}

TEST_F(explain, a_crashed_rank_is_not_merely_killed_nor_an_absent_one_accused)
{
	struct trace_writer *writer = rank_trace(287, KERNEL);
	struct result result;

	ADD(writer, PROCESS_END, T0 + MS, .process_end = { 1, false, SIGSEGV });
	finish_trace(writer, T0 + 2 * MS);
	for (u32 rank = 0; rank < 200; rank++)
		write_killed_rank(rank, "ncclDevKernel_Generic");
	result = run("$GPUTRACE explain out.*.bin");
	EXPECT_TRUE(contains(result.out, "differs   rank 287:"));
	EXPECT_TRUE(contains(result.out, "rank 287: crashed on the host"));
	EXPECT_EQ(NULL, strstr(result.out, "merely"));
	result = run("rm out.287.bin; $GPUTRACE explain out.*.bin");
	EXPECT_TRUE(contains(result.out, "ranks 200-287: no trace was given"));
	EXPECT_EQ(NULL, strstr(result.out, "differs"));
}

TEST_F(explain, the_json_has_the_promised_fields)
{
	json_object *incident, *culprit, *buffer, *frame;

	write_faulting_rank(4, KERNEL, T0 + MS);
	incident = list_of(explain_json("out.4.bin"), "incidents")->pdata[0];
	culprit = json_object_object_get(incident, "culprit");
	buffer = json_object_object_get(incident, "buffer");
	frame = list_of(buffer, "freed_at")->pdata[0];
	EXPECT_STREQ("vm-fault", text_of(incident, "kind"));
	EXPECT_STREQ("use-after-free", text_of(incident, "cause"));
	EXPECT_STREQ("certain", text_of(incident, "confidence"));
	EXPECT_STREQ("0x7f0000500000", text_of(incident, "address"));
	EXPECT_EQ(TEST_PID + 4, number_of(incident, "pid"));
	EXPECT_EQ(0, number_of(incident, "gpu"));
	EXPECT_STREQ("dispatch", text_of(culprit, "type"));
	EXPECT_STREQ(KERNEL, text_of(culprit, "kernel"));
	EXPECT_EQ(1, number_of(culprit, "argument"));
	EXPECT_EQ(8, number_of(culprit, "argument_offset"));
	EXPECT_EQ((s64)HALO_BYTES, number_of(buffer, "bytes"));
	EXPECT_STREQ("/src/memory.cpp", text_of(frame, "file"));
	EXPECT_EQ(FREED_LINE, number_of(frame, "line"));
}

TEST_F(explain, neighbours_are_listed_and_drawn)
{
	struct record_buffer buffer = {
		1, 1, BUFFER_ALLOCATED, { MEMORY_VRAM, GPU_A }, HALO - 16 * MiB, 8 * MiB
	};
	struct trace_writer *writer = rank_trace(0, KERNEL);

	ADD(writer, ALLOC, T0 + 3, .buffer = buffer);
	buffer.address = HALO + HALO_BYTES + 2 * MiB;
	ADD(writer, ALLOC, T0 + 3, .buffer = buffer);
	add_fault(writer, T0 + MS);
	finish_trace(writer, T0 + 2 * MS);
	EXPECT_TRUE(contains(run("$GPUTRACE explain out.0.bin").out,
			     "  nearby    0x7effff000000      8 MiB  VRAM buffer, live\n"
			     "            0x7f0004200000      8 MiB  VRAM buffer, live\n"));
	EXPECT_STREQ(
		"[#] 0x7effff000000\n8 MiB between\n[*] 0x7f0000000000\n==> 0x7f0000500000\n"
		"2 MiB between\n[#] 0x7f0004200000\n",
		run("$GPUTRACE explain -v out.0.bin | grep -oE '(\\[.]|==>) 0x\\w+|\\w+ MiB between'")
			.out);
}

TEST_F(explain, lost_events_and_damage_take_certainty_away)
{
	struct trace_writer *writer = rank_trace(0, KERNEL);
	struct result result;

	ADD(writer, LOST, T0 + 5, .lost = { 3, "state" });
	add_fault(writer, T0 + MS);
	finish_trace(writer, T0 + 2 * MS);
	result = run("$GPUTRACE explain out.0.bin");
	EXPECT_TRUE(contains(result.out, "use after free (likely)"));
	EXPECT_TRUE(contains(result.out, "3 events were lost"));

	write_faulting_rank(1, KERNEL, T0 + MS);
	result = run("head -c -70 out.1.bin | $GPUTRACE explain");
	EXPECT_TRUE(ended_with(result, 3));
	EXPECT_TRUE(contains(result.out, "evict_lru"));
	EXPECT_TRUE(contains(result.err, "is incomplete"));
}

TEST_F(explain, names_cannot_steer_a_terminal_or_break_the_json)
{
	const char *name = "evil\033[2J\n\"\xff()";
	json_object *incident;

	write_faulting_rank(0, name, T0 + MS);
	EXPECT_TRUE(contains(run("$GPUTRACE explain -v out.0.bin").out, "evil\\x1b[2J\\x0a"));
	EXPECT_EQ(NULL, strchr(run("$GPUTRACE explain out.0.bin").out, '\033'));
	incident = list_of(explain_json("out.0.bin"), "incidents")->pdata[0];
	EXPECT_STREQ(g_utf8_make_valid(name, -1),
		     text_of(json_object_object_get(incident, "culprit"), "kernel"));
}

TEST_F(explain, a_log_is_matched_to_its_trace_or_stands_alone)
{
	GPtrArray *incidents;

	write_faulting_rank(4, KERNEL, T0 + MS);
	run("echo '4: " RUNTIME_LINE "' >job.out");
	incidents = list_of(explain_json("job.out out.4.bin"), "incidents");
	ASSERT_EQ(1, incidents->len);
	EXPECT_STREQ("use-after-free", text_of(incidents->pdata[0], "cause"));
	EXPECT_TRUE(contains(text_of(incidents->pdata[0], "log"), "Unknown"));

	incidents = list_of(explain_json("<job.out"), "incidents");
	ASSERT_EQ(1, incidents->len);
	EXPECT_STREQ("unknown", text_of(incidents->pdata[0], "cause"));
	EXPECT_EQ(2, number_of(incidents->pdata[0], "kfd_node"));
	EXPECT_TRUE(contains(run("echo fine | $GPUTRACE explain").out,
			     "no fault, queue error or hang is in this log"));
}

TEST_F(explain, one_bad_file_does_not_cost_the_rest)
{
	struct result result;

	write_faulting_rank(4, KERNEL, T0 + MS);
	result = run("$GPUTRACE explain missing.bin out.4.bin");
	EXPECT_TRUE(ended_with(result, 1));
	EXPECT_TRUE(contains(result.err, "cannot read missing.bin"));
	EXPECT_TRUE(contains(result.out, "use after free"));
	EXPECT_STREQ("", run("$GPUTRACE explain missing.bin").out);
}

TEST_F(explain, a_trace_of_the_first_format_gives_its_fault)
{
	GPtrArray *incidents =
		list_of(explain_json("$TOP/tests/traces/every-record-1.0.bin"), "incidents");

	ASSERT_EQ(1, incidents->len);
	EXPECT_STREQ("0x7f1004000000", text_of(incidents->pdata[0], "address"));
	EXPECT_EQ(TEST_PID, number_of(incidents->pdata[0], "pid"));
}

static int create_output(void *unused)
{
	return open("out.bin", O_RDWR | O_CREAT, 0600);
}

static int replace_output(void *unused, int fd)
{
	return fd < 0 ? open("new.bin", O_RDWR | O_CREAT | O_EXCL, 0600) :
			rename("new.bin", "out.bin");
}

TEST_F_TIMEOUT(explain, a_free_from_before_the_window_is_still_named, 120)
{
	const struct trace_options options = { MiB, false, create_output, replace_output };
	struct trace_writer *writer;
	u64 end;

	ASSERT_EQ(0, trace_writer_start(&options, &writer));
	end = add_launch_loop(start_rank(writer, 0, KERNEL), 2000000, 5 * US);
	add_fault(writer, end);
	finish_trace(writer, end + MS);
	EXPECT_LE(atoi(run("stat -c %%s out.bin").out), (int)MiB);
	EXPECT_LT(atoi(run("$GPUTRACE decode -f jsonl -o - | grep -c '\"dispatch\"'").out),
		  1000000);
	EXPECT_TRUE(contains(run("$GPUTRACE explain out.bin").out, "evict_lru at memory.cpp:142"));
}

TEST_HARNESS_MAIN
