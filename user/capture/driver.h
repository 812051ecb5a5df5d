/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Turns what the hooks on the driver see into records. */
#ifndef GPUTRACE_CAPTURE_DRIVER_H
#define GPUTRACE_CAPTURE_DRIVER_H

#include "capture/process.h"
#include "hook.h"

struct driver {
	struct decoder *decoder;
	char **queue_types;
	GHashTable *pasids;   /* to tgids, for hooks that cannot say */
	GHashTable *restores; /* from the thread that is at one, to the tgid */
	struct jobs *jobs;
	struct storms *storms;
};

/* Whose event it is */
struct owner {
	u32 tgid;		 /* 0 for the kernel's own */
	struct process *process; /* NULL unless it is traced */
};

/* Before the first hook is attached. Takes over @queue_types. */
void driver_start(struct decoder *decoder, char **queue_types);
/* Learns of those that were taken unseen. */
void driver_find_pasids(struct driver *driver);
void driver_free(struct driver *driver);

void driver_seen(struct driver *driver, const struct hook_event *seen);
/* Writes what has waited long enough for a later event, which with the largest @now is all. */
void driver_advance(struct driver *driver, u64 now);

/* Newer drivers name a process by its pid in its own namespace. */
u32 driver_tgid_of(struct decoder *decoder, u32 pid);

/* For the other parts of it */

u32 driver_gpu_of(struct driver *driver, const struct hook_event *seen);
struct owner driver_owner(struct driver *driver, u32 tgid);
struct owner driver_caller(struct driver *driver, const struct hook_event *seen);
/* By the hook's own word, or else by the PASID. Nobody's tgid stands for an unknown process. */
struct owner driver_pasid_owner(struct driver *driver, const struct hook_event *seen);
/* Whether it belongs in this trace. */
bool driver_concerns(struct driver *driver, struct owner owner);
/* Puts the process in the trace. Returns its id there, or 0. */
u32 driver_announce(struct owner owner);
void driver_write(struct driver *driver, u64 time, const struct record_driver *done);
void driver_raise(struct driver *driver, const struct record_alarm *alarm);

#define UNKNOWN_TGID (~0U)

#endif
