// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Only a fatal signal ends the wait for a page. So one that is not resident is read by a thread
 * that can be left behind. Pages that have answered are remembered, which keeps sampling cheap.
 */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "capture/process.h"
#include "control.h"
#include "util/clock.h"
#include "util/proc.h"

#define ANSWERED_BITS 10
#define PAGES_MAX     128
#define STACK_BYTES   (256 * KiB)
/* In steps, so that a recorder that was stopped does not blame the target. */
#define WAIT_STEP_NS (100 * NSEC_PER_MSEC)
#define WAIT_STEPS   15

/* The reader and the thread each have a reference. */
struct errand {
	pthread_t thread;
	int memory;
	u64 address;
	size_t size;
	ssize_t result;
	u8 bytes[];
};

struct remote {
	int pagemap;
	struct errand *stuck;
	u64 answered[1 << ANSWERED_BITS]; /* page numbers */
};

static ssize_t read_directly(int memory, u64 address, void *buffer, size_t size)
{
	ssize_t length = pread(memory, buffer, size, address);

	return length < 0 ? -errno : length;
}

static void *run_errand(void *context)
{
	struct errand *errand = context;

	errand->result =
		read_directly(errand->memory, errand->address, errand->bytes, errand->size);
	close(errand->memory);
	g_atomic_rc_box_release(errand);
	return NULL;
}

static struct errand *start_errand(int memory, u64 address, size_t size)
{
	struct errand *errand = g_atomic_rc_box_alloc(sizeof(*errand) + size);
	pthread_attr_t attributes;
	int err;

	*errand = (struct errand){ .memory = fcntl(memory, F_DUPFD_CLOEXEC, 0),
				   .address = address,
				   .size = size };
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	err = pthread_create(&errand->thread, &attributes, run_errand,
			     g_atomic_rc_box_acquire(errand));
	pthread_attr_destroy(&attributes);
	if (!err)
		return errand;
	close(errand->memory);
	g_atomic_rc_box_release(errand);
	g_atomic_rc_box_release(errand);
	return NULL;
}

static bool await_errand(const struct errand *errand)
{
	for (int step = 0; step < WAIT_STEPS; step++) {
		u64 until = clock_ns(CLOCK_REALTIME) + WAIT_STEP_NS;
		struct timespec deadline = { until / NSEC_PER_SEC, until % NSEC_PER_SEC };

		if (!pthread_timedjoin_np(errand->thread, NULL, &deadline))
			return true;
	}
	return false;
}

static ssize_t read_at_arms_length(struct process *process, u64 address, void *buffer, size_t size)
{
	u64 began = now_ns();
	struct errand *errand;
	ssize_t result;
	bool answered;

	if (!budget_allows(process, EXPENSE_READS))
		return -ETIMEDOUT;
	errand = start_errand(process->memory, address, size);
	if (!errand)
		return read_directly(process->memory, address, buffer, size);
	answered = await_errand(errand);
	budget_spend(process, EXPENSE_READS, began, answered);
	if (!answered) {
		process->remote->stuck = errand;
		budget_refuse(process, EXPENSE_READS, "time for a page that does not come");
		return -ETIMEDOUT;
	}
	result = errand->result;
	if (result > 0)
		memcpy(buffer, errand->bytes, result);
	g_atomic_rc_box_release(errand);
	return result;
}

static u64 *answer_of(struct remote *remote, u64 page)
{
	return &remote->answered[hash_bits(page, ANSWERED_BITS)];
}

static bool have_answered(struct remote *remote, u64 first, u64 count)
{
	for (u64 page = first; page < first + count; page++)
		if (*answer_of(remote, page) != page)
			return false;
	return true;
}

static bool are_resident(const struct remote *remote, u64 first, u64 count)
{
	u64 entries[PAGES_MAX];
	ssize_t length;

	if (count > PAGES_MAX)
		return false;
	/* It ends with the address space, and past that a read fails at once. */
	length = pread(remote->pagemap, entries, count * sizeof(u64), first * sizeof(u64));
	for (ssize_t i = 0; i < length / (ssize_t)sizeof(u64); i++)
		if (!(entries[i] & PAGEMAP_PRESENT))
			return false;
	return length >= 0;
}

ssize_t remote_read(struct process *process, u64 address, void *buffer, size_t size)
{
	u64 first = address / PAGE_BYTES;
	u64 count = (address % PAGE_BYTES + size + PAGE_BYTES - 1) / PAGE_BYTES;
	struct remote *remote = process->remote;
	ssize_t result;

	if (process->memory < 0)
		return -EBADF;
	if (!remote) {
		remote = process->remote = g_new0(struct remote, 1);
		remote->pagemap = proc_open(process->identity.pid, "pagemap", O_RDONLY);
	}
	if (remote_is_stuck(process))
		return -ETIMEDOUT;
	if (have_answered(remote, first, count))
		return read_directly(process->memory, address, buffer, size);
	result = are_resident(remote, first, count) ?
			 read_directly(process->memory, address, buffer, size) :
			 read_at_arms_length(process, address, buffer, size);
	/* A read stops at the first page that fails. */
	if (result != (ssize_t)size)
		count = result != -ETIMEDOUT;
	for (u64 page = first; page < first + count; page++)
		*answer_of(remote, page) = page;
	return result;
}

bool remote_is_stuck(struct process *process)
{
	struct remote *remote = process->remote;

	if (remote && remote->stuck && !pthread_tryjoin_np(remote->stuck->thread, NULL))
		g_atomic_rc_box_release(g_steal_pointer(&remote->stuck));
	return remote && remote->stuck;
}

void remote_free(struct remote *remote)
{
	if (!remote)
		return;
	if (remote->stuck) {
		pthread_detach(remote->stuck->thread);
		g_atomic_rc_box_release(remote->stuck);
	}
	if (remote->pagemap >= 0)
		close(remote->pagemap);
	g_free(remote);
}
