/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The control socket: takes requests, and has each answered on a thread of its own. */
#ifndef GPUTRACE_DAEMON_CONTROL_H
#define GPUTRACE_DAEMON_CONTROL_H

#include <json.h>

#include "daemon/request.h"
#include "util/log.h"

struct client {
	int socket;
	u32 uid; /* as the kernel says */
	struct request request;
};

struct control;

/* On failure, says why. A client that takes too long has its socket shut down. */
int control_start(const char *path, void (*answer)(void *context, struct client *client),
		  void *context, struct control **control);
/* Hangs up on everybody. Returns false while an answer is still under way. */
bool control_hang_up(struct control *control);
void control_free(struct control *control);

/* Waits for a moment. Returns false if the client has gone. */
bool client_stays(const struct client *client);
/* Takes over @answer. */
int client_answer(struct client *client, json_object *answer);
/* For an answer with one member, which it takes over */
int client_answer_with(struct client *client, const char *key, json_object *value);
__printf(2, 3) void client_refuse(struct client *client, const char *format, ...);

#endif
