// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The packet processor: which packet of an AQL queue starts when, and what the ring shows. */
#include <string.h>

#include "kernel.h"
#include "memory.h"
#include "packet.h"

#define KERNARG_SIZE_OFFSET	8 /* in a kernel descriptor */
#define MAX_OVERLAP		4
#define LAZY_PACKETS		7
#define OVERWRITTEN_DOORBELL_NS (500 * NSEC_PER_MSEC)

struct aql_queue {
	struct queue queue;
	u64 covered;	/* one past the highest doorbell value */
	u64 next;	/* the first packet that has not started */
	u64 read_index; /* as the process sees it */
	bool blocked;	/* the next packet waits for a signal */
	bool classified;
	bool internal;
	/* Packets below this may have had a doorbell that was overwritten before we looked. */
	u64 suspected;
	u64 suspected_since; /* 0 before the write index has been read */
	u64 waiting;	     /* those of them below this have been valid since then */
	int running_count;
	struct packet running[MAX_OVERLAP]; /* oldest first */
};

static u64 slot_address(const struct aql_queue *aql, u64 index)
{
	return aql->queue.ring + index * sizeof(union aql_slot) % aql->queue.ring_bytes;
}

static bool read_valid_slot(struct aql_queue *aql, u64 index, union aql_slot *slot)
{
	return !device_read(aql->queue.device, slot_address(aql, index), slot, sizeof(*slot)) &&
	       slot_type(slot) != HSA_PACKET_TYPE_INVALID;
}

static void publish_read_index(struct aql_queue *aql, bool idle)
{
	u64 index = aql->next;

	if (machine.read_index != READ_INDEX_EARLY && aql->running_count)
		index = aql->running[0].index;
	if (index == aql->read_index)
		return;
	if (machine.read_index == READ_INDEX_LAZY && !idle &&
	    index < aql->read_index + LAZY_PACKETS)
		return;
	aql->read_index = index;
	device_write(aql->queue.device, aql->queue.read_pointer, &index, sizeof(index));
}

/* Nothing marks ROCr's own queues, so the first packet that is not a barrier decides. */
static void classify(struct aql_queue *aql)
{
	union aql_slot slot;
	u64 index = aql->next;

	while (index < aql->covered && read_valid_slot(aql, index++, &slot)) {
		if (!slot_is_barrier(&slot)) {
			aql->internal = slot_is_internal(aql->queue.device, &slot);
			break;
		}
	}
	aql->classified = true;
}

static bool end_due_packet(struct aql_queue *aql, u64 now)
{
	for (int i = 0; i < aql->running_count; i++) {
		struct packet packet;
		u64 end_ns;

		if (aql->running[i].due > now) {
			aql->queue.due = MIN(aql->queue.due, aql->running[i].due);
			continue;
		}
		if (packet_is_waiting(&aql->queue, &aql->running[i])) {
			aql->queue.due = MIN(aql->queue.due, WHEN_POLLED);
			continue;
		}
		packet = aql->running[i];
		memmove(&aql->running[i], &aql->running[i + 1],
			(--aql->running_count - i) * sizeof(packet));
		end_ns = packet_end(&aql->queue, &packet);
		if (!aql->queue.halted) {
			publish_read_index(aql, false);
			packet_signal(&aql->queue, &packet, end_ns);
		}
		packet_release(&packet);
		return true;
	}
	return false;
}

static bool has_room(const struct aql_queue *aql)
{
	const struct packet *last = &aql->running[MAX(aql->running_count, 1) - 1];

	return !aql->running_count || (aql->running_count < MAX_OVERLAP &&
				       slot_type(&last->slot) == HSA_PACKET_TYPE_KERNEL_DISPATCH);
}

static void consume_slot(struct aql_queue *aql, u64 index)
{
	struct device *device = aql->queue.device;
	u16 invalid = HSA_PACKET_TYPE_INVALID;
	u64 address = slot_address(aql, index);

	if (machine.broken & BREAK_BODIES)
		device_scramble(device, address + sizeof(invalid),
				sizeof(union aql_slot) - sizeof(invalid));
	device_write(device, address, &invalid, sizeof(invalid));
}

static bool start_next_packet(struct aql_queue *aql)
{
	struct device *device = aql->queue.device;
	struct packet *packet;
	union aql_slot slot;

	if (aql->next >= aql->covered || !has_room(aql))
		return false;
	aql->queue.due = MIN(aql->queue.due, WHEN_POLLED);
	if (!read_valid_slot(aql, aql->next, &slot))
		return false;
	if (aql->running_count && slot.header & 1 << HSA_PACKET_HEADER_BARRIER)
		return false;
	device->actor = (struct actor){ &aql->queue, "barrier", NULL, aql->next };
	aql->blocked = !slot_dependencies_met(device, &slot);
	if (aql->blocked)
		return false;
	if (!aql->classified)
		classify(aql);

	packet = &aql->running[aql->running_count++];
	*packet = (struct packet){ .slot = slot, .index = aql->next++, .internal = aql->internal };
	packet_prepare(&aql->queue, packet);
	consume_slot(aql, packet->index);
	publish_read_index(aql, false);
	packet_start(&aql->queue, packet);
	return true;
}

static u64 end_of_valid_suspects(struct aql_queue *aql)
{
	union aql_slot slot;
	u64 lap = aql->queue.ring_bytes / sizeof(slot), index = aql->covered;

	while (index < MIN(aql->suspected, aql->covered + lap) &&
	       read_valid_slot(aql, index, &slot))
		index++;
	return index;
}

/*
 * Hardware sees every doorbell. We poll, so when two threads ring out of order we may see only
 * the lower value. A packet that was reserved by then, and that stays valid for far longer than
 * a running thread needs to ring for it, must have lost its doorbell that way.
 */
static bool recover_overwritten_doorbell(struct aql_queue *aql, u64 now)
{
	struct queue *queue = &aql->queue;

	if (!aql->suspected_since) {
		aql->suspected_since = now;
		aql->waiting = 0;
		device_read(queue->device, queue->write_pointer, &aql->suspected, sizeof(u64));
	}
	if (aql->suspected <= aql->covered)
		return false;
	queue->due = WHEN_POLLED;
	if (aql->waiting <= aql->covered || process_is_stopped(queue->device->process)) {
		aql->waiting = end_of_valid_suspects(aql);
		aql->suspected_since = now;
	}
	if (now - aql->suspected_since < OVERWRITTEN_DOORBELL_NS)
		return false;
	aql->covered = aql->waiting;
	return true;
}

static bool aql_step(struct queue *queue, u64 doorbell)
{
	struct aql_queue *aql = (struct aql_queue *)queue;
	u64 now = now_ns();

	if (doorbell != queue->last_doorbell) {
		aql->covered = MAX(aql->covered, doorbell + 1);
		aql->suspected_since = 0;
	}
	if (end_due_packet(aql, now) || start_next_packet(aql))
		return true;
	if (aql->running_count)
		return false;
	publish_read_index(aql, true);
	return aql->next == aql->covered && recover_overwritten_doorbell(aql, now);
}

static struct actor aql_oldest(struct queue *queue)
{
	struct aql_queue *aql = (struct aql_queue *)queue;

	if (aql->running_count)
		return packet_actor(queue, &aql->running[0]);
	return (struct actor){ queue, aql->blocked ? "barrier" : NULL, NULL, aql->next };
}

static void obscure_arguments_of(struct device *device, const hsa_kernel_dispatch_packet_t *packet)
{
	g_autoptr(GRefString) name = kernel_name(device, packet->kernel_object);
	u32 bytes;

	if (name && !device_peek(device, packet->kernel_object + KERNARG_SIZE_OFFSET, &bytes,
				 sizeof(bytes)))
		device_obscure(device, (u64)packet->kernarg_address, bytes);
}

static void aql_obscure_arguments(struct queue *queue)
{
	struct aql_queue *aql = (struct aql_queue *)queue;
	u64 used = MIN(aql->covered, queue->ring_bytes / sizeof(union aql_slot));
	union aql_slot slot;

	for (u64 index = 0; index < used; index++)
		if (!device_peek(queue->device, slot_address(aql, index), &slot, sizeof(slot)))
			obscure_arguments_of(queue->device, &slot.dispatch);
}

static void aql_destroy(struct queue *queue)
{
	struct aql_queue *aql = (struct aql_queue *)queue;

	for (int i = 0; i < aql->running_count; i++)
		packet_release(&aql->running[i]);
}

const struct engine aql_engine = {
	.name = "aql",
	.queue_size = sizeof(struct aql_queue),
	.initial_doorbell = -1,
	.step = aql_step,
	.oldest = aql_oldest,
	.obscure_arguments = aql_obscure_arguments,
	.destroy = aql_destroy,
};
