/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Finds the runtime among a process's libraries by what they export, and probes it. A library is
 * probed once, for all processes, so a child that loads it is covered from its first call.
 */
#ifndef GPUTRACE_CAPTURE_PROBES_H
#define GPUTRACE_CAPTURE_PROBES_H

#include "capture/bpf.h"
#include "capture/process.h"

struct probes *probes_new(struct bpf *bpf);
void probes_free(struct probes *probes);

/* Unless @settled, the process is known to be loading libraries. */
void probes_inspect(struct probes *probes, struct process *process, bool settled);
void probes_forget(struct probes *probes, struct process *process);
/* See libraries.h. */
void probes_drop_changed(struct probes *probes);
void probes_drop_idle(struct probes *probes);

/* Adds the timeline level's probes for one process, and takes them away. */
void probes_raise(struct probes *probes, struct process *process);
void probes_lower(struct probes *probes, struct process *process);

#endif
