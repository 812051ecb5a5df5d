// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/helper.h"
#include "util/parcel.h"

enum {
	SOCKET_FD = 3,
	SHARED_FD,
	FIRST_CLOSED_FD
};

/* closefrom() needs glibc 2.34, and the system call Linux 5.9. */
static void close_from(int first)
{
	struct dirent *entry;
	DIR *open_fds;

	if (!syscall(__NR_close_range, first, ~0U, 0))
		return;
	/* Which leaves room for the directory's. */
	close(first);
	open_fds = opendir("/proc/self/fd");
	/* A helper that drops its privileges must not keep ours. */
	if (!open_fds)
		_exit(errno);
	while ((entry = readdir(open_fds))) {
		int fd = atoi(entry->d_name);

		if (fd >= first && fd != dirfd(open_fds))
			close(fd);
	}
	closedir(open_fds);
}

static void isolate(const char *name, int socket, int shared)
{
	int null = open("/dev/null", O_RDWR);
	sigset_t all;

	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	setsid();
	prctl(PR_SET_NAME, name);
	/* Out of the way first, in case one has the other's number. */
	shared = fcntl(shared < 0 ? null : shared, F_DUPFD, FIRST_CLOSED_FD);
	socket = fcntl(socket, F_DUPFD, FIRST_CLOSED_FD);
	for (int fd = 0; fd < SOCKET_FD; fd++)
		dup2(null, fd);
	dup2(socket, SOCKET_FD);
	dup2(shared, SHARED_FD);
	close_from(FIRST_CLOSED_FD);
}

pid_t helper_start(const char *name, int (*main)(int socket, int shared), int shared, int *socket)
{
	int ends[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return -errno;
	pid = fork();
	if (!pid) {
		isolate(name, ends[1], shared);
		_exit(-main(SOCKET_FD, SHARED_FD));
	}
	if (pid < 0) {
		pid = -errno;
		close(ends[0]);
	}
	close(ends[1]);
	*socket = ends[0];
	return pid;
}

void helper_stop(pid_t pid, int socket)
{
	kill(pid, SIGKILL);
	close(socket);
	waitpid(pid, NULL, 0);
}

void helper_send_fd(int socket, int fd)
{
	parcel_send(socket, &fd, sizeof(fd), &fd, fd >= 0);
}

int helper_receive_fd(int socket)
{
	int sent, fd;

	if (parcel_receive(socket, &sent, sizeof(sent), &fd, 1) <= 0)
		return -EPIPE;
	if (fd >= 0)
		return fd;
	return sent < 0 ? sent : -EMFILE;
}
