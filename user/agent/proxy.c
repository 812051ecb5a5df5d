// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Stand-ins for shared completion signals, and the copies that may need one. */
#include <stdlib.h>

#include "agent/stamps.h"

#define CONDITION_LESS 2

struct proxy {
	u64 signal;
	u64 original;
};

typedef bool signal_handler(s64 value, void *context);

static u32 (*signal_create)(s64 value, u32 consumers, void *agents, u64 *signal);
static u32 (*signal_destroy)(u64 signal);
static void (*signal_subtract)(u64 signal, s64 value);
static u32 (*add_handler)(u64 signal, u32 condition, s64 value, signal_handler *handler,
			  void *context);
static u32 (*profile_copies)(bool enable);

static u32 (*next_copy)(u64 dst, u64 dst_agent, u64 src, u64 src_agent, u64 bytes, u32 count,
			u64 dependencies, u64 signal);
static u32 (*next_copy_on_engine)(u64 dst, u64 dst_agent, u64 src, u64 src_agent, u64 bytes,
				  u32 count, u64 dependencies, u64 signal, u32 engine, bool force);
static u32 (*next_copy_rect)(u64 dst, u64 dst_offset, u64 src, u64 src_offset, u64 range, u64 agent,
			     u32 direction, u32 count, u64 dependencies, u64 signal);

static atomic_bool copies_are_profiled, application_profiles_copies;

/* On the runtime's own thread */
static bool proxy_finished(s64 value, void *context)
{
	struct proxy *proxy = context;
	const struct hsa_signal *stamped = pointer_to(proxy->signal);
	struct hsa_signal *original = pointer_to(proxy->original);

	if (is_recording())
		peek_signal(proxy->signal, SIGNAL_OBSERVED);
	/* A negative value withdraws it. */
	if (!value) {
		original->start_ticks = stamped->start_ticks;
		original->end_ticks = stamped->end_ticks;
		signal_subtract(proxy->original, 1);
	}
	signal_destroy(proxy->signal);
	free(proxy);
	return false;
}

u64 proxy_if_shared(u64 original)
{
	const volatile struct hsa_signal *state = pointer_to(original);
	struct proxy *proxy;
	u64 signal;

	if (!original || state->kind != SIGNAL_KIND_USER || state->value == 1 || !signal_create ||
	    !signal_destroy || !signal_subtract || !add_handler ||
	    signal_create(1, 0, NULL, &signal))
		return original;
	proxy = malloc(sizeof(*proxy));
	if (proxy) {
		*proxy = (struct proxy){ signal, original };
		if (!add_handler(signal, CONDITION_LESS, 1, proxy_finished, proxy))
			return signal;
	}
	free(proxy);
	signal_destroy(signal);
	return original;
}

/* The runtime can tell a copy's time only from the signal that it was given. */
static u64 begin_copy(u64 signal, u64 bytes)
{
	if (!is_recording() || !bytes)
		return signal;
	if (!copies_are_profiled) {
		if (!profile_copies || profile_copies(true))
			report_gap("GPU times", "cannot profile copies, so they get estimates");
		copies_are_profiled = true;
	}
	return application_profiles_copies ? signal : proxy_if_shared(signal);
}

static u32 end_copy(u32 status, u64 used, u64 signal)
{
	if (status && used != signal)
		signal_subtract(used, 2);
	return status;
}

static u32 copy(u64 dst, u64 dst_agent, u64 src, u64 src_agent, u64 bytes, u32 count,
		u64 dependencies, u64 signal)
{
	u64 used = begin_copy(signal, bytes);

	return end_copy(next_copy(dst, dst_agent, src, src_agent, bytes, count, dependencies, used),
			used, signal);
}

static u32 copy_on_engine(u64 dst, u64 dst_agent, u64 src, u64 src_agent, u64 bytes, u32 count,
			  u64 dependencies, u64 signal, u32 engine, bool force)
{
	u64 used = begin_copy(signal, bytes);

	return end_copy(next_copy_on_engine(dst, dst_agent, src, src_agent, bytes, count,
					    dependencies, used, engine, force),
			used, signal);
}

static u32 copy_rect(u64 dst, u64 dst_offset, u64 src, u64 src_offset, u64 range, u64 agent,
		     u32 direction, u32 count, u64 dependencies, u64 signal)
{
	const u32 *size = pointer_to(range);
	u64 used = begin_copy(signal, size && size[0] && size[1] && size[2]);

	return end_copy(next_copy_rect(dst, dst_offset, src, src_offset, range, agent, direction,
				       count, dependencies, used),
			used, signal);
}

static u32 keep_profiling(bool enable)
{
	application_profiles_copies = enable;
	return profile_copies(enable || copies_are_profiled);
}

void proxies_prepare(void)
{
	signal_create = runtime_function("hsa_signal_create");
	signal_destroy = runtime_function("hsa_signal_destroy");
	signal_subtract = runtime_function("hsa_signal_subtract_screlease");
	add_handler = runtime_function("hsa_amd_signal_async_handler");
}

void proxies_install(void)
{
	static const char loss[] = "copies may get estimated times";

	copies_are_profiled = application_profiles_copies = false;
	runtime_wrap("hsa_amd_profiling_async_copy_enable", keep_profiling, &profile_copies, loss);
	runtime_wrap("hsa_amd_memory_async_copy", copy, &next_copy, loss);
	runtime_wrap("hsa_amd_memory_async_copy_on_engine", copy_on_engine, &next_copy_on_engine,
		     loss);
	runtime_wrap("hsa_amd_memory_async_copy_rect", copy_rect, &next_copy_rect, loss);
}
