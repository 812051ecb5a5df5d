// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* How much memory each process held, and which of its call stacks held it. */
#include "report/state.h"

#define MEMORIES_MAX 32768
#define HOLDERS_MAX  32768
#define LIVE_MAX     131072

#define USAGE_PREFIX "Memory: "

/* Bytes held, and the most that were during the selected time */
struct level {
	u64 peak, last;
	bool in_window;
};

struct memory_entry {
	struct memory_row row;
	struct process_row *process;
	struct level level;
	bool is_vram;
};

/* The buffers of one process, stack and kind of memory */
struct holder {
	struct table_key key;
	u32 process, stack;
	const char *memory;
	struct buffer_count allocated;
	struct buffer_count unfreed; /* of those */
	u64 bytes;
	struct level level;
};

struct live_buffer {
	struct table_key key;
	struct live_buffer *older; /* one address can be locked several times */
	struct holder *holder;
	bool counted; /* in the holder's @allocated */
};

struct buffer_state {
	GPtrArray *by_usage;
	GHashTable *holders;
	GHashTable *live;
	GHashTable *ended; /* ids of processes */
	u32 live_count;
	u32 added_since_sweep;
};

static void level_set(struct level *level, struct period window, u64 time, u64 bytes)
{
	if (time > window.end)
		return;
	level->in_window |= time >= window.start;
	level->peak = level->in_window ? MAX(level->peak, bytes) : bytes;
	level->last = bytes;
}

static void follow_usage(struct digest *digest, const struct event *event,
			 struct process_row *process)
{
	GPtrArray *by_usage = digest->state->buffers->by_usage;
	const struct usage *usage = event->usage;
	struct memory_entry *entry;

	if (usage->number >= by_usage->len)
		g_ptr_array_set_size(by_usage, usage->number + 1);
	entry = by_usage->pdata[usage->number];
	if (!entry) {
		if (!digest_has_room(digest, digest->memories->len, MEMORIES_MAX))
			return;
		entry = by_usage->pdata[usage->number] = g_new0(struct memory_entry, 1);
		entry->row.process = entry->process = process;
		entry->is_vram = g_str_has_suffix(usage->name, "VRAM");
		g_strlcpy(entry->row.name, usage->name + strlen(USAGE_PREFIX),
			  sizeof(entry->row.name));
		g_ptr_array_add(digest->memories, entry);
	}
	level_set(&entry->level, digest->state->selected, event->record->time, usage->bytes);
}

static struct holder *holder_of(struct digest *digest, const struct record_buffer *buffer)
{
	GHashTable *holders = digest->state->buffers->holders;
	bool locked = buffer->origin == BUFFER_LOCKED;
	u64 scope = (u64)buffer->process << 32 | (locked ? G_MAXUINT32 : buffer->memory.kind);
	struct holder *holder = table_find(holders, buffer->stack, scope);

	if (holder || !digest_has_room(digest, g_hash_table_size(holders), HOLDERS_MAX))
		return holder;
	holder = table_add(holders, buffer->stack, scope, sizeof(*holder));
	holder->process = buffer->process;
	holder->stack = buffer->stack;
	holder->memory = locked ? "locked" : memory_name(buffer->memory.kind) ?: "unknown";
	return holder;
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
	struct holder *holder = has_room(digest) ? holder_of(digest, buffer) : NULL;
	struct buffer_state *state = digest->state->buffers;
	struct period window = digest->state->selected;
	struct live_buffer *live;

	if (!holder)
		return;
	live = g_new(struct live_buffer, 1);
	*live = (struct live_buffer){
		.key = key_of(buffer),
		.holder = holder,
		.counted = record->time >= window.start && record->time <= window.end,
	};
	live->older = g_hash_table_lookup(state->live, live);
	g_hash_table_steal(state->live, live);
	g_hash_table_add(state->live, live);
	state->live_count++;

	holder->bytes = saturated_sum(holder->bytes, buffer->bytes);
	level_set(&holder->level, window, record->time, holder->bytes);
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
	u64 bytes = record->buffer.bytes;
	struct holder *holder;

	if (!live)
		return;
	g_hash_table_steal(state->live, live);
	if (live->older)
		g_hash_table_add(state->live, live->older);
	state->live_count--;

	holder = live->holder;
	holder->bytes -= MIN(holder->bytes, bytes);
	level_set(&holder->level, digest->state->selected, record->time, holder->bytes);
	if (live->counted) {
		holder->unfreed.count--;
		holder->unfreed.bytes -= MIN(holder->unfreed.bytes, bytes);
	}
}

void buffer_rows_add(struct digest *digest, const struct event *event)
{
	struct process_row *process = processes_find_id(digest, event->record->buffer.process);

	if (!event->usage || !process)
		return;
	follow_usage(digest, event, process);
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

	digest->memories = g_ptr_array_new_with_free_func(g_free);
	state->by_usage = g_ptr_array_new();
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

	if (!holder->level.peak ||
	    !processes_is_selected(digest, processes_find_id(digest, holder->process)))
		return;
	site = sites_find(digest, holder->stack, holder->memory);
	site->peak_bytes = MAX(site->peak_bytes, holder->level.peak);
	count(&site->allocated, holder->allocated);
	count(ended ? &site->never_freed : &site->still_held, holder->unfreed);
}

static void end_trace(struct digest *digest)
{
	struct buffer_state *state = digest->state->buffers;

	g_hash_table_foreach(state->holders, credit_site, digest);
	g_hash_table_remove_all(state->live);
	g_hash_table_remove_all(state->holders);
	g_hash_table_remove_all(state->ended);
	g_ptr_array_set_size(state->by_usage, 0);
	state->live_count = 0;
}

static int highest_first(const void *left, const void *right)
{
	const struct memory_row *a = ROW(left), *b = ROW(right);

	return COMPARE(b->peak_bytes, a->peak_bytes)		   ?:
		       COMPARE(a->process->rank, b->process->rank) ?:
								     strverscmp(a->name, b->name);
}

static void finish(struct digest *digest)
{
	for (u32 i = digest->memories->len; i--;) {
		struct memory_entry *entry = digest->memories->pdata[i];
		struct process_row *process = entry->process;

		entry->row.peak_bytes = entry->level.peak;
		entry->row.final_bytes = entry->level.last;
		if (entry->is_vram)
			process->peak_vram_bytes = MAX(process->peak_vram_bytes, entry->level.peak);
		if (!entry->level.peak || !processes_is_selected(digest, process))
			g_ptr_array_remove_index_fast(digest->memories, i);
	}
	g_ptr_array_sort(digest->memories, highest_first);
}

static void stop(struct digest *digest)
{
	struct buffer_state *state = digest->state->buffers;

	g_ptr_array_unref(state->by_usage);
	g_hash_table_unref(state->holders);
	g_hash_table_unref(state->live);
	g_hash_table_unref(state->ended);
	g_free(state);
	g_ptr_array_unref(digest->memories);
}

const struct digest_part buffers_part = { start, end_trace, NULL, finish, stop };
