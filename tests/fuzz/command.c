// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <stdio.h>
#include <unistd.h>

#include "fuzz/command.h"
#include "util/proc.h"

static void capture_output(void)
{
	int fd = file_of((struct blob){ "", 0 });

	dup2(fd, STDOUT_FILENO);
	close(fd);
}

static void check_json_lines(const char *text, size_t size)
{
	for (const char *at = text, *end; at < text + size; at = end + 1) {
		end = memchr(at, '\n', text + size - at);
		g_assert_true(end && is_json(at, end - at));
	}
}

static void check_output(enum output output)
{
	size_t size = fflush(stdout) ? 0 : lseek(STDOUT_FILENO, 0, SEEK_END);
	g_autofree char *text = g_malloc0(size + 1);

	g_assert_cmpint(pread(STDOUT_FILENO, text, size, 0), ==, size);
	if (output == OUTPUT_TEXT)
		g_assert_true(is_printable(text, size));
	if (output == OUTPUT_JSON)
		g_assert_true(is_json(text, size));
	if (output == OUTPUT_JSON_LINES)
		check_json_lines(text, size);
}

int run_command(const struct command *command, const int *files, u32 count)
{
	g_autofree char *scratch =
		g_strdup_printf("%s/gputrace-fuzz.%d", g_get_tmp_dir(), getpid());
	g_autoptr(GPtrArray) arguments = g_ptr_array_new_with_free_func(g_free);
	g_auto(GStrv) words = g_strsplit(command->line, " ", -1);
	int status;

	for (char **word = words; *word; word++)
		g_ptr_array_add(arguments,
				g_strdup(g_str_equal(*word, "DIRECTORY") ? scratch : *word));
	for (u32 i = 0; i < count; i++)
		g_ptr_array_add(arguments, proc_fd_path(files[i]));
	g_ptr_array_add(arguments, NULL);
	capture_output();
	status = command->run(arguments->len - 1, (char **)arguments->pdata);
	if (status != STATUS_FAILURE)
		check_output(command->output);
	return status;
}
