// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Faults and their like are only listed here. Diagnosis is a stage of its own. */
#include "report/state.h"

#define TROUBLES_MAX 1024

static int earliest_first(const void *left, const void *right)
{
	const struct trouble_row *a = ROW(left), *b = ROW(right);

	return COMPARE(a->time, b->time);
}

static void keep_earliest(struct digest *digest)
{
	g_ptr_array_sort(digest->troubles, earliest_first);
	g_ptr_array_set_size(digest->troubles, MIN(digest->troubles->len, TROUBLES_MAX));
}

static void add(struct digest *digest, struct trouble_row row)
{
	const struct process_row *process = processes_find(digest, row.pid);

	/* A flight recording keeps these from before its other events. */
	if (!period_touches((struct period){ row.time, row.time }, digest->state->selected))
		return;
	row.host = digest->state->trace.host;
	row.rank = process ? process->rank : NO_RANK;
	digest->trouble_count++;
	g_ptr_array_add(digest->troubles, g_memdup2(&row, sizeof(row)));
	if (digest->troubles->len == 2 * TROUBLES_MAX)
		keep_earliest(digest);
}

void troubles_add(struct digest *digest, const struct event *event)
{
	struct trouble_row row = { .kind = event_type_name(event->type),
				   .pid = event->pid,
				   .gpu = event->gpu };
	const struct record *record = event->record;

	row.time = event_has_record(event) ? record->time : event->activity->first_seen;
	if (event->type == EVENT_FAULT) {
		row.reason = fault_reason(record->fault.flags);
		row.has_address = true;
		row.address = record->fault.address;
	} else if (event->type == EVENT_INTERRUPT) {
		if (record->alarm.kind != ALARM_FAULT)
			return;
		row.has_address = true;
		row.address = record->alarm.address;
	} else if (event->type == EVENT_ALARM) {
		row.kind = alarm_name(record->alarm.kind);
	}
	add(digest, row);
}

/* The model makes no events of snapshots. A snapshot's rings come before it. */
void troubles_add_record(struct digest *digest, const struct record *record)
{
	const struct record_snapshot *snapshot = &record->snapshot;
	struct trouble_row row = { .time = record->time, .gpu = NO_GPU };
	const struct process_row *process;

	if (record->type == RECORD_RING) {
		if (!(record->ring.flags & RING_STALLED))
			return;
		digest->state->stalled_snapshot = record->ring.snapshot;
		digest->state->stalled_at =
			record->time - MIN(record->ring.stalled_ns, record->time);
		return;
	}
	if (snapshot->reason == SNAPSHOT_QUEUE_ERROR)
		row.kind = "queue-error";
	else if (snapshot->reason != SNAPSHOT_VM_FAULT &&
		 snapshot->snapshot == digest->state->stalled_snapshot)
		row = (struct trouble_row){ "stall", .time = digest->state->stalled_at,
					    .gpu = NO_GPU };
	process = processes_find_id(digest, snapshot->process);
	if (!row.kind || (!process && digest->selects_processes))
		return;
	row.pid = process ? process->pid : 0;
	add(digest, row);
}

static void start(struct digest *digest)
{
	digest->troubles = g_ptr_array_new_with_free_func(g_free);
}

static void stop(struct digest *digest)
{
	g_ptr_array_unref(digest->troubles);
}

const struct digest_part troubles_part = { start, NULL, NULL, keep_earliest, stop };
