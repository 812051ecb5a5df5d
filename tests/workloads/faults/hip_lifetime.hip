// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Kernels that use what the application has freed. */
#include "hip_lane.h"

static buffer &victim = expected.buffer;

struct View {
	long extent;
	char *data;
};

template <int width> __global__ void halo_exchange(action job, View halo, char *field)
{
	act(job, halo.data);
}

__global__ void unpack(action job, void *data)
{
	act(job, data);
}

namespace primitives
{
struct plus {
};

template <typename T, typename Op> __global__ void scan_kernel(action job, T *in, T *out, Op op)
{
	act(job, job.pointer ? out : in);
}

template <typename T> NOINLINE void inclusive_scan(T *in, T *out, hipStream_t stream)
{
	LAUNCH((scan_kernel<T, plus>), stream, update_at(0, STALE_OFFSET), in, out, plus());
}
} // namespace primitives

static INLINE void device_allocate(buffer &block)
{
	block.bytes = LARGE_BYTES;
	MUST_AT(block.allocated, hipMalloc(&block.address, LARGE_BYTES));
}

static NOINLINE void make_halo(void)
{
	device_allocate(victim);
	use_correctly(0, victim.address);
}

static INLINE void evict_lru(void)
{
	MUST_AT(victim.freed, hipFree(victim.address));
}

static NOINLINE void make_room(void)
{
	evict_lru();
	use_correctly(0, first_lane(0)->field);
}

static NOINLINE void exchange(void)
{
	View halo = { LARGE_BYTES, static_cast<char *>(victim.address) };
	lane *lane = hold_lanes(0, CROWDED);
	char *field = static_cast<char *>(lane->field);

	expect_dispatch("halo_exchange<6>", 1);
	LAUNCH(halo_exchange<6>, stream_of(lane), update_at(1, STALE_OFFSET), halo, field);
}

static NOINLINE void unpack_victim(long offset)
{
	hipStream_t stream = stream_of(hold_lanes(0, CROWDED));

	expect_dispatch("unpack", 1);
	LAUNCH(unpack, stream, update_at(0, offset), victim.address);
}

static void use_after_free(void)
{
	make_halo();
	make_room();
	exchange();
}

static void use_after_free_early(void)
{
	make_room();
	exchange();
}

static NOINLINE void advect(lane *lane, const void *velocity)
{
	const void *density = lane->field;
	long cells = LARGE_BYTES;
	auto body = [cells, density, velocity] __device__(action job) {
		act(job, cells ? velocity : density);
	};

	expect_dispatch("advect", 1);
	LAUNCH(parallel_for, stream_of(lane), update_at(2, STALE_OFFSET), body);
}

static void lambda_use_after_free(void)
{
	make_halo();
	make_room();
	advect(hold_lanes(0, CROWDED), victim.address);
}

/* Two buffers have had the address, and the kernel was given the second. */
static void address_reuse(void)
{
	buffer first;

	device_allocate(first);
	use_correctly(0, first.address);
	MUST(hipFree(first.address));
	victim.bytes = LARGE_BYTES;
	MUST_AT(victim.allocated, hipMalloc(&victim.address, LARGE_BYTES));
	REQUIRE(victim.address == first.address);
	use_correctly(0, victim.address);
	MUST_AT(victim.freed, hipFree(victim.address));
	unpack_victim(STALE_OFFSET);
}

static void address_partly_reused(void)
{
	char *successor;

	make_halo();
	make_room();
	MUST(hipMalloc(&successor, LARGE_BYTES / 2));
	REQUIRE(size_t(successor - static_cast<char *>(victim.address)) < LARGE_BYTES);
	use_correctly(0, successor);
	unpack_victim(STALE_OFFSET);
}

static NOINLINE void coarsen_rows(lane *lane)
{
	primitives::inclusive_scan(static_cast<int *>(victim.address),
				   static_cast<int *>(lane->field), stream_of(lane));
	expect_dispatch("scan_kernel", 1);
	expect_mention("%s", __func__);
}

static void library_scan(void)
{
	make_halo();
	make_room();
	coarsen_rows(hold_lanes(0, CROWDED));
}

static void managed_use_after_free(void)
{
	victim.bytes = LARGE_BYTES;
	MUST_AT(victim.allocated, hipMallocManaged(&victim.address, LARGE_BYTES));
	use_correctly(0, victim.address);
	MUST_AT(victim.freed, hipFree(victim.address));
	/* Older ones only unmap it. */
	if (rocm_major < 7)
		victim.freed = {};
	unpack_victim(STALE_OFFSET);
}

static void unregistered(void)
{
	void *host = map_pages(PINNED_BYTES);

	victim.bytes = PINNED_BYTES;
	MUST_AT(victim.allocated, hipHostRegister(host, PINNED_BYTES, hipHostRegisterMapped));
	MUST(hipHostGetDevicePointer(&victim.address, host, 0));
	use_correctly(0, victim.address);
	MUST_AT(victim.freed, hipHostUnregister(host));
	unpack_victim(PINNED_BYTES / 2);
}

static fault_case cases[] = {
	{ .name = "use_after_free", .cause = "use-after-free", .submit = use_after_free },
	{ .name = "use_after_free_early",
	  .cause = "use-after-free",
	  .submit = use_after_free_early,
	  .before_gate = make_halo },
	{ .name = "lambda_use_after_free",
	  .cause = "use-after-free",
	  .submit = lambda_use_after_free },
	{ .name = "address_reuse", .cause = "use-after-free", .submit = address_reuse },
	{ .name = "address_partly_reused",
	  .cause = "use-after-free",
	  .submit = address_partly_reused },
	{ .name = "library_scan", .cause = "use-after-free", .submit = library_scan },
	{ .name = "managed_use_after_free",
	  .cause = "use-after-free",
	  .submit = managed_use_after_free },
	{ .name = "unregistered",
	  .cause = "unpinned",
	  .submit = unregistered,
	  .without_svm = true },
};

theme lifetime_theme = { cases, ARRAY_SIZE(cases), reinterpret_cast<const void *>(unpack) };
