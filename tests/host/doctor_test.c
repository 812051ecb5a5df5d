// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The doctor where BPF is refused, and its judgement of traces and hooks that are made by hand. */
#include <fcntl.h>

#include "capture/agent_setup.h"
#include "cli/commands.h"
#include "doctor/checks.h"
#include "doctor/workload.h"
#include "lib/checks.h"
#include "lib/harness.h"
#include "lib/traces.h"
#include "trace/stack.h"

#define NOBODY "65534"
#define DOCTOR "$BUILD/tests/guard $GPUTRACE doctor"
/* Sets $runtime to ROCm 5.2's, which is installed. */
#define FIND_RUNTIME \
	"runtime=$(ldd $BUILD/tests/rocm-5.2/queues | awk '/libhsa-runtime64/ { print $3 }')\n"

FIXTURE(doctor){};

FIXTURE_SETUP(doctor)
{
	enter_scratch_directory();
}

FIXTURE_TEARDOWN(doctor)
{
}

static json_object *runtime_at(GPtrArray *checks, const char *part)
{
	for (u32 i = 0; i < checks->len; i++)
		if (has_text(checks->pdata[i], "name", "runtime") &&
		    strstr(text_of(checks->pdata[i], "detail"), part))
			return checks->pdata[i];
	return NULL;
}

/* Runs it on the emulator, after the words in @prefix, on that version of ROCm. */
static struct result self_test(const char *prefix, const char *rocm)
{
	return run(
		"workloads=$BUILD/tests/rocm-%s\n"
		"runtime=$(LD_TRACE_LOADED_OBJECTS=1 $workloads/queues | awk '/libhsa-runtime64/ { print $3 }')\n"
		"rm -rf rocm; mkdir -p rocm/lib; ln -s $runtime rocm/lib; realpath -z $runtime >runtime\n"
		"doctor=$workloads/gputrace; [ -e $doctor ] || doctor=$GPUTRACE\n"
		"mkdir -pm 777 empty; cd empty; export TMPDIR=$PWD ROCM_PATH=$PWD/../rocm\n"
		"$BUILD/tests/guard $GPUEMU --log ../gpu.log -- %s $doctor doctor --self-test --json",
		rocm, prefix);
}

static void expect_agreement_with_gpu(struct __test_metadata *_metadata, struct result result,
				      const char *gap)
{
	GPtrArray *checks, *log;
	u32 barriers;

	ASSERT_TRUE(ended_with(result, 0));
	EXPECT_STREQ("", result.err);
	checks = parse_checks(result.out);
	EXPECT_STREQ("warning", check_says(checks, gap, "state"));
	EXPECT_TRUE(contains(check_says(checks, gap, "detail"), "the agent can still record"));
	EXPECT_STREQ("ok", check_says(checks, "agent", "state"));
	EXPECT_TRUE(contains(check_says(checks, "self-test", "detail"), run("cat runtime").out));
	EXPECT_TRUE(contains(check_says(checks, "self-test", "detail"), "under the agent"));
	EXPECT_STREQ("ok", check_says(checks, "captured", "state"));
	EXPECT_STREQ("", run("ls -A empty").out);

	log = load_lines("gpu.log");
	barriers = count_with(of_type(log, "barrier"), "internal", "false");
	EXPECT_TRUE(contains(check_says(checks, "captured", "detail"),
			     g_strdup_printf(" %u barrier packets", barriers)));
	EXPECT_EQ(1, count_with(of_type(log, "copy"), "bytes", "790528"));
	EXPECT_EQ(0, of_type(log, "fault")->len);
}

TEST_F(doctor, self_test_of_an_ordinary_user)
{
	const char *as_user =
		geteuid() ? "" : "setpriv --reuid " NOBODY " --regid " NOBODY " --clear-groups";

	expect_agreement_with_gpu(_metadata, self_test(as_user, "5.2"), "privileges");
	if (!in_cache("rocm-7.2"))
		SKIP(return, "ROCm 7.2 could not be downloaded");
	expect_agreement_with_gpu(_metadata, self_test(as_user, "7.2"), "privileges");
}

TEST_F(doctor, self_test_of_root_where_bpf_is_refused)
{
	if (geteuid())
		SKIP(return, "it needs root");
	expect_agreement_with_gpu(_metadata, self_test("", "5.2"), "BPF programs");
	expect_agreement_with_gpu(_metadata,
				  self_test("env SUDO_UID=" NOBODY " SUDO_GID=" NOBODY, "5.2"),
				  "BPF programs");
	expect_agreement_with_gpu(_metadata, self_test("setpriv --bounding-set -sys_admin", "5.2"),
				  "privileges");
}

TEST_F(doctor, agent_is_found_where_it_is_installed)
{
	struct result result = run("install -Dt home/bin $GPUTRACE\n"
				   "install -Dt home/lib/gputrace $BUILD/" AGENT_FILE "\n"
				   "$BUILD/tests/guard home/bin/gputrace doctor --json");

	ASSERT_TRUE(ended_with(result, 0));
	EXPECT_STREQ(run("realpath -z home/lib/gputrace/*").out,
		     check_says(parse_checks(result.out), "agent", "detail"));
}

TEST_F(doctor, neither_bpf_nor_agent_is_a_failure_with_cures)
{
	const char *alone = "cp $GPUTRACE .; $BUILD/tests/guard ./gputrace doctor --self-test";
	struct result text = run("%s", alone), json = run("%s --json", alone);
	const char *culprit = geteuid() ? "privileges" : "BPF programs";
	GPtrArray *checks;

	ASSERT_TRUE(ended_with(text, STATUS_FAILURE));
	ASSERT_TRUE(ended_with(json, STATUS_FAILURE));
	EXPECT_STREQ("", text.err);
	EXPECT_STREQ("", json.err);
	checks = parse_checks(json.out);
	EXPECT_STREQ("failed", check_says(checks, culprit, "state"));
	EXPECT_TRUE(
		contains(check_says(checks, culprit, "cure"), geteuid() ? "sudo" : "privileged"));
	EXPECT_TRUE(contains(text.out, check_says(checks, culprit, "cure")));
	EXPECT_STREQ("skipped", check_says(checks, "return probes", "state"));
	EXPECT_STREQ("skipped", check_says(checks, "self-test", "state"));
	EXPECT_STREQ("failed", check_says(checks, "agent", "state"));
	EXPECT_TRUE(contains(check_says(checks, "agent", "cure"), "make install"));
	EXPECT_STREQ("gputrace\n", run("ls").out);
}

TEST_F(doctor, wrong_usage_and_full_output)
{
	EXPECT_TRUE(ended_with(run(DOCTOR " extra"), STATUS_USAGE));
	EXPECT_TRUE(ended_with(run(DOCTOR " --selftest"), STATUS_USAGE));
	EXPECT_TRUE(contains(run(DOCTOR " >/dev/full").err, "cannot write to standard output"));
	EXPECT_EQ(NULL, strstr(run(DOCTOR " --help").out, "--" WORKLOAD_OPTION));
}

TEST_F(doctor, lacking_calls_are_those_that_nm_does_not_list)
{
	struct result result = run(FIND_RUNTIME "mkdir -p rocm/lib; cp $runtime rocm/lib\n"
						"nm -D --defined-only $runtime >exports\n"
						"ROCM_PATH=$PWD/rocm " DOCTOR " --json");
	json_object *runtime = runtime_at(parse_checks(result.out), "/rocm/lib/");
	char **calls =
		g_strsplit(run("grep -oP 'X\\(\\Khsa_\\w+' $TOP/include/api.h").out, "\n", -1);
	const char *detail = g_strconcat(text_of(runtime, "detail"), ",", NULL);
	const char *exports = run("cat exports").out;
	u32 lacking = 0;

	EXPECT_STREQ("ok", text_of(runtime, "state"));
	for (; **calls; calls++) {
		bool exported = strstr(exports, g_strconcat(" ", *calls, "@", NULL));

		EXPECT_NE(exported, !!strstr(detail, g_strconcat(" ", *calls, ",", NULL)));
		lacking += !exported;
	}
	EXPECT_GT(lacking, 0);
}

TEST_F(doctor, false_runtimes_are_named_and_never_run)
{
	struct result result =
		run("mkdir text library pipe; echo no >text/libhsa-runtime64.so.1\n"
		    "mkfifo pipe/libhsa-runtime64.so\n"
		    "echo '__attribute__((constructor)) void f(void) { creat(\"ran\", 0600); }' |\n"
		    "cc -include fcntl.h -shared -fPIC -xc - -o library/libhsa-runtime64.so\n"
		    "LD_LIBRARY_PATH=text:pipe::library:text " DOCTOR " --json");
	GPtrArray *checks = parse_checks(result.out);

	EXPECT_TRUE(contains(text_of(runtime_at(checks, "/text/"), "detail"), "not an x86-64"));
	EXPECT_TRUE(
		contains(text_of(runtime_at(checks, "/library/"), "detail"), "does not export"));
	EXPECT_EQ(NULL, runtime_at(checks, "/pipe/"));
	EXPECT_NE(0, access("ran", F_OK));
}

TEST_F(doctor, runtime_of_a_running_process)
{
	struct result result =
		run(FIND_RUNTIME
		    "cp $runtime libhsa-runtime64-wheel.so\n"
		    "LD_PRELOAD=$PWD/libhsa-runtime64-wheel.so sleep 60 >&- 2>&- &\n"
		    "until grep -q wheel /proc/$!/maps; do sleep 0.1; done; sleep 0.5\n" DOCTOR
		    " --json; echo -n $! >&2; kill $!");
	json_object *runtime = runtime_at(parse_checks(result.out), "-wheel.so");

	EXPECT_STREQ("ok", text_of(runtime, "state"));
	EXPECT_TRUE(contains(text_of(runtime, "detail"), g_strdup_printf("pid %s,", result.err)));
}

TEST_F(doctor, a_path_is_only_text)
{
	const char *prepare =
		"export ROCM_PATH=$'[a]\"%s\\e[2J\\n\\xff'; mkdir -p \"$ROCM_PATH/lib\"\n"
		"touch \"$ROCM_PATH/lib/libhsa-runtime64.so\"\n";

	EXPECT_NE(NULL, runtime_at(parse_checks(run("%s" DOCTOR " --json", prepare).out),
				   "/[a]\"%s\033[2J\n\xef\xbf\xbd/lib/"));
	EXPECT_TRUE(
		contains(run("%s" DOCTOR, prepare).out, "/[a]\"%s\\x1b[2J\\x0a\xef\xbf\xbd/lib/"));
}

TEST_F(doctor, gpus_are_the_emulators)
{
	GPtrArray *checks = parse_checks(run("$GPUEMU --gpus 3 -- " DOCTOR " --json").out);

	EXPECT_STREQ("3 (gfx90a)", check_says(checks, "GPUs", "detail"));
	EXPECT_TRUE(contains(check_says(checks, "GPU 2", "detail"), "renderD130"));
	EXPECT_STREQ("ok", check_says(checks, "/dev/kfd", "state"));
	EXPECT_STREQ("ok", check_says(checks, "render nodes", "state"));
}

TEST(text_is_aligned_and_wrapped)
{
	struct report report;

	report_init(&report, false);
	report_add(&report, "a", CHECK_OK, "fine");
	check_cure(report_add(&report, "long", CHECK_WARNING, "one two three four five six seven"),
		   "eight nine ten eleven twelve");
	EXPECT_STREQ("ok       a     fine\n"
		     "warning  long  one two three four five six\n"
		     "               seven\n"
		     "               cure: eight nine ten eleven\n"
		     "               twelve\n"
		     "\nRecording can work, with 1 warning.\n",
		     report_text(&report, 45));
}

enum omission {
	OMIT_NOTHING,
	OMIT_PROCESS,
	OMIT_QUEUE,
	OMIT_PACKET,
	OMIT_ALLOCATION,
	OMIT_STACK,
	OMIT_FREE,
	OMIT_COPY,
	OMIT_END,
	OMISSIONS
};

static void write_workload(enum omission omit)
{
	const struct record_buffer buffer = { 1, .address = 0x7000, .bytes = WORKLOAD_BYTES, 0, 9 };
	struct trace_writer *writer = create_trace("out.bin");
	GByteArray *frames = g_byte_array_new();

	stack_frame_pack(frames, &(struct stack_frame){ "f", "", "" });
	if (omit != OMIT_PROCESS)
		ADD(writer, PROCESS, T0, .process = { 1 });
	if (omit != OMIT_QUEUE)
		ADD(writer, QUEUE, T0, .queue = { 1, 1, GPU_A, WORKLOAD_SLOTS });
	for (u32 i = omit == OMIT_PACKET; i < WORKLOAD_BARRIERS; i++)
		ADD(writer, PACKET, T0, .packet = { 1, 1, PACKET_BARRIER_AND, PACKET_RUNG, i });
	if (omit != OMIT_ALLOCATION)
		ADD(writer, ALLOC, T0, .buffer = buffer);
	ADD(writer, STACK, T0,
	    .stack = { omit == OMIT_STACK ? 8 : 9, .frames = { frames->data, frames->len } });
	if (omit != OMIT_COPY)
		ADD(writer, TRANSFER, T0,
		    .transfer = { 1, .kind = TRANSFER_COPY, .dst = 0x7000, WORKLOAD_BYTES });
	if (omit != OMIT_FREE)
		ADD(writer, FREE, T0, .buffer = buffer);
	finish_trace(writer, T0);
	if (omit == OMIT_END)
		run("truncate -s -1 out.bin");
}

TEST_F(doctor, self_test_names_the_missing_step)
{
	static const char *const details[OMISSIONS] = {
		"100 barrier packets, an",   "process is missing",    "queue is missing",
		"99 barrier packets of 100", "allocation is missing", "stack is missing",
		"free is missing",	     "copy is missing",	      "incomplete",
	};

	for (int omit = 0; omit < OMISSIONS; omit++) {
		struct report report;
		GPtrArray *checks;

		write_workload(omit);
		report_init(&report, true);
		check_workload_trace(&report, open("out.bin", O_RDONLY));
		checks = parse_checks(report_json(&report));
		EXPECT_EQ(1, checks->len);
		EXPECT_STREQ(omit ? "failed" : "ok", check_says(checks, "captured", "state"));
		EXPECT_TRUE(contains(check_says(checks, "captured", "detail"), details[omit]));
	}
}

TEST(hooks_fold_by_their_reason)
{
	static struct trial_probe probes[] = {
		{ "a", "by BTF", true, true },
		{ "b", "b needs BTF", true, false, GAP_NO_BTF },
		{ "c", "c has changed", true, false, GAP_CHANGED },
		{ "d", "by BTF", true, true },
		{ "e", "e needs BTF", true, false, GAP_NO_BTF },
		{ "file_opened", "not the driver's", false, false },
	};
	struct trial trial = { .probes = g_ptr_array_new() };
	struct report brief, full;
	GPtrArray *checks;

	for (size_t i = 0; i < ARRAY_SIZE(probes); i++)
		g_ptr_array_add(trial.probes, &probes[i]);
	report_init(&brief, false);
	check_hooks(&brief, &trial);
	checks = parse_checks(report_json(&brief));
	ASSERT_EQ(3, checks->len);
	EXPECT_TRUE(contains(text_of(checks->pdata[0], "detail"), "2 of 5 work"));
	EXPECT_TRUE(contains(text_of(checks->pdata[1], "detail"), "BTF: b, e"));
	EXPECT_TRUE(contains(check_says(checks, "c", "cure"), "update gputrace"));

	report_init(&full, true);
	check_hooks(&full, &trial);
	checks = parse_checks(report_json(&full));
	EXPECT_EQ(5, checks->len);
	EXPECT_EQ(2, count_with(checks, "state", "ok"));
}

TEST_HARNESS_MAIN
