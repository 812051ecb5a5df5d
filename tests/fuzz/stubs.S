/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The seed of library_fuzz: a function of each shape that is looked for, in a few kilobytes. */

.macro function name, body:vararg
	.globl \name
	.type \name, @function
\name:	.cfi_startproc
	\body
	.cfi_endproc
	.size \name, . - \name
.endm

.macro stub slot
	mov table(%rip), %rax
	jmp *\slot(%rax)
.endm

.macro marked_stub slot
	endbr64
	stub \slot
.endm

.macro system_call number
	mov $\number, %eax
	syscall
	ret
.endm

	.text
	function hsa_signal_store_screlease, marked_stub 0x108
	function hsa_signal_store_relaxed, stub 0x100
	function hsa_status_string, stub 0x18
	function hsa_memory_free, stub 0x200
	function roctxRangePop, ret
	function ioctl, system_call 16
	function by_table, call hipMalloc@PLT
	function by_slot, call *hsa_init@GOTPCREL(%rip)
	function by_tail, call destructor
	function destructor, jmp hipFree@PLT
	.hidden destructor

	.data
	.globl _amdgpu_r_debug
_amdgpu_r_debug:
table:	.quad 0

	.section .note.GNU-stack, "", @progbits
