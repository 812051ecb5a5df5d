// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Compares a trace of the workload with its known answer. */
#include "doctor/checks.h"
#include "doctor/workload.h"
#include "trace/reader.h"

#define CURE_REPORT "report this, with the output of gputrace doctor --self-test -v"

struct tally {
	bool intact;
	u64 lost;
	u32 processes;
	u32 queue;
	u32 barriers;
	u32 other_packets;
	u64 buffer;
	u32 stack;
	bool has_stack;
	u32 frees;
	u32 copies;
};

static void count_record(struct tally *tally, const struct record *record)
{
	switch (record->type) {
	case RECORD_LOST:
		tally->lost += record->lost.count;
		break;
	case RECORD_PROCESS:
		tally->processes++;
		break;
	case RECORD_QUEUE:
		if (record->queue.slots == WORKLOAD_SLOTS)
			tally->queue = record->queue.queue;
		break;
	case RECORD_PACKET:
		if (record->packet.queue != tally->queue)
			break;
		/* One that was only found in the ring afterwards says nothing for the probe. */
		if (record->packet.kind == PACKET_BARRIER_AND && record->packet.flags & PACKET_RUNG)
			tally->barriers++;
		else
			tally->other_packets++;
		break;
	case RECORD_ALLOC:
		if (record->buffer.bytes != WORKLOAD_BYTES)
			break;
		tally->buffer = record->buffer.address;
		tally->stack = record->buffer.stack;
		break;
	case RECORD_STACK:
		tally->has_stack |=
			record->stack.stack == tally->stack && record->stack.frames.size;
		break;
	case RECORD_FREE:
		tally->frees += record->buffer.address == tally->buffer;
		break;
	case RECORD_TRANSFER:
		tally->copies += record->transfer.kind == TRANSFER_COPY &&
				 record->transfer.bytes == WORKLOAD_BYTES &&
				 (!tally->buffer || record->transfer.dst == tally->buffer);
		break;
	default:
		break;
	}
}

static void count_trace(struct tally *tally, int trace)
{
	struct trace_version version;
	struct trace_reader *reader;
	struct record record;
	int item;

	if (trace_reader_open(trace, &version, &reader))
		return;
	while ((item = trace_reader_next(reader, &record)) > 0)
		if (item == TRACE_RECORD)
			count_record(tally, &record);
	tally->intact = !item && trace_is_intact(trace_reader_condition(reader));
	trace_reader_close(reader);
}

/* Returns false. */
static bool miss(struct report *report, const char *what, const char *cure)
{
	check_cure(report_add(report, "captured", CHECK_FAILED, "%s", what), "%s", cure);
	return false;
}

static bool has_packets(struct report *report, const struct tally *tally)
{
	g_autofree char *counts = NULL;

	if (!tally->queue)
		return miss(
			report, "its queue is missing",
			"unset HSA_TOOLS_LIB and LD_PRELOAD, since a tool may replace queues; or else " CURE_REPORT);
	if (tally->barriers == WORKLOAD_BARRIERS && !tally->other_packets)
		return true;
	counts = g_strdup_printf("%u barrier packets of %u, and %u other packets; %llu events lost",
				 tally->barriers, WORKLOAD_BARRIERS, tally->other_packets,
				 tally->lost);
	return miss(report, counts, CURE_REPORT);
}

static bool has_buffer(struct report *report, const struct tally *tally)
{
	bool whole = true;

	if (!tally->buffer)
		return miss(report, "its allocation is missing",
			    "cure any warning about return probes above; or else " CURE_REPORT);
	if (!tally->has_stack)
		whole = miss(report, "the allocation's stack is missing",
			     "install gputrace where the user can read it; or else " CURE_REPORT);
	if (tally->frees != 1)
		whole = miss(report, tally->frees ? "its free is repeated" : "its free is missing",
			     CURE_REPORT);
	return whole;
}

void check_workload_trace(struct report *report, int trace)
{
	struct tally tally = { 0 };
	bool whole;

	count_trace(&tally, trace);
	if (!tally.intact) {
		miss(report, "the trace is damaged or incomplete",
		     "check ulimit -f and free memory; or else " CURE_REPORT);
		return;
	}
	if (!tally.processes) {
		miss(report, "its process is missing", CURE_REPORT);
		return;
	}
	whole = has_packets(report, &tally);
	whole &= has_buffer(report, &tally);
	if (tally.copies != 1)
		miss(report, tally.copies ? "its copy is repeated" : "its copy is missing",
		     CURE_REPORT);
	else if (whole)
		report_add(
			report, "captured", CHECK_OK,
			"its queue, %u barrier packets, an allocation with its stack and free, and a copy",
			tally.barriers);
}
