/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What caption.c and caption_driver.c share. */
#ifndef GPUTRACE_EXPORT_CAPTION_PARTS_H
#define GPUTRACE_EXPORT_CAPTION_PARTS_H

#include "export/caption.h"

#define NOTE_NO_START "its start is not in the trace"
#define NOTE_NO_END   "its end is not in the trace"

/* Takes any event for which event_is_of_driver(). */
void caption_driver(struct caption *caption, const struct event *event);

static inline void annotate_number(struct caption *caption, enum key key, u64 number)
{
	caption->annotations[caption->annotation_count++] =
		(struct annotation){ key, ANNOTATION_NUMBER, .number = number };
}

static inline void annotate_nonzero(struct caption *caption, enum key key, u64 number)
{
	if (number)
		annotate_number(caption, key, number);
}

static inline void annotate_address(struct caption *caption, enum key key, u64 address)
{
	caption->annotations[caption->annotation_count++] =
		(struct annotation){ key, ANNOTATION_ADDRESS, .number = address };
}

static inline void annotate_text(struct caption *caption, enum key key, const char *text)
{
	if (text && *text)
		caption->annotations[caption->annotation_count++] =
			(struct annotation){ key, ANNOTATION_TEXT, .text = text };
}

static inline void caption_instant(struct caption *caption, u64 time)
{
	caption->is_instant = true;
	caption->start = caption->end = time;
}

#endif
