/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Shows what the daemon says. Its text comes from anybody's processes, so none goes out raw. */
#ifndef GPUTRACE_CLI_DISPLAY_H
#define GPUTRACE_CLI_DISPLAY_H

#include "cli/client.h"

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

/* These write to standard output, and report a failure. */
int display_print(const char *safe);
int display_print_text(const char *text);
int display_print_json(const char *json);

#endif
