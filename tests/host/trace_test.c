// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The writer and the reader: round trips, damage, and outputs that fail. */
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "lib/harness.h"
#include "lib/records.h"

#define FRAMES		  6
#define RECORDS_PER_FRAME 20

static int copy_of(const void *data, size_t size)
{
	if (!g_file_set_contents_full("copy.bin", data, size, G_FILE_SET_CONTENTS_NONE, 0666, NULL))
		g_error("cannot write copy.bin");
	return open("copy.bin", O_RDONLY);
}

static struct contents read_bytes(const void *data, size_t size)
{
	return read_descriptor(copy_of(data, size), false);
}

static u64 file_size(const char *path)
{
	struct stat file = { 0 };

	stat(path, &file);
	return file.st_size;
}

/* A small trace, and where its frames are */
struct sample {
	char *bytes;
	size_t size;
	size_t edge[FRAMES + 1]; /* the start of each frame; the last is the end frame */
	GPtrArray *records;
};

static struct sample make_sample(void)
{
	struct sample sample = { .records = g_ptr_array_new() };
	struct trace_writer *writer = create_trace("out.bin");
	GRand *random = g_rand_new_with_seed(2);
	struct record record;

	for (int frame = 0; frame < FRAMES; frame++) {
		sample.edge[frame] = file_size("out.bin");
		for (int i = 0; i < RECORDS_PER_FRAME; i++) {
			randomise(random, &record, frame % 2 ? RECORD_PROGRESS : RECORD_THREAD);
			trace_writer_add(writer, &record);
			g_ptr_array_add(sample.records, describe(&record));
		}
		trace_writer_advance(writer, (frame + 1) * NSEC_PER_SEC);
		trace_writer_sync(writer);
	}
	sample.edge[FRAMES] = file_size("out.bin");
	finish_trace(writer, T0);
	g_file_get_contents("out.bin", &sample.bytes, &sample.size, NULL);
	return sample;
}

/* Whether @contents, which this frees, has exactly the frames that bytes @from to @to miss. */
static bool lacks_only(const struct sample *sample, struct contents contents, size_t from,
		       size_t to)
{
	g_autoptr(GPtrArray) found = contents.records;
	guint count = 0;

	for (guint i = 0; i < sample->records->len; i++) {
		const size_t *edge = &sample->edge[i / RECORDS_PER_FRAME];

		if (from < edge[1] && to > edge[0])
			continue;
		if (count == found->len ||
		    strcmp(found->pdata[count++], sample->records->pdata[i]) != 0)
			return false;
	}
	return !contents.error && count == found->len && !trace_is_intact(&contents.condition);
}

/* clang-format off */
FIXTURE(trace) {};
FIXTURE_SETUP(trace) { enter_scratch_directory(); }
FIXTURE_TEARDOWN(trace) {}
/* clang-format on */

TEST_F(trace, every_type_and_field_survives)
{
	const struct record *records = every_record();
	struct contents contents;
	u64 types = 0;
	guint i;

	write_every_record("out.bin");
	contents = read_trace("out.bin");
	ASSERT_TRUE(trace_is_intact(&contents.condition));
	for (i = 0; records[i].type; i++) {
		ASSERT_LT(i, contents.records->len);
		EXPECT_STREQ(describe(&records[i]), contents.records->pdata[i]);
		types |= 1ULL << records[i].type;
	}
	EXPECT_EQ(i, contents.records->len);
	for (i = 0; i < RECORD_TYPE_LIMIT; i++)
		EXPECT_EQ(!!record_layout(i), (int)(types >> i & 1));
}

TEST_F_TIMEOUT(trace, random_records_survive, 120)
{
	GPtrArray *written[] = { g_ptr_array_new(), g_ptr_array_new() };
	struct trace_writer *writer = create_trace("out.bin");
	GRand *random = g_rand_new_with_seed(1);
	struct contents contents;
	guint next[2] = { 0 };
	struct record record;

	for (int i = 0; i < 150000; i++) {
		u32 type = g_rand_int_range(random, 1, RECORD_TYPE_LIMIT);

		if (!record_layout(type) || type == RECORD_FAULT)
			continue;
		randomise(random, &record, type);
		/* Any other kind would wait for the disk. */
		if (type == RECORD_ALARM)
			record.alarm.kind = ALARM_MORE_FAULTS;
		trace_writer_add(writer, &record);
		g_ptr_array_add(written[record_layout(type)->state], describe(&record));
	}
	finish_trace(writer, T0);

	/* State and events each keep their own order. */
	contents = read_trace("out.bin");
	ASSERT_EQ(written[0]->len + written[1]->len, contents.records->len);
	for (guint i = 0; i < contents.records->len; i++) {
		const char *found = contents.records->pdata[i];
		int state = next[1] < written[1]->len && !strcmp(found, written[1]->pdata[next[1]]);

		ASSERT_STREQ(written[state]->pdata[next[state]], found);
		next[state]++;
	}
}

TEST_F(trace, long_strings_are_cut_and_large_blobs_counted_as_lost)
{
	struct trace_writer *writer = create_trace("out.bin");
	char *text = g_strnfill(MiB, 'x');
	struct trace_writer_totals totals;
	struct contents contents;

	ADD(writer, THREAD, T0, .thread = { 1, 2, text });
	ADD(writer, IMAGE_DATA, T0, .image_data = { 1, 0, { text, TRACE_BLOB_MAX + 1 } });
	ASSERT_EQ(0, trace_writer_close(writer, T0, &totals));
	EXPECT_EQ(1, totals.dropped);
	EXPECT_EQ(file_size("out.bin"), totals.bytes);

	contents = read_trace("out.bin");
	ASSERT_EQ(2, contents.records->len);
	EXPECT_EQ(TRACE_STRING_MAX, strspn(strchr(contents.records->pdata[0], 'x'), "x"));
	EXPECT_TRUE(g_str_has_prefix(contents.records->pdata[1], "LOST 'state'"));
}

TEST_F(trace, missing_repeated_and_foreign_bytes_are_noticed)
{
	struct sample sample = make_sample(), other = make_sample();
	const size_t *edge = sample.edge;
	GString *cut = g_string_new_len(sample.bytes, sample.size);
	GString *hole = g_string_new_len(sample.bytes, sample.size);
	GString *extra = g_string_new_len(sample.bytes, sample.size);
	struct contents contents;

	g_string_erase(cut, edge[2], edge[3] - edge[2]);
	contents = read_bytes(cut->str, cut->len);
	EXPECT_EQ(1, contents.condition.missing_frames);
	EXPECT_TRUE(lacks_only(&sample, contents, edge[2], edge[3]));

	g_string_erase(hole, edge[2] + 70, 30);
	contents = read_bytes(hole->str, hole->len);
	EXPECT_EQ(edge[2], contents.condition.first_skipped);
	EXPECT_EQ(edge[3] - edge[2] - 30, contents.condition.skipped_bytes);
	EXPECT_TRUE(lacks_only(&sample, contents, edge[2], edge[3]));

	g_string_insert_len(extra, edge[3], sample.bytes + edge[1], edge[2] - edge[1]);
	g_string_insert_len(extra, edge[3], other.bytes + other.edge[3],
			    other.size - other.edge[3]);
	g_string_insert_len(extra, edge[3], g_malloc0(5 * MiB), 5 * MiB);
	EXPECT_TRUE(lacks_only(&sample, read_bytes(extra->str, extra->len), 0, 0));
}

static bool has_signature(const void *data, size_t size)
{
	struct input input;

	return !input_open(&input, copy_of(data, size)) && trace_has_signature(&input);
}

TEST_F(trace, a_trace_is_told_from_a_log_by_its_start)
{
	static const char log[] = "gputrace-trace files were written\n" FRAME_SYNC;
	struct sample sample = make_sample();

	EXPECT_TRUE(has_signature(sample.bytes, sample.size));
	EXPECT_TRUE(has_signature(sample.bytes, sample.edge[0]));
	EXPECT_TRUE(has_signature("gputrace-trace 2.0\n", 19));
	memset(sample.bytes, 0, sample.edge[0]);
	EXPECT_TRUE(has_signature(sample.bytes, sample.size));
	EXPECT_FALSE(has_signature(log, sizeof(log)));
	EXPECT_FALSE(has_signature("", 0));
}

/* Six event frames, large and small. The third and fourth hold a loss, and state follows the fifth.
 */
static struct sample make_skimmable(void)
{
	struct trace_writer *writer = create_trace("out.bin");
	GRand *random = g_rand_new_with_seed(3);
	struct sample sample = { 0 };

	for (int frame = 0; frame < FRAMES; frame++) {
		sample.edge[frame] = file_size("out.bin");
		for (int i = 0; i < (frame % 2 ? 3 : 8000); i++)
			ADD(writer, CLOCK, T0 + frame, .clock = { frame, random_number(random) });
		if (frame == 2 || frame == 3)
			ADD(writer, LOST, T0, .lost = { 1, "ring" });
		if (frame == 5)
			ADD(writer, THREAD, T0, .thread = { 1, 2 });
		trace_writer_advance(writer, (frame + 1) * NSEC_PER_SEC);
		trace_writer_sync(writer);
	}
	sample.edge[FRAMES] = file_size("out.bin");
	finish_trace(writer, T0 + MS);
	g_file_get_contents("out.bin", &sample.bytes, &sample.size, NULL);
	return sample;
}

static guint count_named(struct contents contents, const char *name)
{
	guint count = 0;

	for (guint i = 0; i < contents.records->len; i++)
		count += g_str_has_prefix(contents.records->pdata[i], name);
	return count;
}

TEST_F(trace, skimming_reads_only_state_and_noticed_frames)
{
	struct sample sample = make_skimmable();
	char *cat[] = { "cat", "copy.bin", NULL };
	int sources[2];

	/* Had this been read, it would count as damage. */
	sample.bytes[sample.edge[4] + 100] ^= 1;
	sources[0] = copy_of(sample.bytes, sample.size);
	ASSERT_TRUE(g_spawn_async_with_pipes(NULL, cat, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL,
					     NULL, &sources[1], NULL, NULL));
	for (int i = 0; i < 2; i++) {
		struct contents contents = read_descriptor(sources[i], true);

		EXPECT_TRUE(trace_is_intact(&contents.condition));
		EXPECT_EQ(T0 + MS, contents.condition.end_time);
		EXPECT_EQ(8003, count_named(contents, "CLOCK"));
		EXPECT_EQ(2, count_named(contents, "LOST"));
		EXPECT_EQ(1, count_named(contents, "THREAD"));
	}
}

TEST_F(trace, skimming_notices_cuts_and_loses_no_more_than_reading)
{
	struct sample sample = make_skimmable();
	const size_t *edge = sample.edge;
	const size_t cuts[][2] = {
		{ edge[0], edge[1] },			  /* a frame */
		{ edge[2], edge[2] + FRAME_HEADER_SIZE }, /* a notice */
		{ edge[4] + 100, edge[4] + 130 },	  /* part of the frame before the state */
		{ edge[4] + 100, sample.size },
		{ edge[5], sample.size },
		{ edge[6] - 1, sample.size },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cuts); i++) {
		GString *cut = g_string_new_len(sample.bytes, sample.size);
		struct contents whole, skimmed;

		g_string_erase(cut, cuts[i][0], cuts[i][1] - cuts[i][0]);
		whole = read_bytes(cut->str, cut->len);
		skimmed = read_descriptor(copy_of(cut->str, cut->len), true);
		EXPECT_FALSE(trace_is_intact(&skimmed.condition));
		EXPECT_EQ(whole.condition.complete, skimmed.condition.complete);
		EXPECT_EQ(whole.condition.missing_frames, skimmed.condition.missing_frames);
		EXPECT_EQ(whole.condition.skipped_bytes, skimmed.condition.skipped_bytes);
		EXPECT_EQ(whole.condition.first_skipped, skimmed.condition.first_skipped);
		EXPECT_EQ(2, count_named(skimmed, "LOST"));
		EXPECT_EQ(count_named(whole, "THREAD"), count_named(skimmed, "THREAD"));
	}
}

TEST_F(trace, a_fault_is_written_at_once_after_the_state_it_needs)
{
	struct trace_writer *writer = create_trace("out.bin");
	struct contents contents;

	ADD(writer, CLOCK, T0, .clock = { GPU_A, 1 });
	ADD(writer, PROCESS, T0 + 1, .process = { 1 });
	ADD(writer, FAULT, T0 + 2, .fault = { 1 });
	trace_writer_sync(writer);
	contents = read_trace("out.bin");
	ASSERT_EQ(3, contents.records->len);
	EXPECT_TRUE(g_str_has_prefix(contents.records->pdata[0], "PROCESS"));
	EXPECT_FALSE(contents.condition.complete);
}

TEST_F(trace, so_is_an_alarm_but_not_a_storms_count_and_skimming_sees_both)
{
	struct trace_writer *writer = create_trace("out.bin");
	guint written = 0;

	for (u32 kind = ALARM_FAULT; kind <= ALARM_POISON; kind++) {
		ADD(writer, ALARM, T0, .alarm = { kind });
		trace_writer_sync(writer);
		written = kind == ALARM_MORE_FAULTS ? written : kind;
		EXPECT_EQ(written, read_descriptor(open("out.bin", O_RDONLY), true).records->len);
	}
	finish_trace(writer, T0);
}

TEST_F(trace, no_record_is_older_than_an_earlier_watermark)
{
	struct trace_writer *writer = start_trace("out.bin");
	struct trace_version version;
	struct trace_reader *reader;
	u64 promised = 0, current = 0;
	struct record record;

	for (u64 time = T0; time < T0 + 3000 * MS; time += 10 * MS) {
		ADD(writer, CLOCK, time + 5 * MS, .clock = { GPU_A, time });
		ADD(writer, THREAD, time, .thread = { 1, 2 });
		trace_writer_advance(writer, time + 10 * MS);
	}
	finish_trace(writer, T0 + 3000 * MS);

	ASSERT_EQ(0, trace_reader_open(open("out.bin", O_RDONLY), &version, &reader));
	while (trace_reader_next(reader, &record) == TRACE_RECORD) {
		if (trace_reader_condition(reader)->watermark != current)
			promised = current;
		current = trace_reader_condition(reader)->watermark;
		ASSERT_GE(record.time, promised);
	}
	EXPECT_GT(promised, T0 + 2500 * MS);
}

TEST_F(trace, a_dispatch_takes_at_most_eight_bytes)
{
	/* From a launch loop's rate down to one that makes each progress sample count */
	for (u64 interval = 2 * US; interval <= 200 * US; interval *= 10) {
		struct trace_writer *writer = start_trace("out.bin");

		finish_trace(writer, add_launch_loop(writer, 100000, interval));
		printf("# every %llu us: %.2f bytes\n", interval / US, file_size("out.bin") / 1e5);
		EXPECT_LE(file_size("out.bin"), 8 * 100000);
	}
}

static void *copy_to_file(void *fd)
{
	int file = creat("out.bin", 0666);

	while (splice(*(int *)fd, NULL, file, NULL, MiB, 0) > 0)
		;
	return NULL;
}

TEST_F_TIMEOUT(trace, a_stalled_output_drops_dispatches_first_and_counts_them, 120)
{
	const u64 packets = 2000000;
	struct trace_writer_totals totals;
	struct trace_writer *writer;
	GThread *reader;
	int ends[2];

	ASSERT_EQ(0, pipe2(ends, O_CLOEXEC));
	ASSERT_EQ(0, trace_writer_open(ends[1], &writer));
	for (u64 i = 0; i < packets; i++)
		add_packet(writer, T0 + i * i % 9973, i, 1 + i % 7, PACKET_RUNG, 0);
	ADD(writer, ALLOC, T0, .buffer = { .address = 0x1000 });
	ADD(writer, FAULT, T0, .fault = { .address = 0x1000 });

	reader = g_thread_new("reader", copy_to_file, &ends[0]);
	ASSERT_EQ(0, trace_writer_close(writer, T0, &totals));
	g_thread_join(reader);
	ASSERT_GT(totals.dropped, packets / 2);
	EXPECT_TRUE(contains(run("$GPUTRACE decode -o /dev/null").err,
			     g_strdup_printf("%llu dispatches, 0 copies, 1 allocation, 1 fault",
					     packets - totals.dropped)));
	EXPECT_TRUE(contains(run("$GPUTRACE decode -o /dev/null").err,
			     g_strdup_printf("lost %llu events", totals.dropped)));
}

static int first_of_pair(void *pair)
{
	return ((int *)pair)[0];
}

static void count_in_pair(void *pair, const struct record *record)
{
	((int *)pair)[1]++;
}

TEST_F(trace, snapshots_and_stacks_outlast_other_state_and_all_is_observed)
{
	static const u32 vital[] = { RECORD_STACK,     RECORD_RING,	RECORD_HELD_PACKET,
				     RECORD_HELD_COPY, RECORD_SNAPSHOT, RECORD_ALARM };
	int ends[2], pair[2] = { 0 }, added = 0;
	struct trace_options options = { .create = first_of_pair,
					 .observe = count_in_pair,
					 .context = pair };
	struct trace_writer *writer;
	u32 piece[4096];
	GThread *reader;

	ASSERT_EQ(0, pipe2(ends, O_CLOEXEC));
	pair[0] = ends[1];
	ASSERT_EQ(0, trace_writer_start(&options, &writer));
	for (size_t i = 0; i < ARRAY_SIZE(piece); i++)
		piece[i] = g_random_int();
	/* Small frames, so that the backlog passes one limit and not the next */
	for (; !trace_writer_totals(writer).dropped; added++) {
		ADD(writer, IMAGE_DATA, T0, .image_data = { 1, 0, { piece, sizeof(piece) } });
		trace_writer_advance(writer, added * NSEC_PER_SEC);
	}
	for (size_t i = 0; i < ARRAY_SIZE(vital); i++, added++)
		trace_writer_add(writer, &(struct record){ .type = vital[i] });
	trace_writer_save(writer);
	EXPECT_EQ(1, trace_writer_totals(writer).dropped);
	EXPECT_EQ(added, pair[1]);

	reader = g_thread_new("reader", copy_to_file, &ends[0]);
	ASSERT_EQ(0, trace_writer_close(writer, T0, NULL));
	g_thread_join(reader);
	EXPECT_EQ(2, count_named(read_trace("out.bin"), "HELD_"));
}

/* Returns why the writer stopped. */
static int write_until_failure(struct trace_writer *writer)
{
	for (int i = 0; i < 100 && !trace_writer_error(writer); i++) {
		add_launch_loop(writer, 100000, 5 * US);
		trace_writer_sync(writer);
	}
	return trace_writer_close(writer, T0, NULL);
}

TEST_F(trace, a_size_limit_leaves_a_trace_that_decodes)
{
	struct rlimit limit = { 300 * KiB, RLIM_INFINITY };
	int status = -1;

	/* In a child, because the limit would also apply to the test's own log. */
	if (!fork())
		_exit(setrlimit(RLIMIT_FSIZE, &limit) ||
		      write_until_failure(start_trace("out.bin")) != -EFBIG);
	wait(&status);
	EXPECT_EQ(0, status);
	EXPECT_GT(read_trace("out.bin").records->len, 50000);
	EXPECT_TRUE(ended_with(run("$GPUTRACE decode"), 3));
}

TEST_F(trace, the_disk_is_never_filled)
{
	struct contents contents;

	if (mkdir("disk", 0777) || unshare(CLONE_NEWNS) ||
	    mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
	    mount("tmpfs", "disk", "tmpfs", 0, "size=1m"))
		SKIP(return, "mounting a small file system needs root");
	EXPECT_EQ(-ENOSPC, write_until_failure(start_trace("disk/out.bin")));
	contents = read_trace("disk/out.bin");
	EXPECT_GT(contents.records->len, 100000);
	EXPECT_EQ(0, contents.condition.skipped_bytes);
	EXPECT_TRUE(ended_with(run("head -c 60k /dev/zero >disk/results"), 0));
}

TEST_F(trace, a_closed_pipe_or_full_device_is_an_error_and_no_signal)
{
	struct trace_writer *writer;
	int ends[2];

	EXPECT_EQ(-ENOSPC, trace_writer_open(open("/dev/full", O_WRONLY), &writer));
	ASSERT_EQ(0, pipe(ends));
	ASSERT_EQ(0, trace_writer_open(ends[1], &writer));
	close(ends[0]);
	EXPECT_EQ(-EPIPE, write_until_failure(writer));
}

TEST_HARNESS_MAIN
