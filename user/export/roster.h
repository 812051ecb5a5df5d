/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The processes and threads of a timeline: their ids, names and order, across all its traces. */
#ifndef GPUTRACE_EXPORT_ROSTER_H
#define GPUTRACE_EXPORT_ROSTER_H

#include "export/caption.h"
#include "export/track_writer.h"
#include "model/origin.h"

struct roster;

struct roster *roster_new(struct outfile *output, const struct track_writer *writer);
void roster_next_trace(struct roster *roster, const struct origin *origin);
/* Writes the names that are still owed. */
void roster_close(struct roster *roster);

/* Takes names and ranks from any event that has them, and notes who faulted. */
void roster_learn(struct roster *roster, const struct event *event);

/* These describe what is new. @pid 0 is the whole host, which may need no process. */
u32 roster_process(struct roster *roster, u32 pid);
struct track_id roster_thread(struct roster *roster, u32 pid, u32 tid, const char *name);
u32 roster_new_lane(struct roster *roster);

/* place_name(), after its host if it is a whole host's and there are several traces. Free it. */
char *roster_name_place(const struct roster *roster, const struct place *place);

/* Such as "node12 rank 4". NULL if nothing faulted, or if there is only one candidate. */
const char *roster_first_fault(const struct roster *roster, u64 *time);

#endif
