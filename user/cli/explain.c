// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <argp.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/trace_input.h"
#include "diagnose/log.h"
#include "export/diagnosis.h"
#include "util/compare.h"
#include "util/log.h"

#define OPTION_JSON 256

struct explain {
	char **inputs;
	int input_count;
	bool json;
	bool verbose;

	GPtrArray *incidents;
	GPtrArray *logged;
	GPtrArray *members;
	u32 traces;
	bool damaged;
	bool unreadable;
};

static const struct argp_option options[] = {
	{ "json", OPTION_JSON, NULL, 0, "Write the incidents as JSON", 0 },
	{ "verbose", 'v', NULL, 0,
	  "Show whole names and stacks, every candidate and rank, and a map of the addresses", 0 },
	{ 0 },
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct explain *explain = state->input;

	switch (key) {
	case OPTION_JSON:
		explain->json = true;
		return 0;
	case 'v':
		explain->verbose = true;
		return 0;
	case ARGP_KEY_ARGS:
		explain->inputs = state->argv + state->next;
		explain->input_count = state->argc - state->next;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	.options = options,
	.parser = parse_option,
	.args_doc = "[FILE...]",
	.doc = "Diagnose GPU memory faults, queue errors and hangs from traces, logs or both. '-' is standard input. With no FILE, it reads what is piped in, or else out.bin.\v"
	       "Examples:\n"
	       "  gputrace explain -v out.bin\n"
	       "  gputrace explain out.*.bin slurm-3187.out\n"
	       "  dmesg | gputrace explain\n"
	       "\n"
	       "The exit status is 3 if a trace was damaged or incomplete.",
};

static void close_cases(struct explain *explain, struct casebook *casebook, const char *path)
{
	for (u32 i = 0; i < casebook_count(casebook); i++) {
		struct incident *incident = casebook_diagnose(casebook, i);

		if (!incident)
			continue;
		incident->source = g_strdup(path);
		g_ptr_array_add(explain->incidents, incident);
	}
	if (casebook_overflow(casebook))
		log_warning("%s has %llu more incidents than there is room to diagnose", path,
			    casebook_overflow(casebook));
	casebook_list_members(casebook, explain->members);
	casebook_free(casebook);
}

static int read_trace(struct explain *explain, const char *path, struct input *input)
{
	struct trace_version version;
	struct trace_reader *reader;
	struct casebook *casebook;
	struct record record;
	int item = trace_reader_open_input(input, &version, &reader);

	if (item)
		return report_not_a_trace(path, item, &version);
	casebook = casebook_new();
	trace_reader_skim(reader);
	while ((item = trace_reader_next(reader, &record)) > 0) {
		/* What is missing may have been a buffer's. */
		if (item == TRACE_GAP)
			record = (struct record){ .type = RECORD_LOST,
						  .time = trace_reader_condition(reader)->end_time,
						  .lost = { 1, "frames" } };
		casebook_add(casebook, &record);
	}
	close_cases(explain, casebook, path);
	if (item)
		report_unreadable(path, item);
	else
		report_condition(path, trace_reader_condition(reader), &version);
	explain->traces++;
	explain->damaged |= !trace_is_intact(trace_reader_condition(reader));
	trace_reader_close(reader);
	return item;
}

static int read_input(struct explain *explain, const char *path)
{
	int fd = is_standard_stream(path) ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	const char *name = is_standard_stream(path) ? "standard input" : path;
	struct input input;
	int err;

	if (fd < 0)
		return report_unreadable(name, -errno);
	err = input_open(&input, fd);
	if (err)
		report_unreadable(name, err);
	else if (is_trace_stub(&input))
		err = report_trace_stub(name);
	else if (trace_has_signature(&input))
		err = read_trace(explain, path, &input);
	else
		err = log_read(&input, name, explain->logged);
	close(fd);
	return err;
}

static void report_empty(const char *path, bool is_error)
{
	bool piped = is_standard_stream(path);
	const char *name = piped ? "standard input" : path;
	const char *cure =
		piped ? "check the command that feeds it (dmesg may need sudo), or name a file" :
			"name a trace, a job's output or a kernel log that has something in it";

	if (is_error)
		log_error(-ENODATA, "%s is empty; %s", name, cure);
	else
		log_warning("%s is empty%s%s", name, piped ? "; " : "", piped ? cure : "");
}

static void read_inputs(struct explain *explain)
{
	g_autoptr(GPtrArray) empty = g_ptr_array_new();
	bool all_empty;

	/* One rank's bad file should not cost the diagnosis of the rest. */
	for (int i = 0; i < explain->input_count; i++) {
		int err = read_input(explain, explain->inputs[i]);

		if (err == -ENODATA)
			g_ptr_array_add(empty, explain->inputs[i]);
		else if (err)
			explain->unreadable = true;
	}
	/* A job leaves empty .err files beside its logs, but by themselves they clear nothing. */
	all_empty = empty->len == (u32)explain->input_count;
	for (u32 i = 0; i < empty->len; i++)
		report_empty(empty->pdata[i], all_empty);
	explain->unreadable |= all_empty;
}

/* A log that has no times keeps its order, after the rest. */
static int earliest_first(const void *left, const void *right)
{
	const struct incident *a = *(void *const *)left, *b = *(void *const *)right;

	return COMPARE((u64)a->realtime_ns, (u64)b->realtime_ns);
}

static char *diagnosis_text(const struct explain *explain, GPtrArray *steps)
{
	GString *out = g_string_new(NULL);

	text_add_diagnosis(out, explain->incidents, steps, explain->verbose);
	if (!out->len && !explain->unreadable)
		g_string_append_printf(out, "gputrace: no fault, queue error or hang is in %s\n",
				       explain->input_count > 1 ? "these files" :
				       explain->traces		? "this trace" :
								  "this log");
	return g_string_free(out, false);
}

static int print(const struct explain *explain)
{
	g_autoptr(GPtrArray) steps = job_steps_of(explain->incidents, explain->members);
	g_autofree char *text = explain->json ? diagnosis_json(explain->incidents, steps) :
						diagnosis_text(explain, steps);

	if (printf(explain->json ? "%s\n" : "%s", text) < 0 || fflush(stdout))
		return log_error(-errno, "cannot write to standard output: %s; send it elsewhere",
				 g_strerror(errno));
	return 0;
}

int cmd_explain(int argc, char **argv)
{
	g_autoptr(GPtrArray) incidents = g_ptr_array_new_with_free_func(incident_free);
	g_autoptr(GPtrArray) logged = g_ptr_array_new_with_free_func(incident_free);
	g_autoptr(GPtrArray) members = g_ptr_array_new_with_free_func(member_free);
	struct explain explain = {
		.inputs = (char *[]){ is_piped_in() ? "-" : "out.bin" },
		.input_count = 1,
		.incidents = incidents,
		.logged = logged,
		.members = members,
	};

	if (argp_parse(&argp, argc, argv, 0, NULL, &explain))
		return STATUS_USAGE;
	read_inputs(&explain);
	log_match(incidents, logged);
	g_ptr_array_sort(incidents, earliest_first);
	if (((incidents->len || !explain.unreadable) && print(&explain)) || explain.unreadable)
		return STATUS_FAILURE;
	return explain.damaged ? STATUS_DAMAGED : STATUS_SUCCESS;
}
