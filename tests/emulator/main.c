// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* gpuemu: runs a command on emulated AMD GPUs. One thread is both the driver and the hardware. */
#include <argp.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "driver.h"
#include "event.h"
#include "log.h"
#include "queue.h"

#define EXIT_USAGE    2
#define EXIT_EMULATOR 125
#define EXIT_NOT_RUN  127

#define SHORTEST_POLL_NS      (50 * NSEC_PER_USEC)
#define LONGEST_POLL_NS	      (4 * NSEC_PER_MSEC)
#define NOT_WORTH_SLEEPING_NS (10 * NSEC_PER_USEC)
#define HOUSEKEEPING_NS	      (100 * NSEC_PER_MSEC)

#define ARCHITECTURES "gfx90a (default), gfx1030, gfx1100, gfx1200 or gfx1250"

enum {
	OPTION_ARCH = 256,
	OPTION_BREAK,
	OPTION_DRIVER,
	OPTION_GPUS,
	OPTION_LOG,
	OPTION_PFNMAP,
	OPTION_READ_INDEX,
	OPTION_LOG_CODE,
	OPTION_SMALL_BAR
};

struct options {
	const char *log;
	char **command;
};

static const struct argp_option option_table[] = {
	{ "arch", OPTION_ARCH, "NAME", 0, ARCHITECTURES, 0 },
	{ "break", OPTION_BREAK, "ASSUMPTION", 0, "bodies, read-index or readable", 0 },
	{ "driver", OPTION_DRIVER, NULL, 0, "Raise faults in the guest's real driver too", 0 },
	{ "gpus", OPTION_GPUS, "N", 0, "How many GPUs, from 1 (default) to 16", 0 },
	{ "log", OPTION_LOG, "FILE", 0, "Write what the GPUs executed, as JSON Lines", 0 },
	{ "pfnmap", OPTION_PFNMAP, NULL, 0, "In the guest, map VRAM as the real driver does", 0 },
	{ "read-index", OPTION_READ_INDEX, "MODE", 0, "early (default), late or lazy", 0 },
	{ "log-code", OPTION_LOG_CODE, NULL, 0, "Log each kernel's first instruction", 0 },
	{ "small-bar", OPTION_SMALL_BAR, NULL, 0, "Hide VRAM from the CPU", 0 },
	{ 0 },
};

/* Its gfx_target_version, or 0. */
static int target_of(const char *architecture)
{
	static const struct {
		const char *name;
		int target;
	} targets[] = {
		{ "gfx90a", GFX90A },  { "gfx1030", 100300 }, { "gfx1100", 110000 },
		{ "gfx1200", 120000 }, { "gfx1250", 120500 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(targets); i++)
		if (!strcmp(targets[i].name, architecture))
			return targets[i].target;
	return 0;
}

static error_t parse_option(int key, char *value, struct argp_state *state)
{
	struct options *options = state->input;
	gint64 gpus = 0;

	switch (key) {
	case OPTION_ARCH:
		machine.target = target_of(value);
		if (!machine.target)
			argp_error(state, "--arch takes " ARCHITECTURES);
		return 0;
	case OPTION_BREAK:
		if (!strcmp(value, "bodies"))
			machine.broken |= BREAK_BODIES;
		else if (!strcmp(value, "read-index"))
			machine.broken |= BREAK_READ_INDEX;
		else if (!strcmp(value, "readable"))
			machine.broken |= BREAK_READABLE;
		else
			argp_error(state, "--break takes bodies, read-index or readable");
		return 0;
	case OPTION_DRIVER:
		machine.driver = true;
		return 0;
	case OPTION_GPUS:
		if (!g_ascii_string_to_signed(value, 10, 1, MAX_GPUS, &gpus, NULL))
			argp_error(state, "--gpus takes a number from 1 to %d", MAX_GPUS);
		machine.gpus = gpus;
		return 0;
	case OPTION_LOG:
		options->log = value;
		return 0;
	case OPTION_PFNMAP:
		machine.pfnmap = true;
		return 0;
	case OPTION_READ_INDEX:
		if (!strcmp(value, "early"))
			machine.read_index = READ_INDEX_EARLY;
		else if (!strcmp(value, "late"))
			machine.read_index = READ_INDEX_LATE;
		else if (!strcmp(value, "lazy"))
			machine.read_index = READ_INDEX_LAZY;
		else
			argp_error(state, "--read-index takes early, late or lazy");
		return 0;
	case OPTION_LOG_CODE:
		machine.logs_code = true;
		return 0;
	case OPTION_SMALL_BAR:
		machine.small_bar = true;
		return 0;
	case ARGP_KEY_ARGS:
		options->command = &state->argv[state->next];
		return 0;
	case ARGP_KEY_NO_ARGS:
		argp_error(state, "no command");
		return EINVAL;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

/* Blocks the signals that are meant for the command, and returns a descriptor for them. */
static int catch_signals(sigset_t *previous)
{
	static const int caught[] = { SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2 };
	sigset_t set;
	int fd;

	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_SIZE(caught); i++)
		sigaddset(&set, caught[i]);
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &set, previous);
	fd = signalfd(-1, &set, SFD_CLOEXEC);
	return fd < 0 ? cannot("catch signals") : fd;
}

/* Returns whether the command has ended. */
static bool handle_signal(int signals, pid_t child, int *status)
{
	struct signalfd_siginfo info;

	if (read(signals, &info, sizeof(info)) != sizeof(info))
		return false;
	if (info.ssi_signo == SIGCHLD)
		return waitpid(child, status, WNOHANG) == child;
	/* The terminal signals the whole process group by itself. */
	if (info.ssi_code != SI_KERNEL)
		kill(child, info.ssi_signo);
	return false;
}

/* Hardware keeps time however busy the CPUs are. Each of these is only an improvement. */
static void become_punctual(void)
{
	struct rlimit files;

	setpriority(PRIO_PROCESS, 0, -10);
	prctl(PR_SET_TIMERSLACK, NSEC_PER_USEC);
	if (!getrlimit(RLIMIT_NOFILE, &files)) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}
}

/* Runs the GPUs for a turn, and returns how long they can be left alone. */
static u64 run_hardware(void)
{
	static u64 last_progress, next_housekeeping;
	u64 due = NEVER, now;
	bool progress = queues_run(&due);

	now = now_ns();
	if (progress)
		last_progress = now;
	if (now >= next_housekeeping) {
		processes_reap();
		log_flush();
		next_housekeeping = now + HOUSEKEEPING_NS;
	}
	due = MIN(due, next_housekeeping);
	due = MIN(waits_expire(now), due);
	if (queues_exist())
		due = MIN(due, now + CLAMP((now - last_progress) / 2, SHORTEST_POLL_NS,
					   LONGEST_POLL_NS));
	return due > now + NOT_WORTH_SLEEPING_NS ? due - now : 0;
}

static int serve(int listener, int signals, pid_t child)
{
	struct pollfd inputs[] = { { listener, POLLIN, 0 }, { signals, POLLIN, 0 } };
	int status = 0;

	for (;;) {
		struct timespec timeout = { .tv_nsec = run_hardware() };

		if ((u64)timeout.tv_nsec > SHORTEST_POLL_NS)
			log_flush();
		if (ppoll(inputs, ARRAY_SIZE(inputs), &timeout, NULL) <= 0)
			continue;
		if (inputs[0].revents)
			request_serve();
		if (inputs[1].revents && handle_signal(signals, child, &status))
			return status;
	}
}

static void die_by(int number)
{
	sigset_t set;

	prctl(PR_SET_DUMPABLE, 0);
	signal(number, SIG_DFL);
	sigemptyset(&set);
	sigaddset(&set, number);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	raise(number);
}

int main(int argc, char **argv)
{
	static const struct argp parser = {
		.options = option_table,
		.parser = parse_option,
		.args_doc = "-- COMMAND...",
		.doc = "Runs COMMAND on emulated AMD GPUs, and ends as it does.",
	};
	struct options options = { 0 };
	int listener, signals, status;
	sigset_t original_mask;
	pid_t child;

	argp_err_exit_status = EXIT_USAGE;
	argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, &options);
	if ((options.log && log_open(options.log)) || namespace_enter() || driver_open())
		return EXIT_EMULATOR;
	listener = requests_listen();
	signals = catch_signals(&original_mask);
	if (listener < 0 || signals < 0)
		return EXIT_EMULATOR;

	child = fork();
	if (child < 0) {
		cannot("fork");
		return EXIT_EMULATOR;
	}
	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		sigprocmask(SIG_SETMASK, &original_mask, NULL);
		execvp(options.command[0], options.command);
		cannot("run %s", options.command[0]);
		return EXIT_NOT_RUN;
	}
	become_punctual();
	status = serve(listener, signals, child);
	processes_reap();
	if (log_close())
		return EXIT_EMULATOR;
	if (WIFSIGNALED(status))
		die_by(WTERMSIG(status));
	return WEXITSTATUS(status);
}
