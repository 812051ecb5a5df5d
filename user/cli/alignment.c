// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/alignment.h"
#include "cli/trace_source.h"
#include "util/compare.h"
#include "util/log.h"
#include "util/units.h"

#define UNKNOWN G_MAXUINT64

static int compare_places(const void *left, const void *right)
{
	const struct trace_source *a = *(struct trace_source *const *)left;
	const struct trace_source *b = *(struct trace_source *const *)right;

	return strverscmp(a->host ?: "", b->host ?: "") ?: COMPARE(a->rank, b->rank);
}

/* The traces of one boot share a clock, whatever the wall clock did between their starts. */
static const struct trace_source *first_of_boot(GHashTable *boots, struct trace_source *source)
{
	char *key = g_strconcat(source->boot_id ?: "", " ",
				source->boot_id && *source->boot_id ? NULL : source->host, NULL);
	const struct trace_source *first = g_hash_table_lookup(boots, key);

	if (first)
		g_free(key);
	else
		g_hash_table_insert(boots, key, source);
	return first ?: source;
}

/* Two clocks differ by at most the sum of their errors. */
static u64 find_uncertainty(GList *boots)
{
	u64 worst = 0, second = 0;

	if (!boots->next)
		return 0;
	for (GList *link = boots; link; link = link->next) {
		const struct trace_source *source = link->data;

		if (!source->clock_error_ns || !source->boot_realtime_ns)
			return UNKNOWN;
		second = MAX(second, MIN(worst, source->clock_error_ns));
		worst = MAX(worst, source->clock_error_ns);
	}
	return worst + MIN(second, UNKNOWN - worst);
}

static void report(u32 boots, u64 uncertainty)
{
	if (uncertainty == UNKNOWN)
		log_warning(
			"aligned the clocks of %u hosts or boots by their wall clocks, with an unknown uncertainty: not all were known to be synchronised. With NTP it is usually a few milliseconds",
			boots);
	else if (uncertainty)
		log_info(
			"aligned the clocks of %u hosts or boots by their wall clocks, with an uncertainty of up to %s",
			boots, time_in_words(uncertainty).text);
}

void align_sources(GPtrArray *sources)
{
	g_autoptr(GHashTable) boots = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GList) firsts = NULL;
	u64 earliest = UNKNOWN, uncertainty;
	const char *host = NULL;
	u32 hosts = 0;

	g_ptr_array_sort(sources, compare_places);
	for (u32 i = 0; i < sources->len; i++) {
		struct trace_source *source = sources->pdata[i];

		source->boot_realtime_ns = first_of_boot(boots, source)->boot_realtime_ns;
		earliest = MIN(earliest, source->boot_realtime_ns ?: UNKNOWN);
		source->origin.host = source->host ?: "";
		hosts += g_strcmp0(host, source->origin.host) != 0;
		host = source->origin.host;
		source->origin.host_number = hosts - 1;
	}
	firsts = g_hash_table_get_values(boots);
	uncertainty = find_uncertainty(firsts);
	for (u32 i = 0; i < sources->len; i++) {
		struct trace_source *source = sources->pdata[i];

		source->origin.hosts = hosts;
		source->origin.traces = sources->len;
		source->origin.offset_ns =
			source->boot_realtime_ns ? source->boot_realtime_ns - earliest : 0;
		source->origin.uncertainty_ns = uncertainty;
	}
	report(g_hash_table_size(boots), uncertainty);
}
