/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* One request to gputraced, as util/protocol.h describes it. */
#ifndef GPUTRACE_CLI_CLIENT_H
#define GPUTRACE_CLI_CLIENT_H

#include <argp.h>
#include <glib.h>
#include <json.h>
#include <sys/types.h>

#include "types.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_object, json_object_put)

struct client {
	const char *socket;
	u64 timeout_ns;
	/*
	 * Optional, for a caller with more to attend to. Returns 0 when @fd, which may be -1, can
	 * be read, or -ETIMEDOUT at @deadline. -ECANCELED ends the request without a message.
	 */
	int (*wait)(void *context, int fd, u64 deadline);
	void *context;

	int fd;
	GString *unread; /* NULL between requests */
};

/* Adds --socket and --timeout. The first child's input is a zeroed struct client. */
extern const struct argp_child client_options[];

json_object *client_request(const char *command);

/*
 * Connects, sends @request and reads the answer's line. It reports a failure, which is -EREMOTEIO
 * if the daemon refused.
 */
int client_ask(struct client *client, json_object *request, json_object **answer);
/* Reads what follows the line, allowing @extra_ns more. Returns 0 at its end; reports nothing. */
ssize_t client_read(struct client *client, void *buffer, size_t size, u64 extra_ns);
void client_hang_up(struct client *client);

/* These two report a failure and return it. */
int client_report_broken(const struct client *client, int err);
int client_report_garbled(const struct client *client);

/* A member of @object, or NULL unless it is a list of objects. */
json_object *member_list(json_object *object, const char *key);
/* Likewise, unless it is text. */
const char *member_text(json_object *object, const char *key);
/* Likewise, or -1 unless it is a whole number, 0 or more. */
s64 member_count(json_object *object, const char *key);

#endif
