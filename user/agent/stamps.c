// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <pthread.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/stamps.h"
#include "util/clock.h"

#define SIGNAL_GPU_ONLY 1 /* it raises no interrupt */
#define CLOCK_PERIOD_NS (250 * NSEC_PER_MSEC)
/* For another thread to write a packet that it has reserved, and how often that may be in vain */
#define WRITER_PATIENCE_NS  (500 * NSEC_PER_MSEC)
#define DISAPPOINTMENTS_MAX 3

struct loans {
	pthread_mutex_t lock;
	u64 next_index;
	u32 disappointments;
	/* A circle: from @spare the signals that are back, from @oldest to @end those that are out
	 */
	u64 spare, oldest, end;
	u64 capacity;
	u64 signals[];
};

static u32 (*signal_create)(s64 value, u32 consumers, void *agents, u64 attributes, u64 *signal);
static u32 (*signal_destroy)(u64 signal);
static u32 (*set_profiling)(volatile struct hsa_queue *queue, int enable);
static u32 (*profile_copies)(bool enable);
static atomic_bool copies_are_profiled;

static u64 *loan_at(struct loans *loans, u64 position)
{
	return &loans->signals[position & (loans->capacity - 1)];
}

static volatile struct hsa_signal *signal_of(u64 handle)
{
	return pointer_to(handle);
}

struct loans *loans_new(struct queue *queue)
{
	u64 capacity = 2ULL * queue->real->slots;
	struct loans *loans;

	if (!(settings.flags & AGENT_GPU_TIME) || !signal_create || !signal_destroy ||
	    !set_profiling)
		return NULL;
	if (queue->intercepted) {
		report_gap("GPU times",
			   "another tool intercepts a queue, so its kernels may get estimates");
		return NULL;
	}
	loans = calloc(1, sizeof(*loans) + capacity * sizeof(u64));
	if (!loans || set_profiling(queue->real, true)) {
		report_gap("GPU times", "cannot profile a queue, so its kernels get estimates");
		free(loans);
		return NULL;
	}
	pthread_mutex_init(&loans->lock, NULL);
	loans->capacity = capacity;
	return loans;
}

/* The GPU may yet write to those that are out, so they stay. */
void loans_free(struct loans *loans)
{
	for (; loans && loans->spare < loans->oldest; loans->spare++)
		signal_destroy(*loan_at(loans, loans->spare));
	free(loans);
}

static void collect_locked(struct loans *loans)
{
	for (; loans->oldest < loans->end; loans->oldest++) {
		u64 signal = *loan_at(loans, loans->oldest);

		if (signal_of(signal)->value > 0)
			break;
		atomic_thread_fence(memory_order_acquire);
		send_signal(signal, SIGNAL_OBSERVED, LOSS_CALLS);
	}
}

void loans_collect(struct loans *loans)
{
	if (!loans)
		return;
	pthread_mutex_lock(&loans->lock);
	collect_locked(loans);
	for (u64 position = loans->oldest; position < loans->end; position++)
		send_signal(*loan_at(loans, position), SIGNAL_OBSERVED, LOSS_CALLS);
	pthread_mutex_unlock(&loans->lock);
}

/* 0 if there is none to be had. */
static u64 lend(struct loans *loans)
{
	u64 signal = 0;

	/* One kernel can outlast any number that follow it. The recorder watches it from here on.
	 */
	if (loans->end - loans->oldest == loans->capacity) {
		loans->spare = ++loans->oldest;
		collect_locked(loans);
	}
	if (loans->spare < loans->oldest) {
		signal = *loan_at(loans, loans->spare++);
		signal_of(signal)->value = 1;
	} else if (signal_create(1, 0, NULL, SIGNAL_GPU_ONLY, &signal)) {
		return 0;
	}
	*loan_at(loans, loans->end++) = signal;
	return signal;
}

/* Until the read index allows, a slot still holds the packet of the last lap. */
static bool is_written(const struct queue *queue, u64 index)
{
	return index < queue->real->read_index + queue->real->slots &&
	       queue_slot(queue, index)->type != AQL_INVALID;
}

/*
 * Once a doorbell covers a packet, the GPU may take it the moment that it is written, before its
 * own thread gets here. The GPU could not pass it anyway, so waiting costs the queue nothing.
 */
static bool await_writer(struct queue *queue, u64 index)
{
	u64 deadline = now_ns() + WRITER_PATIENCE_NS;

	while (queue->loans->disappointments < DISAPPOINTMENTS_MAX) {
		/* Not through libc, where the thread could be cancelled with the lock held */
		syscall(SYS_nanosleep, &(struct timespec){ .tv_nsec = 10 * NSEC_PER_USEC }, NULL);
		if (is_written(queue, index))
			return true;
		if (queue->real->read_index > index)
			return false;
		if (now_ns() > deadline) {
			if (++queue->loans->disappointments == DISAPPOINTMENTS_MAX)
				report_gap(
					"GPU times",
					"a queue's doorbell rings long before its packets are written, so those get estimates");
			break;
		}
	}
	return false;
}

static void give_signal(struct loans *loans, volatile struct aql_packet *packet)
{
	atomic_thread_fence(memory_order_acquire);
	if (!packet->completion_signal &&
	    (packet->type == AQL_DISPATCH ||
	     (packet->type == AQL_VENDOR && packet->vendor_format == AQL_VENDOR_EXTENDED_DISPATCH)))
		packet->completion_signal = lend(loans);
}

void loans_make(struct queue *queue, u64 last)
{
	struct loans *loans = queue->loans;

	pthread_mutex_lock(&loans->lock);
	collect_locked(loans);
	if (loans->next_index < queue->real->read_index)
		loans->next_index = queue->real->read_index;
	for (; loans->next_index <= last; loans->next_index++) {
		u64 index = loans->next_index;

		if (is_written(queue, index) || (index < last && await_writer(queue, index)))
			give_signal(loans, queue_slot(queue, index));
	}
	/* A ring in VRAM is write-combined. */
	__builtin_ia32_sfence();
	pthread_mutex_unlock(&loans->lock);
	sample_clocks(CLOCK_PERIOD_NS);
}

static u32 keep_profiling(struct hsa_queue *queue, int enable)
{
	return set_profiling(queue, enable || is_recording());
}

static u32 keep_profiling_copies(bool enable)
{
	return profile_copies(enable || is_recording());
}

void stamps_install(void)
{
	signal_create = runtime_function("hsa_amd_signal_create");
	signal_destroy = runtime_function("hsa_signal_destroy");
	runtime_wrap("hsa_amd_profiling_set_profiler_enabled", keep_profiling, &set_profiling,
		     "kernels get estimated times");
	runtime_wrap("hsa_amd_profiling_async_copy_enable", keep_profiling_copies, &profile_copies,
		     "copies get estimated times");
	copies_are_profiled = false;
}

/* Not at the start, when older runtimes have not yet set their copy engines up. */
void stamps_expect_copy(void)
{
	if (copies_are_profiled || !profile_copies)
		return;
	if (profile_copies(true))
		report_gap("GPU times", "cannot profile copies, so they get estimates");
	copies_are_profiled = true;
}
