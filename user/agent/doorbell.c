// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Queue submissions. A doorbell submits the packets after the nearest lower index that was rung.
 * Some may be another thread's, or not yet written: the decoder sorts that out.
 */
#include <string.h>

#include "agent/queue.h"
#include "agent/stamps.h"
#include "agent/thunk.h"
#include "util/clock.h"

enum store {
	STORE_RELEASE,
	STORE_RELAXED,
	STORES
};

static void (*next_store[STORES])(u64 signal, u64 value);

static bool is_plain_kernel(u64 kernel_object)
{
	return atomic_load_explicit(&session->channel->plain_kernels[hash_bits(kernel_object,
									       PLAIN_KERNEL_BITS)],
				    memory_order_relaxed) == kernel_object;
}

__attribute__((noinline)) static void add_signal_and_arguments(struct long_packet_event *full,
							       bool arguments)
{
	const struct aql_packet *packet = &full->seen.packet;

	if (!read_signal(&full->signal, packet->completion_signal)) {
		full->seen.event.detail |= SEEN_SIGNAL;
		full->signal_time = now_ns();
	}
	/* Short arguments may end their mapping. */
	if (arguments && (!read_user(&full->arguments, packet->arguments) ||
			  !read_memory(full->arguments, ARGUMENT_BYTES / 2, packet->arguments)))
		full->seen.event.detail |= SEEN_ARGUMENTS;
}

static void send_packet(struct queue *queue, u64 index, u64 time, u32 detail)
{
	volatile struct hsa_queue *real = queue->real;
	volatile struct aql_packet *slot = queue_slot(queue, index);
	struct packet_event *seen;
	struct aql_packet packet;
	bool arguments, is_long;
	u8 type;

	/* In this order, so that a body is trusted only if it was complete before it was read. */
	detail |= real->read_index > index ? SEEN_PASSED : 0;
	type = slot->type;
	atomic_thread_fence(memory_order_acquire);
	memcpy(&packet, (void *)slot, sizeof(packet));
	packet.type = type;
	atomic_thread_fence(memory_order_acquire);
	if (real->read_index > index && real->write_index > index + real->slots)
		detail |= SEEN_LAPPED;

	arguments = packet.kernel_object && !is_plain_kernel(packet.kernel_object);
	is_long = (arguments || packet.completion_signal) && !(detail & SEEN_LAPPED);
	/* Twice, so that each size is a constant. */
	if (is_long)
		seen = reserve_at(time, sizeof(struct long_packet_event), EVENT_PACKET, detail,
				  LOSS_PACKETS);
	else
		seen = reserve_at(time, sizeof(*seen), EVENT_PACKET, detail, LOSS_PACKETS);
	if (!seen)
		return;
	seen->doorbell = real->doorbell;
	seen->index = index;
	seen->packet = packet;
	if (is_long)
		add_signal_and_arguments((void *)seen, arguments);
	submit(seen);
}

__attribute__((noinline)) static void announce(struct queue *queue)
{
	const struct hsa_signal *doorbell = pointer_to(queue->real->doorbell);
	struct queue_event *found = reserve(sizeof(*found), EVENT_QUEUE, 0, LOSS_STATE);

	if (!found)
		return;
	found->address = (size_t)queue->real;
	found->doorbell_register = doorbell->value;
	memcpy(&found->queue, (void *)queue->real, sizeof(found->queue));
	submit(found);
	queue->announced = true;
}

static void send_packets(struct queue *queue, u64 first, u64 last, u64 time,
			 const struct stack_registers *stack)
{
	if (!atomic_load_explicit(&queue->announced, memory_order_acquire))
		announce(queue);
	if (stack)
		send_stack(stack);
	for (u64 index = first; index < last; index++)
		send_packet(queue, index, time, 0);
	send_packet(queue, last, time, SEEN_RUNG);
}

__attribute__((noinline)) static void ring_any(struct queue *queue, u64 index,
					       const struct stack_registers *stack)
{
	u64 end = queue->real->write_index, mask = queue->real->slots - 1, first;

	if (!end)
		return;
	/* The GPU forgives a program that rings the write index itself. */
	index = index < end ? index : end - 1;
	if (queue->loans)
		loans_make(queue, index);
	for (first = index; first && index - first < mask; first--)
		if (atomic_load_explicit(&queue->rung[(first - 1) & mask], memory_order_acquire) ==
		    (u32)first)
			break;
	send_packets(queue, first, index, now_ns(), stack);
	atomic_store_explicit(&queue->rung[index & mask], index + 1, memory_order_release);
}

/* The other tool decides what reaches the GPU, so its queue is read afterwards. */
__attribute__((noinline)) static void ring_intercepted(struct queue *queue, enum store store,
						       u64 value,
						       const struct stack_registers *stack)
{
	u64 time = now_ns(), first = queue->sent, end;

	next_store[store](queue->doorbell, value);
	end = queue->real->write_index;
	while (first < end && !atomic_compare_exchange_weak(&queue->sent, &first, end))
		;
	if (first < end)
		send_packets(queue, first, end - 1, time, stack);
}

/* The common case: a queue's next packet, which launches a known kernel and has no signal. */
static __always_inline bool is_plain_successor(struct queue *queue, u64 index)
{
	volatile struct aql_packet *slot = queue_slot(queue, index);

	return !queue->loans && queue->announced && index < queue->real->write_index &&
	       queue->rung[(index - 1) & (queue->real->slots - 1)] == (u32)index &&
	       slot->type == AQL_DISPATCH && !slot->completion_signal &&
	       is_plain_kernel(slot->kernel_object);
}

/* Apart, since after so many tests the compiler would take it for rare, and make it small. */
__attribute__((noinline, hot)) static void ring_next(struct queue *queue, u64 index)
{
	struct packet_event *seen =
		reserve_at(now_ns(), sizeof(*seen), EVENT_PACKET, SEEN_RUNG, LOSS_PACKETS);

	if (seen) {
		seen->doorbell = queue->doorbell;
		seen->index = index;
		memcpy(&seen->packet, (void *)queue_slot(queue, index), sizeof(seen->packet));
		/* A GPU that another thread has rung may be marking it invalid. */
		seen->packet.type = AQL_DISPATCH;
		atomic_thread_fence(memory_order_acquire);
		if (queue->real->read_index > index) {
			discard(seen);
			return ring_any(queue, index, NULL);
		}
		submit(seen);
	}
	atomic_store_explicit(&queue->rung[index & (queue->real->slots - 1)], index + 1,
			      memory_order_release);
}

static __always_inline void signal_stored(enum store store, u64 signal, u64 value,
					  const struct stack_registers *stack)
{
	struct queue *queue = is_recording() ? queue_of_doorbell(signal) : NULL;

	if (queue && queue->intercepted)
		return ring_intercepted(queue, store, value, stack);
	if (queue && !stack && is_plain_successor(queue, value))
		ring_next(queue, value);
	else if (queue)
		ring_any(queue, value, stack);
	next_store[store](signal, value);
}

static void store_release(u64 signal, u64 value)
{
	signal_stored(STORE_RELEASE, signal, value, NULL);
}

static void store_relaxed(u64 signal, u64 value)
{
	signal_stored(STORE_RELAXED, signal, value, NULL);
}

void store_with_stack(const struct call_registers *registers, enum store store);

__attribute__((used)) void store_with_stack(const struct call_registers *registers,
					    enum store store)
{
	signal_stored(store, registers->arguments[0], registers->arguments[1], &registers->stack);
}

THUNK(store_release_with_stack, store_with_stack, STORE_RELEASE)
THUNK(store_relaxed_with_stack, store_with_stack, STORE_RELAXED)

void doorbells_install(void)
{
	static const char loss[] = "the dispatches that it rings for will go unseen";
	bool stacks = settings.flags & AGENT_LAUNCH_STACKS;

	runtime_wrap("hsa_signal_store_screlease",
		     stacks ? (void *)store_release_with_stack : (void *)store_release,
		     &next_store[STORE_RELEASE], loss);
	runtime_wrap("hsa_signal_store_relaxed",
		     stacks ? (void *)store_relaxed_with_stack : (void *)store_relaxed,
		     &next_store[STORE_RELAXED], loss);
}
