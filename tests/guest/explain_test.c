// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Faulting programs with known answers, recorded and diagnosed. */
#define SUITS_AGENT true
#include "guest/guest.h"
#include "lib/faults.h"

#define GPUS "--gpus 2"

static struct marks marks;

static json_object *only_incident(void)
{
	GPtrArray *incidents = list_of(explain_json("out.bin"), "incidents");

	return incidents->len == 1 ? incidents->pdata[0] : NULL;
}

static json_object *member(json_object *incident, const char *part, const char *key)
{
	return json_object_object_get(json_object_object_get(incident, part), key);
}

static void check_suite(struct __test_metadata *_metadata, const char *program, const char *level,
			int half)
{
	ASSERT_TRUE(ended_with(
		steps_on_gpu(GPUS,
			     "failing_cases %s | awk 'NR %% 2 == %d' | record_each --level %s",
			     program, half, level),
		0));
	marks = mark_diagnoses(ALL_RIGHT);
	EXPECT_EQ(0, marks.wrong);
	EXPECT_GT(marks.cases, 10);
	/* Otherwise never being certain would pass. */
	EXPECT_GT(marks.certain, marks.cases / 3);
	EXPECT_EQ(!strcmp(level, "timeline"),
		  of_type(decode_trace("out.bin"), "dispatch")->len > 0);
}

#define SUITE(name, program, level)                         \
	EMULATOR_TEST(name##_suite_at_##level##_level_odd)  \
	{                                                   \
		check_suite(_metadata, program, #level, 1); \
	}                                                   \
	EMULATOR_TEST(name##_suite_at_##level##_level_even) \
	{                                                   \
		check_suite(_metadata, program, #level, 0); \
	}

SUITE(hip, "faults", faults)
SUITE(hip, "faults", timeline)
SUITE(hsa, "hsa_faults", faults)
SUITE(hsa, "hsa_faults", timeline)

/* On the older runtimes too, where they all abort. */
EMULATOR_TEST(three_causes)
{
	ASSERT_TRUE(ended_with(
		steps_on_gpu(
			GPUS,
			"export HIP_SKIP_ABORT_ON_GPU_ERROR=0\n"
			"{ cases faults ^lambda_use; cases hsa_faults '^(host_pointer|copy_overrun|trap)'; } |\n"
			"record_each --level faults"),
		0));
	marks = mark_diagnoses(ALL_RIGHT);
	EXPECT_EQ(0, marks.wrong);
	EXPECT_EQ(3, marks.certain);
}

/* The guest has time for only a few cases. */
static void check_broken(struct __test_metadata *_metadata, const char *assumption)
{
	const char *cases =
		by_agent() ?
			"{ failing_cases faults; failing_cases hsa_faults; }" :
			"cases hsa_faults '^(one_of|shared_pointer|read_only|copy_use|illegal)'";

	ASSERT_TRUE(ended_with(steps_on_gpu(g_strconcat(GPUS " --break ", assumption, NULL),
					    "%s | record_each --level faults", cases),
			       0));
	marks = mark_diagnoses(NEVER_CERTAIN_AND_WRONG);
	EXPECT_GE(marks.cases, by_agent() ? 40 : 5);
	EXPECT_EQ(0, marks.wrong);
	/* The buffer's history does not depend on the rings. */
	EXPECT_GE(count_with(list_of(explain_json("out.bin"), "incidents"), "cause",
			     "use-after-free"),
		  count_with(load_expectations(), "cause", "use-after-free"));
}

EMULATOR_TEST(when_bodies_do_not_survive)
{
	check_broken(_metadata, "bodies");
}

EMULATOR_TEST(when_the_read_index_runs_on)
{
	check_broken(_metadata, "read-index");
}

EMULATOR_TEST(when_rings_are_unreadable)
{
	check_broken(_metadata, "readable");
}

BPF_ONLY(late_attach_finds_queues_and_sdma_rings)
EMULATOR_TEST(late_attach_finds_queues_and_sdma_rings)
{
	ASSERT_TRUE(ended_with(
		steps_on_gpu(
			GPUS " --read-index lazy",
			"ulimit -c 0; for name in copy_use_after_free use_after_free_early; do\n"
			"rm -f ready; start hsa_faults --case $name; pids+=$app,; done\n"
			"attach --level faults -p $pids; touch go; wait $recorder\n"
			"gputrace explain out.bin >text"),
		0));
	marks = mark_diagnoses(RIGHT_WITHOUT_LINES);
	EXPECT_EQ(2, marks.cases);
	EXPECT_EQ(0, marks.wrong);
	EXPECT_TRUE(contains(run("cat text").out, "before the attach is not known"));
}

EMULATOR_TEST(record_tells_at_once_and_ends_as_the_job_does)
{
	struct result result = steps_on_gpu(
		GPUS,
		"ulimit -c 0; export HIP_SKIP_ABORT_ON_GPU_ERROR=0 SLURM_JOB_ID=3187 SLURM_STEP_ID=0\n"
		"export SLURM_PROCID=4 SLURM_NTASKS=288\n"
		"exec gputrace record --level faults --only-on-fault --keep 1M -- \\\n"
		"sh -c 'HIP_VISIBLE_DEVICES=1,0 exec faults --case use_after_free' >app.out");
	const char *headline = strstr(result.err, "gputrace: Memory access fault at 0x");
	json_object *expected = load_expectations()->pdata[0];
	const char *diagnosis = run("$GPUTRACE explain out.3187.0.4.bin").out;

	ASSERT_TRUE(ended_with(result, 128 + SIGABRT));
	ASSERT_NE(NULL, headline);
	EXPECT_TRUE(contains(g_strndup(headline, strcspn(headline, "\n")), "halo_exchange<6>"));
	EXPECT_TRUE(contains(headline, diagnosis));
	EXPECT_TRUE(contains(diagnosis, "rank 4 of 288, job 3187.0"));
	EXPECT_EQ(1, number_of(expected, "gpu"));
	EXPECT_TRUE(contains(diagnosis, "HIP device 0 = GPU 1, KFD node 2"));
	EXPECT_TRUE(
		contains(diagnosis, g_strdup_printf("evict_lru at %s:%s", text_of(expected, "file"),
						    text_of(expected, "freed_line"))));
	EXPECT_LE(g_strv_length(g_strsplit(diagnosis, "\n", -1)), 22);
}

EMULATOR_TEST(stacks_all_names_the_launch)
{
	json_object *expected, *frame;

	ASSERT_TRUE(ended_with(
		steps_on_gpu(GPUS, "cases faults ^library_scan | record_each --stacks all"), 0));
	expected = load_expectations()->pdata[0];
	frame = json_object_array_get_idx(member(only_incident(), "culprit", "launched_at"), 0);
	EXPECT_EQ(number_of(expected, "launched_line"), number_of(frame, "line"));
	EXPECT_TRUE(contains(run("$GPUTRACE explain out.bin").out, text_of(expected, "mention")));
}

EMULATOR_TEST(without_debug_information)
{
	json_object *frame;

	NEEDS_ROCM("7.2");
	ASSERT_TRUE(ended_with(
		steps_on_gpu(
			GPUS,
			"cases $BUILD/tests/rocm-7.2/faults_nodebug ^address_reuse | record_each --level faults"),
		0));
	frame = json_object_array_get_idx(member(only_incident(), "buffer", "freed_at"), 0);
	EXPECT_TRUE(contains(text_of(frame, "function"), "address_reuse"));
	EXPECT_EQ(-1, number_of(frame, "line"));
	EXPECT_TRUE(contains(run("$GPUTRACE explain out.bin").out,
			     g_strdup_printf("address_reuse+%s", text_of(frame, "offset"))));
}

EMULATOR_TEST(only_on_fault_leaves_nothing_of_a_good_run)
{
	struct result result = steps_on_gpu(
		"", "mkdir traces; echo old >traces/out.bin\n"
		    "gputrace record --only-on-fault -o traces/out.bin -- queues >app.out\n"
		    "ls -A traces; cat traces/out.bin");

	ASSERT_TRUE(ended_with(result, 0));
	EXPECT_STREQ("out.bin\nold\n", result.out);
	result = steps("gputrace record --only-on-fault -o missing/out.bin -- touch ran || ls");
	EXPECT_TRUE(contains(result.err, "cannot write missing/out.bin"));
	EXPECT_EQ(NULL, strstr(result.out, "ran"));
	EXPECT_TRUE(contains(steps("gputrace record --only-on-fault -o traces -- true").err,
			     "cannot write traces: Is a directory"));
}
