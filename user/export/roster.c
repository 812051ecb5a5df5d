// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <stdio.h>

#include "export/roster.h"
#include "model/selection.h"
#include "util/table.h"

#define LINUX_PIDS (1 << 22)
/* Past this, the processes get their names early and are forgotten. */
#define HELD_BYTES_MAX (8 * MiB)
/* The order of a process is its host's number and then its rank, in a positive int. */
#define RANK_BITS  20
#define HOST_BITS  11
#define LAST_RANKS ((1 << RANK_BITS) - 2)

/* Its name waits for the end of its trace, since it may fault, and some viewers cannot rename. */
struct process {
	struct table_key key; /* the true pid */
	u32 shown_pid;
	u32 order;
	u64 rank;
	int rank_digits;
	bool faulted;
	char name[];
};

struct roster {
	struct outfile *output;
	const struct track_writer *writer;
	const struct origin *origin;
	u32 trace;  /* from 1 */
	u32 serial; /* of the last lane or made-up id */

	/* By true pid or tid: 0, the trace that may show it as it is, or the last id made for it */
	u32 *claims;
	u32 serial_before_trace;

	char *host;
	u32 host_pid;
	u64 trace_rank; /* if its processes have only one */
	bool has_ranks;

	GHashTable *processes;
	size_t held_bytes;
	u64 processes_seen;

	char *first_to_fault;
	u64 first_fault_time;
};

struct roster *roster_new(struct outfile *output, const struct track_writer *writer)
{
	struct roster *roster = g_new0(struct roster, 1);

	roster->output = output;
	roster->writer = writer;
	roster->processes = table_new(g_free);
	return roster;
}

static bool has_many_traces(const struct roster *roster)
{
	return roster->origin->traces > 1;
}

u32 roster_new_lane(struct roster *roster)
{
	return ++roster->serial;
}

/* A viewer merges equal pids, so only the first trace that has one can keep it. */
static u32 shown_id(struct roster *roster, u32 id)
{
	u32 *claim;

	if (!has_many_traces(roster) || id >= LINUX_PIDS)
		return id;
	if (!roster->claims)
		roster->claims = g_new0(u32, LINUX_PIDS);
	claim = &roster->claims[id];
	if (!*claim)
		*claim = roster->trace;
	if (*claim == roster->trace)
		return id;
	if (*claim <= MADE_UP_IDS + roster->serial_before_trace)
		*claim = MADE_UP_IDS + roster_new_lane(roster);
	return *claim;
}

/* Such as "node12 rank 4", or empty. Padding makes ranks sort as text, and browsers hide it. */
static GString *locate(const struct roster *roster, u64 rank, int digits)
{
	GString *text = g_string_new(has_many_traces(roster) ? roster->host : "");

	if (rank != NO_RANK)
		g_string_append_printf(text, "%srank %*llu", text->len ? " " : "", digits, rank);
	return text;
}

static void write_name(void *key, void *value, void *context)
{
	const struct process *process = value;
	struct roster *roster = context;
	g_autoptr(GString) name = locate(roster, process->rank, process->rank_digits);

	if (name->len && process->faulted)
		g_string_prepend(name, "FAULT ");
	if (name->len && *process->name)
		g_string_append(name, ": ");
	g_string_append(name, process->name);
	if (process->shown_pid != process->key.id)
		g_string_append_printf(name, " (pid %llu)", process->key.id);
	if (name->len)
		roster->writer->process(roster->output, process->shown_pid, process->order,
					name->str);
}

static void write_names(struct roster *roster)
{
	g_hash_table_foreach(roster->processes, write_name, roster);
	g_hash_table_remove_all(roster->processes);
	roster->held_bytes = 0;
}

/* Without its domain, for which a track has no room, unless only that tells it from the last. */
static char *shorten_host(const char *host, const char *last)
{
	size_t length = g_ascii_isalpha(*host) ? strcspn(host, ".") : strlen(host);

	if (!*host)
		return g_strdup("unknown host");
	if (last && strcspn(last, ".") == length && !strncmp(host, last, length))
		return g_strdup(host);
	return g_strndup(host, length);
}

void roster_next_trace(struct roster *roster, const struct origin *origin)
{
	const struct origin *last = roster->origin;

	write_names(roster);
	if (!last || last->host_number != origin->host_number) {
		g_free(roster->host);
		roster->host = shorten_host(origin->host, last ? last->host : NULL);
		roster->host_pid = 0;
	}
	roster->origin = origin;
	roster->trace++;
	roster->serial_before_trace = roster->serial;
	roster->trace_rank = NO_RANK;
	roster->has_ranks = false;
}

void roster_close(struct roster *roster)
{
	write_names(roster);
	g_hash_table_destroy(roster->processes);
	g_free(roster->first_to_fault);
	g_free(roster->claims);
	g_free(roster->host);
	g_free(roster);
}

/* The host's own group comes first, and processes without a rank last. */
static u32 order_on_host(const struct roster *roster, u32 position)
{
	return (MIN(roster->origin->host_number, (1 << HOST_BITS) - 1) << RANK_BITS) + position;
}

/* It replaces any other with that pid, as after exec. */
static struct process *add_process(struct roster *roster, u32 pid, const char *name, u64 rank)
{
	size_t size = sizeof(struct process) + strlen(name) + 1;
	const struct process *old;
	struct process *process;
	bool faulted;

	if (roster->held_bytes >= HELD_BYTES_MAX)
		write_names(roster);
	old = table_find(roster->processes, pid, 0);
	faulted = old && old->faulted;
	roster->processes_seen += !old;
	/* The table and the allocator take about as much again. */
	roster->held_bytes += 2 * size;

	process = table_add(roster->processes, pid, 0, size);
	process->shown_pid = shown_id(roster, pid);
	process->order = order_on_host(roster, MIN(rank, LAST_RANKS - 1) + 2);
	process->rank = rank;
	process->faulted = faulted;
	g_strlcpy(process->name, name, size - sizeof(*process));
	roster->writer->process(roster->output, process->shown_pid, process->order, NULL);
	return process;
}

static struct process *find_process(struct roster *roster, u32 pid)
{
	return table_find(roster->processes, pid, 0) ?: add_process(roster, pid, "", NO_RANK);
}

static u32 host_process(struct roster *roster)
{
	g_autofree char *name = NULL;

	if (roster->host_pid || !(has_many_traces(roster) || roster->writer->needs_processes))
		return roster->host_pid;
	roster->host_pid = MADE_UP_IDS + roster_new_lane(roster);
	name = has_many_traces(roster) ? g_strconcat(roster->host, ": whole host", NULL) :
					 g_strdup("Whole host");
	roster->writer->process(roster->output, roster->host_pid, order_on_host(roster, 1), name);
	return roster->host_pid;
}

u32 roster_process(struct roster *roster, u32 pid)
{
	return pid ? find_process(roster, pid)->shown_pid : host_process(roster);
}

struct track_id roster_thread(struct roster *roster, u32 pid, u32 tid, const char *name)
{
	struct track_id id = { .pid = roster_process(roster, pid) };
	g_autofree char *with_tid = NULL;

	id.tid = shown_id(roster, tid);
	if (name && !*name)
		name = NULL;
	if (id.tid != tid)
		with_tid = g_strdup_printf("%s (tid %u)", name ?: "Thread", tid);
	roster->writer->thread(roster->output, id, with_tid ?: name);
	return id;
}

static void learn_process(struct roster *roster, const struct record_process *record)
{
	u64 rank = rank_of_process(record);
	guint64 ranks = roster->origin->traces;

	g_ascii_string_to_unsigned(record->ranks ?: "", 10, 1, G_MAXINT32, &ranks, NULL);
	add_process(roster, record->pid, record->name ?: "", rank)->rank_digits =
		snprintf(NULL, 0, "%u", (u32)ranks - 1);
	if (rank == NO_RANK)
		return;
	roster->trace_rank = !roster->has_ranks || roster->trace_rank == rank ? rank : NO_RANK;
	roster->has_ranks = true;
}

static void learn_fault(struct roster *roster, u32 pid, u64 time)
{
	struct process *process = find_process(roster, pid);
	GString *who;

	process->faulted = true;
	if (roster->first_to_fault && roster->first_fault_time <= time)
		return;
	who = locate(roster, process->rank, 0);
	if (who->len && process->rank == NO_RANK)
		g_string_append_printf(who, " pid %u", pid);
	if (!who->len) {
		g_string_free(who, true);
		return;
	}
	g_free(roster->first_to_fault);
	roster->first_to_fault = g_string_free(who, false);
	roster->first_fault_time = time;
}

void roster_learn(struct roster *roster, const struct event *event)
{
	if (!event->pid)
		return;
	if (event->type == EVENT_PROCESS)
		learn_process(roster, &event->record->process);
	/* The driver knows the names of processes that were not traced. */
	if (event->type == EVENT_INTERRUPT && !event->record->alarm.process &&
	    !table_find(roster->processes, event->pid, 0))
		add_process(roster, event->pid, event->record->alarm.name ?: "", NO_RANK);
	if (event->type == EVENT_FAULT || event->type == EVENT_INTERRUPT)
		learn_fault(roster, event->pid, event->record->time);
}

char *roster_name_place(const struct roster *roster, const struct place *place)
{
	/* Each of a host's traces has its own gaps, and its own totals. */
	bool of_trace = (place->kind == PLACE_GAPS || place->kind == PLACE_MIGRATED) &&
			roster->origin->traces > roster->origin->hosts;
	g_autofree char *name = place_name(place);
	GString *text;

	if (place->pid || !has_many_traces(roster))
		return g_steal_pointer(&name);
	text = locate(roster, of_trace ? roster->trace_rank : NO_RANK, 0);
	return g_string_free(g_string_append(g_string_append(text, ": "), name), false);
}

const char *roster_first_fault(const struct roster *roster, u64 *time)
{
	*time = roster->first_fault_time;
	return roster->processes_seen > 1 ? roster->first_to_fault : NULL;
}
