// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "capture/ring.h"
#include "util/clock.h"

/* No GPU is that fast, so the index is garbage. */
#define PACKETS_PER_POLL_MAX (1U << 24)

struct rings {
	GHashTable *by_slot;
	GHashTable *by_read_index;
	u32 found;
};

static void ring_free(void *entry)
{
	g_array_unref(((struct ring *)entry)->stalled_in);
	budget_free(entry);
}

struct rings *rings_new(void)
{
	struct rings *rings = g_new0(struct rings, 1);

	rings->by_slot = g_hash_table_new_full(NULL, NULL, NULL, ring_free);
	rings->by_read_index = g_hash_table_new(NULL, NULL);
	return rings;
}

static void tell_source(struct process *process, u32 slot, const struct ring_place *place)
{
	struct source *source = process->decoder->source;

	source->set_ring(source, process->identity.event.time, slot, place);
}

static void withdraw(void *slot, void *ring, void *process)
{
	tell_source(process, GPOINTER_TO_UINT(slot), NULL);
}

void rings_free(struct process *process)
{
	g_hash_table_foreach(process->rings->by_slot, withdraw, process);
	g_hash_table_unref(process->rings->by_slot);
	g_hash_table_unref(process->rings->by_read_index);
	g_free(process->rings);
}

static void note_movement(struct process *process, struct ring *ring)
{
	struct record record = { .type = RECORD_RESUMED, .time = now_ns() };

	for (u32 i = 0; i < ring->stalled_in->len; i++) {
		record.resumed = g_array_index(ring->stalled_in, struct record_resumed, i);
		emit(process->decoder, &record);
	}
	budget_shrink(ring, ring->stalled_in->len * sizeof(record.resumed));
	g_array_set_size(ring->stalled_in, 0);
	ring->timed_out = false;
	ring->moved_at = record.time;
}

void rings_succeeded(struct process *process)
{
	g_autoptr(GList) rings = rings_list(process);

	for (GList *link = rings; link; link = link->next)
		note_movement(process, link->data);
}

static struct ring *ring_at(struct process *process, u64 read_index)
{
	return g_hash_table_lookup(process->rings->by_read_index, as_key(read_index));
}

struct ring *ring_of_queue(struct process *process, u64 address)
{
	return ring_at(process, address + offsetof(struct hsa_queue, read_index));
}

static void forget(struct process *process, struct ring *ring)
{
	if (!ring)
		return;
	/* Runtimes drain a queue before they destroy it. */
	note_movement(process, ring);
	/* The source follows the others itself, and may have reused the slot by now. */
	if (ring->slot >= CREATED_RINGS_MAX)
		tell_source(process, ring->slot, NULL);
	g_hash_table_remove(process->rings->by_read_index, as_key(ring->place.read_index));
	g_hash_table_remove(process->rings->by_slot, as_key(ring->slot));
}

static bool add(struct process *process, u32 slot, struct ring_place place)
{
	const struct topology *topology = &process->decoder->topology;
	struct ring *ring = budget_alloc(process, EXPENSE_QUEUES, sizeof(*ring));

	if (!ring)
		return false;
	if (!place.gpu && topology->count == 1)
		place.gpu = topology->gpus[0].id;
	*ring = (struct ring){ .place = place, .slot = slot };
	ring->stalled_in = g_array_new(false, false, sizeof(struct record_resumed));
	g_hash_table_insert(process->rings->by_slot, as_key(slot), ring);
	g_hash_table_insert(process->rings->by_read_index, as_key(place.read_index), ring);
	return true;
}

void ring_destroyed(struct process *process, u32 slot)
{
	if (slot < CREATED_RINGS_MAX)
		forget(process, g_hash_table_lookup(process->rings->by_slot, as_key(slot)));
}

/* Without doorbells nothing else would put it in the trace. */
static void announce_if_unprobed(struct process *process, const struct ring_place *place,
				 const struct hsa_queue *state)
{
	if (process->level == LEVEL_FAULTS && !place->sdma_bytes)
		ring_announce(process, queue_of_ring(place), state, place->gpu, 0);
}

void ring_created(struct process *process, const union kfd_arguments *kfd)
{
	/* The runtime has not filled in the real one yet. */
	struct hsa_queue state = { .ring = kfd->create_queue.ring,
				   .slots = kfd->create_queue.ring_bytes /
					    sizeof(struct aql_packet) };
	struct ring_place place;

	if (!place_created_ring(kfd, &place))
		return;
	ring_destroyed(process, kfd->create_queue.id);
	forget(process, ring_at(process, place.read_index));
	if (add(process, kfd->create_queue.id, place))
		announce_if_unprobed(process, &place, &state);
}

u32 ring_closing(struct process *process, u64 address)
{
	struct ring *ring = ring_of_queue(process, address);
	u32 id = ring ? ring->queue : 0;

	forget(process, ring);
	return id;
}

void ring_found(struct process *process, const struct ring_place *place)
{
	u32 slot = CREATED_RINGS_MAX + process->rings->found;

	if (slot == RINGS_MAX || ring_at(process, place->read_index) || !add(process, slot, *place))
		return;
	process->rings->found++;
	tell_source(process, slot, place);
}

void ring_found_aql(struct process *process, u64 address, const struct hsa_queue *state, u32 gpu)
{
	struct ring_place place = {
		.ring = state->ring,
		.read_index = address + offsetof(struct hsa_queue, read_index),
		.write_index = address + offsetof(struct hsa_queue, write_index),
		.gpu = gpu,
	};

	ring_found(process, &place);
	announce_if_unprobed(process, &place, state);
}

bool rings_exist(const struct process *process)
{
	return g_hash_table_size(process->rings->by_slot);
}

static int compare_slots(const void *left, const void *right)
{
	return (int)((const struct ring *)left)->slot - (int)((const struct ring *)right)->slot;
}

GList *rings_list(struct process *process)
{
	return g_list_sort(g_hash_table_get_values(process->rings->by_slot), compare_slots);
}

u32 ring_announce(struct process *process, u64 address, const struct hsa_queue *state, u32 gpu,
		  u64 first_index)
{
	struct ring *ring = ring_of_queue(process, address);
	struct record record = { .type = RECORD_QUEUE };

	if (ring && ring->queue)
		return ring->queue;
	record.queue = (struct record_queue){
		.queue = ++process->decoder->last_queue,
		.process = process->id,
		.gpu = ring ? ring->place.gpu : gpu,
		.slots = state->slots,
		.hsa_id = state->id,
		.ring_address = state->ring,
		.first_index = first_index,
	};
	emit(process->decoder, &record);
	if (ring)
		ring->queue = record.queue.queue;
	return record.queue.queue;
}

static bool is_unfinished(struct process *process, u64 handle)
{
	struct hsa_signal_head signal;

	return handle && !process_read(process, handle, &signal, sizeof(signal)) &&
	       signal.kind == SIGNAL_KIND_USER && signal.value > 0;
}

/* Some GPUs pass a kernel when it starts, so an empty ring can be busy. */
static u64 tail_signal(struct process *process, const struct hsa_queue *queue)
{
	struct aql_packet last;

	if (!queue->read_index || !is_plausible_queue(queue) ||
	    process_read(process,
			 aql_slot_address(queue->ring, queue->slots, queue->read_index - 1), &last,
			 sizeof(last)))
		return 0;
	return last.workgroup[0] && last.kernel_object ? last.completion_signal : 0;
}

static int read_indices(struct process *process, const struct ring_place *place,
			struct hsa_queue *state)
{
	if (!place->sdma_bytes)
		return process_read(process, queue_of_ring(place), state, sizeof(*state));
	return process_read(process, place->read_index, &state->read_index, sizeof(u64)) ?:
		       process_read(process, place->write_index, &state->write_index, sizeof(u64));
}

static void count_packets(struct process *process, const struct ring *ring, u64 read_index)
{
	struct decoder *decoder = process->decoder;
	u64 packets = read_index - ring->read_index;
	bool is_old = !ring->moved_at && ring->slot >= CREATED_RINGS_MAX &&
		      process->coverage == STARTED_EARLIER;

	if (ring->place.sdma_bytes || is_old || !packets || packets > PACKETS_PER_POLL_MAX)
		return;
	process->packets += packets;
	if (decoder->count_packets)
		decoder->count_packets(decoder->context, ring->place.gpu, packets);
}

static void poll_ring(struct process *process, struct ring *ring)
{
	struct hsa_queue state = { 0 };
	bool moved, held = ring->holds_work;

	if (read_indices(process, &ring->place, &state))
		return;
	ring->polled_at = now_ns();
	moved = state.read_index != ring->read_index || !ring->moved_at;
	count_packets(process, ring, state.read_index);
	ring->read_index = state.read_index;
	if (moved && !ring->place.sdma_bytes)
		ring->tail_signal =
			state.write_index == state.read_index ? tail_signal(process, &state) : 0;
	if (!is_unfinished(process, ring->tail_signal))
		ring->tail_signal = 0;
	ring->pending = state.write_index - MIN(state.read_index, state.write_index);
	ring->holds_work = state.write_index > state.read_index || ring->tail_signal;
	if (moved || !held || !ring->holds_work)
		note_movement(process, ring);
}

bool rings_poll(struct process *process, u64 timeout)
{
	bool timed_out = false;
	GHashTableIter each;
	struct ring *ring;

	g_hash_table_iter_init(&each, process->rings->by_slot);
	while (g_hash_table_iter_next(&each, NULL, (void **)&ring)) {
		poll_ring(process, ring);
		if (timeout && ring->holds_work && !ring->timed_out &&
		    now_ns() - ring->moved_at >= timeout)
			timed_out = ring->timed_out = true;
	}
	return timed_out;
}

u64 ring_stalled_ns(const struct ring *ring)
{
	return ring->polled_at - MIN(ring->moved_at, ring->polled_at);
}

static int has_been_still(void *slot, void *entry, void *since)
{
	const struct ring *ring = entry;

	return ring->holds_work && ring->moved_at <= *(u64 *)since;
}

bool rings_have_stalled(struct process *process, u64 timeout)
{
	return g_hash_table_find(process->rings->by_slot, has_been_still,
				 &(u64){ now_ns() - timeout });
}
