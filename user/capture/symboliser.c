// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <fcntl.h>
#include <unistd.h>

#include "capture/symboliser.h"
#include "util/clock.h"

#define WAITING_BYTES_MAX (16 * MiB)
#define BATCHES_MAX	  1024
/* Each batch reads the debug information afresh, so it rests for many times as long as it worked.
 */
#define REST_MIN_NS NSEC_PER_SEC
#define REST_FACTOR 20
/* For those that no diagnosis needs, when the recording has ended */
#define FINISH_MAX_NS (5 * NSEC_PER_SEC)

/* Samples of one address space. It keeps the process's files within reach after its death. */
struct batch {
	u32 process;
	struct credentials user;
	int root;
	int mount_namespace;
	GArray *code;
	GPtrArray *samples;
	size_t bytes;
	bool urgent; /* a diagnosis is waiting for it */

	/* From the thread */
	GArray *found; /* of struct record_stack, which own their text */
	u64 duration;
	int error;
};

struct symboliser {
	struct decoder *decoder;
	struct worker *worker;
	GThreadPool *thread;
	GAsyncQueue *done;
	GQueue waiting;
	struct batch *running;
	u32 due; /* how many of those waiting are to run before the next rest */
	size_t bytes;
	u64 rests_until;
	bool has_failed;
};

static void clear_stack(void *entry)
{
	struct record_stack *stack = entry;

	g_free((void *)stack->entry);
	g_free((void *)stack->frames.data);
}

static void batch_free(void *entry)
{
	struct batch *batch = entry;

	close(batch->root);
	close(batch->mount_namespace);
	g_array_unref(batch->code);
	g_ptr_array_unref(batch->samples);
	g_array_unref(batch->found);
	budget_free(batch);
}

static void keep_stack(void *found, const struct record_stack *stack)
{
	struct record_stack copy = *stack;

	copy.entry = g_strdup(stack->entry);
	copy.frames.data = g_memdup2(stack->frames.data, stack->frames.size);
	g_array_append_val(found, copy);
}

static void unwind_batch(void *entry, void *context)
{
	struct symboliser *symboliser = context;
	struct batch *batch = entry;
	g_autofree struct code_mapping *mappings = g_new(struct code_mapping, batch->code->len);
	struct unwind_request request = {
		.user = &batch->user,
		.root = batch->root,
		.mappings = mappings,
		.samples = (void *)batch->samples->pdata,
		.sample_count = batch->samples->len,
	};
	u64 start = now_ns();

	for_each_mapping(mapping, batch->code)
		mappings[request.mapping_count++] =
			(struct code_mapping){ mapping->start, mapping->end, mapping->offset,
					       mapping->inode, mapping->path };
	batch->error = unwind_stacks(symboliser->worker, &request, keep_stack, batch->found);
	batch->duration = now_ns() - start;
	g_async_queue_push(symboliser->done, batch);
}

struct symboliser *symboliser_new(struct decoder *decoder, struct worker *worker)
{
	struct symboliser *symboliser = g_new0(struct symboliser, 1);

	symboliser->decoder = decoder;
	symboliser->worker = worker;
	symboliser->done = g_async_queue_new_full(batch_free);
	symboliser->thread =
		g_thread_pool_new_full(unwind_batch, symboliser, batch_free, 1, false, NULL);
	return symboliser;
}

void symboliser_free(struct symboliser *symboliser)
{
	g_thread_pool_free(symboliser->thread, true, true);
	g_async_queue_unref(symboliser->done);
	g_queue_clear_full(&symboliser->waiting, batch_free);
	g_free(symboliser);
}

static bool move_price(struct process *process, struct batch *batch, GArray *code)
{
	if (!budget_grow(process, batch, maps_bytes(code)))
		return false;
	budget_shrink(batch, maps_bytes(batch->code));
	return true;
}

static struct batch *batch_for(struct symboliser *symboliser, struct process *process, GArray *code)
{
	struct batch *batch;

	for (GList *link = symboliser->waiting.tail; link; link = link->prev) {
		batch = link->data;
		if (batch->process != process->id)
			continue;
		if (!maps_are_within(batch->code, code))
			break;
		if (batch->code != code && !move_price(process, batch, code))
			return NULL;
		g_array_ref(code);
		g_array_unref(batch->code);
		batch->code = code;
		return batch;
	}
	if (symboliser->waiting.length >= BATCHES_MAX)
		return NULL;
	batch = budget_alloc(process, EXPENSE_STACKS, sizeof(*batch));
	if (!batch || !budget_grow(process, batch, maps_bytes(code))) {
		budget_free(batch);
		return NULL;
	}
	*batch = (struct batch){
		.process = process->id,
		.user = process->user,
		.root = fcntl(process->root, F_DUPFD_CLOEXEC, 0),
		.mount_namespace = fcntl(process->mount_namespace, F_DUPFD_CLOEXEC, 0),
		.code = g_array_ref(code),
		.samples = g_ptr_array_new_with_free_func(g_free),
		.found = g_array_new(false, false, sizeof(struct record_stack)),
	};
	g_array_set_clear_func(batch->found, clear_stack);
	/* More usually follow. */
	if (!symboliser->waiting.length)
		symboliser->rests_until = MAX(symboliser->rests_until, now_ns() + REST_MIN_NS);
	g_queue_push_tail(&symboliser->waiting, batch);
	return batch;
}

bool symboliser_add(struct symboliser *symboliser, struct process *process, GArray *code,
		    struct stack_sample *sample)
{
	struct batch *batch =
		symboliser->bytes < WAITING_BYTES_MAX ? batch_for(symboliser, process, code) : NULL;

	if (!batch) {
		g_free(sample);
		return false;
	}
	batch->bytes += sizeof(*sample) + sample->size;
	symboliser->bytes += sizeof(*sample) + sample->size;
	g_ptr_array_add(batch->samples, sample);
	return true;
}

static bool is_urgent(const GList *link)
{
	return link && ((struct batch *)link->data)->urgent;
}

static void start_next(struct symboliser *symboliser)
{
	symboliser->running = g_queue_pop_head(&symboliser->waiting);
	symboliser->due -= !!symboliser->due;
	g_thread_pool_push(symboliser->thread, symboliser->running, NULL);
}

static void write_batch(struct symboliser *symboliser, struct batch *batch)
{
	struct record record = { .type = RECORD_STACK };

	for (u32 i = 0; i < batch->found->len; i++) {
		record.stack = g_array_index(batch->found, struct record_stack, i);
		emit(symboliser->decoder, &record);
	}
	decoder_count_lost(symboliser->decoder, "stacks",
			   batch->error ? batch->samples->len - batch->found->len : 0);
	if (batch->error && !symboliser->has_failed) {
		g_autofree char *detail = g_strdup_printf(
			"cannot unwind some (%s), so their buffers will lack source lines",
			g_strerror(-batch->error));

		decoder_report_gap(symboliser->decoder, NULL, "stacks", detail);
		symboliser->has_failed = true;
	}
	symboliser->rests_until =
		MAX(symboliser->rests_until, now_ns()) + REST_FACTOR * batch->duration;
	symboliser->bytes -= batch->bytes;
	symboliser->running = NULL;
	batch_free(batch);
}

void symboliser_tend(struct symboliser *symboliser)
{
	struct batch *batch = symboliser->running ? g_async_queue_try_pop(symboliser->done) : NULL;

	if (batch)
		write_batch(symboliser, batch);
	if (symboliser->running || !symboliser->waiting.length)
		return;
	if (!symboliser->due &&
	    (now_ns() >= symboliser->rests_until || symboliser->bytes >= WAITING_BYTES_MAX / 4 ||
	     symboliser->waiting.length >= BATCHES_MAX / 4))
		symboliser->due = symboliser->waiting.length;
	if (symboliser->due || is_urgent(symboliser->waiting.head))
		start_next(symboliser);
}

static int urgent_first(const void *left, const void *right, void *unused)
{
	return ((const struct batch *)right)->urgent - ((const struct batch *)left)->urgent;
}

static void mark_urgent(void *entry, void *process)
{
	struct batch *batch = entry;

	batch->urgent |= batch->process == ((struct process *)process)->id;
}

void symboliser_hurry(struct symboliser *symboliser, struct process *process)
{
	if (symboliser->running)
		mark_urgent(symboliser->running, process);
	g_queue_foreach(&symboliser->waiting, mark_urgent, process);
	g_queue_sort(&symboliser->waiting, urgent_first, NULL);
}

bool symboliser_is_hurrying(const struct symboliser *symboliser)
{
	return is_urgent(symboliser->waiting.head) ||
	       (symboliser->running && symboliser->running->urgent);
}

bool symboliser_hurries_for(const struct symboliser *symboliser, u32 process)
{
	const struct batch *running = symboliser->running;

	for (GList *link = symboliser->waiting.head; is_urgent(link); link = link->next)
		if (((struct batch *)link->data)->process == process)
			return true;
	return running && running->urgent && running->process == process;
}

static void await_one(struct symboliser *symboliser)
{
	if (!symboliser->running)
		start_next(symboliser);
	write_batch(symboliser, g_async_queue_pop(symboliser->done));
}

void symboliser_await_urgent(struct symboliser *symboliser)
{
	while (symboliser_is_hurrying(symboliser))
		await_one(symboliser);
}

void symboliser_finish(struct symboliser *symboliser)
{
	u64 deadline = now_ns() + FINISH_MAX_NS, lost = 0;

	while (symboliser->running || (symboliser->waiting.length && now_ns() < deadline))
		await_one(symboliser);
	for (GList *link = symboliser->waiting.head; link; link = link->next)
		lost += ((struct batch *)link->data)->samples->len;
	decoder_count_lost(symboliser->decoder, "stacks", lost);
}
