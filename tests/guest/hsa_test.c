// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Programs that use the HSA runtime directly: raw packets, code objects, copies and buffers. */
#define SUITS_AGENT true
#include "guest/guest.h"

/* Set by check_queues(), for a test to look further. */
static struct comparison found;

static void check_queues(struct __test_metadata *_metadata, const char *gpu, const char *how,
			 const char *options)
{
	ASSERT_TRUE(ended_with(steps_on_gpu(gpu, "%s queues %s", how, options), 0));
	found = compare_with_gpu(WHOLE_TRACE);
	EXPECT_EQ(0, found.differences);
	EXPECT_GT(found.dispatches, 2);
	EXPECT_EQ(0, count_misattributed(found.decoded));
}

EMULATOR_TEST(small_ring_wraps)
{
	check_queues(_metadata, "", "launched", "--ring-size 64 --packets 2000");
	EXPECT_GT(found.barriers, 200);
	EXPECT_GT(count_with(found.decoded, "kind", "barrier-and"), 0);
	EXPECT_GT(count_with(found.decoded, "kind", "barrier-or"), 0);
	EXPECT_GT(count_with(found.decoded, "kind", "vendor") +
			  count_with(found.decoded, "kind", "barrier-value"),
		  0);
}

EMULATOR_TEST(eight_threads_share_a_queue)
{
	check_queues(_metadata, "", "attached",
		     "--threads 8 --packets 1000 --ring-size 16384 --doorbell relaxed");
}

EMULATOR_TEST(batches_from_many_threads)
{
	check_queues(_metadata, "--read-index lazy", "launched",
		     "--threads 8 --queues 2 --packets 1024 --batch 64 --ring-size 8192");
}

/* More than a probe sends for one doorbell. */
EMULATOR_TEST(huge_batches)
{
	check_queues(_metadata, "", "launched", "--packets 3000 --batch 1500 --ring-size 4096");
}

EMULATOR_TEST(signals_give_exact_times)
{
	check_queues(_metadata, "--gpus 2", "attached",
		     "--signals --gpus 2 --queues 2 --packets 500");
	/* A stamp that is in any doubt gives way to an estimate. */
	EXPECT_GE(count_with(of_type(found.decoded, "dispatch"), "timing", "exact"),
		  found.dispatches * 99 / 100);
}

EMULATOR_TEST(code_from_a_buffer_that_is_freed)
{
	check_queues(_metadata, "", "launched", "--from memory");
}

BPF_ONLY(code_from_a_buffer_freed_before_the_attach)
EMULATOR_TEST(code_from_a_buffer_freed_before_the_attach)
{
	check_queues(_metadata, "", "attached", "--from memory");
	EXPECT_STREQ("true",
		     text_of(first_with(found.decoded, "type", "code_object"), "before_attach"));
}

BPF_ONLY(code_from_a_file_deleted_before_the_attach)
EMULATOR_TEST(code_from_a_file_deleted_before_the_attach)
{
	ASSERT_TRUE(
		ended_with(steps_on_gpu("", "cp $BUILD/tests/workloads/kernels.hsaco 'a b#%%.co'\n"
					    "start queues --code \"$PWD/a b#%%.co\"; rm a*.co\n"
					    "attach -p $app; finish"),
			   0));
	found = compare_with_gpu(WHOLE_TRACE);
	EXPECT_EQ(0, found.differences);
	EXPECT_GT(found.dispatches, 2);
}

EMULATOR_TEST(hundred_thousand_kernels)
{
	GPtrArray *dispatches;
	size_t longest = 0;

	check_queues(_metadata, "", "launched", "--code $BUILD/tests/workloads/many_kernels.hsaco");
	dispatches = of_type(found.decoded, "dispatch");
	for (u32 i = 0; i < dispatches->len; i++)
		longest = MAX(longest, strlen(text_of(dispatches->pdata[i], "kernel")));
	EXPECT_GE(longest, 60 * KiB);
}

EMULATOR_TEST(sixteen_gpus_and_thousands_of_queues)
{
	GPtrArray *gpus;

	check_queues(_metadata, "--gpus 16", "attached",
		     "--gpus 16 --queues 2000 --ring-size 64 --packets 4000");
	gpus = of_type(found.decoded, "gpu");
	EXPECT_EQ(2000, of_type(found.decoded, "queue")->len);
	EXPECT_EQ(16, gpus->len);
	EXPECT_EQ(16 * 15, count_with(found.decoded, "kind", "xgmi"));
}

EMULATOR_TEST(gpus_are_identified)
{
	struct result result = steps_on_gpu(
		"--gpus 3",
		"launched queues; cd /sys/class/kfd/kfd/topology/nodes\n"
		"for n in 1 2 3; do awk -v n=$n -v id=$(cat $n/gpu_id) '/^location_id/ {"
		"printf \"%%d %%d 0000:%%02x:00.0 gfx90a\\n\", n, id, $2 / 256 }' "
		"$n/properties; done");
	GString *described = g_string_new(NULL);
	GPtrArray *gpus;

	ASSERT_TRUE(ended_with(result, 0));
	gpus = of_type(decode_trace("out.bin"), "gpu");
	for (u32 i = 0; i < gpus->len; i++)
		g_string_append_printf(
			described, "%s %s %s %s\n", text_of(gpus->pdata[i], "kfd_node"),
			text_of(gpus->pdata[i], "gpu_id"), text_of(gpus->pdata[i], "pci"),
			text_of(gpus->pdata[i], "arch"));
	EXPECT_STREQ(result.out, described->str);
}

/* What each call of the workload should become. */
static const struct consequence {
	const char *function, *type, *key, *value, *address;
} consequences[] = {
	{ "hsa_amd_memory_async_copy", "copy", "call", "async", "dst" },
	{ "hsa_amd_memory_async_copy_on_engine", "copy", "call", "on_engine", "dst" },
	{ "hsa_amd_memory_async_copy_rect", "copy", "call", "rect", "dst" },
	{ "hsa_memory_copy", "copy", "direction", "d2h", "dst" },
	{ "hsa_amd_memory_fill", "fill", "call", "sync", "dst" },
	{ "hsa_amd_svm_prefetch_async", "copy", "engine", "prefetch", "dst" },
	{ "hsa_amd_ais_file_read", "copy", "call", "file", "dst" },
	{ "hsa_amd_ais_file_write", "copy", "call", "file", "src" },
	{ "hsa_amd_memory_pool_allocate", "alloc", "memory", "vram", "address" },
	{ "hsa_amd_memory_pool_free", "free", "memory", "vram", "address" },
	{ "hsa_memory_allocate", "alloc", "memory", "system", "address" },
	{ "hsa_memory_free", "free", "memory", "system", "address" },
	{ "hsa_amd_memory_lock", "alloc", "origin", "locked", "address" },
	{ "hsa_amd_memory_lock_to_pool", "alloc", "origin", "locked", "address" },
	{ "hsa_amd_memory_unlock", "free", "origin", "locked", "address" },
	{ "hsa_amd_agents_allow_access", "access", "gpu", "1", "address" },
	{ "hsa_amd_svm_attributes_set", "alloc", "memory", "managed", "address" },
	{ "hsa_amd_svm_attributes_set", "access", "gpu", "0", "address" },
	{ "hsa_amd_ipc_memory_create", "access", "kind", "export", "address" },
	{ "hsa_amd_ipc_memory_attach", "alloc", "origin", "ipc", "address" },
	{ "hsa_amd_ipc_memory_detach", "free", "origin", "ipc", "address" },
	{ "hsa_amd_interop_map_buffer", "alloc", "origin", "interop", "address" },
	{ "hsa_amd_interop_unmap_buffer", "free", "origin", "interop", "address" },
	{ "hsa_amd_vmem_address_reserve", "alloc", "origin", "reserved", "address" },
	{ "hsa_amd_vmem_address_reserve_align", "alloc", "origin", "reserved", "address" },
	{ "hsa_amd_vmem_address_free", "free", "origin", "reserved", "address" },
	{ "hsa_amd_vmem_handle_create", "alloc", "memory", "vram", "address" },
	{ "hsa_amd_vmem_import_shareable_handle", "alloc", "origin", "imported_handle", "address" },
	{ "hsa_amd_vmem_handle_release", "free", "type", "free", "address" },
	{ "hsa_amd_vmem_map", "alloc", "origin", "mapped", "address" },
	{ "hsa_amd_vmem_set_access", "access", "gpu", "0", "address" },
	{ "hsa_amd_vmem_unmap", "free", "origin", "mapped", "address" },
};

/* Takes it out of @decoded, so that each call needs its own. */
static bool take_consequence(GPtrArray *decoded, json_object *call,
			     const struct consequence *wanted)
{
	for (u32 i = 0; i < decoded->len; i++) {
		json_object *object = decoded->pdata[i];

		if (has_text(object, "type", wanted->type) &&
		    has_text(object, wanted->key, wanted->value) &&
		    number_of(object, wanted->address) == number_of(call, "address") &&
		    (!number_of(call, "bytes") ||
		     number_of(object, "bytes") == number_of(call, "bytes")))
			return g_ptr_array_remove_index(decoded, i);
	}
	return false;
}

static void check_memory_calls(struct __test_metadata *_metadata, const char *how)
{
	GPtrArray *printed;
	u32 checked = 0;

	ASSERT_TRUE(ended_with(steps_on_gpu("--gpus 2", "%s memory", how), 0));
	found = compare_with_gpu(WHOLE_TRACE);
	EXPECT_EQ(0, found.differences);
	EXPECT_STREQ("exact", text_of(first_with(found.decoded, "bytes", "300000"), "timing"));
	EXPECT_STREQ("p2p", text_of(first_with(found.decoded, "bytes", "70001"), "direction"));
	EXPECT_STREQ("h2d", text_of(first_with(found.decoded, "bytes", "2100"), "direction"));
	EXPECT_EQ(1, count_with(found.decoded, "bytes", "2100"));

	printed = load_lines("app.out");
	for (u32 i = 0, gate = !first_with(printed, "type", "gate"); i < printed->len; i++) {
		json_object *call = printed->pdata[i];

		gate |= has_text(call, "type", "gate");
		if (number_of(call, "status") > 0)
			EXPECT_EQ(0, count_with(found.decoded, "bytes", text_of(call, "bytes")));
		for (size_t c = 0;
		     gate && !number_of(call, "status") && c < ARRAY_SIZE(consequences); c++) {
			if (strcmp(text_of(call, "name"), consequences[c].function) != 0)
				continue;
			checked++;
			EXPECT_TRUE(take_consequence(found.decoded, call, &consequences[c]))
			TH_LOG("no %s for %s", consequences[c].type, json_object_get_string(call));
		}
	}
	EXPECT_GT(checked, 30);
}

EMULATOR_TEST(every_memory_call_launched)
{
	check_memory_calls(_metadata, "launched");
}

EMULATOR_TEST(every_memory_call_late)
{
	check_memory_calls(_metadata, "attached");
}

/* Two parts from system memory and one from VRAM, as three operations and then as one. */
GUEST_TEST(batch_gives_two_channels)
{
	GPtrArray *copies;

	NEEDS_ROCM("7.2");
	ASSERT_TRUE(ended_with(steps_on_gpu("", "attached $BUILD/tests/rocm-7.2/batch"), 0));
	copies = of_type(decode_trace("out.bin"), "copy");
	/* One more comes before the gate. */
	g_ptr_array_remove_range(copies, 0, by_agent());
	ASSERT_EQ(4, copies->len);
	for (int form = 0; form < 2; form++) {
		GPtrArray *pair = g_ptr_array_new();
		json_object *host, *device;

		g_ptr_array_add(pair, copies->pdata[2 * form]);
		g_ptr_array_add(pair, copies->pdata[2 * form + 1]);
		host = first_with(pair, "channel", "system to system");
		device = first_with(pair, "channel", "GPU 0 to system");
		EXPECT_EQ(4096 + 8192, number_of(host, "bytes"));
		EXPECT_EQ(65536, number_of(device, "bytes"));
		EXPECT_EQ(number_of(host, "operation"), number_of(device, "operation"));
		EXPECT_STREQ("estimated", text_of(host, "timing"));
	}
}
