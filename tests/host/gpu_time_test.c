// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* --gpu-time, against the times in the emulator's log. */
#include "lib/agent.h"
#include "lib/faults.h"

static struct comparison found;

static bool is_within_a_microsecond(json_object *work, json_object *truth, const char *key)
{
	return llabs(number_of(work, key) - number_of(truth, key)) <= (s64)NSEC_PER_USEC;
}

static void check_exact(struct __test_metadata *_metadata, struct result result, u32 least)
{
	u32 checked = 0, wrong = 0;

	ASSERT_TRUE(ended_with(result, 0));
	found = compare_with_gpu(WHOLE_TRACE);
	EXPECT_EQ(0, found.differences);
	for (u32 i = 0; i < found.decoded->len; i++) {
		json_object *work = found.decoded->pdata[i];
		json_object *truth = json_object_object_get(work, "truth");

		if (!truth || has_text(work, "type", "barrier") ||
		    has_text(work, "type", "packet") || has_text(work, "call", "sync"))
			continue;
		checked++;
		if ((!has_text(work, "timing", "exact") ||
		     !is_within_a_microsecond(work, truth, "start_ns") ||
		     !is_within_a_microsecond(work, truth, "end_ns")) &&
		    wrong++ < 3)
			printf("# %s\n", json_object_to_json_string(work));
	}
	EXPECT_EQ(0, wrong);
	EXPECT_GE(checked, least);
}

#define TIMED "gputrace record --gpu-time -- "

AGENT_TEST(streams_on_several_gpus)
{
	check_exact(_metadata,
		    steps_on_gpu("--gpus 3", TIMED "launch --threads 8 --gpus 3 >app.out"),
		    8 * 201);
	EXPECT_GT(found.copies, 100);
}

AGENT_TEST(graphs)
{
	check_exact(_metadata, steps_on_gpu("", TIMED "launch --graph >app.out"), 3600);
}

AGENT_TEST(threads_that_share_a_small_ring)
{
	check_exact(
		_metadata,
		steps_on_gpu("--read-index lazy", TIMED
			     "queues --threads 8 --packets 800 --batch 4 --ring-size 64 >app.out"),
		8 * 700);
}

/* The second batch is written while the GPU catches up on the first, whose doorbell it missed. */
AGENT_TEST(a_doorbell_that_is_overwritten_and_one_that_is_late)
{
	check_exact(_metadata,
		    steps_on_gpu("", TIMED "queues --packets 96 --batch 48 --ring-size 64 "
					   "--kernel-us 1000 --stale-doorbell "
					   "--doorbell-delay-us 100000 >app.out"),
		    84);
}

/* The workload checks that its own stamps are there. */
AGENT_TEST(the_applications_signals_keep_their_stamps)
{
	GPtrArray *stamps, *dispatches;

	check_exact(_metadata, steps_on_gpu("", TIMED "queues --signals --packets 800 >app.out"),
		    700);
	stamps = of_type(load_lines("app.out"), "stamp");
	dispatches = of_type(found.decoded, "dispatch");
	ASSERT_EQ(dispatches->len, stamps->len);
	for (u32 i = 0; i < stamps->len; i++) {
		json_object *ours =
			first_with(dispatches, "index", text_of(stamps->pdata[i], "index"));

		EXPECT_LT(llabs(number_of(ours, "end_ns") - number_of(stamps->pdata[i], "end_ns")),
			  100 * (s64)NSEC_PER_USEC);
	}
}

/* Its stamps are of any one of them. Each workload waits on it, and then checks the work. */
AGENT_TEST(work_that_shares_one_signal_gets_true_bounds)
{
	ASSERT_TRUE(ended_with(
		steps_on_gpu("", TIMED "sh -c 'queues --countdown --threads 2; habits' >app.out"),
		0));
	found = compare_with_gpu(WHOLE_TRACE);
	EXPECT_EQ(0, found.differences);
	EXPECT_EQ(2 * 263, found.dispatches);
	EXPECT_EQ(8, found.copies);
}

AGENT_TEST(stamps_leave_room_for_a_fault)
{
	ASSERT_TRUE(ended_with(
		steps_on_gpu(
			"",
			"ulimit -c 0; attach --gpu-time --ring-size 256K -- queues --packets 9000 --bad-signal --gate $PWD >app.out\n"
			"await test -e ready; kill -STOP $recorder; touch go\n"
			"await pgrep -r Z -P $recorder; kill -CONT $recorder; wait $recorder"),
		128 + SIGABRT));
	EXPECT_EQ(1, of_type(decode_trace("out.bin"), "fault")->len);
}

AGENT_TEST(kernels_still_overlap_and_nothing_is_added)
{
	GPtrArray *dispatches;
	u32 overlaps = 0;

	check_exact(_metadata,
		    steps_on_gpu("", TIMED "queues --packets 160 --kernel-us 2000 >app.out"), 140);
	/* The workload's own, and one at each end */
	EXPECT_EQ(20 + 2, found.barriers);
	dispatches = of_type(found.truth, "dispatch");
	for (u32 i = 1; i < dispatches->len; i++)
		overlaps += number_of(dispatches->pdata[i], "start_ns") <
			    number_of(dispatches->pdata[i - 1], "end_ns");
	EXPECT_GT(overlaps, 20);
	EXPECT_LE(overlaps, 140 / 4);
}

/* The recorder has no /dev/kfd, so the clocks come from the agent. */
AGENT_TEST(gpus_only_in_the_target)
{
	check_exact(_metadata,
		    run("$GPUTRACE record --backend agent --gpu-time -- $GPUEMU --log gpu.log -- "
			"$BUILD/tests/rocm-${ROCM:-7.2}/queues --kernel-us 2000 >app.out"),
		    262);
}

AGENT_TEST(faults_are_still_explained)
{
	struct marks marks;

	ASSERT_TRUE(ended_with(
		steps_on_gpu("--gpus 2", "failing_cases hsa_faults | record_each --gpu-time"), 0));
	marks = mark_diagnoses(ALL_RIGHT);
	EXPECT_EQ(0, marks.wrong);
	EXPECT_GT(marks.certain, 10);
}

TEST_HARNESS_MAIN
