// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Device code that refers to other code and to data in each way that a code object can. */
#include <hip/hip_runtime.h>

__device__ int calls;
__device__ int bias = 7;
__device__ int *bias_pointer = &bias;
__constant__ float weights[4] = { 0.5f, 1.5f, 2.5f, 3.5f };
static __device__ const int primes[8] = { 2, 3, 5, 7, 11, 13, 17, 19 };

__device__ __attribute__((noinline)) int weigh(int value)
{
	atomicAdd(&calls, 1);
	return value * weights[value & 3] + *bias_pointer;
}

__device__ __attribute__((noinline)) int lookup(int value)
{
	return primes[value & 7] + weigh(value);
}

__device__ int (*steps[2])(int) = { weigh, lookup };

extern "C" __global__ void sum(int *out, int count)
{
	int total = bias;

	for (int i = 0; i < count; i++)
		total += lookup(out[i]);
	out[threadIdx.x] = total;
}

template <int N> __global__ void indirect(int *out)
{
	__shared__ int tile[64];

	tile[threadIdx.x & 63] = steps[out[0] & 1](N);
	__syncthreads();
	out[threadIdx.x] = tile[out[1] & 63] + "0123456789abcdef"[out[2] & 15];
}

template __global__ void indirect<3>(int *out);
