// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>

#include "event.h"
#include "kernel.h"
#include "log.h"
#include "memory.h"
#include "packet.h"

#define VENDOR_FORMAT_PM4 1
#define CODE_ENTRY_OFFSET 16 /* in a kernel descriptor */
#define UNKNOWN_KERNEL_NS (3 * NSEC_PER_USEC)
#define BARRIER_NS	  NSEC_PER_USEC

int slot_type(const union aql_slot *slot)
{
	return slot->header & 0xff;
}

static bool is_vendor(const union aql_slot *slot, int format)
{
	return slot_type(slot) == HSA_PACKET_TYPE_VENDOR_SPECIFIC &&
	       slot->vendor.header.AmdFormat == format;
}

bool slot_is_barrier(const union aql_slot *slot)
{
	return slot_type(slot) == HSA_PACKET_TYPE_BARRIER_AND ||
	       slot_type(slot) == HSA_PACKET_TYPE_BARRIER_OR;
}

bool slot_is_internal(struct device *device, const union aql_slot *slot)
{
	g_autoptr(GRefString) name = NULL;
	struct transfer transfer;

	if (slot_type(slot) != HSA_PACKET_TYPE_KERNEL_DISPATCH)
		return is_vendor(slot, VENDOR_FORMAT_PM4);
	name = kernel_name(device, slot->dispatch.kernel_object);
	return !name && decode_rocr_blit(device, slot->dispatch.kernel_object,
					 (u64)slot->dispatch.kernarg_address, &transfer);
}

static bool signal_satisfies(struct device *device, hsa_signal_t signal, s64 mask, u32 condition,
			     s64 operand)
{
	s64 value;

	if (device_read(device, signal.handle + offsetof(amd_signal_t, value), &value,
			sizeof(value)))
		return false;
	value &= mask;
	switch (condition) {
	case HSA_SIGNAL_CONDITION_EQ:
		return value == operand;
	case HSA_SIGNAL_CONDITION_NE:
		return value != operand;
	case HSA_SIGNAL_CONDITION_LT:
		return value < operand;
	default:
		return value >= operand;
	}
}

bool slot_dependencies_met(struct device *device, const union aql_slot *slot)
{
	const hsa_amd_barrier_value_packet_t *vendor = &slot->vendor;
	int dependencies = 0, met = 0;

	if (is_vendor(slot, HSA_AMD_PACKET_TYPE_BARRIER_VALUE) && vendor->signal.handle)
		return signal_satisfies(device, vendor->signal, vendor->mask, vendor->cond,
					vendor->value);
	if (!slot_is_barrier(slot))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(slot->barrier.dep_signal); i++) {
		hsa_signal_t signal = slot->barrier.dep_signal[i];

		if (!signal.handle)
			continue;
		dependencies++;
		met += signal_satisfies(device, signal, -1, HSA_SIGNAL_CONDITION_EQ, 0);
	}
	return met == dependencies || (met && slot_type(slot) == HSA_PACKET_TYPE_BARRIER_OR);
}

static bool has_action(const struct packet *packet)
{
	return packet->arguments.action.magic == ACTION_MAGIC;
}

static u64 kernarg_of(const struct packet *packet)
{
	return (u64)packet->slot.dispatch.kernarg_address;
}

static u64 prepare_kernel(struct device *device, struct packet *packet)
{
	u64 descriptor = packet->slot.dispatch.kernel_object;
	u64 kernarg = kernarg_of(packet);
	struct work *work = &packet->arguments.work;

	packet->kernel = kernel_name(device, descriptor);
	if (!packet->kernel && decode_rocr_blit(device, descriptor, kernarg, &packet->transfer))
		packet->blit_engine = "internal";
	if (packet->kernel && decode_hip_blit(device, packet->kernel, kernarg, &packet->transfer))
		packet->blit_engine = "kernel";
	if (packet->blit_engine)
		return transfer_duration_ns(transfer_bytes(&packet->transfer));
	/* The arguments may be shorter, and end with their mapping. */
	device_peek(device, kernarg, &packet->arguments, sizeof(packet->arguments));
	if (has_action(packet))
		return packet->arguments.action.duration_ns;
	if (work->magic != WORK_MAGIC)
		*work = (struct work){ .duration_ns = UNKNOWN_KERNEL_NS };
	return work->duration_ns;
}

struct actor packet_actor(struct queue *queue, const struct packet *packet)
{
	struct actor actor = { queue, "barrier", packet->kernel, packet->index };

	if (packet->blit_engine)
		actor.type = transfer_type(&packet->transfer);
	else if (slot_type(&packet->slot) == HSA_PACKET_TYPE_KERNEL_DISPATCH)
		actor.type = "dispatch";
	return actor;
}

void packet_prepare(struct queue *queue, struct packet *packet)
{
	u64 duration = BARRIER_NS;

	if (slot_type(&packet->slot) == HSA_PACKET_TYPE_KERNEL_DISPATCH)
		duration = prepare_kernel(queue->device, packet);
	/* ROCr sends PM4 to invalidate the instruction caches whenever it has loaded code. */
	if (is_vendor(&packet->slot, VENDOR_FORMAT_PM4))
		kernel_names_forget(queue->device->process);
	packet->start_ns = now_ns();
	packet->due = packet->start_ns + MIN(duration, G_MAXINT64);
}

void packet_start(struct queue *queue, struct packet *packet)
{
	u8 first_byte;

	if (slot_type(&packet->slot) != HSA_PACKET_TYPE_KERNEL_DISPATCH)
		return;
	queue->device->actor = packet_actor(queue, packet);
	if (packet->blit_engine)
		transfer_run(queue->device, &packet->transfer);
	else
		device_read(queue->device, packet->slot.dispatch.kernel_object, &first_byte, 1);
}

bool packet_is_waiting(struct queue *queue, const struct packet *packet)
{
	queue->device->actor = packet_actor(queue, packet);
	return has_action(packet) &&
	       action_is_waiting(queue->device, &packet->arguments.action, kernarg_of(packet));
}

static void add_to_words(struct device *device, u64 address, u32 count, u32 addend)
{
	u32 words[4096];

	while (count) {
		u32 part = MIN(count, ARRAY_SIZE(words));

		if (device_read(device, address, words, part * sizeof(*words)))
			return;
		for (u32 i = 0; i < part; i++)
			words[i] += addend;
		if (device_write(device, address, words, part * sizeof(*words)))
			return;
		address += part * sizeof(*words);
		count -= part;
	}
}

static void log_first_instruction(struct device *device, u64 descriptor)
{
	u32 instruction;
	s64 entry;

	if (!device_peek(device, descriptor + CODE_ENTRY_OFFSET, &entry, sizeof(entry)) &&
	    !device_peek(device, descriptor + entry, &instruction, sizeof(instruction)))
		log_address("first_instruction", instruction);
}

static void log_packet(struct queue *queue, const struct packet *packet, u64 end_ns)
{
	const hsa_kernel_dispatch_packet_t *dispatch = &packet->slot.dispatch;

	if (packet->blit_engine) {
		transfer_log(queue->device, &packet->transfer, transfer_bytes(&packet->transfer),
			     packet->start_ns, end_ns);
		log_text("engine", packet->blit_engine);
	} else if (slot_type(&packet->slot) == HSA_PACKET_TYPE_KERNEL_DISPATCH) {
		log_begin("dispatch", queue->device, packet->start_ns, end_ns);
		log_text("kernel", packet->kernel);
		log_triple("grid", dispatch->grid_size_x, dispatch->grid_size_y,
			   dispatch->grid_size_z);
		log_triple("workgroup", dispatch->workgroup_size_x, dispatch->workgroup_size_y,
			   dispatch->workgroup_size_z);
		if (machine.logs_code)
			log_first_instruction(queue->device, dispatch->kernel_object);
	} else {
		log_begin(slot_is_barrier(&packet->slot) ? "barrier" : "vendor", queue->device,
			  packet->start_ns, end_ns);
	}
	log_address("queue", queue->ring);
	log_number("index", packet->index);
	log_flag("internal", packet->internal);
	log_end();
}

u64 packet_end(struct queue *queue, struct packet *packet)
{
	const struct work *work = &packet->arguments.work;
	u64 end_ns = now_ns();

	log_packet(queue, packet, end_ns);
	queue->device->actor = packet_actor(queue, packet);
	if (has_action(packet))
		action_finish(queue->device, &packet->arguments.action, kernarg_of(packet));
	else
		add_to_words(queue->device, packet->arguments.data, work->count, work->addend);
	return end_ns;
}

static bool is_profiling(struct queue *queue)
{
	u64 structure = queue->read_pointer - offsetof(amd_queue_t, read_dispatch_id);
	u32 properties;

	return !device_read(queue->device, structure + offsetof(amd_queue_t, queue_properties),
			    &properties, sizeof(properties)) &&
	       properties & AMD_QUEUE_PROPERTIES_ENABLE_PROFILING;
}

void packet_signal(struct queue *queue, const struct packet *packet, u64 end_ns)
{
	u64 handle = packet->slot.dispatch.completion_signal.handle;
	struct device *device = queue->device;
	amd_signal_t signal;

	if (!handle || device_read(device, handle, &signal, sizeof(signal)))
		return;
	if (is_profiling(queue)) {
		u64 stamps[] = { gpu_ticks(device->gpu, packet->start_ns),
				 gpu_ticks(device->gpu, end_ns) };

		device_write(device, handle + offsetof(amd_signal_t, start_ts), stamps,
			     sizeof(stamps));
	}
	if (!device_add(device, handle + offsetof(amd_signal_t, value), -1) &&
	    signal.event_mailbox_ptr)
		event_interrupt(device->process, signal.event_id);
}

void packet_release(struct packet *packet)
{
	g_clear_pointer(&packet->kernel, g_ref_string_release);
}
