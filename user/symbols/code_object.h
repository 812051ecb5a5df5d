/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The kernels of a GPU code object: their names and the layout of their arguments. */
#ifndef GPUTRACE_SYMBOLS_CODE_OBJECT_H
#define GPUTRACE_SYMBOLS_CODE_OBJECT_H

#include <elf.h>

#include "symbols/worker.h"
#include "trace/record.h"

#define CODE_OBJECT_BYTES_MAX (2047 * MiB)
#define KERNELS_MAX	      (4 * 1024 * 1024)

struct code_summary {
	u64 load_bytes;
	char arch[64];
};

/* Part of a file, by its path inside the directory @root. @bytes 0 means the rest. */
struct code_file {
	int root;
	const char *path;
	u64 offset;
	u64 bytes;
};

/* Equal only if the file is the same one, unchanged. */
struct file_identity {
	u64 device, inode, size, changed_ns;
};

bool is_code_object(const Elf64_Ehdr *header);

int code_file_identify(struct worker *worker, const struct credentials *user,
		       const struct code_file *file, struct file_identity *identity);
/* Returns a descriptor of a copy, of just @file->bytes. */
int code_file_fetch(struct worker *worker, const struct credentials *user,
		    const struct code_file *file);

/* Parses the code object in the file @image into a table for kernel_table_next(). Returns -EFBIG if
 * that would take more than @room. */
int code_object_parse(struct worker *worker, const struct credentials *user, int image, u64 room,
		      struct code_summary *summary, GBytes **table);

/*
 * Reads the kernel at *@position, which starts at 0, and steps over it. False at the end.
 * The ids are left to the caller.
 */
bool kernel_table_next(GBytes *table, u64 *position, struct record_kernel *kernel);

/* The start of a kernel's descriptor */
struct kernel_memory {
	u32 group_bytes;
	u32 private_bytes;
};

/* Of one that kernel_table_next() has read from @position */
struct kernel_memory kernel_table_memory(GBytes *table, u64 position);

#endif
