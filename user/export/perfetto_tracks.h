/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Perfetto's track descriptors. */
#ifndef GPUTRACE_EXPORT_PERFETTO_TRACKS_H
#define GPUTRACE_EXPORT_PERFETTO_TRACKS_H

#include "export/tracks.h"

extern const struct track_writer perfetto_track_writer;

/* A second uuid for a process or thread would mean that its number had been reused. */
static inline u64 uuid_of(struct track_id id)
{
	return id.lane ?: (u64)id.pid << 32 | id.tid;
}

#endif
