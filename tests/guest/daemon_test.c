// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The daemon on a node with several users, as an administrator and those users meet it. */
#include "guest/rig.h"
#include "lib/faults.h"

#define DAEMON ". \"$TOP/tests/guest/daemon_steps.sh\"\n"
#define ALICE  "65534"
#define BOB    "1"

static bool on_node(const char *options, const char *commands)
{
	return ended_with(steps_on_gpu(options, DAEMON "%s", commands), 0);
}

static GPtrArray *list_in(const char *path, const char *key)
{
	return list_of(json_object_from_file(path), key);
}

static json_object *saved(const char *kind)
{
	return list_in(g_strchomp(run("ls state/incidents/*%s*.json", kind).out), "incidents")
		->pdata[0];
}

static void check_diagnosis(struct __test_metadata *_metadata, json_object *incident)
{
	json_object *expected = first_with(load_expectations(), "kind", text_of(incident, "kind"));
	json_object *buffer = json_object_object_get(incident, "buffer");

	ASSERT_NE(NULL, expected);
	EXPECT_STREQ(text_of(expected, "cause"), text_of(incident, "cause"));
	EXPECT_TRUE(contains(text_of(json_object_object_get(incident, "culprit"), "kernel"),
			     text_of(expected, "kernel")));
	if (has_text(expected, "cause", "use-after-free"))
		EXPECT_EQ(number_of(expected, "freed_line"),
			  number_of(frame_in(json_object_object_get(buffer, "freed_at"),
					     text_of(expected, "file")),
				    "line"));
}

static void check_privacy(struct __test_metadata *_metadata, const char *uid, json_object *own,
			  json_object *other)
{
	GPtrArray *listed = list_in(g_strconcat(uid, "/incidents", NULL), "incidents");
	GPtrArray *processes =
		of_type(decode_trace(g_strconcat(uid, "/dump.bin", NULL)), "process");
	const char *kernel = text_of(json_object_object_get(other, "culprit"), "kernel");
	char *everything =
		run("cd %s; cat incidents top by_id files saved/*.{txt,json}\n"
		    "for trace in dump.bin saved/*.bin; do\n"
		    "$GPUTRACE decode -f jsonl -o - $trace; $GPUTRACE explain -v --json $trace; done",
		    uid)
			.out;

	ASSERT_EQ(1, listed->len);
	EXPECT_EQ(number_of(own, "pid"), number_of(listed->pdata[0], "pid"));
	EXPECT_STREQ("4\n", run("ls %s/saved | wc -l", uid).out);
	EXPECT_STREQ("", run("cat %s/files", uid).out);
	EXPECT_GT(processes->len, 0);
	EXPECT_EQ(processes->len, count_with(processes, "uid", uid));
	EXPECT_TRUE(contains(everything, text_of(own, "process")));
	EXPECT_EQ(NULL, strstr(everything, kernel));
	EXPECT_EQ(NULL, strstr(everything, g_strdup_printf("\"pid\":%s,", text_of(other, "pid"))));
}

EMULATOR_TEST(two_users_a_fault_and_a_hang)
{
	json_object *fault, *hang;

	ASSERT_TRUE(on_node(
		"--gpus 2",
		"two_users; ask_for_all $ALICE; ask_for_all $BOB; gputrace top --json >top\n"
		"for request in \"--pid $hung\" '--job 72' '--job 72 --next 1'; do\n"
		"as $ALICE gputrace dump $request -o stolen.bin 2>>refusals && exit 1; done\n"
		"get /metrics >metrics; get /healthz; kill $hung; stop_serving"));
	fault = saved("vm-fault");
	hang = saved("hang");
	check_diagnosis(_metadata, fault);
	check_diagnosis(_metadata, hang);
	EXPECT_STREQ("certain", text_of(fault, "confidence"));
	EXPECT_STREQ("application", text_of(fault, "verdict"));
	EXPECT_STREQ("nobody", text_of(fault, "user"));
	EXPECT_STREQ("71", text_of(fault, "job"));
	EXPECT_STREQ("train-0", text_of(fault, "pod"));
	EXPECT_STREQ("vision", text_of(fault, "namespace"));
	EXPECT_STREQ("worker", text_of(fault, "container"));
	EXPECT_NE(number_of(fault, "pid"), number_of(fault, "namespace_pid"));
	EXPECT_STREQ("72", text_of(hang, "job"));
	EXPECT_STREQ("3", text_of(hang, "rank"));
	EXPECT_STREQ("unknown", text_of(hang, "verdict"));
	EXPECT_STREQ("2\n", run("grep -c 'incident id=.* saved=yes' record.err").out);

	check_diagnosis(
		_metadata,
		list_of(explain_json("state/incidents/*fault*.bin"), "incidents")->pdata[0]);
	check_privacy(_metadata, ALICE, fault, hang);
	check_privacy(_metadata, BOB, hang, fault);
	EXPECT_STREQ("3\n", run("grep -c 'no GPU process of yours' refusals").out);
	EXPECT_EQ(0, list_in(ALICE "/top", "processes")->len);
	EXPECT_EQ(1, list_in("top", "processes")->len);
	EXPECT_EQ(2, list_in("top", "incidents")->len);
	EXPECT_EQ(3, of_type(decode_trace("state/flight/current.bin"), "process")->len);
}

static u32 count_between(GPtrArray *dispatches, s64 pid, s64 first, s64 last)
{
	u32 count = 0;

	for (u32 i = 0; i < dispatches->len; i++) {
		s64 index = number_of(dispatches->pdata[i], "index");

		count += number_of(dispatches->pdata[i], "pid") == pid && index >= first &&
			 index <= last;
	}
	return count;
}

/* The last dispatch to start within @ns of the one that ran before @first. */
static s64 last_within(GPtrArray *truth, s64 pid, s64 first, s64 ns)
{
	s64 deadline = 0, last = first;

	for (u32 i = 0; i < truth->len; i++) {
		s64 index = number_of(truth->pdata[i], "index");
		s64 start = number_of(truth->pdata[i], "start_ns");

		if (number_of(truth->pdata[i], "pid") != pid)
			continue;
		if (index < first)
			deadline = start + ns;
		else if (start <= deadline)
			last = index;
	}
	return last;
}

/*
 * The packets that wait in a full ring can be overwritten while they are read. The trace must own
 * up to those, and have every later dispatch that the GPU ran in the time that was asked for.
 */
static void check_dispatches(struct __test_metadata *_metadata, const char *trace, s64 next_ms)
{
	const u32 slots = 64;
	GPtrArray *decoded = decode_trace(trace), *dispatches = of_type(decoded, "dispatch");
	GPtrArray *truth = of_type(load_lines("gpu.log"), "dispatch");
	u32 overwritten = count_with(decoded, "source", "overwritten packets"), ran;
	s64 pid, first, last;

	ASSERT_GE(dispatches->len, 20);
	EXPECT_EQ(overwritten, of_type(decoded, "lost")->len);
	EXPECT_EQ(1, of_type(decoded, "process")->len);
	EXPECT_EQ(0, count_with(dispatches, "kernel", ""));
	pid = number_of(dispatches->pdata[0], "pid");
	first = number_of(dispatches->pdata[0], "index");
	last = number_of(dispatches->pdata[dispatches->len - 1], "index");
	EXPECT_GE(last, last_within(truth, pid, first, next_ms * NSEC_PER_MSEC));
	ran = count_between(truth, pid, first, last);
	EXPECT_LE(dispatches->len, ran);
	EXPECT_GE(dispatches->len + overwritten, ran);
	EXPECT_EQ(count_between(truth, pid, first + slots, last),
		  count_between(dispatches, pid, first + slots, last));
}

EMULATOR_TEST(a_dump_raises_one_job_for_a_while)
{
	ASSERT_TRUE(on_node(
		"", "serve_beside env SLURM_JOB_ID=5 setpriv --reuid $BOB queues --kernel-us 5000\n"
		    "sleep 6; holdings >baseline\n"
		    "as $BOB gputrace dump --job 5 --next 2 -o first.bin; await holds_no_more\n"
		    "as $BOB gputrace dump --pid $app --next 2 -o second.bin; await holds_no_more\n"
		    "sleep 3; gputrace dump --last 2 -o after.bin; kill $app; stop_serving"));
	check_dispatches(_metadata, "first.bin", 2000);
	check_dispatches(_metadata, "second.bin", 2000);
	EXPECT_EQ(0, of_type(decode_trace("after.bin"), "dispatch")->len);
}

/* In the guest, attaching takes most of the time that this dump asks for. */
EMULATOR_TEST(a_short_dump_is_whole)
{
	ASSERT_TRUE(on_node("",
			    "serve_beside queues --kernel-us 1000\n"
			    "gputrace dump --pid $app --next 0.5 -o short.bin; sleep 1\n"
			    "gputrace dump --pid $app -o history.bin; kill $app; stop_serving"));
	check_dispatches(_metadata, "short.bin", 500);
	/* Raising the process again once the time is up would leave a gap here. */
	check_dispatches(_metadata, "history.bin", 500);
}

/* The shorter dump's end must not lower the process either. */
EMULATOR_TEST(a_dump_outlasts_a_pause_and_another_dump)
{
	ASSERT_TRUE(on_node(
		"",
		"serve_beside queues --kernel-us 5000; sleep 6; holdings >baseline\n"
		"gputrace dump --pid $app --next 16 -o long.bin & long=$!; await holds_more\n"
		"gputrace dump --pid $app --next 1 -o short.bin\n"
		"kill -STOP $daemon; sleep 7; kill -CONT $daemon; wait $long; await holds_no_more\n"
		"timeout 3 gputrace dump --pid $app --next 1h -o cut.bin || :; await holds_no_more\n"
		"kill $app; stop_serving"));
	check_dispatches(_metadata, "long.bin", 16000);
}

EMULATOR_TEST(timeline_of_one_cgroup)
{
	struct comparison found;

	ASSERT_TRUE(on_node(
		"",
		"mkdir -p /sys/fs/cgroup/jobs; serve --level timeline --cgroup /sys/fs/cgroup/jobs\n"
		"(join_cgroup jobs/a; first_user); short_lived; gputrace dump -o before.bin\n"
		"(join_cgroup jobs/b; exec queues --threads 2 >app.out) & app=$!; wait $app\n"
		"gputrace dump --pid $app -o out.bin; sed -i \"/\\\"pid\\\":$app,/!d\" gpu.log; stop_serving"));
	EXPECT_EQ(1, of_type(decode_trace("before.bin"), "process")->len);
	found = compare_with_gpu(WHOLE_TRACE);
	EXPECT_EQ(0, found.differences);
	EXPECT_GT(found.dispatches, 500);
}

EMULATOR_TEST(prometheus_alerts_on_a_job_between_two_scrapes)
{
	ASSERT_TRUE(on_node(
		"--gpus 2",
		"serve; start_prometheus 10; await prometheus_says up '\"1\"]'\n"
		"prometheus=$!; kill -STOP $prometheus; get /metrics | promtool check metrics\n"
		"SLURM_JOB_ID=9 fault hsa_faults; await logged 'incident id='; kill -CONT $prometheus\n"
		"await prometheus_says ALERTS '\"GpuMemoryFault\",\"alertstate\":\"firing\"'\n"
		"prometheus_says gputrace_last_incident_timestamp_seconds '\"job_id\":\"9\"'\n"
		"get /metrics | promtool check metrics; stop_serving"));
}

EMULATOR_TEST(the_driver_comes_and_goes)
{
	NEEDS_DRIVER();
	EXPECT_TRUE(ended_with(
		steps(DAEMON
		      "hooked='^gputrace_probe_attached.*fault interrupts'; serve\n"
		      "for round in 1 2; do await metric_is \"$hooked\" 0\n"
		      "load_driver --without-btf; await metric_is \"$hooked\" 1; await has_references 2\n"
		      "driver interrupt pasid=$round client=0x1b source=0 data0=0x77 data1=0x40\n"
		      "await metric_is ^gputrace_vm_faults_total $round\n"
		      "/sbin/rmmod fake_gpu; await is_unreferenced; /sbin/rmmod amdgpu gpu_sched; done\n"
		      "stop_serving"),
		0));
}

EMULATOR_TEST(driver_events_reach_metrics_and_verdicts)
{
	NEEDS_DRIVER();
	ASSERT_TRUE(ended_with(steps("load_driver"), 0));
	ASSERT_TRUE(on_node(
		"--gpus 2",
		". \"$TOP/tests/guest/driver_events.sh\"; serve\n"
		"driver pasid pasid=4100 pid=$$ name=bash; evictions; shared_memory\n"
		"await metric_is ^gputrace_evictions_total 2; await metric_is ^gputrace_migrated_bytes 4194304\n"
		"driver ecc gpu=1 sram=0; driver reset_start gpu=1; driver reset_end gpu=1\n"
		"await metric_is '^gputrace_incidents_total.*reset.*node' 1\n"
		"metric_is '^gputrace_resets_total.*gpu_id=\"1' 1\n"
		"for _ in $(seq 10); do driver interrupt pasid=4100 client=0x1b source=0 data0=0x77 data1=0x40 count=2000; done\n"
		"await metric_is ^gputrace_vm_faults_total 1; get /metrics >metrics\n"
		"metric_is ^gputrace_incidents_total 2; stop_serving"));
	EXPECT_STREQ("node", text_of(saved("reset"), "verdict"));
	EXPECT_STREQ("hardware", text_of(saved("reset"), "cause"));
	EXPECT_STREQ("0x77000", text_of(saved("vm-fault"), "address"));
	EXPECT_GE(
		g_ascii_strtod(
			run("awk '/^gputrace_evicted.*userptr/ { s += $NF } END { print s }' metrics")
				.out,
			NULL),
		0.1);
}

/* The second daemon's keep-age is beyond the uptime, and short enough for it to look at once. */
EMULATOR_TEST(a_kill_a_full_disk_and_an_awkward_name)
{
	GPtrArray *listed;

	ASSERT_TRUE(on_node(
		"--gpus 2",
		"mkdir state; mount -t tmpfs -o size=8m none state; name=$'a\"b\\n\\e[31m\\xff'\n"
		"ln -s $(command -v hsa_faults) \"$name\"; serve; SLURM_JOB_ID=$name fault \"./$name\"\n"
		"await logged 'incident id='; sha256sum state/incidents/* >sums; cp record.err first.err\n"
		"kill -KILL $daemon; wait $daemon || :\n"
		"serve --keep-age $(($(cut -d. -f1 /proc/uptime) * 15)); gputraced --state-dir $PWD/state 2>second.err && exit 1\n"
		"cp state/flight/previous.bin .; cat /dev/zero >state/ballast 2>/dev/null || :\n"
		"fault hsa_faults; await logged 'incident id=.*saved=no'; await metric_is ^gputrace_disk_usable 0\n"
		"gputrace incidents --json >while_full; gputrace dump -o while_full.bin\n"
		"rm state/ballast; await metric_is ^gputrace_disk_usable 1\n"
		"await eval '[ $(ls state/incidents/*.json | wc -l) = 2 ]'; sha256sum -c sums\n"
		"gputrace incidents >shown; gputrace top >>shown; cat state/incidents/*.txt first.err >>shown\n"
		"stop_serving; cp state/flight/current.bin .; umount state"));
	listed = list_in("while_full", "incidents");
	ASSERT_EQ(2, listed->len);
	EXPECT_STREQ("a\"b\n\033[31m\xef\xbf\xbd", text_of(listed->pdata[0], "process"));
	EXPECT_STREQ("use-after-free", text_of(listed->pdata[1], "cause"));
	EXPECT_EQ(1, run("grep -q $'\\e' shown").status);
	EXPECT_STREQ("1\n", run("grep -c 'incident id=.*saved=yes' first.err").out);
	EXPECT_TRUE(contains(run("cat second.err").out, "another gputraced"));
	EXPECT_TRUE(contains(run("$GPUTRACE explain previous.bin").out, "use after free"));
	EXPECT_EQ(1, list_of(explain_json("while_full.bin"), "incidents")->len);
	EXPECT_EQ(1, list_of(explain_json("current.bin"), "incidents")->len);
}

EMULATOR_TEST(a_reload_keeps_what_works)
{
	ASSERT_TRUE(on_node(
		"",
		"echo 'keep-age = 1h' >conf; serve --config conf\n"
		"printf 'listen = 127.0.0.1:9500\\nkeep = much\\n' >conf; kill -HUP $daemon\n"
		"await logged 'stays in force'; logged 'conf:2: keep:'; get /healthz\n"
		"echo 'cgroup = /nowhere' >conf; kill -HUP $daemon; await logged 'stays in force' 2\n"
		"echo 'listen = 127.0.0.1:9500' >conf; kill -HUP $daemon; await logged reloaded\n"
		"get /healthz 9500; get /healthz && exit 1\n"
		"echo 'level = timeline' >conf; kill -HUP $daemon; await logged 'recording.*timeline'\n"
		"gputrace top --json >top; stop_serving"));
	EXPECT_STREQ("timeline", text_of(json_object_from_file("top"), "level"));
}

/* The wait is for the daemon to look for processes that have gone unseen. */
EMULATOR_TEST(a_crowd_of_exits_is_no_loss)
{
	ASSERT_TRUE(on_node("", "serve; for _ in 1 2 3 4 5; do end_together 32; done; sleep 7\n"
				"metric ^gputrace_events_dropped_total >dropped; stop_serving"));
	EXPECT_STREQ("0\n", run("cat dropped").out);
}

/* $PROCESSES of them. Stacks would wait for minutes, since unwinding them is rationed. */
EMULATOR_TEST(short_lived_processes_leave_nothing_behind)
{
	ASSERT_TRUE(on_node(
		"--gpus 2",
		"serve --stacks none --keep-age 8 --incidents-per-job 2; note_baseline\n"
		"for _ in $(seq $((PROCESSES / 2))); do short_lived & short_lived; wait $!; done\n"
		"runtime=$(library_of $(command -v queues) libhsa-runtime64); cp $runtime copy.so\n"
		"LD_PRELOAD=$PWD/copy.so short_lived; rm copy.so\n"
		"for _ in 1 2 3 4; do SLURM_JOB_ID=1 fault hsa_faults; done; SLURM_JOB_ID=2 fault hsa_faults\n"
		"await metric_is ^gputrace_vm_faults_total 6; gputrace incidents --json >listed\n"
		"trap 'cat surplus >&2' ERR; PATIENCE=40 await holds_no_more\n"
		"PATIENCE=70 await memory_is_as_before 4096\n"
		"metric_is ^gputrace_events_dropped_total 0; metric_is ^gputrace_buffer_bytes 0\n"
		"sleep 10; stop_serving"));
	EXPECT_EQ(2, count_with(list_in("listed", "incidents"), "job", "1"));
	EXPECT_EQ(1, count_with(list_in("listed", "incidents"), "job", "2"));
	EXPECT_EQ(0, of_type(decode_trace("state/flight/current.bin"), "process")->len);
}
