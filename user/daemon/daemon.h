/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The running daemon. Other threads use only @metrics, @store and @errands. */
#ifndef GPUTRACE_DAEMON_DAEMON_H
#define GPUTRACE_DAEMON_DAEMON_H

#include "capture/capture.h"
#include "daemon/census.h"
#include "daemon/config.h"
#include "daemon/metrics.h"
#include "daemon/state.h"
#include "daemon/store.h"
#include "diagnose/casebook.h"

struct daemon {
	struct config config;
	struct state state;
	struct capture *capture;
	struct trace_writer *writer;
	struct census *census;
	struct casebook *casebook;
	struct clerk *clerk;
	struct store *store;
	struct metrics *metrics;
	struct errands *errands;
	struct control *control;
	struct http *http;
	u64 started, watched_at, tended_at, expired_at, cases_expired_at;
	bool recording;
	bool off_disk;
};

/* Takes over @config. On failure, says why. daemon_stop() must follow in either case. */
int daemon_start(struct daemon *daemon, struct config *config);
/* Sleeps for a moment, then deals with what has happened. Fails if it can record no more. */
int daemon_step(struct daemon *daemon);
void daemon_stop(struct daemon *daemon);

/* For settings that need no restart. Takes over @config, unless it fails, having said why. */
int daemon_reconfigure(struct daemon *daemon, struct config *config);

/* A queue that has been still for this long is stalled, though not yet hung. */
static inline u64 stall_threshold_ns(const struct config *config)
{
	return MIN(config->hang_timeout ?: G_MAXUINT64, 10 * NSEC_PER_SEC);
}

#endif
