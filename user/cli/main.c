// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <argp.h>
#include <glib.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

#include "cli/commands.h"
#include "export/version.h"
#include "util/log.h"

static const struct command {
	const char *name;
	int (*run)(int argc, char **argv);
	const char *summary;
} commands[] = {
	{ "record", cmd_record, "Write a trace of what processes ask of their GPUs" },
	{ "decode", cmd_decode, "Turn a trace into a timeline" },
	{ "explain", cmd_explain, "Diagnose faults and hangs from traces or logs" },
	{ "report", cmd_report, "Summarise traces in tables: kernels, copies, memory, ranks" },
	{ "code", cmd_code, "List the GPU code objects in a trace, or write them as files" },
	{ "doctor", cmd_doctor, "Say what works on this machine, and how to cure the rest" },
	{ "incidents", cmd_incidents, "List the faults and hangs that gputraced has saved" },
	{ "dump", cmd_dump, "Write a trace from the flight recorder of gputraced" },
	{ "top", cmd_top, "Show GPUs, processes and queues as gputraced sees them" },
};

struct invocation {
	const struct command *command;
	int first_argument;
};

static void print_version(FILE *out, struct argp_state *state)
{
	version_print(out, "gputrace");
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct invocation *invocation = state->input;

	if (key == ARGP_KEY_NO_ARGS)
		argp_state_help(state, stderr,
				ARGP_HELP_STD_HELP ^ ARGP_HELP_EXIT_OK ^ ARGP_HELP_EXIT_ERR);
	if (key != ARGP_KEY_ARG)
		return ARGP_ERR_UNKNOWN;

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(arg, commands[i].name))
			invocation->command = &commands[i];
	if (!invocation->command)
		argp_error(state, "'%s' is not a command", printable(arg));
	invocation->first_argument = state->next - 1;
	state->next = state->argc;
	return 0;
}

static char *list_commands(int key, const char *text, void *input)
{
	GString *help;

	if (key != ARGP_KEY_HELP_POST_DOC)
		return (char *)text;
	help = g_string_new("Commands:\n");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		g_string_append_printf(help, "  %-11s%s\n", commands[i].name, commands[i].summary);
	g_string_append_printf(help, "\n%s", text);
	return g_string_free(help, false);
}

static const struct argp argp = {
	.parser = parse_option,
	.args_doc = "COMMAND [ARGUMENT...]",
	.doc = "Trace AMD GPU programs, with no change to them.\v"
	       "'gputrace COMMAND --help' describes a command.",
	.help_filter = list_commands,
};

static void die_of(int number)
{
	sigset_t only;

	/* Our core would replace the one that the command left. */
	prctl(PR_SET_DUMPABLE, 0);
	signal(number, SIG_DFL);
	sigemptyset(&only);
	sigaddset(&only, number);
	sigprocmask(SIG_UNBLOCK, &only, NULL);
	raise(number);
}

int main(int argc, char **argv)
{
	struct invocation invocation = { 0 };
	char name[32];
	int status;

	argp_err_exit_status = STATUS_USAGE;
	argp_program_version_hook = print_version;
	if (argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &invocation) || !invocation.command)
		return STATUS_USAGE;

	argc -= invocation.first_argument;
	argv += invocation.first_argument;
	snprintf(name, sizeof(name), "gputrace %s", invocation.command->name);
	argv[0] = name;
	status = invocation.command->run(argc, argv);
	if (status < STATUS_SIGNAL)
		return status;
	die_of(status - STATUS_SIGNAL);
	return 128 + status - STATUS_SIGNAL;
}
