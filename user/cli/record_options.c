// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <argp.h>
#include <string.h>
#include <unistd.h>

#include "cli/options.h"
#include "cli/record_options.h"
#include "util/log.h"
#include "util/units.h"

#define KEEP_DEFAULT	     (64 * MiB)
#define SAVE_TIMEOUT_DEFAULT (60 * NSEC_PER_SEC)
#define RING_BYTES_DEFAULT   (32 * MiB)

enum {
	OPTION_CGROUP = 256,
	OPTION_ALL,
	OPTION_DURATION,
	OPTION_RING_SIZE,
	OPTION_LEVEL,
	OPTION_STACKS,
	OPTION_HANG_TIMEOUT,
	OPTION_KEEP,
	OPTION_ONLY_ON_FAULT,
	OPTION_BACKEND,
	OPTION_GPU_TIME,
	OPTION_REPLACE_CODE,
	OPTION_SAVE_TIMEOUT,
};

static const struct argp_option option_table[] = {
	{ .doc = "What to trace, with its descendants:" },
	{ "pid", 'p', "PID[,PID...]", 0, "Running processes", 0 },
	{ "cgroup", OPTION_CGROUP, "PATH", 0, "The processes in a cgroup, or below it", 0 },
	{ "all", OPTION_ALL, NULL, 0, "Every process on the node", 0 },
	{ .doc = "What to record:" },
	{ "level", OPTION_LEVEL, "LEVEL", 0,
	  "'timeline' (default) has every dispatch and copy; 'faults' has only what explains a fault, and adds nothing to a launch",
	  0 },
	{ "stacks", OPTION_STACKS, "WHICH", 0,
	  "Host stacks of 'none', 'memory' calls (default), or 'all', which adds launches", 0 },
	{ "hang-timeout", OPTION_HANG_TIMEOUT, "TIME", 0,
	  "Report a queue that holds work and does not move for this long", 0 },
	{ "gpu-time", OPTION_GPU_TIME, NULL, 0,
	  "Exact times for every kernel and copy of a COMMAND", 0 },
	{ .doc = "How:" },
	{ "backend", OPTION_BACKEND, "WHICH", 0,
	  "'bpf' needs root; 'agent' needs a COMMAND; 'auto' (default) takes BPF where it is permitted",
	  0 },
	{ "replace-code", OPTION_REPLACE_CODE, "DIR", 0,
	  "Load the edited files in DIR in place of the code objects that they were dumped from",
	  0 },
	{ "output", 'o', "FILE", 0,
	  "Default out.bin. Expands %pid%, %hostname%, %job%, %step% and %rank%", 0 },
	{ "duration", OPTION_DURATION, "TIME", 0, "Stop after this long: 10, 500ms, 2.5s, 5m or 1h",
	  0 },
	{ "keep", OPTION_KEEP, "SIZE", 0, "Keep only the most recent history that fits: 1M or more",
	  0 },
	{ "only-on-fault", OPTION_ONLY_ON_FAULT, NULL, 0,
	  "Write nothing unless something goes wrong; implies --keep 64M", 0 },
	{ "save-timeout", OPTION_SAVE_TIMEOUT, "TIME", 0,
	  "How long to go on saving after the COMMAND has ended; default 60s", 0 },
	{ "ring-size", OPTION_RING_SIZE, "SIZE", 0,
	  "The buffer of events: a power of two from 256K to 1G; default 32M", 0 },
	{ "verbose", 'v', NULL, 0, "Say what is probed, and why a probe fails", 0 },
	{ 0 },
};

static const char *const levels[] = {
	[LEVEL_TIMELINE] = "timeline", [LEVEL_FAULTS] = "faults", NULL
};
static const char *const stack_choices[] = {
	[STACKS_MEMORY] = "memory", [STACKS_NONE] = "none", [STACKS_ALL] = "all", NULL
};

static const char *const backends[] = {
	[BACKEND_AUTO] = "auto", [BACKEND_BPF] = "bpf", [BACKEND_AGENT] = "agent", NULL
};

/* Returns its place among the @words, which end with NULL. */
static int parse_choice(struct argp_state *state, const char *text, const char *const *words)
{
	for (int i = 0; words[i]; i++)
		if (g_str_equal(text, words[i]))
			return i;
	argp_error(state, "'%s' is not a choice here: give one of %s", printable(text),
		   g_strjoinv(", ", (char **)words));
	return 0;
}

/* Spaces and newlines too, as in -p "$(pgrep solver)". */
static void parse_pids(struct argp_state *state, GArray *pids, const char *list)
{
	g_auto(GStrv) words = g_strsplit_set(list, ", \t\r\n", -1);
	u32 before = pids->len;

	for (char **word = words; *word; word++) {
		pid_t pid;

		if (!**word)
			continue;
		pid = option_pid(state, *word);
		g_array_append_val(pids, pid);
	}
	if (pids->len == before)
		argp_error(state, "-p has no pid: is the program running?");
}

static void check_combination(struct argp_state *state, const struct record_options *options)
{
	const struct capture_options *capture = &options->capture;
	const char *of_agent = capture->gpu_time     ? "--gpu-time" :
			       capture->replace_code ? "--replace-code" :
						       NULL;

	if (!!options->command + capture->all + (capture->pids->len || capture->cgroup) != 1)
		argp_error(
			state,
			"say what to trace: either -- COMMAND, or -p PID or --cgroup PATH, or --all");
	if (!g_strcmp0(options->output, "-") && (options->command || isatty(STDOUT_FILENO)))
		argp_error(
			state,
			"-o - needs standard output to itself, and not on a terminal: name a file");
	if (of_agent && capture->backend == BACKEND_BPF)
		argp_error(state, "%s needs the agent: leave out --backend bpf", of_agent);
	if ((of_agent || capture->backend == BACKEND_AGENT) && !options->command)
		argp_error(state, "%s works only from a program's start: give -- COMMAND",
			   of_agent ?: "the agent");
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct record_options *options = state->input;
	struct capture_options *capture = &options->capture;

	switch (key) {
	case 'p':
		parse_pids(state, capture->pids, arg);
		return 0;
	case OPTION_CGROUP:
		if (capture->cgroup)
			argp_error(state, "--cgroup comes once: give a parent of both");
		capture->cgroup = arg;
		return 0;
	case OPTION_ALL:
		capture->all = true;
		return 0;
	case 'o':
		options->output = arg;
		return 0;
	case OPTION_DURATION:
		options->duration_ns = option_duration(state, arg);
		return 0;
	case OPTION_HANG_TIMEOUT:
		capture->hang_timeout_ns = option_duration(state, arg);
		return 0;
	case OPTION_LEVEL:
		capture->level = parse_choice(state, arg, levels);
		return 0;
	case OPTION_STACKS:
		capture->stacks = parse_choice(state, arg, stack_choices);
		return 0;
	case OPTION_BACKEND:
		capture->backend = parse_choice(state, arg, backends);
		return 0;
	case OPTION_GPU_TIME:
		capture->gpu_time = true;
		return 0;
	case OPTION_REPLACE_CODE:
		capture->replace_code = arg;
		return 0;
	case OPTION_SAVE_TIMEOUT:
		options->save_timeout_ns = option_duration(state, arg);
		return 0;
	case OPTION_KEEP:
		options->keep = parse_size(arg);
		if (options->keep < TRACE_KEEP_MIN)
			argp_error(state,
				   "'%s' is not a size to keep: give 1M or more, such as 16M or 2G",
				   printable(arg));
		return 0;
	case OPTION_ONLY_ON_FAULT:
		options->only_on_fault = true;
		return 0;
	case OPTION_RING_SIZE:
		capture->ring_bytes = parse_ring_size(arg);
		if (!capture->ring_bytes)
			argp_error(state,
				   "'%s' is not a ring size: give a power of two from 256K to 1G",
				   printable(arg));
		return 0;
	case 'v':
		log_verbose = true;
		return 0;
	case ARGP_KEY_ARGS:
		options->command = state->argv + state->next;
		return 0;
	case ARGP_KEY_END:
		check_combination(state, options);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	.options = option_table,
	.parser = parse_option,
	.args_doc = "-p PID[,PID...]\n--cgroup PATH\n--all\n-- COMMAND [ARGUMENT...]",
	.doc = "Record what HIP and HSA programs ask of their GPUs. Without root, only a COMMAND.\v"
	       "Examples:\n"
	       "  sudo gputrace record -- ./solver input.dat\n"
	       "  sudo gputrace record -p 4187 --duration 10s\n"
	       "  srun gputrace record --level faults --only-on-fault -- ./solver\n"
	       "  gputrace decode out.bin",
};

void record_options_parse(struct record_options *options, int argc, char **argv)
{
	*options = (struct record_options){
		.capture = { .pids = g_array_new(false, false, sizeof(pid_t)),
			     .ring_bytes = RING_BYTES_DEFAULT },
		.save_timeout_ns = SAVE_TIMEOUT_DEFAULT,
	};
	argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, options);
	if (options->only_on_fault && !options->keep)
		options->keep = KEEP_DEFAULT;
	if ((options->capture.stacks == STACKS_ALL || options->capture.gpu_time) &&
	    options->capture.level == LEVEL_FAULTS) {
		log_warning("%s needs a probe on every launch, so the level is timeline",
			    options->capture.gpu_time ? "--gpu-time" : "--stacks all");
		options->capture.level = LEVEL_TIMELINE;
	}
}
