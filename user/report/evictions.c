// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The time in which a process was evicted: once, however evictions nest and on however many GPUs.
 */
#include "report/state.h"

#define UNKNOWN_TRIGGER (EVICTION_CHECKPOINT_RESTORE + 1)
#define ANY_TRIGGER	(UNKNOWN_TRIGGER + 1)

#define VICTIMS_MAX 4096

/* One process, and one trigger */
struct victim {
	struct table_key key;
	struct occupancy evicted;
};

static struct eviction_row *row_of(struct digest *digest, u32 trigger)
{
	return trigger == ANY_TRIGGER ? &digest->all_evictions : digest->evictions->pdata[trigger];
}

static void add_to(struct digest *digest, u32 trigger, const struct event *event,
		   const struct extent *extent)
{
	GHashTable *victims = digest->state->evictions;
	struct victim *victim = table_find(victims, event->pid, trigger);
	struct eviction_row *row = row_of(digest, trigger);

	row->count++;
	row->failed_restores += event->activity->restore_failed;
	if (!victim && !digest_has_room(digest, g_hash_table_size(victims), VICTIMS_MAX)) {
		digest->state->trace.blind.incomplete |= TOPIC(EVICTIONS);
		return;
	}
	victim = victim ?: table_add(victims, event->pid, trigger, sizeof(*victim));
	occupancy_add(&victim->evicted, &digest->state->pool, extent);
}

void eviction_rows_add(struct digest *digest, const struct event *event)
{
	const struct activity *activity = event->activity;
	struct period edges = { activity->start ?: activity->first_seen,
				activity->end ?: activity->horizon };
	struct extent extent = extent_of_edges(edges, activity->start && activity->end,
					       (struct period){ activity->start, edges.end });
	const char *name = trigger_name(activity->driver);
	u32 trigger = name ? MIN(activity->driver->trigger, UNKNOWN_TRIGGER) : UNKNOWN_TRIGGER;

	if (!extent_clip(&extent, digest_window(digest)))
		return;
	row_of(digest, trigger)->trigger = name;
	add_to(digest, trigger, event, &extent);
	add_to(digest, ANY_TRIGGER, event, &extent);
}

static void victim_free(void *entry)
{
	occupancy_take(&((struct victim *)entry)->evicted);
	g_free(entry);
}

static void start(struct digest *digest)
{
	digest->evictions = g_ptr_array_new_with_free_func(g_free);
	for (int i = 0; i <= UNKNOWN_TRIGGER; i++)
		g_ptr_array_add(digest->evictions, g_new0(struct eviction_row, 1));
	digest->state->evictions = table_new(victim_free);
}

static gboolean end_victim(void *entry, void *value, void *context)
{
	struct digest *digest = context;
	struct victim *victim = entry;
	struct process_row *process = processes_find(digest, victim->key.id);
	struct eviction_row *row = row_of(digest, victim->key.scope);
	struct figure time = occupancy_take(&victim->evicted);

	row->processes++;
	figure_add(&row->time, time);
	if (process && victim->key.scope == ANY_TRIGGER)
		process->evicted = time;
	return true;
}

static void end_trace(struct digest *digest)
{
	g_hash_table_foreach_remove(digest->state->evictions, end_victim, digest);
}

static int longest_first(const void *left, const void *right)
{
	const struct eviction_row *a = ROW(left), *b = ROW(right);

	return COMPARE(b->time.value, a->time.value);
}

static void finish(struct digest *digest)
{
	struct eviction_row *unknown = row_of(digest, UNKNOWN_TRIGGER);
	/* An eviction whose start is missing had one of the triggers. */
	u64 unassigned = unknown->time.high;

	if (digest->blind.incomplete & TOPIC(EVICTIONS))
		figure_unbound(&digest->all_evictions.time);
	for (u32 i = digest->evictions->len; i--;) {
		struct eviction_row *row = digest->evictions->pdata[i];

		if (row->trigger && unassigned)
			figure_add(&row->time,
				   (struct figure){ .high = unassigned, .estimated = true });
		if (digest->blind.incomplete & TOPIC(EVICTIONS))
			figure_unbound(&row->time);
		figure_limit(&row->time, digest->all_evictions.time.high);
		if (!row->count)
			g_ptr_array_remove_index(digest->evictions, i);
	}
	g_ptr_array_sort(digest->evictions, longest_first);
}

static void stop(struct digest *digest)
{
	g_hash_table_unref(digest->state->evictions);
	g_ptr_array_unref(digest->evictions);
}

const struct digest_part evictions_part = { start, end_trace, NULL, finish, stop };
