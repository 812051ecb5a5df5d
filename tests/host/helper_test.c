// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A helper starts with none of its parent's descriptors, on any kernel. */
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "lib/harness.h"
#include "util/helper.h"

#define LAST_FD 900

static bool kernel_is_old;

/* In place of glibc's, to play a kernel before 5.9. It too reads absent arguments. */
__attribute__((no_sanitize("address"))) long syscall(long number, ...)
{
	long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall"), arg[6];
	va_list args;

	if (kernel_is_old && number == __NR_close_range) {
		errno = ENOSYS;
		return -1;
	}
	va_start(args, number);
	for (size_t i = 0; i < ARRAY_SIZE(arg); i++)
		arg[i] = va_arg(args, long);
	va_end(args);
	return real(number, arg[0], arg[1], arg[2], arg[3], arg[4], arg[5]);
}

/* A helper's exit status is its result, negated. */
static int count_descriptors(int socket, int shared)
{
	int count = 0;

	for (int fd = 0; fd <= LAST_FD; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	return -MIN(count, 255);
}

TEST(helper_has_only_its_streams_socket_and_shared_file)
{
	int socket, status;

	for (int fd = 100; fd <= LAST_FD; fd++)
		ASSERT_EQ(fd, dup2(STDOUT_FILENO, fd));
	for (int old = 0; old < 2; old++) {
		pid_t pid;

		kernel_is_old = old;
		pid = helper_start("counter", count_descriptors, -1, &socket);
		ASSERT_GT(pid, 0);
		ASSERT_EQ(pid, waitpid(pid, &status, 0));
		EXPECT_EQ(5, WEXITSTATUS(status));
	}
}

TEST_HARNESS_MAIN
