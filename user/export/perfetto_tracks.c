// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "export/perfetto_event.h"
#include "export/perfetto_tracks.h"

static struct pf_packet begin_descriptor(struct outfile *output, struct track_id id)
{
	struct pf_packet packet = pf_begin(output);

	pf_begin_message(&packet, PF_PACKET_TRACK_DESCRIPTOR);
	packet.at = pb_varint(packet.at, PF_TRACK_UUID, uuid_of(id));
	return packet;
}

static void describe_process(struct outfile *output, u32 pid, u32 order, const char *name)
{
	struct pf_packet packet = begin_descriptor(output, (struct track_id){ .pid = pid });
	u8 *process = pb_begin(packet.at, PF_TRACK_PROCESS);
	u8 *at = pb_varint(pb_varint(process, PF_PROCESS_PID, pid), PF_PROCESS_SORT_INDEX, order);

	packet.at = pb_end(process, name ? pb_string(at, PF_PROCESS_NAME, name) : at);
	pf_end(output, &packet);
}

static void describe_thread(struct outfile *output, struct track_id id, const char *name)
{
	struct pf_packet packet = begin_descriptor(output, id);
	u8 *thread = pb_begin(packet.at, PF_TRACK_THREAD);
	u8 *at = pb_varint(pb_varint(thread, PF_THREAD_PID, id.pid), PF_THREAD_TID, id.tid);

	packet.at = pb_end(thread, name ? pb_string(at, PF_THREAD_NAME, name) : at);
	pf_end(output, &packet);
}

static struct pf_packet begin_named(struct outfile *output, struct track_id id, u32 parent,
				    const char *name)
{
	u64 parent_uuid = uuid_of((struct track_id){ .pid = id.pid, .lane = parent });
	struct pf_packet packet = begin_descriptor(output, id);

	packet.at = pb_string(packet.at, PF_TRACK_NAME, name);
	if (parent_uuid)
		packet.at = pb_varint(packet.at, PF_TRACK_PARENT_UUID, parent_uuid);
	return packet;
}

static void describe_lane(struct outfile *output, struct track_id id, u32 parent, const char *name)
{
	struct pf_packet packet = begin_named(output, id, parent, name);

	pf_end(output, &packet);
}

static void describe_counter(struct outfile *output, struct track_id id, const char *name)
{
	struct pf_packet packet = begin_named(output, id, 0, name);
	u8 *counter = pb_begin(packet.at, PF_TRACK_COUNTER);

	packet.at = pb_end(counter, pb_varint(counter, PF_COUNTER_UNIT, PF_UNIT_BYTES));
	pf_end(output, &packet);
}

static void write_notice(struct outfile *output, struct track_id id, u64 time, const char *title)
{
	struct pf_packet packet = begin_event(output, PF_INSTANT, uuid_of(id), time);

	packet.at = pb_string(packet.at, PF_EVENT_CATEGORY, CATEGORY_NOTICE);
	packet.at = pb_string(packet.at, PF_EVENT_NAME, title);
	pf_end(output, &packet);
}

const struct track_writer perfetto_track_writer = {
	.process = describe_process,
	.thread = describe_thread,
	.lane = describe_lane,
	.counter = describe_counter,
	.notice = write_notice,
};
