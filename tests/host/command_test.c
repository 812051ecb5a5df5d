// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The command line and the installed files, as far as they need no BPF. */
#include "capture/launch.h"
#include "cli/commands.h"
#include "lib/harness.h"
#include "lib/traces.h"

FIXTURE(command){};

FIXTURE_SETUP(command)
{
	enter_scratch_directory();
}

FIXTURE_TEARDOWN(command)
{
}

TEST_F(command, bad_input_names_cause_and_cure)
{
	static const struct {
		const char *arguments;
		int status;
		const char *message;
	} cases[] = {
		{ "", STATUS_USAGE, "Commands:" },
		{ "recrod", STATUS_USAGE, "'recrod' is not a command" },
		{ "record", STATUS_USAGE, "say what to trace" },
		{ "record -p 1 -- true", STATUS_USAGE, "say what to trace" },
		{ "record -p 12,abc", STATUS_USAGE, "'abc' is not a pid" },
		{ "record -p ''", STATUS_USAGE, "is the program running?" },
		{ "record -p $'\\033[2J'", STATUS_USAGE, "'\\x1b[2J' is not a pid" },
		{ "record --duration 5parsecs -p 1", STATUS_USAGE, "such as 10, 500ms" },
		{ "record -o - -- true", STATUS_USAGE, "standard output to itself" },
		{ "record --level all -p 1", STATUS_USAGE, "one of timeline, faults" },
		{ "record --stacks some -p 1", STATUS_USAGE, "one of memory, none, all" },
		{ "record --keep 512K -p 1", STATUS_USAGE, "1M or more" },
		{ "record --hang-timeout soon -p 1", STATUS_USAGE, "is not a duration" },
		{ "record --duration -1 -p 1", STATUS_USAGE, "is not a duration" },
		{ "record --ring-size 3M -p 1", STATUS_USAGE, "a power of two" },
		{ "record -p 1,4194305", STATUS_FAILURE, "no such process: pid 4194305; find" },
		{ "record --cgroup /absent", STATUS_FAILURE,
		  "give its directory under /sys/fs/cgroup" },
		{ "record --cgroup /", STATUS_FAILURE, "is not a version 2 cgroup" },
		{ "report --top 0", STATUS_USAGE, "is not a number of rows" },
		{ "report", STATUS_FAILURE, "No such file or directory" },
		{ "record -- ./absent", STATUS_NOT_FOUND, "not found; check its path" },
		{ "record -- absent", STATUS_NOT_FOUND, "add its directory to PATH" },
		{ "record --backend bpf -- touch ran", STATUS_FAILURE, "privilege" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct result result = run("$BUILD/tests/guard $GPUTRACE %s", cases[i].arguments);

		EXPECT_TRUE(ended_with(result, cases[i].status));
		EXPECT_TRUE(contains(result.err, cases[i].message));
	}
	EXPECT_TRUE(contains(
		run("$BUILD/tests/guard env PATH=/dev/null:/bin $GPUTRACE record -- absent").err,
		"not found"));
	EXPECT_STREQ("", run("ls").out);
}

TEST_F(command, version_is_the_one_in_traces)
{
	char **words = g_strsplit_set(run("$GPUTRACE --version").out, " \n", -1);

	finish_trace(create_trace("out.bin"), T0);
	EXPECT_STREQ(g_strdup_printf("gputrace-trace 1.4 written by gputrace %s\n", words[1]),
		     run("head -n 1 out.bin").out);
	EXPECT_TRUE(g_regex_match_simple("^\\d+\\.\\d+\\.\\d+-.*[0-9a-f]{7}$", words[1], 0, 0));
}

TEST_F(command, install_honours_prefix_and_destdir)
{
	const char *make = "make -C $TOP -o all BUILD=$BUILD PREFIX=/opt/g DESTDIR=\"$PWD/a b\"";
	struct result result = run("%s install >&2 && cd 'a b' && find . -type f | sort && "
				   "opt/g/bin/gputrace --version >&2",
				   make);

	ASSERT_TRUE(ended_with(result, 0));
	EXPECT_STREQ("./opt/g/bin/gputrace\n"
		     "./opt/g/bin/gputrace-asm\n"
		     "./opt/g/lib/gputrace/libgputrace-agent.so\n"
		     "./opt/g/sbin/gputraced\n"
		     "./opt/g/share/bash-completion/completions/gputrace\n"
		     "./opt/g/share/bash-completion/completions/gputraced\n"
		     "./opt/g/share/man/man1/gputrace-asm.1\n"
		     "./opt/g/share/man/man1/gputrace-code.1\n"
		     "./opt/g/share/man/man1/gputrace-decode.1\n"
		     "./opt/g/share/man/man1/gputrace-doctor.1\n"
		     "./opt/g/share/man/man1/gputrace-dump.1\n"
		     "./opt/g/share/man/man1/gputrace-explain.1\n"
		     "./opt/g/share/man/man1/gputrace-incidents.1\n"
		     "./opt/g/share/man/man1/gputrace-record.1\n"
		     "./opt/g/share/man/man1/gputrace-report.1\n"
		     "./opt/g/share/man/man1/gputrace-top.1\n"
		     "./opt/g/share/man/man1/gputrace.1\n"
		     "./opt/g/share/man/man8/gputraced.8\n"
		     "./opt/g/share/zsh/site-functions/_gputrace\n",
		     run("cd 'a b'; find . ! -type d | LC_ALL=C sort").out);
	EXPECT_STREQ("", run("%s uninstall >&2; find . ! -type d", make).out);
}

TEST_F(command, manuals_have_every_option)
{
	struct result result = run(
		"set -e; for command in record decode explain report code doctor incidents dump top; do "
		"LC_ALL=C man --warnings -l $TOP/Documentation/man/gputrace-$command.1 >page; "
		"for option in $($GPUTRACE $command --help | grep -oE ' --[a-z-]+' | grep -vE 'usage|help|version'); do "
		"grep -qe $option page; echo $option; done; done");

	EXPECT_TRUE(ended_with(result, 0));
	EXPECT_TRUE(contains(result.out, "--cgroup"));
	EXPECT_STREQ("", result.err);
}

TEST_F(command, no_stage_includes_a_later_one)
{
	struct result result =
		run("mkdir trace model; echo '#include \"trace/a.h\"' >model/a.c; "
		    "echo '#include \"model/a.h\"' >trace/a.c; $TOP/scripts/check-stages .");

	EXPECT_EQ(1, result.status);
	EXPECT_STREQ("trace/a.c:1: trace may not include a header of model\n", result.err);
	EXPECT_TRUE(ended_with(run("$TOP/scripts/check-stages"), 0));
}

TEST_HARNESS_MAIN
