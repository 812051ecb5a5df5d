// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A launcher kills the job when one rank ends, so `record` stays for the fault, but not for ever.
 */
#include "lib/agent.h"
#include "lib/faults.h"

#define ABORTING  "ulimit -c 0; export HIP_SKIP_ABORT_ON_GPU_ERROR=0\n"
#define FAULTING  "-- faults --case use_after_free --linger-ms 0 >app.out\n"
#define ON_FAULT  "--level faults --only-on-fault "
#define DIAGNOSIS "hipFree in evict_lru at "

AGENT_TEST(stays_until_a_slow_output_has_the_fault)
{
	struct result result =
		steps_on_gpu("--gpus 2", ABORTING
			     "mkfifo slow; attach " ON_FAULT "-o slow " FAULTING
			     "await grep -q '^  more' record.err; sleep 1; kill -0 $recorder\n"
			     "cat slow >out.bin; wait $recorder");

	ASSERT_TRUE(ended_with(result, 128 + SIGABRT));
	EXPECT_EQ(0, mark_diagnoses(ALL_RIGHT).wrong);
}

AGENT_TEST(gives_up_on_a_stalled_output)
{
	struct result result =
		steps_on_gpu("--gpus 2", ABORTING
			     "mkfifo stalled; exec gputrace record --save-timeout 5 " ON_FAULT
			     "-o stalled " FAULTING);

	ASSERT_TRUE(ended_with(result, 128 + SIGABRT));
	EXPECT_TRUE(contains(result.err, DIAGNOSIS));
	EXPECT_TRUE(contains(result.err, "gave up on saving stalled"));
}

/* A quota needs privileges that a small file system does not. */
AGENT_TEST(explains_although_the_disk_is_full)
{
	static const char *const options[] = { ON_FAULT, "" };

	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		struct result result = steps_on_gpu(
			"--gpus 2",
			ABORTING
			"rm -f go ready; mkdir -p disk; export -f attach await is_recording\n"
			"unshare -rm bash -ec 'mount -t tmpfs -o size=64m none disk\n"
			"attach %s -o disk/out.bin -- faults --case use_after_free --gate $PWD >app.out\n"
			"await test -e ready; cat /dev/zero >disk/filler 2>/dev/null || :\n"
			"touch go; wait $recorder || echo status $?'; cat record.err",
			options[i]);

		ASSERT_TRUE(ended_with(result, 0));
		EXPECT_TRUE(contains(result.out, "status 134"));
		EXPECT_TRUE(contains(result.out, DIAGNOSIS));
		EXPECT_TRUE(contains(result.out, "No space left on device"));
	}
}

/* The program survives its fault, and ignores SIGTERM, so the recorder never gets to finish. */
AGENT_TEST(the_fault_is_on_disk_before_sigterm_and_sigkill)
{
	struct result result = steps_on_gpu(
		"--gpus 2",
		"ulimit -c 0; attach " ON_FAULT
		"-- sh -c 'trap \"\" TERM; faults --case use_after_free; echo $$ >pid; exec sleep 200' >app.out\n"
		"await grep -q '^  more' record.err; await test -s pid; kill -TERM $recorder $(cat pid)\n"
		"sleep 0.5; kill -KILL $recorder $(cat pid); gputrace explain out.bin");

	EXPECT_TRUE(result.status == 0 || result.status == 3);
	EXPECT_TRUE(contains(result.out, "use after free (certain)"));
	EXPECT_TRUE(contains(result.out, DIAGNOSIS));
}

TEST_HARNESS_MAIN
