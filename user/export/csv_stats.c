// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <math.h>

#include "export/csv_cell.h"
#include "export/csv_file.h"
#include "export/csv_stats.h"
#include "model/kernels.h"
#include "util/compare.h"
#include "util/log.h"
#include "util/table.h"

#define COLUMNS "Name,Calls,TotalDurationNs,AverageNs,Percentage,MinNs,MaxNs,StdDev"
/* With as many as the model knows, the two together would come close to 128 MiB. */
#define NAMES_MAX 100000

struct csv_tally {
	struct table_key key; /* a digest of its name's cell, since names need not fit in memory */
	u32 name;	      /* its id in the store of names */
	u64 calls, total, least, most;
	double squares; /* of the distances from the mean */
};

struct csv_stats {
	const struct csv_subject *subject;
	GHashTable *tallies;
	struct kernels *names;
	u64 rows, counted, total;
	/* Why the other rows are left out */
	u64 estimated, synchronous, unseen, crowded_out;
};

struct csv_stats *csv_stats_new(const struct csv_subject *subject)
{
	struct csv_stats *stats = g_new0(struct csv_stats, 1);

	stats->subject = subject;
	stats->tallies = table_new(g_free);
	stats->names = kernels_new();
	return stats;
}

void csv_stats_free(struct csv_stats *stats)
{
	g_hash_table_unref(stats->tallies);
	kernels_free(stats->names);
	g_free(stats);
}

static struct table_key digest_of(const char *name)
{
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
	g_autofree char *cell = csv_escape(name ?: "");
	u64 digest[4];

	g_checksum_update(checksum, (const u8 *)cell, -1);
	g_checksum_get_digest(checksum, (u8 *)digest, &(gsize){ sizeof(digest) });
	return (struct table_key){ digest[0], digest[1] };
}

struct csv_tally *csv_stats_find(struct csv_stats *stats, const char *name)
{
	struct table_key key = digest_of(name);
	struct csv_tally *tally = table_find(stats->tallies, key.id, key.scope);
	u32 id = g_hash_table_size(stats->tallies) + 1;

	if (tally || id > NAMES_MAX ||
	    kernels_add(stats->names, &(struct record_kernel){ .kernel = id, .name = name }))
		return tally;
	tally = table_add(stats->tallies, key.id, key.scope, sizeof(*tally));
	tally->name = id;
	tally->least = G_MAXUINT64;
	return tally;
}

static double mean_of(const struct csv_tally *tally)
{
	return tally->calls ? (double)tally->total / tally->calls : 0;
}

/* By Welford's method: a sum of squared nanoseconds overflows within seconds. */
static void count(struct csv_stats *stats, struct csv_tally *tally, u64 duration)
{
	double from_old_mean = duration - mean_of(tally);

	tally->calls++;
	tally->total += duration;
	tally->least = MIN(tally->least, duration);
	tally->most = MAX(tally->most, duration);
	tally->squares += from_old_mean * (duration - mean_of(tally));
	stats->counted++;
	stats->total += duration;
}

void csv_stats_add(struct csv_stats *stats, struct csv_tally *tally, const struct work *work)
{
	const struct moved *moved = work->moved;

	stats->rows++;
	if (work->interval.timing == TIMING_EXACT && tally)
		count(stats, tally, csv_duration(&work->interval));
	else if (work->interval.timing == TIMING_EXACT)
		stats->crowded_out++;
	else if (work->interval.timing == TIMING_UNKNOWN)
		stats->unseen++;
	else if (moved && (moved->call == CALL_SYNC || moved->call == CALL_FILE))
		stats->synchronous++;
	else
		stats->estimated++;
}

static u8 *put_real(u8 *at, const char *format, double value)
{
	at += strlen(g_ascii_formatd((char *)at, G_ASCII_DTOSTR_BUF_SIZE, format, value));
	*at = ',';
	return at + 1;
}

/* These two have rocprofv3's precisions. */
static u8 *put_time(u8 *at, double ns)
{
	return put_real(at, ns > 0.01 ? "%.6f" : "%.8e", ns);
}

static u8 *put_percentage(u8 *at, double percent)
{
	return put_real(at, percent >= 1 ? "%.2f" : percent > 0.01 ? "%.4f" : "%.3e", percent);
}

static void write_tally(struct csv_stats *stats, struct csv_file *file,
			const struct csv_tally *tally)
{
	const struct kernel *stored = kernels_find(stats->names, tally->name);
	const char *name = kernels_name(stats->names, stored);
	u8 *at = csv_put_text(csv_file_start_row(file), name);

	if (!name && stored->name_size)
		file->output.error = -EIO;
	at = csv_put_number(at, tally->calls);
	at = csv_put_number(at, tally->total);
	at = put_time(at, mean_of(tally));
	at = put_percentage(at, (double)tally->total / stats->total * 100);
	at = csv_put_number(at, tally->least);
	at = csv_put_number(at, tally->most);
	at = put_time(at, tally->calls > 1 ? sqrt(tally->squares / (tally->calls - 1)) : 0);
	csv_file_end_row(file, at);
}

static int longest_first(const void *left, const void *right)
{
	const struct csv_tally *a = left, *b = right;

	return COMPARE(b->total, a->total) ?: (int)(a->name - b->name);
}

void csv_stats_write(struct csv_stats *stats, struct outdir *directory)
{
	const struct csv_subject *subject = stats->subject;
	const char *name =
		stats->counted == stats->rows ? subject->whole_file : subject->partial_file;
	g_autoptr(GList) tallies = NULL;
	struct csv_file file;

	if (!stats->counted || csv_file_open(&file, directory, name, COLUMNS))
		return;
	tallies = g_list_sort(g_hash_table_get_values(stats->tallies), longest_first);
	for (GList *link = tallies; link && !directory->error; link = link->next)
		write_tally(stats, &file, link->data);
	csv_file_close(&file);
}

void csv_stats_warn(const struct csv_stats *stats)
{
	const struct csv_subject *subject = stats->subject;
	const struct {
		u64 count;
		const char *why;
	} omissions[] = {
		{ stats->estimated, "estimated" },
		{ stats->unseen, "never seen to run" },
		{ stats->synchronous, "synchronous, which cannot be exact" },
		{ stats->crowded_out, "whose names there was no room for" },
	};
	g_autoptr(GString) list = g_string_new(NULL);

	if (stats->counted == stats->rows)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(omissions); i++)
		if (omissions[i].count)
			g_string_append_printf(list, "%s%llu %s", list->len ? "; " : "",
					       omissions[i].count, omissions[i].why);
	g_string_append_c(list, ')');
	if (stats->estimated || stats->unseen)
		g_string_append(list, "; for exact times, use 'gputrace record --gpu-time'");
	if (stats->crowded_out)
		g_string_append(list, "; select fewer kernels with --kernel");
	if (stats->counted)
		log_warning("%s covers only %llu of %llu %s (left out: %s", subject->partial_file,
			    stats->counted, stats->rows, subject->plural, list->str);
	else
		log_warning("no %s has an exact time, so there is no %s (%s", subject->singular,
			    subject->whole_file, list->str);
}
