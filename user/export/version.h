/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What --version prints. */
#ifndef GPUTRACE_EXPORT_VERSION_H
#define GPUTRACE_EXPORT_VERSION_H

#include <stdio.h>

void version_print(FILE *out, const char *program);

#endif
