/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The files that processes have mapped: which of them are worth probing, and their probes. */
#ifndef GPUTRACE_CAPTURE_LIBRARIES_H
#define GPUTRACE_CAPTURE_LIBRARIES_H

#include <sys/stat.h>

#include "capture/bpf.h"
#include "capture/process.h"
#include "symbols/library.h"

struct library {
	int file;
	struct library_layout layout;
	struct stat status; /* when it was read */
	u32 finder;	    /* the user who brought it */
	int watch;
	u32 users;
	u64 used_at; /* when the last of them went */

	GPtrArray *links;
	u64 attached; /* when; 0 if never */
	bool api_probed[API_COUNT];
	/* These are probed at their stubs until their bodies are known. */
	struct probe *stubs[STUBS];
	GHashTable *bodies; /* those that are probed, by address and stub */
	bool body_probed[STUBS];
};

struct libraries *libraries_new(struct bpf *bpf);
void libraries_free(struct libraries *libraries);

/* Leaves @library alone if the file is of no interest, or has been unmapped. */
int libraries_find(struct libraries *libraries, struct process *process, const struct mapping *text,
		   struct library **library);
/* Probes at the old offsets would break a library that is overwritten in place. Call this often. */
void libraries_drop_changed(struct libraries *libraries);
/* A library keeps its file system busy, so those that nobody is likely to use again go. */
void libraries_drop_idle(struct libraries *libraries);

bool library_exports_api(const struct library_layout *layout);

#endif
