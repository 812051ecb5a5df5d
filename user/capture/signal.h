/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * When operations finish, from their completion signals. A signal is read on a timer, and also by
 * the probes whenever it is waited for, reused or destroyed, so that no time stamp is overwritten
 * unseen.
 */
#ifndef GPUTRACE_CAPTURE_SIGNAL_H
#define GPUTRACE_CAPTURE_SIGNAL_H

#include "capture/process.h"

/* A packet or a copy. It has finished when all its signals have. */
struct operation {
	u64 id;
	u32 gpu; /* whose clock stamps it; 0 if the stamps are not to be used */
	bool is_copy;
	/* Private */
	u32 references;
	u32 unfinished;
};

struct signals *signals_new(void);
void signals_free(struct signals *signals);

struct operation *operation_new(struct decoder *decoder, u32 gpu, bool is_copy);
void operation_put(struct operation *operation);

/* @state is the signal as it was before @operation could start. */
void signal_watch(struct process *process, u64 handle, const struct hsa_shared_signal *state,
		  struct operation *operation);
/* @reused says that another operation is about to use it. */
void signal_observed(struct process *process, u64 handle, const struct hsa_shared_signal *state,
		     u64 time, bool reused);
void signal_destroyed(struct process *process, u64 handle);

/* Reads them all now, while the process waits. */
void signals_settle(struct process *process);
void signals_sample(struct process *process);
void signals_commit_samples(struct process *process);

#endif
