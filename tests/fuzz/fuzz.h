/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the fuzz targets share. A target aborts when a promise is broken. */
#ifndef GPUTRACE_TESTS_FUZZ_H
#define GPUTRACE_TESTS_FUZZ_H

#include <glib.h>

#include "types.h"

/* Parts an input into pieces. Unlike a length, it survives an insertion before it. */
#define SEPARATOR      "\xfe\xed\xfa\xce"
#define SEPARATOR_SIZE 4

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

/* These two move @input on. What it lacks of @size bytes is zero. */
void take(struct blob *input, void *value, size_t size);
bool take_piece(struct blob *input, struct blob *piece);

static inline u8 take_byte(struct blob *input)
{
	u8 byte;

	take(input, &byte, sizeof(byte));
	return byte;
}

/* A file in memory, positioned at its start */
int file_of(struct blob contents);

bool is_json(const char *text, size_t size);
/* Whether it is UTF-8 with no control character but the end of a line. */
bool is_printable(const char *text, size_t size);

#endif
