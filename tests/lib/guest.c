// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "lib/guest.h"
#include "trace/reader.h"

#define AS_NOBODY "setpriv --reuid 65534 --regid 65534 --clear-groups env HOME=\"$PWD\""

bool on_hardware(void)
{
	return !g_strcmp0(g_getenv("HARDWARE"), "1");
}

bool by_agent(void)
{
	return !g_strcmp0(g_getenv("BACKEND"), "agent");
}

bool may_load_bpf(void)
{
	g_autofree char *line = NULL;

	return on_hardware() || (g_file_get_contents("/proc/cmdline", &line, NULL, NULL) &&
				 strstr(line, "gputrace.guest"));
}

__printf(2, 0) static struct result
	run_steps(const char *launcher, const char *format, va_list args)
{
	g_autofree char *commands = g_strdup_vprintf(format, args);
	g_autofree char *script = g_strconcat(". \"$TOP/tests/lib/steps.sh\"\n", commands, NULL);
	g_autofree char *quoted = g_shell_quote(script);

	return run("%s %s bash -c %s", launcher, by_agent() && !geteuid() ? AS_NOBODY : "", quoted);
}

struct result steps(const char *format, ...)
{
	struct result result;
	va_list args;

	va_start(args, format);
	result = run_steps("", format, args);
	va_end(args);
	return result;
}

struct result steps_on_gpu(const char *options, const char *format, ...)
{
	g_autofree char *launcher = g_strdup_printf("\"$GPUEMU\" --log gpu.log %s --", options);
	struct result result;
	va_list args;

	va_start(args, format);
	result = run_steps(on_hardware() ? "" : launcher, format, args);
	va_end(args);
	return result;
}

u32 count_misattributed(GPtrArray *decoded)
{
	GPtrArray *threads = of_type(load_lines("app.out"), "thread");
	GPtrArray *dispatches = of_type(decoded, "dispatch");
	u32 wrong = 0;

	for (u32 i = 0; i < dispatches->len; i++) {
		json_object *dispatch = dispatches->pdata[i];
		json_object *grid = json_object_object_get(dispatch, "grid");
		int height = json_object_get_int(json_object_array_get_idx(grid, 1));
		json_object *thread =
			first_with(threads, "thread", g_strdup_printf("%d", height - 1));

		wrong += number_of(dispatch, "tid") != number_of(thread, "tid") ||
			 number_of(dispatch, "submit_ns") < 0;
	}
	return wrong;
}

const char *stored_image_hash(const char *trace)
{
	GChecksum *hash = NULL;
	struct trace_version version;
	struct trace_reader *reader;
	struct record record;

	if (trace_reader_open(open(trace, O_RDONLY), &version, &reader))
		g_error("cannot read %s", trace);
	while (trace_reader_next(reader, &record) == TRACE_RECORD) {
		if (record.type != RECORD_IMAGE_DATA)
			continue;
		hash = hash ?: g_checksum_new(G_CHECKSUM_SHA256);
		g_checksum_update(hash, record.image_data.data.data, record.image_data.data.size);
	}
	return hash ? g_checksum_get_string(hash) : "";
}
