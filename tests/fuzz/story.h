/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The input of records_fuzz: a byte that chooses the reader, and then records, each encoded alone.
 * Types that no trace has are marks.
 */
#ifndef GPUTRACE_TESTS_FUZZ_STORY_H
#define GPUTRACE_TESTS_FUZZ_STORY_H

#include "trace/codec.h"

#define STORY_READERS 16

enum mark {
	MARK_GAP = 126,
	MARK_NEXT_TRACE = 127,
};

/* Steps *@at over a record or a mark. False at the end, or at anything malformed. */
static inline bool story_next(const u8 **at, const u8 *end, struct record *record)
{
	const u8 *next = codec_decode_alone(*at, end, record);

	if (!next)
		return false;
	if (!record->type)
		record->type = **at == MARK_NEXT_TRACE ? MARK_NEXT_TRACE : MARK_GAP;
	*at = next;
	return true;
}

#endif
