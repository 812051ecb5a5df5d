/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Options that several commands take. argp ends the program on a bad one. */
#ifndef GPUTRACE_CLI_OPTIONS_H
#define GPUTRACE_CLI_OPTIONS_H

#include <argp.h>
#include <sys/types.h>

#include "types.h"

u64 option_duration(struct argp_state *state, const char *text);
pid_t option_pid(struct argp_state *state, const char *text);
const char *option_job(struct argp_state *state, const char *text);

#endif
