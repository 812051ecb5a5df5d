// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The regions of managed memory that migrated most often. */
#include "report/state.h"

#define REGIONS_MAX 16384

struct region {
	struct table_key key;
	struct migration_row row;
};

static void count(struct migration_row *row, const struct activity *activity)
{
	const struct record_driver *driver = activity->driver;

	row->count++;
	row->bytes = saturated_sum(row->bytes, driver->bytes);
	row->to_gpu += activity->to.is_gpu;
	row->to_host += !activity->to.is_gpu;
	if (driver->trigger < ARRAY_SIZE(row->by_trigger))
		row->by_trigger[driver->trigger]++;
}

static int hottest_first(const void *left, const void *right)
{
	const struct migration_row *a = ROW(left), *b = ROW(right);

	return COMPARE(b->count, a->count)	   ?:
		       COMPARE(b->bytes, a->bytes) ?:
						     COMPARE(a->address, b->address);
}

static struct region *region_of_row(struct migration_row *row)
{
	return (void *)((char *)row - offsetof(struct region, row));
}

/* A hot spot that appears late must still find room. */
static void forget_colder_half(struct digest *digest)
{
	g_ptr_array_sort(digest->migrations, hottest_first);
	for (u32 i = REGIONS_MAX / 2; i < digest->migrations->len; i++)
		g_hash_table_remove(digest->state->regions,
				    region_of_row(digest->migrations->pdata[i]));
	g_ptr_array_set_size(digest->migrations, REGIONS_MAX / 2);
}

void migrations_add(struct digest *digest, const struct event *event)
{
	const struct activity *activity = event->activity;
	struct period period = { activity->first_seen, activity->end ?: activity->first_seen };
	u64 number = activity->driver->address / HOT_REGION_BYTES;
	u64 owner = (u64)digest->traces << 32 | event->pid;
	struct region *region = table_find(digest->state->regions, number, owner);

	if (activity->driver->error || !period_touches(period, digest_window(digest)))
		return;
	if (!region) {
		if (!digest_has_room(digest, digest->migrations->len, REGIONS_MAX))
			forget_colder_half(digest);
		region = table_add(digest->state->regions, number, owner, sizeof(*region));
		region->row.process = processes_find(digest, event->pid);
		region->row.address = number * HOT_REGION_BYTES;
		g_ptr_array_add(digest->migrations, &region->row);
	}
	count(&region->row, activity);
	count(&digest->all_migrations, activity);
}

static void start(struct digest *digest)
{
	digest->migrations = g_ptr_array_new();
	digest->state->regions = table_new(g_free);
}

static void finish(struct digest *digest)
{
	g_ptr_array_sort(digest->migrations, hottest_first);
}

static void stop(struct digest *digest)
{
	g_ptr_array_unref(digest->migrations);
	g_hash_table_unref(digest->state->regions);
}

const struct digest_part migrations_part = { start, NULL, NULL, finish, stop };
