// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <string.h>

#include "capture/code.h"
#include "capture/packet.h"
#include "capture/queue.h"
#include "capture/ring.h"
#include "util/clock.h"

/* No doorbell shows a packet from further back than one ring, or than this. */
#define WINDOW_MAX   (1U << 20)
#define DOUBTFUL_MAX 65536
#define LAUNCHES_MAX 16384
#define QUEUES_MAX   RINGS_MAX
/* The largest ring that the runtime makes */
#define FETCH_MAX 131072
/* No real run of this many packets is without a kernel. */
#define BARREN_MAX	 4096
#define READS_PER_SAMPLE 1024
/* An empty GHashTable */
#define TABLE_BYTES 256

struct queue {
	struct packet_queue traced;
	u64 address;
	struct hsa_queue state; /* as first seen */
	u64 first_index;
	u64 attach_index; /* packets below it were reserved before the probes were in place */
	u64 end_index;	  /* after the highest that was recorded */
	u64 last_rung;
	u64 lost_before; /* process_losses(), at its last packet */
	u64 *recorded;	 /* a bit for each of the @window indices below @end_index */
	u32 window;
	/*
	 * Copies of slots with a reset header, ahead of the read index: either consumed, or
	 * reserved and still holding an old packet. In that case a later doorbell shows the new.
	 */
	GHashTable *doubtful;
	struct launched *launches; /* by slot, for a snapshot */

	GList busy_link;
	bool busy;
	u64 read_index;
	u64 read_index_current; /* until this time, at least */
	struct {
		u64 read_index, began, ended;
	} sample;
};

struct queues {
	GHashTable *by_doorbell;
	GHashTable *by_address;
	GQueue busy;
	struct queue *recent;
};

struct queues *queues_new(void)
{
	struct queues *queues = g_new0(struct queues, 1);

	queues->by_doorbell = g_hash_table_new(NULL, NULL);
	queues->by_address = g_hash_table_new(NULL, NULL);
	return queues;
}

static void set_busy(struct queues *queues, struct queue *queue, bool busy)
{
	if (busy && !queue->busy)
		g_queue_push_tail_link(&queues->busy, &queue->busy_link);
	else if (!busy && queue->busy)
		g_queue_unlink(&queues->busy, &queue->busy_link);
	queue->busy = busy;
}

static int queue_free(void *address, void *entry, void *owner)
{
	struct process *process = owner;
	struct queue *queue = entry;

	process_count_lost(process, "unreadable packets", g_hash_table_size(queue->doubtful));
	set_busy(process->queues, queue, false);
	g_hash_table_remove(process->queues->by_doorbell, as_key(queue->state.doorbell));
	process->queues->recent = NULL;
	g_hash_table_unref(queue->doubtful);
	g_free(queue->launches);
	g_free(queue->recorded);
	budget_free(queue);
	return true;
}

void queues_free(struct process *process)
{
	struct queues *queues = process->queues;

	g_hash_table_foreach_remove(queues->by_address, queue_free, process);
	g_hash_table_unref(queues->by_doorbell);
	g_hash_table_unref(queues->by_address);
	g_free(queues);
}

u32 queue_remove(struct process *process, u64 address)
{
	struct queue *queue = g_hash_table_lookup(process->queues->by_address, as_key(address));
	u32 id;

	if (!queue)
		return 0;
	id = queue->traced.id;
	g_hash_table_remove(process->queues->by_address, as_key(address));
	queue_free(NULL, queue, process);
	return id;
}

static struct queue *find_queue(struct queues *queues, u64 doorbell)
{
	if (!queues->recent || queues->recent->state.doorbell != doorbell)
		queues->recent = g_hash_table_lookup(queues->by_doorbell, as_key(doorbell));
	return queues->recent;
}

/* NULL if there is no room for it. */
static struct queue *add_queue(struct process *process, u64 address, const struct hsa_queue *state,
			       u32 gpu)
{
	const struct topology *topology = &process->decoder->topology;
	struct queue *queue = find_queue(process->queues, state->doorbell);
	u32 window = CLAMP(2 * state->slots, 4096, WINDOW_MAX);

	/* hsa_shut_down() destroys queues without a call for each. */
	if (queue)
		queue_remove(process, queue->address);
	queue_remove(process, address);

	if (g_hash_table_size(process->queues->by_address) >= QUEUES_MAX) {
		budget_refuse(process, EXPENSE_QUEUES, "queues");
		return NULL;
	}
	queue = budget_alloc(process, EXPENSE_QUEUES, sizeof(*queue));
	if (!queue || !budget_grow(process, queue, window / 8 + TABLE_BYTES)) {
		budget_free(queue);
		return NULL;
	}
	queue->traced.gpu = gpu || topology->count != 1 ? gpu : topology->gpus[0].id;
	queue->address = address;
	queue->state = *state;
	queue->last_rung = -1;
	queue->lost_before = process_losses(process);
	queue->window = window;
	queue->recorded = g_new0(u64, queue->window / 64);
	queue->doubtful = g_hash_table_new_full(NULL, NULL, NULL, budget_free);
	queue->busy_link.data = queue;
	g_hash_table_insert(process->queues->by_doorbell, as_key(state->doorbell), queue);
	g_hash_table_insert(process->queues->by_address, as_key(address), queue);
	return queue;
}

/* A queue enters the trace with its first packet, so idle ones stay out. */
static void announce(struct process *process, struct queue *queue)
{
	if (!queue->traced.id)
		queue->traced.id = ring_announce(process, queue->address, &queue->state,
						 queue->traced.gpu, queue->first_index);
}

static u32 count_launches(const struct queue *queue)
{
	return MIN(queue->state.slots, LAUNCHES_MAX);
}

static struct launched *launch_at(struct queue *queue, u64 index)
{
	return &queue->launches[index & (count_launches(queue) - 1)];
}

static void note_launch(struct process *process, struct queue *queue,
			const struct packet_event *seen, struct launched launch)
{
	if (!queue->launches) {
		if (!budget_grow(process, queue, count_launches(queue) * sizeof(launch)))
			return;
		queue->launches = g_new0(struct launched, count_launches(queue));
	}
	/* Its own doorbell says best who launched a packet. */
	if (seen->event.detail & SEEN_RUNG || launch_at(queue, seen->index)->index != launch.index)
		*launch_at(queue, seen->index) = launch;
}

struct launched queue_launch(struct process *process, u64 address, u64 index)
{
	struct queue *queue = g_hash_table_lookup(process->queues->by_address, as_key(address));

	if (!queue || !queue->launches || launch_at(queue, index)->index != (u32)index)
		return (struct launched){ 0 };
	return *launch_at(queue, index);
}

static u64 *recorded_word(const struct queue *queue, u64 index)
{
	return &queue->recorded[(index & (queue->window - 1)) / 64];
}

static bool is_recorded(const struct queue *queue, u64 index)
{
	if (index >= queue->end_index)
		return index < queue->first_index;
	return index < queue->first_index || queue->end_index - index > queue->window ||
	       *recorded_word(queue, index) >> index % 64 & 1;
}

/* A garbage index skips a whole window, so this goes by words. */
static void clear_recorded(struct queue *queue, u64 first, u64 count)
{
	while (count) {
		u64 bits = MIN(count, 64 - first % 64);

		*recorded_word(queue, first) &= ~(~0ULL >> (64 - bits) << first % 64);
		first += bits;
		count -= bits;
	}
}

static void mark_recorded(struct queue *queue, u64 index)
{
	if (index >= queue->end_index) {
		u64 skipped = MIN(index - queue->end_index, queue->window);

		clear_recorded(queue, index - skipped, skipped);
		queue->end_index = index + 1;
	}
	/* A copy can be settled so late that its bit has become another index's. */
	if (queue->end_index - index <= queue->window)
		*recorded_word(queue, index) |= 1ULL << index % 64;
}

static void start_sampling(struct process *process, struct queue *queue, u64 time)
{
	if (queue->busy)
		return;
	queue->read_index_current = MAX(queue->read_index_current, time);
	set_busy(process->queues, queue, true);
}

static void record_packet(struct process *process, struct queue *queue,
			  const struct packet_event *seen, u64 time)
{
	bool before_attach = seen->index < queue->attach_index && !(seen->event.detail & SEEN_RUNG);

	announce(process, queue);
	mark_recorded(queue, seen->index);
	packet_record(process, &queue->traced, seen, time, before_attach);
	start_sampling(process, queue, time);
}

static void record_doorbell(struct process *process, struct queue *queue,
			    const struct packet_event *seen, u64 time)
{
	struct record record = { .type = RECORD_DOORBELL, .time = time };

	/* While a probe moves from a stub to the function behind it, both see the store. */
	if (seen->index < queue->attach_index || seen->index == queue->last_rung)
		return;
	announce(process, queue);
	record.doorbell =
		(struct record_doorbell){ queue->traced.id, seen->event.tid, seen->index };
	emit(process->decoder, &record);
}

static void keep_doubtful(struct process *process, struct queue *queue,
			  const struct packet_event *seen, u64 time)
{
	struct long_packet_event *copy = NULL;

	if (g_hash_table_size(queue->doubtful) < DOUBTFUL_MAX)
		copy = budget_alloc(process, EXPENSE_QUEUES, sizeof(*copy));
	if (!copy) {
		process_count_lost(process, "unreadable packets", 1);
		return;
	}
	memcpy(copy, seen, seen->event.detail & SEEN_ARGUMENTS ? sizeof(*copy) : sizeof(*seen));
	/* By the time it is recorded, the signal may be another packet's. */
	copy->seen.event.detail &= ~SEEN_SIGNAL;
	g_hash_table_insert(queue->doubtful, as_key(seen->index), copy);
	start_sampling(process, queue, time);
}

static void lose_packet(struct process *process, struct queue *queue, u64 index)
{
	mark_recorded(queue, index);
	process_count_lost(process, "overwritten packets", 1);
}

static void consider_packet(struct process *process, struct queue *queue,
			    const struct packet_event *seen, u64 time)
{
	bool rung = seen->event.detail & SEEN_RUNG;

	if (is_recorded(queue, seen->index)) {
		if (rung)
			record_doorbell(process, queue, seen, time);
		return;
	}
	if (g_hash_table_size(queue->doubtful))
		g_hash_table_remove(queue->doubtful, as_key(seen->index));

	if (seen->event.detail & SEEN_LAPPED) {
		lose_packet(process, queue, seen->index);
		if (rung)
			record_doorbell(process, queue, seen, time);
	} else if (seen->packet.type == AQL_INVALID && !rung &&
		   !(seen->event.detail & SEEN_PASSED)) {
		keep_doubtful(process, queue, seen, time);
	} else {
		record_packet(process, queue, seen, time);
	}
}

static int read_slot(struct process *process, const struct queue *queue, u64 index,
		     struct aql_packet *packet)
{
	return process_read(process, aql_slot_address(queue->state.ring, queue->state.slots, index),
			    packet, sizeof(*packet));
}

/* Does what a probe would, for packets that no probe sent. */
static void fetch_packets(struct process *process, struct queue *queue, u64 first, u64 end,
			  const struct event *doorbell, u64 time)
{
	const struct decoder_totals *totals = &process->decoder->totals;
	u64 began = now_ns(), kernels = totals->dispatches + totals->copies;
	struct hsa_queue state;

	if (first == end)
		return;
	if (!budget_allows(process, EXPENSE_QUEUES))
		return process_count_lost(process, "unreadable packets", end - first);
	if (process_read(process, queue->address, &state, sizeof(state)))
		state.read_index = 0;
	for (u64 index = first; index < end; index++) {
		struct long_packet_event copy = { .seen = { .event = *doorbell, .index = index } };
		struct aql_packet *packet = &copy.seen.packet;
		u32 detail = state.read_index > index ? SEEN_PASSED : 0;

		if (read_slot(process, queue, index, packet)) {
			process_count_lost(process, "unreadable packets", end - index);
			break;
		}
		if (packet_needs_arguments(process, packet) &&
		    !process_read(process, packet->arguments, copy.arguments, ARGUMENT_BYTES))
			detail |= SEEN_ARGUMENTS;
		if (process_read(process, queue->address, &state, sizeof(state)) ||
		    (state.read_index > index && state.write_index > index + state.slots))
			detail |= SEEN_LAPPED;
		else if (state.read_index > index)
			detail &= ~SEEN_ARGUMENTS; /* they are recycled */
		copy.seen.event.detail = detail;
		consider_packet(process, queue, &copy.seen, time);
	}
	budget_spend(process, EXPENSE_QUEUES, began,
		     end - first < BARREN_MAX || totals->dispatches + totals->copies != kernels);
}

static void fetch_untold(struct process *process, struct queue *queue,
			 const struct packet_event *seen, u64 time)
{
	u64 first = seen->index, reach = MIN(seen->index, queue->state.slots);

	/* Nothing is recorded from the end on. */
	if (first > queue->end_index)
		first = MAX(queue->end_index, first - reach);
	while (seen->index - first < MIN(reach, FETCH_MAX + 1) && !is_recorded(queue, first - 1))
		first--;
	/* After a loss, some of the gap may be another doorbell's. */
	if (queue->lost_before == process_losses(process) && seen->index - first <= FETCH_MAX)
		fetch_packets(process, queue, first, seen->index, &seen->event, time);
	else
		process_count_lost(process, "unreadable packets", seen->index - first);
}

void queue_packet_seen(struct process *process, struct thread *thread,
		       const struct packet_event *seen, u64 time)
{
	struct queue *queue = find_queue(process->queues, seen->doorbell);

	/* Probes take a while to go when the level is lowered. */
	if (!queue) {
		process_count_lost(process, "unreadable packets", process->level == LEVEL_TIMELINE);
		return;
	}
	if (seen->event.detail & SEEN_TRUNCATED)
		fetch_untold(process, queue, seen, time);
	consider_packet(process, queue, seen, time);
	note_launch(process, queue, seen, (struct launched){ time, seen->index, thread->stack });
	if (seen->event.detail & SEEN_RUNG) {
		queue->last_rung = seen->index;
		thread->stack = 0;
	}
	queue->lost_before = process_losses(process);
}

/* The runtime's own queues run nameless kernels, and ring no doorbell that we probe. */
static bool runs_known_kernel(struct process *process, struct queue *queue, u64 first, u64 end)
{
	struct aql_packet packet;
	bool dispatches = false;

	for (u64 index = first; index < end && !read_slot(process, queue, index, &packet);
	     index++) {
		if (code_find_kernel(process, packet.kernel_object))
			return true;
		dispatches |= packet.kernel_object > G_MAXUINT32;
	}
	return !dispatches && end > queue->state.read_index;
}

static void record_progress(struct process *process, struct queue *queue, u64 time)
{
	struct record record = { .type = RECORD_PROGRESS, .time = time };

	record.progress = (struct record_progress){ queue->traced.id, queue->read_index,
						    time > queue->read_index_current ?
							    time - queue->read_index_current :
							    0 };
	if (queue->traced.id)
		emit(process->decoder, &record);
}

void queue_adopt(struct process *process, u64 address, const struct hsa_queue *state, u32 gpu)
{
	struct queue *queue = add_queue(process, address, state, gpu);
	/* Slots can be reserved before they are free. */
	u64 end = MIN(state->write_index, state->read_index + state->slots);
	u64 oldest = end - MIN(end, MIN(state->slots, FETCH_MAX));
	/* What finished before the trace began is not wanted. */
	u64 first = process->coverage == STARTED_EARLIER ? CLAMP(state->read_index, oldest, end) :
							   oldest;
	const struct event nobody = { 0 };
	u64 began = now_ns();
	bool is_wanted;

	if (!queue)
		return;
	is_wanted = budget_allows(process, EXPENSE_QUEUES) &&
		    runs_known_kernel(process, queue, first, end);
	budget_spend(process, EXPENSE_QUEUES, began, true);
	if (!is_wanted)
		first = end;
	queue->first_index = queue->end_index = first;
	queue->attach_index = state->write_index;
	if (process->coverage != STARTED_EARLIER)
		process_count_lost(process, "overwritten packets", first < end ? first : 0);
	fetch_packets(process, queue, first, end, &nobody, now_ns());
}

void queue_seen(struct process *process, const struct queue_event *found, u64 time)
{
	struct queue *queue = find_queue(process->queues, found->queue.doorbell);
	g_autoptr(GArray) maps = NULL;
	const struct ring *ring = ring_of_queue(process, found->address);
	bool created = ring && ring->slot < CREATED_RINGS_MAX;
	u32 gpu;

	if (process->level == LEVEL_FAULTS || !is_plausible_queue(&found->queue) ||
	    (queue && queue->address == found->address && queue->state.id == found->queue.id &&
	     queue->state.ring == found->queue.ring))
		return;
	if (ring) {
		gpu = ring->place.gpu;
	} else {
		maps = process_maps(process);
		gpu = maps_doorbell_gpu(maps, found->doorbell_register);
		ring_found_aql(process, found->address, &found->queue, gpu);
	}
	if (created || process->coverage == COVERED)
		add_queue(process, found->address, &found->queue, gpu);
	else
		queue_adopt(process, found->address, &found->queue, gpu);
}

void queues_sample(struct process *process)
{
	GQueue *busy = &process->queues->busy;

	for (u32 left = MIN(busy->length, READS_PER_SAMPLE); left; left--) {
		GList *turn = g_queue_pop_head_link(busy);
		struct queue *queue = turn->data;

		g_queue_push_tail_link(busy, turn);
		if (queue->sample.ended)
			continue;
		queue->sample.began = now_ns();
		if (!process_read(process, queue->address + offsetof(struct hsa_queue, read_index),
				  &queue->sample.read_index, sizeof(u64)))
			queue->sample.ended = now_ns();
	}
}

/* Once the GPU is past a slot, it has been written. If it still matches, the copy was good. */
static bool is_confirmed(struct process *process, const struct queue *queue,
			 const struct packet_event *copy)
{
	const size_t header = offsetof(struct aql_packet, vendor_format);
	const char *body = (const char *)&copy->packet + header;
	struct aql_packet now;

	return copy->index < queue->read_index && !read_slot(process, queue, copy->index, &now) &&
	       !memcmp((char *)&now + header, body, sizeof(now) - header);
}

/* Its doorbell may have come before the probes, and the GPU has run the slot's next packet. */
static bool is_beyond_recall(const struct queue *queue, u64 index)
{
	return index < queue->attach_index && index + queue->state.slots < queue->read_index;
}

static void settle_doubtful(struct process *process, struct queue *queue)
{
	struct packet_event *copy;
	GHashTableIter each;
	u64 began;

	if (!g_hash_table_size(queue->doubtful) || !budget_allows(process, EXPENSE_QUEUES))
		return;
	began = now_ns();
	g_hash_table_iter_init(&each, queue->doubtful);
	while (g_hash_table_iter_next(&each, NULL, (void **)&copy)) {
		if (is_confirmed(process, queue, copy))
			record_packet(process, queue, copy, copy->event.time);
		else if (is_beyond_recall(queue, copy->index))
			lose_packet(process, queue, copy->index);
		else
			continue;
		g_hash_table_iter_remove(&each);
	}
	budget_spend(process, EXPENSE_QUEUES, began, true);
}

void queues_commit_samples(struct process *process)
{
	for (GList *link = process->queues->busy.head, *next; link; link = next) {
		struct queue *queue = link->data;

		next = link->next;
		if (!queue->sample.ended)
			continue;
		if (queue->sample.read_index > queue->read_index) {
			queue->read_index = queue->sample.read_index;
			settle_doubtful(process, queue);
			record_progress(process, queue, queue->sample.ended);
		}
		queue->read_index_current = MAX(queue->read_index_current, queue->sample.began);
		queue->sample.ended = 0;
		if (queue->read_index >= queue->end_index && !g_hash_table_size(queue->doubtful))
			set_busy(process->queues, queue, false);
	}
}
