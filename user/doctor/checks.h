/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The parts of the examination. Each adds its checks to the report. */
#ifndef GPUTRACE_DOCTOR_CHECKS_H
#define GPUTRACE_DOCTOR_CHECKS_H

#include "doctor/report.h"
#include "doctor/trial.h"
#include "symbols/worker.h"

/* Why a check was skipped */
#define NEEDS_BPF  "needs the BPF programs"
#define NEEDS_SUDO "needs sudo"

#define CURE_RUNTIME \
	"install ROCm, or say where it is, after any sudo: ROCM_PATH=DIRECTORY gputrace doctor"

bool has_bpf_privileges(void);
/*
 * In these two, @trial is NULL if we may not try BPF. With @agent_serves, what rules BPF out is
 * only a warning.
 */
void check_kernel(struct report *report, const struct trial *trial, bool agent_serves);
void check_driver(struct report *report, const struct trial *trial);
/* The last part of that, for a driver that is loaded */
void check_hooks(struct report *report, const struct trial *trial);

/* @library is NULL if it was not found. */
void check_agent(struct report *report, const char *library, bool essential);

/* @user is the one who ran sudo, or else ourselves. */
void check_gpus(struct report *report, struct worker *worker, const struct credentials *user);
/* Returns the path of the runtime that the self-test should load, for g_free(), or NULL. */
char *check_runtimes(struct report *report, struct worker *worker, const struct credentials *user);

/* Records the workload on @runtime, and judges the trace. */
void check_self_test(struct report *report, const char *runtime, bool by_agent);
/* The judging alone */
void check_workload_trace(struct report *report, int trace);

#endif
