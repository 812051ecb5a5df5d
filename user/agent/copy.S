// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* See copy.h. */
#include <cet.h>

	.text
	.globl	copy_unchecked
	.hidden	copy_unchecked
	.type	copy_unchecked, @function
copy_unchecked:
	.cfi_startproc
	mov	%rdx, %rcx
	rep movsb
	ret
	.cfi_endproc
	.size	copy_unchecked, . - copy_unchecked

	.section .note.GNU-stack, "", @progbits
