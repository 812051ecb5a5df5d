/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The agent's side of probes/peeks.h, and its copies of stacks. */
#ifndef GPUTRACE_AGENT_PEEK_H
#define GPUTRACE_AGENT_PEEK_H

#include "agent/channel.h"

#include "probes/peeks.h"

#define __global		   static
#define read_user(object, address) read_memory(object, sizeof(*(object)), address)

/* For an address that may be bad, or in VRAM. It takes a system call. */
int read_memory(void *buffer, size_t size, u64 address);

int read_signal(struct hsa_shared_signal *signal, u64 handle);
int send_signal(u64 handle, u32 detail, enum loss loss);

/* The runtime has just started, or started again. */
void peeks_reset(u64 loader_debug);

/* For the thread's next call or doorbell */
void send_stack(const struct stack_registers *registers);

static inline void *pointer_to(u64 address)
{
	return (void *)(size_t)address;
}

#endif
