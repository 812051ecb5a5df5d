// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The instructions that tracing adds to hipLaunchKernel. In a guest that counts one instruction as
 * one nanosecond, a thread's CPU time is its instructions, user and kernel.
 */
#include <stdio.h>
#include <unistd.h>

#include "capture/uprobe_multi.h"
#include "lib/figures.h"
#include "lib/guest.h"
#include "lib/traces.h"

#define ROUNDS	 5
#define LAUNCHES 2000

#define BPFTRACE                                                                                \
	"start launch_cost\n"                                                                   \
	"bpftrace -e \"uprobe:$(library_of $(which launch_cost) libhsa-runtime64):"             \
	"hsa_signal_store_screlease { @calls = count(); } interval:ms:50 { print(@calls); }\" " \
	">counts &\n"                                                                           \
	"await grep -qs . counts; sleep 2; touch go; wait $app; sleep 0.2\n"                    \
	"grep -qE '^@calls: [0-9]{4}' counts"

#define SERIALISED                                                                 \
	"AMD_SERIALIZE_KERNEL=3 AMD_SERIALIZE_COPY=3 AMD_LOG_LEVEL=3 launch_cost " \
	"--launches 200 --warm-up 50 >app.out 2>/dev/null"

/* Its cgroup counts its helpers too. The target is at rest, so the probes see its first event. */
#define ATTACH                                                                                   \
	"start launch_cost; own=/sys/fs/cgroup/recorder$$; mkdir $own\n"                         \
	"(echo 0 >$own/cgroup.procs; exec gputrace record -p $app) 2>record.err & recorder=$!\n" \
	"await is_recording; awk '/^usage_usec/ { print $2 }' $own/cpu.stat >attach_us; finish"

#define AGENT(level) "gputrace record --backend agent --level " level " -- launch_cost >app.out"

static double last_figure(const char *name)
{
	return number_of(first_with(load_lines("app.out"), "type", "cost"), name);
}

static double cost_of(const char *commands)
{
	struct result result = steps_on_gpu("", "rm -f app.out ready go counts\n%s", commands);

	if (!ended_with(result, 0))
		g_error("the workload failed");
	return last_figure("ns_per_launch");
}

static double cost_of_timeline(const char *commands)
{
	double cost = cost_of(commands);

	if (of_type(decode_trace("out.bin"), "dispatch")->len < LAUNCHES)
		g_error("the trace lacks dispatches");
	return cost;
}

/* At the site and with the kind of link that gputrace has just used. */
static double cost_with_empty_uprobe(void)
{
	int program = uprobe_multi_load_empty();
	char *path, *found = run("sed -n 's/.*debug: \\(.*\\): probing the body of "
				 "hsa_signal_store_screlease at \\(.*\\)/\\2 \\1/p' record.err")
				     .out;
	u64 site = g_ascii_strtoull(found, &path, 0);
	int link = uprobe_multi_attach(program, g_strstrip(path), site, 0, false);
	double cost;

	if (link < 0)
		g_error("cannot attach at '%s': %s", found, g_strerror(-link));
	cost = cost_of("launch_cost >app.out");
	close(link);
	close(program);
	return cost;
}

int main(int argc, char **argv)
{
	double untraced[ROUNDS], traced[ROUNDS], empty[ROUNDS], counted[ROUNDS];
	double to_empty[ROUNDS], to_counted[ROUNDS], attach[ROUNDS];
	double faults[ROUNDS], serialised[ROUNDS], buffer[ROUNDS], buffer_added[ROUNDS];
	double agent_faults[ROUNDS], agent[ROUNDS], agent_to_empty[ROUNDS], agent_buffer[ROUNDS];

	if (!may_load_bpf()) {
		fprintf(stderr, "%s loads BPF, so run it with scripts/guest --count\n", argv[0]);
		return 1;
	}
	enter_scratch_directory();
	for (int i = 0; i < ROUNDS; i++) {
		untraced[i] = cost_of("launch_cost >app.out");
		buffer[i] = last_figure("ns_per_buffer");
		faults[i] = cost_of("start launch_cost; attach --level faults -p $app; finish") /
			    untraced[i];
		buffer_added[i] = last_figure("ns_per_buffer") - buffer[i];
		serialised[i] = cost_of(SERIALISED) / untraced[i];
		traced[i] = cost_of_timeline("start launch_cost; attach -v -p $app; finish") -
			    untraced[i];
		empty[i] = cost_with_empty_uprobe() - untraced[i];
		cost_of_timeline(ATTACH);
		attach[i] = g_ascii_strtod(run("cat attach_us").out, NULL) / 1000;
		counted[i] = cost_of(BPFTRACE) - untraced[i];
		to_empty[i] = traced[i] / empty[i];
		to_counted[i] = traced[i] / counted[i];
		agent_faults[i] = cost_of(AGENT("faults")) / untraced[i];
		agent_buffer[i] = last_figure("ns_per_buffer") - buffer[i];
		agent[i] = cost_of_timeline(AGENT("timeline")) - untraced[i];
		agent_to_empty[i] = agent[i] / empty[i];
	}
	printf("\nInstructions for each hipLaunchKernel on Linux %s; median and range of %d rounds\n",
	       g_strchomp(run("uname -r").out), ROUNDS);
	print_figure("Untraced", untraced, ROUNDS, 0, "");
	print_figure("Added by gputrace", traced, ROUNDS, 0, "");
	print_figure("Added by an empty uprobe", empty, ROUNDS, 0, "the floor");
	print_figure("Added by bpftrace, counting", counted, ROUNDS, 0, "");
	print_figure("gputrace over the empty uprobe", to_empty, ROUNDS, 2, "target 1.5");
	print_figure("gputrace over bpftrace", to_counted, ROUNDS, 2, "target below 1");
	print_figure("The faults level over untraced", faults, ROUNDS, 3, "target 1.02");
	print_figure("Serialised and logged, likewise", serialised, ROUNDS, 1, "");
	print_figure("Added by the agent", agent, ROUNDS, 0, "");
	print_figure("The agent over the empty uprobe", agent_to_empty, ROUNDS, 2, "target 0.25");
	print_figure("Its faults level over untraced", agent_faults, ROUNDS, 3, "target 1.02");
	printf("\nInstructions for a hipMalloc and its hipFree\n");
	print_figure("Untraced", buffer, ROUNDS, 0, "");
	print_figure("Added by gputrace, with stacks", buffer_added, ROUNDS, 0, "target 30,000");
	print_figure("Added by the agent, with stacks", agent_buffer, ROUNDS, 0, "");
	printf("\nMillion instructions\n");
	print_figure("Attaching to a running process", attach, ROUNDS, 0, "target 500");
	return 0;
}
