/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The state directory. All that it holds is in subdirectories that only root can enter. */
#ifndef GPUTRACE_DAEMON_STATE_H
#define GPUTRACE_DAEMON_STATE_H

struct state {
	int flight; /* locked */
	int incidents;
};

/* These two make what is missing. On failure, they say why. */
int state_check(const char *path);
int state_open(struct state *state, const char *path);
void state_close(struct state *state);

/* As struct trace_options wants them. The last daemon's file is kept under another name. */
int state_create_flight(const struct state *state);
int state_replace_flight(const struct state *state, int fd);

void state_drop_previous_flight(const struct state *state);

/* A new, empty file, in place of any of that name */
int state_create_file(int directory, const char *name);

#endif
