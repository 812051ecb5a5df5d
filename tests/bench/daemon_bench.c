// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What the daemon costs a node, in a guest that counts one instruction as one nanosecond. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/figures.h"
#include "lib/guest.h"
#include "util/clock.h"

#define ROUNDS	       3
#define REPEATS	       1000
#define SCRAPE_SECONDS 5
#define DAEMON	       ". \"$TOP/tests/guest/daemon_steps.sh\"\n"

/* Its cgroup counts its helpers and its BPF maps too. */
#define BUSY_NODE                                                                                           \
	DAEMON "cd /sys/fs/cgroup; echo +memory >cgroup.subtree_control; cd - >/dev/null\n"                 \
	       "field() { awk -v k=\"^($2)$\" '$1 ~ k { s += $2 } END { print s }' $1; }\n"                 \
	       "used() { for c in daemon jobs .; do field /sys/fs/cgroup/$c/cpu.stat usage_usec; done; }\n" \
	       "serve; kill $daemon; wait $daemon; own=/sys/fs/cgroup/daemon\n"                             \
	       "join_cgroup daemon; serve; join_cgroup jobs\n"                                              \
	       "for _ in $(seq 8); do rm -f ready; start launch_cost --launches 99999999; done\n"           \
	       "sleep 60; touch go; sleep 1; get /metrics >/dev/null\n"                                     \
	       "for _ in $(seq %d); do\n"                                                                   \
	       "used; sleep %d; get /metrics >/dev/null; used\n"                                            \
	       "field $own/memory.stat 'anon|kernel|shmem|file_mapped'; done\n"                             \
	       "metric_reaches ^gputrace_dispatches_total 10000; stop_serving"

static void common_calls(void)
{
	int fd = open("/dev/zero", O_RDONLY), size;
	void *page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (read(fd, &size, sizeof(size)) < 0 || !ioctl(fd, FIONREAD, &size) || getppid() < 0)
		g_error("a call went wrong");
	munmap(page, 4096);
	close(fd);
}

static void map_a_file(void)
{
	static int fd;

	fd = fd ?: open("/proc/self/exe", O_RDONLY);
	munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, fd, 0), 4096);
}

static void start_a_process(void)
{
	pid_t child = fork();

	if (!child)
		_exit(0);
	waitpid(child, NULL, 0);
}

static void (*const loops[])(void) = { common_calls, map_a_file, start_a_process };

static int print_costs(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(loops); i++) {
		u64 least = G_MAXUINT64;

		/* The least leaves out the interrupts. */
		for (int repeat = 0; repeat < REPEATS; repeat++) {
			u64 start = clock_ns(CLOCK_THREAD_CPUTIME_ID);

			loops[i]();
			start = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
			least = MIN(least, start);
		}
		printf("%llu ", least);
	}
	return 0;
}

static char *output_of(struct result result)
{
	if (!ended_with(result, 0))
		g_error("the workload failed");
	return result.out;
}

static void measure_bystander(const char *self)
{
	double off[ARRAY_SIZE(loops)][ROUNDS], added[ARRAY_SIZE(loops)][ROUNDS];

	for (int round = 0; round < ROUNDS; round++) {
		char *figures = output_of(
			steps(DAEMON "%s loop; serve; %s loop; stop_serving", self, self));

		for (size_t i = 0; i < ARRAY_SIZE(loops); i++)
			off[i][round] = g_ascii_strtod(figures, &figures);
		for (size_t i = 0; i < ARRAY_SIZE(loops); i++)
			added[i][round] = g_ascii_strtod(figures, &figures) - off[i][round];
	}
	printf("\nInstructions of a process that uses no GPU; median and range of %d rounds\n",
	       ROUNDS);
	print_figure("Seven common system calls", off[0], ROUNDS, 0, "");
	print_figure("Added by the daemon", added[0], ROUNDS, 0, "target 0");
	print_figure("Mapping a file, and unmapping it", off[1], ROUNDS, 0, "");
	print_figure("Added by the daemon", added[1], ROUNDS, 0, "target 0");
	print_figure("A fork and its wait", off[2], ROUNDS, 0, "");
	print_figure("Added by the daemon", added[2], ROUNDS, 0, "target 0");
}

struct usage {
	double daemon, jobs, guest;
};

static struct usage next_usage(char **figures)
{
	struct usage usage;

	usage.daemon = g_ascii_strtod(*figures, figures);
	usage.jobs = g_ascii_strtod(*figures, figures);
	usage.guest = g_ascii_strtod(*figures, figures);
	return usage;
}

static void measure_busy_node(void)
{
	char *figures =
		output_of(steps_on_gpu("--log /dev/null", BUSY_NODE, ROUNDS, SCRAPE_SECONDS));
	double rate[ROUNDS], of_guest[ROUNDS], of_jobs[ROUNDS], memory[ROUNDS];

	for (int round = 0; round < ROUNDS; round++) {
		struct usage before = next_usage(&figures), after = next_usage(&figures);
		double daemon = after.daemon - before.daemon;

		rate[round] = daemon / 1000 / SCRAPE_SECONDS;
		of_guest[round] = 100 * daemon / (after.guest - before.guest);
		of_jobs[round] = 100 * daemon / (after.jobs - before.jobs);
		memory[round] = g_ascii_strtod(figures, &figures) / MiB;
	}
	printf("\nThe daemon beside 8 processes that launch without pause\n");
	print_figure("Million instructions a second", rate, ROUNDS, 1, "");
	print_figure("% of the guest's instructions", of_guest, ROUNDS, 2, "target 0.5");
	print_figure("% of those processes' alone", of_jobs, ROUNDS, 2, "");
	print_figure("Its memory, MiB", memory, ROUNDS, 0, "target 96");
}

int main(int argc, char **argv)
{
	char *self = g_canonicalize_filename(argv[0], NULL);

	if (argc > 1)
		return print_costs();
	if (!may_load_bpf()) {
		fprintf(stderr, "%s loads BPF, so run it with scripts/guest --count\n", argv[0]);
		return 1;
	}
	enter_scratch_directory();
	measure_bystander(self);
	measure_busy_node();
	return 0;
}
