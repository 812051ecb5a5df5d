// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <glib.h>
#include <semaphore.h>
#include <unistd.h>
#include <errno.h>

#include "daemon/errand.h"

struct errands {
	GAsyncQueue *waiting;
};

struct errand {
	void (*run)(void *context);
	void *context;
	sem_t done;
};

struct errands *errands_new(void)
{
	struct errands *errands = g_new(struct errands, 1);

	errands->waiting = g_async_queue_new();
	return errands;
}

void errands_free(struct errands *errands)
{
	g_async_queue_unref(errands->waiting);
	g_free(errands);
}

void errands_ask(struct errands *errands, void (*run)(void *context), void *context)
{
	struct errand errand = { .run = run, .context = context };

	sem_init(&errand.done, 0, 0);
	g_async_queue_push(errands->waiting, &errand);
	TEMP_FAILURE_RETRY(sem_wait(&errand.done));
	sem_destroy(&errand.done);
}

void errands_do(struct errands *errands)
{
	/* Only those that are there now, or busy clients could keep us from the capture. */
	for (int count = g_async_queue_length(errands->waiting); count > 0; count--) {
		struct errand *errand = g_async_queue_pop(errands->waiting);

		errand->run(errand->context);
		sem_post(&errand->done);
	}
}
