// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The time that the agent adds to a stream of kernels, and to a buffer, on the emulated GPU. */
#include <stdio.h>

#include "lib/figures.h"
#include "lib/run.h"

#define ROUNDS 9
#define AGENT  "gputrace record --backend agent "

static json_object *time_under(const char *recorder, const char *options)
{
	struct result result =
		run("$GPUEMU -- env PATH=\"$BUILD:$PATH\" %s $BUILD/tests/rocm-7.2/stream_time %s",
		    recorder, options);

	if (!ended_with(result, 0))
		g_error("the workload failed");
	return first_with(parse_lines(result.out), "type", "time");
}

/* An agent that dropped its events would look fast. */
static void require_in_trace(const char *pattern, s64 least)
{
	const char *count = run("$GPUTRACE decode -f jsonl -o out.jsonl out.bin &&\n"
				"! grep -q '\"type\":\"lost\"' out.jsonl && grep -c '%s' out.jsonl",
				pattern)
				    .out;

	if (g_ascii_strtoll(count, NULL, 10) < least)
		g_error("the trace has losses, or fewer than %lld of %s", least, pattern);
}

static double microseconds(json_object *times, const char *key)
{
	return (double)number_of(times, key) / NSEC_PER_USEC;
}

int main(void)
{
	double kernel[ROUNDS], timed[ROUNDS], timeline[ROUNDS], stamped[ROUNDS], to_stamped[ROUNDS];
	double buffer[ROUNDS], added[ROUNDS], added_bare[ROUNDS];

	enter_scratch_directory();
	for (int i = 0; i < ROUNDS; i++) {
		json_object *times = time_under("", "");

		kernel[i] = microseconds(times, "ns_per_kernel");
		buffer[i] = microseconds(times, "ns_per_buffer");

		times = time_under(AGENT "--gpu-time --", "");
		require_in_trace("\"timing\":\"exact\"", number_of(times, "launches"));
		timed[i] = microseconds(times, "ns_per_kernel") / kernel[i];

		/* The emulator takes system calls to stamp a signal, whoever asked for that. */
		stamped[i] = microseconds(time_under("", "--events"), "ns_per_kernel") / kernel[i];
		to_stamped[i] = timed[i] / stamped[i];

		times = time_under(AGENT "--level faults --", "");
		require_in_trace("\"type\":\"free\"", number_of(times, "buffers"));
		added[i] = microseconds(times, "ns_per_buffer") - buffer[i];

		times = time_under(AGENT "--stacks none --", "");
		require_in_trace("\"type\":\"dispatch\"", number_of(times, "launches"));
		timeline[i] = microseconds(times, "ns_per_kernel") / kernel[i];
		added_bare[i] = microseconds(times, "ns_per_buffer") - buffer[i];
	}
	printf("\nA stream of 20 us kernels; median and range of %d rounds\n", ROUNDS);
	print_figure("Untraced, microseconds for each", kernel, ROUNDS, 1, "");
	print_figure("The agent's timeline over untraced", timeline, ROUNDS, 3, "");
	print_figure("With --gpu-time, likewise", timed, ROUNDS, 3, "target 1.05");
	print_figure("With HIP events instead, likewise", stamped, ROUNDS, 3, "");
	print_figure("--gpu-time over HIP events", to_stamped, ROUNDS, 3, "");
	printf("\nMicroseconds for a hipMalloc and its hipFree\n");
	print_figure("Untraced", buffer, ROUNDS, 1, "");
	print_figure("Added by the agent, with stacks", added, ROUNDS, 1, "target 10");
	print_figure("Added without stacks", added_bare, ROUNDS, 1, "");
	return 0;
}
