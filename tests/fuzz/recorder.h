/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * A decoder with two GPUs and one process, whose records go on to a diagnosis as they do in
 * gputrace record. The process has nothing in /proc, and time stands still unless it is moved.
 */
#ifndef GPUTRACE_TESTS_FUZZ_RECORDER_H
#define GPUTRACE_TESTS_FUZZ_RECORDER_H

#include "capture/process.h"

/* Above any pid_max */
#define RECORDED_PID 5000000
#define FIRST_GPU    0xd28e
#define START_NS     NSEC_PER_SEC

/* What now_ns() gives */
extern u64 recorder_time;

/* @source is only its forget() and flush(), which are optional. */
struct process *recorder_start(struct source source, struct decoder_options options);
/* Ends the process with that wait status, and frees all. */
void recorder_finish(struct process *process, u32 status);

#endif
