// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Builds a struct call_registers, and calls *%r10 with its address and %r11d. See thunk.h. */
#include <cet.h>

#define FRAME 104

	.text
	.globl	call_with_registers
	.hidden	call_with_registers
	.type	call_with_registers, @function
call_with_registers:
	.cfi_startproc
	mov	%rsp, %rax
	sub	$FRAME, %rsp
	.cfi_adjust_cfa_offset FRAME
	mov	%rdi, 0(%rsp)
	mov	%rsi, 8(%rsp)
	mov	%rdx, 16(%rsp)
	mov	%rcx, 24(%rsp)
	mov	%r8, 32(%rsp)
	mov	%r9, 40(%rsp)
	mov	%rax, 48(%rsp)
	mov	%rbp, 56(%rsp)
	mov	%rbx, 64(%rsp)
	mov	%r12, 72(%rsp)
	mov	%r13, 80(%rsp)
	mov	%r14, 88(%rsp)
	mov	%r15, 96(%rsp)
	mov	%rsp, %rdi
	mov	%r11d, %esi
	call	*%r10
	add	$FRAME, %rsp
	.cfi_adjust_cfa_offset -FRAME
	ret
	.cfi_endproc
	.size	call_with_registers, . - call_with_registers

	.section .note.GNU-stack, "", @progbits
