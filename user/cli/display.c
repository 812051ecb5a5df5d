// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <unistd.h>

#include "cli/display.h"
#include "util/io.h"
#include "util/log.h"

int display_print(const char *safe)
{
	int err = write_all(STDOUT_FILENO, safe, strlen(safe));

	if (err)
		log_error(err, "cannot write to standard output: %s; send it elsewhere",
			  g_strerror(-err));
	return err;
}

int display_print_text(const char *text)
{
	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
	g_autofree char *safe = NULL;

	for (char **line = lines; *line; line++) {
		g_autofree char *raw = *line;

		*line = printable(raw);
	}
	safe = g_strjoinv("\n", lines);
	return display_print(safe);
}

/* JSON lets DEL and the C1 controls stand as they are, and printable() would change its meaning. */
int display_print_json(const char *json)
{
	g_autofree char *valid = g_utf8_make_valid(json, -1);
	g_autoptr(GString) safe = g_string_new(NULL);

	for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
		gunichar c = g_utf8_get_char(at);

		if (g_unichar_iscntrl(c) && c != '\n' && c != '\t')
			g_string_append_printf(safe, "\\u%04x", c);
		else
			g_string_append_unichar(safe, c);
	}
	if (!g_str_has_suffix(safe->str, "\n"))
		g_string_append_c(safe, '\n');
	return display_print(safe->str);
}
