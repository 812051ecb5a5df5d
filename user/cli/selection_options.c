// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/options.h"
#include "cli/selection_options.h"
#include "util/log.h"
#include "util/units.h"

#define AROUND_FAULT_DEFAULT_NS NSEC_PER_SEC

enum {
	OPTION_FROM = 1024,
	OPTION_TO,
	OPTION_AROUND_FAULT,
	OPTION_PID,
	OPTION_RANK,
	OPTION_GPU,
	OPTION_KERNEL,
};

static const struct argp_option options[] = {
	{ .doc = "To select a part:", .group = 1 },
	{ "from", OPTION_FROM, "TIME", 0,
	  "Begin this long after the recording did, as in 2.5s, or at a time in nanoseconds from the timeline",
	  0 },
	{ "to", OPTION_TO, "TIME", 0, "Likewise, where to end", 0 },
	{ "around-fault", OPTION_AROUND_FAULT, "TIME", OPTION_ARG_OPTIONAL,
	  "This long (1s) before and after the first fault or hang", 0 },
	{ "pid", OPTION_PID, "LIST", 0, "These processes, as in 4187,4190-4197", 0 },
	{ "rank", OPTION_RANK, "LIST", 0, "These ranks", 0 },
	{ "gpu", OPTION_GPU, "LIST", 0, "These GPUs, by their index on each host", 0 },
	{ "kernel", OPTION_KERNEL, "TEXT", 0,
	  "Only dispatches whose kernel's name contains TEXT, in which * and ? are wildcards. It can be repeated",
	  0 },
	{ 0 },
};

static struct moment parse_moment(struct argp_state *state, const char *text)
{
	guint64 ns;

	/* As seconds it would be decades. */
	if (g_ascii_string_to_unsigned(text, 10, NSEC_PER_SEC, G_MAXINT64, &ns, NULL))
		return (struct moment){ .given = true, .absolute = true, .ns = ns };
	if (g_regex_match_simple("^0+(\\.0*)?([num]?s)?$", text, G_REGEX_RAW, 0))
		return (struct moment){ .given = true };
	return (struct moment){ .given = true, .ns = option_duration(state, text) };
}

static void parse_list(struct argp_state *state, GArray **ranges, const char *text)
{
	g_auto(GStrv) items = g_strsplit(text, ",", -1);
	bool valid = *items;

	*ranges = *ranges ?: g_array_new(false, false, sizeof(struct number_range));
	for (char **item = items; valid && *item; item++) {
		g_auto(GStrv) ends = g_strsplit(g_strstrip(*item), "-", 2);
		guint64 first = 0, last = 0;

		valid = *ends &&
			g_ascii_string_to_unsigned(ends[0], 10, 0, G_MAXINT32, &first, NULL) &&
			g_ascii_string_to_unsigned(ends[1] ?: ends[0], 10, first, G_MAXINT32, &last,
						   NULL);
		g_array_append_vals(*ranges, &(struct number_range){ first, last }, 1);
	}
	if (!valid)
		argp_error(state, "'%s' is not a list of numbers: give one such as 3 or 0,4-7",
			   printable(text));
}

static void add_kernel(struct selection *selection, const char *text)
{
	g_autofree char *valid = g_utf8_make_valid(text, -1);

	selection->kernels = selection->kernels ?: g_ptr_array_new_with_free_func(g_free);
	g_ptr_array_add(selection->kernels, g_strconcat("*", valid, "*", NULL));
}

static void check_times(struct argp_state *state, const struct selection *selection)
{
	const struct moment *from = &selection->from, *to = &selection->to;

	if (selection->around_fault_ns && (from->given || to->given))
		argp_error(state, "give either --around-fault, or --from and --to");
	if (from->given && to->given && from->absolute == to->absolute && from->ns > to->ns)
		argp_error(state, "--from is later than --to");
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct selection *selection = state->input;

	switch (key) {
	case OPTION_FROM:
		selection->from = parse_moment(state, arg);
		return 0;
	case OPTION_TO:
		selection->to = parse_moment(state, arg);
		return 0;
	case OPTION_AROUND_FAULT:
		selection->around_fault_ns =
			arg ? option_duration(state, arg) : AROUND_FAULT_DEFAULT_NS;
		return 0;
	case OPTION_PID:
		parse_list(state, &selection->pids, arg);
		return 0;
	case OPTION_RANK:
		parse_list(state, &selection->ranks, arg);
		return 0;
	case OPTION_GPU:
		parse_list(state, &selection->gpus, arg);
		return 0;
	case OPTION_KERNEL:
		add_kernel(selection, arg);
		return 0;
	case ARGP_KEY_END:
		check_times(state, selection);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp selection_argp = { .options = options, .parser = parse_option };
