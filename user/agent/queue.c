// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <pthread.h>
#include <stdlib.h>

#include "agent/queue.h"
#include "agent/stamps.h"

#define BUCKET_BITS 10
/* The runtime keeps one such queue for each GPU, and lends it to all who ask. */
#define QUEUE_TYPE_COOPERATIVE 2

/* Entries are reused but never freed, and stay in their buckets, so readers need no lock. */
static _Atomic(struct queue *) buckets[1 << BUCKET_BITS];
/* Of all that there have been. A leak checker would fail the program for a forgotten one. */
static struct queue *newest;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool any_intercepted;

static u32 (*next_create)(u64 agent, u32 slots, u32 type, void *callback, void *data,
			  u32 private_bytes, u32 group_bytes, struct hsa_queue **queue);
static u32 (*next_destroy)(struct hsa_queue *queue);

static struct queue *find_in(u64 bucket_of, u64 doorbell)
{
	struct queue *queue = buckets[hash_bits(bucket_of, BUCKET_BITS)];

	while (queue && atomic_load_explicit(&queue->doorbell, memory_order_acquire) != doorbell)
		queue = queue->next;
	return queue;
}

static void release(struct queue *queue)
{
	queue->doorbell = 0;
	free(queue->rung);
	free(queue->handler);
	loans_free(queue->loans);
}

static struct queue *vacant_entry(u64 doorbell)
{
	_Atomic(struct queue *) *bucket = &buckets[hash_bits(doorbell, BUCKET_BITS)];
	struct queue *queue = find_in(doorbell, 0);

	if (queue)
		return queue;
	queue = calloc(1, sizeof(*queue));
	if (queue) {
		queue->next = *bucket;
		*bucket = queue;
		queue->older = newest;
		newest = queue;
	}
	return queue;
}

static struct queue *add_locked(u64 doorbell, struct hsa_queue *real)
{
	struct queue *queue = find_in(doorbell, doorbell);

	if (queue && queue->real == real && queue->id == real->id)
		return queue;
	if (queue)
		release(queue);
	queue = is_plausible_queue(real) ? vacant_entry(doorbell) : NULL;
	if (!queue)
		return NULL;
	queue->rung = calloc(real->slots, sizeof(*queue->rung));
	if (!queue->rung)
		return NULL;
	queue->real = real;
	queue->id = real->id;
	queue->intercepted = real->doorbell != doorbell;
	queue->announced = false;
	queue->sent = 0;
	queue->handler = NULL;
	queue->loans = loans_new(queue);
	any_intercepted |= queue->intercepted;
	queue->doorbell = doorbell;
	return queue;
}

__attribute__((noinline)) static struct queue *add(u64 doorbell, struct hsa_queue *real)
{
	struct queue *queue;

	pthread_mutex_lock(&lock);
	queue = add_locked(doorbell, real);
	pthread_mutex_unlock(&lock);
	return queue;
}

struct queue *queue_of_doorbell(u64 handle)
{
	const struct hsa_signal *signal = pointer_to(handle);
	struct hsa_queue *real;
	struct queue *queue;

	if (!handle)
		return NULL;
	if (!is_doorbell(signal)) {
		queue = any_intercepted ? find_in(handle, handle) : NULL;
		return queue && queue->intercepted ? queue : NULL;
	}
	real = pointer_to(signal->queue);
	queue = find_in(handle, handle);
	if (queue && queue->real == real && queue->id == real->id)
		return queue;
	queue = real ? add(handle, real) : NULL;
	if (!queue)
		count_loss(LOSS_PACKETS);
	return queue;
}

static u32 create_queue(u64 agent, u32 slots, u32 type, void *callback, void *data,
			u32 private_bytes, u32 group_bytes, struct hsa_queue **created)
{
	struct error_handler *handler =
		is_recording() && type != QUEUE_TYPE_COOPERATIVE ? malloc(sizeof(*handler)) : NULL;
	struct hsa_queue *real;
	struct queue *queue;
	u32 status;

	if (!handler)
		return next_create(agent, slots, type, callback, data, private_bytes, group_bytes,
				   created);
	*handler = (struct error_handler){ callback, data, 0 };
	take_created_queue();
	status = next_create(agent, slots, type, queue_failed, handler, private_bytes, group_bytes,
			     created);
	if (status) {
		free(handler);
		return status;
	}
	real = is_doorbell(pointer_to((*created)->doorbell)) ? *created :
							       pointer_to(take_created_queue());
	queue = real ? add((*created)->doorbell, real) : NULL;
	if (queue) {
		handler->ring = real->ring;
		queue->handler = handler;
	}
	return STATUS_SUCCESS;
}

/* Another thread may get the same doorbell as soon as the runtime has let go of it. */
static u32 destroy_queue(struct hsa_queue *going)
{
	struct queue *queue =
		going && is_recording() ? find_in(going->doorbell, going->doorbell) : NULL;
	struct error_handler *handler = queue ? queue->handler : NULL;
	u32 status;

	/* The recorder forgets it at this call, though others may go on using it. */
	if (queue && going->type == QUEUE_TYPE_COOPERATIVE) {
		status = next_destroy(going);
		queue->announced = false;
		return status;
	}
	if (queue) {
		loans_collect(queue->loans);
		pthread_mutex_lock(&lock);
		queue->handler = NULL;
		release(queue);
		pthread_mutex_unlock(&lock);
	}
	status = next_destroy(going);
	if (!status)
		free(handler);
	return status;
}

/* Their memory stays, since an error or a store may yet be on its way. */
void queues_forget(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(buckets); i++)
		buckets[i] = NULL;
}

void queues_install(void)
{
	queues_forget();
	pthread_mutex_init(&lock, NULL);
	runtime_wrap("hsa_queue_create", create_queue, &next_create, "queue errors will go unseen");
	runtime_wrap("hsa_queue_destroy", destroy_queue, &next_destroy,
		     "the last kernels of a queue may lack exact times");
}
