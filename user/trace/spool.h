/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The writer's thread, which takes whole frames to the output. */
#ifndef GPUTRACE_TRACE_SPOOL_H
#define GPUTRACE_TRACE_SPOOL_H

#include "trace/frame.h"
#include "trace/writer.h"

struct spool;

enum spool_flags {
	SPOOL_NOTICE = 1 << 0,	/* a FRAME_NOTICE goes before the frame */
	SPOOL_SAVE = 1 << 1,	/* after it, the output is created if there is none */
	SPOOL_DURABLE = 1 << 2, /* and then everything goes through to the storage device */
};

/* Writes the first line. */
int spool_open(const struct trace_options *options, struct spool **spool);

/*
 * Queues a copy of a frame, and fills in the header's id, sequence, stored size and checksum.
 * A header of kind 0 stands for no frame, and only carries @flags.
 */
void spool_add(struct spool *spool, const struct frame_header *header, const u8 *raw, u32 flags);

/* What trace_writer_lend() asks for if it has @take, and otherwise trace_writer_tend() */
struct chore {
	void (*take)(void *context, int fd);
	void *context;
	u64 expiry;
};

void spool_add_chore(struct spool *spool, const struct chore *chore);

/* Waits until nothing is queued. */
void spool_drain(struct spool *spool);

size_t spool_backlog(struct spool *spool);
u64 spool_written(struct spool *spool);
bool spool_saved(struct spool *spool);
int spool_error(struct spool *spool);

/* Writes what is queued, closes the file and frees @spool. */
int spool_close(struct spool *spool);

#endif
