// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "capture/agents.h"
#include "capture/ring.h"
#include "capture/symboliser.h"
#include "capture/tracer.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/proc.h"

#define IDLE_PERIOD_NS (20 * NSEC_PER_MSEC)
/* A recorder that waits for a CPU samples late, and holds a launched process up. */
#define NICENESS	     (-10)
#define FINAL_DRAIN_ATTEMPTS 1000

/* With both, BPF follows the processes and the driver, and the agent the runtime. */
struct capture {
	struct capture_options options;
	struct worker *worker;
	struct worker *stack_worker;
	struct tracer *tracer;
	struct agents *agents;
	struct decoder *decoder;
	bool fed; /* in the last step */
};

static int check_pid(pid_t pid)
{
	g_autofree char *status = proc_read(pid, "status");
	pid_t tgid;

	/* hidepid conceals a process that kill() admits to. */
	if (!status && kill(pid, 0) && errno == EPERM)
		return 0;
	if (sscanf(proc_status_field(status, "Tgid"), "%d", &tgid) != 1)
		return log_error(-ESRCH,
				 "no such process: pid %d; find the right one with pgrep or ps",
				 pid);
	if (tgid != pid)
		return log_error(-ESRCH, "%d is a thread: give its process, -p %d", pid, tgid);
	return 0;
}

static void make_room(void)
{
	struct rlimit files;

	/* Each library takes some 150 descriptors, and each process a few. */
	if (!getrlimit(RLIMIT_NOFILE, &files)) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
	setpriority(PRIO_PROCESS, 0, NICENESS);
}

/* Returns 0 without a tracer if BPF is not permitted. */
static int try_tracer(struct capture *capture, bool uprobes)
{
	g_autofree char *complaint = NULL;
	struct credentials self;
	int err;

	if (process_credentials(getpid(), &self) || !(self.capabilities & 1U << CAP_SYS_ADMIN))
		return 0;
	log_divert(&complaint);
	err = tracer_open(&capture->options, uprobes, &capture->tracer);
	log_divert(NULL);
	return !err || err == -EPERM ? 0 : log_error(err, "%s", complaint);
}

static int open_sources(struct capture *capture)
{
	const struct capture_options *options = &capture->options;
	bool needs_agent = options->gpu_time || options->replace_code;
	int err = 0;

	if (!options->launch || options->backend == BACKEND_BPF)
		return tracer_open(options, true, &capture->tracer);
	if (options->backend == BACKEND_AUTO)
		err = try_tracer(capture, !needs_agent);
	if (err || (capture->tracer && !needs_agent))
		return err;
	if (!capture->tracer && options->backend == BACKEND_AUTO)
		log_info("BPF is not permitted, so the agent records from inside the process");
	return agents_open(options, capture->tracer, &capture->agents);
}

int capture_open(const struct capture_options *options, struct capture **opened)
{
	struct capture *capture;
	int err = 0;

	for (u32 i = 0; !err && i < options->pids->len; i++)
		err = check_pid(g_array_index(options->pids, pid_t, i));
	if (err)
		return err;

	capture = g_new0(struct capture, 1);
	capture->options = *options;
	/* First, so that its long jobs do not get our priority. */
	err = options->stacks == STACKS_NONE ? 0 : worker_start(&capture->stack_worker);
	make_room();
	err = err ?: worker_start(&capture->worker);
	err = err ? log_error(err, NO_HELPER, g_strerror(-err)) : open_sources(capture);
	if (err)
		capture_close(capture);
	else
		*opened = capture;
	return err;
}

char **capture_variables(const struct capture *capture)
{
	return capture->agents ? agents_variables(capture->agents) : NULL;
}

static bool drain(struct capture *capture)
{
	struct decoder *decoder = capture->decoder;
	bool complete = true;
	u64 time;

	decoder_sample(decoder);
	time = now_ns();
	if (capture->tracer)
		complete = tracer_drain(capture->tracer);
	if (capture->agents)
		complete &= agents_drain(capture->agents);
	if (complete)
		decoder_advance(decoder, time);
	else
		trace_writer_advance(decoder->writer, decoder->watermark);
	return complete;
}

int capture_start(struct capture *capture, struct trace_writer *writer)
{
	const struct capture_options *options = &capture->options;
	const struct decoder_options decoding = {
		.backend = capture->agents ? "agent" : "bpf",
		.level = options->level,
		.hang_timeout_ns = options->hang_timeout_ns,
		.whole_node = options->all,
		.resident = options->resident,
		.count_packets = options->count_packets,
		.context = options->context,
		.worker = capture->worker,
		.stack_worker = capture->stack_worker,
	};

	capture->decoder = decoder_new(capture->agents ? agents_source(capture->agents) :
							 tracer_source(capture->tracer),
				       writer, &decoding);
	if (capture->agents)
		agents_start(capture->agents, capture->decoder);
	return capture->tracer ? tracer_start(capture->tracer, capture->decoder) : 0;
}

static void await_events(struct capture *capture, int milliseconds)
{
	if (capture->agents)
		agents_wait(capture->agents, milliseconds);
	else
		tracer_wait(capture->tracer, milliseconds);
}

static u64 step_ns(const struct capture *capture)
{
	const struct decoder *decoder = capture->decoder;

	if (decoder->timeline_processes)
		return SAMPLE_PERIOD_NS;
	/* The next step comes early if the last had something to do. */
	return capture->options.resident && !capture->fed ? RING_POLL_PERIOD_NS : IDLE_PERIOD_NS;
}

void capture_step(struct capture *capture)
{
	u64 events = capture->decoder->totals.events;

	await_events(capture, step_ns(capture) / NSEC_PER_MSEC);
	drain(capture);
	capture->fed = capture->decoder->totals.events != events;
	if (capture->tracer)
		tracer_tend(capture->tracer);
	if (capture->agents)
		agents_tend(capture->agents);
}

struct capture_status capture_status(struct capture *capture)
{
	struct decoder *decoder = capture->decoder;

	return (struct capture_status){ decoder->totals, g_hash_table_size(decoder->processes),
					decoder->gpu_processes.length, decoder_owes_stacks(decoder),
					capture->agents };
}

struct decoder *capture_decoder(const struct capture *capture)
{
	return capture->decoder;
}

void capture_raise(struct capture *capture, struct process *process, void *asker)
{
	tracer_raise(capture->tracer, process, asker);
}

void capture_release(struct capture *capture, void *asker)
{
	tracer_release(capture->tracer, asker);
}

void capture_hurry(struct capture *capture, struct process *process)
{
	if (capture->decoder->symboliser)
		symboliser_hurry(capture->decoder->symboliser, process);
}

bool capture_owes_stacks(const struct capture *capture, u32 process)
{
	return capture->decoder->symboliser &&
	       symboliser_hurries_for(capture->decoder->symboliser, process);
}

const struct hooks *capture_hooks(const struct capture *capture)
{
	return tracer_hooks(capture->tracer);
}

void capture_snapshot(struct capture *capture, int signal)
{
	if (capture->agents && signal != SIGUSR1)
		agents_expect_kill(capture->agents, signal);
	drain(capture);
	decoder_snapshot(capture->decoder, signal);
}

u64 capture_stop(struct capture *capture)
{
	for (int i = 0; i < FINAL_DRAIN_ATTEMPTS && !drain(capture); i++)
		await_events(capture, 1);
	if (capture->tracer)
		tracer_stop(capture->tracer);
	if (capture->agents)
		agents_stop(capture->agents);
	decoder_stop(capture->decoder);
	return now_ns();
}

void capture_await_stacks(struct capture *capture)
{
	if (capture->decoder->symboliser)
		symboliser_await_urgent(capture->decoder->symboliser);
}

void capture_finish(struct capture *capture)
{
	decoder_finish(capture->decoder);
}

void capture_close(struct capture *capture)
{
	if (capture->tracer)
		tracer_detach(capture->tracer);
	if (capture->decoder)
		decoder_free(capture->decoder);
	if (capture->agents)
		agents_close(capture->agents);
	if (capture->tracer)
		tracer_close(capture->tracer);
	worker_stop(capture->worker);
	worker_stop(capture->stack_worker);
	g_free(capture);
}
