// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The words that the text and the JSON of a report share. */
#include "export/report.h"

G_GNUC_PRINTF(3, 4) static void note_if(GPtrArray *notes, bool applies, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	if (applies)
		g_ptr_array_add(notes, g_strdup_vprintf(format, args));
	va_end(args);
}

static char *some_traces(const struct digest *digest, u32 count)
{
	if (count < digest->traces)
		return g_strdup_printf("%u of the traces", count);
	return g_strdup(count > 1 ? "The traces" : "The trace");
}

GPtrArray *digest_notes(const struct digest *digest)
{
	g_autofree char *at_faults = some_traces(digest, digest->faults_level_traces);
	g_autofree char *forgetful = some_traces(digest, digest->forgetful_traces);
	GPtrArray *notes = g_ptr_array_new_with_free_func(g_free);
	bool late = false;

	for (u32 i = 0; i < digest->processes->len; i++)
		late |= ((struct process_row *)digest->processes->pdata[i])->attached_late;

	note_if(notes, digest->damaged,
		"A trace is damaged or incomplete: anything may be missing.");
	note_if(notes, digest->faults_level_traces,
		"%s had the level 'faults'. Kernels, copies and waits need '--level timeline'.",
		at_faults);
	note_if(notes, digest->forgetful_traces,
		"%s kept only the latest events. Times and counts start where those do.",
		forgetful);
	note_if(notes, digest->forgotten_buffers,
		"%llu buffers were dropped from the recording, so peaks and leaks may be larger.",
		digest->forgotten_buffers);
	note_if(notes, late,
		"Recording began after a process did: what it had started or allocated may be missing.");
	note_if(notes, digest->selects_time && !period_length(digest->period),
		"The selected time is outside the recording.");
	note_if(notes, digest->selects_time && period_length(digest->period),
		"Only the selected time counts. A buffer that was freed after it counts as freed.");
	note_if(notes, digest->selects_processes,
		"Only the selected processes count, so a GPU may have run others' work while 'idle'.");
	note_if(notes, digest->selects_gpus,
		"Only the selected GPUs count, so processes that use others seem to do less.");
	note_if(notes, digest->selects_kernels,
		"Only the selected kernels count, so a GPU is 'busy' only while they run.");
	note_if(notes, digest->beyond_limits,
		"There was more than the tables can hold, so some rows are merged, short or missing.");
	return notes;
}

const char *digest_trigger_name(const struct migration_row *row)
{
	struct record_driver driver = { .action = DRIVER_MIGRATION_ENDED };

	for (u32 i = 0; i < ARRAY_SIZE(row->by_trigger); i++)
		if (row->by_trigger[i] > row->by_trigger[driver.trigger])
			driver.trigger = i;
	return row->by_trigger[driver.trigger] ? trigger_name(&driver) : NULL;
}
