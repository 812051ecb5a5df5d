/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the parts of a diagnosis's text share. */
#ifndef GPUTRACE_EXPORT_DIAGNOSIS_TEXT_H
#define GPUTRACE_EXPORT_DIAGNOSIS_TEXT_H

#include "export/diagnosis.h"

#define KERNEL_WIDTH 70

/* An indented line with a label, which may be empty, in a column of its own. */
G_GNUC_PRINTF(3, 4) void text_add_row(GString *out, const char *label, const char *format, ...);

/* Such as "Memory access fault: use after free". These are freed with g_free(). */
char *text_of_title(const struct incident *incident);
char *text_of_work(const struct candidate *candidate, size_t width);
/* Such as "field.cpp:31", or empty. */
char *text_of_line(const struct site *site);
/* Such as "make_halo at halo.cpp:88", and not yet printable. */
void text_add_frame(GString *text, const struct stack_frame *frame, bool verbose);

/* diagnosis_map.c */
void text_add_nearby(GString *out, const struct incident *incident);
void text_add_map(GString *out, const struct incident *incident);

#endif
