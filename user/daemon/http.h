/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Serves /metrics and /healthz, on a thread of its own. */
#ifndef GPUTRACE_DAEMON_HTTP_H
#define GPUTRACE_DAEMON_HTTP_H

#include "daemon/metrics.h"

struct http;

/* @listen is ADDR:PORT, with an IPv6 address in brackets. On failure, says why. */
int http_start(const char *listen, struct metrics *metrics, struct http **http);
/* Takes NULL too. */
void http_stop(struct http *http);

/* The capture calls this as it goes round. /healthz fails when that has not happened for a minute.
 */
void http_note_progress(struct http *http);

#endif
