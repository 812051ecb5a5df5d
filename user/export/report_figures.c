// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Figures in words. An estimate never looks measured, and rounding never narrows its bounds. */
#include <math.h>
#include <stdio.h>

#include "export/report_page.h"

static struct words in_words(u64 value, enum quantity quantity)
{
	struct words words;

	if (value && quantity == QUANTITY_TIME)
		return time_in_words(value);
	if (value && quantity == QUANTITY_BYTES)
		return bytes_in_words(value);
	if (value && quantity == QUANTITY_RATE)
		snprintf(words.text, sizeof(words.text), "%.28s/s", bytes_in_words(value).text);
	else if (quantity == QUANTITY_SHARE)
		snprintf(words.text, sizeof(words.text), "%.1f%%", value / 10.0);
	else
		snprintf(words.text, sizeof(words.text), "%llu", value);
	return words;
}

/* The unit of which the words for @value show tenths */
static u64 unit_of(u64 value, enum quantity quantity)
{
	static const u64 times[] = { NSEC_PER_USEC,	NSEC_PER_MSEC,	     NSEC_PER_SEC,
				     60 * NSEC_PER_SEC, 3600 * NSEC_PER_SEC, 0 };
	static const u64 sizes[] = { KiB, MiB, KiB * MiB, MiB * MiB, 0 };
	u64 unit = 1;

	if (quantity == QUANTITY_COUNT || quantity == QUANTITY_SHARE)
		return 1;
	for (const u64 *next = quantity == QUANTITY_TIME ? times : sizes; *next && *next <= value;)
		unit = *next++;
	return unit;
}

static struct words rounded(u64 value, enum quantity quantity, double (*direction)(double))
{
	u64 unit = unit_of(value, quantity);
	double shown = direction(value * 10.0 / unit) * unit / 10;

	return in_words(shown < 0x1p63 ? (u64)shown : value, quantity);
}

struct phrase figure_in_words(struct figure figure, enum quantity quantity)
{
	struct phrase phrase;

	snprintf(phrase.text, sizeof(phrase.text), "%s%s", figure.estimated ? "~" : "",
		 in_words(figure.value, quantity).text);
	return phrase;
}

struct phrase bounds_in_words(struct figure figure, enum quantity quantity)
{
	struct words low = rounded(figure.low, quantity, floor);
	struct phrase phrase = { "" };

	if (!figure.estimated)
		return phrase;
	if (figure.high != UNBOUNDED)
		snprintf(phrase.text, sizeof(phrase.text), "%s to %s", figure.low ? low.text : "0",
			 rounded(figure.high, quantity, ceil).text);
	else if (figure.low)
		snprintf(phrase.text, sizeof(phrase.text), "%s or more", low.text);
	else
		g_strlcpy(phrase.text, "unknown", sizeof(phrase.text));
	return phrase;
}

struct figure figure_as_share(struct figure figure, u64 whole)
{
	figure_limit(&figure, whole);
	whole = MAX(whole, 1);
	return (struct figure){ llround(figure.value * 1000.0 / whole),
				floor(figure.low * 1000.0 / whole),
				ceil(figure.high * 1000.0 / whole), figure.estimated };
}
