// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Finding the processes to trace and their runtimes, wherever they are. */
#include "guest/guest.h"
#include "lib/garbage.h"

#define NOBODY "65534"

static struct comparison found;

static void check_whole(struct __test_metadata *_metadata, struct result result, u32 processes)
{
	ASSERT_TRUE(ended_with(result, 0));
	found = compare_with_gpu(WHOLE_TRACE);
	EXPECT_EQ(0, found.differences);
	EXPECT_GT(found.dispatches, 10 * processes);
	EXPECT_EQ(processes, of_type(found.decoded, "process")->len);
}

EMULATOR_TEST(several_pids_and_no_bystander)
{
	GPtrArray *decoded, *dispatches, *threads;

	ASSERT_TRUE(ended_with(
		steps_on_gpu("", "for n in 1 2 3; do rm -f ready; start queues; pid[n]=$app; done\n"
				 "attach -p ${pid[1]},${pid[2]}; finish; wait\n"
				 "grep -v \"\\\"pid\\\":$app,\" app.out >traced.out"),
		0));
	decoded = decode_trace("out.bin");
	dispatches = of_type(decoded, "dispatch");
	threads = of_type(load_lines("traced.out"), "thread");
	ASSERT_EQ(2, threads->len);
	EXPECT_EQ(2, of_type(decoded, "process")->len);
	EXPECT_GT(dispatches->len, 400);
	for (int i = 0; i < 2; i++)
		EXPECT_EQ(dispatches->len / 2,
			  count_with(dispatches, "pid", text_of(threads->pdata[i], "pid")));
}

/* The shell has no runtime. It has one child already, starts another, and becomes a third. */
EMULATOR_TEST(descendants_old_and_new)
{
	check_whole(_metadata,
		    steps_on_gpu("", "start sh -c '(queues \"$@\"; :); queues --packets 99; "
				     "exec queues --packets 77' sh\n"
				     "attach -p $app; finish"),
		    3);
}

EMULATOR_TEST(cgroup)
{
	check_whole(
		_metadata,
		steps_on_gpu(
			"",
			"group=/sys/fs/cgroup/job.$$; mkdir -p $group/step; mkdir other\n"
			"start queues; echo $app >$group/step/cgroup.procs\n"
			"attach --cgroup $group\n"
			"(echo $BASHPID >$group/cgroup.procs; exec queues --packets 99) >>app.out\n"
			"finish; rmdir $group/step $group"),
		2);
}

/* Stripped even of its sections, under another name, loaded late, and then deleted. */
#define HIDDEN_RUNTIME                                                                   \
	"cp $(library_of $(which queues) libhsa-runtime64) plugin.so; strip plugin.so\n" \
	"dd if=/dev/zero of=plugin.so bs=1 seek=60 count=4 conv=notrunc status=none\n"

EMULATOR_TEST(hidden_runtime_launched)
{
	check_whole(_metadata,
		    steps_on_gpu("", HIDDEN_RUNTIME "launched late --delete $PWD/plugin.so"), 1);
	EXPECT_TRUE(contains(text_of(first_with(found.decoded, "type", "process"), "runtime"),
			     "plugin.so"));
}

/* It cannot be held, so its first packets may have to be read from its ring. */
EMULATOR_TEST(hidden_runtime_loaded_after_the_attach)
{
	struct result result = steps_on_gpu(
		"", HIDDEN_RUNTIME
		"start sh -c 'exec late --delete \"$@\" $PWD/plugin.so -- --kernel-us 20000' sh\n"
		"attach -p $app; finish; cat record.err");

	check_whole(_metadata, result, 1);
	EXPECT_TRUE(contains(result.out, "no HSA runtime is loaded in the target yet"));
}

/* Its runtime and its code exist only in its own /mnt. */
#define CONTAINER                                                                                   \
	"export runtime=$(library_of $(which queues) libhsa-runtime64)\n"                           \
	"inside='mount -t tmpfs none /mnt; cp $runtime $BUILD/tests/workloads/kernels.hsaco /mnt\n" \
	"LD_PRELOAD=/mnt/${runtime##*/} queues --code /mnt/kernels.hsaco \"$@\"'\n"

static void check_container(struct __test_metadata *_metadata, const char *how)
{
	json_object *process;

	check_whole(_metadata,
		    steps_on_gpu("", CONTAINER "%s unshare -mpf --mount-proc sh -c \"$inside\" sh",
				 how),
		    1);
	process = first_with(found.decoded, "type", "process");
	EXPECT_EQ(number_of(load_lines("app.out")->pdata[0], "pid"),
		  number_of(process, "namespace_pid"));
	EXPECT_NE(number_of(process, "pid"), number_of(process, "namespace_pid"));
	EXPECT_TRUE(contains(text_of(process, "runtime"), "/mnt/"));
}

EMULATOR_TEST(container_launched)
{
	check_container(_metadata, "launched");
}

EMULATOR_TEST(container_late)
{
	check_container(_metadata, "attached");
}

EMULATOR_TEST(recorder_in_a_pid_namespace)
{
	check_whole(
		_metadata,
		steps("unshare -pf --mount-proc $GPUEMU --log gpu.log -- gputrace record -- queues >app.out"),
		1);
}

/* The recorder sees neither /dev/kfd nor the topology. */
EMULATOR_TEST(gpus_only_in_the_target)
{
	check_whole(_metadata,
		    steps("launched $GPUEMU --gpus 2 --log gpu.log -- queues --gpus 2 --queues 2"),
		    1);
	EXPECT_EQ(2, of_type(found.decoded, "gpu")->len);
}

/* su stops itself when its child is held. */
EMULATOR_TEST(under_su)
{
	check_whole(_metadata, steps_on_gpu("", "launched su -s /bin/sh -c $(which queues) nobody"),
		    1);
}

EMULATOR_TEST(under_sudo)
{
	struct result result = steps_on_gpu(
		"", "export SUDO_UID=" NOBODY " SUDO_GID=" NOBODY "\n"
		    "gputrace record -- sh -c 'queues >app.out; id -u; id -G; echo $USER'\n"
		    "stat -c %%u:%%g out.bin\n"
		    "setpriv --reuid " NOBODY " --regid " NOBODY
		    " --clear-groups gputrace decode out.bin\n"
		    "ls out.pftrace");

	check_whole(_metadata, result, 1);
	EXPECT_STREQ(NOBODY "\n" NOBODY "\nnobody\n" NOBODY ":" NOBODY "\nout.pftrace\n",
		     result.out);
}

/* Root could read the new file, but the target's user cannot, so the names come from memory. */
EMULATOR_TEST(files_are_read_as_the_target)
{
	struct result result = steps_on_gpu(
		"",
		"cp $BUILD/tests/workloads/kernels.hsaco code\n"
		"start setpriv --reuid " NOBODY " --regid " NOBODY
		" --clear-groups queues --code $PWD/code\n"
		"attach -o readable.bin -p $app; kill $recorder; wait $recorder\n"
		"chmod 600 code; attach -p $app; finish; sha256sum <code | cut -c -64 | tr -d '\\n'");

	check_whole(_metadata, result, 1);
	EXPECT_STREQ(result.out, stored_image_hash("readable.bin"));
	EXPECT_STREQ("", stored_image_hash("out.bin"));
}

/* All are alive at once. Those that wait are stopped, so that their polling takes no time. */
EMULATOR_TEST(many_processes)
{
	const char *count = g_getenv("PROCESSES") ?: "8";

	check_whole(
		_metadata,
		steps_on_gpu(
			"",
			"gputrace record -- bash -c 'for n in $(seq %s); do mkdir $n\n"
			"queues --packets 16 --gate $n & pid[n]=$!\n"
			"until [ -e $n/ready ]; do sleep 0.2; done; kill -STOP $!; done\n"
			"for n in ${!pid[@]}; do : >$n/go; kill -CONT ${pid[n]}; wait ${pid[n]}; done' >app.out",
			count),
		atoi(count));
}

/* Two mounts of one layer share its inodes, and so its probes. */
EMULATOR_TEST(containers_that_share_a_layer)
{
	struct result result = steps_on_gpu(
		"--gpus 2",
		"insert_module overlay\n"
		"mkdir layer empty a b; cp $(library_of $(which memory) libhsa-runtime64) layer/runtime.so\n"
		"for root in a b; do mount -t overlay -o lowerdir=layer:empty none $root; done\n"
		"launched sh -c 'for root in a b; do LD_PRELOAD=$PWD/$root/runtime.so memory; done'");

	ASSERT_TRUE(ended_with(result, 0));
	found = compare_with_gpu(WHOLE_TRACE);
	EXPECT_EQ(0, found.differences);
	EXPECT_EQ(2, count_with(found.decoded, "bytes", "300000"));
}

/* As UCX's memory hooks do. */
EMULATOR_TEST(wrapped_calls_count_once)
{
	struct result result = steps_on_gpu(
		"--gpus 2", "launched env LD_PRELOAD=$BUILD/tests/workloads/wrapper.so memory");
	GPtrArray *frees;

	ASSERT_TRUE(ended_with(result, 0));
	EXPECT_TRUE(contains(result.err, "wrapped"));
	frees = of_type(decode_trace("out.bin"), "free");
	EXPECT_GT(frees->len, 3);
	for (u32 i = 0; i < frees->len; i++)
		if (has_text(frees->pdata[i], "origin", "allocated"))
			EXPECT_GT(number_of(frees->pdata[i], "bytes"), 0);
}

/* A shell with job control would take a held command for a suspended one. */
GUEST_TEST(under_job_control)
{
	struct result result = steps_on_gpu(
		"",
		"script -qec \"gputrace record -- bash --norc -ic 'queues >app.out; echo status \\$?'\" /dev/null");

	ASSERT_TRUE(ended_with(result, 0));
	EXPECT_TRUE(contains(result.out, "status 0"));
	EXPECT_EQ(1, of_type(decode_trace("out.bin"), "process")->len);
}

EMULATOR_TEST(unreadable_runtime_is_reported)
{
	struct result result =
		steps_on_gpu("", "cp $(library_of $(which queues) libhsa-runtime64) runtime.so\n"
				 "start setpriv --reuid " NOBODY " --regid " NOBODY
				 " --clear-groups env LD_PRELOAD=$PWD/runtime.so queues\n"
				 "chmod 600 runtime.so; gputrace record -p $app --duration 100ms");

	EXPECT_TRUE(ended_with(result, 1));
	EXPECT_TRUE(contains(result.err, "runtime.so of pid"));
	EXPECT_EQ(1, count_gaps(decode_trace("out.bin")));
}

EMULATOR_TEST(garbage_harms_only_its_own_trace)
{
	EXPECT_TRUE(survives_garbage("bpf"));
}
