/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the tests and benchmarks that load BPF share. */
#ifndef GPUTRACE_TESTS_LIB_GUEST_H
#define GPUTRACE_TESTS_LIB_GUEST_H

#include "lib/run.h"

/* Only in the guest, or where somebody asked for HARDWARE=1. */
bool may_load_bpf(void);
bool on_hardware(void);
/* With BACKEND=agent, steps run without privileges. */
bool by_agent(void);

/* Runs bash commands that can use the functions in tests/lib/steps.sh, and stop at an error. */
__printf(1, 2) struct result steps(const char *format, ...);
/* The same, with the emulator's @options, logging to gpu.log. */
__printf(2, 3) struct result steps_on_gpu(const char *options, const char *format, ...);

/*
 * How many dispatches have another thread than app.out says. The workloads make each thread's
 * grids one work-item higher than the last thread's.
 */
u32 count_misattributed(GPtrArray *decoded);

/* The SHA-256 of the code that @trace holds, which must be of one image. Empty if it has none. */
const char *stored_image_hash(const char *trace);

#endif
