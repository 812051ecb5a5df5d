// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Writes the metrics in Prometheus's text format. Labels travel as ',name="value"...'. */
#include "daemon/metrics_state.h"
#include "model/event.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/version.h"

/* The longest name of a pod */
#define LABEL_BYTES_MAX 253
#define JOB_SERIES_MAX	256

#define for_each_meter(meter, metrics)                                                        \
	for (struct meter **each = (metrics)->meters; each <= (metrics)->meters + METERS_MAX; \
	     each++)                                                                          \
		if (((meter) = *each))

struct page {
	struct metrics *metrics;
	GString *text;
	GString *host;
	const char *family;
};

struct job_total {
	u64 processes;
	u64 bytes;
};

static const struct {
	const char *name;
	size_t offset;
	const char *help;
} gpu_families[] = {
	{ "vm_faults_total", offsetof(struct meter, faults), "Incidents that were memory faults." },
	{ "queue_errors_total", offsetof(struct meter, queue_errors),
	  "Incidents that were queue errors." },
	{ "resets_total", offsetof(struct meter, resets), "GPU resets that the driver began." },
	{ "dispatches_total", offsetof(struct meter, dispatches),
	  "Packets that the queues consumed." },
	{ "stalled_queues", offsetof(struct meter, stalled_queues),
	  "Queues that have work and make no progress." },
	{ "buffer_bytes", offsetof(struct meter, buffer_bytes), "Live buffers in VRAM." },
};

static void add_label(GString *labels, const char *name, const char *value)
{
	g_autofree char *cut = g_strndup(value ?: "", LABEL_BYTES_MAX), *text = printable(cut);
	size_t start;

	if (!*text)
		return;
	g_string_append_printf(labels, ",%s=\"", name);
	start = labels->len;
	for (const char *at = text; *at; at = g_utf8_next_char(at)) {
		size_t length = g_utf8_next_char(at) - at;
		bool special = *at == '"' || *at == '\\';

		if (labels->len - start + special + length > LABEL_BYTES_MAX)
			break;
		if (special)
			g_string_append_c(labels, '\\');
		g_string_append_len(labels, at, length);
	}
	g_string_append_c(labels, '"');
}

char *tenant_labels(const struct tenant *tenant)
{
	GString *labels = g_string_new(NULL);

	if (tenant) {
		g_autofree char *uid = g_strdup_printf("%u", tenant->uid);

		add_label(labels, "job_id", tenant->job);
		add_label(labels, "job_user", tenant->user ?: uid);
		add_label(labels, "pod", tenant->pod);
		add_label(labels, "namespace", tenant->namespace);
		add_label(labels, "container", tenant->container);
	}
	return g_string_free(labels, false);
}

static void family(struct page *page, const char *name, const char *help)
{
	page->family = name;
	g_string_append_printf(page->text, "# HELP gputrace_%s %s\n# TYPE gputrace_%s %s\n", name,
			       help, name, g_str_has_suffix(name, "_total") ? "counter" : "gauge");
}

__printf(4, 5) static void sample(struct page *page, u64 value, bool is_ns, const char *labels, ...)
{
	va_list args;

	g_string_append_printf(page->text, "gputrace_%s{%s", page->family, page->host->str + 1);
	va_start(args, labels);
	g_string_append_vprintf(page->text, labels, args);
	va_end(args);
	if (is_ns)
		g_string_append_printf(page->text, "} %llu.%09llu\n", value / NSEC_PER_SEC,
				       value % NSEC_PER_SEC);
	else
		g_string_append_printf(page->text, "} %llu\n", value);
}

#define number(page, value, ...) sample(page, value, false, __VA_ARGS__)
#define seconds(page, ns, ...)	 sample(page, ns, true, __VA_ARGS__)

static void single(struct page *page, const char *name, u64 value, const char *help)
{
	family(page, name, help);
	number(page, value, "%s", "");
}

static gboolean write_probe(void *name, void *unused, void *context)
{
	struct page *page = context;

	number(page, probe_states_attached(&page->metrics->probes, name), ",probe=\"%s\"",
	       (char *)name);
	return false;
}

static void write_node(struct page *page)
{
	static const char *const memories[HOST_MEMORIES] = { [HOST_SYSTEM] = "system",
							     [HOST_MANAGED] = "managed",
							     [HOST_LOCKED] = "locked",
							     [HOST_UNKNOWN] = "unknown" };
	g_autoptr(GString) version = g_string_new(NULL);
	struct metrics *metrics = page->metrics;

	add_label(version, "version", build_identity);
	family(page, "build_info", "The daemon's version.");
	number(page, 1, "%s", version->str);
	single(page, "disk_usable", metrics->disk_usable,
	       "Whether the flight recorder has room on the disk.");
	single(page, "events_dropped_total", metrics->lost + metrics->dropped,
	       "Events that were lost or could not be written.");
	family(page, "probe_attached", "Whether a source of events is being watched.");
	g_tree_foreach(metrics->probes.by_name, write_probe, page);
	family(page, "host_buffer_bytes", "Live buffers that are not tied to VRAM.");
	for (int i = 0; i < HOST_MEMORIES; i++)
		number(page, metrics->host_bytes[i], ",memory=\"%s\"", memories[i]);
}

static void write_identity(struct page *page, const struct meter *meter)
{
	g_autoptr(GString) labels = g_string_new(meter->label);

	add_label(labels, "pci", meter->pci);
	add_label(labels, "arch", meter->arch);
	number(page, 1, "%s,kfd_node=\"%u\"", labels->str, meter->kfd_node);
}

static void write_gpus(struct page *page)
{
	struct meter *meter;

	family(page, "gpu_info", "The GPUs.");
	for_each_meter(meter, page->metrics)
	{
		if (meter->gpu)
			write_identity(page, meter);
	}
	for (size_t i = 0; i < ARRAY_SIZE(gpu_families); i++) {
		family(page, gpu_families[i].name, gpu_families[i].help);
		for_each_meter(meter, page->metrics)
			number(page, G_STRUCT_MEMBER(u64, meter, gpu_families[i].offset), "%s",
			       meter->label);
	}
	family(page, "migrated_bytes_total", "Shared virtual memory moved into or out of VRAM.");
	for_each_meter(meter, page->metrics)
	{
		number(page, meter->migrated_in, "%s,direction=\"in\"", meter->label);
		number(page, meter->migrated_out, "%s,direction=\"out\"", meter->label);
	}
}

static void write_triggers(struct page *page, const struct meter *meter, bool times)
{
	for (u32 i = 0; i < TRIGGERS; i++) {
		struct record_driver eviction = { .action = DRIVER_EVICTED, .trigger = i };

		sample(page, times ? meter->evicted_ns[i] : meter->evictions[i], times,
		       "%s,trigger=\"%s\"", meter->label, trigger_name(&eviction) ?: "unknown");
	}
}

static void write_evictions(struct page *page)
{
	struct meter *meter;

	family(page, "evictions_total", "Times that the driver stopped a process's queues.");
	for_each_meter(meter, page->metrics) write_triggers(page, meter, false);
	family(page, "evicted_seconds_total", "Time that processes spent evicted.");
	for_each_meter(meter, page->metrics) write_triggers(page, meter, true);
}

static void write_incidents(struct page *page)
{
	g_autoptr(GHashTable) written =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	struct metrics *metrics = page->metrics;

	family(page, "incidents_total", "Incidents, by who is to blame.");
	for (int kind = 0; kind < INCIDENT_KINDS; kind++)
		for (int blame = 0; blame < BLAMES; blame++)
			number(page, metrics->incidents[kind][blame], ",kind=\"%s\",verdict=\"%s\"",
			       incident_kind_name(kind), blame_name(blame));
	family(page, "last_incident_timestamp_seconds", "When recent incidents happened.");
	for (GList *link = metrics->recent_incidents.head; link; link = link->next) {
		const struct recent_incident *recent = link->data;
		char *labels =
			g_strdup_printf("%s,kind=\"%s\",verdict=\"%s\"%s", recent->meter->label,
					incident_kind_name(recent->kind), blame_name(recent->blame),
					metrics->job_labels ? recent->labels : "");

		if (g_hash_table_add(written, labels))
			seconds(page, recent->realtime_ns, "%s", labels);
	}
}

/* Returns whether there was room for it. */
static bool add_to_job(GHashTable *jobs, const struct share *share, const char *tenant)
{
	g_autofree char *labels = g_strconcat(share->meter->label, tenant, NULL);
	struct job_total *total = g_hash_table_lookup(jobs, labels);

	if (!total && g_hash_table_size(jobs) == JOB_SERIES_MAX)
		return false;
	if (!total) {
		total = g_new0(struct job_total, 1);
		g_hash_table_insert(jobs, g_steal_pointer(&labels), total);
	}
	total->processes++;
	total->bytes += share->bytes;
	return true;
}

/* Returns how many processes' shares were left out. */
static u64 total_jobs(struct metrics *metrics, GHashTable *jobs)
{
	struct consumer *consumer;
	GHashTableIter iter;
	u64 omitted = 0;

	g_hash_table_iter_init(&iter, metrics->consumers);
	while (g_hash_table_iter_next(&iter, (void **)&consumer, NULL)) {
		for (u32 i = 0; i < consumer->shares->len; i++) {
			struct share *share = &g_array_index(consumer->shares, struct share, i);

			if (share->bytes || share->has_had_queue)
				omitted += !add_to_job(
					jobs, share, metrics->job_labels ? consumer->labels : NULL);
		}
	}
	return omitted;
}

static void write_job_processes(void *labels, void *total, void *page)
{
	number(page, ((struct job_total *)total)->processes, "%s", (char *)labels);
}

static void write_job_bytes(void *labels, void *total, void *page)
{
	number(page, ((struct job_total *)total)->bytes, "%s", (char *)labels);
}

static void write_jobs(struct page *page)
{
	g_autoptr(GHashTable) jobs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);

	single(page, "job_processes_omitted", total_jobs(page->metrics, jobs),
	       "What the limit on series leaves out of gputrace_job_processes.");
	family(page, "job_processes", "A job's live processes that use a GPU.");
	g_hash_table_foreach(jobs, write_job_processes, page);
	family(page, "job_buffer_bytes", "A job's live buffers in VRAM.");
	g_hash_table_foreach(jobs, write_job_bytes, page);
}

GString *metrics_render(struct metrics *metrics)
{
	g_autoptr(GString) host = g_string_new(NULL);
	struct page page = { metrics, g_string_new(NULL), host, NULL };

	add_label(host, "hostname", *g_get_host_name() ? g_get_host_name() : "localhost");
	g_mutex_lock(&metrics->lock);
	consumers_settle(metrics, now_ns(), false);
	write_node(&page);
	write_incidents(&page);
	write_gpus(&page);
	write_evictions(&page);
	write_jobs(&page);
	g_mutex_unlock(&metrics->lock);
	return page.text;
}
