// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Allocations, and how much of each memory a process holds. */
#include <stdio.h>

#include "model/buffers.h"
#include "model/state.h"

#define USAGES_MAX 32768
/* Stands in for a memory kind: locked pages are the program's own, so they are counted apart. */
#define LOCKED_PAGES 0xff

struct usage_entry {
	struct table_key key;
	struct usage usage;
};

static void name_usage(struct usage *usage, u32 kind, int gpu)
{
	if (kind != MEMORY_VRAM)
		snprintf(usage->name, sizeof(usage->name), "Memory: %s",
			 kind == LOCKED_PAGES ? "locked" :
			 memory_name(kind)    ?:
						"unknown");
	else if (gpu == NO_GPU)
		snprintf(usage->name, sizeof(usage->name), "Memory: VRAM");
	else
		snprintf(usage->name, sizeof(usage->name), "Memory: GPU %d VRAM", gpu);
}

static struct usage *usage_of(struct model *model, const struct record_buffer *buffer, int gpu)
{
	u32 kind = buffer->origin == BUFFER_LOCKED ? LOCKED_PAGES : buffer->memory.kind;
	u64 memory = (u64)kind << 32 | (u32)(kind == MEMORY_VRAM ? gpu : 0);
	struct usage_entry *entry = table_find(model->usages, buffer->process, memory);

	if (entry)
		return &entry->usage;
	if (g_hash_table_size(model->usages) == USAGES_MAX) {
		model->totals->ignored++;
		return NULL;
	}
	entry = table_add(model->usages, buffer->process, memory, sizeof(*entry));
	entry->usage.number = g_hash_table_size(model->usages);
	name_usage(&entry->usage, kind, gpu);
	return &entry->usage;
}

void buffers_add(struct model *model, const struct record *record)
{
	const struct record_buffer *buffer = &record->buffer;
	struct event event = {
		.type = record->type == RECORD_ALLOC ? EVENT_ALLOC : EVENT_FREE,
		.pid = model_process(model, buffer->process)->pid,
		.tid = buffer->tid,
		.gpu = model_gpu(model, buffer->memory.gpu)->index,
		.record = record,
	};
	struct usage *usage = NULL;

	if (buffer->bytes && origin_takes_memory(buffer->origin))
		usage = usage_of(model, buffer, event.gpu);
	if (usage && event.type == EVENT_ALLOC)
		usage->bytes += buffer->bytes;
	else if (usage)
		usage->bytes -= MIN(usage->bytes, buffer->bytes);
	event.usage = usage;
	model_deliver(model, &event);
}
