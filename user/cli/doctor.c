// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <argp.h>
#include <errno.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/commands.h"
#include "doctor/doctor.h"
#include "doctor/workload.h"

enum {
	OPTION_JSON = 256,
	OPTION_SELF_TEST,
	OPTION_WORKLOAD,
};

struct doctor_options {
	bool json;
	bool self_test;
	const char *workload_runtime;
};

static const struct argp_option option_table[] = {
	{ "self-test", OPTION_SELF_TEST, NULL, 0,
	  "Also record a small workload on the first GPU, and confirm that it was captured", 0 },
	{ "json", OPTION_JSON, NULL, 0, "Write the checks as JSON", 0 },
	{ "verbose", 'v', NULL, 0, "List every hook, GPU and call, and say why a probe fails", 0 },
	{ WORKLOAD_OPTION, OPTION_WORKLOAD, "RUNTIME", OPTION_HIDDEN, NULL, 0 },
	{ 0 },
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct doctor_options *options = state->input;

	switch (key) {
	case OPTION_JSON:
		options->json = true;
		return 0;
	case OPTION_SELF_TEST:
		options->self_test = true;
		return 0;
	case OPTION_WORKLOAD:
		options->workload_runtime = arg;
		return 0;
	case 'v':
		log_verbose = true;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	.options = option_table,
	.parser = parse_option,
	.doc = "Say what works on this machine, what does not, and the cure. Some checks need root.\v"
	       "Examples:\n"
	       "  gputrace doctor --self-test\n"
	       "  sudo gputrace doctor --self-test\n"
	       "  sudo ROCM_PATH=/opt/rocm-6.3.0 gputrace doctor --self-test\n"
	       "\n"
	       "The exit status is 1 if recording cannot work, or if the self-test fails.",
};

static u32 terminal_columns(void)
{
	struct winsize window;

	return ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) ? 0 : window.ws_col;
}

static int print(const struct report *report, bool json)
{
	g_autofree char *text =
		json ? report_json(report) : report_text(report, terminal_columns());

	if (fputs(text, stdout) < 0 || fflush(stdout))
		return log_error(-errno, "cannot write to standard output: %s; send it elsewhere",
				 g_strerror(errno));
	return 0;
}

int cmd_doctor(int argc, char **argv)
{
	struct doctor_options options = { 0 };
	struct report report;
	bool failed;

	if (argp_parse(&argp, argc, argv, 0, NULL, &options))
		return STATUS_USAGE;
	if (options.workload_runtime)
		return workload_run(options.workload_runtime) ? STATUS_FAILURE : STATUS_SUCCESS;

	/* If it was ignored, our children's results would be lost. */
	signal(SIGCHLD, SIG_DFL);
	report_init(&report, options.json || log_verbose);
	failed = doctor_examine(&report, options.self_test) || print(&report, options.json) ||
		 report_has_failure(&report);
	report_clear(&report);
	return failed ? STATUS_FAILURE : STATUS_SUCCESS;
}
