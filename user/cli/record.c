// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "capture/launch.h"
#include "cli/commands.h"
#include "cli/record_options.h"
#include "cli/record_watch.h"
#include "trace/destination.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/proc.h"

#define STATUS_PERIOD_NS (250 * NSEC_PER_MSEC)
/* How long a command that was told to stop, or a child that it left behind, is still watched. */
#define GRACE_NS NSEC_PER_SEC

struct recording {
	struct record_options options;
	struct launch launch;
	struct capture *capture;
	struct trace_writer *writer;
	struct watch watch;
	struct destination output;
	sigset_t signals;
	u64 started;
	u64 deadline;
	u64 command_seen;
	u64 ended;
	bool had_targets;
	bool told_of_output;
	atomic_bool finished; /* by the thread that ends the trace */
};

/* Blocked, so that every thread inherits that, and no system call is interrupted. */
static void take_signals(struct recording *recording)
{
	static const int taken[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2 };
	struct sigaction inherited;

	sigemptyset(&recording->signals);
	for (size_t i = 0; i < ARRAY_SIZE(taken); i++)
		/* Under nohup, a hang-up is not for us. */
		if (taken[i] != SIGHUP ||
		    (!sigaction(SIGHUP, NULL, &inherited) && inherited.sa_handler != SIG_IGN))
			sigaddset(&recording->signals, taken[i]);
	sigprocmask(SIG_BLOCK, &recording->signals, NULL);
	signal(SIGCHLD, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

static bool survives(pid_t pid, int number)
{
	g_autofree char *status = proc_read(pid, "status");

	return (g_ascii_strtoull(proc_status_field(status, "SigCgt"), NULL, 16) |
		g_ascii_strtoull(proc_status_field(status, "SigBlk"), NULL, 16)) >>
		       (number - 1) &
	       1;
}

static void pass_on(struct recording *recording, const siginfo_t *info)
{
	/* The terminal tells the command itself, but of a hang-up it tells only the leader. */
	bool told =
		info->si_code == SI_KERNEL && (info->si_signo != SIGHUP || getsid(0) != getpid());

	if (!recording->options.command || recording->launch.ended || told)
		return;
	/* Asking for a snapshot must not end the job. */
	if (info->si_signo != SIGUSR1 || survives(recording->launch.pid, SIGUSR1))
		kill(recording->launch.pid, info->si_signo);
}

/* The headline comes at once, and the rest when its stacks have been symbolised. */
static void tell_of_incidents(struct recording *recording, bool owes_stacks)
{
	struct watch *watch = &recording->watch;

	if (watch_announce(watch))
		trace_writer_save(recording->writer);
	if (owes_stacks || watch->explained == watch->announced)
		return;
	watch_explain(watch, destination_path(&recording->output));
	if (watch_has_incident(watch))
		trace_writer_save(recording->writer);
}

/* Returns whether one came that ends the recording. Launchers use the others for checkpoints. */
static bool heed_signal(struct recording *recording)
{
	siginfo_t info;

	if (sigtimedwait(&recording->signals, &info, &(struct timespec){ 0 }) < 0)
		return false;
	if (info.si_signo == SIGUSR1 || info.si_signo == SIGTERM || info.si_signo == SIGINT)
		capture_snapshot(recording->capture, info.si_signo);
	pass_on(recording, &info);
	if (info.si_signo == SIGUSR1 && !watch_has_incident(&recording->watch))
		log_info("took a snapshot: no queue is stalled");
	else if (info.si_signo == SIGUSR1 &&
		 recording->watch.announced == casebook_count(recording->watch.casebook))
		log_info("took a snapshot: nothing is new since the last report");
	return info.si_signo != SIGUSR1 && info.si_signo != SIGUSR2;
}

static bool targets_ended(struct recording *recording, const struct capture_status *status, u64 now)
{
	recording->had_targets |= status->has_targets;
	if (!recording->options.command)
		return !status->has_targets && !recording->options.capture.all &&
		       (recording->had_targets || !recording->options.capture.cgroup);
	if (!launch_poll(&recording->launch, false)) {
		recording->command_seen = now;
		return false;
	}
	/* A daemon that it left behind must not keep us, unless that uses a GPU. */
	return !status->has_targets ||
	       (!status->has_gpu_targets && now - recording->command_seen > GRACE_NS);
}

static void show_status(struct recording *recording, const struct decoder_totals *totals, u64 now)
{
	g_autofree char *size = g_format_size(trace_writer_totals(recording->writer).bytes);

	log_status(
		"%llu s: %llu dispatches, %llu copies, %llu faults, %llu lost, %s. Ctrl-C stops.",
		(now - recording->started) / NSEC_PER_SEC, totals->dispatches, totals->copies,
		totals->faults, totals->lost, size);
}

/* A command's fault is still worth explaining. */
static bool output_stops_us(struct recording *recording)
{
	int err = trace_writer_error(recording->writer);

	if (err && recording->options.command && !recording->told_of_output)
		log_warning("cannot write %s: %s; still watching for faults",
			    destination_path(&recording->output), g_strerror(-err));
	recording->told_of_output = err;
	return err && !recording->options.command;
}

static void record_until_done(struct recording *recording)
{
	u64 shown = 0, now = recording->started = recording->command_seen = now_ns();

	recording->deadline =
		recording->options.duration_ns ? now + recording->options.duration_ns : ~0ULL;
	while (now < recording->deadline && !output_stops_us(recording)) {
		struct capture_status status = capture_status(recording->capture);

		tell_of_incidents(recording, status.owes_stacks);
		if (targets_ended(recording, &status, now))
			break;
		if (now - shown >= STATUS_PERIOD_NS) {
			show_status(recording, &status.totals, now);
			shown = now;
		}
		capture_step(recording->capture);
		now = now_ns();
		if (heed_signal(recording))
			recording->deadline =
				MIN(recording->deadline,
				    now + (recording->options.command ? GRACE_NS : 0));
	}
}

static int report(const struct recording *recording, const struct capture_status *status,
		  const struct trace_writer_totals *written, int err)
{
	const struct decoder_totals *totals = &status->totals;
	g_autofree char *size = g_format_size(written->bytes);

	if (!written->saved && err)
		return log_error(err, "cannot write %s: %s; choose another place with -o",
				 recording->output.path, g_strerror(-err));
	if (!written->saved)
		log_debug("nothing went wrong, so there is no trace");
	else if (recording->options.capture.level == LEVEL_FAULTS)
		log_info("wrote %s (%s): %llu fault%s, %llu events lost", recording->output.path,
			 size, totals->faults, totals->faults == 1 ? "" : "s",
			 totals->lost + written->dropped);
	else
		log_info(
			"wrote %s (%s): %llu dispatches, %llu copies and fills, %llu fault%s, %llu events lost",
			recording->output.path, size, totals->dispatches, totals->copies,
			totals->faults, totals->faults == 1 ? "" : "s",
			totals->lost + written->dropped);
	if (totals->lost)
		log_warning("events were lost; a larger --ring-size usually cures that");
	if (written->dropped)
		log_warning("the output was too slow; choose a faster disk with -o");
	if (err)
		return log_error(
			err,
			"stopped writing %s: %s; make room, or choose another place with -o. What was written can be decoded",
			recording->output.path, g_strerror(-err));
	if (status->by_agent && !totals->processes)
		return log_error(
			-ENOENT, "%s",
			totals->strays ?
				"no HSA runtime loaded the agent, so the trace is empty; the warning above says why" :
				"no HSA runtime (libhsa-runtime64) loaded the agent; trace a program that uses the GPU, and pass HSA_TOOLS_LIB and GPUTRACE_AGENT on to it");
	if (!totals->processes && !totals->dispatches && !totals->copies &&
	    !totals->driver_events && !recording->options.capture.all)
		return log_error(
			-ENOENT,
			"no HSA runtime (libhsa-runtime64) was loaded by any traced process; trace the process that uses the GPU, or an ancestor of it");
	return 0;
}

static int create_output(void *recording)
{
	return destination_open(&((struct recording *)recording)->output);
}

static int replace_output(void *recording, int fd)
{
	return destination_replace(&((struct recording *)recording)->output, fd);
}

static void observe(void *recording, const struct record *record)
{
	casebook_add(((struct recording *)recording)->watch.casebook, record);
}

static int start_writer(struct recording *recording)
{
	const struct trace_options options = {
		.keep = recording->options.keep,
		.only_on_fault = recording->options.only_on_fault,
		.create = create_output,
		.replace = recording->output.is_stream ? NULL : replace_output,
		.observe = observe,
		.context = recording,
	};
	int err = options.only_on_fault ? destination_check(&recording->output) : 0;

	err = err ?: trace_writer_start(&options, &recording->writer);
	if (err)
		log_error(err, "cannot write %s: %s; %schoose another place with -o",
			  recording->output.path, g_strerror(-err),
			  err == -ENOSPC || err == -EDQUOT ? "make room, or " : "");
	return err;
}

static int end_trace(struct recording *recording)
{
	struct trace_writer_totals written;
	struct capture_status status;
	bool wanted;
	int err;

	wanted = !recording->options.only_on_fault || watch_has_incident(&recording->watch);
	if (wanted) {
		capture_await_stacks(recording->capture);
		tell_of_incidents(recording, false);
		capture_finish(recording->capture);
	}
	status = capture_status(recording->capture);
	err = trace_writer_close(recording->writer, recording->ended, &written);
	/* It was saved for a hang that came to an end. */
	if (!wanted && written.saved)
		written.saved = destination_withdraw(&recording->output);
	else
		destination_confirm(&recording->output);
	return report(recording, &status, &written, err);
}

static void pass_signals_on(struct recording *recording, int milliseconds)
{
	const struct timespec wait = { .tv_nsec = milliseconds * NSEC_PER_MSEC };
	siginfo_t info;

	if (sigtimedwait(&recording->signals, &info, &wait) > 0)
		pass_on(recording, &info);
}

static void *end_trace_on_thread(void *context)
{
	struct recording *recording = context;

	end_trace(recording);
	recording->finished = true;
	return NULL;
}

/*
 * A launcher kills the job as soon as one rank ends, so we stay until the trace is safe. But a file
 * server that never answers must not hold the job's nodes, and only a thread can be left waiting.
 */
static int end_trace_in_time(struct recording *recording)
{
	GThread *thread = g_thread_try_new("save", end_trace_on_thread, recording, NULL);
	u64 command_seen = now_ns();

	if (!thread)
		return end_trace(recording);
	while (!recording->finished &&
	       now_ns() - command_seen < recording->options.save_timeout_ns) {
		pass_signals_on(recording, 2);
		if (!launch_poll(&recording->launch, false))
			command_seen = now_ns();
	}
	if (!recording->finished)
		return log_error(
			-ETIMEDOUT,
			"gave up on saving %s; choose a faster place with -o, or a longer --save-timeout",
			destination_path(&recording->output));
	g_thread_join(thread);
	return 0;
}

static int write_trace(struct recording *recording)
{
	int err = start_writer(recording);

	if (err)
		return err;
	err = capture_start(recording->capture, recording->writer);
	if (err) {
		trace_writer_close(recording->writer, now_ns(), NULL);
		return err;
	}

	log_info("recording to %s%s", recording->output.path,
		 recording->options.only_on_fault ? ", if something goes wrong" : "");
	if (recording->options.command)
		launch_release(&recording->launch, capture_variables(recording->capture));
	else if (!capture_status(recording->capture).has_targets)
		log_warning("%s", recording->options.capture.cgroup ?
					  "the cgroup is empty; waiting for a process" :
					  "the target ended before the probes were in place");
	else if (!capture_status(recording->capture).totals.processes &&
		 !recording->options.capture.all)
		log_warning("no HSA runtime is loaded in the target yet; waiting for one");
	record_until_done(recording);
	recording->ended = capture_stop(recording->capture);
	tell_of_incidents(recording, true);
	return recording->options.command ? end_trace_in_time(recording) : end_trace(recording);
}

/* The command runs on after the recording, and its end is ours. */
static int end_as_command(struct recording *recording)
{
	int status;

	while (!launch_poll(&recording->launch, false))
		pass_signals_on(recording, 20);
	status = recording->launch.wait_status;
	return WIFSIGNALED(status) ? STATUS_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status);
}

int cmd_record(int argc, char **argv)
{
	/* A thread that is stuck may outlive this function. */
	static struct recording recording;
	struct record_options *options = &recording.options;
	GArray *pids;
	int err;

	record_options_parse(options, argc, argv);
	pids = options->capture.pids;
	if (options->command) {
		if (launch_check(options->command[0]))
			return STATUS_NOT_FOUND;
		err = launch_prepare(&recording.launch, options->command);
		if (err)
			return log_error(STATUS_FAILURE, "cannot start %s: %s; check ulimit -u",
					 options->command[0], g_strerror(-err));
		options->capture.launch = &recording.launch;
		g_array_append_val(pids, recording.launch.pid);
	}
	take_signals(&recording);
	destination_init(&recording.output, options->output,
			 pids->len ? g_array_index(pids, pid_t, 0) : getpid());
	recording.output.tentative = options->only_on_fault;

	watch_init(&recording.watch);
	err = capture_open(&options->capture, &recording.capture);
	if (!err) {
		err = write_trace(&recording);
		if (err == -ETIMEDOUT && options->command && recording.started)
			return end_as_command(&recording);
		capture_close(recording.capture);
	}
	watch_clear(&recording.watch);
	destination_clear(&recording.output);
	g_array_unref(pids);
	if (options->command && recording.started)
		return end_as_command(&recording);
	if (options->command)
		launch_poll(&recording.launch, true);
	return err ? STATUS_FAILURE : STATUS_SUCCESS;
}
