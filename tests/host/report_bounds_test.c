// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The bounds of 'gputrace report' against the truth, and its memory against its limit. */
#include <sys/resource.h>

#include "lib/harness.h"
#include "lib/report.h"
#include "lib/simulation.h"
#include "report/occupancy.h"

/* clang-format off */
FIXTURE(bounds) {};
FIXTURE_TEARDOWN(bounds) {}
/* clang-format on */

FIXTURE_SETUP(bounds)
{
	enter_scratch_directory();
}

struct truth {
	u64 kernels[SIMULATED_KERNELS + 1];
	u64 all, busy;
};

/* Packets start in order. */
static struct truth truth_within(GArray *packets, u64 from, u64 to)
{
	struct truth truth = { 0 };
	u64 busy_until = 0;

	for (u32 i = 0; i < packets->len; i++) {
		const struct simulated_packet *packet =
			&g_array_index(packets, struct simulated_packet, i);
		u64 start = CLAMP(packet->start, from, to), end = CLAMP(packet->end, from, to);

		if (!packet->kernel)
			continue;
		truth.kernels[packet->kernel] += end - start;
		truth.all += end - start;
		truth.busy += end - CLAMP(busy_until, start, end);
		busy_until = MAX(busy_until, end);
	}
	return truth;
}

static bool holds(json_object *all, struct truth truth)
{
	bool good = is_bounded(at(all, "/gpus/0/busy_ns"), truth.busy) &&
		    is_bounded(at(all, "/gpus/0/idle_ns"),
			       number_at(all, "/gpus/0/recorded_ns") - truth.busy) &&
		    is_bounded(at(all, "/processes/0/kernel_ns"), truth.all);

	for (size_t i = 0; i < rows_at(all, "/kernels"); i++) {
		json_object *row = json_object_array_get_idx(at(all, "/kernels"), i);
		int kernel = text_of(row, "kernel")[strlen("kernel_")] - '0';

		good &= is_bounded(at(row, "/time_ns"), truth.kernels[kernel]);
	}
	return good;
}

TEST_F_TIMEOUT(bounds, contain_the_true_totals, 120)
{
	for (u32 seed = 0; seed < 18; seed++) {
		const struct simulation simulation = {
			.seed = seed,
			.mode = seed % 3,
			.batches = 20,
			.longest = seed % 2 ? 200 * US : 4 * MS,
			.stamped = seed / 3 % 3 * 50,
			.unordered = seed < 9 ? 0 : 30,
			.rung_late = seed < 9 ? 0 : 10,
		};
		GArray *packets = simulate(&simulation, "out.bin");
		struct truth truth = truth_within(packets, 0, G_MAXUINT64);
		json_object *all = report("");

		EXPECT_EQ(SIMULATED_KERNELS, rows_at(all, "/kernels"));
		EXPECT_TRUE(holds(all, truth));
		EXPECT_TRUE(holds(report("--from 20ms --to 45ms"),
				  truth_within(packets, T0 + 20 * MS, T0 + 45 * MS)));
		EXPECT_EQ(simulation.stamped == 100,
			  number_at(all, "/processes/0/kernel_ns/exact"));
		/* A sum of each packet's own bounds would be twenty times the truth. */
		if (!simulation.unordered)
			EXPECT_LT(number_at(all, "/processes/0/kernel_ns/max"), 2 * (s64)truth.all);
	}
}

/* Several passes over the same time, as the traces of one host make. A byte stands for 1 ns. */
static struct figure occupy(u32 passes, u32 periods, u64 *truth)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(passes);
	g_autofree u8 *covered = g_malloc0(periods * 40ULL);
	struct coverage_pool pool = { 0 };
	struct occupancy occupancy = { 0 };

	*truth = 0;
	for (u32 i = 0; i < passes * periods; i++) {
		u64 start = i % periods * 40 + g_rand_int_range(random, 0, 30);
		struct period period = { start, start + g_rand_int_range(random, 1, 10) };
		struct extent extent = extent_of_edges(period, true, period);

		occupancy_add(&occupancy, &pool, &extent);
		for (u64 time = period.start; time < period.end; time++)
			*truth += !covered[time]++;
	}
	return occupancy_take(&occupancy);
}

TEST_F_TIMEOUT(bounds, a_union_that_outgrows_its_memory, 120)
{
	u64 truth;
	struct figure figure = occupy(4, 10000, &truth);

	EXPECT_TRUE(!figure.estimated && figure.low == truth && figure.high == truth);
	figure = occupy(1, 500000, &truth);
	EXPECT_TRUE(!figure.estimated && figure.low == truth && figure.high == truth);
	figure = occupy(3, 200000, &truth);
	EXPECT_TRUE(figure.estimated && figure.low <= truth && truth <= figure.high);
	EXPECT_LT(llabs((s64)figure.value - (s64)truth), (s64)truth / 20);
}

/* Each queue is busy for 20 of every 100 us, and overlaps the next for 5 of them. */
TEST_F_TIMEOUT(bounds, a_long_run_of_several_queues_keeps_its_precision, 120)
{
	struct trace_writer *writer = start_trace("out.bin");
	const u64 rounds = 100000, truth = rounds * 50 * US;
	json_object *busy;

	for (u32 queue = 2; queue <= 3; queue++)
		ADD(writer, QUEUE, T0, .queue = { queue, 1, GPU_A });
	for (u64 time = T0; time <= T0 + 11 * NSEC_PER_SEC; time += 250 * MS)
		ADD(writer, CLOCK, time, .clock = { GPU_A, time });
	for (u64 i = 0; i < 3 * rounds; i++) {
		u64 start = T0 + MS + (i / 3 * 100 + i % 3 * 15) * US;

		ADD(writer, PACKET, start - 10 * US,
		    .packet = { 1 + i % 3, TEST_TID, PACKET_DISPATCH, PACKET_RUNG, i / 3, i + 1,
				1 });
		ADD(writer, COMPLETION, start + 30 * US,
		    .completion = { i + 1, 0, GPU_A, start, start + 20 * US });
		if (i % 20000 == 0)
			trace_writer_sync(writer);
	}
	finish_trace(writer, T0 + 11 * NSEC_PER_SEC);
	busy = at(report(""), "/gpus/0/busy_ns");
	EXPECT_TRUE(is_bounded(busy, truth));
	EXPECT_LT(llabs(number_at(busy, "/value") - (s64)truth), (s64)MS);
}

/* Something new for every table */
static void add_novelties(struct trace_writer *writer, u32 id, const char *filler)
{
	g_autofree char *name = g_strdup_printf("%u%s", id, filler);
	u32 process = id < 9000 ? 2 + id : 1;
	u64 time = T0 + id * 10 * US;

	if (process > 1)
		ADD(writer, PROCESS, time, .process = { process, 10000 + id });
	ADD(writer, KERNEL, time, .kernel = { 100 + id, .name = name });
	ADD(writer, STACK, time, .stack = { id, 0, "hipMalloc", { name, strlen(name) } });
	for (u64 i = 0; i < 4; i++)
		ADD(writer, ALLOC, time,
		    .buffer = { process,
				0,
				BUFFER_ALLOCATED,
				{ MEMORY_VRAM, GPU_A },
				(id * 4ULL + i) << 12,
				4096,
				0,
				id % 15000 });
	for (u64 i = 0, index = id * 8ULL; i < 8; i++, index++) {
		add_packet(writer, time + i * US, index, 100 + id, PACKET_RUNG, index);
		ADD(writer, COMPLETION, time + i * US + 500, .completion = { index });
	}
	ADD(writer, WAIT, time, .wait = { process, id, true });
	DRIVER(writer, EVICTED, time - T0, process, GPU_A);
	DRIVER(writer, RESTORED, time - T0 + 1, process, GPU_A);
	DRIVER(writer, MIGRATION_ENDED, time - T0, process, GPU_A, .address = 2 * MiB * id);
}

TEST_F_TIMEOUT(bounds, full_tables_fit_in_128_mib, 300)
{
	struct trace_writer *writer = start_trace("out.bin");
	char *filler = g_strnfill(250, 'x');
	struct rusage usage;

	for (u32 id = 1; id <= 50000; id++) {
		add_novelties(writer, id, filler);
		if (id % 2000 == 0)
			trace_writer_sync(writer);
	}
	finish_trace(writer, T0 + NSEC_PER_SEC);
	EXPECT_STREQ(
		"400000\n",
		run("$GPUTRACE report --json | grep -o '^ {\"kernel\":[^,]*,\"count\":[0-9]*' | "
		    "awk -F: '{ sum += $NF } END { print sum }'")
			.out);
	getrusage(RUSAGE_CHILDREN, &usage);
	printf("# %ld MiB\n", usage.ru_maxrss / 1024);
	EXPECT_MEMORY_LE(usage.ru_maxrss * KiB, 128 * MiB);
}

TEST_HARNESS_MAIN
