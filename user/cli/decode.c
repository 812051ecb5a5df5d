// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <argp.h>
#include <errno.h>
#include <glib.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/trace_input.h"
#include "cli/trace_set.h"
#include "export/export.h"
#include "export/summary.h"
#include "util/log.h"
#include "util/units.h"

struct decode {
	char **inputs;
	int input_count;
	struct selection selection;
	const char *output_path;
	const struct export_format *format;

	struct trace_set traces;
	/* The format uses one of these two. */
	struct outfile file;
	struct outdir directory;
	void *exporter;
	struct summary summary;
	u64 warning_size;
};

static const struct argp_option options[] = {
	{ "format", 'f', "FORMAT", 0,
	  "One of those below. The default follows the output's extension, or is the first", 0 },
	{ "output", 'o', "PATH", 0,
	  "Write to PATH, or with '-' to standard output. The default for out.bin is 'out' and the format's extension",
	  0 },
	{ 0 },
};

static char *format_names(void)
{
	GString *names = g_string_new(NULL);

	for (const struct export_format *const *format = export_formats; *format; format++)
		g_string_append_printf(names, "%s'%s'",
				       !names->len ? "" :
				       format[1]   ? ", " :
						     " or ",
				       (*format)->name);
	return g_string_free(names, false);
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct decode *decode = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &decode->selection;
		return 0;
	case 'f':
		decode->format = export_format_named(arg);
		if (!decode->format)
			argp_error(state, "'%s' is not a format: use %s", printable(arg),
				   format_names());
		return 0;
	case 'o':
		if (!*arg)
			argp_error(state, "the output's name is empty");
		decode->output_path = arg;
		return 0;
	case ARGP_KEY_ARGS:
		decode->inputs = state->argv + state->next;
		decode->input_count = state->argc - state->next;
		return 0;
	case ARGP_KEY_SUCCESS:
		if (decode->format && decode->format->open_directory && decode->output_path &&
		    is_standard_stream(decode->output_path))
			argp_error(state,
				   "the %s format is several files; name a directory with -o",
				   decode->format->name);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static char *list_formats(int key, const char *text, void *input)
{
	GString *help;

	if (key != ARGP_KEY_HELP_POST_DOC)
		return (char *)text;
	help = g_string_new("Formats:\n");
	for (const struct export_format *const *format = export_formats; *format; format++)
		g_string_append_printf(help, "  %-10s%-10s%s\n", (*format)->name,
				       (*format)->extension, (*format)->summary);
	g_string_append_printf(help, "\n%s", text);
	return g_string_free(help, false);
}

static const struct argp argp = {
	.options = options,
	.parser = parse_option,
	.args_doc = "[FILE|DIRECTORY...]",
	.doc = "Turn traces into one timeline. FILE is out.bin by default, and '-' is standard input.\v"
	       "Examples:\n"
	       "  gputrace decode                    write out.pftrace, for ui.perfetto.dev\n"
	       "  gputrace decode --around-fault -o job.pftrace traces/\n"
	       "  gputrace decode -f csv -o tables --kernel gemm\n"
	       "  gputrace decode -f jsonl -o - | jq 'select(.type == \"copy\")'\n"
	       "\n"
	       "The exit status is 3 if a trace was damaged or incomplete. The timeline then holds all that could be read.",
	.children = (const struct argp_child[]){ { .argp = &selection_argp }, { 0 } },
	.help_filter = list_formats,
};

static char *default_output(const struct decode *decode)
{
	const char *input = decode->inputs[0];
	int stem = strlen(input) - (g_str_has_suffix(input, ".bin") ? strlen(".bin") : 0);
	struct stat file;

	/* Nothing belongs beside a pipe's name, such as /dev/fd/63. */
	if (decode->input_count > 1 || is_standard_stream(input) ||
	    (!stat(input, &file) && !S_ISREG(file.st_mode)))
		return g_strconcat("out", decode->format->extension, NULL);
	return g_strdup_printf("%.*s%s", stem, input, decode->format->extension);
}

static int report_unwritable(const struct decode *decode, int err)
{
	const char *path = decode->output_path;
	bool full = err == -ENOSPC || err == -EDQUOT || err == -EFBIG;

	return log_error(err, "cannot write %s: %s; %schoose another output with -o",
			 is_standard_stream(path) ? "to standard output" : path, strerror(-err),
			 full ? "make room, or " : "");
}

static int report_overwrite(const char *trace)
{
	return log_error(-EEXIST, "the output would overwrite the trace %s; choose another with -o",
			 trace);
}

static int check_directory(const struct decode *decode)
{
	g_autofree char *stranger = outdir_find_stranger(
		decode->output_path, decode->format->contents, decode->format->signature);

	if (!stranger)
		return 0;
	return log_error(
		-EEXIST,
		"the output would replace %s, which is not from an earlier one; choose another directory with -o",
		stranger);
}

static int check_output(const struct decode *decode)
{
	const char *input, *path = decode->output_path;
	bool is_stream = is_standard_stream(path);
	struct stat output;

	if (stat_stream(path, STDOUT_FILENO, &output))
		return 0;
	if (S_ISDIR(output.st_mode) && decode->format->contents)
		return check_directory(decode);
	input = trace_set_find_file(&decode->traces, &output);
	if (input)
		return report_overwrite(input);
	if (S_ISREG(output.st_mode) && !is_stream && file_starts_with(path, TRACE_SIGNATURE))
		return report_overwrite(path);
	if (decode->format->binary && is_stream && isatty(STDOUT_FILENO))
		return log_error(-EINVAL,
				 "the %s format is not text; redirect it, or use '-f jsonl'",
				 decode->format->name);
	return 0;
}

static void warn_of_size(struct decode *decode)
{
	log_warning(
		"the timeline is past %s, which may be too large for the viewer; select a part with %s--from and --to, --around-fault, --gpu or --kernel, or see 'gputrace report'",
		bytes_in_words(decode->warning_size).text,
		decode->traces.inputs->len > 1 ? "--rank, " : "");
	decode->warning_size = G_MAXUINT64;
}

static void deliver(void *context, const struct event *event)
{
	struct decode *decode = context;

	summary_add(&decode->summary, event);
	decode->format->write(decode->exporter, event);
	if (decode->file.flushed > decode->warning_size)
		warn_of_size(decode);
}

static void next_trace(void *context, const struct origin *origin)
{
	struct decode *decode = context;

	decode->summary.origin = origin;
	decode->format->next_trace(decode->exporter, origin);
}

static int open_output(struct decode *decode)
{
	const struct export_format *format = decode->format;
	int err = format->open ?
			  outfile_open(&decode->file, decode->output_path, decode->traces.mode) :
			  outdir_open(&decode->directory, decode->output_path, decode->traces.mode);

	if (err)
		return report_unwritable(decode, err);
	decode->exporter = format->open ? format->open(&decode->file) :
					  format->open_directory(&decode->directory);
	decode->warning_size = format->viewer_bytes ?: G_MAXUINT64;
	return 0;
}

static int close_output(struct decode *decode, int err)
{
	const struct export_format *format = decode->format;

	/* The exporter then has nothing to finish. */
	if (err)
		decode->file.error = decode->directory.error = -ECANCELED;
	format->close(decode->exporter);
	if (format->open)
		return outfile_commit(&decode->file);
	return outdir_commit(&decode->directory, format->contents);
}

static int decode_all(struct decode *decode)
{
	const struct trace_visitor visitor = {
		.next_trace = next_trace,
		.sink = { deliver, decode },
		.keeps_clocks = decode->format->keeps_clocks,
		.holds_buffers_over = decode->format->viewer,
		.error = decode->format->open ? &decode->file.error : &decode->directory.error,
	};
	const char *viewer = decode->format->viewer;
	int write_err, err = check_output(decode) ?: open_output(decode);

	if (err)
		return err;
	err = trace_set_replay(&decode->traces, &visitor);
	write_err = close_output(decode, err);
	if (err || write_err)
		return err ?: report_unwritable(decode, write_err);

	summary_print(&decode->summary, &decode->traces.totals);
	if (selection_is_partial(&decode->selection) && !summary_has_work(&decode->summary))
		log_warning(
			"the selection holds no GPU work; 'gputrace report' shows the kernels, the GPUs and the length of a trace");
	if (!is_standard_stream(decode->output_path))
		log_info("wrote %s%s%s", decode->output_path, viewer ? "; " : "", viewer ?: "");
	return 0;
}

int cmd_decode(int argc, char **argv)
{
	struct decode decode = { .inputs = (char *[]){ "out.bin" }, .input_count = 1 };
	g_autofree char *default_path = NULL;
	int err;

	if (argp_parse(&argp, argc, argv, 0, NULL, &decode))
		return STATUS_USAGE;
	if (!decode.format && decode.output_path)
		decode.format = export_format_of_path(decode.output_path);
	if (!decode.format)
		decode.format = export_formats[0];
	if (!decode.output_path) {
		default_path = default_output(&decode);
		decode.output_path = default_path;
	}

	/* A file size limit is then an error like a full disk. */
	signal(SIGXFSZ, SIG_IGN);
	err = trace_set_open(&decode.traces, decode.inputs, decode.input_count, &decode.selection) ?:
		      decode_all(&decode);
	trace_set_close(&decode.traces);
	if (err)
		return STATUS_FAILURE;
	return decode.traces.damaged ? STATUS_DAMAGED : STATUS_SUCCESS;
}
