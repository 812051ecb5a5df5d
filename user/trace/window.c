// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <glib.h>
#include <unistd.h>

#include "trace/window.h"

struct event_frame {
	u64 offset;
	u64 events_before;
};

static u64 first_frame_offset(int fd)
{
	char line[TRACE_LINE_MAX];
	ssize_t length = pread(fd, line, sizeof(line), 0);
	const char *end = memchr(line, '\n', MAX(length, 0));

	return end ? end + 1 - line : 0;
}

static bool read_header(int fd, u64 offset, struct frame_header *header)
{
	u8 bytes[FRAME_HEADER_SIZE];

	return pread(fd, bytes, sizeof(bytes), offset) == sizeof(bytes) &&
	       frame_header_unpack(bytes, header);
}

struct trace_window trace_find_window(int fd, u64 from, u64 to, u64 margin)
{
	g_autoptr(GArray) early = g_array_new(false, false, sizeof(struct event_frame));
	struct trace_window window = { 0, G_MAXUINT64 };
	u64 offset = first_frame_offset(fd), before = 0, after = 0;
	struct frame_header header;
	bool reached = false;

	for (; after < margin && read_header(fd, offset, &header);
	     offset += FRAME_HEADER_SIZE + header.stored_size) {
		if (header.kind != FRAME_EVENTS)
			continue;
		reached |= header.last_time >= from;
		after = header.first_time > to ? after + header.records : 0;
		if (reached)
			continue;
		g_array_append_vals(early, &(struct event_frame){ offset, before }, 1);
		before += header.records;
	}
	if (after >= margin)
		window.end = offset;
	for (u32 i = 0; i < early->len; i++)
		if (before - g_array_index(early, struct event_frame, i).events_before >= margin)
			window.start = g_array_index(early, struct event_frame, i).offset;
	return window;
}
