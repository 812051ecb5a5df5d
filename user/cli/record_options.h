/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef GPUTRACE_CLI_RECORD_OPTIONS_H
#define GPUTRACE_CLI_RECORD_OPTIONS_H

#include "capture/capture.h"

struct record_options {
	struct capture_options capture;
	char **command;	    /* or NULL */
	const char *output; /* a pattern, or NULL */
	u64 keep;	    /* bytes, or 0 */
	bool only_on_fault;
	u64 duration_ns; /* or 0 */
	u64 save_timeout_ns;
};

/* argp ends the program on a usage error. */
void record_options_parse(struct record_options *options, int argc, char **argv);

#endif
