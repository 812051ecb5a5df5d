// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Measures the elapsed time of each kernel in a stream that is kept full, and of each buffer. */
#include <hip/hip_runtime.h>
/* This needs that one first. */
#include <hip/hip_ext.h>
#include <unistd.h>

#include "device.h"
#include "workload.h"

constexpr long WARM_UP = 1000;
/* A program that only allocated would outrun any recorder, whose losses would then look cheap. */
constexpr long BUFFERS_IN_BURST = 100;
constexpr int SETTLE_US = 40000;
constexpr size_t BUFFER_BYTES = 4096;

/* With one, each kernel has a completion signal that the GPU stamps. */
static hipEvent_t event;

__global__ void step(work job, unsigned int *data)
{
	perform(job, data);
}

static u64 time_kernels(hipStream_t stream, unsigned int *counter, long count, u64 duration_ns)
{
	work job = { WORK_MAGIC, duration_ns, 1, 1 };
	void *arguments[] = { &job, &counter };
	u64 start = clock_ns(CLOCK_BOOTTIME);

	for (long i = 0; i < count; i++)
		MUST(hipExtLaunchKernel((const void *)step, 1, 64, arguments, 0, stream, nullptr,
					event, 0));
	MUST(hipStreamSynchronize(stream));
	return clock_ns(CLOCK_BOOTTIME) - start;
}

static u64 time_buffers()
{
	void *buffer;
	u64 start;

	usleep(SETTLE_US);
	start = clock_ns(CLOCK_BOOTTIME);
	for (long i = 0; i < BUFFERS_IN_BURST; i++) {
		MUST(hipMalloc(&buffer, BUFFER_BYTES));
		MUST(hipFree(buffer));
	}
	return clock_ns(CLOCK_BOOTTIME) - start;
}

int main(int argc, char **argv)
{
	long launches = 20000, kernel_us = 20, bursts = 5;
	bool events = false;
	const setting settings[] = {
		{ .name = "launches", .number = &launches },
		{ .name = "kernel-us", .number = &kernel_us },
		{ .name = "bursts", .number = &bursts },
		{ .name = "events", .flag = &events },
		{},
	};
	u64 kernels_ns, buffers_ns = 0;
	unsigned int *counter;
	hipStream_t stream;
	void *keeper;

	parse_settings(argv, settings);
	REQUIRE(launches > 0 && kernel_us >= 0 && bursts > 0);
	MUST(hipStreamCreate(&stream));
	if (events)
		MUST(hipEventCreate(&event));
	MUST(hipHostMalloc(&counter, sizeof(*counter)));
	*counter = 0;
	time_kernels(stream, counter, WARM_UP, kernel_us * NSEC_PER_USEC);
	pass_gate();

	kernels_ns = time_kernels(stream, counter, launches, kernel_us * NSEC_PER_USEC);
	REQUIRE(*counter == WARM_UP + launches);
	/* The others come from the block that this one keeps, so the emulated driver takes no part.
	 */
	MUST(hipMalloc(&keeper, BUFFER_BYTES));
	for (long i = 0; i < bursts; i++)
		buffers_ns += time_buffers();
	MUST(hipFree(keeper));
	report("time",
	       "\"launches\":%ld,\"ns_per_kernel\":%llu,\"buffers\":%ld,\"ns_per_buffer\":%llu",
	       launches, kernels_ns / launches, bursts * BUFFERS_IN_BURST,
	       buffers_ns / (bursts * BUFFERS_IN_BURST));
	return 0;
}
