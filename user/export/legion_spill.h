/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Sorts the items of an archive in an unlinked file, so that memory does not grow with them. */
#ifndef GPUTRACE_EXPORT_LEGION_SPILL_H
#define GPUTRACE_EXPORT_LEGION_SPILL_H

#include "export/outdir.h"
#include "types.h"

#define ITEM_SIZE_MAX (15 * KiB)

/* Bytes in the file */
struct extent {
	u64 offset;
	u64 size;
};

/* They sort by @order, then by @start, and then the longest first. */
struct item {
	u64 start;
	u64 stop;
	u64 earliest, latest; /* its bounds, if it has both */
	u64 weight;	      /* in its kind's utilisation */
	struct extent title;  /* encoded; with size 0 it is the start of @encoded instead */
	u32 order;	      /* its slot's */
	u32 colour;
	u16 size; /* of it all */
	u16 title_size;
	u8 field_count;
	u8 encoded[]; /* its fields */
};

struct spill;

/* Errors collect in @output, and no item is read after one. */
struct spill *spill_new(struct outdir *output);
void spill_free(struct spill *spill);

/* Gives ITEM_SIZE_MAX bytes for the next item, which spill_add() then takes. */
struct item *spill_reserve(struct spill *spill);
void spill_add(struct spill *spill);

/* For what many items share, or is too large for one. What is loaded lasts until the next is. */
struct extent spill_store(struct spill *spill, const void *data, size_t size);
const void *spill_load(struct spill *spill, struct extent extent);

/* Ends the adding, and goes to the first item. */
void spill_rewind(struct spill *spill);
/* The current item, or NULL after the last. It lasts until spill_advance(). */
const struct item *spill_item(const struct spill *spill);
void spill_advance(struct spill *spill);

#endif
