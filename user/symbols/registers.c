// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <fnmatch.h>
#include <glib.h>

#include "symbols/registers.h"

struct descriptor {
	u8 unused[44];
	u32 rsrc3;
	u32 rsrc1;
	u32 rsrc2;
	u16 properties;
	u8 reserved[6];
};

_Static_assert(sizeof(struct descriptor) == KERNEL_DESCRIPTOR_BYTES, "the descriptor has padding");

#define PROPERTY_WAVE32 (1 << 10)
#define SGPR_GRANULE	16
/* From gfx10 on, a wave gets this many whatever its descriptor says. */
#define SGPRS_FIXED 128

enum accumulators {
	ACCUM_NONE,
	ACCUM_APART,  /* a second file, of which a wave gets as much as of the first */
	ACCUM_SHARED, /* the upper part of one allocation */
};

/* The first that matches counts. */
static const struct family {
	const char *pattern;
	u32 vgpr_granule; /* twice this for a wave of 32 */
	enum accumulators accumulators;
	bool fixed_sgprs;
} families[] = {
	{ "gfx908*", 4, ACCUM_APART, false },	 { "gfx90a*", 8, ACCUM_SHARED, false },
	{ "gfx9[45]*", 8, ACCUM_SHARED, false }, { "gfx9-4-*", 8, ACCUM_SHARED, false },
	{ "gfx[89]*", 4, ACCUM_NONE, false },	 { "gfx125*", 8, ACCUM_NONE, true },
	{ "gfx12-5-*", 8, ACCUM_NONE, true },	 { "gfx1[012]*", 4, ACCUM_NONE, true },
};

static struct registers count(const struct descriptor *descriptor, const struct family *family)
{
	u32 granule = family->vgpr_granule * (descriptor->properties & PROPERTY_WAVE32 ? 2 : 1);
	u32 vgprs = ((descriptor->rsrc1 & 0x3f) + 1) * granule;
	u32 first_accumulator = ((descriptor->rsrc3 & 0x3f) + 1) * 4;
	/* The descriptor counts them in eights, less one. */
	u32 sgprs = ((descriptor->rsrc1 >> 6 & 0xf) + 1) * 8;
	struct registers registers = {
		.vgprs = family->accumulators == ACCUM_SHARED ? MIN(first_accumulator, vgprs) :
								vgprs,
		.sgprs = family->fixed_sgprs ? SGPRS_FIXED : sgprs + sgprs % SGPR_GRANULE,
	};

	registers.accum_vgprs =
		family->accumulators == ACCUM_APART ? vgprs : vgprs - registers.vgprs;
	return registers;
}

struct registers registers_of_descriptor(const void *descriptor, const char *arch)
{
	struct descriptor aligned;

	memcpy(&aligned, descriptor, sizeof(aligned));
	for (size_t i = 0; i < ARRAY_SIZE(families); i++)
		if (!fnmatch(families[i].pattern, arch, 0))
			return count(&aligned, &families[i]);
	return (struct registers){ 0 };
}
