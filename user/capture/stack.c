// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Unwinding takes a millisecond, and loops repeat their stacks. Two copies that have the same
 * pointers to code in the same places have the same return addresses, so they share an id.
 */
#include "capture/stack.h"
#include "capture/symboliser.h"
#include "control.h"
#include "util/clock.h"
#include "util/table.h"

#define KNOWN_MAX 65536
/* A history of limited size drops the stacks that have long had no use. */
#define UNUSED_MAX_NS (60 * NSEC_PER_SEC)

struct known_stack {
	struct table_key key; /* its fingerprint */
	u32 id;
	u64 used_at;
};

struct stacks {
	GArray *code;	  /* the executable mappings, or NULL */
	void *code_price; /* a block that stands for them in the budget */
	u64 code_read_at;
	GHashTable *known;
};

struct stacks *stacks_new(void)
{
	struct stacks *stacks = g_new0(struct stacks, 1);

	stacks->known = table_new(budget_free);
	return stacks;
}

void stacks_free(struct process *process)
{
	g_clear_pointer(&process->stacks->code, g_array_unref);
	g_hash_table_unref(process->stacks->known);
	budget_free(process->stacks->code_price);
	g_free(process->stacks);
}

void stacks_learn_code(struct process *process, GArray *maps)
{
	struct stacks *stacks = process->stacks;
	g_autoptr(GArray) code = maps_of_code(maps);

	/* What a process had before it died is still good. */
	if (!code->len)
		return;
	if (stacks->code && !maps_are_within(stacks->code, code))
		g_hash_table_remove_all(stacks->known);
	else if (stacks->code && stacks->code->len == code->len)
		return;
	g_clear_pointer(&stacks->code, g_array_unref);
	budget_free(stacks->code_price);
	stacks->code_price = budget_alloc(process, EXPENSE_STACKS, 0);
	if (stacks->code_price && budget_grow(process, stacks->code_price, maps_bytes(code)))
		stacks->code = g_steal_pointer(&code);
}

static u64 fingerprint(GArray *code, const struct stack_event *seen, u32 size)
{
	u64 lowest = g_array_index(code, struct mapping, 0).start;
	u64 span = g_array_index(code, struct mapping, code->len - 1).end - lowest;
	u64 hash = 0, word;

	for (u32 at = 0; at + sizeof(word) <= size; at += sizeof(word)) {
		memcpy(&word, seen->bytes + at, sizeof(word));
		if (word - lowest >= span || !maps_find(code, word))
			continue;
		hash = hash_bits(hash ^ word ^ (u64)at << 48, 64);
		hash ^= hash >> 29;
	}
	return hash;
}

/* A new stack may run through a new library. Returns whether the mappings have changed. */
static bool refresh_code(struct process *process, u64 time)
{
	g_autoptr(GArray) before = NULL, maps = NULL;
	struct stacks *stacks = process->stacks;
	u8 alive;

	if (stacks->code_read_at > time)
		return false;
	stacks->code_read_at = now_ns();
	before = stacks->code ? g_array_ref(stacks->code) : NULL;
	maps = process_maps(process);
	/* After an exec, the list is another program's. */
	if (!process_read(process, process->loader_debug, &alive, sizeof(alive)))
		stacks_learn_code(process, maps);
	return stacks->code != before;
}

static u32 find(struct stacks *stacks, const struct stack_event *seen, u32 size, u64 *key)
{
	struct known_stack *known;

	if (!stacks->code)
		return 0;
	*key = fingerprint(stacks->code, seen, size);
	known = table_find(stacks->known, *key, 0);
	if (!known || seen->event.time > known->used_at + UNUSED_MAX_NS)
		return 0;
	known->used_at = seen->event.time;
	return known->id;
}

u32 stack_seen(struct process *process, const struct stack_event *seen)
{
	u32 size = MIN(seen->event.detail, sizeof(seen->bytes)), id;
	struct decoder *decoder = process->decoder;
	struct stacks *stacks = process->stacks;
	struct known_stack *known;
	struct stack_sample *sample;
	u64 key = 0;

	if (!decoder->symboliser || !size)
		return 0;
	id = find(stacks, seen, size, &key);
	if (!id && refresh_code(process, seen->event.time))
		id = find(stacks, seen, size, &key);
	if (id || !stacks->code)
		return id;

	id = ++decoder->last_stack;
	sample = g_malloc(sizeof(*sample) + size);
	*sample = (struct stack_sample){ id, size, seen->registers };
	memcpy(sample->bytes, seen->bytes, size);
	if (!symboliser_add(decoder->symboliser, process, stacks->code, sample)) {
		decoder_count_lost(decoder, "stacks", 1);
		return 0;
	}
	if (g_hash_table_size(stacks->known) >= KNOWN_MAX)
		g_hash_table_remove_all(stacks->known);
	known = budget_alloc(process, EXPENSE_STACKS, sizeof(*known));
	if (known) {
		*known = (struct known_stack){ { key, 0 }, id, seen->event.time };
		g_hash_table_add(stacks->known, known);
	}
	return id;
}
