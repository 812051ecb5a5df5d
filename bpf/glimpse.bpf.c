// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Global functions keep the verifier's work small, but older kernels nest at most eight. */
#include "glimpse.h"

#include "probes/peeks.h"

#define SLOT_STRIDE 128

/* The event that ends the snapshot needs some room too. */
__global int glimpse(u64 address, u64 bytes)
{
	if (bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA) <= congestion_bytes / 6 * 7)
		return peek_as(EVENT_GLIMPSE, address, bytes);
	if (address)
		count_loss(LOSS_GLIMPSES);
	return -1;
}

#include "probes/glimpses.h"

__global int glimpse_slot(u64 epoch, u64 slot, u32 gpu)
{
	struct ring_key key = { epoch, slot };
	struct ring_place *place = bpf_map_lookup_elem(&rings, &key);

	return place ? glimpse_ring(place, gpu) : 0;
}

__global int glimpse_slots(u64 epoch, u64 first, u32 gpu)
{
	for (u64 i = 0; i < SLOT_STRIDE; i++)
		glimpse_slot(epoch, first + i, gpu);
	return 0;
}

__global int glimpse_rings(u64 epoch, u32 gpu)
{
	for (u64 first = 0; first < RINGS_MAX; first += SLOT_STRIDE)
		glimpse_slots(epoch, first, gpu);
	return 0;
}
