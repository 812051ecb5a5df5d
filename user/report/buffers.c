// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Which call stacks hold memory, and which never free it. */
#include "report/level.h"
#include "report/state.h"

#define HOLDERS_MAX 16384
#define CHANGES_MAX 131072
#define LIVE_MAX    131072

/* The buffers of one process, stack and kind of memory */
struct holder {
	struct table_key key;
	u32 process;
	const char *memory;
	struct buffer_count allocated;
	struct buffer_count unfreed; /* of those */
	u64 bytes;

	struct holder *leader; /* of those that are one site; only it has these: */
	u64 led_bytes;
	struct level level;
};

struct change {
	struct holder *holder;
	u64 time;
	u64 bytes; /* modulo 2^64 */
};

struct live_buffer {
	struct table_key key;
	struct live_buffer *older; /* one address can be locked several times */
	struct holder *holder;
	u64 bytes;
	bool counted; /* in the holder's @allocated */
};

struct buffer_state {
	GArray *changes;
	GHashTable *holders;
	GHashTable *live;
	GHashTable *ended; /* ids of processes */
	u32 live_count;
	u32 added_since_sweep;
};

static struct holder *holder_of(struct digest *digest, u32 stack, u64 scope, const char *memory)
{
	GHashTable *holders = digest->state->buffers->holders;
	struct holder *holder = table_find(holders, stack, scope);

	if (holder || !digest_has_room(digest, g_hash_table_size(holders), HOLDERS_MAX))
		return holder;
	holder = table_add(holders, stack, scope, sizeof(*holder));
	holder->process = scope >> 32;
	holder->memory = memory;
	holder->leader = holder;
	return holder;
}

static struct holder *holder_of_buffer(struct digest *digest, const struct record_buffer *buffer)
{
	u64 process = (u64)buffer->process << 32;

	if (buffer->origin == BUFFER_LOCKED)
		return holder_of(digest, buffer->stack, process | G_MAXUINT32, "locked");
	return holder_of(digest, buffer->stack, process | buffer->memory.kind,
			 memory_name(buffer->memory.kind) ?: "unknown");
}

static struct holder *find_leader(struct digest *digest, struct holder *holder, bool is_last)
{
	u32 stack = sites_first_alike(digest, holder->key.id) ?: is_last ? 0 : holder->key.id;
	struct holder *leader = holder->leader;

	if (stack != leader->key.id)
		holder->leader =
			holder_of(digest, stack, holder->key.scope, holder->memory) ?: leader;
	leader->led_bytes -= holder->bytes;
	holder->leader->led_bytes += holder->bytes;
	return holder->leader;
}

static void apply_changes(struct digest *digest, bool is_last)
{
	GArray *changes = digest->state->buffers->changes;
	u32 count = is_last ? changes->len : changes->len / 2;

	for (u32 i = 0; i < count; i++) {
		const struct change *change = &g_array_index(changes, struct change, i);
		struct holder *leader = find_leader(digest, change->holder, is_last);

		change->holder->bytes += change->bytes;
		leader->led_bytes += change->bytes;
		level_set(&leader->level, digest->state->selected, change->time, leader->led_bytes);
	}
	g_array_remove_range(changes, 0, count);
}

/*
 * Stacks that differ only inside the runtime are one site with one peak. That shows when they have
 * been resolved, which is after their first use, so changes wait.
 */
static void note_change(struct digest *digest, struct change change)
{
	GArray *changes = digest->state->buffers->changes;

	if (changes->len == CHANGES_MAX)
		apply_changes(digest, false);
	g_array_append_val(changes, change);
}

static bool has_ended(const struct buffer_state *state, u32 process)
{
	return g_hash_table_contains(state->ended, GUINT_TO_POINTER(process));
}

void buffer_rows_end_process(struct digest *digest, u32 id)
{
	if (processes_find_id(digest, id))
		g_hash_table_add(digest->state->buffers->ended, GUINT_TO_POINTER(id));
}

static gboolean drop_if_orphan(void *entry, void *value, void *context)
{
	struct buffer_state *state = context;
	struct live_buffer *live = entry;

	if (!has_ended(state, live->holder->process))
		return false;
	for (; live; live = live->older)
		state->live_count--;
	return true;
}

/* No free will come for the buffers of a process that has ended. */
static bool has_room(struct digest *digest)
{
	struct buffer_state *state = digest->state->buffers;

	if (++state->added_since_sweep > LIVE_MAX / 4 && state->live_count == LIVE_MAX) {
		g_hash_table_foreach_remove(state->live, drop_if_orphan, state);
		state->added_since_sweep = 0;
	}
	return digest_has_room(digest, state->live_count, LIVE_MAX);
}

/* Addresses are aligned, so they are rotated for the sake of the hash. */
static struct table_key key_of(const struct record_buffer *buffer)
{
	return (struct table_key){ buffer->address >> 12 | buffer->address << 52,
				   (u64)buffer->process << 32 | buffer->origin };
}

static void count(struct buffer_count *total, struct buffer_count part)
{
	total->count += part.count;
	total->bytes = saturated_sum(total->bytes, part.bytes);
}

static void allocate(struct digest *digest, const struct record *record)
{
	const struct record_buffer *buffer = &record->buffer;
	struct holder *holder = has_room(digest) ? holder_of_buffer(digest, buffer) : NULL;
	struct buffer_state *state = digest->state->buffers;
	struct period window = digest->state->selected;
	struct live_buffer *live;

	if (!holder)
		return;
	live = g_new(struct live_buffer, 1);
	*live = (struct live_buffer){
		.key = key_of(buffer),
		.holder = holder,
		.bytes = buffer->bytes,
		.counted = record->time >= window.start && record->time <= window.end,
	};
	live->older = g_hash_table_lookup(state->live, live);
	g_hash_table_steal(state->live, live);
	g_hash_table_add(state->live, live);
	state->live_count++;

	note_change(digest, (struct change){ holder, record->time, buffer->bytes });
	if (live->counted) {
		count(&holder->allocated, (struct buffer_count){ 1, buffer->bytes });
		count(&holder->unfreed, (struct buffer_count){ 1, buffer->bytes });
	}
}

static void release(struct digest *digest, const struct record *record)
{
	struct buffer_state *state = digest->state->buffers;
	struct table_key key = key_of(&record->buffer);
	g_autofree struct live_buffer *live = g_hash_table_lookup(state->live, &key);
	struct holder *holder;

	if (!live)
		return;
	g_hash_table_steal(state->live, live);
	if (live->older)
		g_hash_table_add(state->live, live->older);
	state->live_count--;

	holder = live->holder;
	note_change(digest, (struct change){ holder, record->time, -live->bytes });
	if (live->counted) {
		holder->unfreed.count--;
		holder->unfreed.bytes -= MIN(holder->unfreed.bytes, live->bytes);
	}
}

void buffer_rows_add(struct digest *digest, const struct event *event)
{
	struct process_row *process = processes_find_id(digest, event->record->buffer.process);

	if (!event->usage || !process)
		return;
	memories_add(digest, event, process);
	if (event->type == EVENT_ALLOC)
		allocate(digest, event->record);
	else
		release(digest, event->record);
}

static void free_chain(void *entry)
{
	for (struct live_buffer *live = entry, *older; live; live = older) {
		older = live->older;
		g_free(live);
	}
}

static void start(struct digest *digest)
{
	struct buffer_state *state = digest->state->buffers = g_new0(struct buffer_state, 1);

	state->changes = g_array_new(false, false, sizeof(struct change));
	state->holders = table_new(g_free);
	state->live = table_new(free_chain);
	state->ended = g_hash_table_new(NULL, NULL);
}

static void credit_site(void *entry, void *value, void *context)
{
	const struct holder *holder = entry;
	struct digest *digest = context;
	bool ended = has_ended(digest->state->buffers, holder->process);
	struct site_row *site;

	if ((!holder->level.peak && !holder->allocated.count) ||
	    !processes_is_selected(digest, processes_find_id(digest, holder->process)))
		return;
	site = sites_find(digest, holder->key.id, holder->memory);
	site->peak_bytes = MAX(site->peak_bytes, holder->level.peak);
	count(&site->allocated, holder->allocated);
	count(ended ? &site->never_freed : &site->still_held, holder->unfreed);
}

static void end_trace(struct digest *digest)
{
	struct buffer_state *state = digest->state->buffers;

	apply_changes(digest, true);
	g_hash_table_foreach(state->holders, credit_site, digest);
	g_hash_table_remove_all(state->live);
	g_hash_table_remove_all(state->holders);
	g_hash_table_remove_all(state->ended);
	state->live_count = 0;
}

static void stop(struct digest *digest)
{
	struct buffer_state *state = digest->state->buffers;

	g_array_unref(state->changes);
	g_hash_table_unref(state->holders);
	g_hash_table_unref(state->live);
	g_hash_table_unref(state->ended);
	g_free(state);
}

const struct digest_part buffers_part = { start, end_trace, NULL, NULL, stop };
