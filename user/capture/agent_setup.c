// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "agent.h"
#include "capture/agent_setup.h"
#include "util/log.h"
#include "util/parcel.h"
#include "util/units.h"

char *agent_library_path(void)
{
	static const char *const places[] = { ".", "../lib/gputrace" };
	g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
	g_autofree char *directory = g_path_get_dirname(self ?: "");

	for (size_t i = 0; self && i < ARRAY_SIZE(places); i++) {
		g_autofree char *path = g_build_filename(directory, places[i], AGENT_FILE, NULL);

		if (!access(path, R_OK))
			return g_canonicalize_filename(path, NULL);
	}
	return NULL;
}

static u32 flags_of(const struct capture_options *options)
{
	return (options->level == LEVEL_TIMELINE ? AGENT_TIMELINE : 0) |
	       (options->stacks != STACKS_NONE ? AGENT_MEMORY_STACKS : 0) |
	       (options->stacks == STACKS_ALL ? AGENT_LAUNCH_STACKS : 0) |
	       (options->gpu_time ? AGENT_GPU_TIME : 0) |
	       (options->replace_code ? AGENT_REPLACES_CODE : 0);
}

/* ulimit -f holds for files in memory too. */
static u32 ring_bytes_allowed(u32 bytes)
{
	struct rlimit limit;

	getrlimit(RLIMIT_FSIZE, &limit);
	while (bytes > RING_SIZE_MIN && sizeof(struct agent_channel) + bytes > limit.rlim_cur)
		bytes /= 2;
	return bytes;
}

/* Last, so that the agent sees what the application asks, rather than what another tool makes of
 * it. */
static char *tools_variable(const char *library)
{
	g_autofree char *others = g_strstrip(g_strdup(g_getenv(TOOLS_VARIABLE) ?: ""));
	GString *text = g_string_new(TOOLS_VARIABLE "=");

	g_string_append_printf(text, "%s%s", others, *others ? " " : "");
	for (const char *at = library; *at; at++)
		g_string_append_printf(text, "%s%c", strchr(" \"\\", *at) ? "\\" : "", *at);
	return g_string_free(text, false);
}

static int listen_at(struct agent_setup *setup, const char *name)
{
	struct sockaddr_un address;
	socklen_t size = abstract_address(&address, name);

	setup->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (setup->listener < 0 || bind(setup->listener, (void *)&address, size) ||
	    listen(setup->listener, SOMAXCONN))
		return log_error(-errno, "cannot make a socket for the agent: %m; check ulimit -n");
	return 0;
}

int agent_setup_open(struct agent_setup *setup, const struct capture_options *options, u64 smi_mask)
{
	g_autofree char *uuid = g_uuid_string_random();
	g_autofree char *name = g_strconcat("gputrace-", uuid, NULL);

	*setup = (struct agent_setup){ agent_library_path(), -1,
				       ring_bytes_allowed(options->ring_bytes), g_new0(char *, 4) };
	if (!setup->library)
		return log_error(
			-ENOENT,
			"cannot find " AGENT_FILE
			" beside gputrace, or in ../lib/gputrace from there; install both with make install");
	setup->variables[0] = tools_variable(setup->library);
	setup->variables[1] = g_strdup_printf(AGENT_VARIABLE "=" AGENT_FORMAT(""),
					      flags_of(options), setup->ring_bytes, smi_mask, name);
	/* Otherwise AMD's builds skip the list as soon as rocprofiler-register finds a tool. */
	setup->variables[2] = g_strdup("HSA_TOOLS_ROCPROFILER_V1_TOOLS=1");
	return listen_at(setup, name);
}

void agent_setup_close(struct agent_setup *setup)
{
	if (setup->listener >= 0)
		close(setup->listener);
	g_free(setup->library);
	g_strfreev(setup->variables);
	*setup = (struct agent_setup){ .listener = -1 };
}
