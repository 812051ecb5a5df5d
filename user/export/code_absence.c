// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <string.h>

#include "export/code.h"

static const struct {
	const char *name;
	const char *cause;
	const char *cure;
} storages[] = {
	[CODE_STORED] = { .name = "stored" },
	[CODE_OVER_CAP] = { "over-cap", "the recorder's cap on stored code left it out",
			    "record a run that loads less code" },
	[CODE_FORGOTTEN] = { "forgotten", "--keep, or the cap on stored code, left no room for it",
			     "record again with a larger --keep, or none" },
	[CODE_CUT] = { "cut", "that part of the trace is missing",
		       "code is written last, so let the recorder finish and copy the whole trace" },
	[CODE_CORRUPT] = { "corrupt", "what the trace holds does not match its hash",
			   "record it again" },
	[CODE_TOO_LARGE] = { "too-large", "it is larger than this version can hold",
			     "use the gputrace that wrote the trace" },
	[CODE_NO_ORIGINAL] = { "no-original",
			       "its file or buffer had gone when the recorder looked",
			       "record from the start, with 'gputrace record -- COMMAND'" },
	[CODE_UNREAD] = { "unread", "the recorder could not read it",
			  "record from the start, with 'gputrace record -- COMMAND'" },
};

const char *code_storage_name(enum code_storage storage)
{
	return storages[storage].name;
}

static u64 fragment_number(const char *fragment, const char *key)
{
	const char *found = fragment ? strstr(fragment, key) : NULL;

	return found ? g_ascii_strtoull(found + strlen(key), NULL, 0) : 0;
}

/* Where in a file @uri points, or NULL. */
static char *place_in_file(const char *uri)
{
	const char *fragment = strrchr(uri, '#');
	u64 size = fragment_number(fragment, "size=");
	g_autofree char *path = NULL;

	if (g_str_has_prefix(uri, "file://"))
		path = g_uri_unescape_segment(uri + strlen("file://"), fragment, NULL);
	if (!path || !size)
		return g_steal_pointer(&path);
	return g_strdup_printf("the %llu bytes at offset %llu of %s", size,
			       fragment_number(fragment, "offset="), path);
}

char *code_absence(const struct code_entry *entry)
{
	GString *text = g_string_new(storages[entry->storage].cause);
	g_autofree char *place = NULL;

	g_string_append_printf(text, "; %s", storages[entry->storage].cure);
	for (u32 i = 0; i < entry->origins->len && !place; i++)
		place = place_in_file(g_array_index(entry->origins, struct code_origin, i).uri);
	if (place)
		g_string_append_printf(text, "; or, where it was recorded, copy %s", place);
	return g_string_free(text, false);
}
