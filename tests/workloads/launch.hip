// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Threads that each drive a stream with kernels, copies and events, and check the results. */
#include <hip/hip_runtime.h>
#include <pthread.h>

#include <algorithm>
#include <cstring>
#include <mutex>
#include <random>
#include <thread>
#include <vector>

#include "device.h"
#include "workload.h"

constexpr unsigned int COUNTERS = 16;
constexpr size_t BUFFER_BYTES = 2 * MiB;
constexpr int GRAPH_NODES = 1200;
constexpr int GRAPH_REPLAYS = 3;

static long threads = 1, launches = 200, gpus = 1, busy_seconds;
static bool graph, no_copies;
static pthread_barrier_t all_threads;

struct lane {
	unsigned int index;
	int gpu;
	hipStream_t stream;
	hipEvent_t before, after;
	unsigned int *counters;
	unsigned int expected;
	long launched;
	char *first, *second, *peer, *pinned_in, *pinned_out;
};

extern "C" __global__ void plain_step(work job, unsigned int *data)
{
	perform(job, data);
}

namespace solver
{
__global__ void relax(work job, unsigned int *data, float weight)
{
	perform(job, data);
}

template <typename T, int radius> __global__ void stencil(work job, unsigned int *data, T scale)
{
	perform(job, data);
}
} // namespace solver

template <typename Body> __global__ void for_each(work job, Body body)
{
	body(job);
}

template <int milliseconds> __global__ void busy(work job, unsigned int *data)
{
	perform(job, data);
}

static work next_work(lane &lane, u64 duration_ns)
{
	unsigned int addend = 1 + lane.launched++ % 7;

	lane.expected += addend;
	return work{ WORK_MAGIC, duration_ns, COUNTERS, addend };
}

/* The grid is one work-item high for the first thread, two for the second, and so on. */
static void launch_next(lane &lane)
{
	long n = lane.launched;
	dim3 blocks(1 + n % 13, lane.index + 1), block(64 << n % 3);
	work job = next_work(lane, (5 + n % 4 * 10) * NSEC_PER_USEC);
	unsigned int *data = lane.counters;

	switch (n % 5) {
	case 0:
		plain_step<<<blocks, block, 0, lane.stream>>>(job, data);
		break;
	case 1:
		solver::relax<<<blocks, block, 0, lane.stream>>>(job, data, 0.5f);
		break;
	case 2:
		solver::stencil<float, 3><<<blocks, block, 0, lane.stream>>>(job, data, 2.0f);
		break;
	case 3:
		solver::stencil<double, 7><<<blocks, block, 0, lane.stream>>>(job, data, 2.0);
		break;
	default:
		for_each<<<blocks, block, 0, lane.stream>>>(
			job, [data] __device__(work inner) { perform(inner, data); });
	}
	MUST(hipGetLastError());
}

static void copy(lane &lane, void *dst, const void *src, size_t bytes)
{
	MUST(hipMemcpyAsync(dst, src, bytes, hipMemcpyDefault, lane.stream));
}

static void round_trip(lane &lane, char *in, char *out, size_t bytes)
{
	fill_pattern(in, bytes, lane.launched);
	copy(lane, lane.first, in, bytes);
	copy(lane, lane.second, lane.first, bytes);
	copy(lane, out, lane.second, bytes);
	MUST(hipStreamSynchronize(lane.stream));
	REQUIRE(!memcmp(in, out, bytes));
}

static void copy_pinned(lane &lane, size_t bytes)
{
	round_trip(lane, lane.pinned_in, lane.pinned_out, bytes);
}

static void copy_pageable(lane &lane, size_t bytes)
{
	std::vector<char> in(bytes), out(bytes);

	round_trip(lane, in.data(), out.data(), bytes);
}

static void copy_through_peer(lane &lane, size_t bytes)
{
	int other = (lane.gpu + 1) % gpus;

	if (!lane.peer)
		return;
	fill_pattern(lane.pinned_in, bytes, lane.launched);
	copy(lane, lane.first, lane.pinned_in, bytes);
	MUST(hipMemcpyPeerAsync(lane.peer, other, lane.first, lane.gpu, bytes, lane.stream));
	MUST(hipMemcpyPeerAsync(lane.second, lane.gpu, lane.peer, other, bytes, lane.stream));
	copy(lane, lane.pinned_out, lane.second, bytes);
	MUST(hipStreamSynchronize(lane.stream));
	REQUIRE(!memcmp(lane.pinned_in, lane.pinned_out, bytes));
}

static void copy_2d(lane &lane, size_t bytes)
{
	const size_t width = 200 + bytes % 64 * 4, height = 24;

	fill_pattern(lane.pinned_in, width * height, lane.launched);
	MUST(hipMemcpy2DAsync(lane.first, 512, lane.pinned_in, width, width, height,
			      hipMemcpyHostToDevice, lane.stream));
	MUST(hipMemcpy2DAsync(lane.second, 1024, lane.first, 512, width, height,
			      hipMemcpyDeviceToDevice, lane.stream));
	MUST(hipMemcpy2DAsync(lane.pinned_out, width, lane.second, 1024, width, height,
			      hipMemcpyDeviceToHost, lane.stream));
	MUST(hipStreamSynchronize(lane.stream));
	REQUIRE(!memcmp(lane.pinned_in, lane.pinned_out, width * height));
}

static void fill(lane &lane, size_t bytes)
{
	const size_t pitch = 32, width = 12, height = 3;
	char value = 1 + lane.launched % 100;

	MUST(hipMemsetAsync(lane.first, value, bytes, lane.stream));
	MUST(hipMemset2DAsync(lane.first, pitch, 0, width, height, lane.stream));
	copy(lane, lane.pinned_out, lane.first, bytes);
	MUST(hipStreamSynchronize(lane.stream));
	for (size_t i = 0; i < bytes; i++)
		REQUIRE(lane.pinned_out[i] ==
			(i / pitch < height && i % pitch < width ? 0 : value));
}

static void time_with_events(lane &lane, size_t)
{
	dim3 blocks(1, lane.index + 1);
	float milliseconds;

	MUST(hipEventRecord(lane.before, lane.stream));
	plain_step<<<blocks, 64, 0, lane.stream>>>(next_work(lane, NSEC_PER_MSEC), lane.counters);
	MUST(hipEventRecord(lane.after, lane.stream));
	MUST(hipEventSynchronize(lane.after));
	MUST(hipEventElapsedTime(&milliseconds, lane.before, lane.after));
	REQUIRE(milliseconds > 0.9f && milliseconds < 600000);
}

static void run_mixed(lane &lane)
{
	static void (*const interludes[])(struct lane &, size_t) = {
		copy_pinned, copy_pageable, copy_2d, fill, copy_through_peer, time_with_events,
	};
	/* On both sides of the sizes at which HIP changes between kernels, staging and pinning. */
	static const size_t sizes[] = { 100001, 1200 * KiB, 4096, 333, 64 * KiB };
	long interval = std::clamp(launches / 16, 2L, 300L), end = lane.launched + launches;

	for (size_t round = 0; lane.launched < end; round++) {
		for (long i = 0; i < interval && lane.launched < end; i++)
			launch_next(lane);
		if (!no_copies && lane.launched < end)
			interludes[round % ARRAY_SIZE(interludes)](
				lane, sizes[round % ARRAY_SIZE(sizes)]);
	}
}

static void run_graph(lane &lane)
{
	/* HIP loses nodes when threads build graphs side by side, traced or not. */
	static std::mutex building;
	unsigned int before = lane.expected;
	hipGraphExec_t executable;
	hipGraph_t captured;

	building.lock();
	MUST(hipStreamBeginCapture(lane.stream, hipStreamCaptureModeThreadLocal));
	for (int i = 0; i < GRAPH_NODES; i++)
		launch_next(lane);
	MUST(hipStreamEndCapture(lane.stream, &captured));
	MUST(hipGraphInstantiate(&executable, captured, nullptr, nullptr, 0));
	building.unlock();
	for (int i = 0; i < GRAPH_REPLAYS; i++) {
		MUST(hipGraphLaunch(executable, lane.stream));
		MUST(hipStreamSynchronize(lane.stream));
	}
	MUST(hipGraphExecDestroy(executable));
	MUST(hipGraphDestroy(captured));
	lane.expected += (GRAPH_REPLAYS - 1) * (lane.expected - before);
	lane.launched += (GRAPH_REPLAYS - 1) * GRAPH_NODES;
}

template <int milliseconds> static void launch_busy(lane &lane)
{
	work job = next_work(lane, milliseconds * NSEC_PER_MSEC);

	busy<milliseconds><<<dim3(1, lane.index + 1), 64, 0, lane.stream>>>(job, lane.counters);
}

static void run_busy(lane &lane)
{
	u64 end = clock_ns(CLOCK_BOOTTIME) + busy_seconds * NSEC_PER_SEC;
	std::vector<void (*)(struct lane &)> round;
	std::minstd_rand random(lane.index + 1);

	for (int i = 0; i < 8; i++)
		round.insert(round.end(), { launch_busy<1>, launch_busy<2>, launch_busy<5>,
					    launch_busy<10>, launch_busy<20> });
	while (clock_ns(CLOCK_BOOTTIME) < end) {
		std::shuffle(round.begin(), round.end(), random);
		for (auto launch : round)
			launch(lane);
		MUST(hipStreamSynchronize(lane.stream));
	}
}

static char *allocate(int gpu, size_t bytes)
{
	char *buffer;

	MUST(hipSetDevice(gpu));
	MUST(hipMalloc(&buffer, bytes));
	report("alloc", "\"address\":\"%p\",\"bytes\":%zu,\"gpu\":%d", buffer, bytes, gpu);
	return buffer;
}

static void open_lane(lane &lane)
{
	if (gpus > 1)
		lane.peer = allocate((lane.gpu + 1) % gpus, BUFFER_BYTES);
	lane.first = allocate(lane.gpu, BUFFER_BYTES);
	lane.second = allocate(lane.gpu, BUFFER_BYTES);
	lane.counters = (unsigned int *)allocate(lane.gpu, COUNTERS * sizeof(*lane.counters));
	MUST(hipHostMalloc(&lane.pinned_in, BUFFER_BYTES));
	MUST(hipHostMalloc(&lane.pinned_out, BUFFER_BYTES));
	MUST(hipStreamCreateWithFlags(&lane.stream, hipStreamNonBlocking));
	MUST(hipEventCreate(&lane.before));
	MUST(hipEventCreate(&lane.after));
	MUST(hipMemsetAsync(lane.counters, 0, COUNTERS * sizeof(*lane.counters), lane.stream));
	launch_next(lane);
	copy_pinned(lane, 64 * KiB);
}

static void close_lane(lane &lane)
{
	auto *counters = (unsigned int *)lane.pinned_out;

	copy(lane, counters, lane.counters, COUNTERS * sizeof(*counters));
	MUST(hipStreamSynchronize(lane.stream));
	REQUIRE(std::count(counters, counters + COUNTERS, lane.expected) == COUNTERS);
	report("thread", "\"thread\":%u,\"gpu\":%d,\"launches\":%ld", lane.index, lane.gpu,
	       lane.launched);
	/* Freeing waits for every stream, and ROCm 5 forbids that while one is being captured. */
	pthread_barrier_wait(&all_threads);
	for (void *buffer : { lane.first, lane.second, lane.peer, (char *)lane.counters })
		MUST(hipFree(buffer));
	MUST(hipHostFree(lane.pinned_in));
	MUST(hipHostFree(lane.pinned_out));
	MUST(hipEventDestroy(lane.before));
	MUST(hipEventDestroy(lane.after));
	MUST(hipStreamDestroy(lane.stream));
}

static void run_lane(unsigned int index)
{
	lane lane = {};

	lane.index = index;
	lane.gpu = index % gpus;
	open_lane(lane);
	if (pthread_barrier_wait(&all_threads))
		pass_gate();
	pthread_barrier_wait(&all_threads);
	if (busy_seconds)
		run_busy(lane);
	else if (graph)
		run_graph(lane);
	else
		run_mixed(lane);
	close_lane(lane);
}

static void enable_peers()
{
	for (int gpu = 0; gpus > 1 && gpu < gpus; gpu++) {
		MUST(hipSetDevice(gpu));
		MUST(hipDeviceEnablePeerAccess((gpu + 1) % gpus, 0));
	}
}

int main(int argc, char **argv)
{
	const setting settings[] = {
		{ .name = "threads", .number = &threads },
		{ .name = "launches", .number = &launches },
		{ .name = "gpus", .number = &gpus },
		{ .name = "busy", .number = &busy_seconds },
		{ .name = "graph", .flag = &graph },
		{ .name = "no-copies", .flag = &no_copies },
		{},
	};
	std::vector<std::thread> others;
	int present;

	parse_settings(argv, settings);
	MUST(hipGetDeviceCount(&present));
	REQUIRE(threads > 0 && gpus > 0 && gpus <= present);
	enable_peers();
	pthread_barrier_init(&all_threads, nullptr, threads);
	for (int i = 1; i < threads; i++)
		others.emplace_back(run_lane, i);
	run_lane(0);
	for (auto &thread : others)
		thread.join();
	return 0;
}
