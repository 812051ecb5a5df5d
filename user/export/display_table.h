/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Aligned columns for a terminal. Their text may be anybody's, so none goes out raw. */
#ifndef GPUTRACE_EXPORT_DISPLAY_TABLE_H
#define GPUTRACE_EXPORT_DISPLAY_TABLE_H

#include <glib.h>
#include <json.h>

#include "types.h"

enum cell_kind {
	CELL_TEXT,
	CELL_WHOLE_TEXT, /* never shortened, since it is typed back */
	CELL_DATE,
	/* These are set to the right. */
	CELL_NUMBER,
	CELL_BYTES,
	CELL_DURATION,
	CELL_RATE,
};

struct column {
	const char *title;
	const char *key;
	enum cell_kind kind;
	bool optional; /* left out if no row has it */
};

/* A line of titles, then one for each object in @rows. @columns end with an empty one. */
GPtrArray *display_table(const struct column *columns, json_object *rows);
/* Appends the printable @line, cut to @width columns of a terminal unless that is 0. */
void display_append(GString *out, const char *line, u32 width);

#endif
