// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A small code object for the fuzzers: a mangled name, and three of HIP's own kernels. */

kernel void _Z5scaleIfEvPT_i(global float *values, int count)
{
	values[count] *= 2;
}

kernel void __amd_rocclr_copyBuffer(global char *src, global char *dst, ulong bytes, uint unit)
{
}

kernel void __amd_rocclr_copyBufferRect(global char *src, global char *dst, ulong4 from, ulong4 to,
					ulong4 size)
{
}

kernel void __amd_rocclr_fillBufferAligned2D(ulong bytes, ulong shorts, ulong ints, ulong longs,
					     ulong pattern, uint length, ulong origin, ulong width,
					     ulong height)
{
}
