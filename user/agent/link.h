/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The agent's settings, and its messages to the recorder. */
#ifndef GPUTRACE_AGENT_LINK_H
#define GPUTRACE_AGENT_LINK_H

#include "agent.h"

struct settings {
	u32 flags;
	u32 ring_bytes;
	u64 smi_mask;
	char socket[64];
};

extern struct settings settings;

/* Fails unless gputrace launched this process or an ancestor. */
int link_read_settings(void);

/* Never waits. Returns the connection, for the caller to close. */
int link_send(struct agent_message message, const int *descriptors, int count);
/* Until the recorder answers or hangs up. */
int link_await(int connection, int milliseconds);

#endif
