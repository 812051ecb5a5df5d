/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the parts of the metrics share. The lock is held for all that is declared here. */
#ifndef GPUTRACE_DAEMON_METRICS_STATE_H
#define GPUTRACE_DAEMON_METRICS_STATE_H

#include "daemon/metrics.h"
#include "daemon/metrics_probes.h"
#include "util/table.h"

#define METERS_MAX	256
#define UNKNOWN_METER	METERS_MAX
#define UNKNOWN_TRIGGER (EVICTION_CHECKPOINT_RESTORE + 1)
#define TRIGGERS	(UNKNOWN_TRIGGER + 1)
#define INCIDENT_KINDS	(INCIDENT_RESET + 1)
#define BLAMES		(BLAME_NODE + 1)

/* Where a buffer is, if not in VRAM */
enum host_memory {
	HOST_SYSTEM,
	HOST_MANAGED,
	HOST_LOCKED,
	HOST_UNKNOWN,
	HOST_MEMORIES,
};

/* The figures of one GPU index. They outlast a driver reload, which may change KFD's id. */
struct meter {
	char label[24];
	u32 gpu; /* 0 if none has this index now */
	u32 kfd_node;
	char pci[32];
	char arch[32];
	u64 vram_bytes;
	u64 buffer_bytes;
	u64 dispatches;
	u64 stalled_queues;
	u64 faults;
	u64 queue_errors;
	u64 resets;
	u64 migrated_in;
	u64 migrated_out;
	u64 evictions[TRIGGERS];
	u64 evicted_ns[TRIGGERS];
};

/* What a process has on one GPU */
struct share {
	struct meter *meter;
	u64 bytes;
	bool has_had_queue;
	u32 evictions; /* in force */
	u32 trigger;   /* of the outermost */
	u64 evicted_since;
};

struct consumer {
	struct table_key key; /* the process's id */
	char *labels;	      /* its tenant's, or NULL */
	GArray *shares;
	u64 host_bytes[HOST_MEMORIES];
};

struct recent_incident {
	struct meter *meter;
	enum incident_kind kind;
	enum blame blame;
	char *labels;
	u64 realtime_ns;
};

struct metrics {
	GMutex lock;
	bool job_labels;
	bool disk_usable;
	u64 lost;
	u64 dropped;
	struct meter *meters[METERS_MAX + 1]; /* by index, with gaps */

	u64 incidents[INCIDENT_KINDS][BLAMES];
	GQueue recent_incidents; /* the latest first */

	GHashTable *consumers;
	u64 host_bytes[HOST_MEMORIES];
	/* A tenant may be named just before its process's record. */
	u32 early_process;
	char *early_labels;

	struct probe_states probes;
};

/* The meter of the GPU with KFD's id @gpu, or that of unknown GPUs. */
struct meter *meter_of(struct metrics *metrics, u32 gpu);

void consumers_init(struct metrics *metrics);
void consumers_add(struct metrics *metrics, const struct record *record);
/* Takes over @labels. */
void consumers_label(struct metrics *metrics, u32 process, char *labels);
u64 consumers_bytes(struct metrics *metrics, u32 process);
/* Counts the evictions that are in force up to @time. With @forget, no restore is expected. */
void consumers_settle(struct metrics *metrics, u64 time, bool forget);

/* As ',name="value"' for each that is known, and never NULL. It needs no lock. */
char *tenant_labels(const struct tenant *tenant);

#endif
