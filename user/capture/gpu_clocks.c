// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "capture/gpu_clocks.h"
#include "event.h"
#include "util/clock.h"
#include "util/helper.h"

#define PERIOD_NS (250 * NSEC_PER_MSEC)
/* /dev/kfd does not open during a reset, or ever in some containers. */
#define RETRY_NS       (10 * NSEC_PER_SEC)
#define ANSWER_SECONDS 2

/* Answers with no time if it cannot. */
static int read_counters(int socket, int unused)
{
	struct kfd_clock_counters counters;
	int kfd = open("/dev/kfd", O_RDWR);

	while (read(socket, &counters, sizeof(counters)) == sizeof(counters)) {
		if (ioctl(kfd, GET_CLOCK_COUNTERS, &counters))
			counters.boottime_ns = 0;
		send(socket, &counters, sizeof(counters), MSG_NOSIGNAL);
	}
	return 0;
}

static bool sample(struct gpu_clocks *clocks, u32 gpu, struct trace_writer *writer)
{
	struct kfd_clock_counters counters = { .gpu = gpu };
	struct record record = { .type = RECORD_CLOCK };

	if (send(clocks->socket, &counters, sizeof(counters), MSG_NOSIGNAL) < 0 ||
	    TEMP_FAILURE_RETRY(read(clocks->socket, &counters, sizeof(counters))) <= 0 ||
	    !counters.boottime_ns)
		return false;
	record.time = counters.boottime_ns;
	record.clock = (struct record_clock){ gpu, counters.gpu_ticks };
	trace_writer_add(writer, &record);
	return true;
}

void gpu_clocks_stop(struct gpu_clocks *clocks)
{
	if (clocks->helper > 0)
		helper_stop(clocks->helper, clocks->socket);
	clocks->helper = 0;
}

static void start(struct gpu_clocks *clocks)
{
	const struct timeval limit = { .tv_sec = ANSWER_SECONDS };

	clocks->helper = helper_start("gputrace-clock", read_counters, -1, &clocks->socket);
	if (clocks->helper > 0)
		setsockopt(clocks->socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));
}

void gpu_clocks_tend(struct gpu_clocks *clocks, const struct topology *topology,
		     struct trace_writer *writer, bool wanted)
{
	if (wanted ? now_ns() < clocks->due || !topology->count : !clocks->helper)
		return;
	if (!clocks->helper)
		start(clocks);
	clocks->work = false;
	for (u32 i = 0; clocks->helper > 0 && i < topology->count; i++)
		clocks->work |= sample(clocks, topology->gpus[i].id, writer);
	clocks->due = wanted ? now_ns() + (clocks->work ? PERIOD_NS : RETRY_NS) : 0;
	if (!wanted || !clocks->work)
		gpu_clocks_stop(clocks);
}
