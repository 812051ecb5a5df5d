// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Threads that launch, allocate, throw and fork, until there is a file named "stop". */
#include <hip/hip_runtime.h>
#include <sys/wait.h>
#include <unistd.h>

#include <stdexcept>
#include <thread>

#include "device.h"
#include "workload.h"

constexpr int LAUNCHES = 4;
constexpr int STEPS_PER_FORK = 16;
constexpr int REST_US = 5000;
constexpr size_t BUFFER_BYTES = 4096;

__global__ void count_up(work job, unsigned int *data)
{
	perform(job, data);
}

/* Its destructor calls the runtime while an exception is on its way. */
class buffer
{
	void *address = nullptr;

      public:
	buffer()
	{
		MUST(hipMalloc(&address, BUFFER_BYTES));
	}
	~buffer()
	{
		MUST(hipFree(address));
	}
};

static void launch_and_throw(hipStream_t stream, unsigned int *counter)
{
	const work job = { WORK_MAGIC, 20 * NSEC_PER_USEC, 1, 1 };
	const buffer scratch;

	for (int i = 0; i < LAUNCHES; i++)
		count_up<<<1, 64, 0, stream>>>(job, counter);
	MUST(hipStreamSynchronize(stream));
	throw std::runtime_error("the step is over");
}

/* The child gets a copy of whatever probes the other thread is inside. */
static void fork_and_wait(bool execs)
{
	const pid_t child = fork();
	int status = 0;

	if (!child && execs)
		execl("/bin/true", "true", nullptr);
	if (!child)
		_exit(execs);
	REQUIRE(waitpid(child, &status, 0) == child && !status);
}

static void run_steps(bool forks)
{
	unsigned int *counter, steps = 0, caught = 0;
	hipStream_t stream;

	MUST(hipStreamCreate(&stream));
	MUST(hipHostMalloc(&counter, sizeof(*counter)));
	*counter = 0;
	for (; access("stop", F_OK); steps++) {
		try {
			launch_and_throw(stream, counter);
		} catch (const std::runtime_error &) {
			caught++;
		}
		if (forks && steps % STEPS_PER_FORK == 0)
			fork_and_wait(steps / STEPS_PER_FORK % 2);
		usleep(REST_US);
	}
	REQUIRE(caught == steps && *counter == steps * LAUNCHES);
	report("thread", "\"launches\":%u", *counter);
}

int main(int argc, char **argv)
{
	const setting settings[] = { {} };

	parse_settings(argv, settings);
	MUST(hipInit(0));
	pass_gate();

	std::thread other(run_steps, false);

	run_steps(true);
	other.join();
	return 0;
}
