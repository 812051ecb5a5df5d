// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Calls of the functions in api.h, sent just as the uprobes send them. */
#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include "agent/imports.h"
#include "agent/stamps.h"
#include "agent/thunk.h"

/* All their arguments and results are integers, and extra arguments do no harm. */
typedef u64 any_function(u64, u64, u64, u64, u64, u64, u64, u64, u64, u64);

struct probe {
	const char *name;
	void (*thunk)(void);
	void (*peeks)(const u64 *arg, struct sequel *sequel);
	enum loss loss;
	bool returns;
};

static any_function *next[API_COUNT];
/* Those that other libraries export, such as ROCTx */
static bool is_foreign[API_COUNT];
static _Thread_local bool in_batch;

static void queue_is_going(void)
{
}

#define CALL(function, loss, has_return)                                                           \
	THUNK(on_##function, call_probed, API_##function)                                          \
	static void function##_peeks(const u64 *arg, struct sequel *sequel);                       \
	static const struct probe function##_probe = { #function, on_##function, function##_peeks, \
						       loss, has_return };                         \
	static void function##_peeks(const u64 *arg, struct sequel *sequel)

#include "probes/calls.h"

#define PROBE_OF(function) &function##_probe,

static const struct probe *const probes[API_COUNT] = { FOR_EACH_API(PROBE_OF) };

/* A plugin brings its own ROCTx, or shares the program's. */
static any_function *find_export(const char *name, const char *importer)
{
	void *function = dlsym(RTLD_DEFAULT, name);
	void *library = function ? NULL : dlopen(importer, RTLD_LAZY | RTLD_NOLOAD);
	Dl_info info;

	if (library) {
		function = dlsym(library, name);
		dlclose(library);
	}
	/* In a program that is not position-independent, that may be the import itself. */
	if (!function || !dladdr(function, &info) ||
	    !dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE))
		return NULL;
	return function;
}

static void *choose_thunk(const char *name, const char *importer)
{
	if (strncmp(name, "roctx", 5) != 0 && strncmp(name, "hsa_", 4) != 0)
		return NULL;
	for (int api = 0; api < API_COUNT; api++) {
		any_function *function;

		if (!is_foreign[api] || strcmp(name, probes[api]->name) != 0)
			continue;
		function = find_export(name, importer);
		next[api] = next[api] ?: function;
		return function && function == next[api] ? probes[api]->thunk : NULL;
	}
	return NULL;
}

static bool send_call(enum api api, const struct call_registers *registers, const u64 *arg,
		      struct sequel *sequel)
{
	const struct probe *probe = probes[api];
	struct call_event *call;

	if (probe->loss != LOSS_STATE && !channel_has_room(UNLESS_CONGESTED)) {
		count_loss(probe->loss);
		return false;
	}
	if (api >= API_hsa_amd_memory_async_copy && api <= API_hsa_amd_memory_async_batch_copy)
		stamps_expect_copy();
	if (api_has_stack(api) && settings.flags & AGENT_MEMORY_STACKS)
		send_stack(&registers->stack);
	probe->peeks(arg, sequel);
	call = reserve(sizeof(*call), EVENT_CALL, api, LOSS_STATE);
	if (!call)
		return false;
	call->frame = registers->stack.sp;
	memcpy(call->arguments, arg, sizeof(call->arguments));
	submit(call);
	return true;
}

static void send_return(u64 frame, u64 value, const struct sequel *sequel)
{
	struct return_event *event;

	peek_sequel(sequel);
	event = reserve(sizeof(*event), EVENT_RETURN, 0, LOSS_STATE);
	if (!event)
		return;
	event->frame = frame;
	event->value = value;
	submit(event);
}

u64 call_probed(const struct call_registers *registers, enum api api);

__attribute__((used)) u64 call_probed(const struct call_registers *registers, enum api api)
{
	/* A batch is one call, even if it is made of others. */
	bool is_batch = api == API_hsa_amd_memory_async_batch_copy, nested = in_batch, sent;
	struct sequel sequel = { 0 };
	u64 arg[CALL_ARGUMENTS], value;

	memcpy(arg, registers->arguments, sizeof(registers->arguments));
	memcpy(arg + REGISTER_ARGUMENTS, pointer_to(registers->stack.sp + sizeof(u64)),
	       sizeof(arg) - sizeof(registers->arguments));
	sent = is_recording() && !(nested && api_is_for_timeline(api)) &&
	       send_call(api, registers, arg, &sequel);
	in_batch |= is_batch;
	value = next[api](arg[0], arg[1], arg[2], arg[3], arg[4], arg[5], arg[6], arg[7], arg[8],
			  arg[9]);
	in_batch = nested;
	if (sent && probes[api]->returns)
		send_return(registers->stack.sp, value, &sequel);
	return value;
}

void calls_install(void)
{
	for (int api = 0; api < API_COUNT; api++)
		if (settings.flags & AGENT_TIMELINE || !api_is_for_timeline(api))
			is_foreign[api] =
				runtime_wrap(probes[api]->name, probes[api]->thunk, &next[api],
					     "its calls will go unseen") == -ENOENT;
	/* Only now: later, HIP may hold a lock that another thread wants inside its dlopen(). */
	if (settings.flags & AGENT_TIMELINE)
		imports_divert(NULL, choose_thunk);
}
