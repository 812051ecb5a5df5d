/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What every timeline says of an event, whatever its format: where, when, and in which words. */
#ifndef GPUTRACE_EXPORT_CAPTION_H
#define GPUTRACE_EXPORT_CAPTION_H

#include <glib.h>

#include "model/event.h"

#define ANNOTATIONS_MAX 16
#define READINGS_MAX	2
#define GPU_NAME_MAX	32

/* The names of annotations */
enum key {
	KEY_TIMING = 1,
	KEY_EARLIEST,
	KEY_LATEST,
	KEY_QUEUE,
	KEY_INDEX,
	KEY_GRID,
	KEY_WORKGROUP,
	KEY_PRIVATE_BYTES,
	KEY_GROUP_BYTES,
	KEY_KERNEL,
	KEY_BYTES,
	KEY_SRC,
	KEY_DST,
	KEY_ENGINE,
	KEY_OPERATION,
	KEY_PARTS,
	KEY_SIGNAL,
	KEY_NOTE,
	KEY_ADDRESS,
	KEY_REASON,
	KEY_SOURCE,
	KEY_COUNT,
	KEY_PID,
	KEY_CONTEXT,
	KEY_SEQNO,
	KEY_SUBMIT,
	KEY_FROM,
	KEY_TO,
	KEY_TRIGGER,
	KEY_ERROR,
	KEY_ACCESS,
	KEY_MIGRATED,
	KEY_KIND,
	KEY_ID,
	KEY_PASID,
	KEY_HUB,
	KEY_BLOCK,
	KEY_STATUS,
	KEY_RING,
	KEYS
};

/* The titles that come most often. Add the type of work to TITLE_WORK or TITLE_SUBMIT. */
enum stock_title {
	TITLE_OTHER,
	TITLE_WORK,
	TITLE_SUBMIT = TITLE_WORK + EVENT_FILL + 1,
	TITLE_WAIT = TITLE_SUBMIT + EVENT_FILL + 1,
	TITLE_FAULT,
	TITLE_LOST,
	TITLE_PROBE,
	TITLES
};

extern const char *const key_names[KEYS];
extern const char *const stock_titles[TITLES];

enum annotation_kind {
	ANNOTATION_NUMBER,
	ANNOTATION_ADDRESS, /* a number that is shown in hexadecimal */
	ANNOTATION_TEXT,    /* never NULL or empty */
};

struct annotation {
	enum key key;
	enum annotation_kind kind;
	union {
		u64 number;
		const char *text;
	};
};

enum place_kind {
	PLACE_THREAD,	/* its slices nest; @id is the tid */
	PLACE_RANGES,	/* time on the host that belongs to no known thread */
	PLACE_GPU,	/* faults and alarms */
	PLACE_QUEUE,	/* @id is the queue */
	PLACE_CHANNEL,	/* @id is the channel's number */
	PLACE_DRIVER,	/* one of the driver's activities on a GPU */
	PLACE_GAPS,	/* what the recording missed */
	PLACE_USAGE,	/* a counter of the bytes held */
	PLACE_MIGRATED, /* a counter of the bytes migrated */
	PLACE_KINDS
};

/* A track. Within one trace, the first four members tell it from all others. */
struct place {
	enum place_kind kind;
	u32 pid;	    /* 0 if it is the whole host's */
	enum timing timing; /* of a queue or channel, which has a track for each; otherwise 0 */
	u64 id;
	int gpu; /* if place_is_on_gpu(), or for PLACE_MIGRATED */
	/* For place_name() */
	const char *prefix;
	const char *name;
};

/* It points into itself and into the event. Use one for all of a trace's events, zeroed first. */
struct caption {
	const char *title; /* never NULL; like all text here, it need not be UTF-8 */
	enum stock_title stock_title;
	struct place place;
	bool is_instant; /* then @end is @start */
	u64 start;
	u64 end;
	u32 annotation_count;
	struct annotation annotations[ANNOTATIONS_MAX];

	u64 now; /* the latest time so far, for work that has none of its own */
	char texts[2][96];
};

/* A counter's new value */
struct reading {
	struct place place;
	u64 time;
	u64 bytes;
};

/* Returns whether @event is drawn as a slice or an instant. Give it the other events too. */
bool caption_event(struct caption *caption, const struct event *event);
/* Returns how many counters @event changes. */
u32 readings_of_event(struct reading readings[READINGS_MAX], const struct event *event);

/* Such as "GPU 0 queue 1 (estimated)", to be freed. A thread's is "Thread" and its tid. */
char *place_name(const struct place *place);
void name_gpu(char name[GPU_NAME_MAX], int gpu);

static inline struct place place_of_gpu(u32 pid, int gpu)
{
	return (struct place){ .kind = PLACE_GPU, .pid = pid, .id = gpu, .gpu = gpu };
}

/* With its @id, the key of the place that differs from this one at most in @timing */
static inline u64 place_scope(const struct place *place, enum timing timing)
{
	return (u64)(place->kind * TIMINGS + timing) << 32 | place->pid;
}

static inline bool place_is_on_gpu(const struct place *place)
{
	return place->kind == PLACE_GPU || place->kind == PLACE_QUEUE ||
	       place->kind == PLACE_DRIVER;
}

/*
 * The part of caption_event() that gives work its place and times, for a format in a hurry. Work
 * that was not seen to run gets 1 ns at its submission, which a batch of packets shares.
 */
static inline void caption_place_work(struct caption *caption, const struct event *event)
{
	const struct work *work = &event->work;
	const struct interval *interval = &work->interval;

	caption->place = (struct place){
		.kind = work->moved ? PLACE_CHANNEL : PLACE_QUEUE,
		.pid = event->pid,
		.timing = interval->timing,
		.id = work->moved ? work->moved->channel->number : work->queued->queue,
		.gpu = event->gpu,
		.name = work->moved ? work->moved->channel->name : NULL,
	};
	caption->is_instant = false;
	if (interval->timing == TIMING_UNKNOWN) {
		caption->start = interval->submit ?: caption->now;
		caption->end = caption->start + 1;
	} else {
		caption->start = interval->start;
		caption->end = MAX(interval->end, interval->start + 1);
		caption->now = MAX(caption->now, caption->end);
	}
}

#endif
