/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The things that go wrong, each of which gets a snapshot. */
#ifndef GPUTRACE_CAPTURE_FAILURE_H
#define GPUTRACE_CAPTURE_FAILURE_H

#include "capture/process.h"

void failure_fault_seen(struct process *process, struct thread *thread,
			const struct fault_event *fault, u64 time);
void failure_queue_error_seen(struct process *process, struct thread *thread,
			      const struct queue_error_event *error, u64 time);
void failure_kill_seen(struct process *process, struct thread *thread, const struct event *event,
		       u64 time);

/* Watches the rings for a hang. */
void failure_poll(struct process *process);
/* The recorder got @signal. */
void failure_look(struct process *process, int signal);
/*
 * For a source that cannot act when a process is killed. If a ring is stalled, gives @reader the
 * glimpses that failure_kill_seen() would want.
 */
bool failure_rehearse(struct process *process, struct thread *reader);

#endif
