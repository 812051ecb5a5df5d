// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What the uprobe half needs of the kernel. */
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <linux/capability.h>
#include <unistd.h>

#include "capture/process.h"
#include "capture/return_probes.h"
#include "capture/uprobe_multi.h"
#include "doctor/checks.h"

#define LOCKDOWN "/sys/kernel/security/lockdown"

static const struct feature {
	const char *name;
	bool (*works)(void);
	const char *with;
	const char *without;
	const char *cure;
} features[] = {
	{ "return probes", return_probes_are_safe, "safe to use",
	  "they can kill a process under seccomp, so allocations and waits will go unseen",
	  "update the kernel: Linux 6.14 has the fix, as do later releases of 6.12" },
	{ "bpf_find_vma", bpf_finds_vmas, "available",
	  "missing, so the host mapping at a fault is unknown if the process dies at once",
	  "boot Linux 5.17 or later" },
	{ "multi-uprobe links", uprobe_multi_works, "available",
	  "missing, so a recording takes seconds longer to end; no event is lost",
	  "boot Linux 6.12 or later" },
};

bool has_bpf_privileges(void)
{
	struct credentials self;

	/* CAP_BPF and CAP_PERFMON are not enough for uprobes, or for a module's BTF. */
	return !process_credentials(getpid(), &self) && self.capabilities & 1U << CAP_SYS_ADMIN;
}

/* In all that follows, @gap is the state of a check that rules BPF out. */
static const char *what_remains(enum check_state gap)
{
	return gap == CHECK_WARNING ?
		       "; the agent can still record a command that gputrace starts, but -p, --cgroup, --all and most of the driver's events need BPF" :
		       "";
}

static void check_privileges(struct report *report, enum check_state gap)
{
	if (has_bpf_privileges())
		report_add(report, "privileges", CHECK_OK, geteuid() ? "CAP_SYS_ADMIN" : "root");
	else if (geteuid())
		check_cure(report_add(report, "privileges", gap, "not root%s", what_remains(gap)),
			   "for BPF, and the checks that are skipped, run it with sudo");
	else
		check_cure(report_add(report, "privileges", gap, "root, without CAP_SYS_ADMIN%s",
				      what_remains(gap)),
			   "start the container in the privileged mode, or record from its host");
}

static void check_lockdown(struct report *report, enum check_state gap)
{
	g_autofree char *modes = NULL;

	if (!g_file_get_contents(LOCKDOWN, &modes, NULL, NULL))
		report_add(report, "lockdown", CHECK_SKIPPED, "cannot read " LOCKDOWN);
	else if (strstr(modes, "[confidentiality]"))
		check_cure(
			report_add(
				report, "lockdown", gap,
				"confidentiality, which forbids BPF to read the kernel's memory"),
			"boot with lockdown=integrity in place of lockdown=confidentiality, or turn Secure Boot off");
	else
		report_add(report, "lockdown", CHECK_OK,
			   strstr(modes, "[integrity]") ? "integrity, which allows tracing" :
							  "none");
}

static void check_btf(struct report *report, enum check_state gap)
{
	/* libbpf would complain on standard error. */
	libbpf_print_fn_t print = libbpf_set_print(NULL);
	struct btf *btf = btf__load_vmlinux_btf();

	libbpf_set_print(print);
	if (btf)
		report_add(report, "kernel BTF", CHECK_OK, "present");
	else
		check_cure(report_add(report, "kernel BTF", gap,
				      "cannot read /sys/kernel/btf/vmlinux"),
			   "mount sysfs, or boot a kernel built with CONFIG_DEBUG_INFO_BTF=y");
	btf__free(btf);
}

static bool has_gap(const struct report *report)
{
	for (u32 i = 0; i < report->checks->len; i++)
		if (((struct check *)report->checks->pdata[i])->cure)
			return true;
	return false;
}

/* The recorder words an error as "CAUSE: ERRNO; CURE", or as "CAUSE: CURE". */
static void add_complaint(struct report *report, const struct trial *trial, enum check_state gap)
{
	g_autofree char *reason = g_strconcat(g_strerror(-trial->error), "; ", NULL);
	const char *text = trial->complaint ?: g_strerror(-trial->error);
	const char *end = strstr(text, reason);
	bool follows = has_gap(report);
	struct check *check;

	end = end ? strchr(end, ';') : strstr(text, ": ");
	check = report_add(report, "BPF programs", gap, "%.*s%s",
			   (int)(end ? (size_t)(end - text) : strlen(text)), text,
			   has_bpf_privileges() ? what_remains(gap) : "");
	check_cure(check, "%s%s", follows ? "cure what is above first; beyond that, " : "",
		   end ? end + 2 : "-v shows more");
}

static bool is_feature(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(features); i++)
		if (g_str_equal(name, features[i].name))
			return true;
	return false;
}

static void check_programs(struct report *report, const struct trial *trial, enum check_state gap)
{
	if (!trial) {
		report_add(report, "BPF programs", CHECK_SKIPPED, NEEDS_SUDO);
		return;
	}
	if (trial->error) {
		add_complaint(report, trial, gap);
		return;
	}
	report_add(report, "BPF programs", CHECK_OK, "they load and attach");
	for (u32 i = 0; i < trial->probes->len; i++) {
		const struct trial_probe *probe = trial->probes->pdata[i];

		if (!probe->in_driver && !probe->attached && !is_feature(probe->name))
			check_cure(
				report_add(report, probe->name, CHECK_WARNING, "%s", probe->detail),
				"-v shows the kernel's reason; it may lack CONFIG_KPROBES");
	}
}

static void check_feature(struct report *report, const struct feature *feature,
			  const struct trial *trial)
{
	if (!trial || trial->error)
		report_add(report, feature->name, CHECK_SKIPPED, trial ? NEEDS_BPF : NEEDS_SUDO);
	else if (feature->works())
		report_add(report, feature->name, CHECK_OK, "%s", feature->with);
	else
		check_cure(report_add(report, feature->name, CHECK_WARNING, "%s", feature->without),
			   "%s", feature->cure);
}

void check_kernel(struct report *report, const struct trial *trial, bool agent_serves)
{
	enum check_state gap = agent_serves ? CHECK_WARNING : CHECK_FAILED;

	check_privileges(report, gap);
	check_lockdown(report, gap);
	check_btf(report, gap);
	check_programs(report, trial, gap);
	for (size_t i = 0; i < ARRAY_SIZE(features); i++)
		check_feature(report, &features[i], trial);
}
