// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Hears of faults and queue errors before the application does, and changes nothing that follows.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent/parts.h"
#include "trace/record.h"
#include "util/clock.h"

#define SYSTEM_EVENT_FAULT    0
#define AGENT_INFO_DRIVER_UID 0xa112

enum fault_reason {
	REASON_NOT_PRESENT = 1 << 0,
	REASON_READ_ONLY = 1 << 1,
	REASON_NO_EXECUTE = 1 << 2,
	REASON_DRAM_ECC = 1 << 4,
	REASON_IMPRECISE = 1 << 5,
	REASON_SRAM_ECC = 1 << 6,
};

#define REASON_HANG (1U << 31)

/* hsa_amd_event_t */
struct system_event {
	u32 type;
	u64 agent;
	u64 address;
	u32 reasons;
};

typedef u32 event_handler(const struct system_event *event, void *data);

static u32 (*agent_get_info)(u64 agent, u32 attribute, void *value);
static u32 (*status_string)(u32 status, const char **text);

static u32 error_type(u32 reasons)
{
	if (reasons & REASON_SRAM_ECC)
		return FAULT_ERROR_SRAM_ECC;
	if (reasons & REASON_DRAM_ECC)
		return FAULT_ERROR_POISON;
	return reasons & REASON_HANG ? FAULT_ERROR_HANG : 0;
}

static void send_fault(const struct system_event *event)
{
	struct kfd_event_data data = { .not_present = !!(event->reasons & REASON_NOT_PRESENT),
				       .read_only = !!(event->reasons & REASON_READ_ONLY),
				       .no_execute = !!(event->reasons & REASON_NO_EXECUTE),
				       .imprecise = !!(event->reasons & REASON_IMPRECISE),
				       .address = event->address,
				       .error_type = error_type(event->reasons) };
	struct fault_event *fault;
	u64 time = now_ns();

	/* Older runtimes do not say. */
	if (!agent_get_info || agent_get_info(event->agent, AGENT_INFO_DRIVER_UID, &data.gpu))
		data.gpu = EVERY_GPU;
	glimpse_rings(data.gpu);
	peek_agent(event->agent);
	fault = reserve_at(time, sizeof(*fault), EVENT_FAULT, 0, LOSS_STATE);
	if (!fault)
		return;
	fault->data = data;
	fault->agent = event->agent;
	submit(fault);
}

/* The runtime aborts unless some handler returns success, so this one never does. */
static u32 system_event_happened(const struct system_event *event, void *unused)
{
	if (event->type == SYSTEM_EVENT_FAULT && is_recording()) {
		send_fault(event);
		/* It wants to see the mappings before they go. */
		channel_await_recorder();
	}
	return STATUS_ERROR;
}

/* The runtime's handler for a queue that has none, which it does not export */
static void fail_as_the_runtime_would(u32 status, struct hsa_queue *source)
{
	const char *wanted = getenv("HSA_ENABLE_QUEUE_FAULT_MESSAGE"), *text = "UNKNOWN ERROR";

	if (wanted && !strcmp(wanted, "0"))
		return;
	if (status_string)
		status_string(status, &text);
	fprintf(stderr, "Queue at %p inactivated due to async error:\n\t%s\n", (void *)source,
		text);
	abort();
}

static void send_queue_error(u32 status, u64 ring)
{
	struct queue_error_event *error;

	glimpse_rings(EVERY_GPU);
	error = reserve(sizeof(*error), EVENT_QUEUE_ERROR, status, LOSS_STATE);
	if (!error)
		return;
	error->ring = ring;
	submit(error);
}

void queue_failed(u32 status, struct hsa_queue *source, void *context)
{
	struct error_handler handler = *(struct error_handler *)context;

	/* The VM fault itself comes separately, with its address. */
	if (status != STATUS_MEMORY_FAULT && is_recording()) {
		send_queue_error(status, handler.ring);
		channel_await_recorder();
	}
	if (handler.callback)
		handler.callback(status, source, handler.data);
	else
		fail_as_the_runtime_would(status, source);
}

void failures_install(void)
{
	u32 (*listen)(event_handler * handler, void *data) =
		runtime_function("hsa_amd_register_system_event_handler");

	agent_get_info = runtime_function("hsa_agent_get_info");
	status_string = runtime_function("hsa_status_string");
	if (!listen || listen(system_event_happened, NULL))
		report_gap("faults", "the runtime refuses a handler, so they will go unseen");
}
