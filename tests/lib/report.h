/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Reading what 'gputrace report' writes. */
#ifndef GPUTRACE_TESTS_REPORT_H
#define GPUTRACE_TESTS_REPORT_H

#include <json_pointer.h>

#include "lib/traces.h"

static inline json_object *report(const char *arguments)
{
	struct result result = run("$GPUTRACE report --json %s", arguments);
	json_object *root = json_tokener_parse(result.out);

	if (!ended_with(result, 0) || !root)
		g_error("no report of %s", arguments);
	return root;
}

/* By a JSON pointer, such as "/kernels/0/count". One that leads nowhere aborts the test. */
static inline json_object *at(json_object *root, const char *pointer)
{
	json_object *found = NULL;

	if (json_pointer_get(root, pointer, &found))
		g_error("nothing is at %s in %s", pointer, json_object_to_json_string(root));
	return found;
}

/* -1 for null */
static inline s64 number_at(json_object *root, const char *pointer)
{
	return at(root, pointer) ? json_object_get_int64(at(root, pointer)) : -1;
}

static inline const char *text_at(json_object *root, const char *pointer)
{
	return json_object_get_string(at(root, pointer)) ?: "null";
}

static inline size_t rows_at(json_object *root, const char *pointer)
{
	return json_object_array_length(at(root, pointer));
}

static inline bool is_bounded(json_object *figure, s64 truth)
{
	s64 low = number_at(figure, "/min"), value = number_at(figure, "/value");
	s64 high = at(figure, "/max") ? number_at(figure, "/max") : G_MAXINT64;
	bool holds = low <= truth && truth <= high && low <= value && value <= high;

	if (!holds)
		printf("# %lld is not within %s\n", truth, json_object_to_json_string(figure));
	return holds;
}

static inline bool is_exactly(json_object *figure, s64 truth)
{
	bool holds = number_at(figure, "/exact") && number_at(figure, "/value") == truth;

	if (!holds)
		printf("# %s is not exactly %lld\n", json_object_to_json_string(figure), truth);
	return holds && is_bounded(figure, truth);
}

#endif
