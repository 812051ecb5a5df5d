// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <glib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "capture/memory_limit.h"

static u64 resource_limit(int resource)
{
	struct rlimit limit;

	return getrlimit(resource, &limit) ? G_MAXUINT64 : limit.rlim_cur;
}

/* Of the cgroup at @path, which it overwrites, and of its ancestors */
static u64 cgroup_limit(const char *mount, char *path, const char *name)
{
	u64 least = G_MAXUINT64;

	for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
		g_autofree char *file = NULL, *text = NULL;

		*end = '\0';
		file = g_build_filename(mount, path, name, NULL);
		if (g_file_get_contents(file, &text, NULL, NULL) && g_ascii_isdigit(*text))
			least = MIN(least, g_ascii_strtoull(text, NULL, 10));
	}
	return least;
}

static u64 limit_in_line(char *line)
{
	char *path = strstr(line, ":/");

	if (path && g_str_has_prefix(line, "0::"))
		return cgroup_limit("/sys/fs/cgroup", path + 1, "memory.max");
	if (path && strstr(line, ":memory:"))
		return cgroup_limit("/sys/fs/cgroup/memory", path + 1, "memory.limit_in_bytes");
	return G_MAXUINT64;
}

u64 memory_limit(void)
{
	u64 least = (u64)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
	g_autofree char *text = NULL;
	g_auto(GStrv) lines = NULL;

	least = MIN(least, resource_limit(RLIMIT_AS));
	least = MIN(least, resource_limit(RLIMIT_DATA));
	g_file_get_contents("/proc/self/cgroup", &text, NULL, NULL);
	lines = g_strsplit(text ?: "", "\n", -1);
	for (char **line = lines; *line; line++) {
		u64 limit = limit_in_line(*line);

		least = MIN(least, limit);
	}
	return least;
}
