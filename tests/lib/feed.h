/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Drives the decoder with made-up events, as a source would. The test itself is the target. */
#ifndef GPUTRACE_TESTS_FEED_H
#define GPUTRACE_TESTS_FEED_H

#include "capture/decoder.h"

#define FED_KERNELS 50
#define FED_SLOTS   64

struct feed {
	struct source source;
	struct decoder *decoder;
	struct trace_writer *writer;
	struct worker *worker;
	u64 time;
	u32 tgid;		  /* whose the next events are */
	u64 kernels[FED_KERNELS]; /* kernel objects */
	char *names[FED_KERNELS];
	struct hsa_queue queue;
	_Alignas(64) struct aql_packet ring[FED_SLOTS];
};

/* Called once the worker has been forked, since a writer has a thread. */
typedef struct trace_writer *trace_maker(const char *path);

/* Starts out.bin with a process, its queue, and the kernels of build/tests/workloads/@code. */
struct feed *feed_start(const char *code, bool sees_returns);
/* The same for any writer, and with the resident mode, level and memory in @options. */
struct feed *feed_open(const char *code, trace_maker *make_trace, struct decoder_options options);
void feed_finish(struct feed *feed);

/* Makes another process the current one. With our uid it has our memory, and otherwise none. */
void feed_process(struct feed *feed, u32 tgid, u32 uid);
/* These give the current process the first one's kernels and queue. */
void feed_code(struct feed *feed, const char *code);
void feed_queue(struct feed *feed);

/* Fills in the header of @event, one microsecond after the last, and feeds it. */
void feed_event(struct feed *feed, void *event, enum event_kind kind, u32 detail, u32 tid);
void feed_packet(struct feed *feed, u32 tid, u64 index, u32 detail, struct aql_packet packet);
/* One round of sampling, with no events. */
void feed_sample(struct feed *feed);

/* A call with these first arguments. If @result is not 0, it succeeds and stores that. */
void feed_call(struct feed *feed, u32 tid, enum api api, u64 first, u64 second, u64 result);

struct aql_packet fed_dispatch(const struct feed *feed, u32 kernel);

#endif
