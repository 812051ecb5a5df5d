// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/holdover.h"
#include "model/selection.h"

enum kernel_verdict {
	NOT_JUDGED,
	WANTED,
	UNWANTED,
};

struct filter {
	const struct selection *selection;
	u64 from, to;
	struct event_sink sink;
	GHashTable *pids;	   /* that are wanted */
	GArray *verdicts;	   /* by kernel number */
	struct holdover *holdover; /* until @from, if it is wanted */
};

void selection_clear(struct selection *selection)
{
	g_clear_pointer(&selection->pids, g_array_unref);
	g_clear_pointer(&selection->ranks, g_array_unref);
	g_clear_pointer(&selection->gpus, g_array_unref);
	g_clear_pointer(&selection->kernels, g_ptr_array_unref);
}

bool selection_is_partial(const struct selection *selection)
{
	return selection_has_times(selection) || selection_has_processes(selection) ||
	       selection->gpus || selection->kernels;
}

static bool includes(GArray *ranges, u64 number)
{
	for (u32 i = 0; ranges && i < ranges->len; i++)
		if (number >= g_array_index(ranges, struct number_range, i).first &&
		    number <= g_array_index(ranges, struct number_range, i).last)
			return true;
	return !ranges;
}

u64 rank_of_process(const struct record_process *process)
{
	guint64 rank = NO_RANK;

	g_ascii_string_to_unsigned(process->rank ?: "", 10, 0, G_MAXINT32, &rank, NULL);
	return rank;
}

bool selection_wants_process(const struct selection *selection,
			     const struct record_process *process)
{
	return includes(selection->pids, process->pid) &&
	       includes(selection->ranks, rank_of_process(process));
}

struct filter *filter_new(const struct selection *selection, u64 from, u64 to,
			  struct event_sink sink)
{
	struct filter *filter = g_new(struct filter, 1);

	*filter = (struct filter){
		.selection = selection,
		.from = from,
		.to = to,
		.sink = sink,
		.pids = g_hash_table_new(NULL, NULL),
		.verdicts = g_array_new(false, true, sizeof(u8)),
	};
	return filter;
}

void filter_hold_buffers_over(struct filter *filter)
{
	if (filter->from && !filter->selection->kernels)
		filter->holdover = holdover_new();
}

static void end_holdover(struct filter *filter)
{
	holdover_deliver(filter->holdover, filter->from, filter->sink);
	g_clear_pointer(&filter->holdover, holdover_free);
}

void filter_free(struct filter *filter, u64 trace_end)
{
	if (filter->holdover && trace_end >= filter->from)
		end_holdover(filter);
	g_clear_pointer(&filter->holdover, holdover_free);
	g_hash_table_unref(filter->pids);
	g_array_unref(filter->verdicts);
	g_free(filter);
}

static bool has_wanted_process(struct filter *filter, const struct event *event)
{
	void *pid = GUINT_TO_POINTER(event->pid);

	if (!selection_has_processes(filter->selection))
		return true;
	if (event->type == EVENT_PROCESS &&
	    selection_wants_process(filter->selection, &event->record->process))
		g_hash_table_add(filter->pids, pid);
	else if (event->type == EVENT_PROCESS)
		g_hash_table_remove(filter->pids, pid);
	return event->pid ? g_hash_table_contains(filter->pids, pid) : event->type > EVENT_RANGE;
}

static bool has_wanted_gpu(const struct filter *filter, const struct event *event)
{
	GArray *gpus = filter->selection->gpus;

	if (event->type == EVENT_GPU || event->type == EVENT_LINK)
		return true;
	if (event->type == EVENT_COPY && (includes(gpus, event->work.moved->channel->src.gpu) ||
					  includes(gpus, event->work.moved->channel->dst.gpu)))
		return true;
	return includes(gpus, event->gpu) || (event->gpu == NO_GPU && event->type > EVENT_FILL);
}

static bool name_matches(GPtrArray *patterns, const char *name)
{
	g_autofree char *valid = g_utf8_make_valid(name, -1);

	for (u32 i = 0; i < patterns->len; i++)
		if (g_pattern_match_simple(patterns->pdata[i], valid))
			return true;
	return false;
}

static bool has_wanted_kernel(struct filter *filter, const struct queued *queued)
{
	u8 *verdict;

	if (!queued->kernel)
		return false;
	if (queued->kernel_number >= filter->verdicts->len)
		g_array_set_size(filter->verdicts, queued->kernel_number + 1);
	verdict = &g_array_index(filter->verdicts, u8, queued->kernel_number);
	if (*verdict == NOT_JUDGED)
		*verdict = name_matches(filter->selection->kernels, queued->kernel) ? WANTED :
										      UNWANTED;
	return *verdict == WANTED;
}

/* What other events refer to, or what qualifies them all */
static bool is_context(enum event_type type)
{
	return (type >= EVENT_SESSION && type <= EVENT_CODE_UNLOAD) || type == EVENT_PROBE ||
	       type == EVENT_LOST;
}

static bool is_trouble(enum event_type type)
{
	return type == EVENT_FAULT || type == EVENT_INTERRUPT || type == EVENT_ALARM ||
	       type == EVENT_RESET;
}

bool interval_overlaps(const struct interval *interval, u64 from, u64 to)
{
	if (interval->timing == TIMING_UNKNOWN)
		return interval->submit <= to && (!interval->latest || interval->latest >= from);
	return interval->start <= to && interval->end >= from;
}

static bool overlaps(const struct filter *filter, u64 start, u64 end)
{
	return start <= filter->to && end >= filter->from;
}

static bool is_timely(const struct filter *filter, const struct event *event)
{
	const struct activity *activity = event->activity;

	if (event_has_record(event))
		return overlaps(filter, event->record->time, event->record->time);
	if (event_is_of_driver(event))
		return overlaps(filter, activity->start ?: activity->first_seen,
				activity->end		  ?:
					activity->horizon ?:
							    activity->first_seen);
	if (event->type > EVENT_FILL)
		return overlaps(filter, event->span.start, event->span.end);
	return interval_overlaps(&event->work.interval, filter->from, filter->to);
}

static bool wants(struct filter *filter, const struct event *event)
{
	if (is_context(event->type))
		return true;
	if (filter->selection->kernels && !is_trouble(event->type) &&
	    (event->type != EVENT_DISPATCH || !has_wanted_kernel(filter, event->work.queued)))
		return false;
	return is_timely(filter, event);
}

void filter_deliver(void *context, const struct event *event)
{
	struct filter *filter = context;

	if (!has_wanted_process(filter, event) || !has_wanted_gpu(filter, event))
		return;
	if (filter->holdover && (event->type == EVENT_ALLOC || event->type == EVENT_FREE ||
				 event->type == EVENT_PROCESS_END)) {
		if (event->record->time < filter->from)
			holdover_add(filter->holdover, event);
		else
			end_holdover(filter);
	}
	if (wants(filter, event))
		filter->sink.deliver(filter->sink.context, event);
}
