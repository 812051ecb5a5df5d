// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <unistd.h>

#include "cli/client.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "trace/destination.h"
#include "trace/frame.h"
#include "util/io.h"
#include "util/log.h"
#include "util/protocol.h"
#include "util/units.h"

#define BLOCK_BYTES (64 * KiB)

enum {
	OPTION_LAST = 256,
	OPTION_NEXT,
};

struct dump {
	struct client client;
	u64 last_ns, next_ns;
	pid_t pid;
	const char *job, *pattern;

	struct destination output;
	int fd;
	s64 processes;
	u64 bytes;
	/* The last bytes that were written, and after them the newest to arrive */
	u8 buffer[FRAME_HEADER_SIZE + BLOCK_BYTES];
};

static const struct argp_option option_table[] = {
	{ "last", OPTION_LAST, "TIME", 0, "Only the events of this much of the past", 0 },
	{ "next", OPTION_NEXT, "TIME", 0,
	  "First record every dispatch and copy of the process or job for this long", 0 },
	{ "pid", 'p', "PID", 0, "Only this process", 0 },
	{ "job", 'j', "JOB", 0, "Only this job's processes", 0 },
	{ "output", 'o', "FILE", 0, "Where to write; default dump.bin, and - is standard output",
	  0 },
	{ 0 },
};

static void check_combination(struct argp_state *state, const struct dump *dump)
{
	if (dump->pid && dump->job)
		argp_error(state, "give either --pid or --job");
	if (dump->next_ns && !dump->pid && !dump->job)
		argp_error(state,
			   "--next adds a probe to every launch: say whose, with --pid or --job");
	if (dump->next_ns > DUMP_NEXT_MAX_NS)
		argp_error(state, "--next is at most %s: for longer, use 'gputrace record'",
			   time_in_words(DUMP_NEXT_MAX_NS).text);
	if (!*dump->pattern)
		argp_error(state, "-o is empty: name a file");
	if (g_str_equal(dump->pattern, "-") && isatty(STDOUT_FILENO))
		argp_error(state, "-o - would write a trace to the terminal: name a file");
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct dump *dump = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &dump->client;
		return 0;
	case OPTION_LAST:
		dump->last_ns = option_duration(state, arg);
		return 0;
	case OPTION_NEXT:
		dump->next_ns = option_duration(state, arg);
		return 0;
	case 'p':
		if (dump->pid)
			argp_error(state, "give one --pid, or else --job for several processes");
		dump->pid = option_pid(state, arg);
		return 0;
	case 'j':
		dump->job = option_job(state, arg);
		return 0;
	case 'o':
		dump->pattern = arg;
		return 0;
	case ARGP_KEY_ARG:
		argp_error(state, "'%s' is not an option; name the output with -o", printable(arg));
		return 0;
	case ARGP_KEY_END:
		check_combination(state, dump);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	.options = option_table,
	.parser = parse_option,
	.doc = "Write a trace from the flight recorder of gputraced.\v"
	       "Examples:\n"
	       "  gputrace dump --last 60s\n"
	       "  gputrace dump --next 10s --job 3187 -o slow.bin\n"
	       "\n"
	       "Root gets every process, and other users their own.",
	.children = client_options,
};

static void add_nonzero(json_object *request, const char *key, u64 number)
{
	if (number)
		json_object_object_add(request, key, json_object_new_int64(number));
}

static int ask(struct dump *dump)
{
	g_autoptr(json_object) request = client_request("dump");
	g_autoptr(json_object) answer = NULL;
	int err;

	add_nonzero(request, "last_ns", dump->last_ns);
	add_nonzero(request, "next_ns", dump->next_ns);
	add_nonzero(request, "pid", dump->pid);
	if (dump->job)
		json_object_object_add(request, "job", json_object_new_string(dump->job));
	err = client_ask(&dump->client, request, &answer);
	if (err)
		return err;
	dump->processes = member_count(answer, "processes");
	if (dump->processes < 0)
		return client_report_garbled(&dump->client);
	if (dump->next_ns)
		log_info("recording every dispatch and copy for %s",
			 time_in_words(dump->next_ns).text);
	return 0;
}

static int report_unwritable(const struct dump *dump, int err)
{
	return log_error(err, "cannot write %s: %s; %schoose another place with -o",
			 dump->output.path, g_strerror(-err),
			 err == -ENOSPC || err == -EDQUOT ? "make room, or " : "");
}

/* Starts with the @length bytes that have arrived. Fails only if they cannot be written. */
static int copy_stream(struct dump *dump, ssize_t length)
{
	u8 *block = dump->buffer + FRAME_HEADER_SIZE;

	for (; length > 0; length = client_read(&dump->client, block, BLOCK_BYTES, 0)) {
		int err = write_all(dump->fd, block, length);

		if (err)
			return err;
		dump->bytes += length;
		memmove(dump->buffer, dump->buffer + length, FRAME_HEADER_SIZE);
	}
	if (length == -ETIMEDOUT)
		client_report_broken(&dump->client, length);
	return 0;
}

static int save(struct dump *dump)
{
	ssize_t length = client_read(&dump->client, dump->buffer + FRAME_HEADER_SIZE, BLOCK_BYTES,
				     dump->next_ns);
	int err;

	/* An older trace stays where it is until there is something to replace it. */
	if (length <= 0)
		return client_report_broken(&dump->client, length ?: -ECONNRESET);
	dump->fd = destination_open(&dump->output);
	if (dump->fd < 0)
		return report_unwritable(dump, dump->fd);
	err = copy_stream(dump, length);
	if (close(dump->fd) && !err)
		err = -errno;
	destination_confirm(&dump->output);
	return err ? report_unwritable(dump, err) : 0;
}

static int conclude(const struct dump *dump)
{
	const char *name = g_str_equal(dump->output.path, "-") ? "the trace" : dump->output.path;
	struct frame_header last;

	/* The end frame is a header alone. */
	if (!frame_header_unpack(dump->buffer, &last) || last.kind != FRAME_END) {
		log_warning(
			"%s is incomplete: gputraced stopped sending after %s; it decodes as far as it goes, or dump again",
			name, bytes_in_words(dump->bytes).text);
		return STATUS_DAMAGED;
	}
	log_info("wrote %s: %lld process%s, %s", name, dump->processes,
		 dump->processes == 1 ? "" : "es", bytes_in_words(dump->bytes).text);
	if (!dump->processes)
		log_warning("no process matched; 'gputrace top' shows those that you can dump");
	return STATUS_SUCCESS;
}

int cmd_dump(int argc, char **argv)
{
	struct dump dump = { .pattern = "dump.bin" };
	int err, status;

	if (argp_parse(&argp, argc, argv, 0, NULL, &dump))
		return STATUS_USAGE;
	destination_init(&dump.output, dump.pattern, dump.pid ?: getpid());
	/* Before a job is slowed for nothing */
	err = destination_check(&dump.output);
	if (err)
		report_unwritable(&dump, err);
	status = err || ask(&dump) || save(&dump) ? STATUS_FAILURE : conclude(&dump);
	client_hang_up(&dump.client);
	destination_clear(&dump.output);
	return status;
}
