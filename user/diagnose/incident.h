/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Something that went wrong, and what is known of why. An incident owns all that it points to.
 * Unknown text is NULL, and unknown numbers are NOT_KNOWN. Text need not be UTF-8.
 */
#ifndef GPUTRACE_DIAGNOSE_INCIDENT_H
#define GPUTRACE_DIAGNOSE_INCIDENT_H

#include <glib.h>

#include "trace/stack.h"

#define NOT_KNOWN (-1)

enum incident_kind {
	INCIDENT_VM_FAULT,
	INCIDENT_QUEUE_ERROR,
	INCIDENT_HANG,
	INCIDENT_RESET,
};

enum cause {
	CAUSE_UNKNOWN,
	CAUSE_USE_AFTER_FREE,
	CAUSE_OUT_OF_BOUNDS,
	CAUSE_NULL_POINTER,
	CAUSE_HOST_POINTER,
	CAUSE_UNPINNED,
	CAUSE_NO_PEER_ACCESS,
	CAUSE_STALE_IPC,
	CAUSE_READ_ONLY,
	CAUSE_CODE_UNLOADED,
	CAUSE_DRIVER,
	CAUSE_HARDWARE,
};

enum confidence {
	CONFIDENCE_UNKNOWN,
	CONFIDENCE_LIKELY,
	CONFIDENCE_CERTAIN,
};

/* Who is to blame, as an administrator asks it */
enum blame {
	BLAME_UNKNOWN,
	BLAME_APPLICATION,
	BLAME_NODE,
};

/* A host call stack, which may be symbolised after the incident is diagnosed. */
struct site {
	u32 stack;
	bool truncated;
	char *entry;
	GBytes *frames; /* see trace/stack.h */
};

enum work_type {
	WORK_DISPATCH,
	WORK_COPY,
	WORK_BARRIER,
};

/* Work that may be to blame */
struct candidate {
	enum work_type type;
	char *kernel;
	s64 argument;
	s64 argument_offset; /* inside a by-value structure */
	s64 queue;
	s64 index;
	u32 grid[3];
	u64 signal;	   /* that it waits for, or 0 */
	const char *state; /* a literal: running, next, recent, queued or finished */
	char *action;	   /* what it does, unless it is a kernel */
	char *evidence;
	struct site launched_at;
};

struct buffer_story {
	u64 address;
	u64 host_address; /* of pinned memory, where that is another */
	u64 bytes;
	char *memory; /* such as "VRAM buffer" or "IPC import" */
	s64 freed_ns; /* before the incident; NOT_KNOWN if it was live */

	struct site allocated_at;
	struct site freed_at;
};

/* What the driver's interrupt said of a fault. Unknown text is empty, and a status 0. */
struct interrupt_story {
	const char *access; /* a literal: read, write or execute; or NULL */
	u32 pasid;
	u32 status;
	char hub[32];
	char block[16];
};

/* A field of a log, or anything else that has a name */
struct fact {
	const char *key; /* a literal, which is also its name in JSON */
	char *value;
	char *meaning;
};

struct incident {
	enum incident_kind kind;
	enum cause cause;
	enum confidence confidence;
	char *title; /* says more than the kind and cause can, as "illegal instruction" does */

	char *source; /* the file that told of it */
	s64 line;     /* in a log */

	s64 time_ns; /* CLOCK_BOOTTIME on its host */
	s64 realtime_ns;
	u64 count; /* how often a log or an interrupt repeats it, at least 1 */

	char *process;
	char *host;
	char *job;
	char *step;
	s64 pid;
	s64 namespace_pid;
	s64 rank;
	s64 ranks;
	u32 process_id; /* in its trace, or 0 */
	s64 uid;
	/* Only the daemon knows these. */
	char *user;
	char *pod;
	char *namespace;
	char *container;

	s64 gpu;
	s64 hip_device;
	s64 kfd_node;
	char *pci;
	char *arch;

	bool has_address;
	u64 address;
	char *whereabouts; /* of the address, in words */
	s64 stalled_ns;
	bool in_collective; /* a hang inside an RCCL kernel */

	GPtrArray *candidates; /* the culprit first */
	struct buffer_story *buffer;
	struct interrupt_story *interrupt;
	GPtrArray *nearby; /* of struct buffer_story, by address */
	GPtrArray *facts;
	GPtrArray *notes; /* of text: what cannot be seen, and what would settle it */
};

struct incident *incident_new(enum incident_kind kind);
void incident_free(void *incident);

/* Adds one of which nothing is known yet. */
struct candidate *incident_add_candidate(struct incident *incident, enum work_type type);
/* @meaning may be NULL. */
void incident_add_fact(struct incident *incident, const char *key, const char *value,
		       const char *meaning);
G_GNUC_PRINTF(2, 3) void incident_add_note(struct incident *incident, const char *format, ...);

/* Drops all that points at the application: its work, its buffers and where the address lies. */
void incident_acquit(struct incident *incident);

enum blame incident_blame(const struct incident *incident);

/* The top candidate, or NULL. */
const struct candidate *incident_culprit(const struct incident *incident);

struct blob site_frames(const struct site *site);
bool site_first_frame(const struct site *site, struct stack_frame *frame);

/* Names in JSON */
const char *incident_kind_name(enum incident_kind kind);
const char *cause_name(enum cause cause);
const char *confidence_name(enum confidence confidence);
const char *blame_name(enum blame blame);
const char *work_type_name(enum work_type type);

/* For people: "use after free", and what was done to its buffer, "allocated" and "freed" */
const char *cause_words(enum cause cause);
const char *acquire_verb(enum cause cause);
const char *release_verb(enum cause cause);

#endif
