// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "capture/channel.h"
#include "probes/peeks.h"
#include "util/clock.h"

/* A thread that was stopped in the middle of an entry must not hold up every other process. */
#define BLOCKED_MAX_NS	NSEC_PER_SEC
#define EVENT_BYTES_MAX (sizeof(struct peek_event) + PEEK_BYTES_MAX)

static size_t whole_size(u32 ring_bytes)
{
	return sizeof(struct agent_channel) + ring_bytes;
}

int channel_map(struct channel *channel, int file, u32 ring_bytes)
{
	int seals = fcntl(file, F_GET_SEALS);
	struct statfs filesystem;
	struct stat status;
	void *shared;

	/* Otherwise touching it could raise SIGBUS. */
	if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(file, &status) ||
	    (size_t)status.st_size != whole_size(ring_bytes) || fstatfs(file, &filesystem) ||
	    filesystem.f_type != TMPFS_MAGIC)
		return -EPROTO;
	shared = mmap(NULL, status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	if (shared == MAP_FAILED)
		return -errno;
	*channel = (struct channel){ .shared = shared, .ring_bytes = ring_bytes };
	channel->shared->drained_at = now_ns();
	return 0;
}

void channel_unmap(struct channel *channel)
{
	channel->shared->closed = true;
	munmap(channel->shared, whole_size(channel->ring_bytes));
}

/* 0 for one that no agent sends. */
static size_t size_needed(const struct event *event)
{
	switch (event->kind) {
	case EVENT_PACKET:
		if (event->detail & SEEN_TRUNCATED)
			return 0;
		return event->detail & (SEEN_SIGNAL | SEEN_ARGUMENTS) ?
			       sizeof(struct long_packet_event) :
			       sizeof(struct packet_event);
	case EVENT_QUEUE:
		return sizeof(struct queue_event);
	case EVENT_PEEK:
	case EVENT_GLIMPSE:
		return sizeof(struct peek_event) + event->detail;
	case EVENT_AGENT:
		return sizeof(struct peek_event) + AGENT_BYTES;
	case EVENT_CALL:
		return event->detail < API_COUNT ? sizeof(struct call_event) : 0;
	case EVENT_RETURN:
		return sizeof(struct return_event);
	case EVENT_SIGNAL:
		return sizeof(struct signal_event);
	case EVENT_CODE:
		return sizeof(struct code_event);
	case EVENT_IOCTL:
		return sizeof(struct ioctl_event);
	case EVENT_STACK:
		return sizeof(struct stack_event);
	case EVENT_FAULT:
		return event->detail ? 0 : sizeof(struct fault_event);
	case EVENT_QUEUE_ERROR:
		return sizeof(struct queue_error_event);
	case EVENT_GAP:
		return sizeof(struct gap_event);
	case EVENT_LEAVING:
		return sizeof(struct event);
	default:
		return 0;
	}
}

static bool copy_event(struct event *copy, const void *event, size_t size, u64 now)
{
	struct long_packet_event *full = (void *)copy;
	size_t needed;

	if (size < sizeof(*copy) || size > EVENT_BYTES_MAX)
		return false;
	memcpy(copy, event, size);
	needed = size_needed(copy);
	if (!needed || size < needed)
		return false;
	/* Some are taken after the entry is reserved. */
	if (copy->time > now)
		copy->time = MIN(copy->time, now_ns());
	if (copy->kind == EVENT_PACKET && copy->detail & SEEN_SIGNAL && full->signal_time > now)
		full->signal_time = MIN(full->signal_time, now_ns());
	return true;
}

static bool wait_for_writer(struct channel *channel, u64 now)
{
	channel->blocked_since = channel->blocked_since ?: now;
	return now - channel->blocked_since > BLOCKED_MAX_NS;
}

bool channel_drain(struct channel *channel, bool ended,
		   void (*consume)(void *context, struct event *event), void *context)
{
	struct agent_channel *shared = channel->shared;
	u64 waiting = shared->produced - channel->consumed;
	u64 now = now_ns();
	u64 end = channel->consumed + (MIN(waiting, channel->ring_bytes) & ~7ULL);
	u64 copy[EVENT_BYTES_MAX / sizeof(u64)];

	shared->drained_at = now;
	while (channel->consumed < end) {
		u32 offset = channel->consumed & (channel->ring_bytes - 1);
		_Atomic u64 *entry = (void *)&shared->ring[offset];
		u64 word = atomic_load_explicit(entry, memory_order_acquire);
		u32 bytes = CLAMP((u32)word & ~7U, sizeof(word), channel->ring_bytes - offset);

		if (!(word & (ENTRY_READY | ENTRY_SKIPPED)) && !ended)
			return wait_for_writer(channel, now);
		if (word & ENTRY_READY &&
		    copy_event((void *)copy, entry + 1, bytes - sizeof(word), now))
			consume(context, (void *)copy);
		else if (word && !(word & ENTRY_SKIPPED))
			channel->malformed++;
		memset((void *)entry, 0, bytes);
		channel->consumed += bytes;
		channel->blocked_since = 0;
		atomic_store_explicit(&shared->consumed, channel->consumed, memory_order_release);
	}
	return true;
}
