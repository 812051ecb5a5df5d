// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* HIP programs, recorded from end to end and compared with what the GPU did. */
#define SUITS_AGENT true
#include "guest/guest.h"

static void check_launches(struct __test_metadata *_metadata, const char *gpu, const char *how,
			   const char *workload, u32 threads, u32 each)
{
	/* Each thread launches one more kernel before the gate. */
	u32 dispatches = threads * (each + (by_agent() || !strcmp(how, "launched")));
	struct comparison found;

	ASSERT_TRUE(ended_with(steps_on_gpu(gpu, "%s launch %s", how, workload), 0));
	if (on_hardware()) {
		found.decoded = decode_trace("out.bin");
	} else {
		found = compare_with_gpu(WHOLE_TRACE);
		EXPECT_EQ(0, found.differences);
		EXPECT_GT(found.copies, 0);
		EXPECT_GT(found.exact, 0);
	}
	EXPECT_EQ(dispatches, of_type(found.decoded, "dispatch")->len);
	EXPECT_EQ(0, count_misattributed(found.decoded));
}

GUEST_TEST(launched_one_thread)
{
	check_launches(_metadata, "", "launched", "--launches 300", 1, 300);
}

GUEST_TEST(launched_eight_threads)
{
	check_launches(_metadata, "--gpus 2 --read-index late", "launched",
		       "--threads 8 --gpus 2 --launches 200", 8, 200);
}

GUEST_TEST(late_one_thread)
{
	check_launches(_metadata, "--read-index lazy --small-bar", "attached", "--launches 300", 1,
		       300);
}

GUEST_TEST(late_eight_threads)
{
	check_launches(_metadata, "--gpus 2", "attached", "--threads 8 --gpus 2 --launches 200", 8,
		       200);
}

GUEST_TEST(graphs)
{
	/* With HIP 5.2, this workload fails on several threads, traced or not. */
	u32 threads = g_strcmp0(g_getenv("ROCM"), "5.2") ? 6 : 1;

	check_launches(_metadata, "", "attached", g_strdup_printf("--threads %u --graph", threads),
		       threads, 3 * 1200);
}

/* With preempt=full, this is what shows one thread's probe running over another's stack. */
GUEST_TEST(launches_24000)
{
	check_launches(_metadata, "", "launched", "--threads 8 --launches 3000", 8, 3000);
}

EMULATOR_TEST(rocrand)
{
	struct comparison found;

	NEEDS_ROCM("7.2");
	ASSERT_TRUE(ended_with(
		steps_on_gpu("", "launched $BUILD/tests/rocm-7.2/test_rocrand_hipgraphs"), 0));
	found = compare_with_gpu(WHOLE_TRACE);
	EXPECT_EQ(0, found.differences);
	EXPECT_GT(found.dispatches, 10);
}

static double share(GPtrArray *dispatches, const char *kernel, bool true_times)
{
	double part = 0, whole = 0;

	for (u32 i = 0; i < dispatches->len; i++) {
		json_object *dispatch = dispatches->pdata[i];
		json_object *times =
			true_times ? json_object_object_get(dispatch, "truth") : dispatch;
		s64 duration = number_of(times, "end_ns") - number_of(times, "start_ns");

		whole += duration;
		if (strstr(text_of(dispatch, "kernel"), kernel))
			part += duration;
	}
	return 100 * part / whole;
}

static void check_shares(struct __test_metadata *_metadata, const char *gpu)
{
	static const char *const kernels[] = { "busy<1>", "busy<2>", "busy<5>", "busy<10>",
					       "busy<20>" };
	struct comparison found;
	GPtrArray *dispatches;

	ASSERT_TRUE(ended_with(steps_on_gpu(gpu, "start launch --busy 600; touch go; sleep 1\n"
						 "gputrace record -p $app --duration 4; sleep 1"),
			       0));
	found = compare_with_gpu(TRACED_SPAN);
	dispatches = of_type(found.decoded, "dispatch");
	EXPECT_EQ(0, found.differences);
	ASSERT_GT(found.dispatches, 100);
	for (size_t i = 0; i < ARRAY_SIZE(kernels); i++) {
		double estimated = share(dispatches, kernels[i], false);
		double real = share(dispatches, kernels[i], true);

		EXPECT_TRUE(ABS(estimated - real) < 5)
		TH_LOG("%s: %.1f%%, but really %.1f%%", kernels[i], estimated, real);
	}
}

BPF_ONLY(shares_when_read_index_leads)
EMULATOR_TEST(shares_when_read_index_leads)
{
	check_shares(_metadata, "--read-index early");
}

BPF_ONLY(shares_when_read_index_trails)
EMULATOR_TEST(shares_when_read_index_trails)
{
	check_shares(_metadata, "--read-index late");
}

GUEST_TEST(ranges_and_waits)
{
	GPtrArray *decoded, *ranges, *expected, *waits;

	NEEDS_ROCM("7.2");
	ASSERT_TRUE(ended_with(steps_on_gpu("", "launched $BUILD/tests/rocm-7.2/ranges"), 0));
	decoded = decode_trace("out.bin");
	ranges = of_type(decoded, "range");
	waits = of_type(decoded, "wait");
	expected = load_lines("app.out");
	ASSERT_EQ(7, expected->len);
	EXPECT_EQ(expected->len, ranges->len);
	for (u32 i = 0; i < expected->len; i++) {
		json_object *span = expected->pdata[i];
		json_object *range = first_with(ranges, "name", text_of(span, "name"));
		u32 inside = 0;

		ASSERT_NE(NULL, range);
		EXPECT_GE(number_of(range, "start_ns"), number_of(span, "start_ns"));
		EXPECT_GE(number_of(range, "end_ns"), number_of(range, "start_ns"));
		EXPECT_LE(number_of(range, "end_ns"), number_of(span, "end_ns"));
		for (u32 w = 0; w < waits->len; w++)
			inside += number_of(waits->pdata[w], "start_ns") >
					  number_of(span, "start_ns") &&
				  number_of(waits->pdata[w], "end_ns") < number_of(span, "end_ns");
		/* Only the ranges synchronise. */
		EXPECT_EQ(has_text(span, "type", "range"), inside > 0);
	}
}

static void check_fault(struct __test_metadata *_metadata)
{
	json_object *expected = first_with(load_lines("app.out"), "type", "fault");
	GPtrArray *decoded = decode_trace("out.bin"), *faults = of_type(decoded, "fault");
	json_object *freed =
		first_with(of_type(decoded, "free"), "address", text_of(expected, "buffer"));

	ASSERT_EQ(1, faults->len);
	EXPECT_EQ(number_of(expected, "address"), number_of(faults->pdata[0], "address"));
	EXPECT_EQ(number_of(expected, "pid"), number_of(faults->pdata[0], "pid"));
	EXPECT_EQ(0, number_of(faults->pdata[0], "gpu"));
	ASSERT_NE(NULL, freed);
	EXPECT_EQ(number_of(expected, "bytes"), number_of(freed, "bytes"));
	EXPECT_LT(number_of(freed, "time_ns"), number_of(faults->pdata[0], "time_ns"));
}

GUEST_TEST(fault_that_aborts)
{
	struct result result = steps_on_gpu(
		"",
		"ulimit -c 0; HIP_SKIP_ABORT_ON_GPU_ERROR=0 exec gputrace record -- fault >app.out");

	ASSERT_TRUE(ended_with(result, 128 + SIGABRT));
	EXPECT_TRUE(contains(result.err, "gputrace: Memory access fault"));
	check_fault(_metadata);
}

/* The thread that hears of it is already waiting at the attach. */
GUEST_TEST(fault_that_hip_swallows)
{
	NEEDS_ROCM("7.2");
	ASSERT_TRUE(ended_with(
		steps_on_gpu("", "ulimit -c 0; attached $BUILD/tests/rocm-7.2/fault"), 0));
	ASSERT_NE(NULL, first_with(load_lines("app.out"), "type", "survived"));
	check_fault(_metadata);
}

/* The same system call in other instructions leaves only the tracepoint. */
BPF_ONLY(fault_with_unusual_libc)
GUEST_TEST(fault_with_unusual_libc)
{
	struct result result;

	NEEDS_ROCM("7.2");
	result = steps_on_gpu(
		"",
		"ulimit -c 0; program=$BUILD/tests/rocm-7.2/fault\n"
		"perl -0777 -pe 's/\\xb8\\x10\\0\\0\\0\\x0f\\x05/\\x31\\xc0\\xb0\\x10\\x90\\x0f\\x05/g' "
		"$(library_of $program libc.so) >libc.so.6\n"
		"start env LD_PRELOAD=$PWD/libc.so.6 $program; attach -v -p $app; finish\n"
		"cat record.err");
	ASSERT_TRUE(ended_with(result, 0));
	EXPECT_TRUE(contains(result.out, "watching every system call"));
	check_fault(_metadata);
}
