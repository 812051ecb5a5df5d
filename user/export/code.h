/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The code objects of a trace: as a list, and as files. */
#ifndef GPUTRACE_EXPORT_CODE_H
#define GPUTRACE_EXPORT_CODE_H

#include <stdio.h>

#include "export/outfile.h"
#include "model/catalogue.h"

/* code_list.c */
void code_list_text(FILE *out, struct catalogue *catalogue, bool all_kernels);
void code_list_json(struct outfile *output, struct catalogue *catalogue);

/* code_absence.c */
const char *code_storage_name(enum code_storage storage);
/* Why the trace lacks its bytes, and how to get them. Not yet printable. Free it with g_free(). */
char *code_absence(const struct code_entry *entry);

/* code_file.c */
char *code_file_path(const char *directory, const struct code_entry *entry);
/* Returns 1 if it wrote the file, 0 if that was there already, and -EEXIST if another is. */
int code_file_write(const char *path, mode_t mode, const u8 *bytes, size_t size);

#endif
