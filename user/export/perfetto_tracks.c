// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "export/perfetto_proto.h"
#include "export/perfetto_tracks.h"
#include "util/table.h"

/* Beyond this many, all are forgotten, and described again when they are next used. */
#define TRACKS_MAX 32768
#define LANES_MAX  16

/* The other kinds of track are those of places. */
#define TRACK_PROCESS PLACE_KINDS
#define TRACK_KINDS   (TRACK_PROCESS + 1)

struct track {
	struct table_key key;
	u32 lanes_opened;
	/* Siblings with one name, which the viewer draws as one track */
	struct lane {
		u64 uuid;
		u64 free_at;
	} lanes[];
};

struct tracks {
	struct outfile *output;
	GHashTable *known;
	struct track *recent[TRACK_KINDS];
	u64 trace;
	u64 last_uuid;
};

struct tracks *tracks_new(struct outfile *output)
{
	struct tracks *tracks = g_new0(struct tracks, 1);

	tracks->output = output;
	tracks->known = table_new(g_free);
	return tracks;
}

void tracks_free(struct tracks *tracks)
{
	g_hash_table_destroy(tracks->known);
	g_free(tracks);
}

static void forget_all(struct tracks *tracks)
{
	g_hash_table_remove_all(tracks->known);
	memset(tracks->recent, 0, sizeof(tracks->recent));
}

void tracks_next_trace(struct tracks *tracks)
{
	forget_all(tracks);
	tracks->trace++;
}

static u64 scope_of(u32 kind, u32 pid, enum timing timing)
{
	return (u64)(kind * TIMINGS + timing) << 32 | pid;
}

static inline struct track *find(struct tracks *tracks, u64 scope, u64 id)
{
	struct track **recent = &tracks->recent[(scope >> 32) / TIMINGS];

	if (!*recent || (*recent)->key.id != id || (*recent)->key.scope != scope)
		*recent = table_find(tracks->known, id, scope);
	return *recent;
}

static struct track *add(struct tracks *tracks, u64 scope, u64 id, size_t lanes)
{
	/* It may replace one. */
	memset(tracks->recent, 0, sizeof(tracks->recent));
	return table_add(tracks->known, id, scope,
			 sizeof(struct track) + lanes * sizeof(struct lane));
}

/* Every entry point starts here, so that no track vanishes while it is in use. */
static void limit(struct tracks *tracks)
{
	if (g_hash_table_size(tracks->known) >= TRACKS_MAX)
		forget_all(tracks);
}

/* A second uuid for a process or thread would mean that its number had been reused. */
static u64 stable_uuid(const struct tracks *tracks, u32 pid, u32 tid)
{
	return (tracks->trace << 46) + ((u64)pid << 23) + tid;
}

static struct pf_packet begin_descriptor(struct tracks *tracks, u64 uuid)
{
	struct pf_packet packet = pf_begin(tracks->output);

	pf_begin_message(&packet, PF_PACKET_TRACK_DESCRIPTOR);
	packet.at = pb_varint(packet.at, PF_TRACK_UUID, uuid);
	return packet;
}

static void describe_process(struct tracks *tracks, u32 pid, const char *name)
{
	struct pf_packet packet = begin_descriptor(tracks, stable_uuid(tracks, pid, 0));
	u8 *process = pb_begin(packet.at, PF_TRACK_PROCESS);
	u8 *at = pb_varint(process, PF_PROCESS_PID, pid);

	if (name && *name)
		at = pb_string(at, PF_PROCESS_NAME, name);
	packet.at = pb_end(process, at);
	pf_end(tracks->output, &packet);
	add(tracks, scope_of(TRACK_PROCESS, pid, 0), 0, 0);
}

/* 0, which is no parent, if the process is unknown. */
static u64 process_uuid(struct tracks *tracks, u32 pid)
{
	if (!pid)
		return 0;
	if (!find(tracks, scope_of(TRACK_PROCESS, pid, 0), 0))
		describe_process(tracks, pid, NULL);
	return stable_uuid(tracks, pid, 0);
}

static void describe_thread(struct tracks *tracks, u32 pid, u32 tid, const char *name)
{
	struct pf_packet packet;
	u8 *thread, *at;

	process_uuid(tracks, pid);
	packet = begin_descriptor(tracks, stable_uuid(tracks, pid, tid));
	thread = pb_begin(packet.at, PF_TRACK_THREAD);
	at = pb_varint(pb_varint(thread, PF_THREAD_PID, pid), PF_THREAD_TID, tid);
	if (name && *name)
		at = pb_string(at, PF_THREAD_NAME, name);
	packet.at = pb_end(thread, at);
	pf_end(tracks->output, &packet);
	add(tracks, scope_of(PLACE_THREAD, pid, 0), tid, 0);
}

static void name_process(struct tracks *tracks, u32 pid, const char *name)
{
	limit(tracks);
	if (pid)
		describe_process(tracks, pid, name);
}

static void name_thread(struct tracks *tracks, u32 pid, u32 tid, const char *name)
{
	limit(tracks);
	if (pid && tid)
		describe_thread(tracks, pid, tid, name);
}

void tracks_learn_names(struct tracks *tracks, const struct event *event)
{
	if (event->type == EVENT_PROCESS)
		name_process(tracks, event->pid, event->record->process.name);
	else if (event->type == EVENT_THREAD)
		name_thread(tracks, event->pid, event->tid, event->record->thread.name);
	else if (event->type == EVENT_INTERRUPT && !event->record->alarm.process)
		name_process(tracks, event->pid, event->record->alarm.name);
}

u64 track_of_thread(struct tracks *tracks, u32 pid, u32 tid)
{
	if (!pid || !tid)
		return 0;
	if (!find(tracks, scope_of(PLACE_THREAD, pid, 0), tid))
		name_thread(tracks, pid, tid, NULL);
	return stable_uuid(tracks, pid, tid);
}

static u64 describe(struct tracks *tracks, u64 parent, const struct place *place)
{
	struct pf_packet packet = begin_descriptor(tracks, ++tracks->last_uuid);
	g_autofree char *name = place_name(place);

	packet.at = pb_string(packet.at, PF_TRACK_NAME, name);
	if (parent)
		packet.at = pb_varint(packet.at, PF_TRACK_PARENT_UUID, parent);
	if (place->kind == PLACE_USAGE || place->kind == PLACE_MIGRATED) {
		u8 *counter = pb_begin(packet.at, PF_TRACK_COUNTER);

		packet.at = pb_end(counter, pb_varint(counter, PF_COUNTER_UNIT, PF_UNIT_BYTES));
	}
	pf_end(tracks->output, &packet);
	return tracks->last_uuid;
}

/* A track of a process that needs only one lane */
static u64 plain_track(struct tracks *tracks, const struct place *place)
{
	u64 scope = scope_of(place->kind, place->pid, 0);
	struct track *track = find(tracks, scope, place->id);

	if (!track) {
		track = add(tracks, scope, place->id, 1);
		track->lanes[0].uuid = describe(tracks, process_uuid(tracks, place->pid), place);
	}
	return track->lanes[0].uuid;
}

u64 track_of_counter(struct tracks *tracks, const struct place *place)
{
	limit(tracks);
	return plain_track(tracks, place);
}

/* If all are busy, it makes way for a new one, whose uuid is 0 until it is described. */
static struct lane *take_lane(struct track *track, u64 start, u64 end)
{
	struct lane *lane = track->lanes, *last = lane + MIN(track->lanes_opened, LANES_MAX);

	while (lane < last && lane->free_at > start)
		lane++;
	if (lane == last) {
		lane = &track->lanes[track->lanes_opened++ % LANES_MAX];
		lane->uuid = 0;
	}
	lane->free_at = end;
	return lane;
}

static u64 describe_lane(struct tracks *tracks, const struct place *place)
{
	struct place gpu = place_of_gpu(place->pid, place->gpu);

	return describe(tracks,
			place_is_on_gpu(place) ? plain_track(tracks, &gpu) :
						 process_uuid(tracks, place->pid),
			place);
}

u64 track_of_caption(struct tracks *tracks, struct caption *caption)
{
	const struct place *place = &caption->place;
	u64 scope = scope_of(place->kind, place->pid, place->timing);
	bool is_work = place->kind == PLACE_QUEUE || place->kind == PLACE_CHANNEL;
	struct track *track;
	struct lane *lane;

	if (place->kind == PLACE_THREAD)
		return track_of_thread(tracks, place->pid, place->id);
	limit(tracks);
	if (place->kind == PLACE_GPU || place->kind == PLACE_GAPS)
		return plain_track(tracks, place);

	track = find(tracks, scope, place->id) ?: add(tracks, scope, place->id, LANES_MAX);
	if (is_work && place->timing == TIMING_UNKNOWN) {
		caption->start = MAX(caption->start, track->lanes[0].free_at);
		caption->end = caption->start + 1;
	}
	/* A track of the driver's that has instants has nothing else, so one lane is enough. */
	if (place->kind == PLACE_DRIVER && caption->is_instant)
		lane = take_lane(track, 0, 0);
	else
		lane = take_lane(track, caption->start, caption->end);
	if (!lane->uuid)
		lane->uuid = describe_lane(tracks, place);
	return lane->uuid;
}
