// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Calls of the functions in api.h. Each program sends the arguments as they are, after copies of
 * what they point to. Only the decoder knows what they mean.
 */
#include "stack.h"

#include "probes/peeks.h"

struct frame_key {
	u64 pid_tgid;
	u64 frame;
};

MAP(sequels, LRU_HASH, struct frame_key, struct sequel, 16384);

struct call {
	u64 argument[CALL_ARGUMENTS];
	struct sequel sequel;
	bool returns;
};

static __always_inline bool begin_call(struct pt_regs *regs, struct call *call, enum loss loss)
{
	if (!current_target())
		return false;
	if (loss != LOSS_STATE && ring_is_congested()) {
		count_loss(loss);
		return false;
	}
	*call = (struct call){ .argument = { regs->di, regs->si, regs->dx, regs->cx, regs->r8,
					     regs->r9 } };
	bpf_probe_read_user(&call->argument[REGISTER_ARGUMENTS],
			    (CALL_ARGUMENTS - REGISTER_ARGUMENTS) * sizeof(u64),
			    (void *)(regs->sp + sizeof(u64)));
	return true;
}

static __always_inline void end_call(struct pt_regs *regs, struct call *call, enum api api)
{
	struct frame_key key = { bpf_get_current_pid_tgid(), regs->sp };
	struct call_event *event = reserve(sizeof(*event), EVENT_CALL, api, LOSS_STATE);

	if (!event)
		return;
	event->frame = key.frame;
	__builtin_memcpy(event->arguments, call->argument, sizeof(event->arguments));
	submit(event);
	if (call->returns)
		bpf_map_update_elem(&sequels, &key, &call->sequel, BPF_ANY);
}

/* Defines the program for @function. The block that follows sends what its arguments point to. */
#define CALL(function, loss, has_return)                                                     \
	static __always_inline void function##_peeks(const u64 *arg, struct sequel *sequel); \
	UPROBE(on_##function)                                                                \
	{                                                                                    \
		struct call call;                                                            \
                                                                                             \
		if (!begin_call(regs, &call, loss))                                          \
			return;                                                              \
		call.returns = has_return;                                                   \
		if (api_has_stack(API_##function))                                           \
			send_stack(regs);                                                    \
		function##_peeks(call.argument, &call.sequel);                               \
		end_call(regs, &call, API_##function);                                       \
	}                                                                                    \
	static __always_inline void function##_peeks(const u64 *arg, struct sequel *sequel)

/* No function that calls back may have this: an exception through it would end the program. */
UPROBE(call_returned)
{
	struct frame_key key = { bpf_get_current_pid_tgid(), regs->sp - sizeof(u64) };
	struct sequel *sequel = bpf_map_lookup_elem(&sequels, &key);
	struct return_event *event;

	if (!sequel)
		return;
	peek_sequel(sequel);
	bpf_map_delete_elem(&sequels, &key);

	event = reserve(sizeof(*event), EVENT_RETURN, 0, LOSS_STATE);
	if (!event)
		return;
	event->frame = key.frame;
	event->value = regs->ax;
	submit(event);
}

static __always_inline void queue_is_going(void)
{
	__sync_fetch_and_add(&queue_generation, 1);
}

#include "probes/calls.h"
