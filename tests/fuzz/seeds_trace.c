// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The tests' own traces, in the forms that frames_fuzz and records_fuzz take. */
#include <fcntl.h>
#include <zstd.h>

#include "fuzz/framing.h"
#include "fuzz/seeds.h"
#include "fuzz/story.h"
#include "hsa_abi.h"
#include "lib/failures.h"
#include "lib/simulation.h"
#include "trace/reader.h"

#define KERNELS_KEPT SIMULATED_KERNELS

static void save_frames(const char *path)
{
	GString *trace = load_file(path), *seed = g_string_append(new_seed(0), FIRST_LINE);
	const u8 *at = (u8 *)strchr(trace->str, '\n') + 1, *end = (u8 *)trace->str + trace->len;
	struct frame_header header;
	static u8 raw[FRAME_RAW_MAX];

	for (; at < end && frame_header_unpack(at, &header); at += header.stored_size) {
		at += FRAME_HEADER_SIZE;
		ZSTD_decompress(raw, sizeof(raw), at, header.stored_size);
		append(seed, SEPARATOR, SEPARATOR_SIZE);
		g_string_append_c(seed, 0);
		append(append(seed, &header, sizeof(header)), raw, header.raw_size);
	}
	for (; *seed->str < 3; ++*seed->str)
		save_seed("frames", seed);
}

/* Most kernels are left out, or they would take most mutations. */
static GString *append_story(GString *story, const char *path)
{
	struct trace_version version;
	struct trace_reader *reader;
	static u8 bytes[FRAME_RAW_MAX];
	struct record record;

	if (trace_reader_open(open(path, O_RDONLY), &version, &reader))
		g_error("cannot read %s", path);
	if (story->len > 1)
		append(story, (u8[]){ MARK_NEXT_TRACE, 0 }, 2);
	while (trace_reader_next(reader, &record) == TRACE_RECORD)
		if (record.type != RECORD_KERNEL || record.kernel.kernel <= KERNELS_KEPT ||
		    record.kernel.kernel > TEST_KERNELS)
			append(story, bytes, codec_encode_alone(&record, bytes) - bytes);
	return story;
}

static void save_story(GString *story)
{
	for (; *story->str < STORY_READERS; ++*story->str)
		save_seed("records", story);
}

static void write_failure(const char *path, u32 rank, const char *kernel,
			  void (*fail)(struct trace_writer *writer, u64 time))
{
	struct trace_writer *writer = start_rank(create_trace(path), rank, kernel);

	fail(writer, T0 + MS);
	finish_trace(writer, T0 + 2 * MS);
}

static void add_driver_work(struct trace_writer *writer, u64 time)
{
	for (u32 action = DRIVER_JOB_QUEUED; action <= DRIVER_RETRIES; action++)
		ADD(writer, DRIVER, time + action,
		    .driver = { action, 1, GPU_A, .to = GPU_A, .context = 4, .sequence = 9,
				.address = HALO_PAGE, .bytes = MiB, .count = 2, .name = "sdma0" });
	for (u32 kind = ALARM_FAULT; kind <= ALARM_POISON; kind++)
		ADD(writer, ALARM, time + MS + kind,
		    .alarm = { kind, 1, TEST_PID, GPU_A, .address = HALO_PAGE, .count = 1,
			       .seen_ns = time + MS, .unit = "sdma0" });
}

/* Live buffers of every origin around the address, and a copy into it */
static void add_crowded_fault(struct trace_writer *writer, u64 time)
{
	for (u32 origin = BUFFER_ALLOCATED; origin <= BUFFER_FOUND; origin++)
		ADD(writer, ALLOC, T0 + 9,
		    .buffer = { 1,
				TEST_TID,
				origin,
				{ origin % 4, GPU_B },
				HALO + (origin - 1) * MiB,
				MiB,
				0,
				1 });
	for (u32 kind = ACCESS_ALLOW; kind <= ACCESS_EXPORT; kind++)
		ADD(writer, ACCESS, T0 + 10,
		    .access = { 1, TEST_TID, kind, GPU_A, HALO, HALO_BYTES, SVM_AGENT_NO_ACCESS,
				1 });
	ADD(writer, RING, time, .ring = { 1, 2, 0, GPU_A, 1, RING_SDMA, 0, 64, 128 });
	ADD(writer, HELD_COPY, time,
	    .held_copy = { 1, 2, 32, TRANSFER_COPY, HELD_CONSUMED, HALO, MiB, HALO_PAGE, MiB });
	add_fault(writer, time);
}

/* Two kernels that may have trapped, and a whole code object */
static void add_queue_error(struct trace_writer *writer, u64 time)
{
	char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, "code", -1);

	ADD(writer, IMAGE, T0, .image = { 1, 1, 4, "gfx90a", hash });
	ADD(writer, CODE_OBJECT, T0, .code_object = { 1, 1, 1, GPU_A, .uri = "memory://1#size=4" });
	ADD(writer, IMAGE_DATA, T0, .image_data = { 1, 0, { "code", 4 } });
	ADD(writer, RING, time, .ring = { 1, 1, 1, GPU_A, 1, RING_AQL, RING_BLAMED, 2, 3 });
	for (u32 index = 0; index < 3; index++)
		ADD(writer, HELD_PACKET, time,
		    .held_packet = { 1, 1, index, PACKET_DISPATCH, HELD_CONSUMED, 1 + index });
	ADD(writer, SNAPSHOT, time,
	    .snapshot = { 1, 1, SNAPSHOT_QUEUE_ERROR, GPU_A, .status = STATUS_EXCEPTION });
}

void write_trace_seeds(void)
{
	struct simulation simulation = { .seed = 1,
					 .batches = 1,
					 .longest = MS,
					 .unordered = 10,
					 .stamped = 20,
					 .lost = 5,
					 .rung_late = 10 };

	for (int minor = 0; minor <= TRACE_MINOR; minor++)
		save_frames(g_strdup_printf("%s/tests/traces/every-record-1.%d.bin",
					    g_getenv("TOP"), minor));
	write_every_record("every.bin");
	simulate(&simulation, "work.bin");
	simulation = (struct simulation){ 2, READ_INDEX_LAZY, 2, MS, .late_attach = true };
	simulate(&simulation, "lazy.bin");
	write_failure("trap.bin", 4, "halo", add_queue_error);
	write_failure("fault.bin", 0, "void halo<6>(View, char*)", add_fault);
	write_failure("stall.bin", 1, "ncclDevKernel_Generic(void*)", add_stall);
	write_failure("driver.bin", 2, "halo", add_driver_work);
	write_failure("crowded.bin", 3, "halo", add_crowded_fault);

	save_story(append_story(new_seed(0), "every.bin"));
	save_story(append_story(new_seed(0), "work.bin"));
	save_story(append_story(new_seed(0), "lazy.bin"));
	save_story(append_story(new_seed(0), "trap.bin"));
	save_story(append_story(new_seed(0), "driver.bin"));
	save_story(append_story(new_seed(0), "crowded.bin"));
	save_story(append_story(append_story(new_seed(0), "fault.bin"), "stall.bin"));
}
