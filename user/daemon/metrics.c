// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Counts records and incidents, for each GPU and for the node. */
#include "daemon/metrics_state.h"
#include "util/clock.h"

#define RECENT_INCIDENTS_MAX 64

#define LOCK(metrics) \
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&(metrics)->lock)

struct metrics *metrics_new(void)
{
	struct metrics *metrics = g_new0(struct metrics, 1);
	struct meter *unknown = g_new(struct meter, 1);

	g_mutex_init(&metrics->lock);
	metrics->job_labels = metrics->disk_usable = true;
	*unknown = (struct meter){ .label = ",gpu_id=\"unknown\"" };
	metrics->meters[UNKNOWN_METER] = unknown;
	consumers_init(metrics);
	probe_states_init(&metrics->probes);
	return metrics;
}

static void free_recent(void *data)
{
	struct recent_incident *recent = data;

	g_free(recent->labels);
	g_free(recent);
}

void metrics_free(struct metrics *metrics)
{
	if (!metrics)
		return;
	g_hash_table_unref(metrics->consumers);
	g_tree_unref(metrics->probes.by_name);
	g_queue_clear_full(&metrics->recent_incidents, free_recent);
	for (size_t i = 0; i < ARRAY_SIZE(metrics->meters); i++)
		g_free(metrics->meters[i]);
	g_free(metrics->early_labels);
	g_mutex_clear(&metrics->lock);
	g_free(metrics);
}

struct meter *meter_of(struct metrics *metrics, u32 gpu)
{
	for (u32 i = 0; gpu && i < METERS_MAX; i++)
		if (metrics->meters[i] && metrics->meters[i]->gpu == gpu)
			return metrics->meters[i];
	return metrics->meters[UNKNOWN_METER];
}

static void add_gpu(struct metrics *metrics, const struct record_gpu *gpu)
{
	struct meter *meter, *former = meter_of(metrics, gpu->gpu);

	if (gpu->index >= METERS_MAX)
		return;
	meter = metrics->meters[gpu->index] ?: g_new0(struct meter, 1);
	metrics->meters[gpu->index] = meter;
	if (former != meter && former->gpu)
		former->gpu = former->stalled_queues = 0;
	g_snprintf(meter->label, sizeof(meter->label), ",gpu_id=\"%u\"", gpu->index);
	meter->gpu = gpu->gpu;
	meter->kfd_node = gpu->kfd_node;
	meter->vram_bytes = gpu->vram_bytes;
	g_strlcpy(meter->pci, gpu->pci ?: "", sizeof(meter->pci));
	g_strlcpy(meter->arch, gpu->arch ?: "", sizeof(meter->arch));
}

static void add_migration(struct metrics *metrics, const struct record_driver *migration)
{
	if (migration->error)
		return;
	if (migration->from)
		meter_of(metrics, migration->from)->migrated_out += migration->bytes;
	if (migration->to)
		meter_of(metrics, migration->to)->migrated_in += migration->bytes;
}

static void add_loss(struct metrics *metrics, const struct record *record)
{
	const char *source = record->lost.source;

	metrics->lost += record->lost.count;
	/* A lost restore would leave its process evicted for the rest of its life. */
	if (!g_strcmp0(source, "driver") || !g_strcmp0(source, "smi"))
		consumers_settle(metrics, record->time, true);
}

static bool counts(const struct record *record)
{
	switch (record->type) {
	case RECORD_GPU:
	case RECORD_PROCESS:
	case RECORD_PROCESS_END:
	case RECORD_QUEUE:
	case RECORD_ALLOC:
	case RECORD_FREE:
	case RECORD_PROBE:
	case RECORD_LOST:
		return true;
	case RECORD_ALARM:
		return record->alarm.kind == ALARM_RESET_STARTED;
	case RECORD_DRIVER:
		return record->driver.action == DRIVER_EVICTED ||
		       record->driver.action == DRIVER_RESTORED ||
		       record->driver.action == DRIVER_MIGRATION_ENDED;
	default:
		return false;
	}
}

void metrics_add(struct metrics *metrics, const struct record *record)
{
	if (!counts(record))
		return;
	g_mutex_lock(&metrics->lock);
	if (record->type == RECORD_GPU)
		add_gpu(metrics, &record->gpu);
	else if (record->type == RECORD_PROBE)
		probe_states_add(&metrics->probes, &record->probe);
	else if (record->type == RECORD_LOST)
		add_loss(metrics, record);
	else if (record->type == RECORD_ALARM)
		meter_of(metrics, record->alarm.gpu)->resets++;
	else if (record->type == RECORD_DRIVER && record->driver.action == DRIVER_MIGRATION_ENDED)
		add_migration(metrics, &record->driver);
	else
		consumers_add(metrics, record);
	g_mutex_unlock(&metrics->lock);
}

/* A job that fails over and over takes one place, and so displaces nobody. */
static void remember(GQueue *incidents, struct recent_incident *new)
{
	for (GList *link = incidents->head; link; link = link->next) {
		struct recent_incident *old = link->data;

		if (old->meter == new->meter && old->kind == new->kind &&
		    old->blame == new->blame &&g_str_equal(old->labels, new->labels)) {
			new->realtime_ns = MAX(new->realtime_ns, old->realtime_ns);
			free_recent(old);
			g_queue_delete_link(incidents, link);
			break;
		}
	}
	g_queue_push_head(incidents, new);
	if (incidents->length > RECENT_INCIDENTS_MAX)
		free_recent(g_queue_pop_tail(incidents));
}

void metrics_count_incident(struct metrics *metrics, const struct incident *incident,
			    const struct tenant *tenant)
{
	struct recent_incident *recent = g_new(struct recent_incident, 1);
	s64 index = incident->gpu;
	LOCK(metrics);

	if (index < 0 || index >= METERS_MAX || !metrics->meters[index])
		index = UNKNOWN_METER;
	*recent = (struct recent_incident){
		.meter = metrics->meters[index],
		.kind = incident->kind,
		.blame = incident_blame(incident),
		.labels = tenant_labels(tenant),
		.realtime_ns = incident->realtime_ns > 0 ? (u64)incident->realtime_ns :
							   clock_ns(CLOCK_REALTIME),
	};
	metrics->incidents[recent->kind][recent->blame]++;
	recent->meter->faults += incident->kind == INCIDENT_VM_FAULT;
	recent->meter->queue_errors += incident->kind == INCIDENT_QUEUE_ERROR;
	remember(&metrics->recent_incidents, recent);
}

void metrics_set_job_labels(struct metrics *metrics, bool wanted)
{
	LOCK(metrics);

	metrics->job_labels = wanted;
}

void metrics_set_tenant(struct metrics *metrics, u32 process, const struct tenant *tenant)
{
	LOCK(metrics);

	consumers_label(metrics, process, tenant_labels(tenant));
}

void metrics_count_dispatches(struct metrics *metrics, u32 gpu, u64 count)
{
	LOCK(metrics);

	meter_of(metrics, gpu)->dispatches += count;
}

void metrics_set_stalled(struct metrics *metrics, u32 gpu, u32 queues)
{
	LOCK(metrics);

	meter_of(metrics, gpu)->stalled_queues = queues;
}

void metrics_set_dropped(struct metrics *metrics, u64 total)
{
	LOCK(metrics);

	/* A new writer counts from zero, and the counter must not fall. */
	if (total < metrics->dropped)
		metrics->lost += metrics->dropped;
	metrics->dropped = total;
}

void metrics_set_driver_hooked(struct metrics *metrics, bool hooked)
{
	LOCK(metrics);

	if (!hooked && metrics->probes.driver_hooked)
		consumers_settle(metrics, now_ns(), true);
	probe_states_set_hooked(&metrics->probes, hooked);
}

void metrics_set_disk_usable(struct metrics *metrics, bool usable)
{
	LOCK(metrics);

	metrics->disk_usable = usable;
}

GArray *metrics_gpus(struct metrics *metrics)
{
	GArray *gpus = g_array_new(false, false, sizeof(struct gpu_figures));
	LOCK(metrics);

	for (u32 i = 0; i < METERS_MAX; i++) {
		const struct meter *meter = metrics->meters[i];
		struct gpu_figures figures;

		if (!meter || !meter->gpu)
			continue;
		figures = (struct gpu_figures){ .gpu = meter->gpu,
						.index = i,
						.vram_bytes = meter->vram_bytes,
						.buffer_bytes = meter->buffer_bytes,
						.dispatches = meter->dispatches,
						.faults = meter->faults,
						.stalled_queues = meter->stalled_queues };
		g_strlcpy(figures.pci, meter->pci, sizeof(figures.pci));
		g_strlcpy(figures.arch, meter->arch, sizeof(figures.arch));
		g_array_append_val(gpus, figures);
	}
	return gpus;
}

u64 metrics_process_bytes(struct metrics *metrics, u32 process)
{
	LOCK(metrics);

	return consumers_bytes(metrics, process);
}
