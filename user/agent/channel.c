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
_Thread_local struct thread_identity this_thread;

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
	/* Page faults on the first lap would cost a launch more than all the rest. */
	channel = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file, 0);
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

bool channel_has_room(enum headroom headroom)
{
	return channel_fits(session->channel, session->channel->produced, headroom);
}

void count_loss(enum loss loss)
{
	session->channel->lost[loss]++;
}

struct thread_identity identify_thread(void)
{
	this_thread = (struct thread_identity){ syscall(SYS_gettid), session->pid };
	return this_thread;
}

void *reserve(u32 size, enum event_kind kind, u32 detail, enum loss loss)
{
	return reserve_at(now_ns(), size, kind, detail, loss);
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
