/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#ifndef GPUTRACE_UTIL_TEXT_H
#define GPUTRACE_UTIL_TEXT_H

#include <glib.h>

/* Records have empty text for what is unknown. */
static inline char *copy_or_null(const char *text)
{
	return text && *text ? g_strdup(text) : NULL;
}

#endif
