// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The deployment files, judged by the tools that read them. */
#include "lib/harness.h"

#include "daemon/metrics.h"

#define DEPLOY "$TOP/scripts/deploy/"
#define NOBODY "65534"
#define EPILOG                                                              \
	"env -i GPUTRACE=$PWD/gputrace SLURMD_NODENAME=n1 SLURM_JOB_ID=42 " \
	"SLURM_JOB_UID=" NOBODY " SLURM_JOB_GID=" NOBODY                    \
	" SLURM_JOB_WORK_DIR=\"$PWD/a b\" %s " DEPLOY "slurm-epilog"

#define TIMEOUT_S 120

#define NEEDS_ROOT()                                              \
	do {                                                      \
		if (geteuid())                                    \
			SKIP(return, "an epilog is run by root"); \
	} while (0)

FIXTURE(deploy){};

FIXTURE_SETUP(deploy)
{
	enter_scratch_directory();
}

FIXTURE_TEARDOWN(deploy)
{
}

TEST_F_TIMEOUT(deploy, alerts_fire_when_they_should, TIMEOUT_S)
{
	EXPECT_TRUE(ended_with(run("promtool check rules --lint-fatal " DEPLOY "alerts.yml"), 0));
	EXPECT_TRUE(ended_with(run("promtool test rules $TOP/tests/host/deploy_alerts.yml"), 0));
}

/* Prints a test for promtool, in which the files "before" and "after" are two scrapes. */
static const char two_scrapes[] =
	"import json, os\n"
	"def load(path):\n"
	"    return dict(line.strip().rsplit(' ', 1) for line in open(path) if line[0] != '#')\n"
	"before, after = load('before'), load('after')\n"
	"series = [{'series': s, 'values': before.get(s, '_') + ' ' + after[s]} for s in after]\n"
	"fired = [{'labels': '{alertname=\"GpuMemoryFault\",gpu_id=\"3\"}', 'value': 1}]\n"
	"query = 'count by (alertname, gpu_id) (ALERTS{alertstate=\"firing\"})'\n"
	"checks = [{'expr': query, 'eval_time': '0m'},\n"
	"          {'expr': query, 'eval_time': '1m', 'exp_samples': fired}]\n"
	"print(json.dumps({'rule_files': [os.environ['TOP'] + '/scripts/deploy/alerts.yml'],\n"
	"    'tests': [{'interval': '1m', 'input_series': series, 'promql_expr_test': checks}]}))\n";

TEST_F_TIMEOUT(deploy, job_between_two_scrapes_fires_the_alert, TIMEOUT_S)
{
	struct incident fault = { .kind = INCIDENT_VM_FAULT,
				  .gpu = 3,
				  .realtime_ns = 30 * NSEC_PER_SEC };
	struct record gpu = { RECORD_GPU, .gpu = { .gpu = 4711, .index = 3 } };
	struct tenant tenant = { .user = "ann", .job = "7" };

	ASSERT_TRUE(g_file_set_contents("scrapes.py", two_scrapes, -1, NULL));
	for (int gpu_is_late = 0; gpu_is_late < 2; gpu_is_late++) {
		struct metrics *metrics = metrics_new();

		if (!gpu_is_late)
			metrics_add(metrics, &gpu);
		ASSERT_TRUE(g_file_set_contents("before", metrics_render(metrics)->str, -1, NULL));
		metrics_add(metrics, &gpu);
		metrics_add(metrics,
			    &(struct record){ RECORD_PROCESS, .process = { .process = 1 } });
		metrics_set_tenant(metrics, 1, &tenant);
		metrics_count_incident(metrics, &fault, &tenant);
		metrics_add(metrics, &(struct record){ RECORD_PROCESS_END,
						       .process_end = { .process = 1 } });
		ASSERT_TRUE(g_file_set_contents("after", metrics_render(metrics)->str, -1, NULL));
		EXPECT_TRUE(ended_with(
			run("python3 scrapes.py >test.yml && promtool test rules test.yml"), 0));
	}
}

TEST_F(deploy, alerts_and_manual_name_the_real_metrics)
{
	ASSERT_TRUE(g_file_set_contents("page", metrics_render(metrics_new())->str, -1, NULL));
	EXPECT_TRUE(ended_with(run("names() { grep -oE 'gputrace_[a-z_]+' $1 | sort -u; }; "
				   "diff <(names page) <(names $TOP/Documentation/metrics.md) && "
				   "! names " DEPLOY "alerts.yml | grep -vxFf <(names page)"),
			       0));
}

TEST_F_TIMEOUT(deploy, unit_is_valid_and_hardened, TIMEOUT_S)
{
	/* The daemon need not be installed. Unknown keys are only warned of. */
	struct result verified = run("sed 's|/usr/local/sbin/gputraced|/bin/true|' " DEPLOY
				     "gputraced.service >gputraced.service && "
				     "systemd-analyze verify ./gputraced.service");

	EXPECT_TRUE(ended_with(verified, 0));
	EXPECT_STREQ("", strstr(verified.err, "gputraced.service") ?: "");
	EXPECT_TRUE(ended_with(
		run("systemd-analyze security --offline=true --threshold=45 ./gputraced.service"),
		0));
}

static bool make_client(const char *script)
{
	g_autofree char *text = g_strconcat("#!/bin/sh\n", script, "\n", NULL);

	return g_file_set_contents("gputrace", text, -1, NULL) &&
	       ended_with(run("chmod 755 gputrace && install -d -o " NOBODY " 'a b'"), 0);
}

TEST_F(deploy, epilog_saves_as_the_user)
{
	struct result result;

	NEEDS_ROOT();
	ASSERT_TRUE(
		make_client("mkdir \"$6\" && echo \"$(id -u) $(id -G) $SECRET$*\" >\"$6/call\""));
	result = run(EPILOG, "SECRET=root");
	EXPECT_TRUE(ended_with(result, 0));
	EXPECT_STREQ("", result.err);
	EXPECT_STREQ(run("echo " NOBODY " " NOBODY
			 " incidents --quiet --job 42 --save \"$PWD/a b/gputrace.42.n1\"")
			     .out,
		     run("cat 'a b/gputrace.42.n1/call'").out);
}

TEST_F(deploy, epilog_keeps_out_of_what_the_user_cannot_write)
{
	NEEDS_ROOT();
	ASSERT_TRUE(make_client("mkdir \"$6\""));
	EXPECT_TRUE(ended_with(run("mkdir -m 755 private && ln -s private link && " EPILOG,
				   "SLURM_JOB_WORK_DIR=$PWD/link"),
			       0));
	EXPECT_STREQ("", run("ls -A private").out);
}

TEST_F(deploy, epilog_never_fails)
{
	static const char *const troubles[][2] = {
		{ "exit 1", "" },
		{ "kill -KILL $$", "" },
		{ "exec sleep 100", "GPUTRACE_EPILOG_SECONDS=1" },
		{ "", "GPUTRACE=$PWD/absent" },
		{ "", "SLURM_JOB_ID=../1" },
		{ "", "SLURM_JOB_UID=" },
	};

	NEEDS_ROOT();
	for (size_t i = 0; i < ARRAY_SIZE(troubles); i++) {
		struct result result;

		ASSERT_TRUE(make_client(troubles[i][0]));
		result = run(EPILOG, troubles[i][1]);
		EXPECT_TRUE(ended_with(result, 0));
		EXPECT_TRUE(contains(result.err, "gputrace epilog: "));
	}
}

static json_object *at(json_object *object, const char *path)
{
	return json_pointer_get(object, path, &object) ? NULL : object;
}

static bool mounts_from_host(json_object *pod, const char *path)
{
	json_object *mounts = at(pod, "/containers/0/volumeMounts"), *volumes = at(pod, "/volumes");

	for (size_t i = 0; i < json_object_array_length(mounts); i++) {
		json_object *mount = json_object_array_get_idx(mounts, i);

		for (size_t j = 0; j < json_object_array_length(volumes); j++) {
			json_object *volume = json_object_array_get_idx(volumes, j);

			if (has_text(mount, "mountPath", path) &&
			    has_text(volume, "name", text_of(mount, "name")))
				return has_text(at(volume, "/hostPath"), "path", path);
		}
	}
	return false;
}

TEST_F(deploy, daemonset_reaches_the_node)
{
	struct result parsed =
		run("/usr/bin/python3 -c 'import json, sys, yaml; "
		    "print(json.dumps(yaml.safe_load(sys.stdin)))' <" DEPLOY "daemonset.yml");
	json_object *set = json_tokener_parse(parsed.out), *pod = at(set, "/spec/template/spec");

	ASSERT_TRUE(ended_with(parsed, 0) && pod);
	EXPECT_TRUE(json_object_equal(at(set, "/spec/selector/matchLabels"),
				      at(set, "/spec/template/metadata/labels")));
	EXPECT_TRUE(json_object_get_boolean(at(pod, "/hostPID")));
	EXPECT_TRUE(json_object_get_boolean(at(pod, "/containers/0/securityContext/privileged")));
	EXPECT_EQ(number_of(at(pod, "/containers/0/ports/0"), "containerPort"),
		  strtol(strrchr(json_object_get_string(at(pod, "/containers/0/args/1")), ':') + 1,
			 NULL, 10));
	EXPECT_TRUE(mounts_from_host(pod, "/sys/kernel/btf"));
	EXPECT_TRUE(mounts_from_host(pod, "/sys/kernel/tracing"));
	EXPECT_TRUE(mounts_from_host(pod, "/var/log/containers"));
	EXPECT_TRUE(mounts_from_host(pod, "/var/lib/gputrace"));
}

TEST_HARNESS_MAIN
