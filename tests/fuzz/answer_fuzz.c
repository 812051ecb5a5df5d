// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The daemon's answers, as gputrace top draws them: a width, a height, and one in each piece. */
#include "cli/top_frame.h"
#include "fuzz/fuzz.h"

static void draw(json_object *answer, struct screen_size size)
{
	g_autofree char *frame = top_frame(answer, size);
	u32 lines = 0;

	g_assert_true(is_printable(frame, strlen(frame)));
	for (const char *at = frame; (at = strchr(at, '\n')); at++)
		lines++;
	g_assert_true(!size.height || lines <= size.height);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	g_autoptr(json_object) previous = NULL;
	struct blob rest = { data, size }, piece;
	struct screen_size screen = { .width = take_byte(&rest) };

	screen.height = take_byte(&rest);
	while (take_piece(&rest, &piece)) {
		g_autofree char *line = g_strndup(piece.data, piece.size);
		g_autoptr(json_object) answer = json_tokener_parse(line);

		if (!top_answer_is_whole(answer))
			continue;
		top_add_rates(answer, previous);
		draw(answer, screen);
		json_object_put(previous);
		previous = g_steal_pointer(&answer);
	}
	return 0;
}
