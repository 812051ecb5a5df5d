/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The tracks of a Perfetto or Chrome timeline. Each is described when it is first asked for. */
#ifndef GPUTRACE_EXPORT_TRACKS_H
#define GPUTRACE_EXPORT_TRACKS_H

#include "export/caption.h"
#include "export/track_writer.h"
#include "model/origin.h"

/* The categories of what is not an event's own slice */
#define CATEGORY_SUBMIT "submit"
#define CATEGORY_NOTICE "notice"

struct tracks;

/* The host's side of some work, from which an arrow leads to it */
struct submission {
	struct track_id thread;
	u64 time;
	u64 flow;
};

struct tracks *tracks_new(struct outfile *output, const struct track_writer *writer);
void tracks_next_trace(struct tracks *tracks, const struct origin *origin);
/* Writes the names of processes, and the notices. */
void tracks_close(struct tracks *tracks);

/* Give it every event that has a record. */
void tracks_learn(struct tracks *tracks, const struct event *event);

/*
 * Viewers swap the ends of slices that overlap on a track, or drop them, so this finds a lane that
 * is free for the caption's time. It moves work that never ran to just after the like before it.
 */
struct track_id track_of_caption(struct tracks *tracks, struct caption *caption);
struct track_id track_of_counter(struct tracks *tracks, const struct place *place);
/* To be freed */
char *track_name(const struct tracks *tracks, const struct place *place);

/* For any event, drawn from @start. Returns whether it is work that a known thread submitted. */
bool tracks_find_submission(struct tracks *tracks, const struct event *event, u64 start,
			    struct submission *submission);

#endif
