/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The traces of a job on two hosts that use the same pids, one for each rank. Rank 0 of each host
 * has a driver job, rank 3 loses events, and rank 11 migrates memory and sees a GPU reset.
 */
#ifndef GPUTRACE_TESTS_SAMPLE_JOB_H
#define GPUTRACE_TESTS_SAMPLE_JOB_H

#include "lib/traces.h"

#define SAMPLE_RANKS	      12
#define SAMPLE_RANKS_PER_HOST 6
#define SAMPLE_FAULTING_RANK  10
#define SAMPLE_FAULT_ADDRESS  0x7f1004000000

/* Without its domain */
static inline const char *sample_host(int rank)
{
	return rank < SAMPLE_RANKS_PER_HOST ? "node2" : "node12";
}

static inline int sample_pid(int rank)
{
	return 41870 + rank % SAMPLE_RANKS_PER_HOST;
}

static inline int sample_kernels(int rank)
{
	return rank == SAMPLE_FAULTING_RANK ? 25 : 40;
}

/* Each host's wall clock may be wrong by @clock_error_ns, which is 0 if that is unknown. */
void write_sample_job(const char *directory, u64 clock_error_ns);

#endif
