/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The agent back end: serves the agents in the processes of a command that was launched. */
#ifndef GPUTRACE_CAPTURE_AGENTS_H
#define GPUTRACE_CAPTURE_AGENTS_H

#include "capture/capture.h"

struct agents;

/* With @beside_bpf, that tells the decoder of processes and of the driver. Says why if it fails. */
int agents_open(const struct capture_options *options, bool beside_bpf, struct agents **agents);
/* What makes a runtime load the agent */
char **agents_variables(const struct agents *agents);
struct source *agents_source(struct agents *agents);
void agents_start(struct agents *agents, struct decoder *decoder);

/* Sleeps, unless an agent calls. */
void agents_wait(struct agents *agents, int milliseconds);
/* Feeds the events that are there now. False if one that is being written held back the rest. */
bool agents_drain(struct agents *agents);
/* Call this after each drain. */
void agents_tend(struct agents *agents);
/* From now on, a process that ends for no known reason has died of that signal. */
void agents_expect_kill(struct agents *agents, int signal);

/* The agents then send no more. */
void agents_stop(struct agents *agents);
/* After the decoder. */
void agents_close(struct agents *agents);

#endif
