// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The runtime's tools interface, which is all that the agent exports. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent/stamps.h"

#define __export __attribute__((visibility("default")))

__export bool OnLoad(const struct api_tables *tables, u64 version, u64 failures,
		     const char *const *failed_names);
__export void OnUnload(void);

static bool loaded;

static void leave_last_stamps(void)
{
	struct event *leaving;

	if (!loaded || !is_recording() || !(settings.flags & AGENT_GPU_TIME))
		return;
	sample_clocks(0);
	leaving = reserve(sizeof(*leaving), EVENT_LEAVING, 0, LOSS_STATE);
	if (leaving)
		submit(leaving);
	channel_await_recorder();
}

/* Only a parent learns this from the kernel. */
static void note_exit(int status, void *unused)
{
	leave_last_stamps();
	if (is_recording())
		session->channel->exit_status = CHANNEL_EXITED | (status & 0xff);
}

/* Each wrapper goes over the earlier ones. */
static void install(void)
{
	if (settings.flags & AGENT_GPU_TIME)
		stamps_install();
	failures_install();
	ioctls_install();
	calls_install();
	queues_install();
	if (settings.flags & AGENT_TIMELINE)
		doorbells_install();
	if (settings.flags & AGENT_REPLACES_CODE)
		replacements_install();
}

bool OnLoad(const struct api_tables *tables, u64 version, u64 failures,
	    const char *const *failed_names)
{
	static bool hears_exit;

	u64 loader_debug;
	int err;

	/* A list of tools can name us twice. */
	if ((loaded && session->channel) || link_read_settings())
		return loaded;
	runtime_open(tables);
	loader_debug = (size_t)runtime_symbol("_amdgpu_r_debug");
	err = channel_open(loader_debug, (size_t)runtime_symbol("hsa_init"));
	if (err && settings.flags & AGENT_REPLACES_CODE)
		fprintf(stderr,
			"gputrace: warning: cannot reach the recorder (%s), so no code is replaced\n",
			strerror(-err));
	loaded = !err;
	if (loaded) {
		peeks_reset(loader_debug);
		install();
		hears_exit = hears_exit || !on_exit(note_exit, NULL);
	}
	runtime_close();
	return loaded;
}

/* The runtime resets its tables itself. */
void OnUnload(void)
{
	leave_last_stamps();
	loaded = false;
	queues_forget();
}
