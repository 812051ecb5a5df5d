/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Quantities as people read and write them. */
#ifndef GPUTRACE_UTIL_UNITS_H
#define GPUTRACE_UTIL_UNITS_H

#include "types.h"

#define RING_SIZE_MIN (256 * KiB)
#define RING_SIZE_MAX (1024 * MiB)

struct words {
	char text[32];
};

/* Such as "512 bytes", "64 MiB" and "1.8 ms". The text lasts to the end of the statement. */
struct words bytes_in_words(u64 bytes);
struct words time_in_words(u64 ns);

/* Each gives 0 unless @text is a positive number and a unit, in any letter case. */

/* In nanoseconds: "10", which is seconds, "500ms", "2.5s", "5 min", "1h" or "30d". */
u64 parse_duration(const char *text);
/* In bytes: "4096", "256K", "64 MiB" or "1GB". Every unit is a power of 1024. */
u64 parse_size(const char *text);
/* Likewise, and a power of two from RING_SIZE_MIN to RING_SIZE_MAX. */
u64 parse_ring_size(const char *text);

#endif
