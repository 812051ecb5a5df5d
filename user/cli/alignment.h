/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef GPUTRACE_CLI_ALIGNMENT_H
#define GPUTRACE_CLI_ALIGNMENT_H

#include <glib.h>

/*
 * Sorts surveyed traces by host and rank, and gives each its origin. The timeline's clock is that
 * of the host that booted first. Says how well they are aligned.
 */
void align_sources(GPtrArray *sources);

#endif
