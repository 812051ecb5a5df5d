// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The real amdgpu driver, driven by the test module, through record, decode and explain. */
#include "guest/rig.h"
#include "lib/faults.h"

#define GPUS	       "--gpus 2 --driver"
#define EVENTS	       ". \"$TOP/tests/guest/driver_events.sh\"\n"
#define WITHOUT_BTF    "--without-btf"
#define USE_AFTER_FREE "ulimit -c 0; cases faults ^use_after_free$ | record_each --level faults"

static bool has_word(json_object *object, const char *word)
{
	size_t length = strcspn(word, "=~");
	const char *value = text_of(object, g_strndup(word, length));

	if (!*word)
		return true;
	return word[length] == '=' ? g_str_equal(value, word + length + 1) :
				     !!strstr(value, word + length + 1);
}

static GPtrArray *matching(GPtrArray *objects, const char *words)
{
	char **each = g_strsplit(words, " ", -1);
	GPtrArray *matches = g_ptr_array_new();

	for (u32 i = 0; i < objects->len; i++) {
		char **word = each;

		while (*word && has_word(objects->pdata[i], *word))
			word++;
		if (!*word)
			g_ptr_array_add(matches, objects->pdata[i]);
	}
	return matches;
}

/* NULL, having shown those of its type, unless there is exactly one. */
static json_object *the_one(GPtrArray *objects, const char *words)
{
	GPtrArray *matches = matching(objects, words);

	if (matches->len == 1)
		return matches->pdata[0];
	printf("# %u objects have %s\n", matches->len, words);
	matches = matching(objects, g_strndup(words, strcspn(words, " ")));
	for (u32 i = 0; i < matches->len; i++)
		printf("# there is %.900s\n", json_object_to_json_string(matches->pdata[i]));
	return NULL;
}

static u32 count_unmet(GPtrArray *decoded)
{
	char **lines = g_strsplit(g_strchomp(run("cat expected").out), "\n", -1);
	u32 unmet = !*lines;

	for (; *lines; lines++)
		unmet += !the_one(decoded, *lines);
	return unmet;
}

static s64 ms_between(json_object *object, const char *first, const char *second)
{
	return number_of(object, first) > 0 ?
		       (number_of(object, second) - number_of(object, first)) / (s64)MS :
		       -1;
}

static GPtrArray *incidents(void)
{
	return list_of(explain_json("out.bin"), "incidents");
}

static struct result with_driver(const char *how, const char *options, const char *commands)
{
	struct result loaded = steps("load_driver %s", how);

	return loaded.status ? loaded : steps_on_gpu(options, EVENTS "%s", commands);
}

static void check_every_event(struct __test_metadata *_metadata, const char *how)
{
	GPtrArray *decoded;
	json_object *job;

	ASSERT_TRUE(ended_with(
		with_driver(
			how, GPUS,
			"record --all; fault_interrupts; scheduler_jobs; moves; evictions; shared_memory\n"
			"kfd_queues; resets; hardware_errors; ls -l /proc/$recorder/fd >descriptors; stop"),
		0));
	decoded = decode_trace("out.bin");
	EXPECT_EQ(0, count_unmet(decoded));
	EXPECT_EQ(2, of_type(decoded, "interrupt")->len);
	EXPECT_EQ(0, of_type(decoded, "lost")->len);
	job = the_one(decoded, "type=job ring=gfx");
	EXPECT_GE(ms_between(job, "submit_ns", "start_ns"), 25);
	EXPECT_GE(ms_between(job, "start_ns", "end_ns"), 55);
	EXPECT_GE(ms_between(the_one(decoded, "type=eviction gpu=0"), "start_ns", "end_ns"), 100);
	EXPECT_EQ(NULL, strstr(run("cat descriptors").out, "/dev/kfd"));
	EXPECT_TRUE(ended_with(run("$GPUTRACE decode"), 0));
}

EMULATOR_TEST(every_event_with_btf)
{
	GPtrArray *decoded;

	NEEDS_DRIVER();
	check_every_event(_metadata, "");
	decoded = decode_trace("out.bin");
	EXPECT_GE(ms_between(the_one(decoded, "type=move kind=copy"), "start_ns", "end_ns"), 15);
	/* Linux 6.1 keeps no fault status. */
	EXPECT_EQ(run("grep -q amdgpu_vm_update_fault_cache /proc/kallsyms").status,
		  (int)matching(decoded, "type=probe attached=false")->len);
	EXPECT_GT(matching(decoded, "type=probe attached=true name~driver")->len, 25);
}

EMULATOR_TEST(a_pid_gets_its_own_events_and_the_devices)
{
	GPtrArray *decoded;

	NEEDS_DRIVER();
	ASSERT_TRUE(ended_with(
		with_driver(
			"", GPUS,
			"sleep 200 & mine=$!; driver pasid pasid=9 pid=$mine; record -p $mine\n"
			"for pasid in 9 4100; do driver interrupt pasid=$pasid client=0x1b source=0 data0=$pasid data1=0x40; done\n"
			"for pid in $mine $$; do driver evict pid=$pid trigger=0; driver restore pid=$pid fail=1 || :; done\n"
			"driver job ring=gfx; driver move bytes=4096 from=1 to=2; driver timeout ring=gfx\n"
			"driver poison pasid=4100; driver queue_reset; driver reset_start; driver reset_end; stop\n"
			"expect type=interrupt pid=$mine address=0x9000; expect type=eviction pid=$mine restore_failed=true"),
		0));
	decoded = decode_trace("out.bin");
	EXPECT_EQ(0, count_unmet(decoded));
	EXPECT_EQ(1, of_type(decoded, "interrupt")->len);
	EXPECT_EQ(1, of_type(decoded, "eviction")->len);
	EXPECT_EQ(1, of_type(decoded, "reset")->len);
	EXPECT_EQ(3, of_type(decoded, "alarm")->len);
	/* Its own fault, and the reset */
	EXPECT_EQ(2, incidents()->len);
	EXPECT_EQ(0, of_type(decoded, "job")->len + of_type(decoded, "move")->len);
}

EMULATOR_TEST(a_storm_without_uprobes_is_one_incident)
{
	NEEDS_DRIVER();
	ASSERT_TRUE(ended_with(
		with_driver(
			"", GPUS " --arch gfx1250",
			"record --all --only-on-fault; for round in 1 2 3; do sleep 0.5\n"
			"driver interrupt pasid=4100 client=0x1b source=0 data0=0x100 data1=0x201abc count=1000 step=1; done\n"
			"driver interrupt pasid=4100 client=0x1b source=1 data0=0x100 data1=0x400000 count=7; stop"),
		0));
	EXPECT_EQ(1, incidents()->len);
	EXPECT_NE(
		NULL,
		the_one(incidents(),
			"kind=vm-fault address=0x1abc00000100000 count=3000 process=bash gpu=0 interrupt~write"));
	EXPECT_STREQ("1\n", run("grep -c 'Memory access fault at' record.err").out);
}

static void check_one_incident(struct __test_metadata *_metadata, const char *how,
			       const char *options, const char *commands)
{
	json_object *fault;
	struct marks marks;

	ASSERT_TRUE(ended_with(with_driver(how, options, commands), 0));
	marks = mark_diagnoses(ALL_RIGHT);
	EXPECT_EQ(0, marks.wrong);
	EXPECT_EQ(1, marks.certain);
	ASSERT_EQ(1, incidents()->len);
	fault = first_with(load_lines("gpu.log"), "type", "fault");
	EXPECT_TRUE(contains(run("$GPUTRACE explain out.bin").out,
			     g_strdup_printf("gfxhub, PASID %s", text_of(fault, "pasid"))));
	EXPECT_EQ(NULL, strstr(run("cat record.err").out, "only the driver"));
}

EMULATOR_TEST(the_driver_and_hip_tell_of_one_fault)
{
	NEEDS_DRIVER();
	check_one_incident(_metadata, "", GPUS, USE_AFTER_FREE);
}

EMULATOR_TEST(arguments_and_rings_in_vram)
{
	NEEDS_DRIVER();
	check_one_incident(
		_metadata, "", GPUS " --pfnmap",
		"export HIP_FORCE_DEV_KERNARG=1 HSA_ALLOCATE_QUEUE_DEV_MEM=1\n" USE_AFTER_FREE);
}

/* The agent's events and the driver's are of one process. */
EMULATOR_TEST(gpu_time_combines_with_the_driver)
{
	GPtrArray *decoded, *dispatches;

	NEEDS_DRIVER();
	ASSERT_TRUE(ended_with(
		with_driver("", GPUS,
			    "ulimit -c 0; cases hsa_faults ^read_only$ | record_each --gpu-time"),
		0));
	ASSERT_EQ(1, incidents()->len);
	EXPECT_NE(NULL, the_one(incidents(), "kind=vm-fault cause=read-only interrupt~gfxhub"));
	decoded = decode_trace("out.bin");
	dispatches = of_type(decoded, "dispatch");
	EXPECT_EQ(1, of_type(decoded, "process")->len);
	EXPECT_GT(count_with(dispatches, "timing", "exact"), 100);
}

/* Linux 5.10 has no test module, and its driver no BTF. */
EMULATOR_TEST(hooks_attach_to_the_plain_module)
{
	struct result result = steps(
		"insert_module amdgpu; gputrace record --all --duration 100ms; gputrace doctor -v");
	GPtrArray *decoded;

	ASSERT_TRUE(ended_with(result, 0));
	decoded = decode_trace("out.bin");
	EXPECT_NE(NULL, the_one(decoded, "type=probe attached=true detail~amdgpu_iv"));
	/* There, two of the scheduler's tracepoints record only a pointer to the ring's name. */
	EXPECT_EQ(g_str_has_prefix(run("uname -r").out, "5.") ? 1 : 3,
		  matching(decoded, "type=probe attached=true name~jobs")->len);
	EXPECT_TRUE(contains(result.out, "amdgpu_iv"));
}

EMULATOR_TEST(every_event_without_btf)
{
	NEEDS_DRIVER();
	check_every_event(_metadata, WITHOUT_BTF);
	EXPECT_NE(NULL, the_one(decode_trace("out.bin"), "type=probe name~evictions detail~SMI"));
}

EMULATOR_TEST(without_btf_an_older_process_is_found_by_its_pasid)
{
	NEEDS_DRIVER();
	ASSERT_TRUE(ended_with(
		with_driver(
			WITHOUT_BTF, GPUS,
			"ulimit -c 0; start hsa_faults --case read_only; attach --level faults -p $app; touch go; wait $recorder"),
		0));
	ASSERT_EQ(1, incidents()->len);
	EXPECT_NE(NULL, the_one(incidents(), "kind=vm-fault cause=read-only interrupt~gfxhub"));
}

EMULATOR_TEST(the_agent_brings_a_users_own_evictions_and_migrations)
{
	NEEDS_DRIVER();
	ASSERT_TRUE(ended_with(
		with_driver(
			WITHOUT_BTF, GPUS,
			"setpriv --reuid 65534 --regid 65534 --clear-groups \\\n"
			"gputrace record -- queues --gate $PWD >app.out & recorder=$!\n"
			"await test -e ready; app=$(pgrep -P $recorder queues)\n"
			"driver evict pid=$app trigger=1; driver restore pid=$app\n"
			"for verb in start end; do\n"
			"driver migrate_$verb pid=$app page=0x7f0000100 pages=512 from=0 to=$GPU_0 trigger=1; done\n"
			"expect type=eviction pid=$app gpu=0 trigger=userptr\n"
			"expect type=migration pid=$app gpu=0 bytes=2097152; touch go; wait $recorder"),
		0));
	EXPECT_EQ(0, count_unmet(decode_trace("out.bin")));
}
