// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "capture/call.h"
#include "capture/driver_storms.h"
#include "capture/failure.h"
#include "capture/snapshot.h"
#include "util/clock.h"

/* When somebody asks, or the job is killed, a queue that has been still for this long is stalled.
 */
#define STALL_NS (500 * NSEC_PER_MSEC)

/* The kernel's flags for a mapping */
#define VM_READ	  0x1
#define VM_WRITE  0x2
#define VM_PFNMAP 0x400

static struct host_mapping mapping_in_event(const struct fault_event *fault)
{
	u32 detail = fault->event.detail;
	u64 flags = fault->mapping.flags;

	return (struct host_mapping){
		.flags = MAPPING_KNOWN | (flags & VM_READ ? MAPPING_READABLE : 0) |
			 (flags & VM_WRITE ? MAPPING_WRITABLE : 0) |
			 (flags & VM_PFNMAP ? MAPPING_DEVICE : 0),
		.start = fault->mapping.start,
		.end = fault->mapping.end,
		.name = detail & FAULT_IN_HEAP	? "[heap]" :
			detail & FAULT_IN_STACK ? "[stack]" :
						  fault->mapping.name,
	};
}

static struct host_mapping mapping_in_maps(GArray *maps, u64 address)
{
	const struct mapping *mapping = maps_find(maps, address);
	const char *slash = mapping ? strrchr(mapping->path, '/') : NULL;

	if (!mapping)
		return (struct host_mapping){ .flags = maps->len ? MAPPING_KNOWN : 0, .name = "" };
	return (struct host_mapping){
		.flags = MAPPING_KNOWN | (mapping->readable ? MAPPING_READABLE : 0) |
			 (mapping->writable ? MAPPING_WRITABLE : 0),
		.start = mapping->start,
		.end = mapping->end,
		.name = slash ? slash + 1 : mapping->path,
	};
}

static bool may_take_snapshot(struct process *process, struct thread *thread)
{
	if (budget_allows(process, EXPENSE_SNAPSHOTS))
		return true;
	if (thread)
		g_clear_pointer(&thread->glimpses, g_hash_table_unref);
	return false;
}

void failure_fault_seen(struct process *process, struct thread *thread,
			const struct fault_event *fault, u64 time)
{
	const struct kfd_event_data *data = &fault->data;
	u32 gpu = data->gpu ?: process_agent_gpu(process, fault->agent);
	struct snapshot snapshot = { process, thread, time, .full_gpu = gpu };
	struct record record = { .type = RECORD_FAULT, .time = time };
	struct host_mapping *mapping = &snapshot.record.mapping;
	g_autoptr(GArray) maps = NULL;

	/* The first failure is never refused. */
	if (process->failed && !may_take_snapshot(process, thread))
		return;
	snapshot.record = (struct record_snapshot){
		.reason = SNAPSHOT_VM_FAULT,
		.gpu = gpu,
		.flags = (data->not_present ? FAULT_NOT_PRESENT : 0) |
			 (data->read_only ? FAULT_READ_ONLY : 0) |
			 (data->no_execute ? FAULT_NO_EXECUTE : 0) |
			 (data->imprecise ? FAULT_IMPRECISE : 0),
		.address = data->address,
	};
	if (fault->event.detail & FAULT_LOOKED_UP) {
		*mapping = mapping_in_event(fault);
	} else {
		maps = process_maps(process);
		*mapping = mapping_in_maps(maps, data->address);
	}
	if (g_str_has_prefix(mapping->name, "renderD") || !g_strcmp0(mapping->name, "kfd"))
		mapping->flags |= MAPPING_DEVICE;
	if (process->decoder->driver)
		storms_heard(process->decoder->driver, process, gpu, data->address, time);
	snapshot_take(&snapshot);

	record.fault = (struct record_fault){
		.process = process->id,
		.gpu = gpu,
		.flags = snapshot.record.flags,
		.error_type = data->error_type,
		.address = data->address,
		.snapshot = snapshot.record.snapshot,
	};
	emit(process->decoder, &record);
	process->decoder->totals.faults++;
	process->failed = true;
}

void failure_queue_error_seen(struct process *process, struct thread *thread,
			      const struct queue_error_event *error, u64 time)
{
	struct snapshot snapshot = { process, thread, time, .full_gpu = EVERY_GPU,
				     .blamed_ring = error->ring };

	/* The VM fault itself comes separately, with its address. */
	if (error->event.detail == STATUS_MEMORY_FAULT) {
		g_clear_pointer(&thread->glimpses, g_hash_table_unref);
		return;
	}
	if (process->failed && !may_take_snapshot(process, thread))
		return;
	snapshot.record.reason = SNAPSHOT_QUEUE_ERROR;
	snapshot.record.status = error->event.detail;
	snapshot_take(&snapshot);
	process->decoder->totals.faults++;
	process->failed = true;
}

static u64 stall_ns(const struct process *process)
{
	return MIN(process->decoder->hang_timeout_ns ?: STALL_NS, STALL_NS);
}

static void look_for_hang(struct process *process, struct thread *thread, u64 time, int signal)
{
	struct snapshot snapshot = { process, thread, time, .full_gpu = NOT_A_GPU };

	snapshot.stalled_ns = stall_ns(process);
	snapshot.record.reason = signal ? SNAPSHOT_SIGNAL : SNAPSHOT_TIMEOUT;
	snapshot.record.status = signal;
	if (!process->failed && may_take_snapshot(process, thread))
		snapshot_take(&snapshot);
}

void failure_kill_seen(struct process *process, struct thread *thread, const struct event *event,
		       u64 time)
{
	look_for_hang(process, thread, time, event->detail);
	g_clear_pointer(&thread->glimpses, g_hash_table_unref);
}

bool failure_rehearse(struct process *process, struct thread *reader)
{
	struct snapshot snapshot = { process, reader, now_ns(), .full_gpu = NOT_A_GPU,
				     .rehearsal = true };

	if (process->failed || !rings_have_stalled(process, stall_ns(process)))
		return false;
	snapshot_take(&snapshot);
	return true;
}

void failure_poll(struct process *process)
{
	if (rings_poll(process, process->decoder->hang_timeout_ns))
		look_for_hang(process, NULL, now_ns(), 0);
}

void failure_look(struct process *process, int signal)
{
	u64 word;

	/* One that is dying has had its snapshot. */
	if (process_read(process, process->loader_debug, &word, sizeof(word)))
		return;
	rings_poll(process, 0);
	look_for_hang(process, NULL, now_ns(), signal);
}
