/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The GPU processes that the flight recorder may still hold, and who may see each. */
#ifndef GPUTRACE_DAEMON_CENSUS_H
#define GPUTRACE_DAEMON_CENSUS_H

#include <glib.h>

#include "daemon/tenant.h"

struct census_entry {
	u32 process; /* its id in the trace */
	u32 pid;
	u64 ended; /* or 0 */
	struct tenant tenant;
};

/* Those that @reader may see, of that pid unless it is 0, and that job unless it is NULL */
struct selection {
	u32 reader;
	u32 pid;
	const char *job;
};

struct census *census_new(void);
void census_free(struct census *census);

struct census_entry *census_add(struct census *census, const struct record_process *process);
void census_end(struct census *census, u32 process, u64 time);
void census_expire(struct census *census, u64 before);

struct census_entry *census_find(const struct census *census, u32 process);
bool census_is_selected(const struct census_entry *entry, const struct selection *selection);
/* A set of ids, of those that had not ended by @since */
GHashTable *census_select(const struct census *census, const struct selection *selection,
			  u64 since);

static inline bool may_read(u32 reader, u32 owner)
{
	return !reader || reader == owner;
}

#endif
