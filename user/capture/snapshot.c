// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <unistd.h>

#include "capture/devices.h"
#include "capture/snapshot.h"
#include "capture/symboliser.h"

#define GLIMPSES_MAX 65536

static void keep_glimpse(struct thread *thread, u64 address, const void *bytes, size_t size)
{
	GBytes *earlier;

	if (!thread->glimpses)
		thread->glimpses =
			g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_bytes_unref);
	/* An old packet can share its room for arguments with a newer one that has more. */
	earlier = g_hash_table_lookup(thread->glimpses, as_key(address));
	if (earlier ? g_bytes_get_size(earlier) <= size :
		      g_hash_table_size(thread->glimpses) < GLIMPSES_MAX)
		g_hash_table_insert(thread->glimpses, as_key(address), g_bytes_new(bytes, size));
}

void snapshot_glimpsed(struct thread *thread, const struct peek_event *glimpse)
{
	keep_glimpse(thread, glimpse->address, glimpse->bytes, glimpse->event.detail);
}

void snapshot_write(struct snapshot *snapshot, struct record *record)
{
	if (!snapshot->rehearsal)
		emit(snapshot->process->decoder, record);
}

size_t snapshot_read(struct snapshot *snapshot, u64 address, void *buffer, size_t size, bool *late)
{
	GHashTable *glimpses = snapshot->thread ? snapshot->thread->glimpses : NULL;
	GBytes *glimpse = glimpses ? g_hash_table_lookup(glimpses, as_key(address)) : NULL;
	ssize_t length;

	if (glimpse && !snapshot->rehearsal) {
		size = MIN(size, g_bytes_get_size(glimpse));
		memcpy(buffer, g_bytes_get_data(glimpse, NULL), size);
		return size;
	}
	/* A probe cannot fault a page in, but we can if the process has survived. */
	length = address ? pread(snapshot->process->memory, buffer, size, address) : 0;
	*late |= snapshot->thread && length > 0;
	if (snapshot->rehearsal && snapshot->thread && length > 0)
		keep_glimpse(snapshot->thread, address, buffer, length);
	return MAX(length, 0);
}

void snapshot_begin_ring(struct snapshot *snapshot, struct ring *ring,
			 struct record_ring *described)
{
	struct record record = { .type = RECORD_RING, .time = snapshot->time };

	if (ring->holds_work && ring->read_index == described->read_index &&
	    snapshot->time > ring->moved_at)
		described->stalled_ns = snapshot->time - ring->moved_at;
	if (snapshot->stalled_ns && described->stalled_ns >= snapshot->stalled_ns) {
		struct record_resumed stall = { described->snapshot, described->ring };

		described->flags |= RING_STALLED;
		g_array_append_val(ring->stalled_in, stall);
	}
	if (ring->place.ring == snapshot->blamed_ring)
		described->flags |= RING_BLAMED;
	record.ring = *described;
	snapshot_write(snapshot, &record);
}

void snapshot_take(struct snapshot *snapshot)
{
	struct record record = { .type = RECORD_SNAPSHOT, .time = snapshot->time };
	struct process *process = snapshot->process;
	struct decoder *decoder = process->decoder;
	g_autoptr(GList) rings = rings_list(process);
	u32 count = 0;

	snapshot->record.snapshot = snapshot->rehearsal ? 0 : ++decoder->last_snapshot;
	snapshot->record.process = process->id;
	snapshot->record.device = devices_hip_number(process, snapshot->record.gpu);
	for (GList *link = rings; link; link = link->next) {
		struct ring *ring = link->data;
		struct record_ring described = {
			.snapshot = snapshot->record.snapshot,
			.ring = ++count,
			.gpu = ring->place.gpu,
			.device = devices_hip_number(process, ring->place.gpu),
			.engine = ring->place.sdma_bytes ? RING_SDMA : RING_AQL,
		};

		if (ring->place.sdma_bytes)
			snapshot_sdma(snapshot, ring, &described);
		else
			snapshot_aql(snapshot, ring, &described);
	}
	if (snapshot->rehearsal)
		return;
	record.snapshot = snapshot->record;
	emit(decoder, &record);
	if (snapshot->thread)
		g_clear_pointer(&snapshot->thread->glimpses, g_hash_table_unref);
	if (decoder->symboliser)
		symboliser_hurry(decoder->symboliser, process);
}
