/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Finds the command's processes whose runtime has started without the agent, and says why. */
#ifndef GPUTRACE_CAPTURE_STRAYS_H
#define GPUTRACE_CAPTURE_STRAYS_H

#include "capture/agent_setup.h"

struct strays *strays_new(u32 command, const struct agent_setup *setup);
void strays_free(struct strays *strays);

/* Call this often. @residents has the pids that do have an agent. */
void strays_look(struct strays *strays, struct decoder *decoder, GHashTable *residents);

#endif
