// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Logs, through gputrace explain. After a byte that chooses the output, each piece is a file. */
#include <unistd.h>

#include "fuzz/command.h"

#define LOGS_MAX 3

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static const struct command commands[] = {
		{ cmd_explain, "explain", OUTPUT_TEXT },
		{ cmd_explain, "explain -v", OUTPUT_TEXT },
		{ cmd_explain, "explain --json", OUTPUT_JSON },
	};
	struct blob rest = { data, size }, piece;
	u32 choice = take_byte(&rest) % ARRAY_SIZE(commands), count = 0;
	int logs[LOGS_MAX];

	while (count < LOGS_MAX && take_piece(&rest, &piece))
		logs[count++] = file_of(piece);
	if (count)
		run_command(&commands[choice], logs, count);
	while (count)
		close(logs[--count]);
	return 0;
}
