/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The fields of each record. Only codec.c includes this. */
#ifndef GPUTRACE_TRACE_LAYOUTS_H
#define GPUTRACE_TRACE_LAYOUTS_H

#include "trace/codec.h"

/* clang-format off */
#define FIELD(record_name, member, coding) \
	{ #member, offsetof(struct record, record_name.member), FIELD_##coding }

/* The order on disk. A later minor version may append fields, and changes nothing else. */
static const struct field session_fields[] = {
	FIELD(session, realtime_ns, U64),
	FIELD(session, sample_period_ns, U64),
	FIELD(session, host, STRING),
	FIELD(session, kernel_release, STRING),
	FIELD(session, boot_id, STRING),
	FIELD(session, backend, STRING),
	FIELD(session, level, STRING),
	FIELD(session, clock_error_ns, U64),
};

static const struct field gpu_fields[] = {
	FIELD(gpu, gpu, U32),
	FIELD(gpu, index, U32),
	FIELD(gpu, kfd_node, U32),
	FIELD(gpu, render_minor, U32),
	FIELD(gpu, compute_units, U32),
	FIELD(gpu, vram_bytes, U64),
	FIELD(gpu, pci, STRING),
	FIELD(gpu, arch, STRING),
};

static const struct field link_fields[] = {
	FIELD(link, gpu, U32),
	FIELD(link, peer, U32),
	FIELD(link, type, U32),
	FIELD(link, max_mb_per_s, U32),
};

static const struct field process_fields[] = {
	FIELD(process, process, U32),
	FIELD(process, pid, U32),
	FIELD(process, namespace_pid, U32),
	FIELD(process, parent_pid, U32),
	FIELD(process, uid, U32),
	FIELD(process, attached_late, U32),
	FIELD(process, start_ns, U64),
	FIELD(process, name, STRING),
	FIELD(process, runtime, STRING),
	FIELD(process, job, STRING),
	FIELD(process, step, STRING),
	FIELD(process, rank, STRING),
	FIELD(process, ranks, STRING),
};

static const struct field thread_fields[] = {
	FIELD(thread, process, U32),
	FIELD(thread, tid, U32),
	FIELD(thread, name, STRING),
};

static const struct field queue_fields[] = {
	FIELD(queue, queue, U32),
	FIELD(queue, process, U32),
	FIELD(queue, gpu, U32),
	FIELD(queue, slots, U32),
	FIELD(queue, hsa_id, U64),
	FIELD(queue, ring_address, U64),
	FIELD(queue, first_index, U64),
};

static const struct field image_fields[] = {
	FIELD(image, image, U32),
	FIELD(image, kernels, U32),
	FIELD(image, bytes, U64),
	FIELD(image, arch, STRING),
	FIELD(image, sha256, STRING),
};

static const struct field image_data_fields[] = {
	FIELD(image_data, image, U32),
	FIELD(image_data, offset, U64),
	FIELD(image_data, data, BLOB),
};

static const struct field kernel_fields[] = {
	FIELD(kernel, kernel, U32),
	FIELD(kernel, image, U32),
	FIELD(kernel, descriptor, DELTA),
	FIELD(kernel, symbol, STRING),
	FIELD(kernel, name, STRING),
	FIELD(kernel, arguments, BLOB),
	FIELD(kernel, argument_names, BLOB),
	FIELD(kernel, registers.vgprs, U32),
	FIELD(kernel, registers.accum_vgprs, U32),
	FIELD(kernel, registers.sgprs, U32),
};

static const struct field code_object_fields[] = {
	FIELD(code_object, code_object, U32),
	FIELD(code_object, process, U32),
	FIELD(code_object, image, U32),
	FIELD(code_object, gpu, U32),
	FIELD(code_object, before_attach, U32),
	FIELD(code_object, load_address, U64),
	FIELD(code_object, uri, STRING),
	FIELD(code_object, bytes, U64),
	FIELD(code_object, stack, U32),
	FIELD(code_object, replaces, STRING),
};

static const struct field code_unload_fields[] = {
	FIELD(code_unload, code_object, U32),
	FIELD(code_unload, stack, U32),
};

static const struct field buffer_fields[] = {
	FIELD(buffer, process, U32),
	FIELD(buffer, tid, U32),
	FIELD(buffer, origin, U32),
	FIELD(buffer, memory.kind, U32),
	FIELD(buffer, memory.gpu, U32),
	FIELD(buffer, address, DELTA),
	FIELD(buffer, bytes, U64),
	FIELD(buffer, alias, U64),
	FIELD(buffer, stack, U32),
};

static const struct field access_fields[] = {
	FIELD(access, process, U32),
	FIELD(access, tid, U32),
	FIELD(access, kind, U32),
	FIELD(access, gpu, U32),
	FIELD(access, address, DELTA),
	FIELD(access, bytes, U64),
	FIELD(access, attribute, U64),
	FIELD(access, value, U64),
};

static const struct field probe_fields[] = {
	FIELD(probe, process, U32),
	FIELD(probe, attached, U32),
	FIELD(probe, name, STRING),
	FIELD(probe, detail, STRING),
};

static const struct field stack_fields[] = {
	FIELD(stack, stack, U32),
	FIELD(stack, truncated, U32),
	FIELD(stack, entry, STRING),
	FIELD(stack, frames, BLOB),
};

static const struct field ring_fields[] = {
	FIELD(ring, snapshot, U32),
	FIELD(ring, ring, U32),
	FIELD(ring, queue, U32),
	FIELD(ring, gpu, U32),
	FIELD(ring, device, U32),
	FIELD(ring, engine, U32),
	FIELD(ring, flags, U32),
	FIELD(ring, read_index, U64),
	FIELD(ring, write_index, U64),
	FIELD(ring, stalled_ns, U64),
};

static const struct field held_packet_fields[] = {
	FIELD(held_packet, snapshot, U32),
	FIELD(held_packet, ring, U32),
	FIELD(held_packet, index, U64),
	FIELD(held_packet, kind, U32),
	FIELD(held_packet, flags, U32),
	FIELD(held_packet, kernel, U32),
	FIELD(held_packet, kernel_object, U64),
	FIELD(held_packet, grid[0], U32),
	FIELD(held_packet, grid[1], U32),
	FIELD(held_packet, grid[2], U32),
	FIELD(held_packet, submit_ns, U64),
	FIELD(held_packet, stack, U32),
	FIELD(held_packet, awaited, U64),
	FIELD(held_packet, awaited_value, U64),
	FIELD(held_packet, completion, U64),
	FIELD(held_packet, arguments, BLOB),
};

static const struct field held_copy_fields[] = {
	FIELD(held_copy, snapshot, U32),
	FIELD(held_copy, ring, U32),
	FIELD(held_copy, index, U64),
	FIELD(held_copy, kind, U32),
	FIELD(held_copy, flags, U32),
	FIELD(held_copy, src, U64),
	FIELD(held_copy, src_bytes, U64),
	FIELD(held_copy, dst, U64),
	FIELD(held_copy, dst_bytes, U64),
	FIELD(held_copy, awaited, U64),
};

static const struct field snapshot_fields[] = {
	FIELD(snapshot, snapshot, U32),
	FIELD(snapshot, process, U32),
	FIELD(snapshot, reason, U32),
	FIELD(snapshot, gpu, U32),
	FIELD(snapshot, device, U32),
	FIELD(snapshot, flags, U32),
	FIELD(snapshot, status, U32),
	FIELD(snapshot, address, U64),
	FIELD(snapshot, mapping.flags, U32),
	FIELD(snapshot, mapping.start, U64),
	FIELD(snapshot, mapping.end, U64),
	FIELD(snapshot, mapping.name, STRING),
};

static const struct field resumed_fields[] = {
	FIELD(resumed, snapshot, U32),
	FIELD(resumed, ring, U32),
};

static const struct field forgotten_fields[] = {
	FIELD(forgotten, events_before, U64),
	FIELD(forgotten, images, U64),
	FIELD(forgotten, kernels, U64),
	FIELD(forgotten, freed_buffers, U64),
	FIELD(forgotten, live_buffers, U64),
	FIELD(forgotten, other, U64),
};

static const struct field packet_fields[] = {
	FIELD(packet, operation, U64),
	FIELD(packet, tid, U32),
	FIELD(packet, queue, U32),
	FIELD(packet, index, INDEX),
	FIELD(packet, kind, U32),
	FIELD(packet, flags, U32),
	FIELD(packet, kernel, U32),
	FIELD(packet, grid[0], U32),
	FIELD(packet, grid[1], U32),
	FIELD(packet, grid[2], U32),
	FIELD(packet, workgroup[0], U32),
	FIELD(packet, workgroup[1], U32),
	FIELD(packet, workgroup[2], U32),
	FIELD(packet, private_bytes, U32),
	FIELD(packet, group_bytes, U32),
};

static const struct field doorbell_fields[] = {
	FIELD(doorbell, tid, U32),
	FIELD(doorbell, queue, U32),
	FIELD(doorbell, index, INDEX),
};

static const struct field progress_fields[] = {
	FIELD(progress, window_ns, U64),
	FIELD(progress, queue, U32),
	FIELD(progress, read_index, INDEX),
};

static const struct field transfer_fields[] = {
	FIELD(transfer, operation, DELTA),
	FIELD(transfer, process, U32),
	FIELD(transfer, tid, U32),
	FIELD(transfer, part, U32),
	FIELD(transfer, parts, U32),
	FIELD(transfer, kind, U32),
	FIELD(transfer, call, U32),
	FIELD(transfer, gpu, U32),
	FIELD(transfer, engine_mask, U32),
	FIELD(transfer, src_memory.kind, U32),
	FIELD(transfer, src_memory.gpu, U32),
	FIELD(transfer, dst_memory.kind, U32),
	FIELD(transfer, dst_memory.gpu, U32),
	FIELD(transfer, src, DELTA),
	FIELD(transfer, dst, DELTA),
	FIELD(transfer, bytes, U64),
};

static const struct field completion_fields[] = {
	FIELD(completion, window_ns, U64),
	FIELD(completion, operation, DELTA),
	FIELD(completion, gpu, U32),
	FIELD(completion, start_ticks, DELTA),
	FIELD(completion, end_ticks, DELTA),
};

static const struct field clock_fields[] = {
	FIELD(clock, gpu, U32),
	FIELD(clock, ticks, U64),
};

static const struct field wait_fields[] = {
	FIELD(wait, process, U32),
	FIELD(wait, tid, U32),
	FIELD(wait, end, U32),
	FIELD(wait, signals, U32),
	FIELD(wait, signal, DELTA),
};

static const struct field range_fields[] = {
	FIELD(range, process, U32),
	FIELD(range, tid, U32),
	FIELD(range, action, U32),
	FIELD(range, id, DELTA),
	FIELD(range, text, STRING),
};

static const struct field fault_fields[] = {
	FIELD(fault, process, U32),
	FIELD(fault, gpu, U32),
	FIELD(fault, flags, U32),
	FIELD(fault, error_type, U32),
	FIELD(fault, address, U64),
	FIELD(fault, snapshot, U32),
};

static const struct field queue_end_fields[] = {
	FIELD(queue_end, queue, U32),
};

static const struct field process_end_fields[] = {
	FIELD(process_end, process, U32),
	FIELD(process_end, exec, U32),
	FIELD(process_end, wait_status, U32),
	FIELD(process_end, status_unknown, U32),
};

static const struct field lost_fields[] = {
	FIELD(lost, count, U64),
	FIELD(lost, source, STRING),
};

static const struct field driver_fields[] = {
	FIELD(driver, action, U32),
	FIELD(driver, process, U32),
	FIELD(driver, gpu, U32),
	FIELD(driver, trigger, U32),
	FIELD(driver, from, U32),
	FIELD(driver, to, U32),
	FIELD(driver, flags, U32),
	FIELD(driver, error, U32),
	FIELD(driver, context, U64),
	FIELD(driver, sequence, DELTA),
	FIELD(driver, address, DELTA),
	FIELD(driver, target, DELTA),
	FIELD(driver, bytes, U64),
	FIELD(driver, count, U64),
	FIELD(driver, name, STRING),
};

static const struct field alarm_fields[] = {
	FIELD(alarm, kind, U32),
	FIELD(alarm, process, U32),
	FIELD(alarm, pid, U32),
	FIELD(alarm, gpu, U32),
	FIELD(alarm, pasid, U32),
	FIELD(alarm, flags, U32),
	FIELD(alarm, status, U32),
	FIELD(alarm, address, U64),
	FIELD(alarm, count, U64),
	FIELD(alarm, seen_ns, U64),
	FIELD(alarm, unmapped_ns, U64),
	FIELD(alarm, restore_failed_ns, U64),
	FIELD(alarm, name, STRING),
	FIELD(alarm, unit, STRING),
	FIELD(alarm, block, STRING),
};

#define STATE(type, fields) [RECORD_##type] = { #type, fields, ARRAY_SIZE(fields), true }
#define EVENT(type, fields) [RECORD_##type] = { #type, fields, ARRAY_SIZE(fields), false }

static const struct record_layout layouts[RECORD_TYPE_LIMIT] = {
	STATE(SESSION, session_fields),
	STATE(GPU, gpu_fields),
	STATE(LINK, link_fields),
	STATE(PROCESS, process_fields),
	STATE(THREAD, thread_fields),
	STATE(QUEUE, queue_fields),
	STATE(IMAGE, image_fields),
	STATE(IMAGE_DATA, image_data_fields),
	STATE(KERNEL, kernel_fields),
	STATE(CODE_OBJECT, code_object_fields),
	STATE(CODE_UNLOAD, code_unload_fields),
	STATE(ALLOC, buffer_fields),
	STATE(FREE, buffer_fields),
	STATE(ACCESS, access_fields),
	STATE(PROBE, probe_fields),
	STATE(STACK, stack_fields),
	STATE(RING, ring_fields),
	STATE(HELD_PACKET, held_packet_fields),
	STATE(HELD_COPY, held_copy_fields),
	STATE(SNAPSHOT, snapshot_fields),
	STATE(RESUMED, resumed_fields),
	STATE(FORGOTTEN, forgotten_fields),
	STATE(ALARM, alarm_fields),
	EVENT(PACKET, packet_fields),
	EVENT(DOORBELL, doorbell_fields),
	EVENT(PROGRESS, progress_fields),
	EVENT(TRANSFER, transfer_fields),
	EVENT(COMPLETION, completion_fields),
	EVENT(CLOCK, clock_fields),
	EVENT(WAIT, wait_fields),
	EVENT(RANGE, range_fields),
	EVENT(FAULT, fault_fields),
	EVENT(QUEUE_END, queue_end_fields),
	EVENT(PROCESS_END, process_end_fields),
	EVENT(LOST, lost_fields),
	EVENT(DRIVER, driver_fields),
};
/* clang-format on */

_Static_assert(ARRAY_SIZE(transfer_fields) <= RECORD_FIELDS_MAX &&
		       ARRAY_SIZE(held_packet_fields) <= RECORD_FIELDS_MAX,
	       "the longest records have no room");
_Static_assert(offsetof(struct record, packet.queue) == offsetof(struct record, doorbell.queue) &&
		       offsetof(struct record, packet.queue) ==
			       offsetof(struct record, progress.queue),
	       "base_of() takes the queue of any record with an index");

#endif
