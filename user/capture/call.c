// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <string.h>

#include "capture/buffer.h"
#include "capture/code.h"
#include "capture/host.h"
#include "capture/queue.h"
#include "capture/ring.h"
#include "capture/signal.h"
#include "capture/transfer.h"
#include "util/clock.h"

#define PEEKS_MAX   2048
#define NESTING_MAX 64
#define AGENTS_MAX  4096
/* A call that brings less memory than this cannot take long, and is not timed. */
#define HEAVY_CALL_BYTES (2 * KiB)
/* A copy call that lasts this long has evidently been accepted. */
#define OPEN_TRANSFER_NS (100 * NSEC_PER_MSEC)

struct api_handlers {
	call_handler *entered;
	/* For a copy: when it returns success, or when there is no waiting for that. */
	call_handler *accepted;
	call_handler *succeeded;
	call_handler *returned; /* with any value */
};

static void nothing(struct call *call)
{
}

static void queue_closing(struct call *call)
{
	u32 id = ring_closing(call->process, call->argument[0]);

	call->id = queue_remove(call->process, call->argument[0]) ?: id;
}

static void queue_closed(struct call *call)
{
	struct record record = { .type = RECORD_QUEUE_END, .time = call->returned };

	record.queue_end.queue = call->id;
	if (call->id)
		emit(call->process->decoder, &record);
}

static void signal_closing(struct call *call)
{
	signal_destroyed(call->process, call->argument[0]);
}

#define ON(function) [API_##function]

static const struct api_handlers handlers[API_COUNT] = {
	/* Its return probe sends EVENT_CODE. */
	ON(hsa_executable_freeze) = { .succeeded = nothing },
	ON(hsa_executable_destroy) = { .succeeded = code_destroyed },
	ON(hsa_code_object_reader_create_from_memory) = { .entered = code_offered },
	ON(hsa_queue_destroy) = { .entered = queue_closing, .succeeded = queue_closed },

	ON(hsa_amd_memory_async_copy) = { .accepted = transfer_linear },
	ON(hsa_amd_memory_async_copy_on_engine) = { .accepted = transfer_linear },
	ON(hsa_amd_memory_async_copy_rect) = { .accepted = transfer_rectangle },
	ON(hsa_amd_memory_async_batch_copy) = { .accepted = transfer_batch },
	ON(hsa_amd_svm_prefetch_async) = { .accepted = transfer_prefetch },
	ON(hsa_amd_ais_file_read) = { .accepted = transfer_file, .returned = transfer_finished },
	ON(hsa_amd_ais_file_write) = { .accepted = transfer_file, .returned = transfer_finished },
	ON(hsa_amd_memory_fill) = { .accepted = transfer_fill, .returned = transfer_finished },
	ON(hsa_memory_copy) = { .accepted = transfer_blocking, .returned = transfer_finished },

	ON(hsa_amd_memory_pool_allocate) = { .succeeded = buffer_allocated },
	ON(hsa_memory_allocate) = { .succeeded = buffer_allocated },
	ON(hsa_amd_memory_lock) = { .succeeded = buffer_locked },
	ON(hsa_amd_memory_lock_to_pool) = { .succeeded = buffer_locked },
	ON(hsa_amd_ipc_memory_attach) = { .succeeded = buffer_attached },
	ON(hsa_amd_interop_map_buffer) = { .succeeded = buffer_imported },
	ON(hsa_amd_vmem_address_reserve) = { .succeeded = buffer_reserved },
	ON(hsa_amd_vmem_address_reserve_align) = { .succeeded = buffer_reserved },
	ON(hsa_amd_vmem_handle_create) = { .succeeded = buffer_handle_created },
	ON(hsa_amd_vmem_import_shareable_handle) = { .succeeded = buffer_handle_imported },
	ON(hsa_amd_vmem_map) = { .succeeded = buffer_mapped },
	/* At the call, because another thread may get the address before it returns. */
	ON(hsa_amd_memory_pool_free) = { .entered = buffer_released },
	ON(hsa_memory_free) = { .entered = buffer_released },
	ON(hsa_amd_memory_unlock) = { .entered = buffer_released },
	ON(hsa_amd_ipc_memory_detach) = { .entered = buffer_released },
	ON(hsa_amd_interop_unmap_buffer) = { .entered = buffer_released },
	ON(hsa_amd_vmem_address_free) = { .entered = buffer_released },
	ON(hsa_amd_vmem_handle_release) = { .entered = buffer_released },
	ON(hsa_amd_vmem_unmap) = { .entered = buffer_released },
	ON(hsa_amd_agents_allow_access) = { .succeeded = access_allowed },
	ON(hsa_amd_ipc_memory_create) = { .succeeded = access_exported },
	ON(hsa_amd_vmem_set_access) = { .succeeded = access_set },
	ON(hsa_amd_svm_attributes_set) = { .succeeded = access_attributes_set },

	ON(hsa_signal_wait_scacquire) = { .entered = wait_began, .returned = wait_ended },
	ON(hsa_signal_wait_relaxed) = { .entered = wait_began, .returned = wait_ended },
	ON(hsa_amd_signal_wait_any) = { .entered = wait_began, .returned = wait_ended },
	ON(hsa_amd_signal_wait_all) = { .entered = wait_began, .returned = wait_ended },
	ON(hsa_signal_destroy) = { .entered = signal_closing },

	ON(roctxMarkA) = { .entered = range_called },
	ON(roctxRangePushA) = { .entered = range_called },
	ON(roctxRangePop) = { .entered = range_called },
	ON(roctxRangeStartA) = { .returned = range_called },
	ON(roctxRangeStop) = { .entered = range_called },
};

bool call_has_return(enum api api)
{
	return handlers[api].accepted || handlers[api].succeeded || handlers[api].returned;
}

static void keep_peek(struct process *process, struct thread *thread, u64 address,
		      const void *bytes, u32 length)
{
	struct peek_event *peek;

	if (thread->peeks->len >= PEEKS_MAX)
		g_ptr_array_set_size(thread->peeks, 0);
	peek = budget_alloc(process, EXPENSE_CALLS, sizeof(*peek) + length);
	/* An older copy must not stand in for it. */
	if (!peek) {
		g_ptr_array_set_size(thread->peeks, 0);
		return;
	}
	peek->event.detail = length;
	peek->address = address;
	memcpy(peek->bytes, bytes, length);
	g_ptr_array_add(thread->peeks, peek);
}

static void learn_agent(struct process *process, u64 agent, const void *object)
{
	if (g_hash_table_size(process->agents) >= AGENTS_MAX)
		g_hash_table_remove_all(process->agents);
	g_hash_table_insert(process->agents, as_key(agent),
			    as_key(topology_gpu_of_agent(&process->decoder->topology, object)));
}

void call_peeked(struct process *process, struct thread *thread, const struct peek_event *peek)
{
	if (peek->event.kind == EVENT_AGENT)
		learn_agent(process, peek->address, peek->bytes);
	else
		keep_peek(process, thread, peek->address, peek->bytes, peek->event.detail);
}

void call_signal_seen(struct process *process, struct thread *thread,
		      const struct signal_event *seen, u64 time)
{
	bool submitted = seen->event.detail == SIGNAL_SUBMITTED;

	signal_observed(process, seen->handle, &seen->signal, time, submitted);
	if (submitted)
		keep_peek(process, thread, seen->handle, &seen->signal, sizeof(seen->signal));
}

static void take_peeks(struct call *call)
{
	GPtrArray *peeks = call->thread->peeks;

	for (u32 i = 0; i < peeks->len; i++) {
		struct peek_event *peek = g_steal_pointer(&peeks->pdata[i]);

		call->peeked_bytes += sizeof(*peek) + peek->event.detail;
		g_ptr_array_add(call->peeks, peek);
	}
	g_ptr_array_set_size(peeks, 0);
}

static void handle(struct call *call, call_handler *handler)
{
	u64 began;

	if (!handler)
		return;
	if (call->peeked_bytes < HEAVY_CALL_BYTES)
		return handler(call);
	if (!budget_allows(call->process, EXPENSE_CALLS))
		return process_count_lost(call->process, "unreadable calls", 1);
	began = now_ns();
	handler(call);
	budget_spend(call->process, EXPENSE_CALLS, began, true);
}

static void close_transfer(struct call *call, bool accepted)
{
	if (!call->open_link.data)
		return;
	g_queue_unlink(&call->process->decoder->open_transfers, &call->open_link);
	call->open_link.data = NULL;
	if (accepted)
		handle(call, handlers[call->api].accepted);
}

static void call_free(struct call *call)
{
	close_transfer(call, true);
	g_ptr_array_unref(call->peeks);
	budget_free(call);
}

/* The stack grows down, so a call at or below @frame has ended, even if we missed that. */
static void abandon_up_to(struct thread *thread, u64 frame)
{
	struct call *call;

	while ((call = g_queue_peek_head(&thread->calls)) &&
	       (call->frame <= frame || thread->calls.length > NESTING_MAX))
		call_free(g_queue_pop_head(&thread->calls));
}

void calls_abandon(struct process *process, struct thread *thread)
{
	abandon_up_to(thread, ~0ULL);
}

void call_entered(struct process *process, struct thread *thread, const struct call_event *event,
		  u64 time)
{
	const struct api_handlers *handler = &handlers[event->event.detail];
	struct decoder *decoder = process->decoder;
	struct call *call;

	abandon_up_to(thread, event->frame);
	call = budget_alloc(process, EXPENSE_CALLS, sizeof(*call));
	if (!call) {
		g_ptr_array_set_size(thread->peeks, 0);
		return process_count_lost(
			process, api_is_for_timeline(event->event.detail) ? "calls" : "state", 1);
	}
	*call = (struct call){ .process = process,
			       .thread = thread,
			       .api = event->event.detail,
			       .entered = time,
			       .frame = event->frame,
			       .peeks = g_ptr_array_new_with_free_func(budget_free) };
	memcpy(call->argument, event->arguments, sizeof(call->argument));
	call->stack = api_has_stack(call->api) ? thread->stack : 0;
	thread->stack = 0;
	take_peeks(call);
	thread->driver_memory = (struct memory){ MEMORY_UNKNOWN, 0 };
	handle(call, handler->entered);
	if (handler->accepted) {
		call->open_link.data = call;
		g_queue_push_tail_link(&decoder->open_transfers, &call->open_link);
	}
	if (call_has_return(call->api) && decoder->source->sees_returns)
		g_queue_push_head(&thread->calls, call);
	else
		call_free(call);
}

void call_returned(struct process *process, struct thread *thread, const struct return_event *event,
		   u64 time)
{
	bool success = !(u32)event->value;
	struct call *call;

	abandon_up_to(thread, event->frame - 1);
	call = g_queue_peek_head(&thread->calls);
	if (!call || call->frame != event->frame) {
		g_ptr_array_set_size(thread->peeks, 0);
		return;
	}
	g_queue_pop_head(&thread->calls);
	take_peeks(call);
	call->returned = time;
	call->value = event->value;
	close_transfer(call, success);
	if (success)
		handle(call, handlers[call->api].succeeded);
	handle(call, handlers[call->api].returned);
	call_free(call);
}

u64 calls_oldest_unwritten(struct decoder *decoder, u64 drained)
{
	u64 oldest = drained;

	for (GList *link = decoder->open_transfers.head, *next; link; link = next) {
		struct call *call = link->data;

		next = link->next;
		if (call->entered + OPEN_TRANSFER_NS < drained)
			close_transfer(call, true);
		else
			oldest = MIN(oldest, call->entered);
	}
	return oldest;
}

/* The newest copy that holds @address. */
static const struct peek_event *find_peek(const struct call *call, u64 address)
{
	for (u32 i = call->peeks->len; i-- > 0;) {
		const struct peek_event *peek = call->peeks->pdata[i];

		if (address - peek->address < peek->event.detail)
			return peek;
	}
	return NULL;
}

static bool gather(const struct call *call, u64 address, u8 *buffer, u64 size)
{
	for (u64 done = 0, length; done < size; done += length) {
		const struct peek_event *peek = find_peek(call, address + done);
		u64 skip;

		if (!peek)
			return false;
		skip = address + done - peek->address;
		length = MIN(size - done, peek->event.detail - skip);
		if (buffer)
			memcpy(buffer + done, peek->bytes + skip, length);
	}
	return true;
}

bool call_read(struct call *call, u64 address, void *buffer, u64 size)
{
	if (gather(call, address, buffer, size))
		return true;
	process_count_lost(call->process, "unreadable calls", 1);
	return false;
}

GBytes *call_bytes(struct call *call, u64 address, u64 size)
{
	u8 *bytes;

	if (!size || !gather(call, address, NULL, size))
		return NULL;
	bytes = g_malloc(size);
	gather(call, address, bytes, size);
	return g_bytes_new_take(bytes, size);
}

u64 call_list_length(struct call *call, u64 count, u64 limit)
{
	process_count_lost(call->process, "unreadable calls", count > limit);
	return MIN(count, limit);
}

char *call_text(struct call *call, u64 address)
{
	const struct peek_event *peek = find_peek(call, address);

	/* A probe cannot fault a page in. Text on such a page is a literal, and is still there. */
	if (!peek || peek->address != address)
		return process_read_text(call->process, address, TEXT_BYTES);
	return g_strndup((const char *)peek->bytes, peek->event.detail);
}

u32 process_agent_gpu(struct process *process, u64 agent)
{
	u8 object[AGENT_BYTES];

	if (!g_hash_table_contains(process->agents, as_key(agent)) &&
	    !process_read(process, agent, object, sizeof(object)))
		learn_agent(process, agent, object);
	return GPOINTER_TO_UINT(g_hash_table_lookup(process->agents, as_key(agent)));
}
