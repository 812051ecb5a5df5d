/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* --replace-code: the files of a directory, each named after the code object that it replaces. */
#ifndef GPUTRACE_CAPTURE_REPLACEMENTS_H
#define GPUTRACE_CAPTURE_REPLACEMENTS_H

#include "agent.h"
#include "capture/process.h"

struct replacements;

/* Says why if it fails. */
int replacements_open(const char *directory, struct replacements **replacements);
void replacements_close(struct replacements *replacements);

/* Answers an agent's @question on @socket, and tells the user. */
void replacements_answer(struct replacements *replacements, struct process *process,
			 const struct agent_message *question, int socket);
void replacements_warn_of_unused(const struct replacements *replacements);

#endif
