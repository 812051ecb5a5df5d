// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/channel.h"
#include "util/clock.h"

/* The longest that the application waits for the recorder, at its start or at its end */
#define PATIENCE_MS 2000

static struct session no_session;
struct session *session = &no_session;

static _Thread_local struct {
	u32 tid;
	u32 pid; /* for which that holds */
} self;

static int make_session(void)
{
	void *page;

	if (session != &no_session)
		return 0;
	page = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	/* Unlike a fork handler, this works however the child is made. */
	if (page == MAP_FAILED || madvise(page, PAGE_BYTES, MADV_WIPEONFORK))
		return -errno;
	session = page;
	return 0;
}

static int make_file(size_t bytes)
{
	struct rlimit limit;
	int file, err;

	/* Passing it would raise SIGXFSZ. */
	if (!getrlimit(RLIMIT_FSIZE, &limit) && limit.rlim_cur < bytes)
		return -EFBIG;
	file = memfd_create("gputrace-agent", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (file < 0)
		return -errno;
	if (!ftruncate(file, bytes) && !fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK))
		return file;
	err = -errno;
	close(file);
	return err;
}

static int greet(int file, int memory, u64 loader_debug, u64 runtime)
{
	struct agent_message hello = { .purpose = AGENT_HELLO, .hello = { loader_debug, runtime } };
	int connection = link_send(hello, (int[]){ file, memory }, 2);

	if (connection < 0)
		return connection;
	link_await(connection, PATIENCE_MS);
	close(connection);
	return 0;
}

int channel_open(u64 loader_debug, u64 runtime)
{
	size_t bytes = sizeof(struct agent_channel) + settings.ring_bytes;
	int file, memory, err = make_session();
	void *channel;

	if (err || session->channel)
		return err;
	file = make_file(bytes);
	if (file < 0)
		return file;
	channel = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	memory = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
	err = channel == MAP_FAILED || memory < 0 ? -errno :
						    greet(file, memory, loader_debug, runtime);
	close(file);
	if (err) {
		munmap(channel, bytes);
		close(memory);
		return err;
	}
	madvise(channel, bytes, MADV_DONTFORK);
	madvise(channel, bytes, MADV_DONTDUMP);
	*session = (struct session){ channel, memory, getpid() };
	return 0;
}

static bool fits(u64 end, enum headroom headroom)
{
	u64 consumed = atomic_load_explicit(&session->channel->consumed, memory_order_acquire);

	return (s64)(end - consumed) <= (s64)settings.ring_bytes / 8 * headroom;
}

bool channel_has_room(enum headroom headroom)
{
	return fits(session->channel->produced, headroom);
}

void count_loss(enum loss loss)
{
	session->channel->lost[loss]++;
}

static _Atomic u64 *entry_at(u64 position)
{
	return (void *)&session->channel->ring[position & (settings.ring_bytes - 1)];
}

static u32 thread_id(void)
{
	if (self.pid != session->pid) {
		self.pid = session->pid;
		self.tid = syscall(SYS_gettid);
	}
	return self.tid;
}

void *reserve_at(u64 time, u32 size, enum event_kind kind, u32 detail, enum loss loss)
{
	_Atomic u64 *produced = &session->channel->produced, *entry;
	u64 start = atomic_load_explicit(produced, memory_order_relaxed), padding;
	u64 bytes = sizeof(*entry) + ((size + 7) & ~7U);
	struct event *event;

	do {
		padding = settings.ring_bytes - (start & (settings.ring_bytes - 1));
		padding = padding < bytes ? padding : 0;
		if (!fits(start + padding + bytes,
			  loss == LOSS_STATE ? UNLESS_FULL : UNLESS_CONGESTED)) {
			count_loss(loss);
			return NULL;
		}
	} while (!atomic_compare_exchange_weak(produced, &start, start + padding + bytes));

	if (padding)
		atomic_store_explicit(entry_at(start), padding | ENTRY_SKIPPED,
				      memory_order_release);
	/* The size first, so that the recorder can step over an entry whose thread was killed. */
	entry = entry_at(start + padding);
	atomic_store_explicit(entry, bytes, memory_order_relaxed);
	atomic_signal_fence(memory_order_seq_cst);
	event = (void *)(entry + 1);
	*event = (struct event){ .time = time, .tid = thread_id(), .kind = kind, .detail = detail };
	return event;
}

void *reserve(u32 size, enum event_kind kind, u32 detail, enum loss loss)
{
	return reserve_at(now_ns(), size, kind, detail, loss);
}

static void end_entry(void *event, u64 flag)
{
	_Atomic u64 *entry = (_Atomic u64 *)event - 1;

	atomic_store_explicit(entry, atomic_load_explicit(entry, memory_order_relaxed) | flag,
			      memory_order_release);
}

void submit(void *event)
{
	end_entry(event, ENTRY_READY);
}

void discard(void *event)
{
	end_entry(event, ENTRY_SKIPPED);
}

void report_gap(const char *name, const char *format, ...)
{
	struct gap_event *gap = reserve(sizeof(*gap), EVENT_GAP, 0, LOSS_STATE);
	va_list args;

	if (!gap)
		return;
	snprintf(gap->name, sizeof(gap->name), "%s", name);
	va_start(args, format);
	vsnprintf(gap->detail, sizeof(gap->detail), format, args);
	va_end(args);
	submit(gap);
}

void channel_await_recorder(void)
{
	const u64 patience = PATIENCE_MS * NSEC_PER_MSEC;
	struct agent_channel *channel = session->channel;
	u64 end = channel->produced, began = now_ns();

	while (is_recording() && channel->consumed < end && now_ns() < began + patience &&
	       now_ns() < channel->drained_at + patience)
		usleep(500);
}
