// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <malloc.h>
#include <unistd.h>

#include "cli/alignment.h"
#include "cli/trace_input.h"
#include "cli/trace_set.h"
#include "cli/trace_source.h"
#include "model/replay.h"
#include "trace/window.h"
#include "util/log.h"
#include "util/progress.h"

/* Work is submitted before it runs, and bounded after. The model holds no more than this many. */
#define WINDOW_MARGIN_EVENTS 300000

struct pass {
	struct trace_set *set;
	const struct trace_visitor *visitor;
	struct progress progress;
	u64 bytes_before;
};

static struct trace_source *source_at(const struct trace_set *set, u32 index)
{
	return set->inputs->pdata[index];
}

/* Of the first kind that any trace has */
static u64 first_trouble(const struct trace_set *set)
{
	u64 first = G_MAXUINT64;

	for (int kind = 0; kind < TROUBLE_KINDS && first == G_MAXUINT64; kind++) {
		for (u32 i = 0; i < set->inputs->len; i++) {
			const struct trace_source *source = source_at(set, i);

			if (source->troubles[kind])
				first = MIN(first,
					    source->troubles[kind] + source->origin.offset_ns);
		}
	}
	return first;
}

static int find_fault(struct trace_set *set)
{
	u64 fault = first_trouble(set), reach = set->selection.around_fault_ns;

	if (fault == G_MAXUINT64)
		return log_error(
			-ENOENT,
			"there is no fault or hang to be around; select a time with --from and --to");
	set->from = fault - MIN(fault, reach);
	set->to = fault + reach;
	return 0;
}

static int find_times(struct trace_set *set)
{
	const struct moment *from = &set->selection.from, *to = &set->selection.to;
	u64 began = G_MAXUINT64;

	for (u32 i = 0; i < set->inputs->len; i++)
		began = MIN(began, source_at(set, i)->began + source_at(set, i)->origin.offset_ns);
	set->began = began;
	if (from->given)
		set->from = from->ns + (from->absolute ? 0 : began);
	if (to->given)
		set->to = to->ns + (to->absolute ? 0 : began);
	return set->selection.around_fault_ns ? find_fault(set) : 0;
}

/* One without a record has neither a host nor a clock. */
static void leave_out_empty(struct trace_set *set)
{
	for (u32 i = set->inputs->len; i-- && set->inputs->len > 1;) {
		if (source_at(set, i)->began)
			continue;
		log_warning("leaving out %s, which has no records",
			    trace_source_name(source_at(set, i)));
		g_ptr_array_remove_index(set->inputs, i);
		set->damaged = true;
	}
}

/* It may be meant, but a directory and one of its traces are rarely meant to count it twice. */
static void warn_of_repeats(const struct trace_set *set)
{
	g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, free, NULL);

	for (u32 i = 0; i < set->inputs->len; i++) {
		const struct trace_source *source = source_at(set, i);
		char *path = S_ISREG(source->status.st_mode) ? realpath(source->path, NULL) : NULL;

		if (path && !g_hash_table_add(seen, path))
			return log_warning(
				"%s is among the traces more than once, and counts each time",
				source->path);
	}
}

static int survey_all(struct trace_set *set)
{
	bool any_wanted = false;

	for (u32 i = 0; i < set->inputs->len; i++) {
		int err = trace_source_survey(source_at(set, i), &set->selection);

		if (err)
			return err;
		any_wanted |= source_at(set, i)->is_wanted;
	}
	leave_out_empty(set);
	if (!any_wanted)
		return log_error(-ESRCH,
				 "no process has that pid or rank; 'gputrace report' lists them");
	align_sources(set->inputs);
	return find_times(set);
}

int trace_set_open(struct trace_set *set, char **paths, int count,
		   const struct selection *selection)
{
	int err = 0;

	*set = (struct trace_set){ .inputs = g_ptr_array_new_with_free_func(trace_source_free),
				   .selection = *selection,
				   .to = G_MAXUINT64,
				   .mode = 0666 };
	for (int i = 0; !err && i < count; i++)
		err = trace_sources_add(set->inputs, paths[i], count > 1, &set->damaged);
	if (err)
		return err;
	if (!set->inputs->len)
		return log_error(-ENODATA, "every trace is empty; record them again");
	warn_of_repeats(set);
	for (u32 i = 0; i < set->inputs->len; i++)
		set->mode &= source_at(set, i)->status.st_mode | S_IRUSR | S_IWUSR;
	/* A single pipe is read as it comes. */
	if (set->inputs->len > 1 || selection_has_times(selection) ||
	    selection_has_processes(selection) || !trace_source_is_stream(source_at(set, 0)))
		return survey_all(set);
	source_at(set, 0)->origin = lone_origin;
	return 0;
}

const char *trace_set_find_file(const struct trace_set *set, const struct stat *file)
{
	for (u32 i = 0; i < set->inputs->len; i++) {
		const struct stat *status = &source_at(set, i)->status;

		if (S_ISREG(status->st_mode) && status->st_dev == file->st_dev &&
		    status->st_ino == file->st_ino)
			return source_at(set, i)->path;
	}
	return NULL;
}

static void show_progress(void *context, u64 bytes_read)
{
	struct pass *pass = context;

	progress_show(&pass->progress, pass->bytes_before + bytes_read);
}

static u64 earlier_by(u64 time, u64 offset)
{
	return time == G_MAXUINT64 ? time : time - MIN(time, offset);
}

static int replay_trace(struct pass *pass, struct origin *origin, int fd,
			struct trace_reader *reader)
{
	const struct trace_visitor *visitor = pass->visitor;
	struct trace_set *set = pass->set;
	const struct selection *selection = &set->selection;
	u64 unapplied = visitor->keeps_clocks ? origin->offset_ns : 0;
	struct filter *filter = filter_new(selection, earlier_by(set->from, unapplied),
					   earlier_by(set->to, unapplied), visitor->sink);
	struct replay replay = {
		.sink = visitor->sink,
		.totals = &set->totals,
		.offset_ns = origin->offset_ns - unapplied,
		.stop = visitor->error,
		.record = visitor->record,
		.record_context = visitor->sink.context,
		.progress = show_progress,
		.progress_context = pass,
	};
	int err;

	if (selection_is_partial(selection))
		replay.sink = (struct event_sink){ filter_deliver, filter };
	if (set->from || set->to != G_MAXUINT64)
		trace_reader_keep_to(reader,
				     trace_find_window(fd, earlier_by(set->from, origin->offset_ns),
						       earlier_by(set->to, origin->offset_ns),
						       WINDOW_MARGIN_EVENTS));
	if (visitor->holds_buffers_over)
		filter_hold_buffers_over(filter);
	origin->until_ns = set->to;
	visitor->next_trace(visitor->sink.context, origin);
	err = model_replay(reader, &replay);
	filter_free(filter, trace_reader_condition(reader)->end_time + replay.offset_ns);
	return err;
}

static bool was_stopped(const struct trace_visitor *visitor)
{
	return visitor->error && *visitor->error;
}

static int replay_source(struct pass *pass, struct trace_source *source)
{
	struct trace_reader *reader = NULL;
	struct trace_version version;
	int err, fd = trace_source_open(source, &version, &reader);

	if (fd < 0)
		return fd;
	err = replay_trace(pass, &source->origin, fd, reader);
	if (err) {
		report_unreadable(trace_source_name(source), err);
	} else if (!was_stopped(pass->visitor)) {
		report_condition(trace_source_name(source), trace_reader_condition(reader),
				 &version);
		pass->set->damaged |= !trace_is_intact(trace_reader_condition(reader));
	}
	trace_reader_close(reader);
	close(fd);
	pass->bytes_before += source->status.st_size;
	return err;
}

int trace_set_replay(struct trace_set *set, const struct trace_visitor *visitor)
{
	struct pass pass = { .set = set, .visitor = visitor, .progress = progress_start(0) };
	int err = 0;

	/* Otherwise it rises, and each trace's tables are then left in the heap for good. */
	mallopt(M_MMAP_THRESHOLD, MiB);
	for (u32 i = 0; i < set->inputs->len; i++)
		pass.progress.total +=
			source_at(set, i)->is_wanted ? source_at(set, i)->status.st_size : 0;
	for (u32 i = 0; i < set->inputs->len && !err && !was_stopped(visitor); i++)
		if (source_at(set, i)->is_wanted)
			err = replay_source(&pass, source_at(set, i));
	log_status_clear();
	return err;
}

void trace_set_close(struct trace_set *set)
{
	g_ptr_array_unref(set->inputs);
	selection_clear(&set->selection);
}
