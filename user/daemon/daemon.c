// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <malloc.h>

#include "capture/hooks.h"
#include "capture/ring.h"
#include "daemon/answer.h"
#include "daemon/clerk.h"
#include "daemon/errand.h"
#include "daemon/http.h"
#include "util/clock.h"

#define WATCH_PERIOD_NS NSEC_PER_SEC
#define TEND_PERIOD_NS	(10 * NSEC_PER_SEC)
/* History outlives keep-age by at most two of these parts of it. */
#define AGE_PARTS 16
/* A case is filed sooner than this after its process has ended. */
#define CASE_AGE_NS (120 * NSEC_PER_SEC)

static int create_flight(void *daemon)
{
	return state_create_flight(&((struct daemon *)daemon)->state);
}

static int replace_flight(void *daemon, int fd)
{
	return state_replace_flight(&((struct daemon *)daemon)->state, fd);
}

static void observe(void *context, const struct record *record)
{
	struct daemon *daemon = context;
	struct census_entry *entry;

	casebook_add(daemon->casebook, record);
	metrics_add(daemon->metrics, record);
	if (record->type == RECORD_PROCESS_END)
		census_end(daemon->census, record->process_end.process, record->time);
	if (record->type != RECORD_PROCESS)
		return;
	entry = census_add(daemon->census, &record->process);
	tenant_find_pod(&entry->tenant, daemon->config.container_logs);
	metrics_set_tenant(daemon->metrics, entry->process, &entry->tenant);
}

static void count_packets(void *daemon, u32 gpu, u64 packets)
{
	metrics_count_dispatches(((struct daemon *)daemon)->metrics, gpu, packets);
}

static struct store_limits limits_of(const struct config *config)
{
	return (struct store_limits){ config->incident_size, config->incident_age,
				      config->incidents_per_job };
}

static int open_capture(struct daemon *daemon)
{
	static GArray no_pids;
	const struct config *config = &daemon->config;
	const struct capture_options options = {
		.pids = &no_pids,
		.cgroup = config->cgroup,
		.all = !config->cgroup,
		.ring_bytes = config->ring_size,
		.level = config->level,
		.stacks = config->stacks,
		.hang_timeout_ns = config->hang_timeout,
		.backend = BACKEND_BPF,
		.resident = true,
		.count_packets = count_packets,
		.context = daemon,
	};

	return capture_open(&options, &daemon->capture);
}

static int start_recording(struct daemon *daemon)
{
	const struct trace_options options = {
		.keep = daemon->config.keep,
		.outlasts_disk = true,
		.create = create_flight,
		.replace = replace_flight,
		.observe = observe,
		.context = daemon,
	};
	int err = trace_writer_start(&options, &daemon->writer);

	if (err)
		return log_error(
			err,
			"cannot start the flight recorder: %s; raise the limits on files, tasks and memory",
			g_strerror(-err));
	return capture_start(daemon->capture, daemon->writer);
}

static void count_stalled_queues(struct daemon *daemon)
{
	const struct decoder *decoder = capture_decoder(daemon->capture);
	u32 stalled[GPUS_MAX] = { 0 };

	for (GList *each = decoder->gpu_processes.head; each; each = each->next) {
		struct process *process = each->data;
		g_autoptr(GList) rings = process->failed ? NULL : rings_list(process);

		for (GList *link = rings; link; link = link->next) {
			const struct ring *ring = link->data;
			bool is_stalled =
				ring_stalled_ns(ring) >= stall_threshold_ns(&daemon->config);

			for (u32 i = 0; is_stalled && i < decoder->topology.count; i++)
				stalled[i] += decoder->topology.gpus[i].id == ring->place.gpu;
		}
	}
	for (u32 i = 0; i < decoder->topology.count; i++)
		metrics_set_stalled(daemon->metrics, decoder->topology.gpus[i].id, stalled[i]);
}

static void watch_health(struct daemon *daemon)
{
	struct trace_writer_totals written = trace_writer_totals(daemon->writer);

	if (daemon->off_disk && written.saved)
		log_info("the flight recorder is on the disk again");
	else if (!daemon->off_disk && !written.saved)
		log_warning(
			"cannot write to %s, so the flight recorder goes on in memory; make room there",
			daemon->config.state_dir);
	daemon->off_disk = !written.saved;
	metrics_set_disk_usable(daemon->metrics, written.saved);
	metrics_set_dropped(daemon->metrics, written.dropped);
	metrics_set_driver_hooked(daemon->metrics,
				  hooks_have_driver(capture_hooks(daemon->capture)));
	count_stalled_queues(daemon);
	if (daemon->http)
		http_note_progress(daemon->http);
}

int daemon_start(struct daemon *daemon, struct config *config)
{
	struct store_limits limits = limits_of(config);
	int err;

	*daemon = (struct daemon){ .config = *config, .state = { -1, -1 }, .started = now_ns() };
	/* The capture's workers are forked first, before there is anybody's data for them to
	 * inherit. */
	err = open_capture(daemon) ?: state_open(&daemon->state, config->state_dir);
	if (err)
		return err;
	daemon->census = census_new();
	daemon->casebook = casebook_new();
	daemon->metrics = metrics_new();
	metrics_set_job_labels(daemon->metrics, config->job_labels);
	daemon->store = store_new(daemon->state.incidents, &limits);
	daemon->errands = errands_new();
	daemon->clerk = clerk_new(daemon);
	err = start_recording(daemon);
	if (err)
		return err;
	daemon->recording = true;
	watch_health(daemon);
	/* Last, so that they answer only once the probes are in place. */
	err = control_start(config->socket, answer_client, daemon, &daemon->control);
	return err || !config->listen ? err :
					http_start(config->listen, daemon->metrics, &daemon->http);
}

static bool is_due(u64 *last, u64 period)
{
	if (now_ns() - *last < period)
		return false;
	*last = now_ns();
	return true;
}

static u64 ago(u64 age)
{
	u64 now = now_ns();

	return now - MIN(now, age);
}

static void let_go(struct daemon *daemon)
{
	u64 age = daemon->config.keep_age;

	if (is_due(&daemon->expired_at, age / AGE_PARTS)) {
		trace_writer_tend(daemon->writer, ago(age));
		if (daemon->started < ago(age))
			state_drop_previous_flight(&daemon->state);
		census_expire(daemon->census, ago(MAX(age, CASE_AGE_NS)));
	}
	if (!is_due(&daemon->tended_at, TEND_PERIOD_NS))
		return;
	if (daemon->off_disk)
		trace_writer_tend(daemon->writer, 0);
	clerk_tidy(daemon->clerk);
	malloc_trim(0);
	if (is_due(&daemon->cases_expired_at, CASE_AGE_NS))
		casebook_expire(daemon->casebook, ago(CASE_AGE_NS));
}

int daemon_step(struct daemon *daemon)
{
	int err = trace_writer_error(daemon->writer);

	if (err)
		return log_error(
			err,
			"the flight recorder has failed: %s; check the disk of %s, and the limit on memory",
			g_strerror(-err), daemon->config.state_dir);
	capture_step(daemon->capture);
	clerk_tend(daemon->clerk, false);
	errands_do(daemon->errands);
	if (is_due(&daemon->watched_at, WATCH_PERIOD_NS)) {
		watch_health(daemon);
		let_go(daemon);
	}
	return 0;
}

static int move_listener(struct daemon *daemon, const char *address)
{
	int err;

	/* The new address may overlap the old. */
	g_clear_pointer(&daemon->http, http_stop);
	err = address ? http_start(address, daemon->metrics, &daemon->http) : 0;
	if (err && daemon->config.listen)
		http_start(daemon->config.listen, daemon->metrics, &daemon->http);
	return err;
}

int daemon_reconfigure(struct daemon *daemon, struct config *config)
{
	struct store_limits limits = limits_of(config);
	int err = g_strcmp0(config->listen, daemon->config.listen) ?
			  move_listener(daemon, config->listen) :
			  0;

	if (err)
		return err;
	config_clear(&daemon->config);
	daemon->config = *config;
	capture_decoder(daemon->capture)->hang_timeout_ns = config->hang_timeout;
	metrics_set_job_labels(daemon->metrics, config->job_labels);
	store_set_limits(daemon->store, &limits);
	return 0;
}

static void stop_recording(struct daemon *daemon)
{
	if (daemon->recording) {
		capture_stop(daemon->capture);
		capture_await_stacks(daemon->capture);
		clerk_tend(daemon->clerk, true);
		capture_finish(daemon->capture);
	}
	trace_writer_close(daemon->writer, now_ns(), NULL);
}

void daemon_stop(struct daemon *daemon)
{
	while (daemon->control && !control_hang_up(daemon->control)) {
		errands_do(daemon->errands);
		g_usleep(1000);
	}
	g_clear_pointer(&daemon->control, control_free);
	http_stop(daemon->http);
	if (daemon->writer)
		stop_recording(daemon);
	g_clear_pointer(&daemon->clerk, clerk_free);
	g_clear_pointer(&daemon->capture, capture_close);
	g_clear_pointer(&daemon->errands, errands_free);
	g_clear_pointer(&daemon->store, store_free);
	g_clear_pointer(&daemon->metrics, metrics_free);
	g_clear_pointer(&daemon->casebook, casebook_free);
	g_clear_pointer(&daemon->census, census_free);
	state_close(&daemon->state);
	config_clear(&daemon->config);
}
