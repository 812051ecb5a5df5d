/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Finds the agent's library, and makes the socket and the variables by which it finds us. */
#ifndef GPUTRACE_CAPTURE_AGENT_SETUP_H
#define GPUTRACE_CAPTURE_AGENT_SETUP_H

#include "capture/capture.h"

#define AGENT_FILE     "libgputrace-agent.so"
#define TOOLS_VARIABLE "HSA_TOOLS_LIB"

struct agent_setup {
	char *library;
	int listener;
	u32 ring_bytes;
	char **variables;
};

/* It is beside this program, or in ../lib/gputrace from there. NULL if not. */
char *agent_library_path(void);

/* On failure, says why. Close it either way. */
int agent_setup_open(struct agent_setup *setup, const struct capture_options *options,
		     u64 smi_mask);
void agent_setup_close(struct agent_setup *setup);

#endif
