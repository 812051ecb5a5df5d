/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Running commands from a test. Each test is a process of its own, so nothing here is freed.
 *
 * Shell commands can use $TOP (the checkout), $BUILD, $CACHE, $GPUTRACE and $GPUEMU.
 */
#ifndef GPUTRACE_TESTS_RUN_H
#define GPUTRACE_TESTS_RUN_H

#include <glib.h>
#include <json.h>

#include "util/log.h"

#ifdef __has_feature
#if __has_feature(address_sanitizer)
#define HAS_SANITIZER
#endif
#endif

struct result {
	int status; /* as a shell gives it: 128 plus the signal, and 124 after a timeout */
	char *out;
	char *err;
};

/* Moves into a new directory that any user can write, which is removed with its test. */
void enter_scratch_directory(void);

/* Five minutes, unless the test raises it */
extern u32 run_limit_s;

/* Runs a bash command, for at most run_limit_s. */
__printf(1, 2) struct result run(const char *format, ...);

/* Whether @result ended with @status. If not, prints its output as TAP comments. */
bool ended_with(struct result result, int status);

bool contains(const char *text, const char *part);
bool in_cache(const char *item);

/* The objects of a JSON Lines text or file. A line that does not parse aborts the test. */
GPtrArray *parse_lines(const char *text);
GPtrArray *load_lines(const char *path);
/* Those whose "type" is @type. */
GPtrArray *of_type(GPtrArray *objects, const char *type);
/* The first of @objects whose @key has that text, or NULL; and how many there are. */
json_object *first_with(GPtrArray *objects, const char *key, const char *text);
u32 count_with(GPtrArray *objects, const char *key, const char *text);

/* A member of @object: "" or -1 if it is missing or null. A "0x..." string is a number too. */
const char *text_of(json_object *object, const char *key);
s64 number_of(json_object *object, const char *key);
bool has_text(json_object *object, const char *key, const char *text);

#endif
