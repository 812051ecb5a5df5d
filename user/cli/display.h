/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Shows what the daemon says. Its text comes from anybody's processes, so none goes out raw. */
#ifndef GPUTRACE_CLI_DISPLAY_H
#define GPUTRACE_CLI_DISPLAY_H

#include "cli/client.h"
#include "export/display_table.h"

/* These write to standard output, and report a failure. */
int display_print(const char *safe);
int display_print_text(const char *text);
int display_print_json(const char *json);

#endif
