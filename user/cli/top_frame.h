/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What gputrace top makes of the daemon's answers. */
#ifndef GPUTRACE_CLI_TOP_FRAME_H
#define GPUTRACE_CLI_TOP_FRAME_H

#include "cli/client.h"
#include "cli/screen.h"

/* The other functions take only answers that pass this. */
bool top_answer_is_whole(json_object *answer);
/* Gives each GPU and process its dispatches_per_second since @previous, which may be NULL. */
void top_add_rates(json_object *answer, json_object *previous);
/* Printable lines that fit @size, in which 0 is no limit. Free it with g_free(). */
char *top_frame(json_object *answer, struct screen_size size);

#endif
