// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/run.h"

#define QUOTED_LINES 40

u32 run_limit_s = 300;

/* Every test program is $BUILD/tests/DIRECTORY/NAME, and starts in the checkout. */
__attribute__((constructor)) static void export_locations(void)
{
	g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
	g_autofree char *build = g_canonicalize_filename("../../..", self);
	g_autofree char *gputrace = g_build_filename(build, "gputrace", NULL);
	g_autofree char *gpuemu = g_build_filename(build, "tests/gpuemu", NULL);
	g_autofree char *top = g_get_current_dir();

	setlinebuf(stdout);
	g_setenv("BUILD", build, true);
	g_setenv("GPUTRACE", gputrace, true);
	g_setenv("GPUEMU", gpuemu, true);
	g_setenv("TOP", top, false);
	if (!g_getenv("CACHE"))
		g_setenv("CACHE", g_strchomp(run("$TOP/scripts/fetch").out), true);
}

#ifdef HAS_SANITIZER
#include <sanitizer/lsan_interface.h>

/* Tests free nothing. The programs that they run are checked. */
int __lsan_is_turned_off(void)
{
	return true;
}
#endif

void enter_scratch_directory(void)
{
	char *path = g_dir_make_tmp("gputrace-test.XXXXXX", NULL);
	const char *janitor[] = { "sh", "-c", "read -r _; exec rm -rf \"$0\"", path, NULL };
	int until_exit;

	if (!path || chmod(path, 0777) || chdir(path))
		g_error("cannot make a scratch directory: %m");
	if (g_getenv("KEEP_SCRATCH")) {
		printf("# scratch directory: %s\n", path);
		return;
	}
	/* The harness kills a test's process group, and a failed assertion runs no clean-up. */
	g_spawn_async_with_pipes("/", (char **)janitor, NULL,
				 G_SPAWN_SEARCH_PATH | G_SPAWN_CLOEXEC_PIPES,
				 (GSpawnChildSetupFunc)(void (*)(void))setsid, NULL, NULL,
				 &until_exit, NULL, NULL, NULL);
}

/* The timeout would destroy the evidence. */
static void *show_who_is_stuck(void *finished)
{
	static const char *const show[] = {
		"sh", "-c",
		"ps -NL -p 2 --ppid 2 -o pid,tid,stat,time,wchan:24,comm | sed 's/^/# /'", NULL
	};

	if (!g_async_queue_timeout_pop(finished, (run_limit_s - 10) * (u64)G_USEC_PER_SEC))
		g_spawn_sync(NULL, (char **)show, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, NULL,
			     NULL, NULL);
	return NULL;
}

struct result run(const char *format, ...)
{
	g_autofree char *limit = g_strdup_printf("%u", run_limit_s);
	const char *argv[] = { "timeout", "-k10", limit, "bash", "-c", NULL, NULL };
	g_autoptr(GAsyncQueue) finished = g_async_queue_new();
	GThread *watchdog = g_thread_new("watchdog", show_who_is_stuck, finished);
	struct result result = { 0 };
	g_autofree char *command = NULL;
	GError *error = NULL;
	va_list args;
	int status;

	va_start(args, format);
	command = g_strdup_vprintf(format, args);
	va_end(args);
	argv[5] = command;
	if (!g_spawn_sync(NULL, (char **)argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &result.out,
			  &result.err, &status, &error))
		g_error("cannot run '%s': %s", command, error->message);
	g_async_queue_push(finished, finished);
	g_thread_join(watchdog);
	result.status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
	return result;
}

static void quote_tail(const char *label, const char *text)
{
	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
	int count = g_strv_length(lines);

	for (int i = MAX(0, count - QUOTED_LINES); i < count; i++)
		if (*lines[i])
			printf("# %s: %.300s\n", label, lines[i]);
}

bool ended_with(struct result result, int status)
{
	if (result.status == status)
		return true;
	printf("# status %d, not %d\n", result.status, status);
	quote_tail("stdout", result.out);
	quote_tail("stderr", result.err);
	fflush(stdout);
	return false;
}

bool contains(const char *text, const char *part)
{
	if (strstr(text, part))
		return true;
	printf("# '%.300s' is not in this text\n", part);
	quote_tail("text", text);
	fflush(stdout);
	return false;
}

bool in_cache(const char *item)
{
	g_autofree char *mark = g_build_filename(g_getenv("CACHE"), item, ".complete", NULL);

	return !access(mark, F_OK);
}

GPtrArray *parse_lines(const char *text)
{
	json_tokener *parser = json_tokener_new();
	GPtrArray *objects = g_ptr_array_new();

	json_tokener_set_flags(parser, JSON_TOKENER_STRICT | JSON_TOKENER_VALIDATE_UTF8);
	while (*text) {
		const char *end = strchrnul(text, '\n');
		json_object *object = json_tokener_parse_ex(parser, text, end - text);

		if (!object)
			g_error("not JSON: %.*s", (int)MIN(end - text, 300), text);
		g_ptr_array_add(objects, object);
		text = *end ? end + 1 : end;
	}
	json_tokener_free(parser);
	return objects;
}

GPtrArray *load_lines(const char *path)
{
	g_autofree char *text = NULL;
	GError *error = NULL;

	if (!g_file_get_contents(path, &text, NULL, &error))
		g_error("%s", error->message);
	return parse_lines(text);
}

bool has_text(json_object *object, const char *key, const char *text)
{
	return !strcmp(text_of(object, key), text);
}

json_object *first_with(GPtrArray *objects, const char *key, const char *text)
{
	for (u32 i = 0; i < objects->len; i++)
		if (has_text(objects->pdata[i], key, text))
			return objects->pdata[i];
	return NULL;
}

u32 count_with(GPtrArray *objects, const char *key, const char *text)
{
	u32 count = 0;

	for (u32 i = 0; i < objects->len; i++)
		count += has_text(objects->pdata[i], key, text);
	return count;
}

GPtrArray *of_type(GPtrArray *objects, const char *type)
{
	GPtrArray *chosen = g_ptr_array_new();

	for (guint i = 0; i < objects->len; i++)
		if (has_text(objects->pdata[i], "type", type))
			g_ptr_array_add(chosen, objects->pdata[i]);
	return chosen;
}

const char *text_of(json_object *object, const char *key)
{
	json_object *member = json_object_object_get(object, key);

	return member ? json_object_get_string(member) : "";
}

s64 number_of(json_object *object, const char *key)
{
	json_object *member = json_object_object_get(object, key);

	if (json_object_is_type(member, json_type_string))
		return g_ascii_strtoull(json_object_get_string(member), NULL, 0);
	return member ? json_object_get_int64(member) : -1;
}
