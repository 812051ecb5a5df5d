// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <glib.h>

#include "export/export.h"

const struct export_format *const export_formats[] = {
	&perfetto_format, &chrome_format, &legion_format, &csv_format, &jsonl_format, NULL,
};

const struct export_format *export_format_named(const char *name)
{
	const struct export_format *const *format = export_formats;

	while (*format && strcmp((*format)->name, name) != 0)
		format++;
	return *format;
}

const struct export_format *export_format_of_path(const char *path)
{
	const struct export_format *const *format = export_formats;
	g_autofree char *base = g_path_get_basename(path);
	g_autofree char *name = g_ascii_strdown(base, -1);

	while (*format && !g_str_has_suffix(name, (*format)->extension))
		format++;
	return *format;
}
