// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Incidents by job step, after a summary of each. */
#include "export/diagnosis_text.h"
#include "util/log.h"
#include "util/units.h"

#define RUNS_SHOWN 12

/* Such as "ranks 0-3, 7" */
static char *list_ranks(GArray *ranks)
{
	const s64 *rank = (const void *)ranks->data;
	GString *list = g_string_new(ranks->len == 1 ? "rank " : "ranks ");
	u32 first = 0;

	for (u32 runs = 0, last; first < ranks->len && runs < RUNS_SHOWN;
	     runs++, first = last + 1) {
		for (last = first; last + 1 < ranks->len && rank[last + 1] == rank[last] + 1;
		     last++)
			;
		g_string_append(list, first ? ", " : "");
		g_string_append_printf(list, last > first ? "%lld-%lld" : "%lld", rank[first],
				       rank[last]);
	}
	if (first < ranks->len)
		g_string_append_printf(list, " and %u more", ranks->len - first);
	return g_string_free(list, false);
}

static void add_ranks(GString *out, const char *label, GArray *ranks, const char *what)
{
	g_autofree char *list = list_ranks(ranks);

	if (ranks->len)
		text_add_row(out, label, "%s: %s", list, what);
}

static void add_group(GString *out, const struct group *group)
{
	const struct incident *incident = group->first;
	const struct candidate *culprit = incident_culprit(incident);
	g_autofree char *title = text_of_title(incident);
	g_autofree char *work = culprit ? text_of_work(culprit, KERNEL_WIDTH) : NULL;
	g_autofree char *what =
		g_strdup_printf(work ? "%s, in %s" : "%s",
				incident->in_collective ? "waiting for peers" : title, work);

	add_ranks(out,
		  incident->in_collective	  ? "waiting" :
		  incident->kind == INCIDENT_HANG ? "hung" :
						    "failed",
		  group->ranks, what);
}

static void add_first(GString *out, const struct job_step *step)
{
	const struct incident *first = ((struct group *)step->groups->pdata[0])->first;

	if (first->kind == INCIDENT_HANG)
		return;
	text_add_row(out, "first", "rank %lld%s%s%s", first->rank, first->host ? " on " : "",
		     first->host ?: "",
		     first->realtime_ns == NOT_KNOWN ? ", by the order of the log" :
						       ", by the hosts' clocks");
}

static void add_summary(GString *out, const struct job_step *step)
{
	g_autofree char *name = g_strdup_printf(step->step ? "job %s, step %s" : "job %s",
						step->job ?: "of no name", step->step);
	g_autofree char *safe = printable(name);

	g_string_append_printf(out, "gputrace: %s: %u", safe, step->ranks->len);
	if (step->size > 0)
		g_string_append_printf(out, " of %lld", step->size);
	g_string_append(out, " ranks\n");
	add_first(out, step);
	for (u32 i = 0; i < step->groups->len; i++)
		add_group(out, step->groups->pdata[i]);
	add_ranks(out, "differs", step->differing,
		  "not in the collective that the rest are waiting in, so look there");
	add_ranks(
		out, "missing", step->missing,
		"no trace was given; under --only-on-fault, a rank that is stuck on the host leaves none");
	add_ranks(out, "crashed", step->crashed,
		  "crashed on the host, by a signal such as SIGSEGV or SIGABRT");
	add_ranks(out, "killed", step->killed, "merely killed, with nothing wrong on the GPU");
	add_ranks(out, "exited", step->exited, "nothing wrong on the GPU");
}

static GString *new_paragraph(GString *out)
{
	return out->len ? g_string_append_c(out, '\n') : out;
}

static void add_step(GString *out, const struct job_step *step, GPtrArray *incidents, bool verbose)
{
	add_summary(new_paragraph(out), step);
	for (u32 i = 0; !verbose && i < step->groups->len; i++) {
		const struct incident *first = ((struct group *)step->groups->pdata[i])->first;

		if (!first->in_collective)
			text_add_incident(new_paragraph(out), first, verbose);
	}
	for (u32 i = 0; verbose && i < incidents->len; i++)
		if (job_step_has(step, incidents->pdata[i]))
			text_add_incident(new_paragraph(out), incidents->pdata[i], verbose);
}

void text_add_diagnosis(GString *out, GPtrArray *incidents, GPtrArray *steps, bool verbose)
{
	for (u32 i = 0; i < steps->len; i++)
		add_step(out, steps->pdata[i], incidents, verbose);
	for (u32 i = 0; i < incidents->len; i++) {
		bool shown = false;

		for (u32 s = 0; s < steps->len; s++)
			shown |= job_step_has(steps->pdata[s], incidents->pdata[i]);
		if (!shown)
			text_add_incident(new_paragraph(out), incidents->pdata[i], verbose);
	}
}
