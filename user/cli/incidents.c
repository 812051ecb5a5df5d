// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>

#include "cli/commands.h"
#include "cli/display.h"
#include "cli/options.h"
#include "export/outfile.h"
#include "util/invoker.h"
#include "util/log.h"

#define ID_BYTES_MAX	    200
#define DIAGNOSIS_BYTES_MAX (64 * MiB)
/* An incident tells of a process's memory, so it is private until its owner shares it. */
#define FILE_MODE      0600
#define DIRECTORY_MODE 0700

enum {
	OPTION_JSON = 256,
	OPTION_SAVE,
};

struct query {
	struct client client;
	const char *job, *id, *directory;
	bool json, quiet;
};

/* A file that the daemon has begun to send */
struct download {
	struct query *query;
	u64 left;
	char *path;
};

static const char *const extensions[] = { "txt", "json", "bin", "pftrace", NULL };

static const struct column columns[] = {
	{ "ID", "id", CELL_WHOLE_TEXT, false },
	{ "TIME", "realtime_ns", CELL_DATE, false },
	{ "KIND", "kind", CELL_TEXT, false },
	{ "CAUSE", "cause", CELL_TEXT, false },
	{ "CONFIDENCE", "confidence", CELL_TEXT, false },
	{ "VERDICT", "verdict", CELL_TEXT, false },
	{ "GPU", "gpu", CELL_NUMBER, false },
	{ "PID", "pid", CELL_NUMBER, false },
	{ "USER", "user", CELL_TEXT, false },
	{ "JOB", "job", CELL_TEXT, true },
	{ "RANK", "rank", CELL_NUMBER, true },
	{ "NAMESPACE", "namespace", CELL_TEXT, true },
	{ "POD", "pod", CELL_TEXT, true },
	{ "CONTAINER", "container", CELL_TEXT, true },
	{ "PROCESS", "process", CELL_TEXT, false },
	{ "KERNEL", "kernel", CELL_TEXT, true },
	{ 0 },
};

static const struct argp_option option_table[] = {
	{ "job", 'j', "JOB", 0, "List only this job's incidents", 0 },
	{ "json", OPTION_JSON, NULL, 0, "Write the list or the diagnosis as JSON", 0 },
	{ "save", OPTION_SAVE, "DIR", 0,
	  "Copy each incident's files to DIR/ID.txt, .json, .bin and .pftrace", 0 },
	{ "quiet", 'q', NULL, 0, "Print nothing but errors", 0 },
	{ 0 },
};

/* It becomes a file's name. */
static bool is_id(const char *text)
{
	return text && *text && *text != '.' && !strchr(text, '/') &&
	       strlen(text) <= ID_BYTES_MAX && g_utf8_validate(text, -1, NULL);
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct query *query = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &query->client;
		return 0;
	case 'j':
		query->job = option_job(state, arg);
		return 0;
	case OPTION_JSON:
		query->json = true;
		return 0;
	case OPTION_SAVE:
		if (!*arg)
			argp_error(state, "--save is empty: name a directory");
		query->directory = arg;
		return 0;
	case 'q':
		query->quiet = true;
		return 0;
	case ARGP_KEY_ARG:
		if (query->id)
			argp_error(state, "give one ID, or none for the list");
		if (!is_id(arg))
			argp_error(state, "'%.64s' is not an ID: 'gputrace incidents' lists them",
				   printable(arg));
		query->id = arg;
		return 0;
	case ARGP_KEY_END:
		if (query->id && query->job)
			argp_error(state, "give either an ID or --job");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	.options = option_table,
	.parser = parse_option,
	.args_doc = "[ID]",
	.doc = "List the faults and hangs that gputraced has saved, or print one's diagnosis.\v"
	       "Examples:\n"
	       "  gputrace incidents\n"
	       "  gputrace incidents --job 3187 --save crashes\n"
	       "\n"
	       "Root sees every incident, and other users their own.",
	.children = client_options,
};

static int ask_for_file(struct download *download, const char *id, const char *extension)
{
	g_autoptr(json_object) request = client_request("file");
	g_autoptr(json_object) answer = NULL;
	struct client *client = &download->query->client;
	int err;

	json_object_object_add(request, "id", json_object_new_string(id));
	json_object_object_add(request, "extension", json_object_new_string(extension));
	err = client_ask(client, request, &answer);
	if (err)
		return err;
	download->left = member_count(answer, "bytes");
	return (s64)download->left < 0 ? client_report_garbled(client) : 0;
}

/* Reads the next @size bytes, or all that is left. */
static ssize_t read_part(struct download *download, void *buffer, size_t size)
{
	struct client *client = &download->query->client;

	size = MIN(size, download->left);
	for (size_t done = 0; done < size;) {
		ssize_t length = client_read(client, (u8 *)buffer + done, size - done, 0);

		if (length <= 0)
			return client_report_broken(client, length ?: -ECONNRESET);
		done += length;
	}
	download->left -= size;
	return size;
}

static int print_diagnosis(struct query *query)
{
	struct download download = { .query = query };
	g_autofree char *text = NULL;
	ssize_t err = ask_for_file(&download, query->id, query->json ? "json" : "txt");

	if (err)
		return err;
	if (download.left > DIAGNOSIS_BYTES_MAX)
		return client_report_garbled(&query->client);
	text = g_malloc0(download.left + 1);
	err = read_part(&download, text, download.left);
	if (err < 0 || query->quiet)
		return MIN(err, 0);
	return query->json ? display_print_json(text) : display_print_text(text);
}

static int report_unwritable(const char *path, int err)
{
	return log_error(err, "cannot write %s: %s; %schoose another place with --save", path,
			 g_strerror(-err),
			 err == -ENOSPC || err == -EDQUOT ? "make room, or " : "");
}

static int write_file(void *context)
{
	struct download *download = context;
	struct outfile file;
	int err;

	if (g_mkdir_with_parents(download->query->directory, DIRECTORY_MODE))
		return report_unwritable(download->query->directory, -errno);
	err = outfile_open(&file, download->path, FILE_MODE);
	if (err)
		return report_unwritable(download->path, err);
	while (download->left && !file.error) {
		ssize_t length = read_part(download, outfile_reserve(&file), OUTFILE_FLUSH_SIZE);

		if (length < 0) {
			outfile_discard(&file);
			return length;
		}
		file.end += length;
	}
	err = outfile_commit(&file);
	return err ? report_unwritable(download->path, err) : 0;
}

static int save_incident(struct query *query, json_object *incident)
{
	json_object *files = json_object_object_get(incident, "files");
	const char *id = member_text(incident, "id");
	int err = 0;

	if (!is_id(id) || !json_object_is_type(files, json_type_array))
		return client_report_garbled(&query->client);
	for (size_t i = 0; !err && i < json_object_array_length(files); i++) {
		const char *extension = json_object_get_string(json_object_array_get_idx(files, i));
		struct download download = { .query = query };

		if (!extension || !g_strv_contains(extensions, extension))
			continue;
		download.path = g_strdup_printf("%s/%s.%s", query->directory, id, extension);
		/* Under sudo, root asks and the user writes. */
		err = ask_for_file(&download, id, extension) ?: invoker_do(write_file, &download);
		g_free(download.path);
	}
	return err;
}

static int save(struct query *query, json_object *incidents)
{
	int refused = 0;
	u32 saved = 0;

	for (size_t i = 0; i < json_object_array_length(incidents); i++) {
		json_object *incident = json_object_array_get_idx(incidents, i);
		int err;

		if (query->id && g_strcmp0(query->id, member_text(incident, "id")))
			continue;
		err = save_incident(query, incident);
		/* One that has expired since it was listed must not cost the rest. */
		if (err && err != -EREMOTEIO)
			return err;
		refused = refused ?: err;
		saved += !err;
	}
	if (saved && !query->quiet)
		log_info("saved %u incident%s in %s", saved, saved == 1 ? "" : "s",
			 query->directory);
	if (query->id && !saved && !refused)
		return log_error(-ENOENT,
				 "incident %s is gone; 'gputrace incidents' lists the rest",
				 query->id);
	return refused;
}

static int print_list(const struct query *query, json_object *answer, json_object *incidents)
{
	g_autoptr(GPtrArray) lines = NULL;
	g_autoptr(GString) text = NULL;

	if (query->json)
		return display_print_json(json_object_to_json_string_ext(
			answer, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE));
	if (!json_object_array_length(incidents)) {
		log_info("no incidents%s%s", query->job ? " of job " : "", query->job ?: "");
		return 0;
	}
	lines = display_table(columns, incidents);
	text = g_string_new(NULL);
	for (u32 i = 0; i < lines->len; i++)
		g_string_append_printf(text, "%s\n", (char *)lines->pdata[i]);
	return display_print(text->str);
}

static int list_and_save(struct query *query)
{
	g_autoptr(json_object) request = client_request("incidents");
	g_autoptr(json_object) answer = NULL;
	json_object *incidents;
	int err;

	if (query->job)
		json_object_object_add(request, "job", json_object_new_string(query->job));
	err = client_ask(&query->client, request, &answer);
	if (err)
		return err;
	incidents = member_list(answer, "incidents");
	if (!incidents)
		return client_report_garbled(&query->client);
	if (!query->id && !query->quiet)
		err = print_list(query, answer, incidents);
	return err ?: query->directory ? save(query, incidents) : 0;
}

int cmd_incidents(int argc, char **argv)
{
	struct query query = { 0 };
	int err = 0;

	if (argp_parse(&argp, argc, argv, 0, NULL, &query))
		return STATUS_USAGE;
	if (query.id)
		err = print_diagnosis(&query);
	if (!err && (!query.id || query.directory))
		err = list_and_save(&query);
	client_hang_up(&query.client);
	return err ? STATUS_FAILURE : STATUS_SUCCESS;
}
