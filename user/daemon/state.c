// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/state.h"
#include "util/log.h"

#define FLIGHT		"current.bin"
#define PREVIOUS_FLIGHT "previous.bin"
#define NEXT_FLIGHT	"next.part"

static int open_private(const char *parent, const char *name)
{
	g_autofree char *path = g_build_filename(parent, name, NULL);
	struct stat status;
	int fd = g_mkdir_with_parents(path, 0700) ?
			 -1 :
			 open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (fd < 0)
		return log_error(-errno, "cannot use %s: %s; choose another state-dir", path,
				 g_strerror(errno));
	if (!fstat(fd, &status) && status.st_uid == geteuid() && !fchmod(fd, 0700))
		return fd;
	close(fd);
	return log_error(
		-EPERM,
		"%s is read-only or another user's, but will hold everybody's data; choose another state-dir",
		path);
}

int state_check(const char *path)
{
	int fd = open_private(path, "flight");

	return fd < 0 ? fd : close(fd);
}

int state_open(struct state *state, const char *path)
{
	state->incidents = -1;
	state->flight = open_private(path, "flight");
	if (state->flight < 0)
		return state->flight;
	if (flock(state->flight, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK)
		return log_error(
			-EBUSY,
			"another gputraced is using %s; stop it, or choose another state-dir",
			path);
	state->incidents = open_private(path, "incidents");
	return MIN(state->incidents, 0);
}

void state_close(struct state *state)
{
	close(state->incidents);
	close(state->flight);
}

int state_create_file(int directory, const char *name)
{
	int fd;

	unlinkat(directory, name, 0);
	fd = openat(directory, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	return fd < 0 ? -errno : fd;
}

int state_create_flight(const struct state *state)
{
	unlinkat(state->flight, NEXT_FLIGHT, 0);
	renameat(state->flight, FLIGHT, state->flight, PREVIOUS_FLIGHT);
	return state_create_file(state->flight, FLIGHT);
}

int state_replace_flight(const struct state *state, int fd)
{
	if (fd < 0)
		return state_create_file(state->flight, NEXT_FLIGHT);
	return renameat(state->flight, NEXT_FLIGHT, state->flight, FLIGHT) ? -errno : 0;
}

void state_drop_previous_flight(const struct state *state)
{
	unlinkat(state->flight, PREVIOUS_FLIGHT, 0);
}
