/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The part of Perfetto's trace_packet.proto that gputrace writes. */
#ifndef GPUTRACE_EXPORT_PERFETTO_PROTO_H
#define GPUTRACE_EXPORT_PERFETTO_PROTO_H

#include "export/outfile.h"
#include "export/protobuf.h"

enum {
	PF_TRACE_PACKET = 1,

	PF_PACKET_TIMESTAMP = 8,
	PF_PACKET_SEQUENCE_ID = 10,
	PF_PACKET_TRACK_EVENT = 11,
	PF_PACKET_INTERNED_DATA = 12,
	PF_PACKET_SEQUENCE_FLAGS = 13,
	PF_PACKET_TRACK_DESCRIPTOR = 60,
	PF_PACKET_FIRST_ON_SEQUENCE = 87,

	PF_TRACK_UUID = 1,
	PF_TRACK_NAME = 2,
	PF_TRACK_PROCESS = 3,
	PF_TRACK_THREAD = 4,
	PF_TRACK_PARENT_UUID = 5,
	PF_TRACK_COUNTER = 8,
	PF_PROCESS_PID = 1,
	PF_PROCESS_SORT_INDEX = 3,
	PF_PROCESS_NAME = 6,
	PF_THREAD_PID = 1,
	PF_THREAD_TID = 2,
	PF_THREAD_NAME = 5,
	PF_COUNTER_UNIT = 3,

	PF_EVENT_CATEGORY_IID = 3,
	PF_EVENT_ANNOTATION = 4,
	PF_EVENT_TYPE = 9,
	PF_EVENT_NAME_IID = 10,
	PF_EVENT_TRACK_UUID = 11,
	PF_EVENT_CATEGORY = 22,
	PF_EVENT_NAME = 23,
	PF_EVENT_COUNTER_VALUE = 30,
	PF_EVENT_FLOW_ID = 47,
	PF_EVENT_TERMINATING_FLOW_ID = 48,

	PF_ANNOTATION_NAME_IID = 1,
	PF_ANNOTATION_UINT = 3,
	PF_ANNOTATION_STRING = 6,
	PF_ANNOTATION_STRING_IID = 17,

	PF_INTERNED_CATEGORY = 1,
	PF_INTERNED_EVENT_NAME = 2,
	PF_INTERNED_ANNOTATION_NAME = 3,
	PF_INTERNED_ANNOTATION_STRING = 29,
	PF_INTERNED_IID = 1,
	PF_INTERNED_TEXT = 2,
};

enum pf_event_type {
	PF_SLICE_BEGIN = 1,
	PF_SLICE_END = 2,
	PF_INSTANT = 3,
	PF_COUNTER = 4,
};

#define PF_UNIT_BYTES	 3
#define PF_STATE_CLEARED 1
#define PF_NEEDS_STATE	 2

/* A packet that is being written, and the one message in it */
struct pf_packet {
	u8 *packet;
	u8 *message;
	u8 *at;
};

static __always_inline struct pf_packet pf_begin(struct outfile *output)
{
	u8 *packet = pb_begin(outfile_reserve(output), PF_TRACE_PACKET);

	return (struct pf_packet){ packet, NULL, pb_varint(packet, PF_PACKET_SEQUENCE_ID, 1) };
}

static __always_inline void pf_begin_message(struct pf_packet *packet, u32 field)
{
	packet->message = packet->at = pb_begin(packet->at, field);
}

static __always_inline void pf_end(struct outfile *output, const struct pf_packet *packet)
{
	output->end = pb_end(packet->packet, pb_end(packet->message, packet->at));
}

#endif
