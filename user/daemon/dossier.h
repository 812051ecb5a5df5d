/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The files of one incident: ID.bin, ID.pftrace, ID.txt and ID.json. */
#ifndef GPUTRACE_DAEMON_DOSSIER_H
#define GPUTRACE_DAEMON_DOSSIER_H

#include <json.h>

#include "diagnose/incident.h"
#include "trace/sieve.h"

/* In the order in which they get their names */
enum paper {
	PAPER_TRACE,
	PAPER_TIMELINE,
	PAPER_TEXT,
	PAPER_JSON,
	PAPERS,
};

extern const char *const paper_extensions[PAPERS];

struct dossier {
	char *id;
	u32 reader;
	json_object *summary;  /* as protocol.h has it, but for "files" */
	char *unsaved[PAPERS]; /* the contents of the last two, until they are on the disk */
	u64 bytes[PAPERS];     /* on the disk */
};

/* @id is NULL for one that will not be saved. */
struct dossier *dossier_new(const char *id, struct incident *incident, u32 reader);
/* From the file of that name, if it is one's ID.json; otherwise NULL. */
struct dossier *dossier_load(int directory, const char *name);
/* Whether that file is of one whose ID.json was never saved. */
bool dossier_is_missing(int directory, const char *name);
void dossier_free(struct dossier *dossier);

/* Writes the trace and the timeline from the file @flight, but does not yet name them. */
int dossier_draft(const char *id, int directory, int flight, const struct sieve_request *request);
/* Writes what is unsaved, and names all that was written. */
int dossier_save(struct dossier *dossier, int directory);
void dossier_remove(const struct dossier *dossier, int directory);

/* Returns a descriptor, even of what is unsaved. */
int dossier_open(const struct dossier *dossier, int directory, enum paper paper);
json_object *dossier_summarise(const struct dossier *dossier);
/* A member of the summary, as text. Empty if it is unknown. */
const char *dossier_says(const struct dossier *dossier, const char *key);
void dossier_log(const struct dossier *dossier);

#define DRAFT_SUFFIX ".part"

#endif
