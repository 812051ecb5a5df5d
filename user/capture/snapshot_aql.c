// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "capture/blit.h"
#include "capture/code.h"
#include "capture/image.h"
#include "capture/packet.h"
#include "capture/queue.h"
#include "capture/snapshot.h"
#include "util/range_map.h"

/* For a kernel with no metadata, such as the runtime's own */
#define UNKNOWN_ARGUMENT_BYTES 256

enum condition {
	CONDITION_EQUAL,
	CONDITION_NOT_EQUAL,
	CONDITION_LESS,
	CONDITION_AT_LEAST,
};

struct slot {
	struct aql_packet packet;
	struct record_held_packet held;
	struct kernel *kernel;
	u32 argument_bytes;
	bool late;
};

static bool read_signal(struct snapshot *snapshot, struct slot *slot, u64 handle, s64 *value)
{
	struct hsa_signal_head signal;

	if (snapshot_read(snapshot, handle, &signal, sizeof(signal), &slot->late) !=
		    sizeof(signal) ||
	    signal.kind != SIGNAL_KIND_USER)
		return false;
	*value = signal.value;
	return true;
}

static bool is_met(const struct aql_packet *packet, s64 value)
{
	s64 wanted = packet->dependencies[1];

	if (!is_barrier_value(packet))
		return !value;
	value &= packet->dependencies[2];
	switch ((u32)packet->dependencies[3]) {
	case CONDITION_EQUAL:
		return value == wanted;
	case CONDITION_NOT_EQUAL:
		return value != wanted;
	case CONDITION_LESS:
		return value < wanted;
	default:
		return value >= wanted;
	}
}

static void find_awaited(struct snapshot *snapshot, struct slot *slot)
{
	const struct aql_packet *packet = &slot->packet;
	size_t count = is_barrier_value(packet) ? 1 : ARRAY_SIZE(packet->dependencies);

	for (size_t i = 0; i < count && !slot->held.awaited; i++) {
		s64 value = 1;

		read_signal(snapshot, slot, packet->dependencies[i], &value);
		if (is_met(packet, value))
			continue;
		slot->held.awaited = packet->dependencies[i];
		slot->held.awaited_value = slot->held.awaited ? value : 0;
	}
}

/* All but the arguments' bytes. Anything but a header that hardware knows makes it unknown. */
static void read_slot(struct snapshot *snapshot, const struct hsa_queue *queue, struct slot *slot)
{
	struct record_held_packet *held = &slot->held;
	struct aql_packet *packet = &slot->packet;
	struct record_packet meaning = { 0 };
	s64 value;

	if (snapshot_read(snapshot, aql_slot_address(queue->ring, queue->slots, held->index),
			  packet, sizeof(*packet), &slot->late) != sizeof(*packet) ||
	    packet->type > AQL_BARRIER_OR) {
		*packet = (struct aql_packet){ 0 };
		held->flags = HELD_UNREADABLE;
		return;
	}
	slot->kernel = packet_identify(snapshot->process, packet, &meaning);
	held->kind = meaning.kind;
	held->kernel = meaning.kernel;
	held->completion = packet->completion_signal;
	held->flags = (meaning.flags & PACKET_ORDERED ? HELD_ORDERED : 0) |
		      (meaning.flags & PACKET_CONSUMED ? HELD_CONSUMED : 0);
	if (read_signal(snapshot, slot, held->completion, &value) && value <= 0)
		held->flags |= HELD_SIGNALLED;
	/* A barrier has zeros where a dispatch has its workgroup, even once its header is reset. */
	if (held->kind == PACKET_UNKNOWN && !packet->workgroup[0] && !packet->workgroup[1])
		held->flags |= HELD_NO_KERNEL;
	if (held->kind == PACKET_BARRIER_AND || held->kind == PACKET_BARRIER_OR ||
	    held->kind == PACKET_BARRIER_VALUE) {
		find_awaited(snapshot, slot);
	} else if (held->kind != PACKET_VENDOR && !(held->flags & HELD_NO_KERNEL)) {
		held->kernel_object = packet->kernel_object;
		memcpy(held->grid, meaning.grid, sizeof(held->grid));
		slot->argument_bytes =
			slot->kernel ? slot->kernel->argument_bytes : UNKNOWN_ARGUMENT_BYTES;
	}
}

static GArray *read_slots(struct snapshot *snapshot, const struct hsa_queue *queue, u64 depth)
{
	GArray *slots = g_array_new(false, true, sizeof(struct slot));
	u64 end = MIN(queue->write_index,
		      queue->read_index + MIN(queue->slots, SNAPSHOT_PACKETS_MAX));
	u64 untaken = 0;

	for (u64 index = first_snapshot_packet(queue, depth); index < end && untaken < depth;
	     index++) {
		struct slot slot = { .held.index = index };

		read_slot(snapshot, queue, &slot);
		untaken += index >= queue->read_index && !(slot.held.flags & HELD_CONSUMED);
		g_array_append_val(slots, slot);
	}
	return slots;
}

static bool is_same_launch(const struct aql_packet *a, const struct aql_packet *b)
{
	return a->kernel_object == b->kernel_object && a->arguments == b->arguments;
}

/*
 * The runtime hands out the room for arguments again after a synchronise. Launches that share it
 * on purpose, as the replays of a graph do, are of one kernel, so the bytes still suit them all.
 */
static void mark_recycled(GArray *slots)
{
	for (u32 i = 0; i < slots->len; i++) {
		struct slot *slot = &g_array_index(slots, struct slot, i);
		struct range room = range_of(slot->packet.arguments, slot->argument_bytes);

		for (u32 j = i + 1; slot->kernel && slot->argument_bytes && j < slots->len; j++) {
			struct slot *later = &g_array_index(slots, struct slot, j);
			struct range taken =
				range_of(later->packet.arguments, later->argument_bytes);

			if (later->kernel && later->argument_bytes &&
			    !range_compare(&room, &taken, NULL) &&
			    !is_same_launch(&slot->packet, &later->packet))
				slot->held.flags |= HELD_RECYCLED;
		}
	}
}

static void write_blit(struct snapshot *snapshot, const struct slot *slot, const u8 *arguments)
{
	struct record record = { .type = RECORD_HELD_COPY, .time = snapshot->time };
	struct record_transfer transfer = { 0 };

	if (!blit_decode(slot->kernel->blit, arguments, &transfer))
		return;
	record.held_copy = (struct record_held_copy){
		.snapshot = slot->held.snapshot,
		.ring = slot->held.ring,
		.index = slot->held.index,
		.kind = transfer.kind,
		.flags = slot->held.flags,
		.src = transfer.src,
		.src_bytes = transfer.kind == TRANSFER_COPY ? transfer.bytes : 0,
		.dst = transfer.dst,
		.dst_bytes = transfer.bytes,
	};
	snapshot_write(snapshot, &record);
}

static void write_slot(struct snapshot *snapshot, struct slot *slot)
{
	struct record record = { .type = RECORD_HELD_PACKET, .time = snapshot->time };
	u8 arguments[SNAPSHOT_ARGUMENT_BYTES] = { 0 };
	u32 size = 0;

	if (slot->argument_bytes && !(slot->held.flags & HELD_RECYCLED))
		size = snapshot_read(snapshot, slot->packet.arguments, arguments,
				     slot->argument_bytes, &slot->late);
	if (slot->kernel && !snapshot->rehearsal)
		code_restate_kernel(snapshot->process, slot->held.kernel_object,
				    slot->held.snapshot);
	slot->held.flags |= slot->late ? HELD_READ_LATE : 0;
	record.held_packet = slot->held;
	record.held_packet.arguments = (struct blob){ arguments, size };
	snapshot_write(snapshot, &record);
	if (size && slot->kernel && slot->kernel->blit)
		write_blit(snapshot, slot, arguments);
}

void snapshot_aql(struct snapshot *snapshot, struct ring *ring, struct record_ring *described)
{
	u64 address = queue_of_ring(&ring->place);
	g_autoptr(GArray) slots = NULL;
	struct hsa_queue queue;
	bool late = false;

	if (snapshot_read(snapshot, address, &queue, sizeof(queue), &late) != sizeof(queue) ||
	    !is_plausible_queue(&queue) || queue.ring != ring->place.ring) {
		described->flags |= RING_UNREADABLE;
		described->queue = ring->queue;
		return snapshot_begin_ring(snapshot, ring, described);
	}
	if (!queue.write_index)
		return;
	described->queue = ring_announce(snapshot->process, address, &queue, 0, 0);
	described->read_index = queue.read_index;
	described->write_index = queue.write_index;
	slots = read_slots(snapshot, &queue, snapshot_depth(ring->place.gpu, snapshot->full_gpu));
	mark_recycled(slots);
	snapshot_begin_ring(snapshot, ring, described);
	for (u32 i = 0; i < slots->len; i++) {
		struct slot *slot = &g_array_index(slots, struct slot, i);
		struct launched launch = queue_launch(snapshot->process, address, slot->held.index);

		slot->late |= late;
		slot->held.snapshot = described->snapshot;
		slot->held.ring = described->ring;
		slot->held.submit_ns = launch.time;
		slot->held.stack = launch.stack;
		write_slot(snapshot, slot);
	}
}
