/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A call's registers are saved as a uprobe would see them, so that its stack unwinds the same. */
#ifndef GPUTRACE_AGENT_THUNK_H
#define GPUTRACE_AGENT_THUNK_H

#include "probes/peeks.h"

struct call_registers {
	u64 arguments[REGISTER_ARGUMENTS];
	struct stack_registers stack;
};

/* Defines @name, which returns what handler(registers, @number) does. */
#define THUNK(name, handler, number)                                      \
	__attribute__((visibility("hidden"))) void name(void);            \
	__attribute__((naked, visibility("hidden"))) void name(void)      \
	{                                                                 \
		__asm__("lea " #handler "(%%rip), %%r10; mov %0, %%r11d;" \
			"jmp call_with_registers" ::"i"(number));         \
	}

#endif
