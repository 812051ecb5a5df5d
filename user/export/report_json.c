// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* One row is built at a time, since a tree of them all would not fit in memory. */
#include <math.h>

#include "export/json_tree.h"
#include "export/report.h"

#define number(value) json_object_new_uint64(value)
#define flag(value)   json_object_new_boolean(value)

struct table {
	const char *name;
	GPtrArray *rows;
	void (*describe)(json_object *object, const struct digest *digest, const void *row);
	u32 topic;
};

static json_object *unless_all_ones(u64 value)
{
	return value == G_MAXUINT64 ? NULL : number(value);
}

static json_object *gpu_index(int gpu)
{
	return gpu == NO_GPU ? NULL : number(gpu);
}

static json_object *figure(struct figure figure)
{
	json_object *object = json_object_new_object();

	put(object, "value", number(figure.value));
	put(object, "min", number(figure.low));
	put(object, "max", unless_all_ones(figure.high));
	put(object, "exact", flag(!figure.estimated));
	return object;
}

static void put_owner(json_object *object, const struct process_row *process)
{
	put(object, "host", process ? json_of_text(process->host) : NULL);
	put(object, "rank", process ? unless_all_ones(process->rank) : NULL);
	put(object, "pid", process ? number(process->pid) : NULL);
}

static void process(json_object *object, const struct digest *digest, const void *entry)
{
	const struct process_row *row = entry;
	u32 seen = ~row->blind.unrecorded;

	put_owner(object, row);
	put(object, "name", json_of_text(row->name));
	put(object, "job", json_of_text(row->job));
	put(object, "step", json_of_text(row->step));
	put(object, "attached_late", flag(row->attached_late));
	put(object, "ended", flag(row->life.end != UNBOUNDED));
	put(object, "dispatches", seen & TOPIC(KERNELS) ? number(row->dispatches) : NULL);
	put(object, "kernel_ns", seen & TOPIC(KERNELS) ? figure(row->kernels.time) : NULL);
	put(object, "copied_bytes", seen & TOPIC(COPIES) ? number(row->copied_bytes) : NULL);
	put(object, "peak_vram_bytes", seen & TOPIC(BUFFERS) ? number(row->peak_vram_bytes) : NULL);
	put(object, "waiting_ns", seen & TOPIC(WAITS) ? figure(row->waiting) : NULL);
	put(object, "evicted_ns", seen & TOPIC(EVICTIONS) ? figure(row->evicted) : NULL);
}

static void kernel(json_object *object, const struct digest *digest, const void *entry)
{
	const struct kernel_row *row = entry;

	put(object, "kernel", json_of_text(row->name));
	put(object, "count", number(row->count));
	put(object, "not_seen_to_run", number(row->not_seen_to_run));
	put(object, "time_ns", figure(row->tally.time));
	if (row->beyond_limit)
		put(object, "others", flag(true));
}

static void gpu(json_object *object, const struct digest *digest, const void *entry)
{
	json_object *plot = json_object_new_array();
	const struct gpu_row *row = entry;

	for (int i = 0; i < PLOT_COLUMNS; i++)
		json_object_array_add(plot, number(lroundf(row->plot[i] * 100)));
	put(object, "host", json_of_text(row->host));
	put(object, "gpu", number(row->gpu));
	put(object, "start_ns", number(row->plotted.start));
	put(object, "end_ns", number(row->plotted.end));
	put(object, "recorded_ns", number(row->recorded_ns));
	put(object, "busy_ns", figure(row->busy));
	put(object, "idle_ns", digest->selects_kernels ? NULL : figure(row->idle));
	put(object, "busy_percent", plot);
}

static void channel(json_object *object, const struct digest *digest, const void *entry)
{
	static const char *const links[] = { [LINK_PCIE] = "pcie",
					     [LINK_XGMI] = "xgmi",
					     [LINK_WITHIN_GPU] = "within-gpu",
					     [LINK_WITHIN_HOST] = "within-host" };
	const struct channel_row *row = entry;

	put(object, "channel", json_of_text(row->name));
	put(object, "direction", json_of_text(row->direction));
	put(object, "link", json_of_text(links[row->link]));
	put(object, "count", number(row->count));
	put(object, "bytes", number(row->bytes));
	put(object, "timed_bytes", number(row->timed_bytes));
	put(object, "time_ns", row->time.value ? figure(row->time) : NULL);
	put(object, "bytes_per_s", row->time.value ? figure(row->bandwidth) : NULL);
}

static void memory(json_object *object, const struct digest *digest, const void *entry)
{
	const struct memory_row *row = entry;

	put_owner(object, row->process);
	put(object, "memory", json_of_text(row->name));
	put(object, "peak_bytes", number(row->peak_bytes));
	put(object, "final_bytes", number(row->final_bytes));
}

static json_object *buffers(struct buffer_count count)
{
	json_object *object = json_object_new_object();

	put(object, "count", number(count.count));
	put(object, "bytes", number(count.bytes));
	return object;
}

static void site(json_object *object, const struct digest *digest, const void *entry)
{
	const struct site_row *row = entry;

	put(object, "memory", json_of_text(row->memory));
	put(object, "peak_bytes", number(row->peak_bytes));
	put(object, "allocated", buffers(row->allocated));
	put(object, "never_freed", buffers(row->never_freed));
	put(object, "still_held", buffers(row->still_held));
	put(object, "entry", json_of_text(row->entry));
	put(object, "stack", json_of_stack(&(struct site){ .frames = row->frames }));
}

static void thread(json_object *object, const struct digest *digest, const void *entry)
{
	const struct wait_row *row = entry;

	put_owner(object, row->process);
	put(object, "tid", json_of_nonzero(row->tid));
	put(object, "thread", json_of_text(row->thread));
	put(object, "count", number(row->count));
	put(object, "time_ns", figure(row->time));
	put(object, "longest_ns", json_of_nonzero(row->longest_ns));
}

static void eviction(json_object *object, const struct digest *digest, const void *entry)
{
	const struct eviction_row *row = entry;

	put(object, "trigger", json_of_text(row->trigger));
	put(object, "count", number(row->count));
	put(object, "processes", number(row->processes));
	put(object, "failed_restores", number(row->failed_restores));
	put(object, "time_ns", figure(row->time));
}

static void migration(json_object *object, const struct digest *digest, const void *entry)
{
	const struct migration_row *row = entry;

	put_owner(object, row->process);
	put(object, "address", json_of_address(row->address));
	put(object, "count", number(row->count));
	put(object, "bytes", number(row->bytes));
	put(object, "to_gpu", number(row->to_gpu));
	put(object, "to_host", number(row->to_host));
	put(object, "trigger", json_of_text(digest_trigger_name(row)));
}

static json_object *spread(const struct spread *spread)
{
	json_object *object = json_object_new_object();

	put(object, "least", figure(spread->least));
	put(object, "least_rank", number(spread->least_rank));
	put(object, "mean", figure(spread->mean));
	put(object, "most", figure(spread->most));
	put(object, "most_rank", number(spread->most_rank));
	return object;
}

static void step(json_object *object, const struct digest *digest, const void *entry)
{
	static const char *const names[MEASURES] = {
		[MEASURE_KERNEL_TIME] = "kernel_ns", [MEASURE_DISPATCHES] = "dispatches",
		[MEASURE_COPIED] = "copied_bytes",   [MEASURE_PEAK_VRAM] = "peak_vram_bytes",
		[MEASURE_WAITING] = "waiting_ns",    [MEASURE_EVICTED] = "evicted_ns",
	};
	const struct step_row *row = entry;

	put(object, "job", json_of_text(row->job));
	put(object, "step", json_of_text(row->step));
	put(object, "ranks", number(row->ranks));
	for (int i = 0; i < MEASURES; i++)
		put(object, names[i], row->spreads[i].known ? spread(&row->spreads[i]) : NULL);
}

static void trouble(json_object *object, const struct digest *digest, const void *entry)
{
	const struct trouble_row *row = entry;

	put(object, "kind", json_of_text(row->kind));
	put(object, "time_ns", number(row->time));
	put(object, "host", json_of_text(row->host));
	put(object, "rank", unless_all_ones(row->rank));
	put(object, "pid", json_of_nonzero(row->pid));
	put(object, "gpu", gpu_index(row->gpu));
	put(object, "address", row->has_address ? json_of_address(row->address) : NULL);
	put(object, "reason", json_of_text(row->reason));
}

static void loss(json_object *object, const struct digest *digest, const void *entry)
{
	const struct gap_row *row = entry;

	put(object, "source", json_of_text(row->name));
	put(object, "count", number(row->count));
}

static void probe(json_object *object, const struct digest *digest, const void *entry)
{
	const struct gap_row *row = entry;

	put(object, "name", json_of_text(row->name));
	put(object, "detail", json_of_text(row->detail));
	put(object, "count", number(row->count));
}

static json_object *incomplete_topics(const struct digest *digest)
{
	static const char *const names[TOPICS] = {
		[TOPIC_KERNELS] = "kernels",	 [TOPIC_COPIES] = "channels",
		[TOPIC_WAITS] = "waits",	 [TOPIC_BUFFERS] = "memory",
		[TOPIC_EVICTIONS] = "evictions", [TOPIC_MIGRATIONS] = "migrations",
	};
	json_object *array = json_object_new_array();

	for (int i = 0; i < TOPICS; i++)
		if (digest->blind.incomplete & 1U << i)
			json_object_array_add(array, json_of_text(names[i]));
	return array;
}

static json_object *summary(const struct digest *digest)
{
	json_object *object = json_object_new_object(), *list = json_object_new_array();
	const struct migration_row *migrated = &digest->all_migrations;
	g_autoptr(GPtrArray) notes = digest_notes(digest);
	u32 seen = ~digest->blind.unrecorded;

	for (u32 i = 0; i < notes->len; i++)
		json_object_array_add(list, json_of_text(notes->pdata[i]));
	put(object, "traces", number(digest->traces));
	put(object, "hosts", number(digest->hosts));
	put(object, "start_ns", json_of_nonzero(digest->period.start));
	put(object, "end_ns", json_of_nonzero(digest->period.end));
	put(object, "waiting_ns", seen & TOPIC(WAITS) ? figure(digest->waiting) : NULL);
	put(object, "evicted_ns",
	    seen & TOPIC(EVICTIONS) ? figure(digest->all_evictions.time) : NULL);
	put(object, "migrations", seen & TOPIC(MIGRATIONS) ? number(migrated->count) : NULL);
	put(object, "migrated_bytes", seen & TOPIC(MIGRATIONS) ? number(migrated->bytes) : NULL);
	put(object, "faults", number(digest->trouble_count));
	put(object, "incomplete", incomplete_topics(digest));
	put(object, "beyond_limits", flag(digest->beyond_limits));
	put(object, "notes", list);
	return object;
}

/* Takes over @object. */
static int print_object(int (*print)(const char *line), const char *before, json_object *object,
			const char *after)
{
	g_autofree char *line = g_strconcat(
		before, json_object_to_json_string_ext(object, JSON_C_TO_STRING_NOSLASHESCAPE),
		after, NULL);

	json_object_put(object);
	return print(line);
}

static int print_table(const struct digest *digest, const struct table *table, u32 top,
		       const char *after, int (*print)(const char *line))
{
	bool unrecorded = digest->blind.unrecorded & table->topic;
	u32 count = unrecorded ? 0 : MIN(table->rows->len, top);
	g_autofree char *head = count ? g_strdup_printf("\"%s\":[", table->name) :
					g_strdup_printf("\"%s\":%s%s", table->name,
							unrecorded ? "null" : "[]", after);
	g_autofree char *tail = g_strconcat("]", after, NULL);
	int err = print(head);

	for (u32 i = 0; !err && i < count; i++) {
		json_object *object = json_object_new_object();

		table->describe(object, digest, table->rows->pdata[i]);
		err = print_object(print, " ", object, i + 1 < count ? "," : tail);
	}
	return err;
}

int digest_print_json(const struct digest *digest, u32 top, int (*print)(const char *line))
{
	const struct table tables[] = {
		{ "processes", digest->processes, process, 0 },
		{ "kernels", digest->kernels, kernel, TOPIC(KERNELS) },
		{ "gpus", digest->gpus, gpu, TOPIC(KERNELS) },
		{ "channels", digest->channels, channel, TOPIC(COPIES) },
		{ "memory", digest->memories, memory, TOPIC(BUFFERS) },
		{ "sites", digest->sites, site, TOPIC(BUFFERS) },
		{ "waits", digest->waits, thread, TOPIC(WAITS) },
		{ "evictions", digest->evictions, eviction, TOPIC(EVICTIONS) },
		{ "migrations", digest->migrations, migration, TOPIC(MIGRATIONS) },
		{ "imbalance", digest->steps, step, 0 },
		{ "faults", digest->troubles, trouble, 0 },
		{ "lost", digest->losses, loss, 0 },
		{ "probes", digest->probes, probe, 0 },
	};
	int err = print_object(print, "{\"summary\":", summary(digest), ",");

	for (size_t i = 0; !err && i < ARRAY_SIZE(tables); i++)
		err = print_table(digest, &tables[i], top, i + 1 < ARRAY_SIZE(tables) ? "," : "}",
				  print);
	return err;
}
