/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* An archive is collected event by event, and written once all its times are known. */
#ifndef GPUTRACE_EXPORT_LEGION_ARCHIVE_H
#define GPUTRACE_EXPORT_LEGION_ARCHIVE_H

#include "export/legion_panels.h"
#include "export/legion_spill.h"

/* What the viewer's warning is made of */
struct caveats {
	u64 uncertainty_ns; /* as in struct origin */
	u64 lost;
	u64 missing_probes;
	u64 estimated;
	u64 unpaired_buffers;
	u64 left_out;
};

struct archive {
	struct outdir *output;
	struct spill *spill;
	struct panels panels;
	struct caveats caveats;
	u64 items;
	u64 first, last; /* the edges of the items */
	/* The archive counts from this time, since a Legion run beside it counts from its start. */
	u64 zero;

	/* While it is written */
	struct legion_file *file;
	GArray *tiles;
	u64 last_uid;
};

/* legion_item.c. @title is what archive_store_title() made of the caption's, or NULL. */
struct stored_title {
	struct extent encoded;
	u32 colour;
};

struct stored_title archive_store_title(struct archive *archive, const char *text);
void archive_add(struct archive *archive, const struct slot *slot, const struct caption *caption,
		 const struct stored_title *title, u64 weight);

/* legion_archive.c */
void archive_write(struct archive *archive);

/* legion_info.c */
void archive_write_info(struct archive *archive);

#endif
