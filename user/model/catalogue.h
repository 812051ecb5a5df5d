/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The code objects of one trace, with their origins and kernels, in bounded memory. */
#ifndef GPUTRACE_MODEL_CATALOGUE_H
#define GPUTRACE_MODEL_CATALOGUE_H

#include <glib.h>

#include "trace/record.h"

#define SHA256_DIGITS 64

struct catalogue;

/* Whether the trace has an object's bytes, or why not */
enum code_storage {
	CODE_STORED,
	CODE_OVER_CAP,
	CODE_FORGOTTEN, /* by the flight recorder */
	CODE_CUT,
	CODE_CORRUPT,
	CODE_TOO_LARGE,	  /* for this reader */
	CODE_NO_ORIGINAL, /* the recorder saw only its loaded segments */
	CODE_UNREAD,
};

struct code_origin {
	char *uri;
	u64 loads;
};

struct code_kernel {
	u32 id;
	u64 dispatches;
};

struct code_entry {
	enum code_storage storage;
	char sha256[SHA256_DIGITS + 1]; /* lower-case hexadecimal, or empty */
	char arch[64];
	u64 bytes;
	u64 loads;
	u32 kernel_count;     /* of which the trace may name fewer */
	GArray *origins;      /* of struct code_origin: the first few */
	GArray *kernels;      /* of struct code_kernel, the most dispatched first */
	GByteArray *arriving; /* its bytes so far */
};

/* Gets the bytes of each object, once they are whole and match its hash. */
struct code_sink {
	void (*deliver)(void *context, const struct code_entry *entry, const u8 *bytes);
	void *context;
};

struct catalogue *catalogue_new(struct code_sink sink);
void catalogue_free(struct catalogue *catalogue);
void catalogue_add(struct catalogue *catalogue, const struct record *record);
/* Call it once, after the last record and before those below. */
void catalogue_finish(struct catalogue *catalogue, bool trace_intact);

/* Of struct code_entry, in the trace's order */
const GPtrArray *catalogue_entries(const struct catalogue *catalogue);
/* How many records were beyond its limits */
u64 catalogue_ignored(const struct catalogue *catalogue);

/* Each lasts until it is next called, and is NULL if unknown. */
const char *catalogue_kernel_name(struct catalogue *catalogue, u32 id);
const char *catalogue_kernel_symbol(struct catalogue *catalogue, u32 id);

#endif
