// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "capture/tracer.h"
#include "daemon/daemon.h"
#include "util/clock.h"
#include "util/log.h"

#define WATCHDOG_PERIOD_NS NSEC_PER_SEC

enum ending {
	GOES_ON,
	STOPS,
	FAILS,
	RESTARTS,
};

/* What a restart would otherwise find wrong only when it was too late to keep the old settings */
static int check_restart(const struct config *config)
{
	u64 cgroup;

	return state_check(config->state_dir) ?:
		       config->cgroup	      ? tracer_find_cgroup(config->cgroup, &cgroup) :
						0;
}

static enum ending reload(struct daemon *daemon, const struct config_source *source)
{
	struct config config;
	int err = config_load(source, &config);
	bool restarts = !err && config_needs_restart(&daemon->config, &config);

	err = err ?: restarts ? check_restart(&config) : 0;
	err = err ?: daemon_reconfigure(daemon, &config);
	if (err) {
		config_clear(&config);
		log_warning("the running configuration stays in force");
		return GOES_ON;
	}
	log_info("reloaded the configuration%s",
		 restarts ? "; that needs a restart of the capture" : "");
	return restarts ? RESTARTS : GOES_ON;
}

static enum ending run(struct daemon *daemon, const struct config_source *source,
		       const sigset_t *signals)
{
	enum ending ending = GOES_ON;
	u64 notified = 0;

	log_info("recording %s at the %s level, to %s", daemon->config.cgroup ?: "this node",
		 daemon->config.level == LEVEL_FAULTS ? "faults" : "timeline",
		 daemon->config.state_dir);
	sd_notify(false, "READY=1");
	while (ending == GOES_ON) {
		int number = sigtimedwait(signals, NULL, &(struct timespec){ 0 });

		if (number > 0)
			ending = number == SIGHUP ? reload(daemon, source) : STOPS;
		else if (daemon_step(daemon))
			ending = FAILS;
		if (now_ns() - notified < WATCHDOG_PERIOD_NS)
			continue;
		notified = now_ns();
		sd_notify(false, "WATCHDOG=1");
	}
	sd_notify(false, ending == RESTARTS ? "RELOADING=1" : "STOPPING=1");
	return ending;
}

/* Blocked, so that every thread inherits that, and no system call is interrupted. */
static void take_signals(sigset_t *signals)
{
	sigemptyset(signals);
	sigaddset(signals, SIGHUP);
	sigaddset(signals, SIGINT);
	sigaddset(signals, SIGTERM);
	sigprocmask(SIG_BLOCK, signals, NULL);
	signal(SIGCHLD, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
}

static void keep_heaps_small(void)
{
	/* With huge pages, a little that stays in a heap keeps megabytes from being given back. */
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	/* If it rises, a thread's heap can end in megabytes that malloc_trim() cannot reach. */
	mallopt(M_MMAP_THRESHOLD, MiB);
}

int main(int argc, char **argv)
{
	g_auto(GStrv) arguments = g_strdupv(argv);
	struct config_source *source = config_parse_options(argc, argv);
	struct daemon daemon;
	struct config config;
	enum ending ending;
	sigset_t signals;

	if (config_load(source, &config))
		return EXIT_FAILURE;
	if (config_only_check(source))
		return EXIT_SUCCESS;
	/* Each file gets its mode from the code, and the socket's must let every user in. */
	umask(0);
	prctl(PR_SET_NAME, "gputraced");
	keep_heaps_small();
	take_signals(&signals);
	ending = daemon_start(&daemon, &config) ? FAILS : run(&daemon, source, &signals);
	daemon_stop(&daemon);
	if (ending != RESTARTS)
		return ending == STOPS ? EXIT_SUCCESS : EXIT_FAILURE;
	/* A new image, so that the new workers inherit nothing of what we recorded. */
	execv("/proc/self/exe", arguments);
	return log_error(EXIT_FAILURE, "cannot restart: %s; start gputraced again",
			 g_strerror(errno));
}
