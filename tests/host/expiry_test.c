// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A flight recorder that runs for months, on a disk that fills. */
#include <fcntl.h>
#include <sys/stat.h>

#include "daemon/state.h"
#include "lib/disk.h"
#include "lib/failures.h"
#include "lib/harness.h"
#include "trace/codec.h"
#include "trace/reader.h"

#define HOUR   (3600 * NSEC_PER_SEC)
#define FLIGHT "disk/flight/current.bin"
#define HEAP   0x7e0000000000ULL
/* As start_rank() defines them */
#define OLD_KERNELS (TEST_KERNELS + 1)
#define OLD_STACKS  2

static struct state state;
static int rename_error;

static int create(void *context)
{
	return state_create_flight(&state);
}

static int replace(void *context, int fd)
{
	return fd >= 0 && rename_error ? rename_error : state_replace_flight(&state, fd);
}

/* Its process 1 never ends. */
static struct trace_writer *start(void)
{
	const struct trace_options options = {
		.keep = MiB, .outlasts_disk = true, .create = create, .replace = replace
	};
	struct trace_writer *writer = NULL;

	if ((!state.flight && state_open(&state, "disk")) || trace_writer_start(&options, &writer))
		g_error("cannot start");
	return start_rank(writer, 0, "halo()");
}

struct summary {
	u32 of_type[RECORD_TYPE_LIMIT];
	u64 first_packet, end_packet;
	u32 gaps;
	u32 first_job; /* the lowest id of a process but 1 */
	struct record_forgotten forgotten;
};

/* Closes @fd. */
static struct summary summarise(int fd)
{
	struct summary summary = { .first_job = G_MAXUINT32 };
	struct trace_version version;
	struct trace_reader *reader;
	struct record record;

	if (trace_reader_open(fd, &version, &reader))
		g_error("cannot read the trace");
	while (trace_reader_next(reader, &record) == TRACE_RECORD) {
		if (record.type == RECORD_PACKET && !summary.of_type[RECORD_PACKET])
			summary.first_packet = summary.end_packet = record.packet.index;
		if (record.type == RECORD_PACKET)
			summary.gaps += record.packet.index != summary.end_packet++;
		else if (record.type == RECORD_PROCESS && record.process.process > 1)
			summary.first_job = MIN(summary.first_job, record.process.process);
		else if (record.type == RECORD_FORGOTTEN)
			summary.forgotten = record.forgotten;
		summary.of_type[record.type]++;
	}
	summary.gaps += trace_reader_condition(reader)->missing_frames +
			trace_reader_condition(reader)->skipped_bytes;
	trace_reader_close(reader);
	close(fd);
	return summary;
}

static struct summary on_disk(void)
{
	return summarise(open(FLIGHT, O_RDONLY));
}

static void take(void *lent, int fd)
{
	*(int *)lent = fd;
}

static int borrow(struct trace_writer *writer)
{
	int fd = -1;

	trace_writer_lend(writer, take, &fd);
	trace_writer_sync(writer);
	return fd;
}

/* Returns whether the history is then on the disk. */
static bool tend(struct trace_writer *writer, u64 expiry)
{
	close(borrow(writer));
	trace_writer_tend(writer, expiry);
	trace_writer_sync(writer);
	return trace_writer_totals(writer).saved;
}

/* A whole process. All that it has goes by its id, unless its image is another's. */
static void add_job(struct trace_writer *writer, u32 id, u32 image, u64 time)
{
	struct record_buffer buffer = { id, .address = HEAP, .bytes = MiB, .stack = id };

	ADD(writer, PROCESS, time, .process = { id, id, .start_ns = time, .name = "job" });
	ADD(writer, THREAD, time, .thread = { id, id, "main" });
	ADD(writer, QUEUE, time, .queue = { id, id, GPU_A, 64 });
	ADD(writer, IMAGE, time, .image = { image, 1 });
	ADD(writer, KERNEL, time, .kernel = { image, image, .name = "of_the_job" });
	ADD(writer, CODE_OBJECT, time, .code_object = { id, id, image, GPU_A });
	ADD(writer, PROBE, time, .probe = { id, false, "ioctl", "no" });
	ADD(writer, ALLOC, time, .buffer = buffer);
	ADD(writer, ACCESS, time, .access = { id, .address = HEAP, .bytes = MiB });
	ADD(writer, FREE, time, .buffer = buffer);
	ADD(writer, STACK, time, .stack = { id, false, "hipMalloc" });
	ADD(writer, RING, time, .ring = { id, 1, id, GPU_A, 1, RING_AQL, RING_STALLED, 0, 1 });
	ADD(writer, HELD_PACKET, time, .held_packet = { id, 1, 0, PACKET_DISPATCH, 0, image });
	ADD(writer, HELD_COPY, time, .held_copy = { id, 1, 0, TRANSFER_COPY });
	ADD(writer, SNAPSHOT, time, .snapshot = { id, id, SNAPSHOT_TIMEOUT });
	ADD(writer, RESUMED, time, .resumed = { id, 1 });
	ADD(writer, CODE_UNLOAD, time, .code_unload = { id });
	ADD(writer, PROCESS_END, time, .process_end = { id });
}

/* Of process 1, at times that do not compress to nothing */
static void launch(struct trace_writer *writer, u64 from, u64 to, u64 time)
{
	for (u64 index = from; index < to; index++) {
		add_packet(writer,
			   time + (index - from) * 10 * US + index * index * 2654435761U % 9973,
			   index, 1, PACKET_RUNG, 0);
		if (index % 5000 == 0)
			trace_writer_sync(writer);
	}
}

FIXTURE(expiry){};

FIXTURE_SETUP(expiry)
{
	enter_scratch_directory();
}

FIXTURE_TEARDOWN(expiry)
{
}

TEST_F(expiry, an_ended_process_leaves_nothing_behind)
{
	struct trace_writer *writer = start();
	struct summary before, after;

	/* This makes it compact, so that the two can be compared. */
	launch(writer, 0, 10, T0);
	tend(writer, T0 + 1 * HOUR);
	before = on_disk();
	add_job(writer, 100, 100, T0 + 2 * HOUR);
	ALARM(writer, ECC, 2 * HOUR, .gpu = GPU_A);
	tend(writer, T0 + 2 * HOUR);
	EXPECT_EQ(100, on_disk().first_job);
	tend(writer, T0 + 3 * HOUR);
	after = on_disk();
	for (u32 type = 0; type < RECORD_TYPE_LIMIT; type++) {
		EXPECT_EQ(before.of_type[type], after.of_type[type])
		TH_LOG("type %u", type);
	}
	EXPECT_EQ(0,
		  after.forgotten.freed_buffers + after.forgotten.kernels + after.forgotten.other);
}

TEST_F(expiry, an_image_stays_while_another_process_has_it)
{
	struct trace_writer *writer = start();

	add_job(writer, 100, 7000, T0);
	ADD(writer, CODE_OBJECT, T0, .code_object = { 1, 1, 7000, GPU_A });
	tend(writer, T0 + HOUR);
	EXPECT_EQ(1, on_disk().of_type[RECORD_PROCESS]);
	EXPECT_EQ(1, on_disk().of_type[RECORD_IMAGE]);
	EXPECT_EQ(OLD_KERNELS + 1, on_disk().of_type[RECORD_KERNEL]);
}

TEST_F(expiry, the_size_is_flat_and_a_fault_after_weeks_is_explained)
{
	struct trace_writer *writer = start();
	const u32 hours = 21 * 24, each = 100;
	u64 first_day = 0, most = 0;
	struct summary summary;
	struct result result;

	for (u32 hour = 0; hour < hours; hour++) {
		add_job(writer, 100 + hour, 100 + hour, T0 + hour * HOUR);
		launch(writer, (u64)hour * each, (hour + 1ULL) * each, T0 + hour * HOUR);
		ASSERT_TRUE(tend(writer, hour < 3 ? 1 : T0 + (hour - 3) * HOUR));
		most = MAX(most, trace_writer_totals(writer).bytes);
		if (hour == 24)
			first_day = most;
	}
	EXPECT_LT(most, first_day * 11 / 10);
	summary = on_disk();
	EXPECT_EQ(0, summary.gaps);
	EXPECT_EQ((hours - 4ULL) * each, summary.first_packet);
	EXPECT_EQ((u64)hours * each, summary.end_packet);
	EXPECT_EQ(100 + hours - 4, summary.first_job);
	EXPECT_EQ(OLD_STACKS + 4, summary.of_type[RECORD_STACK]);
	EXPECT_EQ(hours - 5, (summary.forgotten.events_before - T0) / HOUR);

	add_fault(writer, T0 + hours * HOUR);
	finish_trace(writer, T0 + hours * HOUR);
	result = run("$GPUTRACE explain " FLIGHT);
	EXPECT_TRUE(contains(result.out, "use after free"));
	EXPECT_TRUE(contains(result.out, "evict_lru"));
}

TEST_F(expiry, a_lent_file_has_all_that_was_added_and_outlives_a_compaction)
{
	struct trace_writer *writer = start();
	struct summary summary;
	int lent;

	launch(writer, 0, 1000, T0);
	lent = borrow(writer);
	EXPECT_EQ(O_RDONLY, fcntl(lent, F_GETFL) & O_ACCMODE);
	tend(writer, T0 + HOUR);
	EXPECT_EQ(0, on_disk().of_type[RECORD_PACKET]);
	summary = summarise(lent);
	EXPECT_EQ(1000, summary.of_type[RECORD_PACKET]);
	EXPECT_EQ(0, summary.gaps);
}

TEST_F(expiry, a_full_disk_loses_nothing)
{
	struct trace_writer *writer;
	struct summary summary;

	if (!mount_small_disk(4))
		SKIP(return, "mounting a small file system needs root");
	writer = start();
	launch(writer, 0, 1000, T0);
	ASSERT_TRUE(tend(writer, 0));
	fill_disk();
	launch(writer, 1000, 20000, T0 + HOUR);
	add_fault(writer, T0 + 2 * HOUR);
	EXPECT_FALSE(tend(writer, 0));
	EXPECT_EQ(20000, summarise(borrow(writer)).of_type[RECORD_PACKET]);
	EXPECT_EQ(1000, on_disk().of_type[RECORD_PACKET]);
	EXPECT_EQ(0, on_disk().gaps);

	free_disk();
	EXPECT_TRUE(tend(writer, 0));
	launch(writer, 20000, 21000, T0 + 3 * HOUR);
	finish_trace(writer, T0 + 4 * HOUR);
	summary = on_disk();
	EXPECT_EQ(21000, summary.of_type[RECORD_PACKET]);
	EXPECT_EQ(1, summary.of_type[RECORD_FAULT]);
	EXPECT_EQ(0, summary.gaps);
	EXPECT_TRUE(ended_with(run("$GPUTRACE explain " FLIGHT), 0));
}

TEST_F(expiry, it_starts_on_a_full_disk_and_keeps_its_limit_in_memory)
{
	struct trace_writer *writer;
	struct summary summary;
	struct stat file;
	int lent;

	if (!mount_small_disk(4))
		SKIP(return, "mounting a small file system needs root");
	finish_trace(start(), T0);
	fill_disk();
	writer = start();
	launch(writer, 0, 600000, T0);
	lent = borrow(writer);
	ASSERT_EQ(0, fstat(lent, &file));
	EXPECT_LE((u64)file.st_size, MiB);
	summary = summarise(lent);
	EXPECT_GT(summary.first_packet, 0);
	EXPECT_EQ(600000, summary.end_packet);
	EXPECT_TRUE(ended_with(run("$GPUTRACE explain disk/flight/previous.bin"), 0));

	free_disk();
	EXPECT_TRUE(tend(writer, 0));
	EXPECT_EQ(summary.of_type[RECORD_PACKET], on_disk().of_type[RECORD_PACKET]);
	EXPECT_EQ(0, on_disk().gaps);
}

TEST_F(expiry, a_failed_rename_does_not_end_the_recording)
{
	struct trace_writer *writer = start();

	launch(writer, 0, 1000, T0);
	tend(writer, 1);
	launch(writer, 1000, 2000, T0 + 2 * HOUR);
	rename_error = -EROFS;
	EXPECT_FALSE(tend(writer, T0 + HOUR));
	EXPECT_EQ(0, trace_writer_error(writer));
	EXPECT_EQ(2000, on_disk().of_type[RECORD_PACKET]);
	rename_error = 0;
	EXPECT_TRUE(tend(writer, 0));
	EXPECT_EQ(1000, on_disk().first_packet);
	EXPECT_EQ(2000, on_disk().end_packet);
}

TEST_HARNESS_MAIN
