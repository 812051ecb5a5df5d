// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What Perfetto's own trace processor makes of our timelines. */
#include "lib/harness.h"
#include "lib/perfetto.h"
#include "lib/sample_job.h"
#include "lib/simulation.h"

#define ORDERED (PACKET_RUNG | PACKET_ORDERED)

/* clang-format off */
FIXTURE(perfetto) {};
FIXTURE_TEARDOWN(perfetto) {}
/* clang-format on */

FIXTURE_SETUP(perfetto)
{
	if (perfetto_missing())
		SKIP(return, "%s", perfetto_missing());
	enter_scratch_directory();
}

static const char *ask(const char *sql)
{
	return perfetto_answer("agree.pftrace", sql);
}

TEST_F_TIMEOUT(perfetto, keeps_every_duration_of_overlapping_work, 120)
{
	GArray *truth =
		simulate(&(struct simulation){ 3, READ_INDEX_AT_START, 40, 2 * MS, true,
					       .unordered = 70, .stamped = 50, .rung_late = 5 },
			 "out.bin");
	int dispatches = 0;

	for (u32 i = 0; i < truth->len; i++) {
		struct simulated_packet *packet = &g_array_index(truth, struct simulated_packet, i);

		dispatches += packet->recorded && packet->kernel;
	}
	ASSERT_TRUE(perfetto_agrees("out.bin"));
	EXPECT_STREQ(g_strdup_printf("%d", dispatches),
		     ask("select count(*) it from slice where name glob 'kernel_*(float[*])'"));
	EXPECT_STREQ(
		"GPU 0 queue 1: exact; GPU 0 queue 1 (estimated): estimated",
		ask("select distinct t.name || ': ' || extract_arg(arg_set_id, 'debug.timing') it "
		    "from slice join track t on t.id = track_id where category = 'dispatch' "
		    "order by t.name"));
}

TEST_F_TIMEOUT(perfetto, shows_every_kind_of_event, 120)
{
	write_every_record("out.bin");
	ASSERT_TRUE(perfetto_agrees("out.bin"));
	EXPECT_STREQ("step on Ranges; Copy on Channel: GPU 0 to GPU 1 (estimated); "
		     "scale(float*, int) on GPU 1 queue 3; "
		     "Fill on Channel: fill to GPU 1 (estimated); "
		     "Barrier on GPU 1 queue 3 (estimated); "
		     "Driver copy on Channel: GPU 1 driver copies; Migration on GPU 1 migrations; "
		     "Page fault on GPU 1 paging; Retry faults on GPU 1 driver; "
		     "Fault interrupt on GPU 1; Memory access fault on GPU 1",
		     ask("select s.name || ' on ' || t.name it from slice s "
			 "join process_track t on t.id = track_id join process p using (upid) "
			 "where pid = 4100 and p.name = 'FAULT rank  17: solver' order by ts"));
	EXPECT_STREQ("Memory: GPU 1 VRAM 67108864; Memory: locked 0",
		     ask("select name || ' ' || cast(value as int) it from counter "
			 "join process_counter_track t on t.id = track_id order by ts"));
	EXPECT_STREQ("4096x16x2; 0x7f1004000000",
		     ask("select string_value it from args join slice using (arg_set_id) "
			 "where key in ('debug.grid', 'debug.address') "
			 "and category in ('dispatch', 'fault') order by key desc"));
}

TEST_F_TIMEOUT(perfetto, work_that_never_ran_is_one_marked_slice, 120)
{
	struct trace_writer *writer = start_trace("out.bin");

	for (int i = 0; i < 256; i++)
		add_packet(writer, T0 + MS, i, 1, i == 255 ? ORDERED : PACKET_ORDERED, 0);
	ADD(writer, PACKET, T0 + MS, .packet = { 77, 0, PACKET_DISPATCH, PACKET_BEFORE_ATTACH });
	finish_trace(writer, T0 + 9 * MS);

	ASSERT_TRUE(perfetto_agrees("out.bin"));
	EXPECT_STREQ(
		"256 on GPU 0 queue 1 (not seen to run); "
		"1 on Unknown GPU queue 77 (not seen to run)",
		ask("select count(*) || ' on ' || t.name it from slice join track t "
		    "on t.id = track_id where category = 'dispatch' group by t.id order by t.name"));
}

TEST_F_TIMEOUT(perfetto, ranges_and_waits_nest, 120)
{
	struct trace_writer *writer = start_trace("out.bin");

	ADD(writer, RANGE, T0 + 10, .range = { 1, TEST_TID, RANGE_PUSH, 0, "outer" });
	ADD(writer, RANGE, T0 + 10, .range = { 1, TEST_TID, RANGE_PUSH, 0, "inner" });
	ADD(writer, WAIT, T0 + 20, .wait = { 1, TEST_TID, false, 1, 0x1000 });
	ADD(writer, WAIT, T0 + 50, .wait = { 1, TEST_TID, true, 1, 0x1000 });
	ADD(writer, RANGE, T0 + 61, .range = { 1, TEST_TID, RANGE_POP });
	ADD(writer, RANGE, T0 + 70, .range = { 1, TEST_TID, RANGE_MARK, 0, "mark" });
	finish_trace(writer, T0 + 100);

	ASSERT_TRUE(perfetto_agrees("out.bin"));
	EXPECT_STREQ("worker 0 outer 90; worker 1 inner 50; worker 2 Wait for signal 30; "
		     "worker 1 mark 0",
		     ask("select thread.name || ' ' || depth || ' ' || s.name || ' ' || dur it "
			 "from slice s join thread_track t on t.id = track_id "
			 "join thread using (utid) order by ts"));
}

TEST_F_TIMEOUT(perfetto, names_stay_whole_across_traces, 120)
{
	const char *names[] = { "say \"\\n\" \xff\033[2J caf\xc3\xa9", g_strnfill(70000, 'x') };

	for (int i = 0; i < 2; i++) {
		struct trace_writer *writer = start_trace(i ? "b.bin" : "a.bin");

		ADD(writer, PROCESS, T0,
		    .process = { .process = 2, .pid = 7 + i, .name = names[i] });
		ADD(writer, QUEUE, T0, .queue = { .queue = 1, .process = 2, .gpu = GPU_B });
		ADD(writer, KERNEL, T0, .kernel = { .kernel = 99, .name = names[i] });
		ADD(writer, PACKET, T0 + MS,
		    .packet = { 1, 7 + i, PACKET_DISPATCH, ORDERED, 0, 1, 99 });
		ADD(writer, COMPLETION, T0 + 5 * MS, .completion = { 1, MS });
		finish_trace(writer, T0 + 9 * MS);
	}
	ASSERT_TRUE(perfetto_agrees("a.bin b.bin"));
	EXPECT_STREQ("7 19; 8 70000",
		     ask("select pid || ' ' || length(s.name) it from slice s "
			 "join process_track t on t.id = track_id join process using (upid) "
			 "order by pid"));
}

/* Of one category, with times counted from T0, and the pid of its track's process or 0 */
static const char *slices_of(const char *category)
{
	return ask(g_strdup_printf(
		"select s.name || ' ' || (ts - %llu) || '+' || dur || ' on ' || t.name || ' of ' || "
		"ifnull(pid, 0) it from slice s join track t on t.id = track_id "
		"left join process_track p on p.id = t.id left join process using (upid) "
		"where category in (%s) order by ts",
		T0, category));
}

TEST_F_TIMEOUT(perfetto, overlapping_jobs_keep_their_durations, 120)
{
	struct trace_writer *writer = start_trace("out.bin");

	/* Forty at a time are on the ring, and they end in another order. */
	for (u64 i = 0; i < 400; i++) {
		DRIVER(writer, JOB_QUEUED, 10 * i, 1, GPU_B, .context = 1, i, .name = "sdma0");
		DRIVER(writer, JOB_RUNNING, 10 * i + 1, .context = 1, i);
	}
	for (u64 i = 0; i < 400; i++)
		DRIVER(writer, JOB_DONE, 10 * (i ^ 5) + 401 + (i ^ 5) % 7, .context = 1, i ^ 5);
	finish_trace(writer, T0 + MS);

	ASSERT_TRUE(perfetto_agrees("out.bin"));
	EXPECT_STREQ(
		"400 on GPU 1 ring sdma0 under GPU 1",
		ask("select count(*) || ' on ' || t.name || ' under ' || gpu.name it from slice "
		    "join track t on t.id = track_id join track gpu on gpu.id = t.parent_id "
		    "where depth = 0 and extract_arg(arg_set_id, 'debug.pid') = 4100 and "
		    "dur = 400 + extract_arg(arg_set_id, 'debug.seqno') % 7 group by t.name"));
}

TEST_F_TIMEOUT(perfetto, an_eviction_or_reset_lasts_until_something_ends_it, 120)
{
	struct trace_writer *writer = start_trace("out.bin");

	ADD(writer, PROCESS, T0, .process = { 2, 77 });
	DRIVER(writer, RESTORED, 5, 1, GPU_A);
	DRIVER(writer, EVICTED, 10, 1, GPU_A, EVICTION_TTM);
	DRIVER(writer, EVICTED, 20, 1, GPU_A, EVICTION_SVM);
	DRIVER(writer, RESTORED, 30, 1, GPU_A);
	DRIVER(writer, EVICTED, 40, 2, 0, EVICTION_USERPTR);
	DRIVER(writer, RESTORE_FAILED, 45, 2);
	DRIVER(writer, JOB_RUNNING, 50, .context = 1, .name = "say \"\xff");
	ADD(writer, PROCESS_END, T0 + 100, .process_end = { 1 });
	ALARM(writer, RESET_STARTED, 60, .gpu = GPU_A);
	ALARM(writer, RESET_STARTED, 61, .gpu = GPU_B);
	ALARM(writer, RESET_ENDED, 70, .gpu = GPU_A);
	finish_trace(writer, T0 + 2 * MS);

	ASSERT_TRUE(perfetto_agrees("out.bin"));
	EXPECT_STREQ(
		"EVICTED (unknown trigger) 5+1 on GPU 0 evicted of 4100; "
		"EVICTED (ttm) 10+90 on GPU 0 evicted of 4100; "
		"EVICTED (svm) 20+10 on GPU 0 evicted of 4100; "
		"EVICTED (userptr), restore failed 40+1999960 on Unknown GPU evicted of 77; "
		"Job 50+1 on Unknown GPU ring say \"\xef\xbf\xbd of 0; "
		"GPU reset 60+10 on GPU 0 resets of 0; GPU reset 61+1999939 on GPU 1 resets of 0",
		slices_of("'eviction', 'job', 'reset'"));
	EXPECT_STREQ("its end is not in the trace: 4; its start is not in the trace: 1",
		     ask("select string_value || ': ' || count(*) it from slice join args "
			 "using (arg_set_id) where key = 'debug.note' group by string_value"));
}

static void migrate(struct trace_writer *writer, u64 end, u32 from, u32 to, u64 bytes, u32 error)
{
	DRIVER(writer, MIGRATION_STARTED, end - 5, 1, GPU_A, 0, from, to, .bytes = bytes);
	DRIVER(writer, MIGRATION_ENDED, end, 1, GPU_A, 0, from, to, 0, error, .bytes = bytes);
}

TEST_F_TIMEOUT(perfetto, counters_add_up_the_migrations_that_succeeded, 120)
{
	struct trace_writer *writer = start_trace("out.bin");

	migrate(writer, 10, 0, GPU_A, 1000, 0);
	migrate(writer, 20, 0, GPU_A, 7, 12);
	migrate(writer, 30, GPU_A, GPU_B, 200, 0);
	migrate(writer, 40, 0, GPU_A, 30, 0);
	migrate(writer, 50, GPU_A, 0, 4, 0);
	DRIVER(writer, MIGRATION_STARTED, 60, 1, GPU_A, .to = GPU_A, .bytes = 7);
	finish_trace(writer, T0 + MS);

	ASSERT_TRUE(perfetto_agrees("out.bin"));
	EXPECT_STREQ("Migrated from GPU 0 200 at 30; Migrated from GPU 0 204 at 50; "
		     "Migrated to GPU 0 1000 at 10; Migrated to GPU 0 1030 at 40; "
		     "Migrated to GPU 1 200 at 30",
		     ask("select name || ' ' || cast(value as int) || ' at ' || (ts % 1000) it "
			 "from counter join counter_track t on t.id = track_id order by name, ts"));
}

TEST_F_TIMEOUT(perfetto, moves_and_alarms_are_under_their_gpus, 120)
{
	struct trace_writer *writer = start_trace("out.bin");

	DRIVER(writer, COPY, 1, 1, GPU_A, .context = 1, 1, .bytes = 100);
	DRIVER(writer, JOB_RUNNING, 2, .context = 1, 1);
	DRIVER(writer, JOB_DONE, 8, .context = 1, 1);
	DRIVER(writer, MOVE, 9, 0, GPU_A, .from = DOMAIN_VRAM, DOMAIN_GTT);
	ALARM(writer, FAULT, 10, 0, 55, GPU_B, 0, ACCESS_READ | ACCESS_WRITE, .count = 1,
	      .name = "stranger", "mmhub", "TCP");
	ALARM(writer, MORE_FAULTS, 11, 1, .count = 9);
	ALARM(writer, TIMEOUT, 12, 1, 0, GPU_A, .unit = "gfx");
	ALARM(writer, ECC, 13, .gpu = GPU_B);
	finish_trace(writer, T0 + 2 * MS);

	ASSERT_TRUE(perfetto_agrees("out.bin"));
	EXPECT_STREQ("Driver copy 2+6 on Channel: GPU 0 driver copies of 4100; "
		     "Move: vram to gtt 9+0 on Channel: GPU 0 driver moves of 0; "
		     "Fault interrupt 10+0 on GPU 1 of 55; "
		     "More fault interrupts 11+0 on Unknown GPU of 4100; "
		     "Ring timeout 12+0 on GPU 0 of 0; ECC error 13+0 on GPU 1 of 0",
		     slices_of("'move', 'interrupt', 'alarm'"));
	EXPECT_STREQ(
		"read, write; TCP; mmhub; gfx",
		ask("select string_value it from args where key in "
		    "('debug.access', 'debug.block', 'debug.hub', 'debug.ring') order by key"));
	EXPECT_STREQ("stranger", ask("select name it from process where pid = 55"));
}

TEST_F_TIMEOUT(perfetto, equal_pids_of_a_job_stay_apart, 120)
{
	GString *expected = g_string_new(NULL);

	write_sample_job("job", 700 * US);
	ASSERT_TRUE(perfetto_agrees("job"));
	for (int rank = 0; rank < SAMPLE_RANKS; rank++)
		g_string_append_printf(
			expected, "%s%s%s rank %2d: solver, pid %d, %d kernels", rank ? "; " : "",
			rank == SAMPLE_FAULTING_RANK ? "FAULT " : "", sample_host(rank), rank,
			sample_pid(rank), sample_kernels(rank));
	EXPECT_STREQ(
		expected->str,
		ask("select iif(p.name glob '* (pid *)', "
		    "replace(replace(p.name, ' (pid', ', pid'), ')', ''), p.name || ', pid ' || pid) "
		    "|| ', ' || count(*) || ' kernels' it from slice "
		    "join process_track t on t.id = track_id join process p using (upid) "
		    "where category = 'dispatch' group by upid "
		    "order by substr(p.name, instr(p.name, 'rank'))"));
	EXPECT_STREQ(
		"0 arrows cross",
		ask("select count(*) || ' arrows cross' it from flow "
		    "join slice a on a.id = slice_out join thread_track h on h.id = a.track_id "
		    "join thread using (utid) join slice b on b.id = slice_in "
		    "join process_track t on t.id = b.track_id where t.upid != thread.upid"));
}

TEST_F_TIMEOUT(perfetto, a_job_says_whose_each_track_is_and_how_far_clocks_agree, 120)
{
	write_sample_job("job", 700 * US);
	ASSERT_TRUE(perfetto_agrees("job"));
	EXPECT_STREQ(
		"node12 rank 11: Migrated to GPU 0 in node12: whole host; "
		"node12: GPU 0 resets in node12: whole host; "
		"node12: GPU 0 ring sdma0 in node12: whole host; "
		"node2 rank 3: Gaps in the recording in node2: whole host; "
		"node2: GPU 0 ring sdma0 in node2: whole host",
		ask("select t.name || ' in ' || p.name it from (select name, upid from process_track "
		    "union all select name, upid from process_counter_track) t "
		    "join process p using (upid) where p.name glob '*whole host' "
		    "and t.name not glob '*: GPU 0' order by 1"));
	EXPECT_STREQ(
		"Clock error between hosts: up to 1.4 ms; First fault: node12 rank 10 at the fault",
		ask("select heading.name || iif(ts in (select ts from slice where category = "
		    "'fault'), ' at the fault', '') it from slice join track t on t.id = track_id "
		    "join track heading on heading.id = t.parent_id where category = 'notice' "
		    "order by 1"));

	write_sample_job("adrift", 0);
	ASSERT_TRUE(perfetto_agrees("adrift"));
	EXPECT_STREQ("Clock error between hosts: unknown",
		     ask("select name it from track where name glob 'Clock error*'"));
}

TEST_F_TIMEOUT(perfetto, one_process_recorded_twice_is_two, 120)
{
	for (int i = 0; i < 2; i++) {
		struct trace_writer *writer = start_trace(i ? "b.bin" : "a.bin");

		add_packet(writer, T0 + MS, 0, 1, ORDERED, 0);
		if (i)
			ADD(writer, FAULT, T0 + 2 * MS, .fault = { 1, GPU_A });
		finish_trace(writer, T0 + 9 * MS);
	}
	ASSERT_TRUE(perfetto_agrees("a.bin b.bin"));
	EXPECT_STREQ(
		"node1: solver has worker; FAULT node1: solver (pid 4100) has worker (tid 4101)",
		ask("select p.name || ' has ' || t.name it from thread t "
		    "join process p using (upid) where t.name glob 'worker*' order by pid"));
	EXPECT_STREQ("First fault: node1 pid 4100",
		     ask("select name it from slice where category = 'notice'"));

	ASSERT_TRUE(perfetto_agrees("b.bin"));
	EXPECT_STREQ("solver 4100", ask("select name || ' ' || pid it from process where pid union "
					"select name from slice where category = 'notice'"));
}

TEST_HARNESS_MAIN
