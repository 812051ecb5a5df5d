// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/dossier.h"
#include "daemon/state.h"
#include "export/diagnosis_text.h"
#include "export/export.h"
#include "model/replay.h"
#include "util/log.h"

/* A summary stays in memory, and the journal would cut a longer line into two entries. */
#define SUMMARY_TEXT_MAX 512

const char *const paper_extensions[PAPERS] = { "bin", "pftrace", "txt", "json" };

static char *name_of(const char *id, enum paper paper, const char *suffix)
{
	return g_strconcat(id, ".", paper_extensions[paper], suffix, NULL);
}

static json_object *copy_of(json_object *object, const char *key)
{
	json_object *value = json_object_object_get(object, key), *copy = NULL;
	const char *text, *end;

	if (json_object_get_string_len(value) > SUMMARY_TEXT_MAX) {
		text = json_object_get_string(value);
		g_utf8_validate_len(text, SUMMARY_TEXT_MAX, &end);
		return json_object_new_string_len(text, end - text);
	}
	json_object_deep_copy(value, &copy, NULL);
	return copy;
}

static json_object *summary_of(json_object *document)
{
	static const char *const keys[] = { "realtime_ns", "kind",	"cause",    "confidence",
					    "verdict",	   "gpu",	"pid",	    "process",
					    "uid",	   "user",	"job",	    "rank",
					    "pod",	   "namespace", "container" };
	json_object *list = json_object_object_get(document, "incidents"), *incident, *summary;

	if (!json_object_is_type(list, json_type_array))
		return NULL;
	incident = json_object_array_get_idx(list, 0);
	summary = json_object_new_object();
	json_object_object_add(summary, "id", copy_of(document, "id"));
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		json_object_object_add(summary, keys[i], copy_of(incident, keys[i]));
	json_object_object_add(summary, "kernel",
			       copy_of(json_object_object_get(incident, "culprit"), "kernel"));
	return summary;
}

static char *text_of(const struct incident *incident)
{
	static const char *const verdicts[] = {
		[BLAME_UNKNOWN] = "unknown",
		[BLAME_APPLICATION] = "application: the node needs no attention",
		[BLAME_NODE] = "node: the driver or the hardware is at fault",
	};
	GString *text = g_string_new(NULL);

	text_add_incident(text, incident, false);
	text_add_row(text, "verdict", "%s", verdicts[incident_blame(incident)]);
	return g_string_free(text, false);
}

struct dossier *dossier_new(const char *id, struct incident *incident, u32 reader)
{
	g_autoptr(GPtrArray) incidents = g_ptr_array_new(), steps = g_ptr_array_new();
	struct dossier *dossier = g_new0(struct dossier, 1);
	g_autofree char *diagnosis = NULL;
	json_object *document;

	incident->source = id ? name_of(id, PAPER_TRACE, "") : NULL;
	g_ptr_array_add(incidents, incident);
	diagnosis = diagnosis_json(incidents, steps);
	document = json_tokener_parse(diagnosis);
	json_object_object_add(document, "id", id ? json_object_new_string(id) : NULL);
	json_object_object_add(document, "reader_uid", json_object_new_int64(reader));

	dossier->id = g_strdup(id);
	dossier->reader = reader;
	dossier->summary = summary_of(document);
	dossier->unsaved[PAPER_TEXT] = text_of(incident);
	dossier->unsaved[PAPER_JSON] = g_strconcat(
		json_object_to_json_string_ext(document, JSON_C_TO_STRING_NOSLASHESCAPE), "\n",
		NULL);
	json_object_put(document);
	return dossier;
}

static void measure(struct dossier *dossier, int directory)
{
	for (int paper = 0; paper < PAPERS; paper++) {
		g_autofree char *name = name_of(dossier->id, paper, "");
		struct stat status;

		dossier->bytes[paper] = fstatat(directory, name, &status, 0) ? 0 : status.st_size;
	}
}

struct dossier *dossier_load(int directory, const char *name)
{
	int fd = g_str_has_suffix(name, ".json") ? openat(directory, name, O_RDONLY | O_CLOEXEC) :
						   -1;
	json_object *document = fd < 0 ? NULL : json_object_from_fd(fd);
	json_object *summary = summary_of(document);
	struct dossier *dossier = summary ? g_new0(struct dossier, 1) : NULL;

	if (dossier) {
		dossier->id = g_strndup(name, strlen(name) - strlen(".json"));
		dossier->reader =
			json_object_get_int64(json_object_object_get(document, "reader_uid"));
		dossier->summary = summary;
		json_object_object_add(summary, "id", json_object_new_string(dossier->id));
		measure(dossier, directory);
	}
	json_object_put(document);
	if (fd >= 0)
		close(fd);
	return dossier;
}

bool dossier_is_missing(int directory, const char *name)
{
	const char *dot = strrchr(name, '.');

	for (int paper = 0; dot && paper < PAPER_JSON; paper++) {
		g_autofree char *id = g_strndup(name, dot - name);
		g_autofree char *json = name_of(id, PAPER_JSON, "");

		if (g_str_equal(dot + 1, paper_extensions[paper]))
			return faccessat(directory, json, F_OK, 0) && errno == ENOENT;
	}
	return false;
}

void dossier_free(struct dossier *dossier)
{
	for (int paper = 0; paper < PAPERS; paper++)
		g_free(dossier->unsaved[paper]);
	json_object_put(dossier->summary);
	g_free(dossier->id);
	g_free(dossier);
}

static int export_timeline(struct trace_reader *reader, int directory, const char *name)
{
	g_autofree char *path = g_strdup_printf("/proc/self/fd/%d/%s", directory, name);
	struct model_totals totals = { 0 };
	struct outfile output;
	int err = outfile_open(&output, path, 0600);
	void *exporter;

	if (err)
		return err;
	exporter = perfetto_format.open(&output);
	perfetto_format.next_trace(exporter, &lone_origin);
	err = model_replay(reader, &(struct replay){ .sink = { perfetto_format.write, exporter },
						     .totals = &totals,
						     .stop = &output.error });
	perfetto_format.close(exporter);
	if (err)
		outfile_discard(&output);
	return err ?: outfile_commit(&output);
}

static int draft_timeline(const char *id, int directory, const char *trace)
{
	g_autofree char *name = name_of(id, PAPER_TIMELINE, DRAFT_SUFFIX);
	int fd = openat(directory, trace, O_RDONLY | O_CLOEXEC), err;
	struct trace_version version;
	struct trace_reader *reader;

	if (fd < 0)
		return -errno;
	err = trace_reader_open(fd, &version, &reader);
	if (!err) {
		err = export_timeline(reader, directory, name);
		trace_reader_close(reader);
	}
	close(fd);
	return err;
}

int dossier_draft(const char *id, int directory, int flight, const struct sieve_request *request)
{
	g_autofree char *name = name_of(id, PAPER_TRACE, DRAFT_SUFFIX);
	int fd = state_create_file(directory, name);
	int err = fd < 0 ? fd : trace_sieve(flight, request, fd);

	if (err)
		unlinkat(directory, name, 0);
	return err ?: draft_timeline(id, directory, name);
}

static int write_file(int directory, const char *name, const char *text)
{
	int fd = state_create_file(directory, name), err;

	if (fd < 0)
		return fd;
	err = write_all(fd, text, strlen(text)) ?: fsync(fd) ? -errno : 0;
	close(fd);
	if (err)
		unlinkat(directory, name, 0);
	return err;
}

int dossier_save(struct dossier *dossier, int directory)
{
	int err = 0;

	for (int paper = 0; paper < PAPERS && !err; paper++) {
		g_autofree char *draft = name_of(dossier->id, paper, DRAFT_SUFFIX);

		if (dossier->unsaved[paper])
			err = write_file(directory, draft, dossier->unsaved[paper]);
	}
	for (int paper = 0; paper < PAPERS; paper++) {
		g_autofree char *draft = name_of(dossier->id, paper, DRAFT_SUFFIX);
		g_autofree char *name = name_of(dossier->id, paper, "");

		if (!renameat(directory, draft, directory, name))
			g_clear_pointer(&dossier->unsaved[paper], g_free);
		else if (dossier->unsaved[paper] && !err)
			err = -errno;
	}
	measure(dossier, directory);
	return err;
}

void dossier_remove(const struct dossier *dossier, int directory)
{
	for (int paper = 0; paper < PAPERS; paper++) {
		g_autofree char *name = name_of(dossier->id, paper, "");

		unlinkat(directory, name, 0);
	}
}

int dossier_open(const struct dossier *dossier, int directory, enum paper paper)
{
	g_autofree char *name = name_of(dossier->id, paper, "");
	const char *unsaved = dossier->unsaved[paper];
	int fd = unsaved ? memfd_create("gputrace-incident", MFD_CLOEXEC) :
			   openat(directory, name, O_RDONLY | O_CLOEXEC);
	int err = fd < 0 ? -errno : unsaved ? write_all(fd, unsaved, strlen(unsaved)) : 0;

	if (err && fd >= 0)
		close(fd);
	return err ?: fd;
}

json_object *dossier_summarise(const struct dossier *dossier)
{
	json_object *summary = NULL, *files = json_object_new_array();

	json_object_deep_copy(dossier->summary, &summary, NULL);
	for (int paper = 0; paper < PAPERS; paper++)
		if (dossier->bytes[paper] || dossier->unsaved[paper])
			json_object_array_add(files,
					      json_object_new_string(paper_extensions[paper]));
	json_object_object_add(summary, "files", files);
	return summary;
}

const char *dossier_says(const struct dossier *dossier, const char *key)
{
	return json_object_get_string(json_object_object_get(dossier->summary, key)) ?: "";
}

void dossier_log(const struct dossier *dossier)
{
	g_autoptr(GString) line = g_string_new("incident");

	json_object_object_foreach(dossier->summary, key, value)
	{
		const char *text = json_object_get_string(value);

		if (value && !g_regex_match_simple("^[\\w.:-]+\\z", text, G_REGEX_RAW, 0))
			text = json_object_to_json_string_ext(value,
							      JSON_C_TO_STRING_NOSLASHESCAPE);
		if (value)
			g_string_append_printf(line, " %s=%s", key, text);
	}
	log_info("%s saved=%s", line->str, dossier->bytes[PAPER_JSON] ? "yes" : "no");
}
