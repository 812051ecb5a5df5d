/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Records processes with BPF, the agent or both. Every function here that fails has said why. */
#ifndef GPUTRACE_CAPTURE_CAPTURE_H
#define GPUTRACE_CAPTURE_CAPTURE_H

#include "capture/decoder.h"
#include "capture/launch.h"

enum backend {
	BACKEND_AUTO,
	BACKEND_BPF,
	BACKEND_AGENT,
};

struct capture_options {
	GArray *pids; /* of pid_t */
	const struct launch
		*launch;    /* if the one pid is our child, which has not yet called exec */
	const char *cgroup; /* a directory, or NULL */
	bool all;	    /* every process on the node */
	u32 ring_bytes;
	enum level level;
	enum stack_choice stacks;
	u64 hang_timeout_ns;
	enum backend backend;
	bool gpu_time;
	const char *replace_code; /* a directory, or NULL */
	/* It runs for months, so it keeps nothing for its end, and lets the driver come and go. */
	bool resident;
	/* Optional: hears of the AQL packets that a GPU has taken since the last poll. */
	void (*count_packets)(void *context, u32 gpu, u64 packets);
	void *context;
};

struct capture_status {
	struct decoder_totals totals;
	bool has_targets;
	bool has_gpu_targets;
	bool owes_stacks; /* that a snapshot needs */
	bool by_agent;
};

#define NO_HELPER "cannot start a helper process: %s; check ulimit -u"

struct capture;
struct hooks;

/* Does all that can fail for want of a target, a privilege or a kernel feature. */
int capture_open(const struct capture_options *options, struct capture **capture);
/* What the command must add to its environment, or NULL. */
char **capture_variables(const struct capture *capture);
/* Returns when the probes are in place. */
int capture_start(struct capture *capture, struct trace_writer *writer);
/* Sleeps for a few milliseconds at most, then records what has happened. */
void capture_step(struct capture *capture);
struct capture_status capture_status(struct capture *capture);
/* For a look at the processes between two steps */
struct decoder *capture_decoder(const struct capture *capture);
/* With BPF, records a process at the timeline level until each @asker has released it. */
void capture_raise(struct capture *capture, struct process *process, void *asker);
void capture_release(struct capture *capture, void *asker);
/* The stacks of that process are wanted soon. */
void capture_hurry(struct capture *capture, struct process *process);
bool capture_owes_stacks(const struct capture *capture, u32 process);
/* NULL until the start */
const struct hooks *capture_hooks(const struct capture *capture);
/* Takes a snapshot of every process, because of that signal. */
void capture_snapshot(struct capture *capture, int signal);
/* Records the last events, and returns the time at which the trace ends. */
u64 capture_stop(struct capture *capture);
/* These then add what was held back: stacks, and then names and code. */
void capture_await_stacks(struct capture *capture);
void capture_finish(struct capture *capture);
void capture_close(struct capture *capture);

#endif
