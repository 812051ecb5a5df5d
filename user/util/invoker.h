/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The user who ran sudo, on whose behalf commands run and files are made. */
#ifndef GPUTRACE_UTIL_INVOKER_H
#define GPUTRACE_UTIL_INVOKER_H

#include <sys/types.h>

/* Without sudo, our own. */
uid_t invoker_uid(void);

/* Without sudo, these do nothing. */

/* For good, with that user's groups, home and name. */
int invoker_become(void);
/* Runs @action with that user's access to files, on this thread alone, and returns its result. */
int invoker_do(int (*action)(void *context), void *context);

#endif
