/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A client's line, as util/protocol.h describes it. */
#ifndef GPUTRACE_DAEMON_REQUEST_H
#define GPUTRACE_DAEMON_REQUEST_H

#include <stddef.h>

#include "types.h"

enum command {
	COMMAND_INCIDENTS,
	COMMAND_FILE,
	COMMAND_DUMP,
	COMMAND_TOP,
	COMMANDS,
};

/* What it leaves out is NULL or 0. */
struct request {
	enum command command;
	char *job;
	char *id;
	char *extension;
	u64 last_ns;
	u64 next_ns;
	u64 pid;
};

/* Returns NULL, or what is wrong with it. request_clear() must follow in either case. */
const char *request_parse(const char *line, size_t length, struct request *request);
void request_clear(struct request *request);

#endif
