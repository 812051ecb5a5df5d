// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "capture/budget.h"
#include "capture/hook_table.h"
#include "capture/hooks.h"
#include "daemon/metrics_probes.h"

#define PROBES_MAX     96
#define PROBE_NAME_MAX 64
#define PLAIN_TEXT     G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_: "

/* The capture reports these two only when they are missing. */
#define MODULE_PROBE HOOK_PREFIX "amdgpu"
#define SMI_PROBE    HOOK_PREFIX "SMI events"

static int compare_names(const void *first, const void *second, void *unused)
{
	return strcmp(first, second);
}

static void set(struct probe_states *states, const char *name, bool attached)
{
	g_tree_insert(states->by_name, g_strdup(name), GINT_TO_POINTER(attached));
}

void probe_states_init(struct probe_states *states)
{
	states->by_name = g_tree_new_full(compare_names, NULL, g_free, NULL);
	states->driver_hooked = true;
	set(states, MODULE_PROBE, false);
	for (int sight = 0; sight < SIGHTS; sight++)
		if (sight_name(sight))
			g_tree_insert(states->by_name,
				      g_strconcat(HOOK_PREFIX, sight_name(sight), NULL), NULL);
}

void probe_states_add(struct probe_states *states, const struct record_probe *probe)
{
	const char *name = probe->name ?: "";
	size_t length = strspn(name, PLAIN_TEXT);

	/* One process's probes go by its paths and its agent's text. */
	if (probe->process || !length || length > PROBE_NAME_MAX || name[length])
		return;
	/* That too is one process's, though it may come before the process has a number. */
	if (g_str_equal(name, BUDGET_GAP))
		return;
	if (g_tree_nnodes(states->by_name) >= PROBES_MAX &&
	    !g_tree_lookup_extended(states->by_name, name, NULL, NULL))
		return;
	if (g_str_has_prefix(name, HOOK_PREFIX))
		set(states, MODULE_PROBE, true);
	set(states, name, probe->attached);
}

void probe_states_set_hooked(struct probe_states *states, bool hooked)
{
	states->driver_hooked = hooked;
	if (!hooked)
		g_tree_remove(states->by_name, SMI_PROBE);
}

bool probe_states_attached(struct probe_states *states, const char *name)
{
	return g_tree_lookup(states->by_name, name) &&
	       (states->driver_hooked || !g_str_has_prefix(name, HOOK_PREFIX));
}
