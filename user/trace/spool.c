// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <glib.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#include "trace/output.h"
#include "trace/spool.h"

struct queued_frame {
	struct frame_header header;
	u32 flags;
	bool is_chore;
	struct chore chore;
	u8 raw[];
};

struct spool {
	struct output *output; /* the thread's own, while it runs */
	pthread_t thread;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	GQueue frames;
	bool started;
	bool closing;

	atomic_size_t backlog; /* bytes, counting the frame that is being written */
	atomic_ullong written;
	atomic_bool saved;
	atomic_int error;
};

static size_t queued_size(const struct frame_header *header)
{
	return sizeof(struct queued_frame) + header->raw_size;
}

static int write_frame(struct output *output, const struct queued_frame *frame)
{
	int err = 0;

	if (frame->is_chore)
		return output_tend(output, frame->chore.expiry);
	if (frame->header.kind)
		err = output_write(output, &frame->header, frame->raw, frame->flags & SPOOL_NOTICE);
	if (!err && frame->flags & SPOOL_SAVE)
		err = output_save(output);
	if (!err && frame->flags & SPOOL_DURABLE)
		err = output_sync(output);
	return err;
}

static void publish(struct spool *spool, int err)
{
	spool->written = output_size(spool->output);
	spool->saved = output_exists(spool->output);
	spool->error = err;
}

/* Every write happens here, where SIGPIPE and SIGXFSZ are blocked and so become errors. */
static void *spool_thread(void *context)
{
	struct spool *spool = context;

	publish(spool, output_begin(spool->output));
	pthread_mutex_lock(&spool->lock);
	spool->started = true;
	for (;;) {
		struct queued_frame *frame;

		pthread_cond_broadcast(&spool->changed);
		while (!spool->frames.length && !spool->closing)
			pthread_cond_wait(&spool->changed, &spool->lock);
		frame = g_queue_pop_head(&spool->frames);
		pthread_mutex_unlock(&spool->lock);
		if (!frame)
			return NULL;

		if (frame->chore.take)
			frame->chore.take(frame->chore.context, output_reopen(spool->output));
		else if (!spool->error)
			publish(spool, write_frame(spool->output, frame));
		spool->backlog -= queued_size(&frame->header);
		g_free(frame);
		pthread_mutex_lock(&spool->lock);
	}
}

static int spool_free(struct spool *spool)
{
	int closed = output_close(spool->output), err = spool->error ?: closed;

	g_free(spool);
	return err;
}

static int start_thread(struct spool *spool)
{
	sigset_t all, previous;
	int err;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);
	err = -pthread_create(&spool->thread, NULL, spool_thread, spool);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	return err;
}

int spool_open(const struct trace_options *options, struct spool **result)
{
	struct output *output;
	struct spool *spool;
	int err = output_open(options, &output);

	if (err)
		return err;
	spool = g_new0(struct spool, 1);
	spool->output = output;
	pthread_mutex_init(&spool->lock, NULL);
	pthread_cond_init(&spool->changed, NULL);

	err = start_thread(spool);
	if (err) {
		spool_free(spool);
		return err;
	}
	spool_drain(spool);
	if (spool->error)
		return spool_close(spool);
	*result = spool;
	return 0;
}

static void enqueue(struct spool *spool, struct queued_frame *frame)
{
	pthread_mutex_lock(&spool->lock);
	spool->backlog += queued_size(&frame->header);
	g_queue_push_tail(&spool->frames, frame);
	pthread_cond_broadcast(&spool->changed);
	pthread_mutex_unlock(&spool->lock);
}

void spool_add(struct spool *spool, const struct frame_header *header, const u8 *raw, u32 flags)
{
	struct queued_frame *frame = g_malloc(queued_size(header));

	*frame = (struct queued_frame){ .header = *header, .flags = flags };
	if (header->raw_size)
		memcpy(frame->raw, raw, header->raw_size);
	enqueue(spool, frame);
}

void spool_add_chore(struct spool *spool, const struct chore *chore)
{
	struct queued_frame frame = { .is_chore = true, .chore = *chore };

	enqueue(spool, g_memdup2(&frame, sizeof(frame)));
}

void spool_drain(struct spool *spool)
{
	pthread_mutex_lock(&spool->lock);
	while (!spool->started || spool->backlog)
		pthread_cond_wait(&spool->changed, &spool->lock);
	pthread_mutex_unlock(&spool->lock);
}

size_t spool_backlog(struct spool *spool)
{
	return spool->backlog;
}

u64 spool_written(struct spool *spool)
{
	return spool->written;
}

bool spool_saved(struct spool *spool)
{
	return spool->saved;
}

int spool_error(struct spool *spool)
{
	return spool->error;
}

int spool_close(struct spool *spool)
{
	pthread_mutex_lock(&spool->lock);
	spool->closing = true;
	pthread_cond_broadcast(&spool->changed);
	pthread_mutex_unlock(&spool->lock);
	pthread_join(spool->thread, NULL);
	return spool_free(spool);
}
