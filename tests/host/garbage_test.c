// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A target full of garbage, recorded by root through the agent. */
#include "lib/garbage.h"
#include "lib/harness.h"
#include "lib/run.h"

FIXTURE(garbage){};

FIXTURE_SETUP(garbage)
{
	enter_scratch_directory();
}

FIXTURE_TEARDOWN(garbage)
{
}

TEST_F_TIMEOUT(garbage, harms_only_its_own_trace, 400)
{
	if (geteuid())
		SKIP(return, "it needs root");
	if (!g_getenv("ROCM") && !in_cache("rocm-7.2"))
		SKIP(return, "ROCm 7.2 could not be downloaded");
	EXPECT_TRUE(survives_garbage("agent"));
}

TEST_HARNESS_MAIN
