// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* 'gputrace decode' as a user meets it. */
#include "lib/harness.h"
#include "lib/traces.h"

/* clang-format off */
FIXTURE(decode) {};
FIXTURE_TEARDOWN(decode) {}
/* clang-format on */

FIXTURE_SETUP(decode)
{
	enter_scratch_directory();
	write_every_record("out.bin");
}

static bool says(struct result result, int status, const char *message)
{
	return ended_with(result, status) && contains(result.err, message);
}

static const char *files(void)
{
	return g_strchomp(run("LC_ALL=C ls -A | xargs").out);
}

TEST_F(decode, names_and_formats_follow_each_other)
{
	EXPECT_TRUE(says(run("$GPUTRACE decode"), 0, "wrote out.pftrace; open it at https://"));
	EXPECT_TRUE(ended_with(run("$GPUTRACE decode -f jsonl out.bin"), 0));
	EXPECT_TRUE(ended_with(run("$GPUTRACE decode -o a.jsonl && cmp a.jsonl out.jsonl"), 0));
	EXPECT_TRUE(ended_with(run("$GPUTRACE decode -o - - <out.bin | cmp - out.pftrace"), 0));
	EXPECT_TRUE(ended_with(run("cp out.bin out.bin.old && $GPUTRACE decode out.bin.old"), 0));
	EXPECT_STREQ("a.jsonl out.bin out.bin.old out.bin.old.pftrace out.jsonl out.pftrace",
		     files());
}

TEST_F(decode, the_summary_tells_what_is_there_and_what_is_not)
{
	struct result result = run("$GPUTRACE decode");

	EXPECT_STREQ("", result.out);
	EXPECT_TRUE(says(result, 0, "1 dispatch, 1 copy (32.0 MiB), 1 fill, 1 allocation"));
	EXPECT_TRUE(says(result, 0, "1 exact, 2 estimated from progress sampled at 1000 Hz"));
	EXPECT_TRUE(says(result, 0, "lost 12 events: ring"));
	EXPECT_TRUE(says(result, 0, "not observed: hsa_amd_vmem_map (no such symbol)"));
	EXPECT_TRUE(says(result, 0, "Memory access fault by GPU 1 in pid 4100 at 0x7f1004000000"));
}

TEST_F(decode, no_trace_is_overwritten)
{
	EXPECT_TRUE(says(run("cp out.bin out.1.bin; $GPUTRACE decode -o out.1.bin out.bin"), 1,
			 "would overwrite the trace out.1.bin"));
	EXPECT_TRUE(ended_with(run("cmp out.bin out.1.bin"), 0));
}

TEST_F(decode, a_timeline_is_as_private_as_its_trace)
{
	EXPECT_STREQ("600\n644\n",
		     run("umask 022; for mode in 600 644; do chmod $mode out.bin; "
			 "$GPUTRACE decode; stat -c %%a out.pftrace; rm out.pftrace; done")
			     .out);
}

TEST_F(decode, several_traces_keep_their_queues_apart)
{
	GPtrArray *all = decode_trace("out.bin out.bin");
	GPtrArray *dispatches = of_type(all, "dispatch"), *copies = of_type(all, "copy");

	ASSERT_EQ(2, dispatches->len);
	EXPECT_NE(number_of(dispatches->pdata[0], "queue"),
		  number_of(dispatches->pdata[1], "queue"));
	EXPECT_EQ(number_of(of_type(all, "queue")->pdata[1], "queue"),
		  number_of(dispatches->pdata[1], "queue"));
	EXPECT_NE(number_of(copies->pdata[0], "operation"),
		  number_of(copies->pdata[1], "operation"));
}

TEST_F(decode, bad_inputs_name_cause_and_cure)
{
	EXPECT_TRUE(says(run("$GPUTRACE decode no.bin"), 1, "No such file or directory; name a"));
	EXPECT_TRUE(says(run("$GPUTRACE decode /etc"), 1, "there is no trace in the directory"));
	EXPECT_TRUE(says(run("$GPUTRACE decode /dev/null"), 1, "is empty"));
	EXPECT_TRUE(says(run("$GPUTRACE decode -o x /bin/sh"), 1, "is not a gputrace trace; name"));
	EXPECT_TRUE(
		says(run("echo gputrace-trace 2.1 written by gputrace 9.4 | $GPUTRACE decode -"), 1,
		     "the version that wrote it, gputrace 9.4"));
	EXPECT_TRUE(says(run("$GPUTRACE decode -f xml"), 2, "is not a format: use 'perfetto'"));
	EXPECT_STREQ("out.bin", files());
}

TEST_F(decode, damage_gives_a_result_and_status_3)
{
	EXPECT_TRUE(says(run("head -c -70 out.bin >cut.bin; $GPUTRACE decode -f jsonl cut.bin"), 3,
			 "cut.bin is incomplete"));
	EXPECT_EQ(1, of_type(load_lines("cut.jsonl"), "alloc")->len);

	EXPECT_TRUE(says(run("printf XXXX | dd of=out.bin bs=1 seek=200 conv=notrunc status=none; "
			     "$GPUTRACE decode -f jsonl"),
			 3, "out.bin is damaged: skipped"));
	EXPECT_EQ(0, of_type(load_lines("out.jsonl"), "alloc")->len);
	EXPECT_EQ(-1, number_of(of_type(load_lines("out.jsonl"), "dispatch")->pdata[0], "pid"));
}

TEST_F(decode, never_overwrites_an_input)
{
	run("cp out.bin original; ln out.bin hard; ln -s out.bin out.pftrace");
	EXPECT_TRUE(says(run("$GPUTRACE decode -o out.bin"), 1, "would overwrite the trace"));
	EXPECT_TRUE(says(run("$GPUTRACE decode -o hard"), 1, "would overwrite the trace"));
	EXPECT_TRUE(says(run("$GPUTRACE decode"), 1, "would overwrite the trace"));
	EXPECT_TRUE(says(run("$GPUTRACE decode -o - >>out.bin"), 1, "would overwrite the trace"));
	EXPECT_TRUE(ended_with(run("cmp out.bin original"), 0));
}

TEST_F(decode, a_directory_loses_only_earlier_output)
{
	run("mkdir -p a/info b c far/deep; echo thesis >a/info/notes; cp out.bin b/info; "
	    "echo mine >c/gputrace_kernel_stats.csv; ln -s far/deep link");
	EXPECT_TRUE(says(run("$GPUTRACE decode -f legion -o a"), 1, "would replace a/info, which"));
	EXPECT_TRUE(says(run("$GPUTRACE decode -f legion -o b b/info"), 1, "would replace b/info"));
	EXPECT_TRUE(says(run("$GPUTRACE decode -f csv -o c"), 1, "choose another directory"));
	EXPECT_TRUE(ended_with(
		run("$GPUTRACE decode -f legion -o link/../a/ && test -f far/a/info"), 0));
	EXPECT_STREQ("thesis\nmine\n", run("cmp out.bin b/info && cat a/info/* c/*").out);
}

TEST_F(decode, a_failure_leaves_the_old_output_alone)
{
	run("echo old >out.jsonl");
	EXPECT_TRUE(ended_with(run("$GPUTRACE decode -f jsonl out.bin /bin/sh"), 1));
	EXPECT_TRUE(says(run("ulimit -f 1; $GPUTRACE decode -f jsonl"), 1, "too large; make room"));
	EXPECT_TRUE(says(run("$GPUTRACE decode -o /dev/full"), 1, "No space left on device"));
	EXPECT_TRUE(says(run("$GPUTRACE decode -o no/where"), 1, "choose another output with -o"));
	EXPECT_STREQ("old\n", run("cat out.jsonl").out);
	EXPECT_STREQ("out.bin out.jsonl", files());
}

/* The pipe stays open, so the signal finds it under way. */
TEST_F(decode, an_interruption_leaves_the_old_output_alone)
{
	EXPECT_TRUE(ended_with(
		run("set -e; mkfifo in; for format in perfetto chrome jsonl csv legion; do for signal in TERM KILL; do "
		    "$GPUTRACE decode -f $format -o old; cp -r old result; "
		    "$GPUTRACE decode -f $format -o result in & exec 3>in; head -c -70 out.bin >&3; "
		    "kill -$signal $!; wait $! && exit 1; exec 3>&-; "
		    "timeout 20 sh -c 'while find . -name \".gputrace-*\" | grep -q .; do sleep 0.05; done'; "
		    "diff -r old result; rm -r old result; done; done"),
		0));
	EXPECT_STREQ("in out.bin", files());
}

TEST_F(decode, a_private_output_stays_private)
{
	EXPECT_STREQ("600\n",
		     run("umask 022; chmod 644 out.bin; install -m 600 /dev/null out.pftrace; "
			 "$GPUTRACE decode && stat -c %%a out.pftrace")
			     .out);
}

TEST_F(decode, pipes_and_links_are_written_through)
{
	EXPECT_TRUE(ended_with(run("mkfifo pipe; cat pipe >piped & $GPUTRACE decode -o pipe; wait; "
				   "echo >real; ln -s real link; $GPUTRACE decode -o link && "
				   "test -p pipe -a -L link -a -s piped && cmp piped real"),
			       0));
}

TEST_HARNESS_MAIN
