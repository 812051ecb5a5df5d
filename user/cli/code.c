// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <argp.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/trace_input.h"
#include "export/code.h"
#include "util/log.h"

#define OPTION_JSON 256

struct code {
	bool dump;
	bool json;
	bool all;
	const char *input;
	const char *directory;

	struct catalogue *catalogue;
	mode_t mode; /* no more open than the trace */
	u32 written;
	u32 present;
	u32 edited;
	int error; /* of the first file that could not be written */
	bool damaged;
};

static const struct argp_option options[] = {
	{ .doc = "For list:", .group = 1 },
	{ "all", 'a', NULL, 0, "Show every kernel, with its whole name", 0 },
	{ "json", OPTION_JSON, NULL, 0, "Print JSON, which has every kernel", 0 },
	{ .doc = "For dump:", .group = 2 },
	{ "output", 'o', "DIR", 0, "Write each object as DIR/SHA256.hsaco", 0 },
	{ 0 },
};

static void check_options(const struct code *code, struct argp_state *state)
{
	if (!state->arg_num)
		argp_error(state, "say what to do: 'list' or 'dump'");
	else if (code->dump && (!code->directory || !*code->directory))
		argp_error(state, "name a directory for the files, with -o DIR");
	else if (code->dump && (code->json || code->all))
		argp_error(state, "--json and --all are for 'list'");
	else if (!code->dump && code->directory)
		argp_error(state, "-o is for 'dump'; redirect the list instead");
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct code *code = state->input;

	switch (key) {
	case 'a':
		code->all = true;
		return 0;
	case OPTION_JSON:
		code->json = true;
		return 0;
	case 'o':
		code->directory = arg;
		return 0;
	case ARGP_KEY_ARG:
		if (state->arg_num > 1)
			argp_error(state, "name one trace at a time");
		else if (state->arg_num)
			code->input = arg;
		else if (!strcmp(arg, "dump"))
			code->dump = true;
		else if (strcmp(arg, "list") != 0)
			argp_error(state, "'%s' is neither 'list' nor 'dump'", printable(arg));
		return 0;
	case ARGP_KEY_END:
		check_options(code, state);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	.options = options,
	.parser = parse_option,
	.args_doc = "list [FILE]\ndump [FILE] -o DIR",
	.doc = "List the GPU code objects in a trace, or write them as files. FILE is out.bin by default, and '-' is standard input.\v"
	       "Examples:\n"
	       "  gputrace code list out.bin\n"
	       "  gputrace code dump out.bin -o code\n"
	       "  gputrace-asm disassemble code/SHA256.hsaco\n"
	       "\n"
	       "A dump never replaces a file. The exit status is 3 if the trace was damaged or incomplete.",
};

static void dump_object(void *context, const struct code_entry *entry, const u8 *bytes)
{
	struct code *code = context;
	g_autofree char *path = code_file_path(code->directory, entry);
	int result;

	if (code->error)
		return;
	if (g_mkdir_with_parents(code->directory, 0777))
		result = -errno;
	else
		result = code_file_write(path, code->mode, bytes, entry->bytes);
	if (result > 0) {
		code->written++;
	} else if (!result) {
		code->present++;
	} else if (result == -EEXIST) {
		code->edited++;
		log_error(
			result,
			"%s differs from the original, so it was left alone; to get the original, move it away or choose another directory with -o",
			path);
	} else {
		code->error =
			log_error(result, "cannot write %s: %s; choose another directory with -o",
				  path, strerror(-result));
	}
}

static int read_stream(struct code *code, const char *path, int fd)
{
	struct trace_version version;
	struct trace_reader *reader;
	struct record record;
	struct stat file;
	int item = trace_reader_open(fd, &version, &reader);

	if (item)
		return report_not_a_trace(path, item, &version);
	code->mode = S_IRUSR | S_IWUSR | (fstat(fd, &file) ? 0 : file.st_mode & 0666);
	while ((item = trace_reader_next(reader, &record)) > 0 && !code->error)
		if (item == TRACE_RECORD)
			catalogue_add(code->catalogue, &record);
	if (item < 0)
		report_unreadable(path, item);
	else if (!code->error)
		report_condition(path, trace_reader_condition(reader), &version);
	code->damaged = !trace_is_intact(trace_reader_condition(reader));
	catalogue_finish(code->catalogue, !code->damaged);
	trace_reader_close(reader);
	return code->error ?: item;
}

static int read_trace(struct code *code)
{
	int fd, err;

	if (is_standard_stream(code->input))
		return read_stream(code, "standard input", STDIN_FILENO);
	fd = open(code->input, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return report_unreadable(code->input, -errno);
	err = read_stream(code, code->input, fd);
	close(fd);
	return err;
}

static void review_catalogue(struct code *code)
{
	const GPtrArray *entries = catalogue_entries(code->catalogue);

	for (u32 i = 0; i < entries->len; i++) {
		const struct code_entry *entry = entries->pdata[i];
		g_autofree char *absence = NULL;

		code->damaged |= entry->storage == CODE_CORRUPT || entry->storage == CODE_CUT;
		if (!code->dump || entry->storage == CODE_STORED)
			continue;
		absence = code_absence(entry);
		log_warning("cannot dump %s: %s",
			    *entry->sha256 ? entry->sha256 : "an object with no hash", absence);
	}
	if (!entries->len)
		log_info("the trace has no code objects; record a program that launches kernels");
	if (catalogue_ignored(code->catalogue))
		log_warning(
			"left out %llu kernels and code objects that there was no room for; record fewer processes, or make room in TMPDIR",
			catalogue_ignored(code->catalogue));
}

static int list_json(struct code *code)
{
	struct outfile output;
	int err = outfile_open(&output, "-", 0);

	if (err)
		return err;
	code_list_json(&output, code->catalogue);
	return outfile_commit(&output);
}

static int list_text(struct code *code)
{
	code_list_text(stdout, code->catalogue, code->all);
	return fflush(stdout) || ferror(stdout) ? -(errno ?: EIO) : 0;
}

static int list(struct code *code)
{
	int err = code->json ? list_json(code) : list_text(code);

	return err ? log_error(err, "cannot write to standard output: %s", strerror(-err)) : 0;
}

static int conclude_dump(const struct code *code)
{
	u32 total = catalogue_entries(code->catalogue)->len;

	if (code->present)
		log_info("wrote %u of %u code objects to %s, which already had %u", code->written,
			 total, code->directory, code->present);
	else if (total)
		log_info("wrote %u of %u code objects to %s", code->written, total,
			 code->directory);
	if (code->edited)
		return -EEXIST;
	return code->written || code->present || code->damaged ? 0 : -ENODATA;
}

int cmd_code(int argc, char **argv)
{
	struct code code = { .input = "out.bin" };
	int err;

	if (argp_parse(&argp, argc, argv, 0, NULL, &code))
		return STATUS_USAGE;
	/* A file size limit is then an error like a full disk. */
	signal(SIGXFSZ, SIG_IGN);
	code.catalogue = catalogue_new((struct code_sink){ code.dump ? dump_object : NULL, &code });
	err = read_trace(&code);
	if (!err) {
		review_catalogue(&code);
		err = code.dump ? conclude_dump(&code) : list(&code);
	}
	catalogue_free(code.catalogue);
	if (err)
		return STATUS_FAILURE;
	return code.damaged ? STATUS_DAMAGED : STATUS_SUCCESS;
}
