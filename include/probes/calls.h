/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What each function of api.h points to, which is sent before its arguments. The includer defines
 * CALL(), whose block sees the arguments as @arg and fills in @sequel.
 */
#ifndef GPUTRACE_PROBES_CALLS_H
#define GPUTRACE_PROBES_CALLS_H

#include "probes/peeks.h"

#define AGENTS_MAX 80

#define RETURNS	   true
#define ENTRY_ONLY false

/* For a function whose arguments say everything. */
#define PLAIN_CALL(function, loss, has_return) \
	CALL(function, loss, has_return)       \
	{                                      \
	}

/* For one that hands back a buffer through its argument @result. */
#define ACQUIRE(function, result)                 \
	CALL(function, LOSS_STATE, RETURNS)       \
	{                                         \
		sequel->results[0] = arg[result]; \
	}

#define RELEASE(function) PLAIN_CALL(function, LOSS_STATE, ENTRY_ONLY)

/* Code objects and queues */

CALL(hsa_executable_freeze, LOSS_STATE, RETURNS)
{
	sequel->executable = arg[0];
}

PLAIN_CALL(hsa_executable_destroy, LOSS_STATE, RETURNS)

/* The caller may free the buffer as soon as it is loaded. */
CALL(hsa_code_object_reader_create_from_memory, LOSS_STATE, ENTRY_ONLY)
{
	peek_large(arg[0], arg[1]);
}

CALL(hsa_queue_destroy, LOSS_STATE, RETURNS)
{
	queue_is_going();
}

/* Copies and fills */

static __always_inline void peek_linear_copy(const u64 *arg)
{
	peek_agent(arg[1]);
	peek_agent(arg[3]);
	peek_signal(arg[7], SIGNAL_SUBMITTED);
}

CALL(hsa_amd_memory_async_copy, LOSS_CALLS, RETURNS)
{
	peek_linear_copy(arg);
}

CALL(hsa_amd_memory_async_copy_on_engine, LOSS_CALLS, RETURNS)
{
	peek_linear_copy(arg);
}

CALL(hsa_amd_memory_async_copy_rect, LOSS_CALLS, RETURNS)
{
	peek(arg[0], sizeof(struct hsa_pitched_pointer));
	peek(arg[1], sizeof(u32[3]));
	peek(arg[2], sizeof(struct hsa_pitched_pointer));
	peek(arg[3], sizeof(u32[3]));
	peek(arg[4], sizeof(u32[3]));
	peek_agent(arg[5]);
	peek_signal(arg[9], SIGNAL_SUBMITTED);
}

__global int peek_batch_operation(u64 address)
{
	struct hsa_batch_operation operation;
	u64 list_bytes;

	if (read_user(&operation, address))
		return -1;
	list_bytes = operation.entries * sizeof(u64);
	peek(operation.dst, list_bytes);
	if (operation.type != BATCH_BROADCAST) {
		peek(operation.src, list_bytes);
		peek(operation.size, list_bytes);
	}
	peek_agent(operation.src_agent);
	peek_signal(operation.completion_signal, SIGNAL_SUBMITTED);
	return 0;
}

CALL(hsa_amd_memory_async_batch_copy, LOSS_CALLS, RETURNS)
{
	u64 count = (u32)arg[1];

	peek(arg[0], count * sizeof(struct hsa_batch_operation));
	for (u64 i = 0; i < BATCH_OPERATIONS_MAX && i < count; i++)
		peek_batch_operation(arg[0] + i * sizeof(struct hsa_batch_operation));
}

CALL(hsa_amd_ais_file_read, LOSS_CALLS, RETURNS)
{
	sequel->results[0] = arg[4];
}

CALL(hsa_amd_ais_file_write, LOSS_CALLS, RETURNS)
{
	sequel->results[0] = arg[4];
}

CALL(hsa_amd_svm_prefetch_async, LOSS_CALLS, RETURNS)
{
	peek_agent(arg[2]);
	peek_signal(arg[5], SIGNAL_SUBMITTED);
}

PLAIN_CALL(hsa_amd_memory_fill, LOSS_CALLS, RETURNS)
PLAIN_CALL(hsa_memory_copy, LOSS_CALLS, RETURNS)

/* Buffers */

__global int peek_agents(u64 first, u64 count, u64 stride)
{
	u64 agent;

	for (u64 i = 0; i < AGENTS_MAX && i < count; i++) {
		if (read_user(&agent, first + i * stride))
			return -1;
		peek_agent(agent);
	}
	return 0;
}

ACQUIRE(hsa_amd_memory_pool_allocate, 3)
ACQUIRE(hsa_memory_allocate, 2)
ACQUIRE(hsa_amd_memory_lock, 4)
ACQUIRE(hsa_amd_memory_lock_to_pool, 6)
ACQUIRE(hsa_amd_vmem_address_reserve, 0)
ACQUIRE(hsa_amd_vmem_address_reserve_align, 0)
ACQUIRE(hsa_amd_vmem_handle_create, 4)
ACQUIRE(hsa_amd_vmem_import_shareable_handle, 1)
PLAIN_CALL(hsa_amd_vmem_map, LOSS_STATE, RETURNS)
PLAIN_CALL(hsa_amd_ipc_memory_create, LOSS_STATE, RETURNS)

CALL(hsa_amd_ipc_memory_attach, LOSS_STATE, RETURNS)
{
	peek(arg[3], (u32)arg[2] * sizeof(u64));
	peek_agents(arg[3], (u32)arg[2], sizeof(u64));
	sequel->results[0] = arg[4];
}

CALL(hsa_amd_interop_map_buffer, LOSS_STATE, RETURNS)
{
	sequel->results[0] = arg[4];
	sequel->results[1] = arg[5];
}

RELEASE(hsa_amd_memory_pool_free)
RELEASE(hsa_memory_free)
RELEASE(hsa_amd_memory_unlock)
RELEASE(hsa_amd_ipc_memory_detach)
RELEASE(hsa_amd_interop_unmap_buffer)
RELEASE(hsa_amd_vmem_address_free)
RELEASE(hsa_amd_vmem_handle_release)
RELEASE(hsa_amd_vmem_unmap)

CALL(hsa_amd_agents_allow_access, LOSS_STATE, RETURNS)
{
	peek(arg[1], (u32)arg[0] * sizeof(u64));
	peek_agents(arg[1], (u32)arg[0], sizeof(u64));
}

static __always_inline void peek_pairs(u64 pairs, u64 count)
{
	peek(pairs, count * sizeof(struct hsa_pair));
	peek_agents(pairs + offsetof(struct hsa_pair, value), count, sizeof(struct hsa_pair));
}

CALL(hsa_amd_vmem_set_access, LOSS_STATE, RETURNS)
{
	peek_pairs(arg[2], arg[3]);
}

CALL(hsa_amd_svm_attributes_set, LOSS_STATE, RETURNS)
{
	peek_pairs(arg[2], arg[3]);
}

/* Signals */

CALL(hsa_signal_wait_scacquire, LOSS_CALLS, RETURNS)
{
	sequel->signal = arg[0];
}

CALL(hsa_signal_wait_relaxed, LOSS_CALLS, RETURNS)
{
	sequel->signal = arg[0];
}

CALL(hsa_amd_signal_wait_any, LOSS_CALLS, RETURNS)
{
	peek(arg[1], sizeof(u64));
}

CALL(hsa_amd_signal_wait_all, LOSS_CALLS, RETURNS)
{
	peek(arg[1], sizeof(u64));
}

CALL(hsa_signal_destroy, LOSS_CALLS, ENTRY_ONLY)
{
	peek_signal(arg[0], SIGNAL_OBSERVED);
}

/* ROCTx */

CALL(roctxMarkA, LOSS_CALLS, ENTRY_ONLY)
{
	peek_text(arg[0]);
}

CALL(roctxRangePushA, LOSS_CALLS, ENTRY_ONLY)
{
	peek_text(arg[0]);
}

CALL(roctxRangeStartA, LOSS_CALLS, RETURNS)
{
	peek_text(arg[0]);
}

PLAIN_CALL(roctxRangePop, LOSS_CALLS, ENTRY_ONLY)
PLAIN_CALL(roctxRangeStop, LOSS_CALLS, ENTRY_ONLY)

#endif
