// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The doctor on a kernel that loads BPF. */
#include "guest/guest.h"
#include "lib/checks.h"

#define NOBODY "65534"

/* Chooses the workloads' runtime, and sets $doctor to a gputrace that can load it. */
#define CHOOSE_RUNTIME                                                             \
	"runtime=$(realpath $(library_of $(which queues) libhsa-runtime64))\n"     \
	"mkdir -p rocm/lib; ln -s $runtime rocm/lib; export ROCM_PATH=$PWD/rocm\n" \
	"doctor=$(dirname $(which queues))/gputrace; [ -e $doctor ] || doctor=gputrace\n"

static const char *state_if(const char *command)
{
	return run("%s", command).status ? "warning" : "ok";
}

EMULATOR_TEST(root_without_a_driver)
{
	struct result result = steps("gputrace doctor --json");
	GPtrArray *checks;

	ASSERT_TRUE(ended_with(result, 0));
	EXPECT_STREQ("", result.err);
	checks = parse_checks(result.out);
	EXPECT_STREQ("ok", check_says(checks, "privileges", "state"));
	EXPECT_STREQ("ok", check_says(checks, "kernel BTF", "state"));
	EXPECT_STREQ("ok", check_says(checks, "BPF programs", "state"));
	EXPECT_STREQ("ok", check_says(checks, "return probes", "state"));
	EXPECT_STREQ(state_if("grep -qw bpf_find_vma /proc/kallsyms"),
		     check_says(checks, "bpf_find_vma", "state"));
	EXPECT_STREQ(state_if("grep -qw bpf_uprobe_multi_link_release /proc/kallsyms"),
		     check_says(checks, "multi-uprobe links", "state"));
	EXPECT_STREQ("ok", check_says(checks, "tracefs", "state"));
	EXPECT_STREQ("sudo modprobe amdgpu", check_says(checks, "amdgpu", "cure"));
	EXPECT_STREQ("skipped", check_says(checks, "hooks", "state"));
	EXPECT_STREQ("warning", check_says(checks, "GPUs", "state"));
	EXPECT_STREQ("warning", check_says(checks, "/dev/kfd", "state"));
}

EMULATOR_TEST(user_gets_what_needs_no_root)
{
	struct result result =
		steps_on_gpu("", "chgrp video /dev/kfd; chmod 660 /dev/kfd\n"
				 "setpriv --reuid " NOBODY " --regid " NOBODY
				 " --clear-groups gputrace doctor --json --self-test");
	GPtrArray *checks;

	ASSERT_TRUE(ended_with(result, 1));
	checks = parse_checks(result.out);
	EXPECT_EQ(1, count_with(checks, "state", "failed"));
	EXPECT_STREQ("warning", check_says(checks, "privileges", "state"));
	EXPECT_STREQ("ok", check_says(checks, "agent", "state"));
	EXPECT_STREQ("needs sudo", check_says(checks, "BPF programs", "detail"));
	EXPECT_TRUE(contains(check_says(checks, "self-test", "detail"), "hsa_init failed"));
	EXPECT_STREQ("ok", check_says(checks, "kernel BTF", "state"));
	EXPECT_STREQ("1 (gfx90a)", check_says(checks, "GPUs", "detail"));
	EXPECT_TRUE(contains(check_says(checks, "/dev/kfd", "cure"), "usermod -aG video"));
	EXPECT_STREQ("ok", check_says(checks, "render nodes", "state"));
	EXPECT_STREQ("ok", check_says(checks, "runtime", "state"));
}

/* A real lockdown would last until the guest ends. */
EMULATOR_TEST(lockdown_and_hidden_tracefs)
{
	struct result result = steps(
		"unshare -m sh -ec 'umount /sys/kernel/tracing; mount -t tmpfs none /sys/kernel/security\n"
		"echo none integrity \"[confidentiality]\" >/sys/kernel/security/lockdown\n"
		"gputrace doctor --json'");
	GPtrArray *checks;

	ASSERT_TRUE(ended_with(result, 1));
	checks = parse_checks(result.out);
	EXPECT_TRUE(contains(check_says(checks, "lockdown", "cure"), "lockdown=integrity"));
	EXPECT_TRUE(contains(check_says(checks, "tracefs", "cure"), "mount -t tracefs"));
}

EMULATOR_TEST(self_test_agrees_with_the_gpu)
{
	struct result result = steps_on_gpu(
		"", CHOOSE_RUNTIME "echo -n $runtime >runtime; mkdir -m 777 empty; cd empty\n"
				   "export TMPDIR=$PWD SUDO_UID=" NOBODY " SUDO_GID=" NOBODY "\n"
				   "$doctor doctor --self-test --json");
	GPtrArray *checks, *barriers;
	u32 own = 0;

	ASSERT_TRUE(ended_with(result, 0));
	EXPECT_STREQ("", result.err);
	checks = parse_checks(result.out);
	EXPECT_TRUE(contains(check_says(checks, "self-test", "detail"), run("cat runtime").out));
	EXPECT_TRUE(contains(check_says(checks, "self-test", "detail"), "under BPF"));
	EXPECT_STREQ("ok", check_says(checks, "captured", "state"));
	EXPECT_STREQ("", run("ls -A empty").out);

	barriers = of_type(load_lines("gpu.log"), "barrier");
	for (u32 i = 0; i < barriers->len; i++)
		own += has_text(barriers->pdata[i], "internal", "false");
	EXPECT_TRUE(contains(check_says(checks, "captured", "detail"),
			     g_strdup_printf(" %u barrier packets", own)));
	EXPECT_EQ(1, count_with(of_type(load_lines("gpu.log"), "copy"), "bytes", "790528"));
	EXPECT_EQ(0, of_type(load_lines("gpu.log"), "fault")->len);
}

/* Root could open it, so this also shows whom the workload runs as. */
EMULATOR_TEST(self_test_fails_for_a_user_who_may_not_use_the_gpu)
{
	struct result result = steps_on_gpu(
		"", CHOOSE_RUNTIME "chmod 600 /dev/kfd\n"
				   "SUDO_UID=" NOBODY " $doctor doctor --self-test --json");
	GPtrArray *checks;

	ASSERT_TRUE(ended_with(result, 1));
	checks = parse_checks(result.out);
	EXPECT_TRUE(contains(check_says(checks, "/dev/kfd", "detail"), "uid " NOBODY " cannot"));
	EXPECT_STREQ("failed", check_says(checks, "self-test", "state"));
	EXPECT_TRUE(contains(check_says(checks, "self-test", "detail"), "hsa_init failed"));
	EXPECT_EQ(NULL, first_with(checks, "name", "captured"));
}
