/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The contents of code objects, parsed and written once however many processes load them. */
#ifndef GPUTRACE_CAPTURE_IMAGE_H
#define GPUTRACE_CAPTURE_IMAGE_H

#include "capture/process.h"
#include "symbols/code_object.h"

/* The trace holds this much code, smallest objects first. Of the rest it has names and hashes. */
#define STORED_IMAGE_BYTES (32 * MiB)

struct kernel {
	u64 descriptor;
	u64 position;	    /* in its image's table */
	u32 id;		    /* 0 until it is in the trace */
	u32 argument_bytes; /* by its metadata */
	u32 restated_for;
	struct blit *blit;
};

struct image {
	u32 id;
	u32 users;  /* code objects, the store of contents, and replacements */
	GList link; /* among all, in the order of their ids */
	GList idle_link;
	GPtrArray *keys; /* by which it is found, starting with its hash */
	u64 load_bytes;
	GBytes *table;
	GArray *kernels; /* by descriptor */
	u64 bytes;
	char sha256[65]; /* empty if only its segments could be read */
	char arch[64];
	const struct image *replaces; /* or NULL */
	u8 head[512];		      /* the ELF and program headers, which are loaded unchanged */
	int contents;		      /* a file, if it is to be stored; otherwise -1 */
};

struct images *images_new(struct decoder *decoder);
void images_free(struct images *images);

struct image *image_get(struct images *images, struct image *image);
void image_put(struct images *images, struct image *image);
/* Frees those without a user: @all, or all but the latest. One that comes again gets a new id. */
void images_trim(struct images *images, bool all);

/* These return NULL if there is no code object there. */
struct image *image_from_file(struct process *process, const struct code_file *file);
struct image *image_from_bytes(struct process *process, GBytes *bytes);
struct image *image_from_memory(struct process *process, u64 address, u64 bytes);
/* From the segments that the loader placed at @load_address, when the original has gone. */
struct image *image_from_segments(struct process *process, u64 load_address);

/* Whether @image is the one loaded at @load_address. True if there is no telling. */
bool image_is_loaded_at(const struct image *image, struct process *process, u64 load_address);

/* The kernel with that descriptor, which is then in the trace, or NULL. */
struct kernel *image_use_kernel(struct images *images, struct image *image, u64 descriptor);

/* Returns roughly how much it wrote. */
u64 image_write_kernel(struct images *images, struct image *image, struct kernel *kernel);

/* Writes the code, and the names never dispatched, which can be too much to write in passing. */
void images_write_rest(struct images *images);

#endif
