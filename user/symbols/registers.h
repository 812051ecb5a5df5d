/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* How many registers a kernel's descriptor asks the GPU for. */
#ifndef GPUTRACE_SYMBOLS_REGISTERS_H
#define GPUTRACE_SYMBOLS_REGISTERS_H

#include "trace/record.h"

#define KERNEL_DESCRIPTOR_BYTES 64

/* @arch is as in "gfx90a:xnack-". All are 0 for one whose descriptors this version cannot read. */
struct registers registers_of_descriptor(const void *descriptor, const char *arch);

#endif
