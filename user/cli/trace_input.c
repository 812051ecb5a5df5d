// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <glib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/trace_input.h"
#include "trace/frame.h"
#include "util/log.h"
#include "util/version.h"

bool is_standard_stream(const char *path)
{
	return !strcmp(path, "-");
}

int stat_stream(const char *path, int standard, struct stat *file)
{
	return is_standard_stream(path) ? fstat(standard, file) : stat(path, file);
}

bool is_piped_in(void)
{
	struct stat input;

	return !fstat(STDIN_FILENO, &input) && (S_ISFIFO(input.st_mode) || S_ISREG(input.st_mode));
}

bool is_trace_stub(const struct input *input)
{
	size_t size = input->head_size;

	return size && size < sizeof(input->head) && !memchr(input->head, '\n', size) &&
	       !memcmp(input->head, TRACE_SIGNATURE, MIN(size, strlen(TRACE_SIGNATURE)));
}

int report_trace_stub(const char *path)
{
	return log_error(
		-EBADMSG,
		"%s is a trace that was truncated before its first record; copy or record it again",
		path);
}

int report_unreadable(const char *path, int err)
{
	const char *cure = "";

	if (err == -ENOENT)
		cure = "; name a trace, or make one with 'gputrace record'";
	else if (err == -EACCES)
		cure = "; ask its owner to let you read it";
	else if (err == -EISDIR)
		cure = "; name the traces in it";
	return log_error(err, "cannot read %s: %s%s", path, strerror(-err), cure);
}

int report_not_a_trace(const char *path, int err, const struct trace_version *version)
{
	if (err == -ENODATA)
		return log_error(err, "%s is empty, so it is not a trace; record it again", path);
	if (err == -EBADMSG)
		return log_error(
			err, "%s is not a gputrace trace; name a file that 'gputrace record' wrote",
			path);
	if (err != -EPROTONOSUPPORT)
		return report_unreadable(path, err);
	return log_error(
		err,
		"%s has trace format %u.%u, but gputrace %s reads only %d.x; decode it with the version that wrote it, %s, or a newer one",
		path, version->major, version->minor, build_identity, TRACE_MAJOR, version->writer);
}

void report_condition(const char *path, const struct trace_condition *condition,
		      const struct trace_version *version)
{
	if (condition->missing_frames || (condition->skipped_bytes && condition->complete))
		log_warning(
			"%s is damaged: skipped %llu bytes from offset %llu on, and lost %llu of its frames; copy it again if there is an original",
			path, condition->skipped_bytes, condition->first_skipped,
			condition->missing_frames);
	else if (condition->skipped_bytes)
		log_warning("%s is damaged: skipped %llu bytes from offset %llu on", path,
			    condition->skipped_bytes, condition->first_skipped);
	if (!condition->complete)
		log_warning(
			"%s is incomplete: it was truncated, or its recorder was killed, ran out of space or is still running; decoded as far as it goes",
			path);
	if (condition->unknown_records)
		log_warning(
			"%s has %llu records of kinds that this version does not know; %s can show them",
			path, condition->unknown_records,
			*version->writer ? version->writer : "a newer one");
}
