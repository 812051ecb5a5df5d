// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Threads that write raw AQL packets of every type into shared queues. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "code.h"
#include "emulator/work.h"

#define SIGNALS_PER_THREAD 16
#define OTHER_PACKET_EVERY 8
#define POLL_US		   50

#define BARRIER_BIT (1 << HSA_PACKET_HEADER_BARRIER)
#define SYSTEM_FENCES                                                        \
	(HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE | \
	 HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE)

union packet {
	u32 first_word;
	hsa_kernel_dispatch_packet_t dispatch;
	hsa_barrier_and_packet_t barrier;
	hsa_amd_barrier_value_packet_t vendor;
};

struct arguments {
	struct work work;
	unsigned int *data;
	char hidden[480];
};

struct target {
	hsa_queue_t *queue;
	int gpu;
};

/* A completion signal, and the dispatch that has it. */
struct ticket {
	hsa_signal_t signal;
	const struct target *target;
	u64 index;
};

struct producer {
	pthread_t thread;
	long number;
	long dispatches;
	struct arguments *arguments;
	struct ticket tickets[SIGNALS_PER_THREAD];
};

static long threads = 1, packets = 300, queue_count = 1, ring_size = 1024, batch = 1, gpus = 1;
static long kernel_us = 10, doorbell_delay_us;
static const char *doorbell = "screlease", *from = "file", *code;
static bool signals, one_counter, bad_signal, watch, stale_doorbell;

static void (*ring_doorbell)(hsa_signal_t signal, hsa_signal_value_t value);
static struct kernel kernels[MAX_GPUS][CHOSEN_KERNELS];
static struct target *targets;
static hsa_signal_t zero_signal, one_signal, countdown;

static u64 reserve(hsa_queue_t *queue, u64 count)
{
	u64 first = hsa_queue_add_write_index_screlease(queue, count);

	while (first + count > hsa_queue_load_read_index_scacquire(queue) + queue->size)
		usleep(POLL_US);
	return first;
}

static void publish(hsa_queue_t *queue, u64 index, const union packet *packet)
{
	union packet *slot = (union packet *)queue->base_address + index % queue->size;

	memcpy(&slot->first_word + 1, &packet->first_word + 1, sizeof(*slot) - sizeof(u32));
	__atomic_store_n(&slot->first_word, packet->first_word, __ATOMIC_RELEASE);
}

static void redeem(struct ticket *ticket)
{
	const struct target *target = ticket->target;
	hsa_amd_profiling_dispatch_time_t time;

	if (!target)
		return;
	wait_for_zero(ticket->signal);
	MUST(hsa_amd_profiling_get_dispatch_time(platform.gpus[target->gpu], ticket->signal,
						 &time));
	REQUIRE(time.start && time.start <= time.end);
	report("stamp", "\"queue\":\"%p\",\"index\":%llu,\"start_ns\":%llu,\"end_ns\":%llu",
	       target->queue->base_address, ticket->index, timestamp_to_ns(time.start),
	       timestamp_to_ns(time.end));
	ticket->target = NULL;
}

/* The grid's height is the thread's number plus one. One in four may overlap its predecessor. */
static union packet make_dispatch(struct producer *producer, const struct target *target, u64 index)
{
	long n = producer->dispatches++;
	union packet packet = {
		.dispatch = {
			.header = HSA_PACKET_TYPE_KERNEL_DISPATCH | SYSTEM_FENCES |
				  (n % 4 == 3 ? 0 : BARRIER_BIT),
			.setup = 2,
			.workgroup_size_x = 64,
			.workgroup_size_y = 1,
			.workgroup_size_z = 1,
			.grid_size_x = 64 * (1 + n % 11),
			.grid_size_y = producer->number + 1,
			.grid_size_z = 1,
			.kernel_object = kernels[target->gpu][n % CHOSEN_KERNELS].object,
			.kernarg_address = producer->arguments,
			.completion_signal = countdown,
		},
	};

	if (signals) {
		struct ticket *ticket = &producer->tickets[n % SIGNALS_PER_THREAD];

		REQUIRE(!ticket->target);
		*ticket = (struct ticket){ ticket->signal, target, index };
		hsa_signal_store_relaxed(ticket->signal, 1);
		packet.dispatch.completion_signal = ticket->signal;
	}
	return packet;
}

static union packet make_other(long n)
{
	union packet packet = { .barrier.header = BARRIER_BIT };

	switch (n % 3) {
	case 0:
		packet.barrier.header |= HSA_PACKET_TYPE_BARRIER_AND;
		packet.barrier.dep_signal[0] = packet.barrier.dep_signal[4] = zero_signal;
		break;
	case 1:
		packet.barrier.header |= HSA_PACKET_TYPE_BARRIER_OR;
		packet.barrier.dep_signal[0] = one_signal;
		packet.barrier.dep_signal[1] = zero_signal;
		break;
	default:
		packet.vendor.header.AmdFormat = HSA_AMD_PACKET_TYPE_BARRIER_VALUE;
		packet.vendor.signal = one_signal;
		packet.vendor.value = 1;
		packet.vendor.mask = -1;
		packet.vendor.cond = HSA_SIGNAL_CONDITION_EQ;
	}
	return packet;
}

/* Prints how far the read index is into a batch, once its last packet has been consumed. */
static void watch_batch(hsa_queue_t *queue, u64 first, long count)
{
	union packet *last =
		(union packet *)queue->base_address + (first + count - 1) % queue->size;

	while ((u8)__atomic_load_n(&last->first_word, __ATOMIC_ACQUIRE) != HSA_PACKET_TYPE_INVALID)
		usleep(POLL_US);
	usleep(kernel_us / 10);
	report("watch", "\"passed\":%llu", hsa_queue_load_read_index_scacquire(queue) - first);
}

/* Submits the thread's packets from number @n on, with one doorbell. */
static void submit(struct producer *producer, const struct target *target, long n, long count)
{
	u64 first;

	/* Waiting with slots reserved could hold up the very packet that is awaited. */
	for (long i = 0; signals && i < count; i++)
		redeem(&producer->tickets[(producer->dispatches + i) % SIGNALS_PER_THREAD]);
	first = reserve(target->queue, count);
	for (long i = 0; i < count; i++, n++) {
		union packet packet = (n + 1) % OTHER_PACKET_EVERY ?
					      make_dispatch(producer, target, first + i) :
					      make_other(n / OTHER_PACKET_EVERY);

		publish(target->queue, first + i, &packet);
	}
	if (doorbell_delay_us)
		usleep(doorbell_delay_us);
	ring_doorbell(target->queue->doorbell_signal, first + count - 1);
	if (stale_doorbell)
		ring_doorbell(target->queue->doorbell_signal, first);
	if (watch)
		watch_batch(target->queue, first, count);
}

static void *produce(void *data)
{
	struct producer *producer = data;
	long turn = producer->number;

	for (long n = 0; n < packets; n += batch)
		submit(producer, &targets[turn++ % queue_count], n,
		       batch < packets - n ? batch : packets - n);
	for (int i = 0; i < SIGNALS_PER_THREAD; i++)
		redeem(&producer->tickets[i]);
	report("thread", "\"thread\":%ld,\"launches\":%ld", producer->number, producer->dispatches);
	return NULL;
}

static void drain_queues(void)
{
	union packet packet = { .barrier.header =
					HSA_PACKET_TYPE_BARRIER_AND | BARRIER_BIT | SYSTEM_FENCES };

	packet.barrier.completion_signal = create_signal(queue_count);
	for (long i = 0; i < queue_count; i++) {
		u64 index = reserve(targets[i].queue, 1);

		publish(targets[i].queue, index, &packet);
		ring_doorbell(targets[i].queue->doorbell_signal, index);
	}
	wait_for_zero(packet.barrier.completion_signal);
	MUST(hsa_signal_destroy(packet.barrier.completion_signal));
}

static void signal_nowhere(void)
{
	union packet packet = { .barrier = { .header = HSA_PACKET_TYPE_BARRIER_AND | BARRIER_BIT,
					     .completion_signal = { 0x123456000 } } };
	u64 index = reserve(targets[0].queue, 1);

	publish(targets[0].queue, index, &packet);
	ring_doorbell(targets[0].queue->doorbell_signal, index);
}

static void create_queues(void)
{
	targets = calloc(queue_count, sizeof(*targets));
	REQUIRE(targets);
	for (long i = 0; i < queue_count; i++) {
		struct target *target = &targets[i];

		target->gpu = i % gpus;
		MUST(hsa_queue_create(platform.gpus[target->gpu], ring_size, HSA_QUEUE_TYPE_MULTI,
				      NULL, NULL, 0, 0, &target->queue));
		MUST(hsa_amd_profiling_set_profiler_enabled(target->queue, signals));
		report("queue", "\"queue\":\"%p\",\"gpu\":%d,\"size\":%u",
		       target->queue->base_address, target->gpu, target->queue->size);
	}
}

static struct producer *create_producers(unsigned int *counter)
{
	struct arguments *arguments = allocate_shared(platform.system, sizeof(*arguments));
	struct producer *producers = calloc(threads, sizeof(*producers));

	REQUIRE(producers);
	*arguments = (struct arguments){ .data = counter };
	if (!code)
		arguments->work = (struct work){ WORK_MAGIC, kernel_us * NSEC_PER_USEC, 1, 1 };
	for (long i = 0; i < threads; i++) {
		producers[i].number = i;
		producers[i].arguments = arguments;
		for (int j = 0; signals && j < SIGNALS_PER_THREAD; j++)
			producers[i].tickets[j].signal = create_signal(0);
	}
	return producers;
}

static void configure(char **argv)
{
	const struct setting settings[] = {
		{ "threads", .number = &threads },
		{ "packets", .number = &packets },
		{ "queues", .number = &queue_count },
		{ "ring-size", .number = &ring_size },
		{ "batch", .number = &batch },
		{ "gpus", .number = &gpus },
		{ "kernel-us", .number = &kernel_us },
		{ "doorbell-delay-us", .number = &doorbell_delay_us },
		{ "doorbell", .text = &doorbell },
		{ "from", .text = &from },
		{ "code", .text = &code },
		{ "signals", .flag = &signals },
		{ "countdown", .flag = &one_counter },
		{ "bad-signal", .flag = &bad_signal },
		{ "watch", .flag = &watch },
		{ "stale-doorbell", .flag = &stale_doorbell },
		{ 0 },
	};

	parse_settings(argv, settings);
	REQUIRE(threads && queue_count && gpus && batch && batch <= ring_size);
	REQUIRE(!signals || batch <= SIGNALS_PER_THREAD);
	REQUIRE(!strcmp(from, "file") || !strcmp(from, "memory"));
	REQUIRE(!strcmp(doorbell, "relaxed") || !strcmp(doorbell, "screlease"));
	ring_doorbell =
		strcmp(doorbell, "relaxed") ? hsa_signal_store_screlease : hsa_signal_store_relaxed;
}

int main(int argc, char **argv)
{
	struct producer *producers;
	unsigned int *counter;
	long dispatches = 0;

	configure(argv);
	platform_open();
	REQUIRE(gpus <= platform.gpu_count);
	for (int gpu = 0; gpu < gpus; gpu++)
		load_kernels(gpu, code, !strcmp(from, "memory"), kernels[gpu]);
	zero_signal = create_signal(0);
	one_signal = create_signal(1);
	if (one_counter)
		countdown = create_signal(threads * (packets - packets / OTHER_PACKET_EVERY));
	counter = allocate_shared(platform.system, sizeof(*counter));
	*counter = 0;
	producers = create_producers(counter);
	create_queues();
	drain_queues();
	pass_gate();

	for (long i = 0; i < threads; i++)
		MUST(pthread_create(&producers[i].thread, NULL, produce, &producers[i]));
	for (long i = 0; i < threads; i++) {
		MUST(pthread_join(producers[i].thread, NULL));
		dispatches += producers[i].dispatches;
	}
	if (bad_signal)
		signal_nowhere();
	if (one_counter)
		wait_for_zero(countdown);
	else
		drain_queues();
	REQUIRE(*counter == (code ? 0 : dispatches));
	if (one_counter)
		drain_queues();
	for (long i = 0; i < queue_count; i++)
		MUST(hsa_queue_destroy(targets[i].queue));
	free(producers);
	return 0;
}
