// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <fcntl.h>
#include <unistd.h>

#include "capture/process.h"
#include "lib/feed.h"
#include "lib/traces.h"
#include "symbols/code_object.h"
#include "util/clock.h"

#define LOAD_ADDRESS 0x7e0000000000ULL
#define DOORBELL     0x7d0000000000ULL
#define FRAME	     0x7c0000000000ULL

static void inspect(struct source *source, struct process *process, u32 detail)
{
	if (process->user.uid == getuid() && process_open(process))
		g_error("cannot read our own memory");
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

void feed_event(struct feed *feed, void *event, enum event_kind kind, u32 detail, u32 tid)
{
	feed->time += NSEC_PER_USEC;
	*(struct event *)event = (struct event){
		.time = feed->time, .tid = tid, .tgid = feed->tgid, .kind = kind, .detail = detail
	};
	decoder_feed(feed->decoder, event);
}

/* By way of nm, which shares nothing with our parser. */
void feed_code(struct feed *feed, const char *code)
{
	char *path = g_strdup_printf("%s/tests/workloads/%s", g_getenv("BUILD"), code);
	char **lines =
		g_strsplit(run("nm -D '%s' | sed -n 's/ . \\(.*\\)\\.kd$/ \\1/p' | head -n %d",
			       path, FED_KERNELS)
				   .out,
			   "\n", -1);
	struct code_event loaded = { .executable = 1, .load_delta = LOAD_ADDRESS };

	for (int i = 0; lines[i] && *lines[i]; i++) {
		feed->kernels[i] = LOAD_ADDRESS + g_ascii_strtoull(lines[i], &feed->names[i], 16);
		feed->names[i]++;
	}
	g_snprintf(loaded.uri, sizeof(loaded.uri), "file://%s",
		   g_uri_escape_string(path, "/", false));
	feed_event(feed, &loaded, EVENT_CODE, 0, 1);
}

void feed_process(struct feed *feed, u32 tgid, u32 uid)
{
	struct process_event process = {
		.pid = getpid(), .uid = uid, .gid = getgid(), .name = "fed"
	};

	feed->tgid = tgid;
	feed_event(feed, &process, EVENT_PROCESS, PROCESS_EXECED, 1);
}

void feed_queue(struct feed *feed)
{
	struct queue_event found = { .address = (u64)&feed->queue, .queue = feed->queue };

	feed_event(feed, &found, EVENT_QUEUE, 0, 1);
}

static struct feed *open_with(struct feed *feed, const char *code, struct decoder_options options)
{
	options.backend = "test";
	options.worker = feed->worker;
	feed->decoder = decoder_new(&feed->source, feed->writer, &options);
	feed->time = now_ns();
	feed->queue = (struct hsa_queue){ .ring = (u64)feed->ring,
					  .doorbell = DOORBELL,
					  .slots = FED_SLOTS };
	feed_process(feed, getpid(), getuid());
	feed_code(feed, code);
	feed_queue(feed);
	return feed;
}

static struct feed *feed_new(bool sees_returns)
{
	struct feed *feed = aligned_alloc(_Alignof(struct feed), sizeof(*feed));

	*feed = (struct feed){ .source = { inspect, forget, set_plain, set_ring, sees_returns,
					   NULL } };
	if (worker_start(&feed->worker))
		g_error("cannot start the worker");
	return feed;
}

struct feed *feed_start(const char *code, bool sees_returns)
{
	struct feed *feed = feed_new(sees_returns);

	feed->writer = create_trace("out.bin");
	return open_with(feed, code, (struct decoder_options){ 0 });
}

struct feed *feed_open(const char *code, trace_maker *make_trace, struct decoder_options options)
{
	struct feed *feed = feed_new(true);

	feed->writer = make_trace("out.bin");
	return open_with(feed, code, options);
}

void feed_finish(struct feed *feed)
{
	decoder_finish(feed->decoder);
	finish_trace(feed->writer, MAX(feed->time, now_ns()));
	decoder_free(feed->decoder);
	worker_stop(feed->worker);
}

void feed_packet(struct feed *feed, u32 tid, u64 index, u32 detail, struct aql_packet packet)
{
	struct packet_event seen = { .doorbell = DOORBELL, .index = index, .packet = packet };

	feed_event(feed, &seen, EVENT_PACKET, detail, tid);
}

void feed_call(struct feed *feed, u32 tid, enum api api, u64 first, u64 second, u64 result)
{
	struct call_event call = { .frame = FRAME, .arguments = { first, second, FRAME, FRAME } };
	u64 storage[sizeof(struct peek_event) / sizeof(u64) + 1];
	struct peek_event *stored = (void *)storage;

	feed_event(feed, &call, EVENT_CALL, api, tid);
	if (!result)
		return;
	stored->address = FRAME;
	memcpy(stored->bytes, &result, sizeof(result));
	feed_event(feed, stored, EVENT_PEEK, sizeof(result), tid);
	feed_event(feed, &(struct return_event){ .frame = FRAME }, EVENT_RETURN, 0, tid);
}

void feed_sample(struct feed *feed)
{
	decoder_sample(feed->decoder);
	feed->time = MAX(feed->time, now_ns());
	decoder_advance(feed->decoder, feed->time);
}

struct aql_packet fed_dispatch(const struct feed *feed, u32 kernel)
{
	return (struct aql_packet){ .type = AQL_DISPATCH,
				    .control = AQL_BARRIER_BIT,
				    .vendor_format = 1,
				    .workgroup = { 64, 1, 1 },
				    .grid = { 64 * (kernel + 1), 1, 1 },
				    .kernel_object = feed->kernels[kernel] };
}
