/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The BPF back end: follows the targets, probes their runtimes, and hooks the driver. */
#ifndef GPUTRACE_CAPTURE_TRACER_H
#define GPUTRACE_CAPTURE_TRACER_H

#include "capture/capture.h"

struct tracer;

/* Without @uprobes, the runtime is left to another source. -EPERM if BPF is not permitted. */
int tracer_open(const struct capture_options *options, bool uprobes, struct tracer **tracer);
/* Gives the id of the cgroup at @path, or says why it will not do. */
int tracer_find_cgroup(const char *path, u64 *id);
struct source *tracer_source(struct tracer *tracer);
int tracer_start(struct tracer *tracer, struct decoder *decoder);
const struct hooks *tracer_hooks(const struct tracer *tracer);

/* Sleeps, unless an urgent event comes. */
void tracer_wait(struct tracer *tracer, int milliseconds);
/* Feeds the events that are there now. False if one that is being written held back the rest. */
bool tracer_drain(struct tracer *tracer);
/* Call this after each drain. */
void tracer_tend(struct tracer *tracer);
void tracer_raise(struct tracer *tracer, struct process *process, void *asker);
void tracer_release(struct tracer *tracer, void *asker);

/* In this order, and the decoder goes before the last. */
void tracer_stop(struct tracer *tracer);
void tracer_detach(struct tracer *tracer);
void tracer_close(struct tracer *tracer);

#endif
