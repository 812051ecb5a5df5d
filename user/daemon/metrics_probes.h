/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Which probes are attached. The driver's are listed from the start; others once they fail. */
#ifndef GPUTRACE_DAEMON_METRICS_PROBES_H
#define GPUTRACE_DAEMON_METRICS_PROBES_H

#include <glib.h>

#include "trace/record.h"

struct probe_states {
	GTree *by_name; /* to whether it was attached when last heard of */
	bool driver_hooked;
};

void probe_states_init(struct probe_states *states);
void probe_states_add(struct probe_states *states, const struct record_probe *probe);
void probe_states_set_hooked(struct probe_states *states, bool hooked);
bool probe_states_attached(struct probe_states *states, const char *name);

#endif
