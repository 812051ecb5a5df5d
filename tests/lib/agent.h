/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* For the tests of the agent, which need no guest. Each starts in a scratch directory of its own.
 */
#ifndef GPUTRACE_TESTS_LIB_AGENT_H
#define GPUTRACE_TESTS_LIB_AGENT_H

#include "lib/guest.h"
#include "lib/harness.h"
#include "lib/traces.h"
#include "lib/truth.h"

FIXTURE(agent){};

FIXTURE_SETUP(agent)
{
	g_setenv("BACKEND", "agent", true);
	enter_scratch_directory();
}

FIXTURE_TEARDOWN(agent)
{
}

#define AGENT_TEST(name)                                                  \
	static void name##_steps(struct __test_metadata *_metadata);      \
	TEST_F_TIMEOUT(agent, name, 400)                                  \
	{                                                                 \
		if (!g_getenv("ROCM") && !in_cache("rocm-7.2"))           \
			SKIP(return, "ROCm 7.2 could not be downloaded"); \
		name##_steps(_metadata);                                  \
	}                                                                 \
	static void name##_steps(struct __test_metadata *_metadata)

#endif
