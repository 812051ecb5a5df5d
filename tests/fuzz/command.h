/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Running a command of gputrace inside the fuzzer. */
#ifndef GPUTRACE_TESTS_FUZZ_COMMAND_H
#define GPUTRACE_TESTS_FUZZ_COMMAND_H

#include "cli/commands.h"
#include "fuzz/fuzz.h"

/* What a command promises of its standard output */
enum output {
	OUTPUT_ANY,
	OUTPUT_TEXT,
	OUTPUT_JSON,
	OUTPUT_JSON_LINES,
};

struct command {
	int (*run)(int argc, char **argv);
	const char *line; /* in which DIRECTORY stands for a scratch one */
	enum output output;
};

/* Gives it @files as its last arguments, checks its output, and returns its status. */
int run_command(const struct command *command, const int *files, u32 count);

#endif
