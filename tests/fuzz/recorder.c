// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <fcntl.h>

#include "capture/resident.h"
#include "diagnose/casebook.h"
#include "fuzz/recorder.h"
#include "trace/codec.h"
#include "util/clock.h"

typeof(clock_gettime) __wrap_clock_gettime, __real_clock_gettime;
typeof(trace_writer_add) __wrap_trace_writer_add;

u64 recorder_time;
static struct casebook *casebook;

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
	if (clock != CLOCK_BOOTTIME)
		return __real_clock_gettime(clock, now);
	*now = (struct timespec){ recorder_time / NSEC_PER_SEC, recorder_time % NSEC_PER_SEC };
	return 0;
}

/* On this thread, so that an input's coverage is its own. */
void __wrap_trace_writer_add(struct trace_writer *writer, const struct record *record)
{
	g_autofree u8 *bytes = g_malloc(record_size_bound(record));

	codec_encode_alone(record, bytes);
	casebook_add(casebook, record);
}

/* One serves every input, since it takes a thread and megabytes. */
static struct trace_writer *the_writer(void)
{
	static struct trace_writer *writer;

	if (!writer)
		g_assert_false(trace_writer_open(open("/dev/null", O_WRONLY), &writer));
	return writer;
}

static void inspect(struct source *source, struct process *process, u32 detail)
{
}

static void forget(struct source *source, struct process *process)
{
}

static void set_plain(struct source *source, u64 epoch, u64 kernel_object, bool plain)
{
}

static void set_ring(struct source *source, u64 epoch, u32 slot, const struct ring_place *place)
{
}

static void add_gpus(struct decoder *decoder)
{
	struct topology *topology = &decoder->topology;

	topology->count = 2;
	for (u32 i = 0; i < topology->count; i++)
		topology->gpus[i] =
			(struct gpu){ .id = FIRST_GPU + i, .node = 1 + i, .vendor = 1 + i };
	topology_write(topology, decoder->writer, recorder_time);
}

struct process *recorder_start(struct source given, struct decoder_options options)
{
	static struct source source;
	struct decoder *decoder;

	source = (struct source){ inspect,    given.forget ?: forget, set_plain, set_ring, true,
				  given.flush };
	recorder_time = START_NS;
	casebook = casebook_new();
	options.backend = "agent";
	decoder = decoder_new(&source, the_writer(), &options);
	add_gpus(decoder);
	return resident_introduce(decoder, RECORDED_PID, 0, 0);
}

void recorder_finish(struct process *process, u32 status)
{
	struct decoder *decoder = process->decoder;

	decoder_feed(decoder, &(struct event){ recorder_time, .tgid = RECORDED_PID,
					       .kind = EVENT_EXIT, .detail = status });
	decoder_stop(decoder);
	decoder_finish(decoder);
	decoder_free(decoder);
	for (u32 i = 0; i < casebook_count(casebook); i++) {
		struct incident *incident = casebook_diagnose(casebook, i);

		if (incident)
			incident_free(incident);
	}
	casebook_free(casebook);
}
