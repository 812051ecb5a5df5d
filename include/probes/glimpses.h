/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What a snapshot will ask of a ring. The includer defines glimpse(), which is like peek(). */
#ifndef GPUTRACE_PROBES_GLIMPSES_H
#define GPUTRACE_PROBES_GLIMPSES_H

#include "rings.h"

/* For a kernel whose descriptor cannot be read: VRAM is slow, so only the likeliest get more. */
#define USUAL_ARGUMENT_BYTES 1024
#define NEAR_PACKETS	     16

#define KERNARG_SIZE_OFFSET 8

static __always_inline int glimpse_arguments(u64 arguments, u64 kernel_object, u64 guess)
{
	u64 in_page = PAGE_BYTES - arguments % PAGE_BYTES;
	u32 bytes;

	if (read_user(&bytes, kernel_object + KERNARG_SIZE_OFFSET) || !bytes ||
	    bytes > SNAPSHOT_ARGUMENT_BYTES)
		bytes = guess;
	/* A read is all or nothing. */
	return glimpse(arguments, bytes) && glimpse(arguments, in_page < bytes ? in_page : bytes);
}

/* Returns 1 if the GPU has not taken it yet. */
__global u64 glimpse_packet(u64 address, u64 distance)
{
	struct aql_packet packet;
	bool barrier;

	if (read_user(&packet, address) || glimpse(address, sizeof(packet)))
		return 1;
	glimpse(packet.completion_signal, sizeof(struct hsa_signal_head));
	barrier = packet.type == AQL_BARRIER_AND || packet.type == AQL_BARRIER_OR ||
		  is_barrier_value(&packet);
	if (!barrier && packet.kernel_object)
		glimpse_arguments(packet.arguments, packet.kernel_object,
				  distance + NEAR_PACKETS < 2 * NEAR_PACKETS ?
					  SNAPSHOT_ARGUMENT_BYTES :
					  USUAL_ARGUMENT_BYTES);
	if (barrier)
		glimpse(packet.dependencies[0], sizeof(struct hsa_signal_head));
	for (int i = 1; barrier && packet.type != AQL_VENDOR && i < 5; i++)
		glimpse(packet.dependencies[i], sizeof(struct hsa_signal_head));
	return packet.type != AQL_INVALID;
}

/* What was in flight goes first, oldest first, in case the room runs out. */
__global int glimpse_ahead(u64 ring, u64 slots, u64 first, u64 count, u64 depth)
{
	u64 untaken = 0;

	for (u64 i = 0; i < SNAPSHOT_PACKETS_MAX && i < count && untaken < depth; i++)
		untaken += glimpse_packet(aql_slot_address(ring, slots, first + i), i);
	return 0;
}

__global int glimpse_behind(u64 ring, u64 slots, u64 end, u64 count)
{
	for (u64 i = 1; i <= DEPTH_FULL && i <= count; i++)
		glimpse_packet(aql_slot_address(ring, slots, end - i), -i);
	return 0;
}

static __always_inline int glimpse_aql(u64 address, u64 depth)
{
	struct hsa_queue queue;

	if (read_user(&queue, address) || !is_plausible_queue(&queue) ||
	    glimpse(address, sizeof(queue)))
		return 0;
	glimpse_ahead(queue.ring, queue.slots, queue.read_index,
		      queue.write_index - queue.read_index, depth);
	return glimpse_behind(queue.ring, queue.slots, queue.read_index,
			      queue.read_index - first_snapshot_packet(&queue, depth));
}

__global int glimpse_sdma(u64 ring, u64 bytes, u64 read_address, u64 write_address)
{
	u64 read_index;

	if (read_user(&read_index, read_address))
		return 0;
	glimpse(read_address, sizeof(u64));
	glimpse(write_address, sizeof(u64));
	for (u64 i = 0; i < SDMA_PIECES; i++)
		glimpse(ring + ((first_sdma_piece(read_index) + i * SDMA_PIECE_BYTES) &
				(bytes - 1)),
			SDMA_PIECE_BYTES);
	return 0;
}

static __always_inline int glimpse_ring(const struct ring_place *place, u32 gpu)
{
	if (place->sdma_bytes)
		return glimpse_sdma(place->ring, place->sdma_bytes, place->read_index,
				    place->write_index);
	return glimpse_aql(queue_of_ring(place), snapshot_depth(place->gpu, gpu));
}

#endif
