// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <glib.h>
#include <math.h>
#include <stdio.h>

#include "util/units.h"

struct unit {
	u64 size;
	const char *name;
};

/* @units ascend, and end with an empty one. */
static struct words in_units(u64 value, const struct unit *unit)
{
	struct words words;

	/* What would be rounded up to the next unit is given in that. */
	while (unit[1].size && value >= unit[1].size - unit->size / 20)
		unit++;
	snprintf(words.text, sizeof(words.text), "%.*f %s", value % unit->size ? 1 : 0,
		 (double)value / unit->size, unit->name);
	return words;
}

struct words bytes_in_words(u64 bytes)
{
	static const struct unit units[] = {
		{ 1, "bytes" },	      { KiB, "KiB" },	    { MiB, "MiB" },
		{ KiB * MiB, "GiB" }, { MiB * MiB, "TiB" }, { 0 },
	};

	return in_units(bytes, units);
}

struct words time_in_words(u64 ns)
{
	static const struct unit units[] = {
		{ 1, "ns" },
		{ NSEC_PER_USEC, "us" },
		{ NSEC_PER_MSEC, "ms" },
		{ NSEC_PER_SEC, "s" },
		{ 60 * NSEC_PER_SEC, "min" },
		{ 3600 * NSEC_PER_SEC, "h" },
		{ 0 },
	};

	return in_units(ns, units);
}

struct spellings {
	u64 size;
	const char *names[7];
};

static u64 parse_quantity(const char *text, const struct spellings *unit)
{
	g_autofree char *lower = g_strstrip(g_ascii_strdown(text, -1));
	char *suffix;
	double number = g_ascii_strtod(lower, &suffix);

	g_strchug(suffix);
	for (; unit->size; unit++)
		if (g_strv_contains(unit->names, suffix) && number > 0 &&
		    number * unit->size < 0x1p62)
			return llround(number * unit->size);
	return 0;
}

u64 parse_duration(const char *text)
{
	static const struct spellings units[] = {
		{ 1, { "ns" } },
		{ NSEC_PER_USEC, { "us", "usec" } },
		{ NSEC_PER_MSEC, { "ms", "msec" } },
		{ NSEC_PER_SEC, { "", "s", "sec", "secs", "second", "seconds" } },
		{ 60 * NSEC_PER_SEC, { "m", "min", "mins", "minute", "minutes" } },
		{ 3600 * NSEC_PER_SEC, { "h", "hr", "hour", "hours" } },
		{ 86400 * NSEC_PER_SEC, { "d", "day", "days" } },
		{ 0 },
	};

	return parse_quantity(text, units);
}

u64 parse_size(const char *text)
{
	static const struct spellings units[] = {
		{ 1, { "", "b", "bytes" } },
		{ KiB, { "k", "kb", "ki", "kib" } },
		{ MiB, { "m", "mb", "mi", "mib" } },
		{ KiB * MiB, { "g", "gb", "gi", "gib" } },
		{ MiB * MiB, { "t", "tb", "ti", "tib" } },
		{ 0 },
	};

	return parse_quantity(text, units);
}

u64 parse_ring_size(const char *text)
{
	u64 size = parse_size(text);

	return size < RING_SIZE_MIN || size > RING_SIZE_MAX || size & (size - 1) ? 0 : size;
}
