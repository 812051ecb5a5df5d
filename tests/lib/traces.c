// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <fcntl.h>
#include <stdio.h>

#include "lib/traces.h"

#define ORDERED (PACKET_RUNG | PACKET_ORDERED)

struct trace_writer *create_trace(const char *path)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
	struct trace_writer *writer = NULL;

	if (fd < 0 || trace_writer_open(fd, &writer))
		g_error("cannot create %s", path);
	return writer;
}

struct trace_writer *start_trace(const char *path)
{
	return define_basics(create_trace(path));
}

struct trace_writer *define_basics(struct trace_writer *writer)
{
	ADD(writer, SESSION, T0, .session = { .sample_period_ns = MS, .host = "node1" });
	ADD(writer, GPU, T0, .gpu = { .gpu = GPU_A, .index = 0, .kfd_node = 2 });
	ADD(writer, GPU, T0, .gpu = { .gpu = GPU_B, .index = 1, .kfd_node = 3 });
	ADD(writer, PROCESS, T0,
	    .process = { .process = 1, .pid = TEST_PID, .start_ns = T0 / 2, .name = "solver" });
	ADD(writer, THREAD, T0, .thread = { 1, TEST_TID, "worker" });
	ADD(writer, QUEUE, T0, .queue = { .queue = 1, .process = 1, .gpu = GPU_A, .slots = 16384 });
	for (u32 id = 1; id <= TEST_KERNELS; id++) {
		g_autofree char *name = g_strdup_printf("kernel_%u(float*)", id);

		ADD(writer, KERNEL, T0, .kernel = { .kernel = id, .name = name });
	}
	return writer;
}

void finish_trace(struct trace_writer *writer, u64 end_time)
{
	struct trace_writer_totals totals;

	if (trace_writer_close(writer, end_time, &totals) || totals.dropped)
		g_error("the trace is not whole");
}

void add_packet(struct trace_writer *writer, u64 time, u64 index, u32 kernel, u32 flags,
		u64 operation)
{
	struct record record = {
		.type = RECORD_PACKET,
		.time = time,
		.packet = { 1, TEST_TID, kernel ? PACKET_DISPATCH : PACKET_BARRIER_AND, flags,
			    index, operation, kernel },
	};

	for (int axis = 0; axis < 3 && kernel; axis++) {
		record.packet.grid[axis] = axis ? 1 : kernel * 4096;
		record.packet.workgroup[axis] = axis ? 1 : 64 << kernel % 3;
	}
	trace_writer_add(writer, &record);
}

u64 add_launch_loop(struct trace_writer *writer, u64 dispatches, u64 interval)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	u64 time = T0, sampled = T0, index = 0, operation = 0;

	for (u64 i = 0; i < dispatches; i++) {
		time += interval * 3 / 4 + g_rand_int_range(random, 0, interval / 2);
		add_packet(writer, time, index++, 1 + i % TEST_KERNELS, ORDERED, 0);
		if (i % 1000 == 999) {
			add_packet(writer, time + 1, index++, 0, ORDERED, ++operation);
			ADD(writer, COMPLETION, time + 2, .completion = { operation });
		}
		if (time >= sampled + MS) {
			ADD(writer, PROGRESS, time, .progress = { 1, index - 1, time - sampled });
			trace_writer_advance(writer, time);
			sampled = time;
		}
		/* This runs faster than any program could launch. */
		if (i % 200000 == 0)
			trace_writer_sync(writer);
	}
	return time + 2;
}

const struct record *every_record(void)
{
	static const struct kernel_argument arguments[] = { { 0, 8, ARGUMENT_POINTER },
							    { 8, 4, ARGUMENT_VALUE } };
	/* Line 42, and 0x31 bytes into the function */
	static const char frames[] = "\x2a\x31main\0solver.hip\0solver";
	/* clang-format off */
	static const struct record records[] = {
		{ RECORD_SESSION, T0, .session = { 1700000000123456789, MS, "node1", "6.12.0",
						   "0f1e2d3c", "bpf", "timeline", 250 * US } },
		{ RECORD_GPU, T0 + 1, .gpu = { GPU_A, 0, 2, 128, 104, 64ULL << 30, "0000:c1:00.0",
					       "gfx90a" } },
		{ RECORD_GPU, T0 + 2, .gpu = { GPU_B, 1, 3, 129, 304, 192ULL << 30, "0000:de:00.0",
					       "gfx942" } },
		{ RECORD_LINK, T0 + 3, .link = { GPU_A, GPU_B, 11, 50000 } },
		{ RECORD_PROCESS, T0 + 4, .process = { 1, TEST_PID, 7, 4000, 1000, 1, T0 / 2, "solver",
						       "/opt/rocm/lib/libhsa-runtime64.so.1",
						       "8812", "0", "17", "288" } },
		{ RECORD_THREAD, T0 + 5, .thread = { 1, TEST_TID, "worker" } },
		{ RECORD_QUEUE, T0 + 6, .queue = { 3, 1, GPU_B, 16384, 5, 0x7f0000200000, 100 } },
		{ RECORD_IMAGE, T0 + 7, .image = { 4, 2, 6000, "gfx942", "9f86d081" } },
		{ RECORD_IMAGE_DATA, T0 + 8, .image_data = { 4, 4096, { "\177ELF\0\1", 6 } } },
		{ RECORD_KERNEL, T0 + 9, .kernel = { 5, 4, 0x1c0, "_Z5scalePfi", "scale(float*, int)",
						     { arguments, sizeof(arguments) }, { "x\0n", 4 },
						     { 132, 28, 48 } } },
		{ RECORD_KERNEL, T0 + 10, .kernel = { 6, 4, 0x180, "__amd_rocclr_fillBufferAligned",
						      "", { "", 0 }, { "", 0 } } },
		{ RECORD_CODE_OBJECT, T0 + 11, .code_object = { 7, 1, 4, GPU_B, 1, 0x7f0000400000,
								"file:///app#offset=8192&size=6000",
								12288, 11, "4c1d" } },
		{ RECORD_PROBE, T0 + 12, .probe = { 1, 0, "hsa_amd_vmem_map", "no such symbol" } },
		{ RECORD_ALLOC, T0 + 1 * MS, .buffer = { 1, TEST_TID, BUFFER_ALLOCATED,
							 { MEMORY_VRAM, GPU_B }, 0x7f1000000000,
							 64 * MiB, 0, 11 } },
		{ RECORD_ACCESS, T0 + 2 * MS, .access = { 1, TEST_TID, ACCESS_ATTRIBUTE, GPU_A,
							  0x7f1000000000, 4096, 512, 9 } },
		{ RECORD_FREE, T0 + 30 * MS, .buffer = { 1, TEST_TID, BUFFER_LOCKED,
							 { MEMORY_SYSTEM, 0 }, 0x55aa00001000, 8192,
							 0x7f2000000000, 12 } },
		{ RECORD_CODE_UNLOAD, T0 + 31 * MS, .code_unload = { 7, 11 } },
		{ RECORD_STACK, T0 + 31 * MS, .stack = { 11, 1, "hipMalloc", { frames, sizeof(frames) } } },
		{ RECORD_RING, T0 + 33 * MS, .ring = { 13, 2, 3, GPU_B, 1, RING_AQL, RING_STALLED, 101,
						       103, 17 * MS } },
		{ RECORD_HELD_PACKET, T0 + 33 * MS,
		  .held_packet = { 13, 2, 101, PACKET_DISPATCH, HELD_ORDERED | HELD_CONSUMED, 6,
				   0x7f0000400180, { 256, 4, 7 }, T0 + 9 * MS, 14, 0x7f0000600040, 1,
				   0x7f0000600080, { "\0\20\0\0\20\177\0", 8 } } },
		{ RECORD_HELD_COPY, T0 + 33 * MS,
		  .held_copy = { 13, 2, 101, TRANSFER_COPY, HELD_READ_LATE, 0x7f3000000000, 256,
				 0x7f1000001000, 512, 0x7f00006000c0 } },
		{ RECORD_SNAPSHOT, T0 + 33 * MS,
		  .snapshot = { 13, 1, SNAPSHOT_VM_FAULT, GPU_B, 2, FAULT_READ_ONLY, 43, 0x7f1004000000,
				{ MAPPING_KNOWN | MAPPING_READABLE, 0x7f1003000000, 0x7f1005000000,
				  "[heap]" } } },
		{ RECORD_RESUMED, T0 + 33 * MS + 1, .resumed = { 13, 2 } },
		{ RECORD_FORGOTTEN, T0 + 33 * MS + 2, .forgotten = { T0 - MS, 1, 2, 3, 4, 5 } },
		{ RECORD_ALARM, T0 + 33 * MS + 3,
		  .alarm = { ALARM_FAULT, 1, TEST_PID, GPU_B, 32770, ACCESS_WRITE, 0x841051,
			     0x7f1004000000, 6, T0 + 32 * MS, T0 + 29 * MS, T0 + 28 * MS, "solver",
			     "gfxhub", "TCP" } },

		{ RECORD_CLOCK, T0, .clock = { GPU_B, 900000000 } },
		{ RECORD_RANGE, T0 + 3 * MS, .range = { 1, TEST_TID, RANGE_START, 77, "step" } },
		{ RECORD_TRANSFER, T0 + 4 * MS, .transfer = { 1, TEST_TID, 8, 0, 1, TRANSFER_COPY,
							      CALL_ON_ENGINE, GPU_B, 2,
							      { MEMORY_VRAM, GPU_A },
							      { MEMORY_VRAM, GPU_B }, 0x7f3000000000,
							      0x7f1000000000, 32 * MiB } },
		{ RECORD_COMPLETION, T0 + 7 * MS, .completion = { 8, MS, 0, 0, 0 } },
		{ RECORD_PACKET, T0 + 8 * MS, .packet = { 3, 4102, PACKET_DISPATCH, PACKET_ORDERED, 100,
							  9, 5, { 4096, 16, 2 }, { 64, 4, 1 }, 48,
							  1024 } },
		{ RECORD_DOORBELL, T0 + 8 * MS + 5, .doorbell = { 3, TEST_TID, 100 } },
		{ RECORD_TRANSFER, T0 + 9 * MS, .transfer = { 1, TEST_TID, 10, 0, 1, TRANSFER_FILL,
							      CALL_KERNEL, GPU_B, 0, { 0, 0 },
							      { MEMORY_VRAM, GPU_B }, 0,
							      0x7f1000001000, 256 } },
		{ RECORD_PACKET, T0 + 9 * MS, .packet = { 3, TEST_TID, PACKET_DISPATCH,
							  ORDERED | PACKET_TRANSFER, 101, 10, 6,
							  { 256, 1, 1 }, { 256, 1, 1 }, 0, 0 } },
		{ RECORD_PACKET, T0 + 10 * MS, .packet = { 3, TEST_TID, PACKET_BARRIER_AND, ORDERED,
							   102 } },
		{ RECORD_WAIT, T0 + 11 * MS, .wait = { 1, TEST_TID, 0, 2, 0x7f0000600040 } },
		{ RECORD_COMPLETION, T0 + 15 * MS, .completion = { 9, MS, GPU_B, 900850000,
								   901450000 } },
		{ RECORD_PROGRESS, T0 + 16 * MS, .progress = { 3, 103, MS } },
		{ RECORD_WAIT, T0 + 17 * MS, .wait = { 1, TEST_TID, 1, 2, 0x7f0000600040 } },
		{ RECORD_RANGE, T0 + 18 * MS, .range = { 1, TEST_TID, RANGE_STOP, 77, "" } },
		{ RECORD_LOST, T0 + 19 * MS, .lost = { 12, "ring" } },
		{ RECORD_CLOCK, T0 + 20 * MS, .clock = { GPU_B, 902000000 } },
		{ RECORD_DRIVER, T0 + 21 * MS,
		  .driver = { DRIVER_COPY, 1, GPU_B, .context = 40, .sequence = 900,
			      .address = 0x8000200000, .target = 0xff00400000, .bytes = 2 * MiB } },
		{ RECORD_DRIVER, T0 + 21 * MS + 1,
		  .driver = { DRIVER_JOB_QUEUED, 1, GPU_B, .context = 40, .sequence = 900,
			      .name = "sdma0" } },
		{ RECORD_DRIVER, T0 + 22 * MS,
		  .driver = { DRIVER_MIGRATION_ENDED, 1, GPU_B, MIGRATION_GPU_FAULT, GPU_A, GPU_B,
			      .error = 12, .address = 0x7f1000200000, .bytes = 2 * MiB } },
		{ RECORD_DRIVER, T0 + 23 * MS,
		  .driver = { DRIVER_PAGING_STARTED, 1, GPU_B, .flags = ACCESS_READ,
			      .address = 0x7f1000100000 } },
		{ RECORD_DRIVER, T0 + 24 * MS,
		  .driver = { DRIVER_RETRIES, 1, GPU_B, .address = 0x7f1000100000, .count = 31 } },
		{ RECORD_QUEUE_END, T0 + 32 * MS, .queue_end = { 3 } },
		{ RECORD_PROCESS_END, T0 + 34 * MS, .process_end = { 1, 0, 134, 0 } },
		{ RECORD_FAULT, T0 + 33 * MS, .fault = { 1, GPU_B, FAULT_NOT_PRESENT, 3,
							 0x7f1004000000, 13 } },
		{ 0 },
	};
	/* clang-format on */

	return records;
}

void write_every_record(const char *path)
{
	struct trace_writer *writer = create_trace(path);

	for (const struct record *record = every_record(); record->type; record++)
		trace_writer_add(writer, record);
	finish_trace(writer, T0 + 40 * MS);
}

GPtrArray *decode_trace(const char *path)
{
	struct result result = run("$GPUTRACE decode -f jsonl -o - %s", path);

	if (!ended_with(result, 0))
		g_error("cannot decode %s", path);
	return parse_lines(result.out);
}
