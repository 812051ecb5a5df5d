// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Completion as it is installed, typed into real shells. */
#include "lib/harness.h"

#define BASH	  "bash --norc -i"
#define BASH_INIT ". $PWD/root/share/bash-completion/completions/gputraced"
#define ZSH	  "zsh -fi"
#define ZSH_INIT \
	"bindkey -e; fpath+=$PWD/root/share/zsh/site-functions; autoload compinit; compinit -uD"

#define TIMEOUT_S 120

struct keystroke {
	const char *typed;
	const char *completed;
};

static const struct keystroke in_both_shells[] = {
	{ "gputrace rec", "gputrace record" },
	{ "gputrace --vers", "gputrace --version" },
	{ "gputrace record -v --only", "gputrace record -v --only-on-fault" },
	{ "gputrace explain --json tra", "gputrace explain --json trace.bin" },
	{ "gputrace record -o tra", "gputrace record -o trace.bin" },
	{ "gputrace record --output=tra", "gputrace record --output=trace.bin" },
	{ "gputrace record -- gputrace-as", "gputrace record -- gputrace-asm" },
	{ "gputrace decode --only", "gputrace decode --only" },
	{ "gputraced --che", "gputraced --check" },
	{ 0 },
};

static const struct keystroke in_bash[] = {
	{ "gputrace record --lev", "gputrace record --level=" },
	{ "gputrace record --level=f", "gputrace record --level=faults" },
	{ "gputrace record --level t", "gputrace record --level timeline" },
	{ "gputrace record --stacks=a", "gputrace record --stacks=all" },
	{ "gputrace record --duration tra", "gputrace record --duration tra" },
	{ "gputrace record -- ls --only", "gputrace record -- ls --only" },
	{ "gputrace decode -f leg", "gputrace decode -f legion" },
	{ "gputrace code du", "gputrace code dump" },
	{ "gputrace code dump -o t", "gputrace code dump -o tables/" },
	{ "gputraced --job-labels=y", "gputraced --job-labels=yes" },
	{ "root/bin/gputrace inc", "root/bin/gputrace incidents" },
	{ 0 },
};

FIXTURE(completion){};

FIXTURE_SETUP(completion)
{
	enter_scratch_directory();
	ASSERT_TRUE(ended_with(run("make -C $TOP -o all BUILD=$BUILD PREFIX=$PWD/root install && "
				   "touch trace.bin && mkdir tables"),
			       0));
	g_setenv("PATH", run("echo -n $PWD/root/bin:$PWD/root/sbin:$PATH").out, true);
}

FIXTURE_TEARDOWN(completion)
{
}

/* After the Tab, Ctrl-A puts a command in front that writes the line down. */
static void expect_completions(struct __test_metadata *_metadata, const char *shell,
			       const char *init, const struct keystroke *keystrokes)
{
	GString *keys = g_string_new(init), *expected = g_string_new("");

	for (; keystrokes->typed; keystrokes++) {
		g_string_append_printf(keys, "\n%s\t\001echo >>lines ", keystrokes->typed);
		g_string_append_printf(expected, "%s\n", keystrokes->completed);
	}
	g_string_append(keys, "\nexit\n");
	ASSERT_TRUE(g_file_set_contents("keys", keys->str, -1, NULL));
	ASSERT_TRUE(ended_with(run("rm -f lines; HOME=$PWD TERM=vt100 timeout 100 "
				   "script -qec '%s' /dev/null <keys",
				   shell),
			       0));
	EXPECT_STREQ(expected->str, run("cat lines").out);
}

TEST_F_TIMEOUT(completion, bash_completes, TIMEOUT_S)
{
	expect_completions(_metadata, BASH, BASH_INIT, in_both_shells);
	expect_completions(_metadata, BASH, BASH_INIT, in_bash);
}

TEST_F_TIMEOUT(completion, zsh_completes, TIMEOUT_S)
{
	expect_completions(_metadata, ZSH, ZSH_INIT, in_both_shells);
}

/* argp makes --usage from the same tables as --help, in another layout. */
TEST_F_TIMEOUT(completion, every_option_of_every_command_is_offered, TIMEOUT_S)
{
	struct result result = run(
		"set -e; " BASH_INIT "\n"
		"offers() { COMP_WORDS=(\"$@\") COMP_CWORD=$(($# - 1))\n"
		"_gputrace $1 \"${@: -1}\" \"${@: -2:1}\"; printf '%%s\\n' \"${COMPREPLY[@]}\" | sort; }\n"
		"compare() { diff <(offers \"$@\" --) "
		"<(\"$@\" --usage | grep -oP '(?<=\\[)--[a-z-]+=?' | sort); }\n"
		"compare gputraced; compare gputrace\n"
		"for command in $(offers gputrace ''); do compare gputrace $command; echo $command; done");

	EXPECT_TRUE(ended_with(result, 0));
	EXPECT_STREQ(run("grep -ohP '(?<=^int cmd_)[a-z]+' $TOP/user/cli/*.c | sort").out,
		     result.out);
}

TEST_HARNESS_MAIN
