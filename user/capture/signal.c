// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <string.h>

#include "capture/signal.h"
#include "util/clock.h"

#define READS_PER_SAMPLE 32
/* Past these, the oldest are given up, and their times come from queue progress alone. */
#define WATCHES_MAX    65536
#define OPERATIONS_MAX 1024
/* With its link, as malloc() rounds them */
#define OPERATION_BYTES 64

struct stamps {
	u64 start;
	u64 end;
};

struct watch {
	u64 handle;
	GQueue operations;
	GList link;
	/* It began above zero, so reaching zero means finished. */
	bool counts_down;
	/* It began at one, for one operation, so new stamps are that operation's. */
	bool exclusive;
	struct hsa_shared_signal before;
	u64 lost_before;
	u64 seen_unfinished;
	/* The last sample, and its time if it showed a finish that is still to be committed */
	u64 sampled;
	struct hsa_shared_signal sample;
};

struct signals {
	GHashTable *watches;
	GQueue turns;
	GArray *sampled; /* handles */
};

struct operation *operation_new(struct decoder *decoder, u32 gpu, bool is_copy)
{
	struct operation *operation = g_new(struct operation, 1);

	*operation = (struct operation){ ++decoder->last_operation, gpu, is_copy, 1, 0 };
	return operation;
}

void operation_put(struct operation *operation)
{
	if (!--operation->references)
		g_free(operation);
}

static void watch_free(void *entry)
{
	struct watch *watch = entry;

	while (watch->operations.length)
		operation_put(g_queue_pop_head(&watch->operations));
	budget_free(watch);
}

struct signals *signals_new(void)
{
	struct signals *signals = g_new0(struct signals, 1);

	signals->watches = g_hash_table_new_full(NULL, NULL, NULL, watch_free);
	signals->sampled = g_array_new(false, false, sizeof(u64));
	return signals;
}

void signals_free(struct signals *signals)
{
	g_hash_table_unref(signals->watches);
	g_array_unref(signals->sampled);
	g_free(signals);
}

static struct watch *find_watch(struct process *process, u64 handle)
{
	return g_hash_table_lookup(process->signals->watches, as_key(handle));
}

static void unwatch(struct signals *signals, struct watch *watch)
{
	g_queue_unlink(&signals->turns, &watch->link);
	g_hash_table_remove(signals->watches, as_key(watch->handle));
}

void signal_watch(struct process *process, u64 handle, const struct hsa_shared_signal *state,
		  struct operation *operation)
{
	struct signals *signals = process->signals;
	struct watch *watch = find_watch(process, handle);

	/* Even if it cannot be watched, so that its other signals do not finish it. */
	operation->unfinished++;
	if (!watch) {
		if (signals->turns.length >= WATCHES_MAX)
			unwatch(signals, g_queue_peek_head(&signals->turns));
		watch = budget_alloc(process, EXPENSE_SIGNALS, sizeof(*watch) + OPERATION_BYTES);
		if (!watch)
			return;
		watch->handle = handle;
		watch->link.data = watch;
		watch->before = *state;
		watch->lost_before = process_losses(process);
		g_hash_table_insert(signals->watches, as_key(handle), watch);
		g_queue_push_tail_link(&signals->turns, &watch->link);
	}
	watch->counts_down = state->signal.value > 0;
	watch->exclusive = state->signal.value == 1 && !watch->operations.length;
	watch->sampled = 0;
	if (watch->operations.length >= OPERATIONS_MAX ||
	    (watch->operations.length && !budget_grow(process, watch, OPERATION_BYTES)))
		operation_put(g_queue_pop_head(&watch->operations));
	operation->references++;
	g_queue_push_tail(&watch->operations, operation);
}

static struct stamps if_new(struct stamps now, struct stamps before)
{
	bool fresh = now.start != before.start && now.end != before.end;

	return fresh && now.start && now.start <= now.end ? now : (struct stamps){ 0, 0 };
}

static struct stamps new_stamps(const struct process *process, const struct watch *watch,
				const struct hsa_shared_signal *now)
{
	const struct operation *operation = watch->operations.head->data;
	const struct hsa_shared_signal *before = &watch->before;

	/* A lost event may have been its reuse. */
	if (!watch->exclusive || !operation->gpu || watch->lost_before != process_losses(process))
		return (struct stamps){ 0, 0 };
	/* A copy that the runtime did with a kernel is stamped like any other kernel. */
	if (operation->is_copy && now->magic == SIGNAL_MAGIC && now->sdma_end_ticks &&
	    now->sdma_end_ticks != before->sdma_end_ticks)
		return if_new((struct stamps){ now->sdma_start_ticks, now->sdma_end_ticks },
			      (struct stamps){ before->sdma_start_ticks, before->sdma_end_ticks });
	return if_new((struct stamps){ now->signal.start_ticks, now->signal.end_ticks },
		      (struct stamps){ before->signal.start_ticks, before->signal.end_ticks });
}

static bool has_finished(const struct process *process, const struct watch *watch,
			 const struct hsa_shared_signal *state)
{
	return (watch->counts_down && state->signal.value <= 0) ||
	       new_stamps(process, watch, state).end;
}

static void finish(struct process *process, struct watch *watch, struct stamps stamps, u64 time)
{
	struct record record = { .type = RECORD_COMPLETION, .time = time };

	for (GList *link = watch->operations.head; link; link = link->next) {
		struct operation *operation = link->data;

		if (--operation->unfinished)
			continue;
		record.completion = (struct record_completion){
			.operation = operation->id,
			.window_ns = watch->seen_unfinished && watch->seen_unfinished < time ?
					     time - watch->seen_unfinished :
					     0,
			.gpu = operation->gpu,
			.start_ticks = stamps.start,
			.end_ticks = stamps.end,
		};
		emit(process->decoder, &record);
	}
	unwatch(process->signals, watch);
}

void signal_observed(struct process *process, u64 handle, const struct hsa_shared_signal *state,
		     u64 time, bool reused)
{
	struct watch *watch = find_watch(process, handle);
	struct stamps stamps;

	if (!watch)
		return;
	if (watch->sampled && watch->sampled < time) {
		finish(process, watch, new_stamps(process, watch, &watch->sample), watch->sampled);
		return;
	}
	watch->sampled = 0;
	stamps = new_stamps(process, watch, state);
	/* At a reuse the value counts the new operation too. If not, that one has stamped it. */
	if (reused && state->signal.value != 1)
		stamps = (struct stamps){ 0, 0 };
	if (has_finished(process, watch, state)) {
		finish(process, watch, stamps, time);
	} else if (reused && state->signal.value == 1) {
		/* What looked unfinished may have been the signal after its reset. */
		watch->seen_unfinished = 0;
		finish(process, watch, stamps, time);
	}
}

void signal_destroyed(struct process *process, u64 handle)
{
	struct watch *watch = find_watch(process, handle);

	if (watch)
		unwatch(process->signals, watch);
}

void signals_settle(struct process *process)
{
	u64 began = now_ns();

	if (!budget_allows(process, EXPENSE_SIGNALS))
		return;
	for (GList *turn = process->signals->turns.head, *next; turn; turn = next) {
		u64 handle = ((struct watch *)turn->data)->handle;
		struct hsa_shared_signal state;

		next = turn->next;
		if (!process_read(process, handle, &state, sizeof(state)))
			signal_observed(process, handle, &state, now_ns(), false);
	}
	budget_spend(process, EXPENSE_SIGNALS, began, true);
}

void signals_sample(struct process *process)
{
	struct signals *signals = process->signals;

	for (u32 left = MIN(signals->turns.length, READS_PER_SAMPLE); left; left--) {
		GList *turn = g_queue_pop_head_link(&signals->turns);
		struct watch *watch = turn->data;
		struct hsa_shared_signal state;
		u64 before = now_ns();

		g_queue_push_tail_link(&signals->turns, turn);
		if (watch->sampled || process_read(process, watch->handle, &state, sizeof(state)))
			continue;
		if (!has_finished(process, watch, &state)) {
			watch->seen_unfinished = before;
		} else if (state.signal.value <= 0 ||
			   !memcmp(&state, &watch->sample, sizeof(state))) {
			/* Until the value drops, stamps may be half written, so they are read
			 * twice. */
			watch->sampled = now_ns();
			g_array_append_val(signals->sampled, watch->handle);
		}
		watch->sample = state;
	}
}

void signals_commit_samples(struct process *process)
{
	GArray *sampled = process->signals->sampled;

	for (u32 i = 0; i < sampled->len; i++) {
		struct watch *watch = find_watch(process, g_array_index(sampled, u64, i));

		if (watch && watch->sampled)
			finish(process, watch, new_stamps(process, watch, &watch->sample),
			       watch->sampled);
	}
	g_array_set_size(sampled, 0);
}
