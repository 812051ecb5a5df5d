// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "export/json_tree.h"

json_object *json_of_text(const char *bytes)
{
	g_autofree char *valid = bytes && *bytes ? g_utf8_make_valid(bytes, -1) : NULL;

	return valid ? json_object_new_string(valid) : NULL;
}

json_object *json_of_nonzero(u64 value)
{
	return value ? json_object_new_uint64(value) : NULL;
}

json_object *json_of_address(u64 value)
{
	g_autofree char *hex = g_strdup_printf("0x%llx", value);

	return json_object_new_string(hex);
}

json_object *json_of_stack(const struct site *site)
{
	json_object *array = site->frames ? json_object_new_array() : NULL;
	struct blob frames = site_frames(site);
	struct stack_frame frame;

	while (stack_frame_unpack(&frames, &frame)) {
		json_object *object = json_object_new_object();

		put(object, "function", json_of_text(frame.function));
		put(object, "file", json_of_text(frame.file));
		put(object, "line", json_of_nonzero(frame.line));
		put(object, "module", json_of_text(frame.module));
		put(object, "offset", json_of_address(frame.offset));
		json_object_array_add(array, object);
	}
	return array;
}
