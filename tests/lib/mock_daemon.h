/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A stand-in for gputraced, on the socket "control" in the current directory. */
#ifndef GPUTRACE_TESTS_MOCK_DAEMON_H
#define GPUTRACE_TESTS_MOCK_DAEMON_H

/*
 * Points GPUTRACE_SOCKET at it. For each connection it adds the request to the file "requests",
 * and runs the bash @script, whose output is the answer. That has the request in $REQUEST, and
 * the connection's number, from 1, in $N. A second call changes the script and starts afresh.
 */
void mock_daemon(const char *script);

/* Listens at @path, and accepts nobody. */
int listen_at(const char *path, int backlog);

#endif
