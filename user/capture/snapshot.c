// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "capture/devices.h"
#include "capture/snapshot.h"
#include "capture/symboliser.h"
#include "util/clock.h"

#define GLIMPSES_MAX 65536
/* Each also costs a sync of the trace, and a diagnosis. */
#define SNAPSHOT_PRICE_NS (200 * NSEC_PER_MSEC)
/* Rings that are not reached in this time are left out of a rehearsal. */
#define REHEARSAL_MAX_NS NSEC_PER_SEC

struct glimpse {
	size_t size;
	u8 bytes[];
};

static void keep_glimpse(struct process *process, struct thread *thread, u64 address,
			 const void *bytes, size_t size)
{
	struct glimpse *glimpse;

	if (!thread->glimpses)
		thread->glimpses = g_hash_table_new_full(NULL, NULL, NULL, budget_free);
	/* An old packet can share its room for arguments with a newer one that has more. */
	glimpse = g_hash_table_lookup(thread->glimpses, as_key(address));
	if (glimpse ? glimpse->size > size : g_hash_table_size(thread->glimpses) >= GLIMPSES_MAX)
		return;
	glimpse = budget_alloc(process, EXPENSE_SNAPSHOTS, sizeof(*glimpse) + size);
	if (!glimpse)
		return;
	glimpse->size = size;
	memcpy(glimpse->bytes, bytes, size);
	g_hash_table_insert(thread->glimpses, as_key(address), glimpse);
}

void snapshot_glimpsed(struct process *process, struct thread *thread,
		       const struct peek_event *glimpse)
{
	keep_glimpse(process, thread, glimpse->address, glimpse->bytes, glimpse->event.detail);
}

void snapshot_write(struct snapshot *snapshot, struct record *record)
{
	if (!snapshot->rehearsal)
		emit(snapshot->process->decoder, record);
}

size_t snapshot_read(struct snapshot *snapshot, u64 address, void *buffer, size_t size, bool *late)
{
	GHashTable *glimpses = snapshot->thread ? snapshot->thread->glimpses : NULL;
	struct glimpse *glimpse = glimpses ? g_hash_table_lookup(glimpses, as_key(address)) : NULL;
	ssize_t length;

	if (glimpse && !snapshot->rehearsal) {
		size = MIN(size, glimpse->size);
		memcpy(buffer, glimpse->bytes, size);
		return size;
	}
	/* A probe cannot fault a page in, but we can if the process has survived. */
	length = address ? remote_read(snapshot->process, address, buffer, size) : 0;
	*late |= snapshot->thread && length > 0;
	if (snapshot->rehearsal && snapshot->thread && length > 0)
		keep_glimpse(snapshot->process, snapshot->thread, address, buffer, length);
	return MAX(length, 0);
}

void snapshot_begin_ring(struct snapshot *snapshot, struct ring *ring,
			 struct record_ring *described)
{
	struct record record = { .type = RECORD_RING, .time = snapshot->time };

	if (ring->holds_work && ring->read_index == described->read_index &&
	    snapshot->time > ring->moved_at)
		described->stalled_ns = snapshot->time - ring->moved_at;
	if (snapshot->stalled_ns && described->stalled_ns >= snapshot->stalled_ns &&
	    budget_grow(snapshot->process, ring, sizeof(struct record_resumed))) {
		struct record_resumed stall = { described->snapshot, described->ring };

		described->flags |= RING_STALLED;
		g_array_append_val(ring->stalled_in, stall);
	}
	if (ring->place.ring == snapshot->blamed_ring)
		described->flags |= RING_BLAMED;
	record.ring = *described;
	snapshot_write(snapshot, &record);
}

/* Whether there is time for another ring. The last was begun at *@began. */
static bool may_go_on(struct snapshot *snapshot, u64 *began)
{
	if (snapshot->rehearsal)
		return now_ns() - *began < REHEARSAL_MAX_NS;
	budget_spend(snapshot->process, EXPENSE_SNAPSHOTS, *began, true);
	*began = now_ns();
	return budget_allows(snapshot->process, EXPENSE_SNAPSHOTS);
}

void snapshot_take(struct snapshot *snapshot)
{
	struct record record = { .type = RECORD_SNAPSHOT, .time = snapshot->time };
	struct process *process = snapshot->process;
	struct decoder *decoder = process->decoder;
	g_autoptr(GList) rings = rings_list(process);
	u64 began = now_ns();
	u32 count = 0;

	snapshot->record.snapshot = snapshot->rehearsal ? 0 : ++decoder->last_snapshot;
	snapshot->record.process = process->id;
	snapshot->record.device = devices_hip_number(process, snapshot->record.gpu);
	for (GList *link = rings; link && may_go_on(snapshot, &began); link = link->next) {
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
	budget_spend(process, EXPENSE_SNAPSHOTS, began - SNAPSHOT_PRICE_NS, true);
	record.snapshot = snapshot->record;
	emit(decoder, &record);
	if (snapshot->thread)
		g_clear_pointer(&snapshot->thread->glimpses, g_hash_table_unref);
	if (decoder->symboliser)
		symboliser_hurry(decoder->symboliser, process);
}
