// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdio.h>

#include "util/proc.h"

#define ANCESTORS_MAX 64
/* More than exec() allows, but a process can move the ends of its own. */
#define ENVIRONMENT_BYTES_MAX (8 * MiB)
#define VARIABLES_MAX	      65536

static char *path_of(u32 pid, const char *name)
{
	return g_strdup_printf("/proc/%u/%s", pid, name);
}

char *proc_read(u32 pid, const char *name)
{
	g_autofree char *path = path_of(pid, name);
	char *text;

	return g_file_get_contents(path, &text, NULL, NULL) ? text : NULL;
}

int proc_open(u32 pid, const char *name, int flags)
{
	g_autofree char *path = path_of(pid, name);
	int fd = open(path, flags | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

char **proc_environment(u32 pid)
{
	g_autofree char *path = path_of(pid, "environ"),
			*text = g_malloc(ENVIRONMENT_BYTES_MAX + 1);
	GPtrArray *variables = g_ptr_array_new();
	FILE *file = fopen(path, "re");
	size_t size = file ? fread(text, 1, ENVIRONMENT_BYTES_MAX, file) : 0;

	if (file)
		fclose(file);
	text[size] = '\0';
	for (size_t at = 0; at < size && variables->len < VARIABLES_MAX;
	     at += strlen(text + at) + 1)
		g_ptr_array_add(variables, g_strdup(text + at));
	g_ptr_array_add(variables, NULL);
	return (char **)g_ptr_array_free(variables, false);
}

const char *proc_status_field(const char *status, const char *label)
{
	g_autofree char *start = g_strconcat("\n", label, ":", NULL);
	const char *line = status ? strstr(status, start) : NULL;

	return line ? line + strlen(start) : "";
}

u64 proc_stat_number(u32 pid, enum stat_field field)
{
	g_autofree char *text = proc_read(pid, "stat");
	/* The second is the name, which can hold anything. */
	const char *at = text ? strrchr(text, ')') : NULL;

	for (u32 number = 2; at && number < field; number++)
		at = strchr(at + 1, ' ');
	return at ? g_ascii_strtoull(at, NULL, 10) : 0;
}

bool proc_descends(u32 pid, u32 ancestor)
{
	for (int depth = 0; pid && pid != ancestor && depth < ANCESTORS_MAX; depth++)
		pid = proc_stat_number(pid, STAT_PARENT);
	return pid == ancestor;
}

char *proc_fd_path(int fd)
{
	return g_strdup_printf("/proc/self/fd/%d", fd);
}
