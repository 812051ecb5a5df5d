/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The output formats. A new one is a file in this directory and a row in formats.c. */
#ifndef GPUTRACE_EXPORT_EXPORT_H
#define GPUTRACE_EXPORT_EXPORT_H

#include "export/outdir.h"
#include "export/outfile.h"
#include "model/event.h"
#include "model/origin.h"

struct export_format {
	const char *name;
	const char *extension;
	const char *summary; /* for --help */
	const char *viewer;  /* how to look at the result, or NULL */
	bool binary;
	bool keeps_clocks; /* each trace's times stay its own */
	u64 viewer_bytes;  /* the largest file that the viewer opens, or 0 */
	/* Of a directory: all the names in it that an earlier output may have, and then NULL */
	const char *const *contents;
	const char *signature; /* how each of those starts, if it is a file */

	/* One of these returns the exporter that the others take. Write errors collect in @output.
	 */
	void *(*open)(struct outfile *output);
	void *(*open_directory)(struct outdir *output);
	/* Before each trace's events. @origin lasts until the exporter is closed. */
	void (*next_trace)(void *exporter, const struct origin *origin);
	void (*write)(void *exporter, const struct event *event);
	/* With an error in the output, it need only free the exporter. */
	void (*close)(void *exporter);
};

extern const struct export_format chrome_format;
extern const struct export_format csv_format;
extern const struct export_format jsonl_format;
extern const struct export_format legion_format;
extern const struct export_format perfetto_format;

/* The default comes first, and NULL last. */
extern const struct export_format *const export_formats[];

const struct export_format *export_format_named(const char *name);
const struct export_format *export_format_of_path(const char *path);

#endif
