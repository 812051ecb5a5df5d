// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "cli/trace_input.h"
#include "cli/trace_source.h"
#include "util/log.h"

#define COPY_BYTES (256 * KiB)

static int add_file(GPtrArray *sources, const char *path, const struct stat *status)
{
	struct trace_source *source = g_new(struct trace_source, 1);

	*source = (struct trace_source){ .path = g_strdup(path),
					 .status = *status,
					 .copy = -1,
					 .rank = NO_RANK,
					 .is_wanted = true };
	g_ptr_array_add(sources, source);
	return 0;
}

static bool read_head(const char *path, struct input *input)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC), err;

	if (fd < 0)
		return false;
	err = input_open(input, fd);
	close(fd);
	return !err;
}

/* As a rank that was killed at once leaves it */
static bool is_empty_trace(const struct input *input)
{
	return !input->head_size || is_trace_stub(input);
}

static void leave_out(const char *path, bool is_empty, bool *damaged)
{
	log_warning("leaving out %s, which is %s", path, is_empty ? "empty" : "not a trace");
	*damaged |= is_empty;
}

/* One that cannot be read is reported later, if its name is a trace's. */
static bool is_current_trace(const char *path, const char *name, struct stat *status, bool *damaged)
{
	struct input input;

	if (*name == '.' || g_str_has_suffix(name, ".old") || stat(path, status) ||
	    !S_ISREG(status->st_mode))
		return false;
	if (!read_head(path, &input))
		return g_str_has_suffix(name, ".bin");
	if (!is_trace_stub(&input) && trace_has_signature(&input))
		return true;
	if (g_str_has_suffix(name, ".bin"))
		leave_out(path, is_empty_trace(&input), damaged);
	return false;
}

static int add_directory(GPtrArray *sources, const char *path, bool *damaged)
{
	struct dirent **entries;
	int count = scandir(path, &entries, NULL, versionsort);
	u32 before = sources->len;

	if (count < 0)
		return report_unreadable(path, -errno);
	for (int i = 0; i < count; i++) {
		g_autofree char *file = g_build_filename(path, entries[i]->d_name, NULL);
		struct stat status;

		if (is_current_trace(file, entries[i]->d_name, &status, damaged))
			add_file(sources, file, &status);
		free(entries[i]);
	}
	free((void *)entries);
	if (sources->len == before)
		return log_error(
			-ENOENT,
			"there is no trace in the directory %s; name the one that 'gputrace record' wrote to",
			path);
	return 0;
}

int trace_sources_add(GPtrArray *sources, const char *path, bool among_others, bool *damaged)
{
	struct input input;
	struct stat status;

	if (stat_stream(path, STDIN_FILENO, &status))
		return report_unreadable(path, -errno);
	if (among_others && !is_standard_stream(path) && S_ISREG(status.st_mode) &&
	    read_head(path, &input) && is_empty_trace(&input)) {
		leave_out(path, true, damaged);
		return 0;
	}
	return S_ISDIR(status.st_mode) ? add_directory(sources, path, damaged) :
					 add_file(sources, path, &status);
}

void trace_source_free(void *entry)
{
	struct trace_source *source = entry;

	if (source->copy >= 0)
		close(source->copy);
	g_free(source->path);
	g_free(source->host);
	g_free(source->boot_id);
	g_free(source);
}

const char *trace_source_name(const struct trace_source *source)
{
	return is_standard_stream(source->path) ? "standard input" : source->path;
}

bool trace_source_is_stream(const struct trace_source *source)
{
	return is_standard_stream(source->path) || !S_ISREG(source->status.st_mode);
}

static int open_descriptor(const struct trace_source *source)
{
	int fd;

	if (source->copy >= 0)
		fd = lseek(source->copy, 0, SEEK_SET) ? -1 : dup(source->copy);
	else
		fd = is_standard_stream(source->path) ? dup(STDIN_FILENO) :
							open(source->path, O_RDONLY | O_CLOEXEC);
	return fd < 0 ? report_unreadable(trace_source_name(source), -errno) : fd;
}

int trace_source_open(const struct trace_source *source, struct trace_version *version,
		      struct trace_reader **reader)
{
	int fd = open_descriptor(source);
	int err = fd < 0 ? 0 : trace_reader_open(fd, version, reader);

	if (!err)
		return fd;
	close(fd);
	report_not_a_trace(trace_source_name(source), err, version);
	return err;
}

static int copy_stream(struct trace_source *source)
{
	g_autofree char *name = g_build_filename(g_get_tmp_dir(), "gputrace-XXXXXX", NULL);
	g_autofree void *buffer = g_malloc(COPY_BYTES);
	int from = open_descriptor(source), err = 0;
	ssize_t length = 0;

	if (from < 0)
		return from;
	source->copy = g_mkstemp_full(name, O_RDWR | O_CLOEXEC, 0600);
	if (source->copy < 0 || unlink(name))
		err = -errno;
	while (!err && (length = input_read(&(struct input){ .fd = from }, buffer, COPY_BYTES)) > 0)
		err = write_all(source->copy, buffer, length);
	close(from);
	if (err)
		return log_error(err,
				 "cannot keep a copy of %s in %s: %s; set TMPDIR, or name a file",
				 trace_source_name(source), g_get_tmp_dir(), g_strerror(-err));
	return length < 0 ? report_unreadable(trace_source_name(source), length) : 0;
}

struct survey {
	struct trace_source *source;
	const struct selection *selection;
	GHashTable *wanted; /* processes */
	bool has_process;
	u32 stalled; /* the last snapshot with such a ring */
	u32 hang;    /* the first of them in a wanted process, until it resumes */
	u64 hang_time;
};

static void note_session(struct trace_source *source, const struct record *record)
{
	if (source->host)
		return;
	source->host = g_strdup(record->session.host);
	source->boot_id = g_strdup(record->session.boot_id);
	source->boot_realtime_ns =
		record->session.realtime_ns - MIN(record->time, record->session.realtime_ns);
	source->clock_error_ns = record->session.clock_error_ns;
}

static bool is_wanted(const struct survey *survey, u32 process)
{
	return !process || g_hash_table_contains(survey->wanted, GUINT_TO_POINTER(process));
}

static void note_fault(struct survey *survey, u32 process, u64 time)
{
	u64 *first = &survey->source->troubles[is_wanted(survey, process) ? TROUBLE_FAULT :
									    TROUBLE_OTHERS_FAULT];

	*first = MIN(*first ?: time, time);
}

static void note_snapshot(struct survey *survey, const struct record *record)
{
	const struct record_snapshot *snapshot = &record->snapshot;

	if (snapshot->reason == SNAPSHOT_QUEUE_ERROR)
		note_fault(survey, snapshot->process, record->time);
	if (snapshot->snapshot == survey->stalled && !survey->hang &&
	    is_wanted(survey, snapshot->process))
		survey->hang = snapshot->snapshot;
}

static void note_record(struct survey *survey, const struct record *record)
{
	/* The session's time, unless damage has taken that. */
	survey->source->began = survey->source->began ?: MAX(record->time, 1);
	switch (record->type) {
	case RECORD_SESSION:
		return note_session(survey->source, record);
	case RECORD_PROCESS:
		if (!survey->has_process)
			survey->source->rank = rank_of_process(&record->process);
		survey->has_process = true;
		if (selection_wants_process(survey->selection, &record->process))
			g_hash_table_add(survey->wanted, GUINT_TO_POINTER(record->process.process));
		return;
	case RECORD_FAULT:
		return note_fault(survey, record->fault.process, record->time);
	case RECORD_ALARM:
		if (!(record->alarm.flags & ALARM_BYSTANDER))
			note_fault(survey, record->alarm.process, record->alarm.seen_ns);
		return;
	case RECORD_RING:
		if (!(record->ring.flags & RING_STALLED) || survey->hang)
			return;
		survey->stalled = record->ring.snapshot;
		/* When it stopped is of more use than when that was noticed. */
		survey->hang_time = record->time - MIN(record->ring.stalled_ns, record->time);
		return;
	case RECORD_SNAPSHOT:
		return note_snapshot(survey, record);
	case RECORD_RESUMED:
		survey->hang = record->resumed.snapshot == survey->hang ? 0 : survey->hang;
		return;
	default:
		return;
	}
}

int trace_source_survey(struct trace_source *source, const struct selection *selection)
{
	g_autoptr(GHashTable) wanted = g_hash_table_new(NULL, NULL);
	struct survey survey = { .source = source, .selection = selection, .wanted = wanted };
	int item = 0, fd = trace_source_is_stream(source) ? copy_stream(source) : 0;
	struct trace_reader *reader = NULL;
	struct trace_version version;
	struct record record;

	fd = fd ?: trace_source_open(source, &version, &reader);
	if (fd < 0)
		return fd;
	trace_reader_skim(reader);
	while ((selection->around_fault_ns || !g_hash_table_size(wanted)) &&
	       (item = trace_reader_next(reader, &record)) > 0)
		if (item == TRACE_RECORD)
			note_record(&survey, &record);
	trace_reader_close(reader);
	close(fd);
	source->troubles[TROUBLE_HANG] = survey.hang ? survey.hang_time : 0;
	source->is_wanted = g_hash_table_size(wanted) || !selection_has_processes(selection);
	return item < 0 ? report_unreadable(trace_source_name(source), item) : 0;
}
