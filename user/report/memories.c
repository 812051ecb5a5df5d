// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The most that each process held of each memory. */
#include "report/level.h"
#include "report/state.h"

#define MEMORIES_MAX 16384
#define USAGE_PREFIX "Memory: "

struct memory_entry {
	struct memory_row row;
	struct process_row *process;
	struct level level;
	bool is_vram;
};

void memories_add(struct digest *digest, const struct event *event, struct process_row *process)
{
	GPtrArray *by_usage = digest->state->usages;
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

static void start(struct digest *digest)
{
	digest->memories = g_ptr_array_new_with_free_func(g_free);
	digest->state->usages = g_ptr_array_new();
}

static void end_trace(struct digest *digest)
{
	g_ptr_array_set_size(digest->state->usages, 0);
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
	g_ptr_array_unref(digest->state->usages);
	g_ptr_array_unref(digest->memories);
}

const struct digest_part memories_part = { start, end_trace, NULL, finish, stop };
