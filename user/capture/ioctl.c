// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "capture/devices.h"
#include "capture/ioctl.h"
#include "capture/placement.h"
#include "capture/ring.h"

static struct memory memory_of(u32 flags, u32 gpu)
{
	return flags & KFD_MEMORY_VRAM ? (struct memory){ MEMORY_VRAM, gpu } :
					 (struct memory){ MEMORY_SYSTEM, 0 };
}

static void borrow_clock(struct decoder *decoder, const struct kfd_clock_counters *counters,
			 u64 seen)
{
	struct record record = { .type = RECORD_CLOCK, .time = counters->boottime_ns };

	/* Moved up to the watermark, the pair would be false. */
	if (decoder->clocks.work || record.time < decoder->watermark || record.time > seen)
		return;
	record.clock = (struct record_clock){ counters->gpu, counters->gpu_ticks };
	emit(decoder, &record);
}

void ioctl_seen(struct process *process, struct thread *thread, const struct ioctl_event *ioctl)
{
	const union kfd_arguments *kfd = &ioctl->arguments;

	switch (ioctl->event.detail) {
	case KFD_CREATE_QUEUE:
		ring_created(process, kfd);
		break;
	case KFD_DESTROY_QUEUE:
		ring_destroyed(process, kfd->destroy_queue.id);
		break;
	case KFD_ACQUIRE_VM:
		devices_add_open(process->devices, kfd->acquire.gpu);
		break;
	case KFD_GET_CLOCK_COUNTERS:
		borrow_clock(process->decoder, &kfd->clock, ioctl->event.time);
		break;
	case KFD_ALLOC_MEMORY:
		thread->driver_memory = memory_of(kfd->alloc.flags, kfd->alloc.gpu);
		if (kfd->alloc.address)
			placement_add(process, kfd->alloc.address, kfd->alloc.bytes,
				      thread->driver_memory, kfd->alloc.handle);
		break;
	case KFD_FREE_MEMORY:
		placement_remove_handle(process->placement, kfd->free.handle);
		break;
	case KFD_GET_DMABUF_INFO:
		thread->driver_memory = memory_of(kfd->dmabuf.flags, kfd->dmabuf.gpu);
		break;
	}
}
