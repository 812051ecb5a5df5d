// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <fcntl.h>
#include <unistd.h>

#include "agent.h"
#include "capture/process.h"
#include "capture/strays.h"
#include "util/clock.h"
#include "util/proc.h"

#define PERIOD_NS (20 * NSEC_PER_MSEC)
/* Looks become rarer as the job goes on, and as they take longer. */
#define PERIOD_MAX_NS NSEC_PER_SEC
#define AGE_FACTOR    20
#define REST_FACTOR   50
#define PROCESSES_MAX 4096

struct strays {
	u32 command;
	const struct agent_setup *setup;
	GHashTable *reported; /* pids */
	u64 began;
	u64 due;
};

struct strays *strays_new(u32 command, const struct agent_setup *setup)
{
	struct strays *strays = g_new(struct strays, 1);

	*strays = (struct strays){ command, setup, g_hash_table_new(NULL, NULL), now_ns(), 0 };
	return strays;
}

void strays_free(struct strays *strays)
{
	g_hash_table_unref(strays->reported);
	g_free(strays);
}

struct signs {
	bool has_runtime;
	bool uses_gpu;
	bool has_queue; /* so its runtime is past loading tools */
	bool has_agent;
	bool has_channel;
	bool has_register;
};

static struct signs read_signs(u32 pid)
{
	g_autoptr(GArray) maps = maps_read(pid);
	struct signs signs = { 0 };

	for_each_mapping(mapping, maps) {
		signs.uses_gpu |= g_str_has_suffix(mapping->path, "/dev/kfd") ||
				  mapping_render_minor(mapping);
		/* The one page of registers that it maps earlier has a GPU too. */
		signs.has_queue |= mapping->end - mapping->start > PAGE_BYTES &&
				   maps_doorbell_gpu(maps, mapping->start);
		signs.has_runtime |= !!strstr(mapping->path, "libhsa-runtime64");
		signs.has_agent |= !!strstr(mapping->path, AGENT_FILE);
		signs.has_channel |= g_str_has_prefix(mapping->path, "/memfd:gputrace-agent");
		signs.has_register |= !!strstr(mapping->path, "librocprofiler-register");
	}
	return signs;
}

static bool shares_network(u32 pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/ns/net", pid);
	g_autofree char *ours = g_file_read_link("/proc/self/ns/net", NULL);
	g_autofree char *theirs = g_file_read_link(path, NULL);

	return !ours || !theirs || g_str_equal(ours, theirs);
}

static bool sees_file(u32 pid, const char *path)
{
	g_autofree char *inside = g_strdup_printf("/proc/%u/root%s", pid, path);

	return !access(inside, F_OK) || errno != ENOENT;
}

/* NULL if it may yet load the agent. */
static char *find_reason(const struct strays *strays, u32 pid, const struct signs *signs)
{
	g_auto(GStrv) environment = proc_environment(pid);
	const char *tools = g_environ_getenv(environment, TOOLS_VARIABLE);
	const char *both = g_environ_getenv(environment, "HSA_TOOLS_ROCPROFILER_V1_TOOLS");

	/* It has gone. */
	if (!*environment && !read_signs(pid).uses_gpu)
		return NULL;
	if (!tools || !strstr(tools, AGENT_FILE) || !g_environ_getenv(environment, AGENT_VARIABLE))
		return g_strdup("something on its way has changed " TOOLS_VARIABLE
				" or " AGENT_VARIABLE "; pass both on, or put gputrace after that");
	if (!sees_file(pid, strays->setup->library))
		return g_strdup_printf("its container lacks %s; bind that there",
				       strays->setup->library);
	if (!shares_network(pid))
		return g_strdup("it has another network namespace; run gputrace inside that");
	if (!signs->has_queue)
		return NULL;
	if (signs->has_register && g_strcmp0(both, "1"))
		return g_strdup(
			"rocprofiler-register has taken over; leave HSA_TOOLS_ROCPROFILER_V1_TOOLS at 1");
	return g_strdup(
		"the runtime could not load it, or the process has changed its user, its limits or " TOOLS_VARIABLE
		"; HSA_TOOLS_REPORT_LOAD_FAILURE=1 shows the first");
}

static void examine(struct strays *strays, struct decoder *decoder, u32 pid)
{
	g_autofree char *reason = NULL, *name = NULL, *detail = NULL;
	struct signs signs = read_signs(pid);

	/* A forked child has all of its parent's signs but the channel. */
	if (signs.has_agent && proc_stat_number(pid, STAT_FLAGS) & PF_FORKNOEXEC)
		return;
	reason = signs.has_runtime && signs.uses_gpu && !signs.has_channel ?
			 find_reason(strays, pid, &signs) :
			 NULL;
	if (!reason)
		return;
	name = proc_read(pid, "comm");
	detail = g_strdup_printf("the runtime in pid %u (%s) has started without it: %s", pid,
				 name ? g_strchomp(name) : "ended", reason);
	decoder_report_gap(decoder, NULL, "agent", detail);
	decoder->totals.strays++;
	g_hash_table_add(strays->reported, as_key(pid));
}

static void add_children(GArray *pids, u32 pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/task", pid);
	g_autoptr(GDir) threads = g_dir_open(path, 0, NULL);

	for (const char *tid; threads && (tid = g_dir_read_name(threads));) {
		g_autofree char *name = g_strdup_printf("task/%s/children", tid);
		g_autofree char *children = proc_read(pid, name);
		char *at = children;

		for (u32 child; at && pids->len < PROCESSES_MAX && (child = strtoul(at, &at, 10));)
			g_array_append_val(pids, child);
	}
}

void strays_look(struct strays *strays, struct decoder *decoder, GHashTable *residents)
{
	g_autoptr(GArray) pids = NULL;
	u64 began = now_ns();

	if (began < strays->due)
		return;
	pids = g_array_new(false, false, sizeof(u32));
	g_array_append_val(pids, strays->command);
	for (u32 i = 0; i < pids->len; i++) {
		u32 pid = g_array_index(pids, u32, i);

		if (!g_hash_table_contains(residents, as_key(pid)) &&
		    !g_hash_table_contains(strays->reported, as_key(pid)))
			examine(strays, decoder, pid);
		add_children(pids, pid);
	}
	strays->due =
		began + MAX(CLAMP((began - strays->began) / AGE_FACTOR, PERIOD_NS, PERIOD_MAX_NS),
			    (now_ns() - began) * REST_FACTOR);
}
