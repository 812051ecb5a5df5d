/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The INI file. */
#ifndef GPUTRACE_DAEMON_CONFIG_FILE_H
#define GPUTRACE_DAEMON_CONFIG_FILE_H

#include "daemon/config.h"

/* Sets in @config what the file names. It reports a failure, after which some may be set. */
int config_file_read(const char *path, bool may_be_absent, struct config *config);

#endif
