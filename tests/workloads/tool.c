// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Another tool for HSA_TOOLS_LIB. Like AMD's profilers, it makes every queue an intercept queue. */
#include <hsa/hsa_ext_amd.h>
#include <stdatomic.h>
#include <stdio.h>

#include "types.h"

/* ROCr's header for its tables is C++. */
#define QUEUE_CREATE_SLOT     9
#define INTERCEPT_CREATE_SLOT (HSA_AMD_INTERFACE_VERSION_MINOR >= 6 ? 39 : 37)

struct api_table {
	u32 version[4];
	void **core;
	void **extensions;
};

typedef void packet_writer(const void *packets, u64 count);

static typeof(hsa_queue_create) *intercept_create;
static hsa_status_t (*intercept_register)(hsa_queue_t *queue, void *handler, void *data);
static atomic_long dispatches;

static void pass_on(const hsa_kernel_dispatch_packet_t *packets, u64 count, u64 index, void *data,
		    packet_writer *write)
{
	for (u64 i = 0; i < count; i++)
		dispatches += (u8)packets[i].header == HSA_PACKET_TYPE_KERNEL_DISPATCH;
	write(packets, count);
}

static hsa_status_t create_queue(hsa_agent_t agent, u32 size, hsa_queue_type32_t type,
				 void (*callback)(hsa_status_t, hsa_queue_t *, void *), void *data,
				 u32 private_bytes, u32 group_bytes, hsa_queue_t **queue)
{
	return intercept_create(agent, size, type, callback, data, private_bytes, group_bytes, queue) ?:
		       intercept_register(*queue, pass_on, NULL);
}

bool OnLoad(struct api_table *table, u64 version, u64 failures, const char *const *names);

bool OnLoad(struct api_table *table, u64 version, u64 failures, const char *const *names)
{
	intercept_create = table->extensions[INTERCEPT_CREATE_SLOT];
	intercept_register = table->extensions[INTERCEPT_CREATE_SLOT + 1];
	table->core[QUEUE_CREATE_SLOT] = create_queue;
	return true;
}

__attribute__((destructor)) static void tell(void)
{
	fprintf(stderr, "the other tool saw %ld dispatches\n", (long)dispatches);
}
