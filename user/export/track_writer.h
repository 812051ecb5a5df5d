/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* How a format that has processes, threads and tracks is told to describe them. */
#ifndef GPUTRACE_EXPORT_TRACK_WRITER_H
#define GPUTRACE_EXPORT_TRACK_WRITER_H

#include "export/outfile.h"

/* Made-up pids and tids are above this, and so above all of Linux's. */
#define MADE_UP_IDS 5000000

/* The ids are the timeline's, in which no two traces share one. */
struct track_id {
	u32 pid;  /* 0 outside any process */
	u32 tid;  /* of a thread */
	u32 lane; /* of anything else. Added to MADE_UP_IDS, it is no process's or thread's id */
};

/* A name may be NULL for a process or thread. A process gets its name once, after its events. */
struct track_writer {
	bool needs_processes; /* the format has no tracks outside them */
	void (*process)(struct outfile *output, u32 pid, u32 order, const char *name);
	void (*thread)(struct outfile *output, struct track_id id, const char *name);
	/* @parent is a lane, or 0 for the process. */
	void (*lane)(struct outfile *output, struct track_id id, u32 parent, const char *name);
	/* Optional */
	void (*counter)(struct outfile *output, struct track_id id, const char *name);
	/* An instant that is about the timeline itself */
	void (*notice)(struct outfile *output, struct track_id id, u64 time, const char *title);
};

#endif
