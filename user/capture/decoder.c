// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <fcntl.h>
#include <sys/timex.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "capture/call.h"
#include "capture/code.h"
#include "capture/driver_jobs.h"
#include "capture/ioctl.h"
#include "capture/failure.h"
#include "capture/image.h"
#include "capture/memory_limit.h"
#include "capture/queue.h"
#include "capture/ring.h"
#include "capture/signal.h"
#include "capture/snapshot.h"
#include "capture/stack.h"
#include "capture/symboliser.h"
#include "control.h"
#include "util/clock.h"
#include "util/log.h"

/* As NTP or PTP has told the kernel */
static u64 clock_error_ns(void)
{
	struct ntptimeval clock;
	int state = ntp_gettime(&clock);

	return state < 0 || state == TIME_ERROR ? 0 : MAX(clock.maxerror, 1) * NSEC_PER_USEC;
}

static void write_session(struct decoder *decoder, const char *backend)
{
	struct record record = { .type = RECORD_SESSION, .time = now_ns() };
	u64 realtime = clock_ns(CLOCK_REALTIME);
	g_autofree char *boot_id = NULL;
	struct utsname system;

	uname(&system);
	g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot_id, NULL, NULL);
	record.session = (struct record_session){
		.realtime_ns = realtime,
		.sample_period_ns = SAMPLE_PERIOD_NS,
		.host = system.nodename,
		.kernel_release = system.release,
		.boot_id = boot_id ? g_strchomp(boot_id) : NULL,
		.backend = backend,
		.level = decoder->level == LEVEL_FAULTS ? "faults" : "timeline",
		.clock_error_ns = clock_error_ns(),
	};
	decoder->drained = decoder->watermark = record.time;
	emit(decoder, &record);
}

void decoder_read_topology(struct decoder *decoder)
{
	struct credentials self = { .uid = geteuid(), .gid = getegid() };
	g_autofree struct topology *found = g_new0(struct topology, 1);
	int root = open("/", O_PATH | O_CLOEXEC);

	topology_read(found, decoder->worker, &self, root);
	close(root);
	if (!found->count ||
	    (found->count == decoder->topology.count &&
	     !memcmp(found->gpus, decoder->topology.gpus, found->count * sizeof(*found->gpus))))
		return;
	gpu_clocks_stop(&decoder->clocks);
	decoder->topology = *found;
	topology_write(found, decoder->writer, decoder->watermark);
}

struct decoder *decoder_new(struct source *source, struct trace_writer *writer,
			    const struct decoder_options *options)
{
	struct decoder *decoder = g_new0(struct decoder, 1);

	decoder->source = source;
	decoder->writer = writer;
	decoder->worker = options->worker;
	decoder->level = options->level;
	decoder->whole_node = options->whole_node;
	decoder->resident = options->resident;
	decoder->count_packets = options->count_packets;
	decoder->context = options->context;
	decoder->hang_timeout_ns = options->hang_timeout_ns;
	if (options->stack_worker)
		decoder->symboliser = symboliser_new(decoder, options->stack_worker);
	decoder->budgets = budgets_new(options->memory ?: memory_limit());
	decoder->images = images_new(decoder);
	decoder->processes = g_hash_table_new(NULL, NULL);
	write_session(decoder, options->backend);
	decoder_read_topology(decoder);
	return decoder;
}

static int drop_process(void *tgid, void *process, void *unused)
{
	process_free(process, NULL);
	return true;
}

static void count_refusals(struct decoder *decoder)
{
	decoder_count_lost(decoder, "budget", budgets_take_refusals(decoder->budgets));
}

void decoder_stop(struct decoder *decoder)
{
	count_refusals(decoder);
	if (decoder->driver)
		driver_advance(decoder->driver, ~0ULL);
}

void decoder_finish(struct decoder *decoder)
{
	if (decoder->symboliser)
		symboliser_finish(decoder->symboliser);
	g_hash_table_foreach_remove(decoder->processes, drop_process, NULL);
	decoder->recent = NULL;
	count_refusals(decoder);
	gpu_clocks_tend(&decoder->clocks, &decoder->topology, decoder->writer, false);
	if (!decoder->resident)
		images_write_rest(decoder->images);
}

void decoder_free(struct decoder *decoder)
{
	g_hash_table_foreach_remove(decoder->processes, drop_process, NULL);
	g_clear_pointer(&decoder->symboliser, symboliser_free);
	g_clear_pointer(&decoder->driver, driver_free);
	gpu_clocks_stop(&decoder->clocks);
	images_free(decoder->images);
	budgets_free(decoder->budgets);
	g_hash_table_unref(decoder->processes);
	g_free(decoder);
}

void decoder_count_lost(struct decoder *decoder, const char *source, u64 count)
{
	struct record record = { .type = RECORD_LOST, .lost = { count, source } };

	if (!count)
		return;
	/* It can come from a target's indices, and sums must not wrap. */
	record.lost.count = MIN(count, G_MAXUINT32);
	decoder->totals.lost += record.lost.count;
	emit(decoder, &record);
}

void decoder_tally_lost(struct decoder *decoder, struct process *process, int kind, u64 total,
			u64 *counted)
{
	static const char *const names[LOSS_KINDS] = { "packets", "calls", "state", "stacks",
						       "snapshot" };

	decoder_count_lost(decoder, names[kind], total - *counted);
	*(process ? &process->lost : &decoder->lost_by_anyone) += total != *counted;
	*counted = total;
}

void decoder_report_gap(struct decoder *decoder, struct process *process, const char *probe,
			const char *detail)
{
	struct record record = { .type = RECORD_PROBE };

	record.probe = (struct record_probe){ process ? process->id : 0, false, probe, detail };
	emit(decoder, &record);
	log_warning("%s: %s", probe, detail);
}

static void end_process(struct process *process, const struct event *event)
{
	struct record end = { .type = RECORD_PROCESS_END, .time = event->time };
	struct decoder *decoder = process->decoder;

	if (decoder->source->flush)
		decoder->source->flush(decoder->source, process, event);
	if (event->kind == EVENT_PROCESS)
		end.process_end.exec = event->detail == PROCESS_EXECED;
	else if (event->detail == EXIT_BY_EXEC)
		end.process_end.exec = true;
	else if (event->detail == EXIT_UNSEEN)
		end.process_end.status_unknown = true;
	else
		end.process_end.wait_status = event->detail;
	if (event->kind == EVENT_EXIT && !event->detail)
		rings_succeeded(process);
	g_hash_table_remove(decoder->processes, as_key(event->tgid));
	decoder->recent = NULL;
	process_free(process, &end);
	if (end.process_end.process)
		images_trim(decoder->images, decoder->resident);
}

static void begin_process(struct decoder *decoder, const struct process_event *identity)
{
	struct process *process = process_new(decoder, identity);

	g_hash_table_insert(decoder->processes, as_key(identity->event.tgid), process);
	if (identity->event.detail == PROCESS_FOUND)
		decoder->source->inspect(decoder->source, process, LIBRARY_IN_USE);
}

static struct process *find_process(struct decoder *decoder, u32 tgid)
{
	if (!decoder->recent || decoder->recent->identity.event.tgid != tgid)
		decoder->recent = g_hash_table_lookup(decoder->processes, as_key(tgid));
	return decoder->recent;
}

static void feed_gpu_event(struct process *process, const struct event *event)
{
	struct source *source = process->decoder->source;
	/* A thread preempted in a probe stamps its event early. It has not yet done the deed. */
	u64 time = MAX(event->time, process->decoder->drained);
	struct thread *thread;

	if (!process->inspected) {
		process->inspected = true;
		if (!process->runtime)
			source->inspect(source, process, LIBRARY_IN_USE);
		process_announce(process, false);
	}
	thread = process_thread(process, event->tid);
	process->decoder->totals.events++;
	if (!thread)
		return process_count_lost(process,
					  event->kind == EVENT_PACKET ? "packets" : "state", 1);

	switch (event->kind) {
	case EVENT_PACKET:
		return queue_packet_seen(process, thread, (const void *)event, time);
	case EVENT_QUEUE:
		return queue_seen(process, (const void *)event, time);
	case EVENT_PEEK:
	case EVENT_AGENT:
		return call_peeked(process, thread, (const void *)event);
	case EVENT_SIGNAL:
		return call_signal_seen(process, thread, (const void *)event, time);
	case EVENT_CALL:
		return call_entered(process, thread, (const void *)event, time);
	case EVENT_RETURN:
		return call_returned(process, thread, (const void *)event, time);
	case EVENT_CODE:
		return code_seen(process, thread, (const void *)event, time);
	case EVENT_IOCTL:
		return ioctl_seen(process, thread, (const void *)event);
	case EVENT_STACK:
		thread->stack = stack_seen(process, (const void *)event);
		return;
	case EVENT_GLIMPSE:
		return snapshot_glimpsed(process, thread, (const void *)event);
	case EVENT_FAULT:
		return failure_fault_seen(process, thread, (const void *)event, time);
	case EVENT_QUEUE_ERROR:
		return failure_queue_error_seen(process, thread, (const void *)event, time);
	case EVENT_KILLED:
		return failure_kill_seen(process, thread, event, time);
	}
}

void decoder_feed(struct decoder *decoder, const struct event *event)
{
	struct process *process = find_process(decoder, event->tgid);

	if (event->kind == EVENT_HOOK)
		driver_seen(decoder->driver, (const void *)event);
	else if (process && (event->kind == EVENT_PROCESS || event->kind == EVENT_EXIT))
		end_process(process, event);
	else if (process && event->kind == EVENT_LIBRARY)
		decoder->source->inspect(decoder->source, process, event->detail);
	else if (process)
		feed_gpu_event(process, event);
	if (event->kind == EVENT_PROCESS)
		begin_process(decoder, (const void *)event);
}

void decoder_sample(struct decoder *decoder)
{
	bool gpu_in_use = false;

	for (GList *link = decoder->gpu_processes.head; link; link = link->next) {
		struct process *process = link->data;

		gpu_in_use |= process->level == LEVEL_TIMELINE && rings_exist(process);
		queues_sample(process);
		signals_sample(process);
	}
	gpu_clocks_tend(&decoder->clocks, &decoder->topology, decoder->writer, gpu_in_use);
}

static void watch_for_hangs(struct decoder *decoder, u64 now)
{
	if (now - decoder->rings_polled < RING_POLL_PERIOD_NS)
		return;
	decoder->rings_polled = now;
	for (GList *link = decoder->gpu_processes.head; link; link = link->next)
		failure_poll(link->data);
}

void decoder_snapshot(struct decoder *decoder, int signal)
{
	for (GList *link = decoder->gpu_processes.head; link; link = link->next)
		failure_look(link->data, signal);
}

bool decoder_owes_stacks(const struct decoder *decoder)
{
	return decoder->symboliser && symboliser_is_hurrying(decoder->symboliser);
}

void decoder_advance(struct decoder *decoder, u64 drained)
{
	for (GList *link = decoder->gpu_processes.head; link; link = link->next) {
		queues_commit_samples(link->data);
		signals_commit_samples(link->data);
	}
	decoder->drained = drained;
	watch_for_hangs(decoder, drained);
	count_refusals(decoder);
	if (decoder->symboliser)
		symboliser_tend(decoder->symboliser);
	if (decoder->driver) {
		driver_advance(decoder->driver, drained);
		drained = jobs_oldest_unwritten(decoder->driver->jobs, drained);
	}
	decoder->watermark = MAX(decoder->watermark, calls_oldest_unwritten(decoder, drained));
	trace_writer_advance(decoder->writer, decoder->watermark);
}
