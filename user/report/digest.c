// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Follows traces and hosts, and gives each event to the parts that want it. */
#include "report/state.h"

#define TIMELINE_TOPICS (TOPIC(KERNELS) | TOPIC(COPIES) | TOPIC(WAITS))

/* The gaps qualify all that follows, and the processes outlast all that points to them. */
static const struct digest_part *const parts[] = {
	&gaps_part,	&kernels_part,	 &gpus_part,  &channels_part,  &memories_part,
	&buffers_part,	&sites_part,	 &waits_part, &evictions_part, &migrations_part,
	&troubles_part, &processes_part, &ranks_part,
};

#define EACH_PART(digest, stage)                               \
	do {                                                   \
		for (size_t i = 0; i < ARRAY_SIZE(parts); i++) \
			if (parts[i]->stage)                   \
				parts[i]->stage(digest);       \
	} while (0)

struct digest *digest_new(const struct selection *selection, struct period window)
{
	struct digest *digest = g_new0(struct digest, 1);

	digest->state = g_new0(struct digest_state, 1);
	digest->state->selected = window;
	digest->state->hosts = g_string_chunk_new(4 * KiB);
	digest->period.start = UNBOUNDED;
	digest->blind.unrecorded = ALL_TOPICS;
	digest->selects_time = window.start || window.end != UNBOUNDED;
	digest->selects_processes = selection_has_processes(selection);
	digest->selects_gpus = selection->gpus;
	digest->selects_kernels = selection->kernels;
	EACH_PART(digest, start);
	return digest;
}

void digest_free(struct digest *digest)
{
	EACH_PART(digest, stop);
	g_string_chunk_free(digest->state->hosts);
	g_free(digest->state);
	g_free(digest);
}

static void end_trace(struct digest *digest)
{
	struct trace_state *trace = &digest->state->trace;
	struct period window = digest_trace_window(digest);

	/* The daemon can raise a process's level for a while. */
	if (trace->faults_level) {
		digest->faults_level_traces++;
		trace->blind.incomplete |= TIMELINE_TOPICS;
		trace->blind.unrecorded |= trace->dispatching.end ? 0 : TIMELINE_TOPICS;
	}
	if (digest->selects_kernels)
		trace->blind.unrecorded |= ALL_TOPICS & ~TOPIC(KERNELS);
	EACH_PART(digest, end_trace);
	if (window.start <= window.end) {
		digest->period.start = MIN(digest->period.start, window.start);
		digest->period.end = MAX(digest->period.end, window.end);
	}
}

static const char *keep_host(struct digest *digest, const char *name)
{
	char label[LABEL_BYTES];

	g_strlcpy(label, name ?: "", sizeof(label));
	return g_string_chunk_insert_const(digest->state->hosts, label);
}

void digest_next_trace(void *context, const struct origin *origin)
{
	struct digest *digest = context;
	struct digest_state *state = digest->state;
	bool same_host = digest->traces && origin->host_number == state->host_number;

	if (digest->traces)
		end_trace(digest);
	if (digest->traces && !same_host)
		EACH_PART(digest, end_host);
	digest->traces++;
	digest->hosts += !same_host;
	state->host_number = origin->host_number;
	state->stalled_snapshot = 0;
	state->trace = (struct trace_state){
		.host = keep_host(digest, origin->host),
		.dispatching.start = UNBOUNDED,
		.first_process = digest->processes->len,
		.by_pid = state->trace.by_pid,
		.by_id = state->trace.by_id,
	};
}

void digest_finish(struct digest *digest, const struct model_totals *totals, bool damaged)
{
	end_trace(digest);
	EACH_PART(digest, end_host);
	digest->damaged = damaged;
	digest->beyond_limits += totals->ignored;
	digest->blind.incomplete |= damaged ? ALL_TOPICS : 0;
	digest->period.start = MIN(digest->period.start, digest->period.end);
	EACH_PART(digest, finish);
}

static void reach(struct trace_state *trace, u64 time)
{
	trace->recorded.end = MAX(trace->recorded.end, time);
}

void digest_add_record(void *context, const struct record *record)
{
	struct digest *digest = context;
	struct trace_state *trace = &digest->state->trace;

	if (record->time > TIME_MAX)
		return;
	digest->began = digest->began ?: record->time;
	trace->recorded.start = trace->recorded.start ?: record->time;
	reach(trace, record->time);
	/* The model delivers all its queues up to one time, between two records. */
	coverage_pool_rest(&digest->state->pool);

	switch (record->type) {
	case RECORD_SESSION:
		trace->faults_level = !g_strcmp0(record->session.level, "faults");
		if (!*trace->host)
			trace->host = keep_host(digest, record->session.host);
		return;
	case RECORD_FORGOTTEN:
		trace->forgotten = record->forgotten;
		if (record->forgotten.events_before)
			trace->recorded.start = MAX(trace->recorded.start,
						    MIN(record->forgotten.events_before, TIME_MAX));
		return;
	case RECORD_STACK:
		return sites_add_stack(digest, &record->stack);
	case RECORD_RING:
	case RECORD_SNAPSHOT:
		return troubles_add_record(digest, record);
	default:
		return;
	}
}

static void add_work(struct digest *digest, const struct event *event)
{
	const struct interval *interval = &event->work.interval;
	struct trace_state *trace = &digest->state->trace;
	struct extent extent = extent_of_work(interval);
	struct period window = digest_window(digest);
	bool counts = interval_overlaps(interval, window.start, window.end);
	u64 end = MAX(interval->end, interval->earliest);

	reach(trace, MAX(end, interval->latest));
	trace->dispatching.start = MIN(trace->dispatching.start, interval->submit ?: end);
	trace->dispatching.end = MAX(trace->dispatching.end, MAX(end, interval->latest));
	if (event->work.moved && counts)
		channels_add(digest, event);
	if (!event->work.queued || !extent_clip(&extent, window))
		return;
	gpus_add_work(digest, event->gpu, &extent);
	if (event->type == EVENT_DISPATCH)
		kernel_rows_add(digest, event, &extent, counts);
}

static void add_process(struct digest *digest, const struct event *event)
{
	struct trace_state *trace = &digest->state->trace;

	/* Until the probes were in place, the GPU only looked idle. */
	if (event->record->process.attached_late &&
	    digest->processes->len == trace->first_process && !trace->forgotten.events_before)
		trace->recorded.start = MAX(trace->recorded.start, event->record->time);
	processes_add(digest, event);
}

void digest_add_event(void *context, const struct event *event)
{
	struct digest *digest = context;

	switch (event->type) {
	case EVENT_DISPATCH:
	case EVENT_COPY:
	case EVENT_FILL:
		return add_work(digest, event);
	case EVENT_WAIT:
		reach(&digest->state->trace, event->span.end);
		return waits_add(digest, event);
	case EVENT_EVICTION:
		reach(&digest->state->trace, event->activity->horizon);
		return eviction_rows_add(digest, event);
	case EVENT_MIGRATION:
		return migrations_add(digest, event);
	case EVENT_LINK:
		return channels_add_link(digest, event);
	case EVENT_PROCESS:
		return add_process(digest, event);
	case EVENT_PROCESS_END:
		buffer_rows_end_process(digest, event->record->process_end.process);
		return processes_end(digest, event);
	case EVENT_THREAD:
		return waits_name_thread(digest, event);
	case EVENT_QUEUE:
		return gpus_add_queue(digest, event->gpu);
	case EVENT_ALLOC:
	case EVENT_FREE:
		return buffer_rows_add(digest, event);
	case EVENT_PROBE:
		return gaps_add_probe(digest, &event->record->probe);
	case EVENT_LOST:
		return gaps_add_loss(digest, &event->record->lost);
	case EVENT_FAULT:
	case EVENT_INTERRUPT:
	case EVENT_ALARM:
	case EVENT_RESET:
		return troubles_add(digest, event);
	default:
		return;
	}
}
