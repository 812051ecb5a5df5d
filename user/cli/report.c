// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <argp.h>

#include "cli/commands.h"
#include "cli/display.h"
#include "cli/trace_set.h"
#include "export/report.h"
#include "util/log.h"

#define TOP_DEFAULT 10
/* A table of text is built whole, so even 'all' has a limit. */
#define TEXT_ROWS_MAX 8192

enum {
	OPTION_JSON = 256,
	OPTION_TOP,
};

struct request {
	char **inputs;
	int input_count;
	struct selection selection;
	bool json;
	u32 top; /* or 0 */
};

static const struct argp_option options[] = {
	{ "json", OPTION_JSON, NULL, 0, "Write the report as JSON, with whole names and stacks",
	  0 },
	{ "top", OPTION_TOP, "N", 0,
	  "Show N rows of each table, or 'all'. The default is 10, and for JSON all", 0 },
	{ 0 },
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct request *request = state->input;
	guint64 top = G_MAXUINT32;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &request->selection;
		return 0;
	case OPTION_JSON:
		request->json = true;
		return 0;
	case OPTION_TOP:
		if (!g_str_equal(arg, "all") &&
		    !g_ascii_string_to_unsigned(arg, 10, 1, G_MAXUINT32, &top, NULL))
			argp_error(state,
				   "'%s' is not a number of rows: give one such as 20, or 'all'",
				   printable(arg));
		request->top = top;
		return 0;
	case ARGP_KEY_ARGS:
		request->inputs = state->argv + state->next;
		request->input_count = state->argc - state->next;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	.options = options,
	.parser = parse_option,
	.args_doc = "[FILE|DIRECTORY...]",
	.doc = "Summarise traces: kernels, GPUs, copies, waits, memory, evictions, ranks and losses. FILE is out.bin by default, and '-' is standard input.\v"
	       "Examples:\n"
	       "  gputrace report\n"
	       "  gputrace report --from 10s --rank 0-7 traces/\n"
	       "  gputrace report --json | jq '.kernels[0]'\n"
	       "\n"
	       "The exit status is 3 if a trace was damaged or incomplete.",
	.children = (const struct argp_child[]){ { .argp = &selection_argp }, { 0 } },
};

static int print(const struct request *request, const struct digest *digest)
{
	g_autofree char *text = NULL;

	if (request->json)
		return digest_print_json(digest, request->top ?: G_MAXUINT32, display_print_json);
	text = digest_text(digest, MIN(request->top ?: TOP_DEFAULT, TEXT_ROWS_MAX));
	return display_print(text);
}

static int summarise(const struct request *request, struct trace_set *traces)
{
	struct digest *digest =
		digest_new(&traces->selection, (struct period){ traces->from, traces->to });
	const struct trace_visitor visitor = {
		.next_trace = digest_next_trace,
		.record = digest_add_record,
		.sink = { digest_add_event, digest },
	};
	int err;

	digest->began = traces->began;
	/* The digest selects the time, and needs the events around it to do so. */
	traces->from = 0;
	traces->to = G_MAXUINT64;
	err = trace_set_replay(traces, &visitor);
	if (!err) {
		digest_finish(digest, &traces->totals, traces->damaged);
		err = print(request, digest);
	}
	digest_free(digest);
	return err;
}

int cmd_report(int argc, char **argv)
{
	struct request request = { .inputs = (char *[]){ "out.bin" }, .input_count = 1 };
	struct trace_set traces;
	int err;

	if (argp_parse(&argp, argc, argv, 0, NULL, &request))
		return STATUS_USAGE;
	err = trace_set_open(&traces, request.inputs, request.input_count, &request.selection) ?:
		      summarise(&request, &traces);
	trace_set_close(&traces);
	if (err)
		return STATUS_FAILURE;
	return traces.damaged ? STATUS_DAMAGED : STATUS_SUCCESS;
}
