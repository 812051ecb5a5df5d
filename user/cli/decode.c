// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <argp.h>
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/trace_input.h"
#include "export/export.h"
#include "export/summary.h"
#include "model/replay.h"
#include "util/log.h"

struct decode {
	char **inputs;
	int input_count;
	const char *output_path;
	const struct export_format *format;

	mode_t mode; /* no more open than the traces */
	struct outfile output;
	void *exporter;
	struct summary summary;
	bool damaged;
};

static const struct argp_option options[] = {
	{ "format", 'f', "FORMAT", 0,
	  "'perfetto' or 'jsonl'. The default follows the output's extension, or is 'perfetto'",
	  0 },
	{ "output", 'o', "PATH", 0,
	  "Write to PATH, or with '-' to standard output. The default for out.bin is out.pftrace or out.jsonl",
	  0 },
	{ 0 },
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct decode *decode = state->input;

	switch (key) {
	case 'f':
		decode->format = export_format_named(arg);
		if (!decode->format)
			argp_error(state, "'%s' is not a format: use 'perfetto' or 'jsonl'",
				   printable(arg));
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
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	.options = options,
	.parser = parse_option,
	.args_doc = "[FILE...]",
	.doc = "Turn traces into one timeline. FILE is out.bin by default, and '-' is standard input.\v"
	       "Examples:\n"
	       "  gputrace decode                    write out.pftrace, for ui.perfetto.dev\n"
	       "  gputrace decode -o all.pftrace rank0.bin rank1.bin\n"
	       "  gputrace decode -f jsonl -o - | jq 'select(.type == \"copy\")'\n"
	       "\n"
	       "The exit status is 3 if a trace was damaged or incomplete. The timeline then holds all that could be read.",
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

static int stat_stream(const char *path, int standard, struct stat *file)
{
	return is_standard_stream(path) ? fstat(standard, file) : stat(path, file);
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

static bool is_trace(const char *path)
{
	char start[sizeof(TRACE_SIGNATURE)] = "";
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = read(fd, start, sizeof(start) - 1);

	close(fd);
	return length > 0 && !strcmp(start, TRACE_SIGNATURE);
}

/* A typing mistake in the last of many names should not cost a long decode, nor a trace. */
static int check_paths(struct decode *decode)
{
	struct stat output, input;
	bool exists = !stat_stream(decode->output_path, STDOUT_FILENO, &output);

	decode->mode = 0666;
	for (int i = 0; i < decode->input_count; i++) {
		if (stat_stream(decode->inputs[i], STDIN_FILENO, &input))
			return report_unreadable(decode->inputs[i], -errno);
		if (exists && S_ISREG(input.st_mode) && input.st_dev == output.st_dev &&
		    input.st_ino == output.st_ino)
			return report_overwrite(decode->inputs[i]);
		decode->mode &= input.st_mode | S_IRUSR | S_IWUSR;
	}
	if (exists && S_ISREG(output.st_mode) && !is_standard_stream(decode->output_path) &&
	    is_trace(decode->output_path))
		return report_overwrite(decode->output_path);
	if (decode->format->binary && is_standard_stream(decode->output_path) &&
	    isatty(STDOUT_FILENO))
		return log_error(-EINVAL,
				 "the %s format is not text; redirect it, or use '-f jsonl'",
				 decode->format->name);
	return 0;
}

static void deliver(void *context, const struct event *event)
{
	struct decode *decode = context;

	summary_add(&decode->summary, event);
	decode->format->write(decode->exporter, event);
}

static int export_trace(struct decode *decode, struct trace_reader *reader)
{
	if (decode->format->next_trace)
		decode->format->next_trace(decode->exporter);
	return model_replay(reader, (struct event_sink){ deliver, decode }, &decode->summary.totals,
			    &decode->output.error);
}

static int decode_stream(struct decode *decode, const char *path, int fd)
{
	struct trace_version version;
	struct trace_reader *reader;
	int err = trace_reader_open(fd, &version, &reader);

	if (err)
		return report_not_a_trace(path, err, &version);
	err = export_trace(decode, reader);
	if (err) {
		report_unreadable(path, err);
	} else if (decode->output.error) {
		err = report_unwritable(decode, decode->output.error);
	} else {
		report_condition(path, trace_reader_condition(reader), &version);
		decode->damaged |= !trace_is_intact(trace_reader_condition(reader));
	}
	trace_reader_close(reader);
	return err;
}

static int decode_file(struct decode *decode, const char *path)
{
	int fd, err;

	if (is_standard_stream(path))
		return decode_stream(decode, "standard input", STDIN_FILENO);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return report_unreadable(path, -errno);
	err = decode_stream(decode, path, fd);
	close(fd);
	return err;
}

static int decode_all(struct decode *decode)
{
	int err = outfile_open(&decode->output, decode->output_path, decode->mode);

	if (err)
		return report_unwritable(decode, err);
	decode->exporter = decode->format->open(&decode->output);
	for (int i = 0; i < decode->input_count && !err; i++)
		err = decode_file(decode, decode->inputs[i]);
	if (decode->format->close)
		decode->format->close(decode->exporter);
	if (err) {
		outfile_discard(&decode->output);
		return err;
	}
	err = outfile_commit(&decode->output);
	return err ? report_unwritable(decode, err) : 0;
}

int cmd_decode(int argc, char **argv)
{
	struct decode decode = { .inputs = (char *[]){ "out.bin" }, .input_count = 1 };
	g_autofree char *default_path = NULL;
	const char *viewer;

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
	if (check_paths(&decode) || decode_all(&decode))
		return STATUS_FAILURE;

	summary_print(&decode.summary);
	viewer = decode.format->viewer;
	if (!is_standard_stream(decode.output_path))
		log_info("wrote %s%s%s", decode.output_path, viewer ? "; " : "", viewer ?: "");
	return decode.damaged ? STATUS_DAMAGED : STATUS_SUCCESS;
}
