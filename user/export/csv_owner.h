/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The columns that say whose a row is, which rocprofv3 lacks: it has files for each process. */
#ifndef GPUTRACE_EXPORT_CSV_OWNER_H
#define GPUTRACE_EXPORT_CSV_OWNER_H

#include <glib.h>

#include "model/event.h"

#define CSV_OWNER_COLUMNS "Host,Rank,Process_Id"
/* Room for its three cells, even if escaping triples the host's name */
#define CSV_HOST_MAX  255
#define CSV_OWNER_MAX (4 * CSV_HOST_MAX)

/* Those of one trace */
struct csv_owners {
	char *host; /* escaped, or NULL */
	GTree *tenures;
};

void csv_owners_init(struct csv_owners *owners);
void csv_owners_clear(struct csv_owners *owners);

void csv_owners_add_session(struct csv_owners *owners, const struct record *record);
void csv_owners_add_process(struct csv_owners *owners, const struct record *record);

/* The cells for the process that had @pid at @time */
u8 *csv_put_owner(u8 *at, const struct csv_owners *owners, u32 pid, u64 time);

#endif
