// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Copies and fills. A copy that the window cuts counts whole, or its bandwidth would be wrong. */
#include <math.h>

#include "report/state.h"

#define CHANNELS_MAX 2048
#define LINKS_MAX    32768

/* KFD's numbers */
#define KFD_LINK_PCIE 2
#define KFD_LINK_XGMI 11

struct channel_entry {
	struct channel_row row;
	struct occupancy on_this_host;
};

struct link_entry {
	struct table_key key; /* its ends, the lower first */
	enum link_kind kind;
};

struct channel_tables {
	GHashTable *links;    /* of this host */
	GPtrArray *by_number; /* in this trace */
};

void channels_add_link(struct digest *digest, const struct event *event)
{
	const struct record_link *record = &event->record->link;
	int low = MIN(event->gpu, event->peer), high = MAX(event->gpu, event->peer);
	GHashTable *links = digest->state->channels->links;
	struct link_entry *link;

	if (event->gpu == NO_GPU || (record->peer && event->peer == NO_GPU) ||
	    table_find(links, low, high) ||
	    !digest_has_room(digest, g_hash_table_size(links), LINKS_MAX))
		return;
	link = table_add(links, low, high, sizeof(*link));
	link->kind = record->type == KFD_LINK_PCIE ? LINK_PCIE :
		     record->type == KFD_LINK_XGMI ? LINK_XGMI :
						     LINK_UNKNOWN;
}

static bool is_placed(struct channel_end end)
{
	return end.kind == MEMORY_SYSTEM || end.gpu != NO_GPU;
}

static enum link_kind link_of(const struct channel_tables *tables, const struct channel *channel)
{
	int from = channel->src.gpu, to = channel->dst.gpu;
	const struct link_entry *link;

	if (!is_placed(channel->src) || !is_placed(channel->dst))
		return LINK_UNKNOWN;
	if (from == to)
		return from == NO_GPU ? LINK_WITHIN_HOST : LINK_WITHIN_GPU;
	link = table_find(tables->links, MIN(from, to), MAX(from, to));
	return link ? link->kind : LINK_UNKNOWN;
}

static struct channel_entry *entry_of(struct digest *digest, const struct channel *channel)
{
	enum link_kind link = link_of(digest->state->channels, channel);
	bool is_full = digest->channels->len >= CHANNELS_MAX;
	struct channel_entry *entry;

	for (u32 i = 0; i < digest->channels->len; i++) {
		entry = digest->channels->pdata[i];
		if (entry->row.link == link && g_str_equal(entry->row.name, channel->name))
			return entry;
	}
	if (!digest_has_room(digest, digest->channels->len, CHANNELS_MAX + 1))
		return digest->channels->pdata[CHANNELS_MAX];
	entry = g_new0(struct channel_entry, 1);
	g_strlcpy(entry->row.name, is_full ? "(all others)" : channel->name, LABEL_BYTES);
	entry->row.direction = is_full ? NULL : channel->direction;
	entry->row.link = is_full ? LINK_UNKNOWN : link;
	g_ptr_array_add(digest->channels, entry);
	return entry;
}

void channels_add(struct digest *digest, const struct event *event)
{
	struct process_row *process = processes_find(digest, event->pid);
	GPtrArray *by_number = digest->state->channels->by_number;
	const struct interval *interval = &event->work.interval;
	const struct moved *moved = event->work.moved;
	struct extent extent = extent_of_work(interval);
	u32 number = moved->channel->number;
	struct channel_entry *entry;

	if (number >= by_number->len)
		g_ptr_array_set_size(by_number, number + 1);
	entry = by_number->pdata[number] ?: entry_of(digest, moved->channel);
	by_number->pdata[number] = entry;

	entry->row.count++;
	entry->row.bytes = saturated_sum(entry->row.bytes, moved->bytes);
	if (process && event->type == EVENT_COPY)
		process->copied_bytes = saturated_sum(process->copied_bytes, moved->bytes);
	if (interval->timing == TIMING_UNKNOWN || !interval->latest)
		return;
	/* Its stamps are those of the whole, which may have used other channels too. */
	if (moved->call == CALL_BATCH) {
		extent.periods[CERTAIN] = (struct period){ 0 };
		extent.estimated = true;
	}
	entry->row.timed_bytes = saturated_sum(entry->row.timed_bytes, moved->bytes);
	occupancy_add(&entry->on_this_host, &digest->state->pool, &extent);
}

static void entry_free(void *entry)
{
	occupancy_take(&((struct channel_entry *)entry)->on_this_host);
	g_free(entry);
}

static void start(struct digest *digest)
{
	struct channel_tables *tables = digest->state->channels = g_new(struct channel_tables, 1);

	digest->channels = g_ptr_array_new_with_free_func(entry_free);
	tables->links = table_new(g_free);
	tables->by_number = g_ptr_array_new();
}

static void end_trace(struct digest *digest)
{
	g_ptr_array_set_size(digest->state->channels->by_number, 0);
}

static void end_host(struct digest *digest)
{
	for (u32 i = 0; i < digest->channels->len; i++) {
		struct channel_entry *entry = digest->channels->pdata[i];

		figure_add(&entry->row.time, occupancy_take(&entry->on_this_host));
	}
	g_hash_table_remove_all(digest->state->channels->links);
}

static u64 rate(u64 bytes, u64 ns, double (*to_whole)(double))
{
	double per_second = ns ? to_whole((double)bytes * NSEC_PER_SEC / ns) : INFINITY;

	return per_second < 0x1p64 ? (u64)per_second : UNBOUNDED;
}

static int most_first(const void *left, const void *right)
{
	const struct channel_row *a = ROW(left), *b = ROW(right);

	return COMPARE(b->bytes, a->bytes) ?: strverscmp(a->name, b->name);
}

static void finish(struct digest *digest)
{
	for (u32 i = 0; i < digest->channels->len; i++) {
		struct channel_row *row = digest->channels->pdata[i];

		row->bandwidth = (struct figure){ rate(row->timed_bytes, row->time.value, round),
						  rate(row->timed_bytes, row->time.high, floor),
						  rate(row->timed_bytes, row->time.low, ceil),
						  row->time.estimated };
	}
	g_ptr_array_sort(digest->channels, most_first);
}

static void stop(struct digest *digest)
{
	g_hash_table_unref(digest->state->channels->links);
	g_ptr_array_unref(digest->state->channels->by_number);
	g_free(digest->state->channels);
	g_ptr_array_unref(digest->channels);
}

const struct digest_part channels_part = { start, end_trace, end_host, finish, stop };
