// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/copy.h"
#include "agent/peek.h"
#include "util/clock.h"

#include "probes/loader.h"

#define SENT_AGENT_BITS	 8
#define SIGNAL_PAGE_BITS 12
#define OWN_STACK_MAX	 MiB

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#endif

/* Beyond this lie the main thread's environment and arguments. */
extern void *__libc_stack_end;

static u64 loader_list;
static _Atomic u64 sent_agents[1 << SENT_AGENT_BITS];
static _Atomic u64 signal_pages[1 << SIGNAL_PAGE_BITS];

static _Thread_local struct {
	bool sought;
	u64 start, end;
} own_stack;

void peeks_reset(u64 loader_debug)
{
	loader_list = loader_debug;
	for (size_t i = 0; i < ARRAY_SIZE(sent_agents); i++)
		sent_agents[i] = 0;
	for (size_t i = 0; i < ARRAY_SIZE(signal_pages); i++)
		signal_pages[i] = 0;
}

static void find_own_stack(void)
{
	pthread_attr_t attributes;
	int saved = errno;
	size_t bytes;
	void *start;

	own_stack.sought = true;
	if (!pthread_getattr_np(pthread_self(), &attributes)) {
		if (!pthread_attr_getstack(&attributes, &start, &bytes)) {
			/* Without a limit it reaches down to the heap, which may grow into that. */
			own_stack.end = (size_t)start + bytes;
			own_stack.start = own_stack.end - MIN(bytes, OWN_STACK_MAX);
		}
		pthread_attr_destroy(&attributes);
	}
	errno = saved;
}

/*
 * No other thread unmaps this one's stack, but a program may put guard pages in it. Asking the
 * kernel about those is much cheaper than reading through it. Before Linux 5.14 it will not say.
 */
static bool is_safe_to_copy(u64 address, size_t size)
{
	u64 offset = address % PAGE_BYTES;

	return address >= own_stack.start && address < own_stack.end &&
	       size <= own_stack.end - address &&
	       !madvise(pointer_to(address - offset), offset + size, MADV_POPULATE_READ);
}

/* Returns how much there was. */
static size_t read_some(void *buffer, size_t size, u64 address)
{
	int saved = errno;
	ssize_t length = size;

	if (is_safe_to_copy(address, size))
		copy_unchecked(buffer, pointer_to(address), size);
	else
		length = syscall(SYS_pread64, session->memory, buffer, size, address);
	errno = saved;
	return MAX(length, 0);
}

int read_memory(void *buffer, size_t size, u64 address)
{
	return read_some(buffer, size, address) == size ? 0 : -EFAULT;
}

int peek_as(u32 kind, u64 address, u64 bytes)
{
	struct peek_event *copy;

	if (!address || !bytes)
		return 0;
	bytes = MIN(bytes, PEEK_BYTES_MAX);
	copy = reserve(sizeof(*copy) + bytes, kind, bytes, LOSS_STATE);
	if (!copy)
		return -1;
	copy->address = address;
	if (read_memory(copy->bytes, bytes, address)) {
		discard(copy);
		return -1;
	}
	submit(copy);
	return 0;
}

/* The recorder can usually read it later, so this leaves most of the ring to the packets. */
int peek_large(u64 address, u64 bytes)
{
	if (bytes > LARGE_PIECES_MAX * PEEK_BYTES_MAX)
		return -1;
	for (u64 done = 0; done < bytes; done += PEEK_BYTES_MAX)
		if (!channel_has_room(UNLESS_BUSY) || peek(address + done, bytes - done))
			return -1;
	return 0;
}

/* ROCTx reads it too. */
int peek_text(u64 address)
{
	size_t length = address ? strnlen(pointer_to(address), TEXT_BYTES - 1) : 0;
	struct peek_event *copy =
		reserve(sizeof(*copy) + length + 1, EVENT_PEEK, length + 1, LOSS_STATE);

	if (!copy)
		return -1;
	copy->address = address;
	if (length)
		memcpy(copy->bytes, pointer_to(address), length);
	submit(copy);
	return 0;
}

int peek_agent(u64 agent)
{
	_Atomic u64 *sent = &sent_agents[hash_bits(agent, SENT_AGENT_BITS)];

	if (agent < PAGE_BYTES || *sent == agent)
		return 0;
	if (peek_as(EVENT_AGENT, agent, AGENT_BYTES))
		return -1;
	*sent = agent;
	return 0;
}

/* A bad handle in a packet is the GPU's to fault on. The runtime's own pool stays mapped. */
int read_signal(struct hsa_shared_signal *signal, u64 handle)
{
	_Atomic u64 *page = &signal_pages[hash_bits(handle / PAGE_BYTES, SIGNAL_PAGE_BITS)];

	if (handle < PAGE_BYTES)
		return -EFAULT;
	if (*page == handle / PAGE_BYTES && handle % PAGE_BYTES <= PAGE_BYTES - sizeof(*signal)) {
		memcpy(signal, pointer_to(handle), sizeof(*signal));
		return 0;
	}
	if (read_user(signal, handle))
		return -EFAULT;
	if (signal->magic == SIGNAL_MAGIC)
		*page = handle / PAGE_BYTES;
	return 0;
}

int send_signal(u64 handle, u32 detail, enum loss loss)
{
	struct hsa_shared_signal signal;
	struct signal_event *copy;

	if (read_signal(&signal, handle))
		return 0;
	copy = reserve(sizeof(*copy), EVENT_SIGNAL, detail, loss);
	if (!copy)
		return -1;
	copy->handle = handle;
	copy->signal = signal;
	submit(copy);
	return 0;
}

int peek_signal(u64 handle, u32 detail)
{
	return send_signal(handle, detail, LOSS_STATE);
}

int peek_newest_code(u64 executable)
{
	u64 address = first_of_newest(loader_list);
	struct hsa_loader_node node;

	for (int i = 0; i < NEWEST_CODE_OBJECTS && !read_user(&node, address); i++) {
		struct code_event *code = reserve(sizeof(*code), EVENT_CODE, 0, LOSS_STATE);
		size_t length;

		if (!code)
			return -1;
		code->executable = executable;
		code->load_delta = node.load_delta;
		length = read_some(code->uri, sizeof(code->uri) - 1, node.uri);
		length = strnlen(code->uri, length);
		memset(code->uri + length, 0, sizeof(code->uri) - length);
		submit(code);
		address = node.next;
	}
	return 0;
}

/* A fibre's stack can end anywhere, so even this is not simply copied. */
void send_stack(const struct stack_registers *registers)
{
	struct stack_event *stack = reserve(sizeof(*stack), EVENT_STACK, 0, LOSS_STACKS);
	u64 room = (size_t)__libc_stack_end - registers->sp;

	if (!stack)
		return;
	if (!own_stack.sought)
		find_own_stack();
	stack->registers = *registers;
	stack->event.detail = read_some(
		stack->bytes, MIN(room, sizeof(stack->bytes) - registers->sp % PAGE_BYTES),
		registers->sp);
	submit(stack);
}
