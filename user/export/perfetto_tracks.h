/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Perfetto's tracks. Each is described when it is first asked for, and goes by its uuid. */
#ifndef GPUTRACE_EXPORT_PERFETTO_TRACKS_H
#define GPUTRACE_EXPORT_PERFETTO_TRACKS_H

#include "export/caption.h"
#include "export/outfile.h"

struct tracks;

struct tracks *tracks_new(struct outfile *output);
void tracks_free(struct tracks *tracks);
void tracks_next_trace(struct tracks *tracks);

/* Takes the names of processes and threads from any event that has them. */
void tracks_learn_names(struct tracks *tracks, const struct event *event);

/* 0 if the thread is unknown. */
u64 track_of_thread(struct tracks *tracks, u32 pid, u32 tid);
u64 track_of_counter(struct tracks *tracks, const struct place *place);
/*
 * Perfetto silently swaps the ends of slices that overlap on a track, so this finds a lane that is
 * free for the caption's time. It moves work that never ran to just after the like before it.
 */
u64 track_of_caption(struct tracks *tracks, struct caption *caption);

#endif
