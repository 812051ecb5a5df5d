// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <glib.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "capture/launch.h"
#include "util/invoker.h"
#include "util/log.h"

/* Each variable ends with a NUL, and an empty one opens the gate. */
static bool await_release(int gate)
{
	FILE *stream = fdopen(gate, "r");
	char *variable;

	for (size_t size;
	     variable = NULL, stream && getdelim(&variable, &size, '\0', stream) > 0;) {
		if (!*variable)
			return true;
		putenv(variable);
	}
	return false;
}

static int run_when_released(int gate, char **command)
{
	int err;

	if (!await_release(gate))
		return STATUS_CANNOT_RUN;
	err = invoker_become();
	if (err)
		return log_error(
			STATUS_CANNOT_RUN,
			"cannot become the user who ran sudo: %s; unset SUDO_UID to stay root",
			g_strerror(-err));
	execvp(command[0], command);
	if (errno == ENOENT)
		return log_error(
			STATUS_NOT_FOUND,
			"cannot run %s: its interpreter is missing; check its #! line, or run ldd on it",
			command[0]);
	return log_error(STATUS_CANNOT_RUN, "cannot run %s: %s; check that it is an executable",
			 command[0], g_strerror(errno));
}

/* Where execvp() will look. Any other obstacle is left for that to report. */
static int find_command(void *name)
{
	g_auto(GStrv) directories = g_strsplit(g_getenv("PATH") ?: "/bin:/usr/bin", ":", -1);
	struct stat status;

	if (strchr(name, '/') || !*directories)
		return stat(name, &status) && errno == ENOENT ? -ENOENT : 0;
	for (char **directory = directories; *directory; directory++) {
		g_autofree char *path = g_build_filename(*directory, name, NULL);

		if (!stat(path, &status) || (errno != ENOENT && errno != ENOTDIR))
			return 0;
	}
	return -ENOENT;
}

int launch_check(char *name)
{
	if (*name && invoker_do(find_command, name) != -ENOENT)
		return 0;
	return log_error(-ENOENT, "cannot run %s: not found; %s", name,
			 strchr(name, '/')	   ? "check its path" :
			 invoker_uid() != getuid() ? "give its path, since sudo resets PATH" :
						     "give its path, or add its directory to PATH");
}

int launch_prepare(struct launch *launch, char **command)
{
	int ends[2], err;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
		return -errno;
	*launch = (struct launch){ .pid = fork(), .gate = ends[0] };
	err = launch->pid < 0 ? -errno : 0;
	if (launch->pid <= 0)
		close(ends[0]);
	if (!launch->pid)
		_exit(run_when_released(ends[1], command));
	close(ends[1]);
	return err;
}

static void close_gate(struct launch *launch)
{
	if (launch->gate >= 0)
		close(launch->gate);
	launch->gate = -1;
}

void launch_release(struct launch *launch, char **variables)
{
	for (; variables && *variables; variables++)
		send(launch->gate, *variables, strlen(*variables) + 1, MSG_NOSIGNAL);
	send(launch->gate, "", 1, MSG_NOSIGNAL);
	close_gate(launch);
}

bool launch_poll(struct launch *launch, bool block)
{
	close_gate(launch);
	if (!launch->ended)
		launch->ended =
			waitpid(launch->pid, &launch->wait_status, block ? 0 : WNOHANG) != 0;
	return launch->ended;
}
