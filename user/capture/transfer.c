// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "capture/placement.h"
#include "capture/signal.h"
#include "capture/transfer.h"
#include "probes/peeks.h"

#define BATCH_PARTS_MAX 65536

static struct record_transfer copy_of(struct call *call, enum transfer_call how, u64 dst, u64 src,
				      u64 bytes)
{
	return (struct record_transfer){
		.kind = TRANSFER_COPY,
		.call = how,
		.src_memory = placement_find(call->process, src),
		.dst_memory = placement_find(call->process, dst),
		.src = src,
		.dst = dst,
		.bytes = bytes,
	};
}

static void record_parts(struct call *call, u64 operation, const struct record_transfer *parts,
			 u32 count)
{
	struct record record = { .type = RECORD_TRANSFER, .time = call->entered };

	for (u32 i = 0; i < count; i++) {
		record.transfer = parts[i];
		record.transfer.process = call->process->id;
		record.transfer.tid = call->thread->tid;
		record.transfer.operation = operation;
		record.transfer.part = i;
		record.transfer.parts = count;
		emit(call->process->decoder, &record);
	}
	call->process->decoder->totals.copies++;
}

static void watch(struct call *call, struct operation *operation, u64 signal)
{
	g_autoptr(GBytes) state = call_bytes(call, signal, sizeof(struct hsa_shared_signal));

	if (state)
		signal_watch(call->process, signal, g_bytes_get_data(state, NULL), operation);
}

static void record_asynchronous(struct call *call, const struct record_transfer *transfer,
				u64 signal)
{
	u32 stamping_gpu = transfer->kind == TRANSFER_COPY ? transfer->gpu : 0;
	struct operation *operation;

	/* The runtime does nothing for these, and leaves the signal alone. */
	if (!transfer->bytes)
		return;
	operation = operation_new(call->process->decoder, stamping_gpu, true);
	record_parts(call, operation->id, transfer, 1);
	watch(call, operation, signal);
	operation_put(operation);
}

void transfer_linear(struct call *call)
{
	bool on_engine = call->api == API_hsa_amd_memory_async_copy_on_engine;
	const u64 *arg = call->argument;
	struct record_transfer copy =
		copy_of(call, on_engine ? CALL_ON_ENGINE : CALL_ASYNC, arg[0], arg[2], arg[4]);

	/* The source's engines do the work, unless it is a CPU. */
	copy.gpu = process_agent_gpu(call->process, arg[3]) ?:
			   process_agent_gpu(call->process, arg[1]);
	copy.engine_mask = on_engine ? arg[8] : 0;
	record_asynchronous(call, &copy, arg[7]);
}

static bool read_corner(struct call *call, u64 pointer, u64 offset, u64 *corner)
{
	struct hsa_pitched_pointer pitched;
	u32 at[3];

	if (!call_read(call, pointer, &pitched, sizeof(pitched)) ||
	    !call_read(call, offset, at, sizeof(at)))
		return false;
	*corner = pitched.base + at[0] + at[1] * pitched.pitch + at[2] * pitched.slice;
	return true;
}

void transfer_rectangle(struct call *call)
{
	const u64 *arg = call->argument;
	struct record_transfer copy;
	u64 dst, src;
	u32 size[3];

	if (!read_corner(call, arg[0], arg[1], &dst) || !read_corner(call, arg[2], arg[3], &src) ||
	    !call_read(call, arg[4], size, sizeof(size)))
		return;
	copy = copy_of(call, CALL_RECT, dst, src, (u64)size[0] * size[1] * size[2]);
	copy.gpu = process_agent_gpu(call->process, arg[5]);
	record_asynchronous(call, &copy, arg[9]);
}

/* Entry @index of a member that is an array if @is_list, and otherwise the value itself. */
static bool read_member(struct call *call, u64 member, bool is_list, u32 index, u64 *value)
{
	*value = member;
	return !is_list || call_read(call, member + index * sizeof(u64), value, sizeof(*value));
}

static void add_batch_parts(struct call *call, const struct hsa_batch_operation *batch,
			    GArray *parts)
{
	bool lists = batch->entries && batch->type != BATCH_BROADCAST;
	u32 count;

	/* The others name their memory through pointers that only the GPU reads. */
	if (batch->type > BATCH_SWAP) {
		process_count_lost(call->process, "unreadable calls", 1);
		return;
	}
	count = call_list_length(call, MAX(batch->entries, 1),
				 BATCH_PARTS_MAX - MIN(parts->len, BATCH_PARTS_MAX));
	for (u32 i = 0; i < count; i++) {
		struct record_transfer copy;
		u64 dst, src, bytes;

		if (!read_member(call, batch->dst, batch->entries, i, &dst) ||
		    !read_member(call, batch->src, lists, i, &src) ||
		    !read_member(call, batch->size, lists, i, &bytes))
			return;
		copy = copy_of(call, CALL_BATCH, dst, src, bytes);
		copy.gpu = copy.src_memory.gpu	       ?:
				   copy.dst_memory.gpu ?:
				   process_agent_gpu(call->process, batch->src_agent);
		g_array_append_val(parts, copy);
		if (batch->type == BATCH_SWAP) {
			struct record_transfer back = copy_of(call, CALL_BATCH, src, dst, bytes);

			back.gpu = copy.gpu;
			g_array_append_val(parts, back);
		}
	}
}

void transfer_batch(struct call *call)
{
	g_autoptr(GArray) parts = g_array_new(false, false, sizeof(struct record_transfer));
	/* A stamp would time only one of the parts. */
	struct operation *operation = operation_new(call->process->decoder, 0, true);
	u32 count = call_list_length(call, (u32)call->argument[1], BATCH_OPERATIONS_MAX);
	struct hsa_batch_operation batch;

	for (u32 i = 0; i < count && call_read(call, call->argument[0] + i * sizeof(batch), &batch,
					       sizeof(batch));
	     i++) {
		add_batch_parts(call, &batch, parts);
		watch(call, operation, batch.completion_signal);
	}
	if (parts->len)
		record_parts(call, operation->id, (void *)parts->data, parts->len);
	operation_put(operation);
}

void transfer_prefetch(struct call *call)
{
	const u64 *arg = call->argument;
	u32 gpu = process_agent_gpu(call->process, arg[2]);
	struct record_transfer prefetch = {
		.kind = TRANSFER_PREFETCH,
		.call = CALL_PREFETCH,
		.gpu = gpu,
		.src_memory = { MEMORY_MANAGED, 0 },
		.dst_memory = { gpu ? MEMORY_VRAM : MEMORY_SYSTEM, gpu },
		.src = arg[0],
		.dst = arg[0],
		.bytes = arg[1],
	};

	record_asynchronous(call, &prefetch, arg[5]);
}

static void record_blocking(struct call *call, struct record_transfer *transfer)
{
	if (!transfer->bytes)
		return;
	transfer->gpu = transfer->src_memory.gpu ?: transfer->dst_memory.gpu;
	call->id = ++call->process->decoder->last_operation;
	record_parts(call, call->id, transfer, 1);
}

void transfer_blocking(struct call *call)
{
	const u64 *arg = call->argument;
	struct record_transfer copy = copy_of(call, CALL_SYNC, arg[0], arg[1], arg[2]);

	record_blocking(call, &copy);
}

void transfer_fill(struct call *call)
{
	struct record_transfer fill = {
		.kind = TRANSFER_FILL,
		.call = CALL_SYNC,
		.dst_memory = placement_find(call->process, call->argument[0]),
		.dst = call->argument[0],
		.bytes = call->argument[2] * sizeof(u32),
	};

	record_blocking(call, &fill);
}

void transfer_file(struct call *call)
{
	const u64 *arg = call->argument;
	g_autoptr(GBytes) copied = call_bytes(call, arg[4], sizeof(u64));
	u64 bytes = copied ? *(const u64 *)g_bytes_get_data(copied, NULL) : arg[2];
	bool reads = call->api == API_hsa_amd_ais_file_read;
	struct record_transfer copy =
		copy_of(call, CALL_FILE, arg[reads ? 1 : 3], arg[reads ? 3 : 1], bytes);

	*(reads ? &copy.src_memory : &copy.dst_memory) = (struct memory){ MEMORY_FILE, 0 };
	record_blocking(call, &copy);
}

void transfer_finished(struct call *call)
{
	struct record record = { .type = RECORD_COMPLETION, .time = call->returned };

	record.completion.operation = call->id;
	if (call->id)
		emit(call->process->decoder, &record);
}
