// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The commands that talk to gputraced, against a mock of it. */
#include <poll.h>
#include <pty.h>
#include <sys/wait.h>
#include <utmp.h>

#include "lib/harness.h"
#include "lib/mock_daemon.h"
#include "lib/traces.h"

#define SUDO "SUDO_UID=4321 SUDO_GID=4322 "
/* Holds the connection until the client hangs up. */
#define SILENT "read -r _"

/* 1700000000 is 2023-11-14 22:13:20 UTC. */
#define INCIDENTS                                                                                           \
	"[{'id':'a1','realtime_ns':1700000000000000000,'kind':'vm-fault','cause':'null-pointer',"           \
	"'confidence':'certain','verdict':'application','gpu':0,'pid':41877,'user':'ann',"                  \
	"'job':'3187','pod':null,'process':'\\u001b[2J\\n\\u009b','files':['txt','json','bin','pftrace']}," \
	"{'id':'b2','realtime_ns':1700000061000000000,'kind':'reset','cause':'unknown',"                    \
	"'confidence':'unknown','verdict':'node','gpu':11,'pid':null,'files':['txt','/../x']}]"

/* Serves the list, and the files in store/. */
#define STORE                                                                                         \
	"[[ $REQUEST =~ \\\"id\\\":\\\"(.*)\\\",\\\"extension\\\":\\\"(.*)\\\" ]] || exec cat list\n" \
	"file=store/${BASH_REMATCH[1]}.${BASH_REMATCH[2]}\n"                                          \
	"[ -e $file ] || exec echo '{\"error\":\"no such incident\"}'\n"                              \
	"echo \"{\\\"bytes\\\":$(wc -c <$file)}\"; "

#define TWO_PROCESSES "echo '{\"processes\":2}'; "

/* Answers are 2 s apart. Between them GPU 0 and pid 20 make 5000 dispatches, and pid 10 makes 3. */
#define TOP_ANSWER                                                                                           \
	"{'host':'node\\u0007','level':'faults','time_ns':$((N * 2000000000)),'gpus':[{'gpu':0,"             \
	"'pci':'0000:de:00.0','arch':'gfx90a','vram_bytes':68719476736,'buffer_bytes':1572864,"              \
	"'dispatches':$((N * 5000)),'faults':1,'stalled_queues':1}],'processes':["                           \
	"{'pid':10,'process':'日本語のプログラム','user':'ann','level':'faults','buffer_bytes':0,"  \
	"'dispatches':$((N * 3)),'queues':[{'gpu':0,'engine':'aql','pending':7,'stalled_ns':90000000000}]}," \
	"{'pid':20,'process':'a\\u001b[2J','user':'bob','level':'timeline','buffer_bytes':1572864,"          \
	"'dispatches':$((N * 5000)),'queues':[{'gpu':0,'engine':'sdma','pending':2048,'stalled_ns':0}]},"    \
	"{'pid':30,'process':'reborn','dispatches':$((1000 - N)),'queues':[]}],'incidents':" INCIDENTS       \
	"}"

#define LEAVES_SCREEN "\033[?25h\033[?1049l"

/* A line of JSON, from one written with single quotes */
static char *json(const char *text)
{
	return g_strdelimit(g_strconcat(text, "\n", NULL), "'", '"');
}

static void write_json(const char *path, const char *text)
{
	g_file_set_contents(path, json(text), -1, NULL);
}

static void mock_store(void)
{
	write_json("list", "{'incidents':" INCIDENTS "}");
	run("mkdir store; cd store; printf 'use after free\\n  \\033[2J\\n' >a1.txt; echo b >b2.txt; "
	    "printf '{\"k\":\"\\xc2\\x9b\"}\\n' >a1.json; head -c 3000001 /dev/urandom >a1.bin; : >a1.pftrace");
	mock_daemon(STORE "cat $file");
}

static void mock_top(const char *before)
{
	mock_daemon(g_strconcat(before, "\ncat <<END\n", json(TOP_ANSWER), "END", NULL));
}

static bool failed_saying(struct result result, int status, const char *part)
{
	return ended_with(result, status) && contains(result.err, part);
}

FIXTURE(client){};

FIXTURE_SETUP(client)
{
	enter_scratch_directory();
	g_setenv("TZ", "UTC", true);
	g_setenv("GPUTRACE_SOCKET", "absent", true);
	g_unsetenv("SUDO_UID");
}

FIXTURE_TEARDOWN(client)
{
}

TEST_F(client, wrong_usage)
{
	static const char *const cases[][2] = {
		{ "incidents a b", "one ID" },
		{ "incidents ../a", "is not an ID" },
		{ "incidents --job 1 a", "either an ID or --job" },
		{ "incidents --job ''", "is not a job" },
		{ "incidents --save ''", "name a directory" },
		{ "dump --next 10s", "with --pid or --job" },
		{ "dump --next 11m --pid 1", "at most 10 min" },
		{ "dump --pid 1 --job 2", "either --pid or --job" },
		{ "dump --pid 1 --pid 2", "one --pid" },
		{ "dump --pid 0", "is not a pid" },
		{ "dump --last soon", "is not a duration" },
		{ "dump out.bin", "with -o" },
		{ "top -n 0", "1 or more" },
		{ "top -d 1ms", "50ms or more" },
		{ "top --socket ''", "give a path" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		EXPECT_TRUE(failed_saying(run("$GPUTRACE %s", cases[i][0]), 2, cases[i][1]));
}

TEST_F(client, no_answer_gives_cause_and_cure)
{
	static const char *const commands[] = { "incidents", "incidents a1", "dump", "top" };
	static const char *const sockets[][2] = {
		{ "absent", "at absent: No such file or directory; start it" },
		{ "stale", "at stale: Connection refused; start it" },
		{ "$(printf %0108d 0)", "shorter" },
		/* The first client fills its backlog, and the rest cannot connect. */
		{ "deaf --timeout 200ms", "did not answer at deaf within 200 ms" },
	};
	static const char *const answers[][2] = {
		{ "", "hung up" },
		{ "printf '{\"inci'", "hung up" },
		{ "echo 'HTTP/1.1 400'", "cannot understand" },
		{ "echo '[]'", "cannot understand" },
		{ "echo '{\"incidents\":[1],\"bytes\":-1,\"gpus\":7}'", "cannot understand" },
		{ "head -c 70M /dev/zero 2>&-", "cannot understand" },
		{ "echo '{\"error\":\"not yours\\u001b\"}'", "error: not yours\\x1b\n" },
	};

	close(listen_at("stale", 1));
	listen_at("deaf", 0);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		for (size_t j = 0; j < ARRAY_SIZE(sockets); j++)
			EXPECT_TRUE(failed_saying(
				run("$GPUTRACE %s --socket %s", commands[i], sockets[j][0]), 1,
				sockets[j][1]));
		for (size_t j = 0; j < ARRAY_SIZE(answers); j++) {
			mock_daemon(answers[j][0]);
			EXPECT_TRUE(
				failed_saying(run("$GPUTRACE %s", commands[i]), 1, answers[j][1]));
		}
	}
	mock_daemon("while printf ' '; do sleep 0.05; done 2>&-");
	EXPECT_TRUE(failed_saying(run("$GPUTRACE top --timeout 300ms"), 1, "did not answer"));
	EXPECT_NE(0, access("dump.bin", F_OK));
}

TEST_F(client, incidents_are_listed_and_shown)
{
	mock_store();
	EXPECT_STREQ(
		"ID  TIME                 KIND      CAUSE         CONFIDENCE  VERDICT      GPU    PID  USER  JOB   PROCESS\n"
		"a1  2023-11-14 22:13:20  vm-fault  null-pointer  certain     application    0  41877  ann   3187  \\x1b[2J\\x0a\\x9b\n"
		"b2  2023-11-14 22:14:21  reset     unknown       unknown     node          11      -  -     -     -\n",
		run("$GPUTRACE incidents").out);
	EXPECT_STREQ(run("cat list").out, run("$GPUTRACE incidents --json --job 'a\"b'").out);
	EXPECT_STREQ("use after free\n  \\x1b[2J\n", run("$GPUTRACE incidents a1").out);
	EXPECT_STREQ(json("{'k':'\\u009b'}"), run("$GPUTRACE incidents a1 --json").out);
	EXPECT_STREQ(json("{'command':'incidents'}\n"
			  "{'command':'incidents','job':'a\\'b'}\n"
			  "{'command':'file','id':'a1','extension':'txt'}\n"
			  "{'command':'file','id':'a1','extension':'json'}"),
		     run("cat requests").out);
	EXPECT_TRUE(failed_saying(run("$GPUTRACE incidents c3"), 1, "no such incident"));
	EXPECT_TRUE(failed_saying(run("$GPUTRACE incidents >/dev/full"), 1, "No space"));
}

TEST_F(client, incidents_are_saved)
{
	mock_store();
	EXPECT_STREQ("", run("$GPUTRACE incidents --quiet --save 'a b/c' 2>&1 || echo failed").out);
	EXPECT_TRUE(ended_with(run("diff -r store 'a b/c'"), 0));
	EXPECT_STREQ("700\n600\n", run("stat -c %%a 'a b/c'{,/*} | uniq").out);
	EXPECT_STREQ("b\nb2.txt\n", run("$GPUTRACE incidents b2 --save one && ls -A one").out);

	run("rm store/a1.txt");
	EXPECT_TRUE(failed_saying(run("$GPUTRACE incidents --save rest"), 1, "no such incident"));
	EXPECT_STREQ("b2.txt\n", run("ls -A rest").out);
	EXPECT_TRUE(failed_saying(run("$GPUTRACE incidents --save list/x"), 1, "another place"));

	write_json("list", "{'incidents':[]}");
	EXPECT_TRUE(failed_saying(run("$GPUTRACE incidents --save none"), 0, "no incidents"));
	write_json("list", "{'incidents':[{'id':'../store/b2','files':['txt']}]}");
	EXPECT_TRUE(failed_saying(run("$GPUTRACE incidents --save none"), 1, "cannot understand"));
	EXPECT_NE(0, access("none", F_OK));
}

TEST_F(client, half_a_file_gets_no_name)
{
	mock_store();
	mock_daemon(STORE "head -c 2000000 $file");
	EXPECT_TRUE(failed_saying(run("$GPUTRACE incidents --save cut"), 1, "hung up"));
	EXPECT_STREQ("a1.json\na1.txt\n", run("ls -A cut").out);

	mock_daemon(STORE "head -c 2000000 $file; [[ $file != *.bin ]] || touch sent; " SILENT);
	EXPECT_STREQ(
		"a1.json\na1.txt\n",
		run("$GPUTRACE incidents -q --save killed & until [ -e sent ]; do sleep 0.02; done; "
		    "kill -KILL $!; wait; ls killed")
			.out);
}

TEST_F(client, dump_writes_the_stream)
{
	struct trace_writer *writer = start_trace("sent.bin");

	finish_trace(writer, add_launch_loop(writer, 200000, 5 * US));
	mock_daemon(TWO_PROCESSES "cat sent.bin");
	EXPECT_TRUE(failed_saying(run("$GPUTRACE dump"), 0, "wrote dump.bin: 2 processes"));
	EXPECT_STREQ("600\n", run("cmp sent.bin dump.bin && stat -c %%a dump.bin").out);
	EXPECT_TRUE(ended_with(
		run("set -o pipefail; $GPUTRACE dump --last 2m --job 7 -o - | cmp - sent.bin"), 0));

	/* The wait for --next is no part of the timeout, and an end frame may come in pieces. */
	mock_daemon(TWO_PROCESSES "sleep 3; head -c -9 sent.bin; sleep 0.1; tail -c 9 sent.bin");
	EXPECT_TRUE(ended_with(
		run("echo old >dump.bin; $GPUTRACE dump --last 1 --next 3 -p 42 --timeout 2"), 0));
	EXPECT_STREQ("old\n", run("cmp sent.bin dump.bin && cat dump.bin.old").out);
	EXPECT_STREQ(json("{'command':'dump','last_ns':1000000000,'next_ns':3000000000,'pid':42}"),
		     run("cat requests").out);
}

TEST_F(client, dump_that_stops_early)
{
	static const char *const cuts[] = { "-c -1", "-c -64", "-c 10" };

	write_every_record("sent.bin");
	for (size_t i = 0; i < ARRAY_SIZE(cuts); i++) {
		mock_daemon(g_strdup_printf(TWO_PROCESSES "head %s sent.bin", cuts[i]));
		EXPECT_TRUE(failed_saying(run("$GPUTRACE dump"), 3, "dump.bin is incomplete"));
		EXPECT_TRUE(ended_with(run("head %s sent.bin | cmp - dump.bin", cuts[i]), 0));
	}
	/* Those held a fault. */
	EXPECT_STREQ("dump.bin\ndump.bin.old\ndump.bin.old.1\n", run("ls dump*").out);
	mock_daemon(TWO_PROCESSES "head -c 99 sent.bin; " SILENT);
	EXPECT_TRUE(failed_saying(run("$GPUTRACE dump --timeout 2"), 3, "did not answer"));
	EXPECT_TRUE(failed_saying(run("$GPUTRACE dump -o /dev/full"), 1, "make room"));

	mock_daemon(TWO_PROCESSES);
	EXPECT_TRUE(failed_saying(run("$GPUTRACE dump -o no/x"), 1, "another place"));
	EXPECT_STREQ("", run("cat requests").out);
	EXPECT_TRUE(failed_saying(run("echo old >kept; $GPUTRACE dump -o kept"), 1, "hung up"));
	EXPECT_STREQ("kept:old\n", run("grep -H '' kept*").out);
}

TEST_F(client, sudo_gives_the_files_to_its_user)
{
	if (geteuid())
		SKIP(return, "needs root");
	mock_store();
	EXPECT_TRUE(ended_with(run(SUDO "$GPUTRACE incidents --save mine"), 0));
	write_every_record("sent.bin");
	mock_daemon(TWO_PROCESSES "cat sent.bin");
	EXPECT_TRUE(ended_with(run(SUDO "$GPUTRACE dump"), 0));
	EXPECT_STREQ("7 4321:4322\n",
		     run("stat -c %%u:%%g dump.bin mine mine/* | uniq -c | xargs").out);
	EXPECT_TRUE(failed_saying(run(SUDO "$GPUTRACE dump -o store/x"), 1, "Permission denied"));
}

TEST_F(client, top_prints_plain_frames)
{
	GPtrArray *frames;

	mock_top("");
	EXPECT_STREQ(
		"node\\x07: 1 GPU, 3 processes, level faults\n"
		"\n"
		"GPU  PCI           ARCH      VRAM  BUFFERS  DISPATCH/S  FAULTS  STALLED\n"
		"  0  0000:de:00.0  gfx90a  64 GiB  1.5 MiB        2500       1        1\n"
		"\n"
		"PID  USER  LEVEL     BUFFERS  DISPATCH/S  PROCESS\n"
		" 20  bob   timeline  1.5 MiB        2500  a\\x1b[2J\n"
		" 10  ann   faults    0 bytes         1.5  日本語のプログラム\n"
		" 30  -     -               -           -  reborn\n"
		"\n"
		"PID  GPU  QUEUE    PENDING  STALLED  PROCESS\n"
		" 10    0  aql    7 packets  1.5 min  日本語のプログラム\n"
		" 20    0  sdma       2 KiB        -  a\\x1b[2J\n"
		"\n"
		"TIME                 INCIDENT  CAUSE         VERDICT      GPU    PID  PROCESS          JOB   ID\n"
		"2023-11-14 22:14:21  reset     unknown       node          11      -  -                -     b2\n"
		"2023-11-14 22:13:20  vm-fault  null-pointer  application    0  41877  \\x1b[2J\\x0a\\x9b  3187  a1\n",
		run("$GPUTRACE top -d 50ms").out);
	EXPECT_STREQ("3\n", run("$GPUTRACE top -d 50ms -n 3 | grep -c ^node").out);

	frames = parse_lines(run("$GPUTRACE top -d 50ms -n 2 --json").out);
	ASSERT_EQ(2, frames->len);
	for (u32 i = 0; i < frames->len; i++) {
		json_object *gpus = json_object_object_get(frames->pdata[i], "gpus");

		EXPECT_STREQ("node\a", text_of(frames->pdata[i], "host"));
		EXPECT_EQ(2500,
			  number_of(json_object_array_get_idx(gpus, 0), "dispatches_per_second"));
	}
	EXPECT_STREQ(json("{'command':'top'}"), run("uniq requests").out);
}

struct terminal {
	int master, slave;
	pid_t pid;
	GString *shown;
};

/* Runs "gputrace top" in the foreground of a terminal of its own. */
static struct terminal start_top(const char *options, u16 width, u16 height)
{
	char *command = g_strconcat("TERM=xterm exec $GPUTRACE top ", options, NULL);
	struct winsize size = { .ws_row = height, .ws_col = width };
	struct terminal terminal = { .shown = g_string_new(NULL) };

	if (openpty(&terminal.master, &terminal.slave, NULL, NULL, &size))
		g_error("cannot open a terminal: %m");
	terminal.pid = fork();
	if (!terminal.pid) {
		/* A test that runs in the background inherits this as ignored. */
		signal(SIGINT, SIG_DFL);
		signal(SIGHUP, SIG_DFL);
		signal(SIGTSTP, SIG_DFL);
		close(terminal.master);
		if (!login_tty(terminal.slave))
			execlp("bash", "bash", "-c", command, NULL);
		_exit(127);
	}
	return terminal;
}

/* Reads on until @text, and returns what came before it. */
static char *read_until(struct terminal *terminal, const char *text)
{
	char block[4096], *found, *before;

	while (!(found = strstr(terminal->shown->str, text))) {
		struct pollfd master = { .fd = terminal->master, .events = POLLIN };
		ssize_t length =
			poll(&master, 1, 20000) > 0 ? read(master.fd, block, sizeof(block)) : 0;

		if (length <= 0)
			g_error("no '%s' in '%s'", g_strescape(text, NULL),
				g_strescape(terminal->shown->str, NULL));
		g_string_append_len(terminal->shown, block, length);
	}
	before = g_strndup(terminal->shown->str, found - terminal->shown->str);
	g_string_erase(terminal->shown, 0, strlen(before) + strlen(text));
	return before;
}

static bool is_cooked(const struct terminal *terminal)
{
	struct termios modes;

	return !tcgetattr(terminal->slave, &modes) && modes.c_lflag & ECHO &&
	       modes.c_lflag & ICANON;
}

static int wait_status(const struct terminal *terminal)
{
	int status = -1;

	waitpid(terminal->pid, &status, WUNTRACED);
	return status;
}

TEST_F(client, top_fits_the_terminal)
{
	struct terminal terminal;

	mock_top("");
	terminal = start_top("-d 1h", 47, 14);
	read_until(&terminal, "2500");
	read_until(&terminal, "\033[J");
	ioctl(terminal.master, TIOCSWINSZ, &(struct winsize){ .ws_row = 18, .ws_col = 47 });
	read_until(&terminal, "\033[H");
	/* The third character would take columns 47 and 48. */
	read_until(&terminal, "1.5  日本\r\n");
	ioctl(terminal.master, TIOCSWINSZ, &(struct winsize){ .ws_row = 14, .ws_col = 30 });
	read_until(&terminal, "\033[H");
	ASSERT_EQ(1, write(terminal.master, "q", 1));
	g_file_set_contents("frame", read_until(&terminal, LEAVES_SCREEN), -1, NULL);
	EXPECT_STREQ(
		"13 30\n",
		run("sed -E 's/\\x1b\\[[?0-9]*[A-Za-z]|\\r//g' frame | LC_ALL=C.UTF-8 wc -lL | xargs")
			.out);
	EXPECT_TRUE(contains(run("cat frame").out, " 20  bob"));
	EXPECT_TRUE(contains(run("cat frame").out, "(2 more)"));
	EXPECT_EQ(0, wait_status(&terminal));
	EXPECT_TRUE(is_cooked(&terminal));

	terminal = start_top("-n 2 -d 50ms", 80, 24);
	read_until(&terminal, LEAVES_SCREEN);
	read_until(&terminal, "reborn");
	EXPECT_EQ(0, wait_status(&terminal));
}

TEST_F(client, top_gives_the_terminal_back)
{
	static const int signals[] = { SIGINT, SIGTERM, SIGHUP };
	struct terminal terminal;

	for (size_t i = 0; i < ARRAY_SIZE(signals); i++) {
		mock_top("[ $N = 1 ] || { touch asked; " SILENT "; exit; }");
		terminal = start_top("-d 50ms --timeout 1h", 80, 24);
		run("until rm asked; do sleep 0.02; done");
		EXPECT_FALSE(is_cooked(&terminal));
		kill(terminal.pid, signals[i]);
		read_until(&terminal, LEAVES_SCREEN);
		EXPECT_EQ(signals[i], wait_status(&terminal));
		EXPECT_TRUE(is_cooked(&terminal));
	}

	mock_top("[ ! -e gone ] || exit");
	terminal = start_top("-d 50ms", 80, 24);
	read_until(&terminal, "reborn");
	ASSERT_EQ(1, write(terminal.master, "\x1a", 1));
	read_until(&terminal, LEAVES_SCREEN);
	EXPECT_TRUE(WIFSTOPPED(wait_status(&terminal)));
	EXPECT_TRUE(is_cooked(&terminal));
	kill(terminal.pid, SIGCONT);
	read_until(&terminal, "reborn");
	EXPECT_FALSE(is_cooked(&terminal));

	run("touch gone");
	read_until(&terminal, LEAVES_SCREEN);
	read_until(&terminal, "hung up");
	EXPECT_EQ(W_EXITCODE(1, 0), wait_status(&terminal));
	EXPECT_TRUE(is_cooked(&terminal));
}

TEST_HARNESS_MAIN
