/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A buffered output file that gets its name only when it is whole. */
#ifndef GPUTRACE_EXPORT_OUTFILE_H
#define GPUTRACE_EXPORT_OUTFILE_H

#include <sys/types.h>

#include "types.h"

/* Enough for a whole frame of text, at six bytes for each byte when escaped */
#define OUTFILE_RESERVE_MAX (8 * MiB)
#define OUTFILE_FLUSH_SIZE  (128 * KiB)

struct outfile {
	int fd;
	mode_t mode;
	int error;	 /* of the first write that failed; the rest is discarded */
	char *path;	 /* to rename it to, or NULL if it is written in place */
	char *temporary; /* its name meanwhile, if it has one */
	u64 flushed;
	u8 *buffer;
	u8 *end;
};

/* "-" is standard output. Devices and pipes are written in place. */
int outfile_open(struct outfile *output, const char *path, mode_t mode);
void outfile_flush(struct outfile *output);

/* Either ends the use of @output. */
int outfile_commit(struct outfile *output);
void outfile_discard(struct outfile *output);

/* Where to put up to OUTFILE_RESERVE_MAX bytes. Then set output->end to the end of them. */
static inline u8 *outfile_reserve(struct outfile *output)
{
	if ((size_t)(output->end - output->buffer) >= OUTFILE_FLUSH_SIZE)
		outfile_flush(output);
	return output->end;
}

#endif
