// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "symbols/worker.h"
#include "util/clock.h"
#include "util/helper.h"
#include "util/parcel.h"

#define JOB_NS		(30 * NSEC_PER_SEC)
#define FILE_PRIVILEGES (1 << CAP_DAC_OVERRIDE | 1 << CAP_DAC_READ_SEARCH)
#define JOB_DESCRIPTORS 3

/* The process that forks the jobs. It never reads anything of a target's. */
struct worker {
	pid_t pid;
	int socket;
};

static void limit_resources(const struct job *job)
{
	const struct {
		int resource;
		rlim_t limit;
	} limits[] = {
		{ RLIMIT_CORE, 0 },
		{ RLIMIT_NPROC, 0 },
		{ RLIMIT_FSIZE, MIN(job->output_max ?: RLIM_INFINITY, 2048 * MiB) },
		{ RLIMIT_DATA, 2048 * MiB },
		/* The demangler keeps some 100 bytes there for each character of a name. */
		{ RLIMIT_STACK, 96 * MiB },
	};

	/* This fails only where the limit is lower already. */
	for (size_t i = 0; i < ARRAY_SIZE(limits); i++)
		setrlimit(limits[i].resource, &(struct rlimit){ limits[i].limit, limits[i].limit });
}

/* If the recorder's cgroup runs out of memory, the job is what should go. */
static void volunteer_to_die(void)
{
	int score = open("/proc/self/oom_score_adj", O_WRONLY);

	if (score < 0)
		return;
	dprintf(score, "1000");
	close(score);
}

static int become(const struct credentials *user)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct capabilities[_LINUX_CAPABILITY_U32S_3] = { 0 };

	if (!user->uid)
		capabilities[0].effective = capabilities[0].permitted =
			user->capabilities & FILE_PRIVILEGES;
	/* The root of a container without privileges cannot change its groups, and need not. */
	if (!geteuid() &&
	    ((setgroups(user->group_count, user->groups) && user->uid) || setgid(user->gid)))
		return -errno;
	if (setuid(user->uid) || syscall(SYS_capset, &header, capabilities) ||
	    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_DUMPABLE, 0))
		return -errno;
	return 0;
}

static int perform(struct job *job, int input, int output_fd)
{
	FILE *output = fdopen(output_fd, "w");
	int err;

	volunteer_to_die();
	job->own_maps = job->wants_own_maps ? open("/proc/self/maps", O_RDONLY) : -1;
	/* Without privileges, the targets are our own, and share our root. */
	if (!output || (job->input_is_root && !geteuid() && (fchdir(input) || chroot("."))))
		return -errno;
	limit_resources(job);
	err = become(&job->user);
	if (!err)
		err = job->run(job, input, output);
	if (!err && fflush(output))
		err = -errno;
	return err ?: ferror(output) ? -EFBIG : 0;
}

/* The deadline is ours to keep, because the job's user can stop it. */
static int await_job(pid_t pid)
{
	u64 deadline = clock_ns(CLOCK_MONOTONIC) + JOB_NS;
	sigset_t child_ended;
	int status;

	sigemptyset(&child_ended);
	sigaddset(&child_ended, SIGCHLD);
	for (;;) {
		pid_t ended = waitpid(-1, &status, WNOHANG | WUNTRACED);
		u64 now = clock_ns(CLOCK_MONOTONIC), left = deadline - MIN(deadline, now);
		struct timespec wait = { left / NSEC_PER_SEC, left % NSEC_PER_SEC };

		if (ended == pid && !WIFSTOPPED(status))
			return WIFEXITED(status) ? -WEXITSTATUS(status) : -ENOTRECOVERABLE;
		if (ended == pid || !left ||
		    (ended <= 0 && sigtimedwait(&child_ended, NULL, &wait) < 0 && errno != EINTR)) {
			kill(pid, SIGKILL);
			return -ETIMEDOUT;
		}
	}
}

static int serve(int socket, int unused)
{
	int fds[JOB_DESCRIPTORS];
	struct job job = { 0 };
	pid_t pid;
	int err;

	signal(SIGCHLD, SIG_DFL);
	do {
		if (parcel_receive(socket, &job, sizeof(job), fds, JOB_DESCRIPTORS) !=
			    sizeof(job) ||
		    !job.run)
			return 0;
		job.attachment = fds[2];
		pid = fork();
		if (!pid) {
			close(socket);
			_exit(-perform(&job, fds[0], fds[1]));
		}
		err = pid < 0 ? -errno : await_job(pid);
		for (int i = 0; i < JOB_DESCRIPTORS; i++)
			close(fds[i]);
	} while (send(socket, &err, sizeof(err), MSG_NOSIGNAL) == sizeof(err));
	return 0;
}

int worker_start(struct worker **worker)
{
	int socket;
	pid_t pid = helper_start("gputrace-worker", serve, -1, &socket);

	if (pid < 0)
		return pid;
	*worker = g_new(struct worker, 1);
	**worker = (struct worker){ pid, socket };
	return 0;
}

void worker_stop(struct worker *worker)
{
	if (!worker)
		return;
	helper_stop(worker->pid, worker->socket);
	g_free(worker);
}

pid_t worker_pid(const struct worker *worker)
{
	return worker->pid;
}

int worker_run_attached(struct worker *worker, const struct job *job, int input, int attachment)
{
	int output = memfd_create("gputrace-job", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	int fds[JOB_DESCRIPTORS] = { input, output, attachment };
	int err = -EPIPE;

	if (output < 0)
		return -errno;
	if (parcel_send(worker->socket, job, sizeof(*job), fds, JOB_DESCRIPTORS) ||
	    TEMP_FAILURE_RETRY(recv(worker->socket, &err, sizeof(err), 0)) < 0 ||
	    (!err && fcntl(output, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK)))
		err = -errno;
	if (!err)
		return output;
	close(output);
	return err;
}

int worker_run(struct worker *worker, const struct job *job, int input)
{
	return worker_run_attached(worker, job, input, input);
}

int worker_ask(struct worker *worker, const struct job *job, int input, void *answer, size_t size)
{
	int output = worker_run(worker, job, input);
	ssize_t length;

	if (output < 0)
		return output;
	length = pread(output, answer, size, 0);
	close(output);
	return length == (ssize_t)size ? 0 : -EPROTO;
}

GBytes *map_file(int fd)
{
	g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(fd, false, NULL);

	return file ? g_mapped_file_get_bytes(file) : NULL;
}
