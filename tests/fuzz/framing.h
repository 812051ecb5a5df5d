/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Frames with whatever contents, past the checksums and zstd, which no mutation would get past. */
#ifndef GPUTRACE_TESTS_FUZZ_FRAMING_H
#define GPUTRACE_TESTS_FUZZ_FRAMING_H

#include "fuzz/fuzz.h"
#include "trace/frame.h"

#define FIRST_LINE TRACE_SIGNATURE "1.4 written by a fuzzer\n"

/* What to leave as it was given */
enum flaw {
	FLAW_PAYLOAD = 1 << 0, /* not compressed */
	FLAW_RAW_SIZE = 1 << 1,
	FLAW_STORED_SIZE = 1 << 2,
	FLAW_CHECKSUM = 1 << 3,
	FLAW_HEADER = 1 << 4, /* there is none */
};

void append_frame(GString *trace, struct frame_header header, struct blob raw, u32 flaws);

#endif
