// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <stdio.h>

#include "lib/perfetto.h"

/* Some events are dropped with no more than a note. */
#define ERRORS_SQL                                                                  \
	"select name from stats where value > 0 and (severity != 'info' "           \
	"or name in ('track_event_tokenizer_errors', 'track_event_parser_errors', " \
	"'tokenizer_skipped_packets', 'flow_invalid_id', 'flow_end_without_start'))"

/* A thread that has a made-up id has its own in its name. */
#define WORK_SQL                                                                                    \
	"select s.category type, s.name kernel, s.ts start_ns, s.ts + s.dur end_ns, "               \
	"ifnull(extract_arg(s.arg_set_id, 'debug.timing'), "                                        \
	"extract_arg(s.arg_set_id, 'args.timing')) timing, iif(thread.name glob '*(tid *)', "       \
	"cast(substr(thread.name, instr(thread.name, '(tid ') + 5) as int), thread.tid) tid "       \
	"from slice s left join flow on flow.slice_in = s.id "                                      \
	"left join slice h on h.id = flow.slice_out left join thread_track t on t.id = h.track_id " \
	"left join thread on thread.utid = t.utid where s.category in ('dispatch', 'copy', 'fill')"

const char *perfetto_missing(void)
{
	g_autofree char *node = g_find_program_in_path("node");

	if (!in_cache("perfetto"))
		return "Perfetto, from conda-forge, is not in the cache";
	return node ? NULL : "Perfetto needs Node.js";
}

GPtrArray *perfetto_query(const char *timeline, const char *sql)
{
	g_autofree char *path = g_shell_quote(timeline);
	g_autofree char *query = g_shell_quote(sql);
	struct result result = run("node $TOP/tests/perfetto/query.mjs %s %s", path, query);

	if (!ended_with(result, 0))
		g_error("Perfetto cannot answer: %s", sql);
	return parse_lines(result.out);
}

const char *perfetto_answer(const char *timeline, const char *sql)
{
	GPtrArray *rows = perfetto_query(timeline, sql);
	GString *answer = g_string_new(NULL);

	for (guint i = 0; i < rows->len; i++)
		g_string_append_printf(answer, "%s%s", i ? "; " : "",
				       text_of(rows->pdata[i], "it"));
	return g_string_free(answer, false);
}

/* What both formats must say of a piece of work, or NULL if @object is something else */
static char *describe(json_object *object, bool from_json, s64 offset)
{
	const char *type = text_of(object, "type"), *timing = text_of(object, "timing");
	const char *kernel = strcmp(type, "dispatch") ? "" : text_of(object, "kernel");
	s64 start = number_of(object, "start_ns"), end = number_of(object, "end_ns");
	s64 tid = number_of(object, "tid");

	if (strcmp(type, "dispatch") != 0 && strcmp(type, "copy") != 0 && strcmp(type, "fill") != 0)
		return NULL;
	if (from_json) {
		end = MAX(end, start + 1) + offset;
		start += offset;
		tid = number_of(object, "pid") < 0 ? -1 : tid;
	}
	if (!strcmp(timing, "unknown")) {
		end -= start;
		start = 0;
	}
	return g_strdup_printf("%s %s from %lld to %lld, thread %lld: %s", type, timing, start, end,
			       tid, strcmp(kernel, "Unknown kernel") ? kernel : "");
}

static int by_text(const void *first, const void *second)
{
	return strcmp(*(char *const *)first, *(char *const *)second);
}

/* The wall clock when a session's own was at 0, or 0 */
static s64 boot_time(json_object *session)
{
	s64 realtime = number_of(session, "realtime_ns");

	return realtime > 0 ? realtime - number_of(session, "time_ns") : 0;
}

/* JSON Lines keeps each trace's clock, but a timeline has that of the earliest boot. */
static s64 offset_of(json_object *session, GPtrArray *sessions)
{
	s64 earliest = boot_time(session);

	for (guint i = 0; earliest && i < sessions->len; i++)
		earliest = MIN(earliest, boot_time(sessions->pdata[i]) ?: earliest);
	return boot_time(session) - earliest;
}

static GPtrArray *describe_all(GPtrArray *objects, bool from_json)
{
	GPtrArray *lines = g_ptr_array_new(), *sessions = of_type(objects, "session");
	s64 offset = 0;

	for (guint i = 0; i < objects->len; i++) {
		char *line = describe(objects->pdata[i], from_json, offset);

		if (has_text(objects->pdata[i], "type", "session"))
			offset = offset_of(objects->pdata[i], sessions);
		if (line)
			g_ptr_array_add(lines, line);
	}
	g_ptr_array_sort(lines, by_text);
	g_ptr_array_add(lines, "nothing more");
	return lines;
}

static bool decoded(const char *trace, const char *output)
{
	struct result result = run("$GPUTRACE decode -o %s %s", output, trace);

	return result.status == 3 || ended_with(result, 0);
}

static bool agrees(const char *trace, const char *timeline)
{
	GPtrArray *rows, *errors, *expected, *found;

	if (!decoded(trace, "agree.jsonl") || !decoded(trace, timeline))
		return false;
	errors = perfetto_query(timeline, ERRORS_SQL);
	if (errors->len) {
		printf("# Perfetto reports %s\n", text_of(errors->pdata[0], "name"));
		return false;
	}

	rows = perfetto_query(timeline, WORK_SQL);
	expected = describe_all(load_lines("agree.jsonl"), true);
	found = describe_all(rows, false);
	for (guint i = 0; i < MIN(expected->len, found->len); i++) {
		if (strcmp(expected->pdata[i], found->pdata[i]) != 0) {
			printf("# JSON Lines: %.300s\n# Perfetto:   %.300s\n",
			       (char *)expected->pdata[i], (char *)found->pdata[i]);
			return false;
		}
	}
	return true;
}

bool perfetto_agrees(const char *trace)
{
	return agrees(trace, "agree.pftrace");
}

bool chrome_agrees(const char *trace)
{
	return agrees(trace, "agree.json");
}
