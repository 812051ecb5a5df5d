// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Runs the workload under `gputrace record`, as a user would. The files are only in memory. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "doctor/checks.h"
#include "doctor/workload.h"
#include "util/proc.h"

/* It needs no search, and no access to our directory. The recorder's child has the same one. */
#define SELF	       "/proc/self/exe"
#define RECORD_SECONDS (WORKLOAD_SECONDS + 90)
#define ERROR_START    "gputrace: error: "

struct files {
	int trace;
	int messages;
};

static void prepare_child(void *context)
{
	const struct files *files = context;

	dup2(files->messages, STDOUT_FILENO);
	dup2(files->messages, STDERR_FILENO);
	fcntl(files->trace, F_SETFD, 0);
	/* This outlasts the exec, and the recorder leaves it alone. */
	alarm(RECORD_SECONDS);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
}

/* Returns a wait status. */
static int record_workload(struct files *files, const char *runtime, bool by_agent)
{
	g_autofree char *output = proc_fd_path(files->trace);
	g_autofree char *workload = g_strconcat("--" WORKLOAD_OPTION "=", runtime, NULL);
	const char *backend = by_agent ? "--backend=agent" : "--backend=bpf";
	const char *argv[] = { SELF, "record", backend,	 "-vo",	   output,
			       "--", SELF,     "doctor", workload, NULL };
	int status;

	if (!g_spawn_sync(NULL, (char **)argv, NULL, G_SPAWN_DEFAULT, prepare_child, files, NULL,
			  NULL, &status, NULL))
		return -ECHILD;
	return status;
}

static char *read_messages(int fd)
{
	g_autofree char *path = proc_fd_path(fd);
	char *text;

	return g_file_get_contents(path, &text, NULL, NULL) ? text : g_strdup("");
}

static char *cause_of_failure(const char *messages, int status)
{
	const char *error = strstr(messages, ERROR_START);

	if (error) {
		error += strlen(ERROR_START);
		return g_strndup(error, strcspn(error, "\n"));
	}
	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
		return g_strdup("the recording did not end in time");
	if (WIFSIGNALED(status))
		return g_strdup_printf("it died of a signal, %s", g_strsignal(WTERMSIG(status)));
	return g_strdup_printf("it ended with status %d", WEXITSTATUS(status));
}

static void pass_on(const char *messages)
{
	g_auto(GStrv) lines = g_strsplit(messages, "\n", -1);

	for (char **line = lines; *line; line++)
		if (**line)
			log_debug("self-test: %s", *line);
}

static void run_and_judge(struct report *report, struct files *files, const char *runtime,
			  bool by_agent)
{
	g_autofree char *messages = NULL, *cause = NULL;
	int status = record_workload(files, runtime, by_agent);

	if (status < 0) {
		check_cure(
			report_add(report, "self-test", CHECK_FAILED, "cannot start the recorder"),
			"check ulimit -u");
		return;
	}
	messages = read_messages(files->messages);
	pass_on(messages);
	if (!status) {
		report_add(report, "self-test", CHECK_OK, "the workload ran on %s, under %s",
			   runtime, by_agent ? "the agent" : "BPF");
		check_workload_trace(report, files->trace);
		return;
	}
	cause = cause_of_failure(messages, status);
	check_cure(
		report_add(report, "self-test", CHECK_FAILED,
			   "the workload did not finish on %s: %s", runtime, cause),
		"cure any warning about GPUs above, and see that rocminfo runs without gputrace; ROCM_PATH chooses another runtime, and -v shows all messages");
}

void check_self_test(struct report *report, const char *runtime, bool by_agent)
{
	struct files files;

	if (!runtime) {
		check_cure(report_add(report, "self-test", CHECK_FAILED,
				      "no installed runtime can be probed"),
			   CURE_RUNTIME);
		return;
	}
	files.trace = memfd_create("gputrace-trace", MFD_CLOEXEC);
	files.messages = memfd_create("gputrace-messages", MFD_CLOEXEC);
	if (files.trace < 0 || files.messages < 0)
		check_cure(report_add(report, "self-test", CHECK_FAILED,
				      "cannot make a file in memory: %s", g_strerror(errno)),
			   "check ulimit -n");
	else
		run_and_judge(report, &files, runtime, by_agent);
	close(files.trace);
	close(files.messages);
}
