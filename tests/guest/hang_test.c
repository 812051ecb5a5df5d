// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Queues that hold work and do not move. */
#define SUITS_AGENT true
#include "guest/guest.h"
#include "lib/faults.h"

#define GPUS "--gpus 2"
#define STEPS                                             \
	"has() { [ \"$(grep -cs \"$1\" $2)\" = $3 ]; }\n" \
	"hang() { rm -f ready; start \"$@\"; pids+=\" $app\"; }\n"

BPF_ONLY(timeout_names_the_kernel_or_the_signal)
EMULATOR_TEST(timeout_names_the_kernel_or_the_signal)
{
	struct marks marks;

	ASSERT_TRUE(ended_with(
		steps_on_gpu(
			GPUS, STEPS
			"for name in kernel barrier copy; do hang hsa_faults --case hang_$name; done\n"
			"hang faults --case hang_behind_event\n"
			"attach --level faults --hang-timeout 3 -p \"$pids\"; touch go\n"
			"await has '\"hung\"' app.out 4; sleep 5; await grep -q '^  more' record.err\n"
			"kill $recorder; wait $recorder"),
		0));
	marks = mark_diagnoses(ALL_RIGHT);
	EXPECT_EQ(4, marks.cases);
	EXPECT_EQ(0, marks.wrong);
}

EMULATOR_TEST(a_queue_that_resumes_was_not_hung)
{
	struct result result = steps_on_gpu(
		GPUS,
		"gputrace record --level faults --hang-timeout 1 -- hsa_faults --case hang_resumes >app.out\n"
		"mkdir d; echo new >d/t; echo old >d/t.old\n"
		"gputrace record --only-on-fault -o d/t --hang-timeout 1 -- hsa_faults --case hang_resumes >app.out\n"
		"gputrace explain out.bin; grep '' d/*");

	ASSERT_TRUE(ended_with(result, 0));
	EXPECT_TRUE(contains(result.err, "GPU hang"));
	EXPECT_TRUE(contains(result.err, "that was no hang"));
	EXPECT_TRUE(contains(result.out, "no fault, queue error or hang"));
	EXPECT_TRUE(g_str_has_suffix(result.out, "\nd/t:new\nd/t.old:old\n"));
}

EMULATOR_TEST(sigusr1_takes_a_snapshot_and_spares_the_job)
{
	struct result result = steps_on_gpu(
		GPUS, "attach -- hsa_faults --case hang_kernel >app.out\n"
		      "await grep -q '\"hung\"' app.out; sleep 2; kill -USR1 $recorder\n"
		      "await grep -q '^  more' record.err; sleep 0.5; pgrep hsa_faults\n"
		      "kill $recorder; wait $recorder || echo status $?");

	ASSERT_TRUE(ended_with(result, 0));
	EXPECT_TRUE(contains(result.out, "status 143"));
	EXPECT_EQ(0, mark_diagnoses(ALL_RIGHT).wrong);
}

/* The launcher kills the ranks themselves, and the recorder hears of it only from the kernel. */
BPF_ONLY(at_the_time_limit_the_rank_that_differs_is_named)
EMULATOR_TEST(at_the_time_limit_the_rank_that_differs_is_named)
{
	struct result result = steps_on_gpu(
		GPUS,
		STEPS "export SLURM_JOB_ID=77 SLURM_STEP_ID=1 SLURM_NTASKS=3\n"
		      "for rank in 0:rccl 1:kernel 2:rccl; do\n"
		      "hang env SLURM_PROCID=${rank%%:*} hsa_faults --case hang_${rank#*:}; done\n"
		      "attach --level faults --only-on-fault -p \"$pids\"; touch go\n"
		      "await has '\"hung\"' app.out 3; sleep 2; kill $pids; wait $recorder\n"
		      "gputrace explain out.bin");
	json_object *step;

	ASSERT_TRUE(ended_with(result, 0));
	EXPECT_EQ(0, mark_diagnoses(ALL_RIGHT).wrong);
	EXPECT_TRUE(contains(result.out, "ranks 0, 2: waiting for peers"));
	step = list_of(explain_json("out.bin"), "steps")->pdata[0];
	EXPECT_STREQ("[ 1 ]", text_of(step, "differing"));
}
