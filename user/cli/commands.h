/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef GPUTRACE_CLI_COMMANDS_H
#define GPUTRACE_CLI_COMMANDS_H

enum exit_status {
	STATUS_SUCCESS = 0,
	STATUS_FAILURE = 1,
	STATUS_USAGE = 2,
	STATUS_DAMAGED = 3,
	/* Plus a signal's number: main dies of that signal. */
	STATUS_SIGNAL = 256,
};

/* Each returns the program's exit status. argv[0] is "gputrace COMMAND". */
int cmd_record(int argc, char **argv);
int cmd_decode(int argc, char **argv);
int cmd_explain(int argc, char **argv);
int cmd_report(int argc, char **argv);
int cmd_code(int argc, char **argv);
int cmd_doctor(int argc, char **argv);
int cmd_incidents(int argc, char **argv);
int cmd_dump(int argc, char **argv);
int cmd_top(int argc, char **argv);

#endif
