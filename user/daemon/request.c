// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <glib.h>
#include <json.h>

#include "daemon/request.h"
#include "util/protocol.h"

static bool take_text(json_object *object, const char *key, char **text)
{
	json_object *value = json_object_object_get(object, key);

	if (!json_object_is_type(value, json_type_string))
		return !value;
	*text = g_strdup(json_object_get_string(value));
	return strlen(*text) == (size_t)json_object_get_string_len(value);
}

static bool take_number(json_object *object, const char *key, u64 limit, u64 *number)
{
	json_object *value = json_object_object_get(object, key);

	*number = json_object_get_uint64(value);
	return !value || (json_object_is_type(value, json_type_int) &&
			  json_object_get_int64(value) >= 0 && *number <= limit);
}

static const char *take_members(json_object *object, struct request *request)
{
	static const char *const names[COMMANDS] = { "incidents", "file", "dump", "top" };
	const char *name = json_object_get_string(json_object_object_get(object, "command"));

	while (request->command < COMMANDS && g_strcmp0(name, names[request->command]))
		request->command++;
	if (request->command == COMMANDS)
		return "this gputraced does not know that command; use the gputrace that came with it";
	if (!take_text(object, "job", &request->job) || !take_text(object, "id", &request->id) ||
	    !take_text(object, "extension", &request->extension))
		return "job, id and extension must be text";
	if (!take_number(object, "last_ns", G_MAXUINT64, &request->last_ns) ||
	    !take_number(object, "pid", G_MAXINT32, &request->pid))
		return "last_ns and pid must be whole numbers";
	if (!take_number(object, "next_ns", DUMP_NEXT_MAX_NS, &request->next_ns))
		return "a dump can wait for 10 minutes at most; give a shorter --next";
	if (request->next_ns && !request->pid && !request->job)
		return "--next needs --pid or --job";
	if (request->command == COMMAND_FILE && !(request->id && request->extension))
		return "a file needs an id and an extension";
	return NULL;
}

const char *request_parse(const char *line, size_t length, struct request *request)
{
	g_autofree char *text = g_strndup(line, length);
	json_object *object = json_tokener_parse(text);
	const char *complaint = "a request is a JSON object on one line";

	*request = (struct request){ 0 };
	if (json_object_is_type(object, json_type_object))
		complaint = take_members(object, request);
	json_object_put(object);
	return complaint;
}

void request_clear(struct request *request)
{
	g_free(request->job);
	g_free(request->id);
	g_free(request->extension);
}
