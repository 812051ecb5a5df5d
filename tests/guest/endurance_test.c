// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Recorders that are killed, or come and go, $ROUNDS times. The guest must count instructions, so
 * that a busy host does not make a trace look late.
 */
#include "guest/guest.h"

#define ENDURANCE ". \"$TOP/tests/guest/endurance_steps.sh\"\n"
#define TAIL_MAX  (250 * MS)
/* What an attach and its detach take, by the guest's clock */
#define ROUND_S 2

static u32 rounds(void)
{
	return g_ascii_strtoull(g_getenv("ROUNDS") ?: "6", NULL, 10);
}

static u32 count_started_by(u64 time)
{
	GPtrArray *dispatches = of_type(load_lines("gpu.log"), "dispatch");
	u32 count = 0;

	for (u32 i = 0; i < dispatches->len; i++)
		count += has_text(dispatches->pdata[i], "internal", "false") &&
			 (u64)number_of(dispatches->pdata[i], "start_ns") <= time;
	return count;
}

static u32 count_recorded(void)
{
	return atoi(run("$GPUTRACE decode -f jsonl -o - out.bin | grep -c '^.\"type\":\"dispatch'")
			    .out);
}

/* One moment from each equal part of a whole recording */
static void kill_at_random(struct __test_metadata *_metadata, const char *backend)
{
	struct result result = steps_on_gpu("", ENDURANCE "record_until %s", backend);
	u32 whole_ms = atoi(result.out), checked = 0;
	GRand *random = g_rand_new_with_seed(1);

	ASSERT_TRUE(ended_with(result, 0));
	for (u32 round = 0; round < rounds(); round++) {
		u32 delay_ms = (round + g_rand_double(random)) * whole_ms / rounds(), due;
		const char *said;

		result = steps_on_gpu("", ENDURANCE "record_until %s %u", backend, delay_ms);
		ASSERT_TRUE(ended_with(result, 0));
		said = run("cat app.out").out;
		EXPECT_STREQ(*said ? "started\nstatus 0\n" : "", said);
		due = count_started_by(atoll(result.out) * MS - TAIL_MAX);
		EXPECT_GE(count_recorded(), due)
		TH_LOG("killed after %u ms of %u", delay_ms, whole_ms);
		checked += due > 0;
	}
	printf("# %u kills in %u ms, %u of them with dispatches due\n", rounds(), whole_ms,
	       checked);
	EXPECT_GT(checked, 0);
}

EMULATOR_TEST(kills_with_bpf)
{
	kill_at_random(_metadata, "bpf");
}

EMULATOR_TEST(kills_with_the_agent)
{
	kill_at_random(_metadata, "agent");
}

EMULATOR_TEST(attaches_to_a_target_that_throws_and_forks)
{
	run_limit_s += rounds() * ROUND_S;
	ASSERT_TRUE(ended_with(steps_on_gpu("--log /dev/null",
					    ENDURANCE "start restless; touch go; come_and_go %u\n"
						      "await has_no_bpf; touch stop; wait $app",
					    rounds()),
			       0));
	EXPECT_EQ(2, of_type(load_lines("app.out"), "thread")->len);
	for (u32 round = 0; round < rounds(); round += 2) {
		GPtrArray *decoded = decode_trace(g_strdup_printf("visit.%u.bin", round));

		EXPECT_GT(count_with(decoded, "kernel", "count_up(work, unsigned int*)"), 0);
		EXPECT_GT(of_type(decoded, "free")->len, 0);
	}
}
