// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Where memory and rings are, from the runtime's own ioctls. */
#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "agent/imports.h"
#include "agent/parts.h"
#include "util/clock.h"

#define GPUS_MAX 128

static struct ring_place rings[CREATED_RINGS_MAX];
static _Thread_local u64 created_queue;
/* Those that have had a queue, and the runtime's descriptor */
static _Atomic u32 gpus[GPUS_MAX];
static int kfd;

/* The event that ends the snapshot needs some room too. */
static int glimpse(u64 address, u64 bytes)
{
	if (channel_has_room(UNLESS_NEARLY_FULL))
		return peek_as(EVENT_GLIMPSE, address, bytes);
	if (address)
		count_loss(LOSS_GLIMPSES);
	return -1;
}

#include "probes/glimpses.h"

void glimpse_rings(u32 gpu)
{
	for (size_t slot = 0; slot < ARRAY_SIZE(rings); slot++) {
		struct ring_place place = rings[slot];

		if (place.ring)
			glimpse_ring(&place, gpu);
	}
}

u64 take_created_queue(void)
{
	u64 address = created_queue;

	created_queue = 0;
	return address;
}

static void send_arguments(u32 request, const void *arguments)
{
	struct ioctl_event *event =
		reserve(sizeof(*event), EVENT_IOCTL, _IOC_NR(request), LOSS_STATE);

	if (!event)
		return;
	memcpy(&event->arguments, arguments, MIN(_IOC_SIZE(request), sizeof(event->arguments)));
	submit(event);
}

/* The entry comes first, because the recorder cannot use a sample that it has already gone past. */
static void sample_clock(u32 gpu)
{
	struct ioctl_event *sample =
		reserve(sizeof(*sample), EVENT_IOCTL, KFD_GET_CLOCK_COUNTERS, LOSS_CALLS);

	if (!sample)
		return;
	sample->arguments.clock.gpu = gpu;
	if (TEMP_FAILURE_RETRY(ioctl(kfd, GET_CLOCK_COUNTERS, &sample->arguments.clock)))
		return discard(sample);
	sample->event.time = now_ns();
	submit(sample);
}

void sample_clocks(u64 period)
{
	static _Atomic u64 sampled;
	u64 now = now_ns();

	if (now - sampled < period)
		return;
	sampled = now;
	for (int i = 0; i < GPUS_MAX && gpus[i]; i++)
		sample_clock(gpus[i]);
}

/* KFD shows an ordinary user only the events of the process that opened the descriptor. */
static void offer_smi_events(u32 gpu)
{
	struct agent_message message = { .purpose = AGENT_SMI, .smi_gpu = gpu };
	struct kfd_smi_arguments smi = { .gpu = gpu };
	int events, connection;

	if (TEMP_FAILURE_RETRY(ioctl(kfd, OPEN_SMI_EVENTS, &smi))) {
		connection = link_send(message, NULL, 0);
	} else {
		events = smi.fd;
		connection = link_send(message, &events,
				       write(events, &settings.smi_mask, sizeof(u64)) > 0);
		close(events);
	}
	if (connection >= 0)
		close(connection);
}

static bool is_new_gpu(u32 gpu)
{
	for (int i = 0; i < GPUS_MAX; i++) {
		u32 known = 0;

		if (atomic_compare_exchange_strong(&gpus[i], &known, gpu))
			return true;
		if (known == gpu)
			break;
	}
	return false;
}

static void queue_created(int fd, const union kfd_arguments *arguments)
{
	struct ring_place place;

	if (place_created_ring(arguments, &place)) {
		rings[arguments->create_queue.id] = place;
		created_queue = place.sdma_bytes ? created_queue : queue_of_ring(&place);
	}
	kfd = fd;
	if (!is_new_gpu(place.gpu))
		return;
	if (settings.smi_mask)
		offer_smi_events(place.gpu);
	if (settings.flags & AGENT_GPU_TIME)
		sample_clocks(0);
}

static int watched_ioctl(int fd, unsigned long request, union kfd_arguments *arguments)
{
	int result = ioctl(fd, request, arguments), saved;

	if (result || _IOC_TYPE(request) != KFD_IOCTL_TYPE || !is_recording())
		return result;
	saved = errno;
	switch (_IOC_NR(request)) {
	case KFD_CREATE_QUEUE:
		send_arguments(request, arguments);
		queue_created(fd, arguments);
		break;
	case KFD_DESTROY_QUEUE:
		if (arguments->destroy_queue.id < ARRAY_SIZE(rings))
			rings[arguments->destroy_queue.id].ring = 0;
		send_arguments(request, arguments);
		break;
	case KFD_GET_CLOCK_COUNTERS:
	case KFD_ACQUIRE_VM:
	case KFD_ALLOC_MEMORY:
	case KFD_FREE_MEMORY:
	case KFD_GET_DMABUF_INFO:
		send_arguments(request, arguments);
	}
	errno = saved;
	return 0;
}

static void *choose_ioctl(const char *name, const char *importer)
{
	return strcmp(name, "ioctl") != 0 ? NULL : watched_ioctl;
}

void ioctls_install(void)
{
	/* Older runtimes keep that code in a library of its own. */
	const void *caller = runtime_symbol("hsaKmtOpenKFD") ?: runtime_symbol("hsa_init");

	memset(rings, 0, sizeof(rings));
	for (int i = 0; i < GPUS_MAX; i++)
		gpus[i] = 0;
	if (!caller || !imports_divert(caller, choose_ioctl))
		report_gap(
			"ioctl",
			"the agent cannot see the runtime's, so a fault's kernel may go unnamed");
}
