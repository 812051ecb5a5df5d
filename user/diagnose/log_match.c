// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Folds together the incidents that tell of one fault. */
#include "diagnose/log.h"
#include "diagnose/log_fit.h"
#include "diagnose/log_message.h"

/* The lines about one fault follow each other at once, though other ranks may print in between. */
#define FOLLOWS_WITHIN_LINES 64

#define ADVICE \
	"A log seldom shows the cause. To find it, run under 'gputrace record --level faults'."
#define RECORDED \
	"'gputrace record' diagnosed this. Read on in the log, or give explain its trace too."
#define AMBIGUOUS "This may be the same fault as another one shown, but the log does not say which."

static bool is_traced(const struct incident *incident)
{
	return incident->line == NOT_KNOWN;
}

static void remove_note(struct incident *incident, const char *note)
{
	u32 index;

	if (g_ptr_array_find_with_equal_func(incident->notes, note, g_str_equal, &index))
		g_ptr_array_remove_index(incident->notes, index);
}

static void add_note_once(struct incident *incident, const char *note)
{
	if (!g_ptr_array_find_with_equal_func(incident->notes, note, g_str_equal, NULL))
		incident_add_note(incident, "%s", note);
}

static void fill_number(s64 *number, s64 other)
{
	if (*number == NOT_KNOWN)
		*number = other;
}

static void fill_text(char **text, const char *other)
{
	if (!*text)
		*text = g_strdup(other);
}

static void fold_facts(struct witness *known, const struct witness *logged)
{
	GPtrArray *facts = logged->incident->facts;
	GString *names = g_string_new(NULL);
	struct fact *kind;

	for (u32 i = 0; i < facts->len; i++) {
		const struct fact *fact = facts->pdata[i];

		if (!logged_fact(known->incident, fact->key))
			incident_add_fact(known->incident, fact->key, fact->value, fact->meaning);
	}
	known->kinds |= logged->kinds;
	for (int i = 0; i < INCIDENT_MESSAGES; i++)
		if (known->kinds & 1U << i)
			g_string_append_printf(names, "%s%s", names->len ? ", " : "",
					       message_kind_name(i));
	kind = logged_fact(known->incident, "kind");
	g_free(kind->value);
	kind->value = g_string_free(names, false);
}

static void fold_findings(struct incident *into, const struct incident *from)
{
	fill_text(&into->title, from->title);
	if (into->title) {
		/* A hang recovery at address 0 is no null pointer. */
		into->cause = CAUSE_UNKNOWN;
		into->confidence = CONFIDENCE_UNKNOWN;
	} else if (into->cause == CAUSE_UNKNOWN) {
		into->cause = from->cause;
		into->confidence = from->confidence;
	}
	if (!into->candidates->len && from->candidates->len) {
		const struct candidate *named = from->candidates->pdata[0];
		struct candidate *candidate = incident_add_candidate(into, named->type);

		candidate->kernel = g_strdup(named->kernel);
		candidate->action = g_strdup(named->action);
		candidate->evidence = g_strdup(named->evidence);
	}
}

/* Whatever was running, and whatever lay at the address, only happened to be there. */
static void blame_hardware(struct incident *into, const struct incident *from)
{
	if (into->cause == CAUSE_HARDWARE)
		return;
	incident_acquit(into);
	if (is_traced(into))
		g_ptr_array_set_size(into->notes, 0);
	g_free(into->title);
	into->title = g_strdup(from->title);
	into->cause = CAUSE_HARDWARE;
	into->confidence = from->confidence;
}

static void learn(struct witness *known, const struct witness *logged)
{
	struct incident *into = known->incident, *from = logged->incident;

	fold_facts(known, logged);
	if (into->cause == CAUSE_HARDWARE || from->cause == CAUSE_HARDWARE)
		blame_hardware(into, from);
	else if (!is_traced(into))
		fold_findings(into, from);
	if (!is_traced(into))
		fill_number(&into->realtime_ns, from->realtime_ns);
	fill_number(&into->pid, from->pid);
	fill_number(&into->rank, from->rank);
	fill_number(&into->kfd_node, from->kfd_node);
	fill_number(&into->hip_device, from->hip_device);
	fill_text(&into->process, from->process);
	fill_text(&into->host, from->host);
	fill_text(&into->pci, from->pci);
	if (!into->has_address) {
		into->has_address = from->has_address;
		into->address = from->address;
	}
	for (u32 i = 0; i < from->notes->len; i++)
		add_note_once(into, from->notes->pdata[i]);
}

static void fold(struct witness *known, struct witness *logged)
{
	learn(known, logged);
	known->incident->count = MAX(known->incident->count, logged->incident->count);
	known->ambiguous = false;
	g_clear_pointer(&logged->incident, incident_free);
}

static bool is_logged(const struct witness *witness)
{
	return witness->incident && !is_traced(witness->incident);
}

static bool is_in_group(const struct witness *witness, u32 kinds)
{
	return witness->kinds == kinds && is_logged(witness);
}

static bool precedes_runtime_line(const struct witness *earlier, const struct witness *later)
{
	return earlier->kinds == 1U << MESSAGE_HIP_FAULT &&
	       later->kinds == 1U << MESSAGE_ROCR_FAULT;
}

/* The runtime and the recorder race to print. */
static bool is_headline_and_line(const struct witness *earlier, const struct witness *later)
{
	u32 headline = 1U << MESSAGE_HEADLINE;

	return (earlier->kinds == headline || later->kinds == headline) &&
	       !(earlier->kinds & later->kinds) &&
	       !((earlier->kinds | later->kinds) & DRIVER_KINDS);
}

/* Where nothing else tells processes apart, a line belongs to the only one waiting for it. */
static void pair_neighbours(struct witness *witnesses, u32 count,
			    bool (*may_pair)(const struct witness *, const struct witness *))
{
	for (struct witness *later = witnesses; later < witnesses + count; later++) {
		struct witness *only = NULL;
		int fitting = 0;

		if (!is_logged(later))
			continue;
		for (struct witness *earlier = witnesses; earlier < later; earlier++) {
			if (!is_logged(earlier) || !may_pair(earlier, later) ||
			    g_strcmp0(earlier->incident->source, later->incident->source) ||
			    later->incident->line - earlier->incident->line >
				    FOLLOWS_WITHIN_LINES ||
			    log_fit(earlier, later) == NO_FIT)
				continue;
			only = earlier;
			fitting++;
		}
		if (fitting != 1)
			continue;
		/* The lines of several processes can be alike, and were then counted as one. */
		if (only->incident->count > later->incident->count) {
			only->incident->count -= later->incident->count;
			only->shared = true;
			learn(later, only);
		} else if (only->shared) {
			fold(later, only);
		} else {
			fold(only, later);
		}
	}
}

static void consider(struct witness *witness, struct witness *other, int how_well)
{
	if (witness->best && how_well == witness->best_fit) {
		witness->tied = true;
	} else if (!witness->best || how_well > witness->best_fit) {
		witness->best = other;
		witness->best_fit = how_well;
		witness->tied = false;
	}
}

/* The same messages may be in two logs, as in dmesg's output and in the journal. */
static void fold_copies(struct witness *witnesses, u32 count)
{
	for (struct witness *copy = witnesses; copy < witnesses + count; copy++)
		for (struct witness *first = witnesses; first < copy && copy->incident; first++)
			if (is_in_group(first, copy->kinds) && !is_traced(copy->incident) &&
			    log_fit(first, copy) != NO_FIT)
				fold(first, copy);
}

/*
 * Lets the witnesses that hold just these @kinds meet the traces, or else the other logs. Two are
 * folded only if each fits the other better than it fits anything else.
 */
static bool match_group(struct witness *witnesses, u32 count, u32 kinds, bool with_traces)
{
	struct witness *end = witnesses + count;
	bool folded = false;

	for (struct witness *witness = witnesses; witness < end; witness++) {
		witness->best = NULL;
		witness->tied = false;
	}
	for (struct witness *logged = witnesses; logged < end; logged++) {
		if (!is_in_group(logged, kinds))
			continue;
		for (struct witness *known = witnesses; known < end; known++) {
			int how_well;

			if (!known->incident || is_in_group(known, kinds) ||
			    is_traced(known->incident) != with_traces)
				continue;
			how_well = log_fit(known, logged);
			if (how_well == NO_FIT)
				continue;
			consider(known, logged, how_well);
			consider(logged, known, how_well);
		}
	}
	for (struct witness *witness = witnesses; witness < end; witness++) {
		struct witness *other = witness->best;

		if (other && (witness->tied || other->tied) && is_in_group(witness, kinds))
			witness->ambiguous = true;
		if (!other || other < witness || other->best != witness || witness->tied ||
		    other->tied)
			continue;
		if (is_traced(other->incident))
			fold(other, witness);
		else
			fold(witness, other);
		folded = true;
	}
	return folded;
}

static void match_all(struct witness *witnesses, u32 count)
{
	bool folded = true;

	pair_neighbours(witnesses, count, precedes_runtime_line);
	pair_neighbours(witnesses, count, is_headline_and_line);
	fold_copies(witnesses, count);
	/* What one fold adds, such as a pid, may settle another. */
	while (folded) {
		folded = false;
		for (u32 kinds = 1; kinds < 1U << INCIDENT_MESSAGES; kinds++)
			folded |= match_group(witnesses, count, kinds, true);
		for (u32 kinds = 1; !folded && kinds < 1U << INCIDENT_MESSAGES; kinds++)
			folded = match_group(witnesses, count, kinds, false);
	}
}

static bool needs_trace(const struct incident *incident)
{
	return !is_traced(incident) && incident->cause != CAUSE_HARDWARE;
}

void log_match(GPtrArray *incidents, GPtrArray *logged)
{
	gsize known_count, logged_count;
	g_autofree void **known = g_ptr_array_steal(incidents, &known_count);
	g_autofree void **added = g_ptr_array_steal(logged, &logged_count);
	u32 count = known_count + logged_count;
	g_autofree struct witness *witnesses = g_new0(struct witness, count);
	bool advised = false;

	for (u32 i = 0; i < count; i++) {
		witnesses[i].incident = i < known_count ? known[i] : added[i - known_count];
		witnesses[i].kinds = logged_kinds(witnesses[i].incident);
		/* An earlier match gave these, and this one may settle them. */
		remove_note(witnesses[i].incident, ADVICE);
		remove_note(witnesses[i].incident, RECORDED);
		remove_note(witnesses[i].incident, AMBIGUOUS);
	}
	if (count)
		match_all(witnesses, count);
	for (u32 i = 0; i < count; i++) {
		struct incident *incident = witnesses[i].incident;

		if (!incident)
			continue;
		if (witnesses[i].ambiguous)
			add_note_once(incident, AMBIGUOUS);
		if (needs_trace(incident) && witnesses[i].kinds & 1U << MESSAGE_HEADLINE) {
			add_note_once(incident, RECORDED);
		} else if (needs_trace(incident) && !advised) {
			add_note_once(incident, ADVICE);
			advised = true;
		}
		g_ptr_array_add(incidents, incident);
	}
}
