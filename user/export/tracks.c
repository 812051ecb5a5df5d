// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "export/roster.h"
#include "export/tracks.h"
#include "util/table.h"
#include "util/units.h"

/* Beyond this many, all are forgotten, and described again when they are next used. */
#define LANES_HELD_MAX 65536
/* Of one track. Beyond this many, the oldest is left for a new one. */
#define LANES_MAX 256

/* Siblings with one name, which Perfetto draws as one track */
struct lane {
	u32 number; /* 0 until it is described */
	u64 free_at;
};

struct track {
	struct table_key key;
	u32 pid;
	u32 tid;
	u32 lanes_opened;
	struct lane *lanes;
};

struct tracks {
	struct outfile *output;
	const struct track_writer *writer;
	const struct origin *origin;
	struct roster *roster;
	GHashTable *known;
	struct track *recent[PLACE_KINDS];
	u32 lanes_held;
	u64 last_flow;
	u64 earliest; /* of all that was drawn */
};

static void free_track(void *track)
{
	g_free(((struct track *)track)->lanes);
	g_free(track);
}

struct tracks *tracks_new(struct outfile *output, const struct track_writer *writer)
{
	struct tracks *tracks = g_new0(struct tracks, 1);

	tracks->output = output;
	tracks->writer = writer;
	tracks->roster = roster_new(output, writer);
	tracks->known = table_new(free_track);
	tracks->earliest = G_MAXUINT64;
	return tracks;
}

static void forget_all(struct tracks *tracks)
{
	g_hash_table_remove_all(tracks->known);
	memset(tracks->recent, 0, sizeof(tracks->recent));
	tracks->lanes_held = 0;
}

/* Every entry point starts here, so that no track vanishes while it is in use. */
static void limit(struct tracks *tracks)
{
	if (tracks->lanes_held >= LANES_HELD_MAX)
		forget_all(tracks);
}

void tracks_next_trace(struct tracks *tracks, const struct origin *origin)
{
	forget_all(tracks);
	tracks->origin = origin;
	roster_next_trace(tracks->roster, origin);
}

static inline struct track *find(struct tracks *tracks, const struct place *place)
{
	struct track **recent = &tracks->recent[place->kind];

	if (!*recent || (*recent)->key.id != place->id ||
	    (*recent)->key.scope != place_scope(place, place->timing))
		*recent = table_find(tracks->known, place->id, place_scope(place, place->timing));
	return *recent;
}

static struct track *add(struct tracks *tracks, const struct place *place)
{
	struct track *track = table_add(tracks->known, place->id, place_scope(place, place->timing),
					sizeof(*track));

	track->pid = roster_process(tracks->roster, place->pid);
	return track;
}

static struct track *name_thread(struct tracks *tracks, const struct place *place, const char *name)
{
	struct track *track = find(tracks, place) ?: add(tracks, place);

	track->tid = roster_thread(tracks->roster, place->pid, place->id, name).tid;
	tracks->lanes_held++;
	return track;
}

static inline struct track_id track_of_thread(struct tracks *tracks, u32 pid, u32 tid)
{
	const struct place place = { .kind = PLACE_THREAD, .pid = pid, .id = tid };
	const struct track *track = find(tracks, &place) ?: name_thread(tracks, &place, NULL);

	return (struct track_id){ .pid = track->pid, .tid = track->tid };
}

void tracks_learn(struct tracks *tracks, const struct event *event)
{
	limit(tracks);
	roster_learn(tracks->roster, event);
	if (event->type == EVENT_THREAD && event->pid && event->tid)
		name_thread(tracks,
			    &(struct place){
				    .kind = PLACE_THREAD, .pid = event->pid, .id = event->tid },
			    event->record->thread.name);
}

bool tracks_find_submission(struct tracks *tracks, const struct event *event, u64 start,
			    struct submission *submission)
{
	if (event->type > EVENT_FILL || !event->work.interval.submit || !event->pid || !event->tid)
		return false;
	limit(tracks);
	submission->thread = track_of_thread(tracks, event->pid, event->tid);
	/* An arrow that points back in time is dropped. */
	submission->time = MIN(event->work.interval.submit, start);
	submission->flow = ++tracks->last_flow;
	return true;
}

char *track_name(const struct tracks *tracks, const struct place *place)
{
	return roster_name_place(tracks->roster, place);
}

static struct lane *open_lane(struct tracks *tracks, struct track *track)
{
	struct lane *lane;

	if (track->lanes_opened < LANES_MAX) {
		track->lanes = g_renew(struct lane, track->lanes, track->lanes_opened + 1);
		tracks->lanes_held++;
	}
	lane = &track->lanes[track->lanes_opened++ % LANES_MAX];
	lane->number = 0;
	return lane;
}

static inline struct lane *take_lane(struct tracks *tracks, struct track *track, u64 start, u64 end)
{
	u32 i = 0, count = MIN(track->lanes_opened, LANES_MAX);
	struct lane *lane;

	while (i < count && track->lanes[i].free_at > start)
		i++;
	lane = i < count ? &track->lanes[i] : open_lane(tracks, track);
	lane->free_at = end;
	return lane;
}

static u32 describe(struct tracks *tracks, const struct track *track, u32 parent,
		    const struct place *place)
{
	struct track_id id = { .pid = track->pid, .lane = roster_new_lane(tracks->roster) };
	g_autofree char *name = track_name(tracks, place);

	if (place->kind != PLACE_USAGE && place->kind != PLACE_MIGRATED)
		tracks->writer->lane(tracks->output, id, parent, name);
	else if (tracks->writer->counter)
		tracks->writer->counter(tracks->output, id, name);
	return id.lane;
}

/* One that needs only one lane, and is directly under its process */
static struct track_id plain_track(struct tracks *tracks, const struct place *place)
{
	struct track *track = find(tracks, place) ?: add(tracks, place);
	struct lane *lane = take_lane(tracks, track, 0, 0);

	if (!lane->number)
		lane->number = describe(tracks, track, 0, place);
	return (struct track_id){ .pid = track->pid, .lane = lane->number };
}

struct track_id track_of_counter(struct tracks *tracks, const struct place *place)
{
	limit(tracks);
	return plain_track(tracks, place);
}

static u32 parent_of(struct tracks *tracks, const struct place *place)
{
	struct place gpu = place_of_gpu(place->pid, place->gpu);

	return place_is_on_gpu(place) ? plain_track(tracks, &gpu).lane : 0;
}

struct track_id track_of_caption(struct tracks *tracks, struct caption *caption)
{
	const struct place *place = &caption->place;
	bool is_work = place->kind == PLACE_QUEUE || place->kind == PLACE_CHANNEL;
	struct track *track;
	struct lane *lane;

	limit(tracks);
	tracks->earliest = MIN(tracks->earliest, caption->start);
	if (place->kind == PLACE_THREAD)
		return track_of_thread(tracks, place->pid, place->id);
	if (place->kind == PLACE_GPU || place->kind == PLACE_GAPS)
		return plain_track(tracks, place);

	track = find(tracks, place) ?: add(tracks, place);
	if (is_work && place->timing == TIMING_UNKNOWN && track->lanes_opened) {
		caption->start = MAX(caption->start, track->lanes[0].free_at);
		caption->end = caption->start + 1;
	}
	/* A track of the driver's that has instants has nothing else, so one lane is enough. */
	if (place->kind == PLACE_DRIVER && caption->is_instant)
		lane = take_lane(tracks, track, 0, 0);
	else
		lane = take_lane(tracks, track, caption->start, caption->end);
	if (!lane->number)
		lane->number = describe(tracks, track, parent_of(tracks, place), place);
	return (struct track_id){ .pid = track->pid, .lane = lane->number };
}

/* It is the name of a group, which is all that shows while groups are collapsed. */
static void write_notice(struct tracks *tracks, const char *heading, const char *subject, u64 time,
			 const char *title)
{
	const struct track_writer *writer = tracks->writer;
	u32 group = roster_new_lane(tracks->roster);
	struct track_id id = { .lane = roster_new_lane(tracks->roster) };

	if (writer->needs_processes) {
		id.pid = MADE_UP_IDS + group;
		writer->process(tracks->output, id.pid, 0, heading);
		writer->lane(tracks->output, id, 0, subject);
	} else {
		writer->lane(tracks->output, (struct track_id){ .lane = group }, 0, heading);
		writer->lane(tracks->output, id, group, subject);
	}
	writer->notice(tracks->output, id, time, title);
}

static void tell_of_clocks(struct tracks *tracks)
{
	u64 uncertainty = tracks->origin->uncertainty_ns;
	g_autofree char *heading = NULL;

	if (tracks->origin->hosts <= 1 && !uncertainty)
		return;
	if (uncertainty == G_MAXUINT64)
		heading = g_strdup("Clock error between hosts: unknown");
	else if (uncertainty)
		heading = g_strconcat("Clock error between hosts: up to ",
				      time_in_words(uncertainty).text, NULL);
	else
		heading = g_strdup("Clock error between hosts: none");
	write_notice(tracks, heading, "Clocks", tracks->earliest,
		     "Times on different hosts or boots are aligned by their wall clocks");
}

static void tell_of_first_fault(struct tracks *tracks)
{
	u64 time;
	const char *who = roster_first_fault(tracks->roster, &time);
	g_autofree char *heading = who ? g_strconcat("First fault: ", who, NULL) : NULL;

	if (heading)
		write_notice(tracks, heading, "First fault", time, heading);
}

void tracks_close(struct tracks *tracks)
{
	if (tracks->earliest != G_MAXUINT64) {
		tell_of_first_fault(tracks);
		tell_of_clocks(tracks);
	}
	roster_close(tracks->roster);
	g_hash_table_destroy(tracks->known);
	g_free(tracks);
}
