// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The daemon's options and file. */
#include <sys/wait.h>

#include "daemon/config.h"
#include "lib/harness.h"

/* Members in the order of their declaration */
#define DEFAULTS                                                                                    \
	"/var/lib/gputrace /run/gputrace/control - faults memory 16777216 67108864 127.0.0.1:9464 " \
	"300 3600 10 1073741824 2592000 8 1 /var/log/containers"
#define CHANGED_FILE                                                                               \
	"state-dir = /srv/gpu trace\nsocket = /run/g#1\ncgroup = /sys/fs/cgroup/slurm\n"           \
	"level = timeline\nstacks = none\nring-size = 256K\nkeep = 1.5 GiB\nlisten = [::1]:80\n"   \
	"hang-timeout = never\nkeep-age = 2 hours\nincident-history = 500ms\nincident-size = 2T\n" \
	"incident-age = 7d\nincidents-per-job = 3\njob-labels = no\ncontainer-logs = /c\n"
#define CHANGED                                                                                  \
	"/srv/gpu trace /run/g#1 /sys/fs/cgroup/slurm timeline none 262144 1610612736 [::1]:80 " \
	"0 7200 0.5 2199023255552 604800 3 0 /c"

static struct config_source *parse(const char *options)
{
	char **argv;
	int argc;

	if (!g_shell_parse_argv(g_strconcat("gputraced ", options, NULL), &argc, &argv, NULL))
		g_error("cannot split '%s'", options);
	return config_parse_options(argc, argv);
}

/* The settings, or else the error */
static char *load_from(const struct config_source *source)
{
	char *error = NULL;
	struct config c;
	int err;

	log_divert(&error);
	err = config_load(source, &c);
	log_divert(NULL);
	if (err)
		return c.state_dir || c.keep ? "not left empty" : error;
	return g_strdup_printf(
		"%s %s %s %s %s %llu %llu %s %.9g %.9g %.9g %llu %.9g %llu %d %s", c.state_dir,
		c.socket, c.cgroup ?: "-", c.level == LEVEL_FAULTS ? "faults" : "timeline",
		c.stacks == STACKS_MEMORY ? "memory" :
		c.stacks == STACKS_NONE	  ? "none" :
					    "all",
		c.ring_size, c.keep, c.listen ?: "-", c.hang_timeout / 1e9, c.keep_age / 1e9,
		c.incident_history / 1e9, c.incident_size, c.incident_age / 1e9,
		c.incidents_per_job, c.job_labels, c.container_logs);
}

static char *load(const char *text, const char *options)
{
	g_file_set_contents("g.conf", text, -1, NULL);
	return load_from(parse(g_strconcat("--config g.conf ", options, NULL)));
}

/* argp exits, so this is in a child. Both of its streams are in .out. */
static struct result parse_in_child(const char *options)
{
	int status;

	if (!fork()) {
		if (freopen("said", "w", stdout) && dup2(STDOUT_FILENO, STDERR_FILENO) >= 0)
			parse(options);
		_exit(99);
	}
	wait(&status);
	return (struct result){ WEXITSTATUS(status), run("cat said").out, "" };
}

FIXTURE(config){};

FIXTURE_SETUP(config)
{
	enter_scratch_directory();
}

FIXTURE_TEARDOWN(config)
{
}

TEST_F(config, shipped_file_shows_the_defaults)
{
	char *uncommented = run("sed -E 's/^#([a-z])/\\1/' $TOP/scripts/deploy/gputraced.conf").out;

	EXPECT_STREQ(DEFAULTS, load("", ""));
	EXPECT_STREQ(DEFAULTS, load(run("cat $TOP/scripts/deploy/gputraced.conf").out, ""));
	EXPECT_STREQ(DEFAULTS, load(uncommented, ""));
	EXPECT_STREQ("16\n", run("grep -c '^[a-z]' g.conf").out);
}

TEST_F(config, only_the_default_file_may_be_absent)
{
	EXPECT_TRUE(contains(load_from(parse("--config absent.conf")), "absent.conf"));
	EXPECT_TRUE(contains(load_from(parse("--config .")), "name a readable file"));
	if (access(CONFIG_PATH, F_OK))
		EXPECT_STREQ(DEFAULTS, load_from(parse("")));
}

TEST_F(config, every_key_is_an_option)
{
	EXPECT_STREQ(CHANGED, load(CHANGED_FILE, ""));
	EXPECT_STREQ(CHANGED,
		     load("keep = 2M", run("sed -E \"s/(.*) = (.*)/--\\1 '\\2'/\" g.conf").out));
	EXPECT_TRUE(contains(load("", "--state_dir here --listen none --stacks all"),
			     "here /run/gputrace/control - timeline all 16777216 67108864 - "));
	EXPECT_FALSE(config_only_check(parse("")));
	EXPECT_TRUE(config_only_check(parse("--check -v")));
	EXPECT_TRUE(log_verbose);
}

TEST_F(config, options_outlast_a_reload)
{
	struct config_source *source = parse("--config g.conf --keep 2M");

	run("echo 'keep = 3M' >g.conf");
	EXPECT_TRUE(contains(load_from(source), " 16777216 2097152 "));
	run("echo 'ring-size = 1M' >>g.conf");
	EXPECT_TRUE(contains(load_from(source), " 1048576 2097152 "));
}

TEST_F(config, files_as_people_save_them)
{
	static const char *const filters[] = {
		"printf '\\xef\\xbb\\xbf  '; cat",
		"sed 's/$/\\r/'",
		"tr '\\n' '\\r'",
		"sed 's/$/\\r/' | iconv -t UTF-16",
		"printf '\\xfe\\xff'; iconv -t UTF-16BE",
		"echo '[ GPUtraced ] ; ours'; sed 's/^/\\t  /'",
		"sed 's/$/  # it is \"so\": a = b/'",
		"sed 's/$/\\t; why\\n; caf\\xe9\\n/'",
		"sed -E 's/= (.*)/= \"\\1\" # why/'",
		"sed -E \"s/ = (.*)/='\\1'/\"",
		"sed 's/ = /: /'",
		"sed -E 's/^[^=]*/\\U&/; s/-/_/g; s/(never|no|none|timeline)$/\\U&/'",
		"sed 's/ = /\\xc2\\xa0=\\xc2\\xa0/'",
		"head -c -1",
		"printf '#%05000d keep = 1\\n' 0; sed \"s/=/$(printf %300s)=$(printf %300s)/\"",
	};
	char *path = g_strdup_printf("/%0900d", 7);

	g_file_set_contents("clean", CHANGED_FILE, -1, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(filters); i++) {
		ASSERT_TRUE(ended_with(
			run("{ %s; } <clean >g.conf; ! cmp -s clean g.conf", filters[i]), 0));
		EXPECT_STREQ(CHANGED, load_from(parse("--config g.conf")))
		TH_LOG("after %s", filters[i]);
	}
	EXPECT_TRUE(contains(load(g_strconcat("state-dir=", path, NULL), ""), path));
	EXPECT_TRUE(contains(load("state-dir = '/a ;b #c'", ""), "/a ;b #c /run"));
}

TEST_F(config, errors_name_line_key_and_cure)
{
	static const char *const cases[][3] = {
		{ "# a\r\n\r\nkepe = 1M", "g.conf:3: kepe: ", "no such key" },
		{ "keep = 512K", "g.conf:1: keep: '512K'", "1M or more" },
		{ "keep = 1,5G", "g.conf:1: keep: '1,5G'", "such as 64M" },
		{ "keep =", "g.conf:1: keep: ''", "such as 64M" },
		{ "keep = 99999999T", "g.conf:1: keep: ", "such as 64M" },
		{ "\nkeep 2M\n", "g.conf:2: keep 2M: ", "KEY = VALUE" },
		{ "[gputraced\n", "g.conf:1: [gputraced: ", "KEY = VALUE" },
		{ "[gputraced] keep = 2M", "g.conf:1: [gputraced] keep = 2M: ", "KEY = VALUE" },
		{ "[main]\nkeep = 2M", "g.conf:2: keep: [main]", "under [gputraced]" },
		{ "keep = 2M\nKEEP = 3M", "g.conf:2: KEEP: line 1", "remove one" },
		{ "keep = \"2M", "g.conf:1: keep: ", "quotes" },
		{ "ring-size = 3M", "g.conf:1: ring-size: ", "power of two" },
		{ "ring-size = 4G", "g.conf:1: ring-size: ", "to 1G" },
		{ "level = all", "g.conf:1: level: ", "faults or timeline" },
		{ "stacks = some", "g.conf:1: stacks: ", "none, memory or all" },
		{ "keep-age = -1h", "g.conf:1: keep-age: ", "a time such as" },
		{ "hang-timeout = 1h30m", "g.conf:1: hang-timeout: ", "or never" },
		{ "incidents-per-job = 0", "g.conf:1: incidents-per-job: ", "from 1" },
		{ "job-labels = maybe", "g.conf:1: job-labels: ", "yes or no" },
		{ "state-dir = ~/state", "g.conf:1: state-dir: ", "start it with /" },
		{ "listen = 9464", "g.conf:1: listen: ", "such as 127.0.0.1:9464" },
		{ "listen = ::1:9464", "g.conf:1: listen: ", "[::1]:9464" },
		{ "listen = 127.0.0.1:65536", "g.conf:1: listen: ", "a port" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		char *error = load(cases[i][0], "");

		EXPECT_TRUE(contains(error, cases[i][1]));
		EXPECT_TRUE(contains(error, cases[i][2]));
	}
	EXPECT_TRUE(contains(load(g_strdup_printf("socket = /%0106d", 0), ""), " faults "));
	EXPECT_TRUE(contains(load(g_strdup_printf("socket = /%0107d", 0), ""), "107 bytes"));
	run("printf 'keep = 2M\\0\\nlevel = timeline' >g.conf");
	EXPECT_TRUE(contains(load_from(parse("--config g.conf")), "save it as UTF-8"));
}

TEST_F(config, restart_is_for_the_first_seven_keys)
{
	char **lines = g_strsplit(CHANGED_FILE, "\n", -1);
	struct config old, new;

	ASSERT_EQ(0, config_load(parse("--config /dev/null"), &old));
	for (int i = 0; lines[i]; i++) {
		g_file_set_contents("g.conf", lines[i], -1, NULL);
		ASSERT_EQ(0, config_load(parse("--config g.conf"), &new));
		EXPECT_EQ(i < 7, config_needs_restart(&old, &new));
		config_clear(&new);
	}
}

TEST_F(config, usage_version_and_manual)
{
	struct result result = parse_in_child("--keep 1K");

	EXPECT_TRUE(ended_with(result, 2));
	EXPECT_TRUE(contains(result.out, "--keep: '1K' is not valid"));
	EXPECT_TRUE(ended_with(parse_in_child("--kepe 1M"), 2));
	EXPECT_TRUE(ended_with(parse_in_child("g.conf"), 2));
	EXPECT_STREQ(run("$GPUTRACE --version | sed '1s/ /d /'").out,
		     parse_in_child("--version").out);
	ASSERT_TRUE(ended_with(parse_in_child("--help"), 0));
	result = run("set -e; LC_ALL=C man --warnings -l $TOP/Documentation/man/gputraced.8 >page; "
		     "for option in $(grep -oE ' --[a-z-]+' said | grep -vE 'usage|help'); do "
		     "grep -qe $option page; echo $option; done");
	EXPECT_TRUE(ended_with(result, 0));
	EXPECT_TRUE(contains(result.out, "--container-logs"));
	EXPECT_STREQ("", result.err);
}

TEST_HARNESS_MAIN
