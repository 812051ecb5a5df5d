/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Diverts calls that go through no table of the runtime's, by rewriting their callers' imports. */
#ifndef GPUTRACE_AGENT_IMPORTS_H
#define GPUTRACE_AGENT_IMPORTS_H

#include "types.h"

/* Returns what is to serve the import @name of the library at @path, or NULL to leave it. */
typedef void *import_chooser(const char *name, const char *path);

/* In the library that holds @address, or with NULL, in all. Returns how many it changed. */
int imports_divert(const void *address, import_chooser *choose);

#endif
