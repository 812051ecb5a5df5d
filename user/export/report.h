/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A digest, for people and as JSON. Each table is cut to @top rows. */
#ifndef GPUTRACE_EXPORT_REPORT_H
#define GPUTRACE_EXPORT_REPORT_H

#include "report/digest.h"

/* Text that cannot steer a terminal. Free it with g_free(). */
char *digest_text(const struct digest *digest, u32 top);

/* Gives @print one line at a time, and returns its first error. */
int digest_print_json(const struct digest *digest, u32 top, int (*print)(const char *line));

/* Sentences on what qualifies the figures */
GPtrArray *digest_notes(const struct digest *digest);
/* The commonest among the migrations, or NULL */
const char *digest_trigger_name(const struct migration_row *row);

#endif
