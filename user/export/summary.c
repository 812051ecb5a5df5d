// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <glib.h>

#include "export/summary.h"
#include "util/log.h"

#define LISTED_MAX 5

static void note_fault(const struct summary *summary, const struct event *event)
{
	const struct record_fault *fault = &event->record->fault;
	const char *host = summary->origin->hosts > 1 ? summary->origin->host : "";
	g_autofree char *gpu = event->gpu == NO_GPU ? g_strdup("an unknown GPU") :
						      g_strdup_printf("GPU %d", event->gpu);

	if (summary->events[EVENT_FAULT] <= LISTED_MAX)
		log_info("Memory access fault by %s in pid %u%s%s at 0x%llx: %s", gpu, event->pid,
			 *host ? " on " : "", host, fault->address,
			 fault_reason(fault->flags) ?: "no reason given");
}

static void note_probe(struct summary *summary, const struct record_probe *probe)
{
	if (!probe->attached && ++summary->missing_probes <= LISTED_MAX)
		log_warning("not observed: %.100s (%.200s)", probe->name, probe->detail);
}

static void note_loss(struct summary *summary, const struct record_lost *lost)
{
	summary->lost += lost->count;
	if (summary->events[EVENT_LOST] <= LISTED_MAX)
		log_warning("the recorder lost %llu events: %.100s", lost->count, lost->source);
}

void summary_add(struct summary *summary, const struct event *event)
{
	summary->events[event->type]++;
	if (event->type == EVENT_DISPATCH || event->type == EVENT_COPY || event->type == EVENT_FILL)
		summary->timings[event->work.interval.timing]++;
	if (event->type == EVENT_COPY)
		summary->bytes_copied += event->work.moved->bytes;
	else if (event->type == EVENT_SESSION)
		summary->sample_period =
			MAX(summary->sample_period, event->record->session.sample_period_ns);
	else if (event->type == EVENT_FAULT)
		note_fault(summary, event);
	else if (event->type == EVENT_PROBE)
		note_probe(summary, &event->record->probe);
	else if (event->type == EVENT_LOST)
		note_loss(summary, &event->record->lost);
	else if (event->type == EVENT_INTERRUPT)
		summary->interrupts += event->record->alarm.kind == ALARM_FAULT;
	else if (event->type == EVENT_RETRIES)
		summary->retries += event->record->driver.count;
}

bool summary_has_work(const struct summary *summary)
{
	for (int type = EVENT_DISPATCH; type <= EVENT_FILL; type++)
		if (summary->events[type])
			return true;
	return false;
}

static void add_count(GString *list, u64 count, const char *one, const char *many)
{
	g_string_append_printf(list, "%s%llu %s", list->len ? ", " : "", count,
			       count == 1 ? one : many);
}

static void print_counts(const struct summary *summary)
{
	const u64 *events = summary->events;
	const struct {
		u64 count;
		const char *one, *many;
	} others[] = {
		{ events[EVENT_FILL], "fill", "fills" },
		{ events[EVENT_ALLOC], "allocation", "allocations" },
		{ events[EVENT_WAIT], "wait", "waits" },
		{ events[EVENT_RANGE], "range", "ranges" },
		{ events[EVENT_FAULT], "fault", "faults" },
		{ events[EVENT_JOB], "driver job", "driver jobs" },
		{ events[EVENT_MOVE], "move", "moves" },
		{ events[EVENT_EVICTION], "eviction", "evictions" },
		{ events[EVENT_MIGRATION], "migration", "migrations" },
		{ events[EVENT_PAGING], "page-in", "page-ins" },
		{ events[EVENT_UNMAP], "unmap", "unmaps" },
		{ summary->retries, "retry", "retries" },
		{ summary->interrupts, "fault interrupt", "fault interrupts" },
		{ events[EVENT_RESET], "reset", "resets" },
		{ events[EVENT_ALARM], "alarm", "alarms" },
	};
	g_autofree char *typeset =
		g_format_size_full(summary->bytes_copied, G_FORMAT_SIZE_IEC_UNITS);
	/* GLib puts a no-break space before the unit. */
	g_autofree char *size = g_utf8_normalize(typeset, -1, G_NORMALIZE_ALL);
	g_autoptr(GString) work = g_string_new(NULL);
	g_autoptr(GString) where = g_string_new(NULL);

	add_count(work, events[EVENT_DISPATCH], "dispatch", "dispatches");
	add_count(work, events[EVENT_COPY], "copy", "copies");
	if (events[EVENT_COPY])
		g_string_append_printf(work, " (%s)", size);
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		if (others[i].count)
			add_count(work, others[i].count, others[i].one, others[i].many);
	add_count(where, events[EVENT_PROCESS], "process", "processes");
	add_count(where, events[EVENT_QUEUE], "queue", "queues");
	log_info("%s: %s", where->str, work->str);
}

static void print_timings(const struct summary *summary)
{
	const u64 *timings = summary->timings;
	g_autoptr(GString) line = g_string_new(NULL);

	g_string_printf(line, "%llu exact, %llu estimated", timings[TIMING_EXACT],
			timings[TIMING_ESTIMATED]);
	if (timings[TIMING_ESTIMATED] && summary->sample_period)
		g_string_append_printf(line, " from progress sampled at %g Hz",
				       (double)NSEC_PER_SEC / summary->sample_period);
	if (timings[TIMING_UNKNOWN])
		g_string_append_printf(line, ", %llu never seen to run", timings[TIMING_UNKNOWN]);
	if (timings[TIMING_EXACT] || timings[TIMING_ESTIMATED] || timings[TIMING_UNKNOWN])
		log_info("GPU times: %s", line->str);
}

void summary_print(const struct summary *summary, const struct model_totals *totals)
{
	if (summary->missing_probes > LISTED_MAX)
		log_warning("%llu probes in all did not attach; '-f jsonl' lists them",
			    summary->missing_probes);
	if (summary->events[EVENT_LOST] > 1)
		log_warning("%llu events in all were lost", summary->lost);
	if (totals->hurried)
		log_warning(
			"too much work was unfinished at once, so some has wider bounds or none");
	if (totals->ignored)
		log_warning(
			"%llu records were beyond the decoder's limits, so some details are missing",
			totals->ignored);
	print_counts(summary);
	print_timings(summary);
}
