// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/holdover.h"
#include "util/table.h"

/* Further ones still count in their memory's usage. */
#define BUFFERS_MAX 32768

struct held_buffer {
	struct table_key key;
	struct record_buffer buffer;
	u32 pid;
	int gpu;
	struct usage *usage;
};

struct held_usage {
	struct table_key key;
	struct usage usage;
};

struct holdover {
	GHashTable *buffers;
	GHashTable *usages;
};

struct holdover *holdover_new(void)
{
	return g_memdup2(&(struct holdover){ table_new(g_free), table_new(g_free) },
			 sizeof(struct holdover));
}

static struct usage *update_usage(struct holdover *holdover, const struct usage *usage)
{
	struct held_usage *held = table_find(holdover->usages, usage->number, 0);

	held = held ?: table_add(holdover->usages, usage->number, 0, sizeof(*held));
	held->usage = *usage;
	return &held->usage;
}

static void note_buffer(struct holdover *holdover, const struct event *event)
{
	const struct record_buffer *buffer = &event->record->buffer;
	struct table_key key = { buffer->address, (u64)buffer->origin << 32 | buffer->process };
	struct usage *usage = update_usage(holdover, event->usage);
	struct held_buffer *held;

	g_hash_table_remove(holdover->buffers, &key);
	if (event->type == EVENT_FREE || g_hash_table_size(holdover->buffers) == BUFFERS_MAX)
		return;
	held = table_add(holdover->buffers, key.id, key.scope, sizeof(*held));
	*held = (struct held_buffer){ key, *buffer, event->pid, event->gpu, usage };
}

static int has_ended(void *held, void *value, void *record)
{
	return ((struct held_buffer *)held)->buffer.process ==
	       ((const struct record *)record)->process_end.process;
}

void holdover_add(struct holdover *holdover, const struct event *event)
{
	if (event->type == EVENT_PROCESS_END)
		g_hash_table_foreach_remove(holdover->buffers, has_ended, (void *)event->record);
	else if (event->usage)
		note_buffer(holdover, event);
}

void holdover_deliver(struct holdover *holdover, u64 time, struct event_sink sink)
{
	struct record record = { .type = RECORD_ALLOC, .time = time };
	struct event event = { .type = EVENT_ALLOC, .record = &record };
	const struct held_buffer *held;
	GHashTableIter each;

	g_hash_table_iter_init(&each, holdover->buffers);
	while (g_hash_table_iter_next(&each, (void **)&held, NULL)) {
		record.buffer = held->buffer;
		event.pid = held->pid;
		event.tid = held->buffer.tid;
		event.gpu = held->gpu;
		event.usage = held->usage;
		sink.deliver(sink.context, &event);
	}
}

void holdover_free(struct holdover *holdover)
{
	g_hash_table_unref(holdover->buffers);
	g_hash_table_unref(holdover->usages);
	g_free(holdover);
}
