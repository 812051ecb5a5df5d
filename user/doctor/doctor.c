// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "capture/agent_setup.h"
#include "capture/process.h"
#include "doctor/checks.h"
#include "doctor/doctor.h"
#include "util/invoker.h"

static int read_own_credentials(void *user)
{
	return process_credentials(syscall(SYS_gettid), user);
}

/* Returns whether `record -- COMMAND` would choose the agent. */
static bool check_back_ends(struct report *report)
{
	g_autofree char *library = agent_library_path();
	bool privileged = has_bpf_privileges();
	struct trial *trial = privileged || !geteuid() ? trial_run() : NULL;
	bool by_agent = !privileged || trial->error == -EPERM;

	check_kernel(report, trial, by_agent && library);
	check_agent(report, library, by_agent);
	check_driver(report, trial);
	trial_free(trial);
	return by_agent;
}

static void try_self_test(struct report *report, const char *runtime, bool by_agent)
{
	if (report_has_failure(report))
		report_add(report, "self-test", CHECK_SKIPPED, "recording cannot work yet");
	else
		check_self_test(report, runtime, by_agent);
}

int doctor_examine(struct report *report, bool self_test)
{
	g_autofree char *runtime = NULL;
	struct credentials user;
	struct worker *worker;
	bool by_agent;
	int err = invoker_do(read_own_credentials, &user);

	if (err)
		return log_error(
			err,
			"cannot act as the user who ran it: %s; mount /proc, or unset SUDO_UID to stay root",
			g_strerror(-err));
	err = worker_start(&worker);
	if (err)
		return log_error(err, "cannot start a helper process: %s; check ulimit -u",
				 g_strerror(-err));

	by_agent = check_back_ends(report);
	check_gpus(report, worker, &user);
	runtime = check_runtimes(report, worker, &user);
	worker_stop(worker);
	if (self_test)
		try_self_test(report, runtime, by_agent);
	return 0;
}
