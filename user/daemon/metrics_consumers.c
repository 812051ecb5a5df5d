// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What each live process holds and suffers, so that both end with it. */
#include "daemon/metrics_state.h"
#include "model/buffers.h"

/* Only ends that were never recorded could fill the table. */
#define CONSUMERS_MAX 32768

static void free_consumer(void *data)
{
	struct consumer *consumer = data;

	g_array_unref(consumer->shares);
	g_free(consumer->labels);
	g_free(consumer);
}

static struct consumer *find(struct metrics *metrics, u32 process)
{
	return table_find(metrics->consumers, process, 0);
}

static void begin(struct metrics *metrics, u32 process)
{
	struct consumer *consumer;

	if (find(metrics, process))
		return;
	if (g_hash_table_size(metrics->consumers) == CONSUMERS_MAX) {
		metrics->lost++;
		return;
	}
	consumer = table_add(metrics->consumers, process, 0, sizeof(*consumer));
	consumer->shares = g_array_new(false, false, sizeof(struct share));
	if (process == metrics->early_process)
		consumer->labels = g_steal_pointer(&metrics->early_labels);
}

void consumers_init(struct metrics *metrics)
{
	metrics->consumers = table_new(free_consumer);
	/* It stands for all the processes that the driver names and the capture does not know. */
	begin(metrics, 0);
}

void consumers_label(struct metrics *metrics, u32 process, char *labels)
{
	struct consumer *consumer = find(metrics, process);
	char **place = consumer ? &consumer->labels : &metrics->early_labels;

	if (!consumer)
		metrics->early_process = process;
	g_free(*place);
	*place = labels;
}

static struct share *share_at(struct consumer *consumer, u32 i)
{
	return &g_array_index(consumer->shares, struct share, i);
}

static struct share *share_of(struct metrics *metrics, struct consumer *consumer, u32 gpu)
{
	struct share new = { .meter = meter_of(metrics, gpu) };

	for (u32 i = 0; i < consumer->shares->len; i++)
		if (share_at(consumer, i)->meter == new.meter)
			return share_at(consumer, i);
	g_array_append_val(consumer->shares, new);
	return share_at(consumer, consumer->shares->len - 1);
}

static void settle(struct share *share, u64 time)
{
	if (!share->evictions || time <= share->evicted_since)
		return;
	share->meter->evicted_ns[share->trigger] += time - share->evicted_since;
	share->evicted_since = time;
}

void consumers_settle(struct metrics *metrics, u64 time, bool forget)
{
	struct consumer *consumer;
	GHashTableIter iter;

	g_hash_table_iter_init(&iter, metrics->consumers);
	while (g_hash_table_iter_next(&iter, (void **)&consumer, NULL)) {
		for (u32 i = 0; i < consumer->shares->len; i++) {
			/* An unknown process may have ended unseen. */
			if (consumer->key.id)
				settle(share_at(consumer, i), time);
			if (forget)
				share_at(consumer, i)->evictions = 0;
		}
	}
}

static void end(struct metrics *metrics, const struct record *record)
{
	struct consumer *consumer = find(metrics, record->process_end.process);

	if (!consumer || !consumer->key.id)
		return;
	for (u32 i = 0; i < consumer->shares->len; i++) {
		struct share *share = share_at(consumer, i);

		settle(share, record->time);
		share->meter->buffer_bytes -= share->bytes;
	}
	for (int memory = 0; memory < HOST_MEMORIES; memory++)
		metrics->host_bytes[memory] -= consumer->host_bytes[memory];
	g_hash_table_remove(metrics->consumers, consumer);
}

static void evict(struct metrics *metrics, const struct record *record)
{
	const struct record_driver *driver = &record->driver;
	struct consumer *consumer = find(metrics, driver->process);
	u32 trigger = MIN(driver->trigger, UNKNOWN_TRIGGER);
	struct share *share;

	meter_of(metrics, driver->gpu)->evictions[trigger]++;
	if (!consumer)
		return;
	share = share_of(metrics, consumer, driver->gpu);
	/* Unknown processes cannot be told apart, so only their latest eviction is timed. */
	if (!driver->process)
		share->evictions = 0;
	if (share->evictions++)
		return;
	share->trigger = trigger;
	/* A scrape may have counted the last eviction past its end. */
	share->evicted_since = MAX(share->evicted_since, record->time);
}

static void restore(struct metrics *metrics, const struct record *record)
{
	struct consumer *consumer = find(metrics, record->driver.process);
	struct share *share;

	if (!consumer)
		return;
	share = share_of(metrics, consumer, record->driver.gpu);
	if (!share->evictions)
		share = share_of(metrics, consumer, 0);
	settle(share, record->time);
	share->evictions -= !!share->evictions;
}

static enum host_memory host_memory_of(const struct record_buffer *buffer)
{
	if (buffer->origin == BUFFER_LOCKED)
		return HOST_LOCKED;
	if (buffer->memory.kind == MEMORY_MANAGED)
		return HOST_MANAGED;
	return buffer->memory.kind == MEMORY_SYSTEM ? HOST_SYSTEM : HOST_UNKNOWN;
}

static void count_bytes(const struct record *record, u64 *own, u64 *total)
{
	u64 bytes = record->buffer.bytes;

	/* The free of a buffer whose allocation was lost must not take from other processes. */
	if (record->type == RECORD_FREE)
		bytes = -MIN(bytes, *own);
	*own += bytes;
	*total += bytes;
}

static void add_buffer(struct metrics *metrics, const struct record *record)
{
	const struct record_buffer *buffer = &record->buffer;
	struct consumer *consumer = buffer->process ? find(metrics, buffer->process) : NULL;

	if (!consumer || !origin_takes_memory(buffer->origin))
		return;
	if (buffer->memory.kind == MEMORY_VRAM && buffer->origin != BUFFER_LOCKED) {
		struct share *share = share_of(metrics, consumer, buffer->memory.gpu);

		count_bytes(record, &share->bytes, &share->meter->buffer_bytes);
	} else {
		enum host_memory memory = host_memory_of(buffer);

		count_bytes(record, &consumer->host_bytes[memory], &metrics->host_bytes[memory]);
	}
}

static void add_queue(struct metrics *metrics, const struct record_queue *queue)
{
	struct consumer *consumer = queue->process ? find(metrics, queue->process) : NULL;

	if (consumer)
		share_of(metrics, consumer, queue->gpu)->has_had_queue = true;
}

void consumers_add(struct metrics *metrics, const struct record *record)
{
	switch (record->type) {
	case RECORD_PROCESS:
		return begin(metrics, record->process.process);
	case RECORD_PROCESS_END:
		return end(metrics, record);
	case RECORD_QUEUE:
		return add_queue(metrics, &record->queue);
	case RECORD_DRIVER:
		return (record->driver.action == DRIVER_EVICTED ? evict : restore)(metrics, record);
	default:
		return add_buffer(metrics, record);
	}
}

u64 consumers_bytes(struct metrics *metrics, u32 process)
{
	struct consumer *consumer = find(metrics, process);
	u64 bytes = 0;

	if (!consumer)
		return 0;
	for (u32 i = 0; i < consumer->shares->len; i++)
		bytes += share_at(consumer, i)->bytes;
	for (int memory = 0; memory < HOST_MEMORIES; memory++)
		bytes += consumer->host_bytes[memory];
	return bytes;
}
