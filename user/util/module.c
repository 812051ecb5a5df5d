// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <glib.h>
#include <sys/stat.h>

#include "util/module.h"

static char *read_attribute(const char *directory, const char *name)
{
	g_autofree char *path = g_build_filename(directory, name, NULL);
	char *text = NULL;

	g_file_get_contents(path, &text, NULL, NULL);
	return text;
}

struct module_state module_state(const char *name)
{
	g_autofree char *directory = g_build_filename("/sys/module", name, NULL);
	g_autofree char *phase = read_attribute(directory, "initstate");
	g_autofree char *count = read_attribute(directory, "refcnt");
	struct stat status;

	/* One that is built into the kernel has neither. */
	if (stat(directory, &status) || (phase && !g_str_has_prefix(phase, "live")))
		return (struct module_state){ 0 };
	return (struct module_state){ status.st_ino * 2 + !phase,
				      count ? g_ascii_strtoull(count, NULL, 10) : G_MAXUINT32 };
}
