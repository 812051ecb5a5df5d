/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Unwinds stacks in batches, on a thread of its own, so that draining never waits for DWARF. */
#ifndef GPUTRACE_CAPTURE_SYMBOLISER_H
#define GPUTRACE_CAPTURE_SYMBOLISER_H

#include "capture/process.h"
#include "symbols/unwind.h"

struct symboliser *symboliser_new(struct decoder *decoder, struct worker *worker);
void symboliser_free(struct symboliser *symboliser);

/* Takes over @sample, even if there is no room for it. @code is the process's mappings of code. */
bool symboliser_add(struct symboliser *symboliser, struct process *process, GArray *code,
		    struct stack_sample *sample);

/* Writes the stacks that are done, and starts on more when it is time. */
void symboliser_tend(struct symboliser *symboliser);
/* A diagnosis is waiting for what it has of @process, so that goes first. */
void symboliser_hurry(struct symboliser *symboliser, struct process *process);
bool symboliser_is_hurrying(const struct symboliser *symboliser);
bool symboliser_hurries_for(const struct symboliser *symboliser, u32 process);
void symboliser_await_urgent(struct symboliser *symboliser);
/* Gives the rest a few seconds, and counts what is left as lost. */
void symboliser_finish(struct symboliser *symboliser);

#endif
