// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* 'gputrace decode -f csv', as sqlite3 reads it. */
#include <sys/resource.h>

#include "lib/agent.h"
#include "lib/registers.h"
#include "model/event.h"

#define DECODE	     "$GPUTRACE decode -f csv "
#define KERNEL_TRACE "gputrace_kernel_trace.csv"
#define KERNEL_STATS "gputrace_kernel_stats.csv"
#define COPY_TRACE   "gputrace_memory_copy_trace.csv"
#define COPY_STATS   "gputrace_memory_copy_stats.csv"

#define ORDERED	  (PACKET_RUNG | PACKET_ORDERED)
#define SYSTEM	  ((struct memory){ MEMORY_SYSTEM, 0 })
#define VRAM(gpu) ((struct memory){ MEMORY_VRAM, gpu })

FIXTURE(csv)
{
	struct trace_writer *writer;
	u64 now, index, operation;
};

typedef FIXTURE_DATA(csv) story;

static void begin(story *self, struct trace_writer *writer)
{
	*self = (story){ .writer = writer, .now = T0 };
	/* The GPU counts nanoseconds since boot, so its stamps are the times to expect. */
	for (u64 time = T0; time <= T0 + 60 * NSEC_PER_SEC; time += 10 * NSEC_PER_SEC)
		ADD(writer, CLOCK, time, .clock = { GPU_A, time });
}

/* clang-format off */
FIXTURE_SETUP(csv) { enter_scratch_directory(); begin(self, start_trace("out.bin")); }
FIXTURE_TEARDOWN(csv) {}
/* clang-format on */

/* The last operation starts 1 us after its submission. The next is submitted 2 us after its end. */
static void complete(story *self, enum timing timing, u64 duration)
{
	u64 start = self->now + US, end = start + duration;

	if (timing == TIMING_EXACT)
		ADD(self->writer, COMPLETION, end + US,
		    .completion = { self->operation, 0, GPU_A, start, end });
	else if (timing == TIMING_ESTIMATED)
		ADD(self->writer, COMPLETION, end + US, .completion = { self->operation });
	self->now = end + 2 * US;
}

static void launch(story *self, u32 kernel, enum timing timing, u64 duration)
{
	add_packet(self->writer, self->now, self->index++, kernel, ORDERED, ++self->operation);
	complete(self, timing, duration);
}

static void launch_named(story *self, const char *name, u64 duration)
{
	u32 id = TEST_KERNELS + 1 + self->index;

	ADD(self->writer, KERNEL, self->now, .kernel = { id, .name = name });
	launch(self, id, TIMING_EXACT, duration);
}

static void call_copy(story *self, u32 process, u32 call, struct memory from, struct memory to)
{
	ADD(self->writer, TRANSFER, self->now,
	    .transfer = { process, TEST_TID, ++self->operation, 0, 1, TRANSFER_COPY, call, GPU_A, 0,
			  from, to, 0x1000, 0x2000, 64 });
}

static void copy(story *self, struct memory from, struct memory to, u64 duration)
{
	call_copy(self, 1, CALL_ASYNC, from, to);
	complete(self, TIMING_EXACT, duration);
}

static struct result decode(story *self)
{
	finish_trace(self->writer, self->now);
	return run(DECODE "out.bin");
}

static const char *output_of(struct result result)
{
	return ended_with(result, 0) && !*result.err ? g_strchomp(result.out) : result.err;
}

/* Each file in out.csv is a table, without its prefix. A complaint about one spoils the answer. */
static const char *sql(const char *query)
{
	return output_of(run("set --; for file in out.csv/*; do name=${file#*_}; "
			     "set -- \"$@\" \".import --csv $file ${name%%.csv}\"; done; "
			     "sqlite3 -bail :memory: \"$@\" %s",
			     g_shell_quote(query)));
}

static const char *files(void)
{
	return output_of(run("LC_ALL=C ls -A out.csv | xargs"));
}

/* How many names the statistics file has right, by the exact rows of the trace file, and in all */
static const char *recompute(const char *stats, const char *trace, const char *name)
{
	return sql(g_strdup_printf(
		"with runs as (select %s as key, End_Timestamp - Start_Timestamp as ns from %s "
		"              where Timing = 'exact'), "
		"spread as (select *, ns - avg(ns) over (partition by key) as off from runs), "
		"truth as (select key, count() n, sum(ns) total, avg(ns) mean, min(ns) least, "
		"                 max(ns) most, 100.0 * sum(ns) / (select sum(ns) from runs) share, "
		"                 sqrt(sum(off * off) / max(count() - 1, 1)) deviation "
		"          from spread group by key) "
		"select sum(Calls + 0 = n and TotalDurationNs + 0 = total and MinNs + 0 = least and "
		"           MaxNs + 0 = most and abs(AverageNs - mean) < 1e-4 and "
		"           abs(Percentage - share) <= share / 100 and "
		"           abs(StdDev - deviation) < 1e-4), count() "
		"from truth full join %s on Name = key",
		name, trace, stats));
}

TEST_F(csv, the_files_are_as_rocprofv3_writes_them)
{
	ADD(self->writer, KERNEL, T0,
	    .kernel = { 60, .name = "void add<float>(float*, int)", .registers = { 12, 0, 48 } });
	ADD(self->writer, PACKET, T0,
	    .packet = { 1,
			TEST_TID,
			PACKET_DISPATCH,
			ORDERED,
			self->index++,
			++self->operation,
			60,
			{ 4096, 16, 2 },
			{ 64, 4, 1 },
			48,
			513 });
	complete(self, TIMING_EXACT, 500);
	copy(self, SYSTEM, VRAM(GPU_B), 7000);
	ASSERT_TRUE(ended_with(decode(self), 0));

	EXPECT_STREQ(KERNEL_STATS " " KERNEL_TRACE " " COPY_STATS " " COPY_TRACE, files());
	EXPECT_STREQ(
		"\"Kind\",\"Agent_Id\",\"Queue_Id\",\"Stream_Id\",\"Thread_Id\",\"Dispatch_Id\","
		"\"Kernel_Id\",\"Kernel_Name\",\"Correlation_Id\",\"Start_Timestamp\","
		"\"End_Timestamp\",\"LDS_Block_Size\",\"Scratch_Size\",\"VGPR_Count\","
		"\"Accum_VGPR_Count\",\"SGPR_Count\",\"Workgroup_Size_X\",\"Workgroup_Size_Y\","
		"\"Workgroup_Size_Z\",\"Grid_Size_X\",\"Grid_Size_Y\",\"Grid_Size_Z\",\"Timing\"\n"
		"\"KERNEL_DISPATCH\",\"Agent 2\",1,,4101,1,51,\"void add<float>(float*, int)\",1,"
		"5000000001000,5000000001500,1024,48,12,0,48,64,4,1,4096,16,2,\"exact\"\n",
		run("cat out.csv/" KERNEL_TRACE).out);
	EXPECT_STREQ(
		"\"Kind\",\"Direction\",\"Stream_Id\",\"Source_Agent_Id\",\"Destination_Agent_Id\","
		"\"Correlation_Id\",\"Start_Timestamp\",\"End_Timestamp\",\"Timing\"\n"
		"\"MEMORY_COPY\",\"MEMORY_COPY_HOST_TO_DEVICE\",,,\"Agent 3\",2,5000000004500,"
		"5000000011500,\"exact\"\n",
		run("cat out.csv/" COPY_TRACE).out);
}

TEST_F(csv, statistics_have_known_answers_longest_first)
{
	struct result result;

	launch(self, 3, TIMING_EXACT, 50);
	launch(self, 2, TIMING_EXACT, 4950);
	for (u64 ns = 331667 - 2000; ns <= 331667 + 2000; ns += 2000)
		launch(self, 1, TIMING_EXACT, ns);
	result = decode(self);
	ASSERT_TRUE(ended_with(result, 0));
	EXPECT_EQ(NULL, strstr(result.err, "warning"));
	EXPECT_STREQ(
		"\"Name\",\"Calls\",\"TotalDurationNs\",\"AverageNs\",\"Percentage\",\"MinNs\","
		"\"MaxNs\",\"StdDev\"\n"
		"\"kernel_1(float*)\",3,995001,331667.000000,99.50,329667,333667,2000.000000\n"
		"\"kernel_2(float*)\",1,4950,4950.000000,0.4950,4950,4950,0.00000000e+00\n"
		"\"kernel_3(float*)\",1,50,50.000000,5.000e-03,50,50,0.00000000e+00\n",
		run("cat out.csv/" KERNEL_STATS).out);
	EXPECT_STREQ(KERNEL_STATS " " KERNEL_TRACE " " COPY_TRACE, files());
}

TEST_F(csv, sqlite_finds_the_same_statistics)
{
	const struct memory places[] = { SYSTEM, VRAM(GPU_A), VRAM(GPU_B) };
	GRand *random = g_rand_new_with_seed(8);

	for (u32 i = 0; i < 2000; i++) {
		launch(self, 1 + i % 40, TIMING_EXACT, g_rand_int_range(random, 1, MS));
		copy(self, places[i % 3], places[i / 3 % 3], g_rand_int_range(random, 1, MS));
	}
	/* Their squares overflow, and each is another code object's. */
	for (u32 i = 0; i < 5; i++)
		launch_named(self, "long", 10 * NSEC_PER_SEC + i);
	launch(self, 41, TIMING_EXACT, 0);
	ASSERT_TRUE(ended_with(decode(self), 0));

	EXPECT_STREQ("42|42", recompute("kernel_stats", "kernel_trace", "Kernel_Name"));
	EXPECT_STREQ("4|4", recompute("memory_copy_stats", "memory_copy_trace", "Direction"));
	EXPECT_STREQ("2006|2006|1", sql("select count(), count(distinct Dispatch_Id), "
					"min(End_Timestamp - Start_Timestamp) from kernel_trace"));
	EXPECT_STREQ("4006", sql("select count() from (select Correlation_Id from kernel_trace "
				 "union select Correlation_Id from memory_copy_trace)"));
}

TEST_F(csv, copies_have_their_directions_and_agents)
{
	ADD(self->writer, GPU, T0, .gpu = { .gpu = 7, .index = 2, .kfd_node = 1 });
	copy(self, SYSTEM, VRAM(7), 10);
	copy(self, VRAM(GPU_B), SYSTEM, 10);
	copy(self, VRAM(GPU_A), VRAM(GPU_A), 10);
	copy(self, VRAM(GPU_A), VRAM(GPU_B), 10);
	copy(self, SYSTEM, SYSTEM, 10);
	copy(self, (struct memory){ 0 }, VRAM(GPU_A), 10);
	ASSERT_TRUE(ended_with(decode(self), 0));
	EXPECT_STREQ("MEMORY_COPY_HOST_TO_DEVICE|Agent 0|Agent 1\n"
		     "MEMORY_COPY_DEVICE_TO_HOST|Agent 3|Agent 0\n"
		     "MEMORY_COPY_DEVICE_TO_DEVICE|Agent 2|Agent 2\n"
		     "MEMORY_COPY_DEVICE_TO_DEVICE|Agent 2|Agent 3\n"
		     "MEMORY_COPY_HOST_TO_HOST|Agent 0|Agent 0\n"
		     "||Agent 2",
		     sql("select Direction, Source_Agent_Id, Destination_Agent_Id "
			 "from memory_copy_trace"));
}

TEST_F(csv, what_is_unknown_is_empty)
{
	ADD(self->writer, PACKET, T0,
	    .packet = { 9, 0, PACKET_DISPATCH, ORDERED, 0, 0, 999, { 8, 1, 1 }, { 8, 1, 1 } });
	ASSERT_TRUE(ended_with(decode(self), 0));
	EXPECT_STREQ("\"KERNEL_DISPATCH\",,9,,,1,,,1,,,0,0,,,,8,1,1,8,1,1,\"unknown\"\n",
		     run("tail -n +2 out.csv/" KERNEL_TRACE).out);
}

TEST_F(csv, each_kernel_keeps_its_own_register_counts)
{
	for (u32 id = 100; id < 400; id++) {
		ADD(self->writer, KERNEL, T0,
		    .kernel = { id, .name = g_strdup_printf("%u", id),
				.registers = { id % 4, id % 5, id % 7 } });
		launch(self, id, TIMING_EXACT, 10);
	}
	ASSERT_TRUE(ended_with(decode(self), 0));
	EXPECT_STREQ(
		"300",
		sql("select count() from kernel_trace "
		    "where VGPR_Count || Accum_VGPR_Count || SGPR_Count = iif(Kernel_Name % 4, "
		    "(Kernel_Name % 4) || (Kernel_Name % 5) || (Kernel_Name % 7), '')"));
}

TEST_F(csv, statistics_of_a_part_say_so)
{
	struct result result;

	launch(self, 1, TIMING_EXACT, 700);
	launch(self, 1, TIMING_ESTIMATED, 5 * MS);
	launch(self, 2, TIMING_ESTIMATED, 5 * MS);
	copy(self, SYSTEM, VRAM(GPU_A), 900);
	call_copy(self, 1, CALL_SYNC, SYSTEM, VRAM(GPU_A));
	complete(self, TIMING_ESTIMATED, MS);
	launch(self, 3, TIMING_UNKNOWN, 0);
	result = decode(self);
	ASSERT_TRUE(ended_with(result, 0));

	EXPECT_TRUE(contains(result.err,
			     "only 1 of 4 dispatches (left out: 2 estimated; 1 never seen "
			     "to run); for exact times, use 'gputrace record --gpu-time'"));
	EXPECT_TRUE(
		contains(result.err,
			 "only 1 of 2 copies (left out: 1 synchronous, which cannot be exact)\n"));
	EXPECT_STREQ(KERNEL_TRACE " " COPY_TRACE " gputrace_partial_kernel_stats.csv "
				  "gputrace_partial_memory_copy_stats.csv",
		     files());
	EXPECT_STREQ("exact|1|0\nestimated|1|0\nestimated|1|0\nunknown|0|1",
		     sql("select Timing, End_Timestamp - Start_Timestamp > 0, "
			 "Start_Timestamp || End_Timestamp = '' from kernel_trace"));
	EXPECT_STREQ("kernel_1(float*)|1|700\nMEMORY_COPY_HOST_TO_DEVICE|1|900",
		     sql("select Name, Calls, TotalDurationNs from partial_kernel_stats union all "
			 "select Name, Calls, TotalDurationNs from partial_memory_copy_stats"));
}

TEST_F(csv, estimates_give_no_statistics_and_leave_no_old_ones)
{
	struct result result;

	launch(self, 1, TIMING_EXACT, 700);
	copy(self, SYSTEM, VRAM(GPU_A), 900);
	launch(self, 1, TIMING_UNKNOWN, 0);
	ASSERT_TRUE(ended_with(decode(self), 0));
	EXPECT_TRUE(contains(files(), COPY_STATS) && contains(files(), "partial_kernel_stats"));
	run("touch out.csv/77_kernel_stats.csv");

	begin(self, start_trace("out.bin"));
	self->now = add_launch_loop(self->writer, 1000, 100 * US);
	result = decode(self);
	ASSERT_TRUE(ended_with(result, 0));
	EXPECT_TRUE(contains(result.err,
			     "no dispatch has an exact time, so there is no " KERNEL_STATS));
	EXPECT_TRUE(contains(result.err, "record --gpu-time"));
	EXPECT_STREQ("77_kernel_stats.csv " KERNEL_TRACE " " COPY_TRACE, files());
	run("rm out.csv/77*");
	EXPECT_STREQ("estimated|1000", sql("select Timing, count() from kernel_trace "
					   "where End_Timestamp - Start_Timestamp > 0 group by 1"));
}

static char *hex(const char *text)
{
	GString *digits = g_string_new(NULL);

	for (; *text; text++)
		g_string_append_printf(digits, "%02X", (u8)*text);
	return digits->str;
}

TEST_F(csv, any_name_is_one_cell_and_no_formula)
{
	/* A name, and its cell if that differs */
	const char *const names[][2] = {
		{ "void f<-1, 'a'>(int)::operator+=" },
		{ "say \"hi\", twice\"" },
		{ "two\nlines,\r\n\"three\",\n" },
		{ " blank first" },
		{ "gr\u00f6\u00dfe" },
		{ "=1+1", "'=1+1" },
		{ "+1", "'+1" },
		{ "-1", "'-1" },
		{ "@SUM(A1)", "'@SUM(A1)" },
		{ "\tx", "'\tx" },
		{ "\rx", "'\rx" },
		{ "  =cmd|\"x\"", "'  =cmd|\"x\"" },
		{ " \tx", "' \tx" },
		{ "\n\u00a0\ufeff-2", "'\n\u00a0\ufeff-2" },
		{ "\uff1d1", "'\uff1d1" },
		{ "bad\xff\"\xc3", "bad\ufffd\"\ufffd" },
		{ g_strnfill(TRACE_STRING_MAX, '"') },
		{ "bad\xfe\"\xc3", "bad\ufffd\"\ufffd" },
	};
	char **cells;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		launch_named(self, names[i][0], 100 + i);
	/* A second process has the rows so far written again. */
	ADD(self->writer, PROCESS, T0, .process = { 2, 77 });
	call_copy(self, 2, CALL_ASYNC, SYSTEM, SYSTEM);
	ASSERT_TRUE(ended_with(decode(self), 0));

	cells = g_strsplit(sql("select hex(Kernel_Name) from kernel_trace "
			       "where Process_Id = '4100' and Timing = 'exact'"),
			   "\n", 0);
	ASSERT_EQ(ARRAY_SIZE(names), g_strv_length(cells));
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		EXPECT_STREQ(hex(names[i][1] ?: names[i][0]), cells[i]);
	EXPECT_STREQ("17|17", recompute("kernel_stats", "kernel_trace", "Kernel_Name"));
}

TEST_F(csv, the_processes_of_one_trace_are_told_apart)
{
	static const struct record_process processes[] = {
		{ 2, 500, .rank = "6" },
		{ 3, 501, .rank = "7" },
		{ 4, 500, .rank = "8" },
		{ 5, 500 },
	};

	launch(self, 1, TIMING_EXACT, 10);
	copy(self, SYSTEM, SYSTEM, 10);
	for (size_t i = 0; i < ARRAY_SIZE(processes); i++) {
		ADD(self->writer, PROCESS, self->now, .process = processes[i]);
		call_copy(self, processes[i].process, CALL_ASYNC, SYSTEM, SYSTEM);
		complete(self, TIMING_EXACT, 10);
	}
	ASSERT_TRUE(ended_with(decode(self), 0));
	EXPECT_STREQ("node1||4100\nnode1|6|500\nnode1|7|501\nnode1|8|500\nnode1||500",
		     sql("select Host, Rank, Process_Id from memory_copy_trace"));
	EXPECT_STREQ("\"Grid_Size_Z\",\"Host\",\"Rank\",\"Process_Id\",\"Timing\"\n"
		     "1,\"node1\",,4100,\"exact\"\n",
		     run("cut -d, -f22- out.csv/" KERNEL_TRACE).out);

	ASSERT_TRUE(ended_with(run(DECODE "--rank 7"), 0));
	EXPECT_STREQ("\"Timing\"\n\"exact\"\n", run("cut -d, -f9- out.csv/" COPY_TRACE).out);
}

static void write_rank(story *self, u32 rank, const char *host)
{
	struct trace_writer *writer = create_trace(g_strdup_printf("job/%u.bin", rank));

	ADD(writer, SESSION, T0, .session = { .host = host });
	ADD(writer, GPU, T0, .gpu = { .gpu = GPU_A, .kfd_node = 2 + rank % 8 });
	ADD(writer, PROCESS, T0,
	    .process = { 1, 900 + rank % 8, .rank = g_strdup_printf("%u", rank) });
	ADD(writer, QUEUE, T0, .queue = { 1, 1, GPU_A });
	begin(self, writer);
	launch_named(self, rank % 2 ? "odd" : "even", 1000 + rank);
	copy(self, SYSTEM, VRAM(GPU_A), 2000 + rank);
	finish_trace(writer, self->now);
}

TEST_F(csv, a_job_of_288_ranks_gives_one_set_of_files)
{
	run("mkdir job");
	for (u32 rank = 0; rank < 288; rank++)
		write_rank(self, rank, rank < 8 ? "=../\"up\"" : g_strdup_printf("n%u", rank / 8));
	ASSERT_TRUE(ended_with(run("ulimit -n 64; " DECODE "job"), 0));

	EXPECT_STREQ(KERNEL_STATS " " KERNEL_TRACE " " COPY_STATS " " COPY_TRACE, files());
	EXPECT_STREQ(
		"288|288|288|288",
		sql("select count(), count(distinct Rank), count(distinct Queue_Id), "
		    "count(distinct Kernel_Id) from kernel_trace "
		    "where Host = iif(Rank + 0 < 8, '''=../\"up\"', 'n' || (Rank / 8)) "
		    "and Process_Id + 0 = 900 + Rank % 8 and Agent_Id = 'Agent ' || (2 + Rank % 8) "
		    "and Kernel_Name = iif(Rank % 2, 'odd', 'even') "
		    "and End_Timestamp - Start_Timestamp = 1000 + Rank"));
	EXPECT_STREQ("288", sql("select count() from memory_copy_trace "
				"where End_Timestamp - Start_Timestamp = 2000 + Rank"));
	EXPECT_STREQ("2|2", recompute("kernel_stats", "kernel_trace", "Kernel_Name"));
}

TEST_F(csv, a_failure_leaves_the_old_files_alone)
{
	/* The first fails at the end, and the second on the way. */
	static const u32 dispatches[] = { 100, 10000 };

	launch(self, 1, TIMING_EXACT, 700);
	ASSERT_TRUE(ended_with(decode(self), 0));
	run("cp -r out.csv old");
	for (size_t i = 0; i < ARRAY_SIZE(dispatches); i++) {
		struct trace_writer *writer = start_trace("out.bin");
		struct result result;

		finish_trace(writer, add_launch_loop(writer, dispatches[i], 100 * US));
		result = run("ulimit -f 4; " DECODE);
		EXPECT_TRUE(ended_with(result, 1));
		EXPECT_TRUE(contains(result.err, "cannot write out.csv: File too large"));
		EXPECT_EQ(NULL, strstr(result.err, "exact time"));
		EXPECT_TRUE(ended_with(run("diff -r old out.csv"), 0));
	}
}

TEST_F_TIMEOUT(csv, more_names_than_fit_are_reported_within_128_mib, 120)
{
	struct result result;
	struct rusage usage;

	for (u32 trace = 0; trace < 2; trace++) {
		begin(self, start_trace(trace ? "b.bin" : "a.bin"));
		for (u32 i = 0; i < (trace ? 240000 : 20000); i++) {
			char name[100];

			snprintf(name, sizeof(name), "k%u_%070u", trace, i);
			launch_named(self, name, 10);
			if (i % 20000 == 0)
				trace_writer_sync(self->writer);
		}
		finish_trace(self->writer, self->now);
	}
	result = run(DECODE "a.bin b.bin");
	ASSERT_TRUE(ended_with(result, 0));
	getrusage(RUSAGE_CHILDREN, &usage);
	EXPECT_MEMORY_LE(usage.ru_maxrss, 128 * 1024);
	EXPECT_TRUE(
		contains(result.err, "only 100000 of 260000 dispatches (left out: 160000 whose"));
	EXPECT_STREQ("260001\n", run("wc -l <out.csv/" KERNEL_TRACE).out);
	EXPECT_STREQ("100000\n", run("grep -c '^\"k[01]_[0-9]*\",1,10,' out.csv/*stats.csv").out);
}

AGENT_TEST(a_recording_has_what_the_gpu_ran)
{
	const char *code = "$BUILD/tests/workloads/kernels.hsaco";

	ASSERT_TRUE(
		ended_with(steps_on_gpu("", "gputrace record --gpu-time -- queues --packets 300 "
					    ">app.out; gputrace decode -f csv"),
			   0));
	EXPECT_STREQ("3|3", recompute("kernel_stats", "kernel_trace", "Kernel_Name"));
	EXPECT_STREQ(g_strdup_printf("%u", of_type(load_lines("gpu.log"), "dispatch")->len),
		     sql("select count() from kernel_trace"));
	EXPECT_STREQ(
		g_strdup_printf("%u|%u", rounded_up(noted(code, "vgpr"), 8),
				rounded_up(noted(code, "sgpr"), 16)),
		sql("select distinct VGPR_Count + Accum_VGPR_Count, SGPR_Count from kernel_trace "
		    "where Kernel_Name = 'first_step'"));
}

TEST_HARNESS_MAIN
