/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A statistics file: the exact durations of one kind of work, by name. */
#ifndef GPUTRACE_EXPORT_CSV_STATS_H
#define GPUTRACE_EXPORT_CSV_STATS_H

#include "export/outdir.h"
#include "model/event.h"

struct csv_stats;
struct csv_tally;

struct csv_subject {
	const char *singular, *plural;
	const char *whole_file;
	const char *partial_file; /* for when some of the work is left out */
};

struct csv_stats *csv_stats_new(const struct csv_subject *subject);
void csv_stats_free(struct csv_stats *stats);

/* Slow, so keep the result. @name may be NULL. Returns NULL if there is no room for it. */
struct csv_tally *csv_stats_find(struct csv_stats *stats, const char *name);
/* For every row. Only exact work needs a @tally. */
void csv_stats_add(struct csv_stats *stats, struct csv_tally *tally, const struct work *work);

/* Writes the file if any time was exact. */
void csv_stats_write(struct csv_stats *stats, struct outdir *directory);
/* Tells the user what is not in it. */
void csv_stats_warn(const struct csv_stats *stats);

/* Scripts divide by durations, so none is 0. */
static inline u64 csv_duration(const struct interval *interval)
{
	return interval->end > interval->start ? interval->end - interval->start : 1;
}

#endif
