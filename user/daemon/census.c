// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "daemon/census.h"

#define ENDED_MAX 16384

struct census {
	GHashTable *entries;
	GQueue ended;
};

static void entry_free(void *entry)
{
	tenant_clear(&((struct census_entry *)entry)->tenant);
	g_free(entry);
}

struct census *census_new(void)
{
	struct census *census = g_new0(struct census, 1);

	census->entries = g_hash_table_new_full(NULL, NULL, NULL, entry_free);
	return census;
}

void census_free(struct census *census)
{
	g_queue_clear(&census->ended);
	g_hash_table_unref(census->entries);
	g_free(census);
}

struct census_entry *census_add(struct census *census, const struct record_process *process)
{
	struct census_entry *entry = g_new(struct census_entry, 1);

	*entry = (struct census_entry){ .process = process->process, .pid = process->pid };
	tenant_identify(&entry->tenant, process);
	g_hash_table_insert(census->entries, GUINT_TO_POINTER(entry->process), entry);
	return entry;
}

struct census_entry *census_find(const struct census *census, u32 process)
{
	return g_hash_table_lookup(census->entries, GUINT_TO_POINTER(process));
}

void census_end(struct census *census, u32 process, u64 time)
{
	struct census_entry *entry = census_find(census, process);

	if (!entry || entry->ended)
		return;
	entry->ended = time;
	g_queue_push_tail(&census->ended, entry);
	census_expire(census, 0);
}

void census_expire(struct census *census, u64 before)
{
	struct census_entry *oldest;

	while ((oldest = g_queue_peek_head(&census->ended)) &&
	       (oldest->ended < before || census->ended.length > ENDED_MAX)) {
		g_queue_pop_head(&census->ended);
		g_hash_table_remove(census->entries, GUINT_TO_POINTER(oldest->process));
	}
}

bool census_is_selected(const struct census_entry *entry, const struct selection *selection)
{
	return entry && may_read(selection->reader, entry->tenant.reader) &&
	       (!selection->pid || selection->pid == entry->pid) &&
	       (!selection->job || !g_strcmp0(selection->job, entry->tenant.job));
}

GHashTable *census_select(const struct census *census, const struct selection *selection, u64 since)
{
	GHashTable *ids = g_hash_table_new(NULL, NULL);
	struct census_entry *entry;
	GHashTableIter each;

	g_hash_table_iter_init(&each, census->entries);
	while (g_hash_table_iter_next(&each, NULL, (void **)&entry))
		if (census_is_selected(entry, selection) &&
		    (!entry->ended || entry->ended >= since))
			g_hash_table_add(ids, GUINT_TO_POINTER(entry->process));
	return ids;
}
