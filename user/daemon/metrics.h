/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The node's figures, in Prometheus's text format. Any thread may call these. */
#ifndef GPUTRACE_DAEMON_METRICS_H
#define GPUTRACE_DAEMON_METRICS_H

#include "daemon/tenant.h"
#include "diagnose/incident.h"
#include "trace/record.h"

struct metrics;

struct metrics *metrics_new(void);
void metrics_free(struct metrics *metrics);
void metrics_set_job_labels(struct metrics *metrics, bool wanted);

/* Takes every record as it is written, and is quick for those that do not count. */
void metrics_add(struct metrics *metrics, const struct record *record);
/* Whose the RECORD_PROCESS with that id is. It takes a copy. */
void metrics_set_tenant(struct metrics *metrics, u32 process, const struct tenant *tenant);

/* What polling the queues has found. A @gpu is KFD's id, or 0. */
void metrics_count_dispatches(struct metrics *metrics, u32 gpu, u64 count);
void metrics_set_stalled(struct metrics *metrics, u32 gpu, u32 queues);

/* Once for each, saved or not. @tenant may be NULL. */
void metrics_count_incident(struct metrics *metrics, const struct incident *incident,
			    const struct tenant *tenant);
/* Records that the writer had to drop, as a running total */
void metrics_set_dropped(struct metrics *metrics, u64 total);
/* Without them, each of the driver's probes counts as detached. */
void metrics_set_driver_hooked(struct metrics *metrics, bool hooked);
/* Whether the flight recorder is on the disk, rather than in memory for want of room */
void metrics_set_disk_usable(struct metrics *metrics, bool usable);

/* For `gputrace top`. Bytes are those of live buffers. */
struct gpu_figures {
	u32 gpu; /* KFD's id */
	u32 index;
	char pci[32];
	char arch[32];
	u64 vram_bytes;
	u64 buffer_bytes; /* in its VRAM */
	u64 dispatches;
	u64 faults;
	u32 stalled_queues;
};

/* Of struct gpu_figures, by index */
GArray *metrics_gpus(struct metrics *metrics);
u64 metrics_process_bytes(struct metrics *metrics, u32 process);

GString *metrics_render(struct metrics *metrics);

#endif
