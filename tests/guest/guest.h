/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * For the tests that load BPF. Each starts in a scratch directory of its own. With BACKEND=agent, a
 * program that defines SUITS_AGENT runs outside the guest instead, and records without privileges.
 */
#ifndef GPUTRACE_TESTS_GUEST_H
#define GPUTRACE_TESTS_GUEST_H

#include "lib/guest.h"
#include "lib/harness.h"
#include "lib/traces.h"
#include "lib/truth.h"

#define DEFINE_TEST(name, needs_emulator)                            \
	static void name##_steps(struct __test_metadata *_metadata); \
	TEST_F_TIMEOUT(guest, name, 900)                             \
	{                                                            \
		if ((needs_emulator) && on_hardware())               \
			SKIP(return, "it needs the emulator's log"); \
		name##_steps(_metadata);                             \
	}                                                            \
	static void name##_steps(struct __test_metadata *_metadata)

#define GUEST_TEST(name)    DEFINE_TEST(name, false)
#define EMULATOR_TEST(name) DEFINE_TEST(name, true)

/* For one that attaches to a running process, or is about the probes themselves */
#define BPF_ONLY(name)                                                  \
	__attribute__((constructor)) static void name##_needs_bpf(void) \
	{                                                               \
		if (by_agent())                                         \
			leave_out(#name);                               \
	}

static GStrvBuilder *exclusions;

static inline void leave_out(const char *name)
{
	exclusions = exclusions ?: g_strv_builder_new();
	g_strv_builder_add_many(exclusions, "-T", name, NULL);
}

#ifndef SUITS_AGENT
#define SUITS_AGENT false
#endif

FIXTURE(guest){};

FIXTURE_SETUP(guest)
{
	enter_scratch_directory();
}

FIXTURE_TEARDOWN(guest)
{
}

#define NEEDS_ROCM(version)             \
	if (!in_cache("rocm-" version)) \
	SKIP(return, "ROCm " version " could not be downloaded")

int main(int argc, char **argv)
{
	GStrvBuilder *arguments = g_strv_builder_new();

	if (by_agent() ? !SUITS_AGENT : !may_load_bpf()) {
		fprintf(stderr, "%s loads BPF, so run it with scripts/guest\n", argv[0]);
		return KSFT_FAIL;
	}
	g_strv_builder_addv(arguments, (const char **)argv);
	if (exclusions)
		g_strv_builder_addv(arguments, (const char **)g_strv_builder_end(exclusions));
	argv = g_strv_builder_end(arguments);
	return test_harness_run(g_strv_length(argv), argv);
}

#endif
