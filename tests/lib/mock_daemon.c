// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "lib/mock_daemon.h"
#include "lib/run.h"

#define PREAMBLE "read -r REQUEST; printf '%s\\n' \"$REQUEST\" >>requests; N=$(wc -l <requests)\n"

int listen_at(const char *path, int backlog)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	g_strlcpy(address.sun_path, path, sizeof(address.sun_path));
	if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) || chmod(path, 0666) ||
	    listen(fd, backlog))
		g_error("cannot listen at %s: %m", path);
	return fd;
}

static void *serve(void *listener)
{
	static const char *const argv[] = { "timeout", "60", "bash", "mock.sh", NULL };
	int fd;

	while ((fd = accept4(*(int *)listener, NULL, NULL, SOCK_CLOEXEC)) >= 0) {
		g_spawn_async_with_fds(NULL, (char **)argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL,
				       NULL, fd, fd, -1, NULL);
		close(fd);
	}
	return NULL;
}

void mock_daemon(const char *script)
{
	static int listener = -1;

	g_file_set_contents("mock.sh", g_strconcat(PREAMBLE, script, "\n", NULL), -1, NULL);
	g_file_set_contents("requests", "", 0, NULL);
	if (listener >= 0)
		return;
	listener = listen_at("control", 16);
	g_setenv("GPUTRACE_SOCKET", "control", true);
	g_thread_new("mock", serve, &listener);
}
