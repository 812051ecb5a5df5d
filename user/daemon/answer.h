/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What each command of the control socket does. These run on a client's thread. */
#ifndef GPUTRACE_DAEMON_ANSWER_H
#define GPUTRACE_DAEMON_ANSWER_H

#include "daemon/control.h"
#include "daemon/daemon.h"

void answer_client(void *daemon, struct client *client);

void answer_dump(struct daemon *daemon, struct client *client);
void answer_top(struct daemon *daemon, struct client *client);

#endif
