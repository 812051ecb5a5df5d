// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "lib/sample_job.h"

#define WALL_CLOCK (1700000000 * NSEC_PER_SEC)
#define BUFFER	   0x7f1000000000

static void add_definitions(struct trace_writer *writer, int rank, u64 start, u64 clock_error_ns)
{
	g_autofree char *host = g_strconcat(sample_host(rank), ".cluster.example.org", NULL);
	g_autofree char *number = g_strdup_printf("%d", rank);

	ADD(writer, SESSION, start,
	    .session = { WALL_CLOCK, MS, host, .boot_id = host, .clock_error_ns = clock_error_ns });
	ADD(writer, GPU, start, .gpu = { .gpu = GPU_A, .kfd_node = 2 });
	ADD(writer, PROCESS, start,
	    .process = { 1, sample_pid(rank), .name = "solver", .rank = number,
			 .ranks = G_STRINGIFY(SAMPLE_RANKS) });
	ADD(writer, THREAD, start, .thread = { 1, sample_pid(rank), "solver" });
	ADD(writer, QUEUE, start, .queue = { 1, 1, GPU_A, 16384 });
	ADD(writer, KERNEL, start, .kernel = { 1, .name = "stencil(View, double)" });
	ADD(writer, KERNEL, start, .kernel = { 2, .name = "halo_exchange<6>(View, char*)" });
	ADD(writer, ALLOC, start + MS,
	    .buffer = { 1,
			sample_pid(rank),
			BUFFER_ALLOCATED,
			{ MEMORY_VRAM, GPU_A },
			BUFFER,
			64 * MiB });
}

static void add_driver(struct trace_writer *writer, u64 time, u32 action)
{
	ADD(writer, DRIVER, time,
	    .driver = { action, 1, GPU_A, .to = GPU_A, .context = 1, .sequence = 1,
			.address = BUFFER, .bytes = 2 * MiB, .name = "sdma0" });
}

static void add_troubles(struct trace_writer *writer, int rank, u64 time)
{
	if (rank % SAMPLE_RANKS_PER_HOST == 0) {
		add_driver(writer, time, DRIVER_JOB_QUEUED);
		add_driver(writer, time + MS, DRIVER_JOB_RUNNING);
		add_driver(writer, time + 4 * MS, DRIVER_JOB_DONE);
	} else if (rank == 3) {
		ADD(writer, LOST, time, .lost = { 12, "ring" });
	} else if (rank == SAMPLE_FAULTING_RANK) {
		ADD(writer, FAULT, time,
		    .fault = { 1, GPU_A, FAULT_NOT_PRESENT, .address = SAMPLE_FAULT_ADDRESS });
	} else if (rank == 11) {
		add_driver(writer, time, DRIVER_MIGRATION_STARTED);
		add_driver(writer, time + MS, DRIVER_MIGRATION_ENDED);
		ADD(writer, ALARM, time + 2 * MS,
		    .alarm = { ALARM_RESET_STARTED, .gpu = GPU_A, .seen_ns = time + 2 * MS });
	}
}

static void write_rank(const char *path, int rank, u64 clock_error_ns)
{
	struct trace_writer *writer = create_trace(path);
	/* The second host was booted later. */
	u64 time = rank < SAMPLE_RANKS_PER_HOST ? T0 : T0 / 5;

	add_definitions(writer, rank, time, clock_error_ns);
	for (int i = 0; i < sample_kernels(rank); i++) {
		time += 2 * MS;
		ADD(writer, PACKET, time,
		    .packet = { 1,
				sample_pid(rank),
				PACKET_DISPATCH,
				PACKET_RUNG | PACKET_ORDERED,
				i,
				i + 1,
				1 + (i % 4 == 0),
				{ 4096, 1, 1 },
				{ 256, 1, 1 } });
		ADD(writer, COMPLETION, time + 3 * MS / 2, .completion = { i + 1, 100 * US });
	}
	add_troubles(writer, rank, time + 2 * MS);
	finish_trace(writer, time + 10 * MS);
}

void write_sample_job(const char *directory, u64 clock_error_ns)
{
	if (g_mkdir_with_parents(directory, 0777))
		g_error("cannot create %s", directory);
	for (int rank = 0; rank < SAMPLE_RANKS; rank++) {
		g_autofree char *path = g_strdup_printf("%s/out.%d.bin", directory, rank);

		write_rank(path, rank, clock_error_ns);
	}
}
