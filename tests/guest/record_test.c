// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* How `record` starts, stops and fails. */
#include "guest/guest.h"

/* One run of the workload behind the gate, and another once there is a file named "more". */
#define START_TWO_RUNS \
	"start sh -c 'queues \"$@\"; until [ -e more ]; do sleep 0.1; done; queues' sh\n"

/* On Linux 5.10 this is all that runs: these load every program, whatever the target. */
GUEST_TEST(programs_load)
{
	struct result result =
		steps("gputrace record --stacks all -- true; gputrace record -v -- true");

	ASSERT_TRUE(ended_with(result, 0));
	EXPECT_TRUE(contains(result.err, "gputrace: recording"));
	EXPECT_EQ(0, count_gaps(decode_trace("out.bin")));
}

/* The runtime need not find a GPU for its functions to be probed. */
GUEST_TEST(probes_attach)
{
	struct result result = steps("gputrace record -v -- env LD_PRELOAD=$(library_of "
				     "$BUILD/tests/rocm-5.2/queues libhsa-runtime64) sleep 5");

	ASSERT_TRUE(ended_with(result, 0));
	EXPECT_TRUE(contains(result.err, "probing its exports"));
	EXPECT_EQ(NULL, strstr(result.err, "warning"));
	EXPECT_EQ(1, of_type(decode_trace("out.bin"), "process")->len);
}

EMULATOR_TEST(doorbells_are_probed_behind_their_stubs)
{
	struct result result = steps_on_gpu("", "gputrace record -v -- queues >app.out");

	ASSERT_TRUE(ended_with(result, 0));
	EXPECT_TRUE(contains(result.err, "probing the body of hsa_signal_store_screlease"));
	EXPECT_TRUE(contains(result.err, "probing the body of hsa_signal_store_relaxed"));
}

/* Without the unwinder's table, nothing shows where the body starts. */
EMULATOR_TEST(stubs_are_the_fallback)
{
	struct result result = steps_on_gpu(
		"",
		"cp $(library_of $(which queues) libhsa-runtime64) runtime.so\n"
		"at=$(readelf -lW runtime.so | awk '/GNU_EH_FRAME/ { print $2 }')\n"
		"printf '\\377' | dd of=runtime.so bs=1 seek=$((at + 3)) conv=notrunc status=none\n"
		"gputrace record -v -- env LD_PRELOAD=$PWD/runtime.so queues >app.out");
	struct comparison found;

	ASSERT_TRUE(ended_with(result, 0));
	EXPECT_EQ(NULL, strstr(result.err, "probing the body"));
	found = compare_with_gpu(WHOLE_TRACE);
	EXPECT_EQ(0, found.differences);
	EXPECT_GT(found.dispatches, 200);
}

GUEST_TEST(ends_as_the_command_did)
{
	struct result result =
		steps("ulimit -Sn 777; nice; echo in | gputrace record -- "
		      "sh -c 'cat; ulimit -n; nice; ls /proc/$$/fd; echo err >&2; exit 42'");

	ASSERT_TRUE(ended_with(result, 42));
	EXPECT_STREQ("0\nin\n777\n0\n0\n1\n2\n", result.out);
	EXPECT_TRUE(contains(result.err, "\nerr\n"));

	result = run(
		"perl -e 'system(@ARGV); print $? & 127' $GPUTRACE record -- sh -c 'kill -USR1 $$'");
	EXPECT_EQ(SIGUSR1, atoi(result.out));

	result = run("$GPUTRACE record -- ./absent");
	EXPECT_TRUE(ended_with(result, 127));
	EXPECT_TRUE(contains(result.err, "cannot run ./absent"));
}

GUEST_TEST(stops_when_told_and_leaves_nothing)
{
	struct result result = steps_on_gpu(
		"",
		"start queues\n"
		"for signal in INT TERM; do attach -o $signal.bin -p $app; kill -$signal $recorder\n"
		"wait $recorder; gputrace decode $signal.bin; done\n"
		"gputrace record -p $app --duration 300ms\n"
		"PATH=$PATH:/usr/sbin; [ -n \"$HARDWARE\" ] || bpftool link\n"
		"touch go; wait $app");
	GPtrArray *decoded;

	ASSERT_TRUE(ended_with(result, 0));
	EXPECT_STREQ("", result.out);
	EXPECT_TRUE(
		contains(result.err, "0 dispatches, 0 copies and fills, 0 faults, 0 events lost"));
	decoded = decode_trace("out.bin");
	EXPECT_STREQ("true", text_of(first_with(decoded, "type", "process"), "attached_late"));
}

GUEST_TEST(sigterm_reaches_the_command)
{
	struct result result = steps("attach -- sh -c 'touch started; exec sleep 300'\n"
				     "await test -e started; kill $recorder; wait $recorder");

	EXPECT_TRUE(ended_with(result, 128 + SIGTERM));
	EXPECT_TRUE(ended_with(run("$GPUTRACE decode out.bin"), 0));
}

/* The kernel tells only the session's leader, which here is the recorder. */
GUEST_TEST(hang_up_reaches_the_command)
{
	struct result result = steps(
		"echo 'echo $$ >pid; exec sleep 290' >command\n"
		"script -qefc 'exec gputrace record -- sh command' screen >/dev/null &\n"
		"await test -s pid; kill -KILL $!\n"
		"is_gone() { ! grep -qs '^State:.[RS]' /proc/$(cat pid)/status; }; await is_gone");

	EXPECT_TRUE(ended_with(result, 0));
}

GUEST_TEST(checkpoint_signal_reaches_the_command)
{
	struct result result = steps_on_gpu(
		"",
		"attach -- sh -c 'trap \"sleep 2; exec queues\" USR1; touch started; while sleep 0.1; do :; done'\n"
		"await test -e started; kill -USR1 $recorder; wait $recorder");

	ASSERT_TRUE(ended_with(result, 0));
	EXPECT_GT(of_type(decode_trace("out.bin"), "dispatch")->len, 200);
}

GUEST_TEST(terminal_shows_status_and_takes_ctrl_c)
{
	struct result result = steps_on_gpu(
		"", START_TWO_RUNS
		"{ await grep -qs recording screen; touch go\n"
		"await grep -q '[1-9][0-9]* dispatches.*Ctrl-C' screen; printf '\\003'; } |\n"
		"script -qefc \"exec gputrace record -p $app\" screen; touch more; wait $app");

	ASSERT_TRUE(ended_with(result, 0));
	EXPECT_TRUE(contains(result.out, "\r\033[Kgputrace: wrote out.bin"));
	EXPECT_GT(of_type(decode_trace("out.bin"), "dispatch")->len, 0);
}

/* The recorder is stopped, so the command is certain to be held when it dies. */
GUEST_TEST(killed_recorder_leaves_nothing_held)
{
	struct result result = steps_on_gpu(
		"",
		"attach -- sh -c 'echo $$ >pid; until [ -e go ]; do sleep 0.1; done; exec queues >app.out'\n"
		"await test -s pid; kill -STOP $recorder; touch go\n"
		"await grep -q '^State:.T' /proc/$(cat pid)/status; kill -KILL $recorder\n"
		"await grep -q thread app.out");

	EXPECT_TRUE(ended_with(result, 0));
	EXPECT_TRUE(ended_with(run("$GPUTRACE decode out.bin"), 3));
}

EMULATOR_TEST(overflow_is_counted)
{
	GPtrArray *decoded, *lost, *truth;
	s64 missing = 0;

	ASSERT_TRUE(ended_with(
		steps_on_gpu("", "start queues --packets 8000; attach --ring-size 256K -p $app\n"
				 "kill -STOP $recorder; touch go; wait $app; kill -CONT $recorder\n"
				 "wait $recorder; grep -q 'larger --ring-size' record.err"),
		0));
	decoded = decode_trace("out.bin");
	lost = of_type(decoded, "lost");
	truth = load_lines("gpu.log");
	for (u32 i = 0; i < lost->len; i++)
		if (has_text(lost->pdata[i], "source", "packets"))
			missing += number_of(lost->pdata[i], "count");
	EXPECT_GT(missing, 1000);
	for (u32 i = 0; i < truth->len; i++)
		missing -= has_text(truth->pdata[i], "internal", "false") &&
			   number_of(truth->pdata[i], "start_ns") >
				   number_of(decoded->pdata[0], "time_ns");
	EXPECT_EQ(0,
		  missing + of_type(decoded, "dispatch")->len + of_type(decoded, "barrier")->len);
	/* State has room of its own. */
	EXPECT_EQ(1, of_type(decoded, "process_end")->len);
}

/* The launches fill most of the ring, and the forks and three exits the rest. */
EMULATOR_TEST(ends_although_the_exits_were_lost)
{
	GPtrArray *decoded, *ends;

	ASSERT_TRUE(ended_with(
		steps_on_gpu(
			"",
			"mkdir idle; queues --gate idle >/dev/null & idle=$!; await test -e idle/ready\n"
			"start bash -c 'for n in 1 2 3; do sleep 200 & done; queues --packets 3000 \"$@\"\n"
			"for n in {1..800}; do (:); done; kill $(jobs -p); wait' bash\n"
			"attach --ring-size 256K -p $app -p $idle; kill -STOP $recorder; touch go; wait $app\n"
			"kill $idle; wait $idle || :; kill -CONT $recorder; wait $recorder"),
		0));
	decoded = decode_trace("out.bin");
	ends = of_type(decoded, "process_end");
	ASSERT_EQ(2, ends->len);
	EXPECT_TRUE(has_text(ends->pdata[0], "wait_status", "0"));
	EXPECT_EQ(NULL, json_object_object_get(ends->pdata[1], "wait_status"));
	/* The shell's was lost too, but the trace has no use for it. */
	EXPECT_EQ(1, count_with(decoded, "source", "exits"));
}

EMULATOR_TEST(says_that_there_is_no_driver)
{
	struct result result = steps_on_gpu("", "launched queues");

	ASSERT_TRUE(ended_with(result, 0));
	EXPECT_TRUE(contains(result.err, "the amdgpu module is not loaded"));
	EXPECT_STREQ("false", text_of(first_with(decode_trace("out.bin"), "name", "driver: amdgpu"),
				      "attached"));
}

GUEST_TEST(no_runtime)
{
	struct result result = steps("sleep 300 & gputrace record -p $! --duration 200ms");

	EXPECT_TRUE(ended_with(result, 1));
	EXPECT_TRUE(contains(result.err, "no HSA runtime (libhsa-runtime64)"));
	EXPECT_TRUE(contains(result.err, "trace the process that uses the GPU"));
}

GUEST_TEST(no_privileges)
{
	struct result result =
		steps("setpriv --reuid 65534 gputrace record --backend bpf -- touch ran");

	EXPECT_TRUE(ended_with(result, 1));
	EXPECT_TRUE(contains(result.err, "run it with sudo"));
	EXPECT_STREQ("", run("ls").out);
}

GUEST_TEST(no_btf)
{
	struct result result = steps(
		"unshare -m sh -c 'mount -t tmpfs none /sys/kernel/btf; gputrace record -- true'");

	EXPECT_TRUE(ended_with(result, 1));
	EXPECT_TRUE(contains(result.err, "CONFIG_DEBUG_INFO_BTF"));
}

GUEST_TEST(unwritable_output)
{
	struct result result =
		steps("mkdir private; SUDO_UID=65534 gputrace record -o private/x -- touch ran");

	EXPECT_TRUE(ended_with(result, 1));
	EXPECT_TRUE(contains(
		result.err,
		"cannot write private/x: Permission denied; choose another place with -o"));
	EXPECT_NE(0, access("ran", F_OK));
}

GUEST_TEST(full_output)
{
	struct result result = steps_on_gpu(
		"",
		"mkdir disk; mount -t tmpfs -o size=64m none disk\n" START_TWO_RUNS
		"attach -o disk/out.bin -p $app; touch go\n"
		"has_work() { gputrace decode -f jsonl -o - disk/out.bin 2>&1 | grep -q process_end; }\n"
		"await has_work; cat /dev/zero >disk/filler 2>/dev/null || :; touch more\n"
		"wait $recorder || echo recorder $?; wait $app; cp disk/out.bin .; umount disk\n"
		"cat record.err");

	ASSERT_TRUE(ended_with(result, 0));
	EXPECT_TRUE(contains(result.out, "recorder 1\n"));
	EXPECT_TRUE(contains(result.out, "No space left on device; make room"));
	result = run("$GPUTRACE decode -f jsonl -o - out.bin");
	EXPECT_TRUE(ended_with(result, 3));
	EXPECT_GT(of_type(parse_lines(result.out), "dispatch")->len, 10);
}

GUEST_TEST(older_traces_are_moved_aside)
{
	struct result result;

	write_every_record("fault.bin");
	result = steps("cp fault.bin out.bin; for n in 1 2 3; do gputrace record -- true; done\n"
		       "cmp fault.bin out.bin.old.1; echo out.*");
	ASSERT_TRUE(ended_with(result, 0));
	EXPECT_STREQ("out.bin out.bin.old out.bin.old.1\n", result.out);
}

GUEST_TEST(output_to_a_descriptor)
{
	EXPECT_TRUE(ended_with(steps("gputrace record -o /dev/stdout -- true >t.bin\n"
				     "gputrace decode t.bin; test -L /dev/stdout"),
			       0));
}

GUEST_TEST(output_to_a_pipe)
{
	struct result result = steps_on_gpu(
		"",
		"start queues; set -o pipefail\n"
		"gputrace record -o - -p $app --duration 300ms | gputrace decode -f jsonl -o - -");

	ASSERT_TRUE(ended_with(result, 0));
	EXPECT_EQ(1, of_type(parse_lines(result.out), "process")->len);
}

GUEST_TEST(output_names)
{
	struct result result = steps(
		"export SLURM_JOB_ID=31/87 SLURM_STEP_ID=2 SLURM_PROCID=4\n"
		"gputrace record -- true; ls; rm out.*\n"
		"gputrace record -o '%%hostname%%-%%pid%%-%%x' -- sh -c 'ls $(uname -n)-$$-%%x >&2'");

	EXPECT_TRUE(ended_with(result, 0));
	EXPECT_STREQ("out.31_87.2.4.bin\n", result.out);
}
