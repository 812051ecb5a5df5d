// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The agent as a guest in somebody's process: how it gets there, and what it leaves alone. */
#include "lib/agent.h"
#include "lib/faults.h"

static struct comparison found;

static void check_whole(struct __test_metadata *_metadata, struct result result, int status)
{
	ASSERT_TRUE(ended_with(result, status));
	found = compare_with_gpu(WHOLE_TRACE);
	EXPECT_EQ(0, found.differences);
}

AGENT_TEST(needs_only_libc_and_exports_only_its_entry_points)
{
	EXPECT_STREQ("OnLoad\nOnUnload\n",
		     run("nm -Dj --defined-only $BUILD/libgputrace-agent.so").out);
	EXPECT_STREQ("", run("objdump -p $BUILD/libgputrace-agent.so | grep NEEDED |"
			     "grep -vE ' (libc|libdl|libpthread|ld-linux-x86-64)\\.so'")
				 .out);
}

AGENT_TEST(is_chosen_without_privileges_and_says_so)
{
	struct result result = steps_on_gpu("", "launched queues");

	check_whole(_metadata, result, 0);
	EXPECT_TRUE(g_str_has_prefix(result.err, "gputrace: BPF is not permitted, so the agent"));
	EXPECT_STREQ("agent", text_of(found.decoded->pdata[0], "backend"));
	result = steps("gputrace record --backend agent -- true");
	EXPECT_EQ(NULL, strstr(result.err, "BPF"));
	EXPECT_TRUE(contains(result.err, "no HSA runtime (libhsa-runtime64) loaded the agent"));
	result = steps("gputrace record --backend bpf -- touch ran");
	EXPECT_TRUE(ended_with(result, 1));
	EXPECT_NE(0, access("ran", F_OK));
	EXPECT_TRUE(ended_with(steps("gputrace record --backend agent -p $$"), 2));
	EXPECT_TRUE(ended_with(steps("gputrace record --backend bpf --gpu-time -- true"), 2));
}

/* Root under the guard is refused BPF, as in a container. */
AGENT_TEST(is_chosen_when_the_kernel_refuses_bpf)
{
	check_whole(_metadata,
		    run("$BUILD/tests/guard $GPUEMU --log gpu.log -- $GPUTRACE record -- "
			"$BUILD/tests/rocm-${ROCM:-7.2}/queues >app.out"),
		    0);
	EXPECT_GT(found.dispatches, 200);
}

AGENT_TEST(is_found_from_an_install_with_an_awkward_name)
{
	ASSERT_TRUE(ended_with(
		run("cd $TOP; MAKEFLAGS= make -s -o all install BUILD=$BUILD "
		    "PREFIX=\"$OLDPWD/my home\"; cd $OLDPWD; mv 'my home' 'my \"home\"'"),
		0));
	check_whole(
		_metadata,
		steps_on_gpu("", "ln -s my*/bin/gputrace link; ./link record -- queues >app.out"),
		0);
	EXPECT_GT(found.dispatches, 200);
	run("rm my*/lib/gputrace/*");
	EXPECT_TRUE(
		contains(steps("./link record -- true").err, "cannot find libgputrace-agent.so"));
}

/* ROCr 7.2 does not start twice on the emulator, traced or not. */
AGENT_TEST(survives_fork_restart_and_exec)
{
	GPtrArray *ends;

	check_whole(
		_metadata,
		steps_on_gpu(
			"",
			"launched $BUILD/tests/rocm-5.2/habits fork restart exec $(which queues)"),
		0);
	EXPECT_EQ(3 * 8, found.copies);
	EXPECT_GT(found.dispatches, 200);
	EXPECT_EQ(0, count_gaps(found.decoded));
	ends = of_type(found.decoded, "process_end");
	ASSERT_EQ(2, ends->len);
	EXPECT_STREQ("true", text_of(ends->pdata[0], "exec"));
	EXPECT_EQ(0, number_of(ends->pdata[1], "wait_status"));
}

AGENT_TEST(follows_a_runtime_that_is_opened_late)
{
	check_whole(_metadata,
		    steps_on_gpu("", "cp $(library_of $(which queues) libhsa-runtime64) plugin.so\n"
				     "launched late --delete $PWD/plugin.so"),
		    0);
	EXPECT_GT(found.dispatches, 200);
}

AGENT_TEST(follows_many_children)
{
	check_whole(
		_metadata,
		steps_on_gpu(
			"",
			"launched sh -c 'for n in $(seq 24); do queues --packets 16 & done; wait'"),
		0);
	EXPECT_EQ(24, of_type(found.decoded, "process")->len);
	EXPECT_EQ(24, count_with(of_type(found.decoded, "process_end"), "wait_status", "0"));
}

AGENT_TEST(leaves_signal_handlers_alone)
{
	struct result result = steps_on_gpu(
		"",
		"trap '' USR2; habits handlers | grep -o 'signal.*' >plain\n"
		"gputrace record --gpu-time -- habits handlers | grep -o 'signal.*' | cmp - plain");

	EXPECT_TRUE(ended_with(result, 0));
}

/* The recorder is stopped throughout, so all that it gets is what was left in the shared memory. */
AGENT_TEST(sigkill_of_the_application_loses_nothing)
{
	check_whole(
		_metadata,
		steps_on_gpu("",
			     "attach -- habits --gate $PWD fork die >app.out\n"
			     "await test -e ready; kill -STOP $recorder; touch go\n"
			     "await pgrep -r Z -P $recorder; kill -CONT $recorder; wait $recorder"),
		128 + SIGKILL);
	EXPECT_EQ(2 * 8, found.copies);
	EXPECT_EQ(SIGKILL,
		  number_of(first_with(found.decoded, "type", "process_end"), "wait_status"));
}

AGENT_TEST(application_outlives_the_recorder)
{
	EXPECT_TRUE(ended_with(
		steps_on_gpu(
			"",
			"attach --gpu-time --ring-size 256K -- sh -c "
			"'queues --packets 9000 --gate $PWD && queues && touch right' >app.out\n"
			"await test -e ready; kill -KILL $recorder; touch go; await test -e right"),
		0));
}

AGENT_TEST(recorder_that_falls_behind_counts_what_it_lost)
{
	GPtrArray *decoded, *lost;
	s64 missing = 0;

	ASSERT_TRUE(ended_with(
		steps_on_gpu(
			"",
			"attach --ring-size 256K -- queues --packets 8000 --gate $PWD >app.out\n"
			"await test -e ready; kill -STOP $recorder; touch go\n"
			"await pgrep -r Z -P $recorder; kill -CONT $recorder; wait $recorder"),
		0));
	decoded = decode_trace("out.bin");
	lost = of_type(decoded, "lost");
	for (u32 i = 0; i < lost->len; i++)
		if (has_text(lost->pdata[i], "source", "packets"))
			missing += number_of(lost->pdata[i], "count");
	EXPECT_GT(missing, 1000);
	EXPECT_EQ(count_with(load_lines("gpu.log"), "internal", "false"),
		  missing + of_type(decoded, "dispatch")->len + of_type(decoded, "barrier")->len);
}

AGENT_TEST(ring_wraps)
{
	check_whole(_metadata,
		    steps_on_gpu("", "gputrace record --ring-size 1M -- queues --packets 20000 "
				     "--ring-size 64 --kernel-us 100 >app.out"),
		    0);
}

AGENT_TEST(another_tool_keeps_working)
{
	struct result result = steps_on_gpu(
		"", "HSA_TOOLS_LIB=$(dirname $(which queues))/tool.so launched queues");

	check_whole(_metadata, result, 0);
	EXPECT_GT(found.dispatches, 200);
	EXPECT_TRUE(
		contains(result.err, g_strdup_printf("tool saw %u dispatches", found.dispatches)));
}

AGENT_TEST(a_failure_ends_as_it_would_have)
{
	struct result result = steps_on_gpu(
		"--gpus 2",
		"ulimit -c 0; fate() { \"$@\" --linger-ms 0 2>&1 | grep -c 'inactivated\\|fault by GPU'; echo ${PIPESTATUS[0]}; }\n"
		"for skip in 0 1; do for c in 'faults --case use_after_free' 'hsa_faults --case read_only' 'hsa_faults --case trap'; do\n"
		"export HIP_SKIP_ABORT_ON_GPU_ERROR=$skip\n"
		"fate $c >>plain || :; fate gputrace record --level faults -- $c >>traced || :; done; done\n"
		"diff plain traced; cat plain");

	EXPECT_TRUE(ended_with(result, 0));
	EXPECT_TRUE(contains(result.out, "134\n"));
}

AGENT_TEST(a_bad_signal_is_the_gpus_to_fault_on)
{
	ASSERT_TRUE(ended_with(steps_on_gpu("", "ulimit -c 0; launched queues --bad-signal"),
			       128 + SIGABRT));
	EXPECT_NE(NULL,
		  first_with(of_type(decode_trace("out.bin"), "fault"), "address", "0x123456000"));
}

/* The same jump, in an encoding that no compiler has used so far */
AGENT_TEST(an_unknown_stub_costs_one_feature)
{
	struct result result = steps_on_gpu(
		"--gpus 2",
		"cp $(library_of $(which memory) libhsa-runtime64) runtime.so\n"
		"at=$(nm -D runtime.so | awk '$3 ~ /^hsa_amd_memory_fill(@|$)/ { print $1 }')\n"
		"perl -0777 -i -pe 'substr($_, 0x'$at', 16) =~ s/^(\\xf3\\x0f\\x1e\\xfa)?\\K\\x48\\x8b\\x05/\\x49\\x8b\\x05/' runtime.so\n"
		"launched env LD_PRELOAD=$PWD/runtime.so memory");
	GPtrArray *decoded;

	ASSERT_TRUE(ended_with(result, 0));
	EXPECT_TRUE(contains(result.err, "hsa_amd_memory_fill: the agent cannot find its place"));
	decoded = decode_trace("out.bin");
	EXPECT_EQ(1, count_gaps(decoded));
	EXPECT_EQ(0, of_type(decoded, "fill")->len);
	EXPECT_GT(of_type(decoded, "copy")->len, 3);
}

/* Each is told while the process still waits at its gate. */
AGENT_TEST(says_at_once_why_a_runtime_started_without_it)
{
	static const char *const cases[][2] = {
		{ "env -u HSA_TOOLS_LIB", "has changed HSA_TOOLS_LIB" },
		{ "prlimit --fsize=100000", "its limits" },
		{ "env HSA_TOOLS_LIB=/nowhere/libgputrace-agent.so", "could not load it" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct result result = steps_on_gpu(
			"",
			"rm -f go ready; attach -- %s queues --gate $PWD >app.out\n"
			"await grep -q 'started without' record.err; touch go; wait $recorder; cat record.err",
			cases[i][0]);

		ASSERT_TRUE(ended_with(result, 0));
		EXPECT_TRUE(contains(result.out, cases[i][1]));
		EXPECT_TRUE(contains(result.out, "the trace is empty"));
		EXPECT_EQ(1, count_gaps(decode_trace("out.bin")));
	}
}

AGENT_TEST(asks_to_be_loaded_beside_rocprofiler)
{
	EXPECT_STREQ("1\n",
		     steps("gputrace record -- printenv HSA_TOOLS_ROCPROFILER_V1_TOOLS").out);
}

/* Nothing runs in the process between the signal and its end. */
AGENT_TEST(a_hang_is_explained_after_sigkill)
{
	ASSERT_TRUE(ended_with(
		steps_on_gpu(
			"--gpus 2",
			"attach --level faults --only-on-fault -- hsa_faults --case hang_kernel >app.out\n"
			"await grep -q '\"hung\"' app.out; sleep 2; pkill -KILL -P $recorder hsa_faults\n"
			"wait $recorder"),
		128 + SIGKILL));
	EXPECT_EQ(0, mark_diagnoses(ALL_RIGHT).wrong);
}

AGENT_TEST(a_hang_is_explained_after_a_timeout)
{
	ASSERT_TRUE(ended_with(
		steps_on_gpu(
			"--gpus 2",
			"attach --level faults --hang-timeout 2 -- hsa_faults --case hang_barrier >app.out\n"
			"await grep -q '^  more' record.err; kill $recorder; wait $recorder"),
		128 + SIGTERM));
	EXPECT_EQ(0, mark_diagnoses(ALL_RIGHT).wrong);
}

TEST_HARNESS_MAIN
