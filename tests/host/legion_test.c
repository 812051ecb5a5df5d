// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What an independent reader, tests/legion/check, finds in our Legion Prof archives. */
#include <math.h>

#include "lib/disk.h"
#include "lib/harness.h"
#include "lib/simulation.h"

#define ORDERED (PACKET_RUNG | PACKET_ORDERED)
#define CHECK	"$TOP/tests/legion/check"

/* clang-format off */
FIXTURE(legion) {};
FIXTURE_TEARDOWN(legion) {}
/* clang-format on */

FIXTURE_SETUP(legion)
{
	if (run("/usr/bin/python3 -c 'import cbor2' && zstd --version").status)
		SKIP(return, "python3-cbor2 or zstd is not installed");
	enter_scratch_directory();
}

struct reading {
	GPtrArray *items;
	GPtrArray *summaries;
	json_object *info;
};

/* An archive that breaks any rule aborts the test. */
static struct reading decode(const char *arguments)
{
	struct result result = run("$GPUTRACE decode -o out.legion %s && " CHECK
				   " --print item --print utilisation --print info out.legion",
				   arguments);
	GPtrArray *lines;

	if (!ended_with(result, 0))
		g_error("no valid archive comes of %s", arguments);
	lines = parse_lines(result.out);
	return (struct reading){ of_type(lines, "item"), of_type(lines, "utilisation"),
				 of_type(lines, "info")->pdata[0] };
}

static json_object *member(json_object *object, const char *key)
{
	return json_object_object_get(object, key);
}

static s64 element(json_object *array, size_t index)
{
	return json_object_get_int64(json_object_array_get_idx(array, index));
}

static s64 start_of(json_object *item)
{
	return number_of(member(item, "interval"), "start");
}

static s64 length_of(json_object *item)
{
	return number_of(member(item, "interval"), "stop") - start_of(item);
}

/* The items of one kind, with times counted from T0 */
static const char *listing(GPtrArray *items, const char *kind)
{
	GString *list = g_string_new(NULL);

	for (u32 i = 0; i < items->len; i++) {
		json_object *item = items->pdata[i];

		if (has_text(item, "kind", kind))
			g_string_append_printf(list, "%s%s %lld+%lld in %s row %lld%s",
					       list->len ? "; " : "", text_of(item, "title"),
					       start_of(item) - (s64)T0, length_of(item),
					       text_of(item, "slot_label"), number_of(item, "row"),
					       member(member(item, "fields"), "note") ? "*" : "");
	}
	return list->str;
}

/* The last sample of a summary tile that is not after @time */
static double share_at(json_object *summary, u64 time)
{
	json_object *points = member(summary, "points");
	size_t i = json_object_array_length(points) - 1;

	while (i && (u64)element(json_object_array_get_idx(points, i), 0) > time)
		i--;
	return json_object_get_double(
		json_object_array_get_idx(json_object_array_get_idx(points, i), 1));
}

static void add_buffer(struct trace_writer *writer, u32 type, u64 time, u32 origin, u64 address,
		       u64 bytes)
{
	struct memory vram = { MEMORY_VRAM, GPU_A }, system = { MEMORY_SYSTEM };

	trace_writer_add(writer,
			 &(struct record){ type, T0 + time,
					   .buffer = { 1, TEST_TID, origin,
						       origin == BUFFER_LOCKED ? system : vram,
						       address, bytes } });
}

static void add_range(struct trace_writer *writer, u64 id, u64 start, u64 stop, const char *text)
{
	ADD(writer, RANGE, T0 + start, .range = { 1, TEST_TID, RANGE_START, id, text });
	ADD(writer, RANGE, T0 + stop, .range = { 1, TEST_TID, RANGE_STOP, id, "" });
}

TEST_F(legion, shows_every_kind_of_event)
{
	struct reading archive;
	json_object *copy, *dispatch;

	write_every_record("out.bin");
	archive = decode("out.bin");
	EXPECT_STREQ("scale(float*, int) 8500000+6000000 in GPU 1 queue 3 row 0; "
		     "Barrier 15500000+1 in GPU 1 queue 3 (estimated) row 0",
		     listing(archive.items, "gpu"));
	EXPECT_STREQ("Copy 4000000+2500000 in GPU 0 to GPU 1 (estimated) row 0; "
		     "Driver copy 21000000+1 in GPU 1 driver copies row 0*; "
		     "Fill 14500000+1000000 in fill to GPU 1 (estimated) row 0",
		     listing(archive.items, "chan"));
	EXPECT_STREQ("Fault interrupt 32000000+1 in GPU 1 row 0; "
		     "Memory access fault 33000000+1 in GPU 1 row 0",
		     listing(archive.items, "faults"));
	EXPECT_STREQ("Buffer of 64 MiB 1000000+33000000 in GPU 1 VRAM row 0*",
		     listing(archive.items, "vram"));
	EXPECT_STREQ("step 3000000+15000000 in Ranges row 0; "
		     "Wait for signal 11000000+6000000 in Thread 4101 row 0",
		     listing(archive.items, "host"));
	EXPECT_STREQ("Probe not attached 12+1 in Gaps in the recording row 0; "
		     "Events lost 19000000+1 in Gaps in the recording row 0",
		     listing(archive.items, "gaps"));
	EXPECT_EQ(4, count_with(archive.items, "kind", "driver"));
	EXPECT_STREQ("node1, outside any process",
		     text_of(first_with(archive.items, "title", "Job"), "node"));

	dispatch = first_with(archive.items, "kind", "gpu");
	EXPECT_STREQ("node1, rank 17, pid 4100 (solver)", text_of(dispatch, "node"));
	EXPECT_STREQ("4096x16x2", text_of(member(dispatch, "fields"), "grid"));
	copy = member(first_with(archive.items, "title", "Copy"), "fields");
	EXPECT_STREQ("0x7f3000000000", text_of(copy, "src"));
	EXPECT_EQ(32 << 20, number_of(copy, "bytes"));
	EXPECT_EQ((s64)T0, number_of(archive.info, "zero"));
	EXPECT_STREQ("Events lost: 12. Probes not attached: 1. Items with estimated times: 3.",
		     text_of(archive.info, "warning"));
}

TEST_F(legion, each_dispatch_is_one_item_with_the_times_of_json_lines)
{
	GHashTable *by_index = g_hash_table_new(NULL, NULL);
	GPtrArray *items, *dispatches;
	u32 kernels = 0;

	simulate(&(struct simulation){ 3, READ_INDEX_AT_START, 40, 2 * MS, true, .unordered = 70,
				       .stamped = 50, .rung_late = 5 },
		 "out.bin");
	items = decode("out.bin").items;
	for (u32 i = 0; i < items->len; i++) {
		s64 index = number_of(member(items->pdata[i], "fields"), "index");

		kernels += g_str_has_prefix(text_of(items->pdata[i], "title"), "kernel_");
		g_hash_table_insert(by_index, GINT_TO_POINTER(index), items->pdata[i]);
	}
	dispatches = of_type(decode_trace("out.bin"), "dispatch");
	ASSERT_GT(count_with(dispatches, "timing", "exact"), 10);
	ASSERT_GT(count_with(dispatches, "timing", "estimated"), 10);
	ASSERT_EQ(dispatches->len, kernels);
	for (u32 i = 0; i < dispatches->len; i++) {
		json_object *truth = dispatches->pdata[i];
		json_object *item =
			g_hash_table_lookup(by_index, GINT_TO_POINTER(number_of(truth, "index")));
		json_object *fields = member(item, "fields");

		ASSERT_STREQ(text_of(truth, "kernel"), text_of(item, "title"));
		ASSERT_STREQ(text_of(truth, "timing"), text_of(fields, "timing"));
		ASSERT_EQ(has_text(truth, "timing", "estimated"),
			  g_str_has_suffix(text_of(item, "slot"), "(estimated)"));
		ASSERT_EQ(number_of(truth, "start_ns"), start_of(item));
		ASSERT_EQ(MAX(number_of(truth, "end_ns") - start_of(item), 1), length_of(item));
		ASSERT_EQ(number_of(truth, "earliest_ns"), element(member(fields, "bounds"), 0));
		ASSERT_EQ(number_of(truth, "latest_ns"), element(member(fields, "bounds"), 1));
	}
}

TEST_F(legion, work_that_never_ran_shares_a_row_and_uses_nothing)
{
	struct trace_writer *writer = start_trace("out.bin");
	struct reading archive;

	for (int i = 0; i < 2; i++)
		add_packet(writer, T0 + 50, i, 1 + i, i ? ORDERED : PACKET_ORDERED, 0);
	finish_trace(writer, T0 + MS);

	archive = decode("out.bin");
	EXPECT_STREQ("kernel_1(float*) 50+1 in GPU 0 queue 1 (not seen to run) row 0; "
		     "kernel_2(float*) 51+1 in GPU 0 queue 1 (not seen to run) row 0",
		     listing(archive.items, "gpu"));
	EXPECT_EQ((s64)T0 + 50,
		  number_of(member(archive.items->pdata[0], "fields"), "earliest_ns"));
	EXPECT_TRUE(share_at(archive.summaries->pdata[0], T0 + 50) == 0);
}

TEST_F(legion, a_buffer_lasts_until_its_free_or_the_end_of_its_process)
{
	struct trace_writer *writer = start_trace("out.bin");
	struct reading archive;
	json_object *vram;

	add_buffer(writer, RECORD_ALLOC, 1000, BUFFER_ALLOCATED, 0x10000, 3 * KiB);
	add_buffer(writer, RECORD_ALLOC, 2000, BUFFER_ALLOCATED, 0x20000, KiB);
	add_buffer(writer, RECORD_ALLOC, 2100, BUFFER_RESERVED, 0x30000, MiB);
	add_buffer(writer, RECORD_ALLOC, 2200, BUFFER_LOCKED, 0x40000, 8 * KiB);
	add_buffer(writer, RECORD_ALLOC, 2300, BUFFER_LOCKED, 0x40000, 4 * KiB);
	add_buffer(writer, RECORD_FREE, 2400, BUFFER_LOCKED, 0x40000, 4 * KiB);
	add_buffer(writer, RECORD_FREE, 2500, BUFFER_LOCKED, 0x40000, 8 * KiB);
	add_buffer(writer, RECORD_FREE, 3000, BUFFER_ALLOCATED, 0x10000, 3 * KiB);
	add_buffer(writer, RECORD_ALLOC, 4000, BUFFER_ALLOCATED, 0x10000, 2 * KiB);
	/* The free before this one was lost. */
	add_buffer(writer, RECORD_ALLOC, 5000, BUFFER_ALLOCATED, 0x10000, KiB);
	ADD(writer, PROCESS_END, T0 + 6000, .process_end = { 1 });
	ALARM(writer, ECC, 9000, .gpu = GPU_B);
	finish_trace(writer, T0 + 2 * MS);

	archive = decode("out.bin");
	EXPECT_STREQ("Buffer of 3 KiB 1000+2000 in GPU 0 VRAM row 0; "
		     "Buffer of 1 KiB 2000+4000 in GPU 0 VRAM row 1*; "
		     "Buffer of 2 KiB 4000+1000 in GPU 0 VRAM row 0*; "
		     "Buffer of 1 KiB 5000+1000 in GPU 0 VRAM row 0*",
		     listing(archive.items, "vram"));
	EXPECT_STREQ("Buffer of 8 KiB 2200+300 in locked row 0; "
		     "Buffer of 4 KiB 2300+100 in locked row 1",
		     listing(archive.items, "locked"));
	vram = first_with(archive.summaries, "kind", "vram");
	for (u64 i = 0; i < 6; i++)
		EXPECT_EQ(((int[]){ 75, 100, 25, 75, 50, 0 })[i],
			  (int)round(100 * share_at(vram, T0 + 1500 + 1000 * i)));
	EXPECT_STREQ("", text_of(archive.info, "warning"));
}

TEST_F(legion, utilisation_counts_a_processor_once_and_shows_a_fault)
{
	struct trace_writer *writer = start_trace("out.bin");
	struct reading archive;
	json_object *host, *faults;

	add_range(writer, 1, 0, 60 * MS, "outer");
	add_range(writer, 2, 10 * MS, 30 * MS, "inner");
	ADD(writer, WAIT, T0 + 40 * MS, .wait = { 1, TEST_TID, false, 1, 0x1000 });
	ADD(writer, WAIT, T0 + 50 * MS, .wait = { 1, TEST_TID, true, 1, 0x1000 });
	ADD(writer, FAULT, T0 + 70 * MS + 10 * US, .fault = { 1, GPU_A });
	add_range(writer, 3, 90 * MS, 100 * MS, "last");
	finish_trace(writer, T0 + 100 * MS);

	archive = decode("out.bin");
	host = first_with(archive.summaries, "kind", "host");
	for (u64 i = 0; i < 10; i++)
		EXPECT_EQ(((int[]){ 50, 50, 50, 50, 100, 50, 0, 0, 0, 50 })[i],
			  (int)round(100 * share_at(host, T0 + (5 + 10 * i) * MS)));
	faults = first_with(archive.summaries, "kind", "faults");
	for (u64 i = 0; i < 3; i++)
		EXPECT_TRUE(share_at(faults, T0 + 69950 * US + i * 100 * US) == (i == 1));
}

TEST_F_TIMEOUT(legion, bunched_work_gets_levels_and_small_tiles, 120)
{
	const u64 count = 18000, begin = 300 * NSEC_PER_SEC + 5, period = 10 * US;
	struct trace_writer *writer = start_trace("out.bin");
	struct reading archive;
	json_object *widths;
	u32 within = 0;

	add_buffer(writer, RECORD_ALLOC, 0, BUFFER_ALLOCATED, 0x10000, MiB);
	for (u64 i = 0; i < count; i++)
		add_range(writer, i + 1, begin + i * period, begin + i * period + period / 4, "r");
	add_buffer(writer, RECORD_FREE, 1000 * NSEC_PER_SEC, BUFFER_ALLOCATED, 0x10000, MiB);
	finish_trace(writer, T0 + 1001 * NSEC_PER_SEC);

	archive = decode("out.bin");
	ASSERT_EQ(count + 1, archive.items->len);
	EXPECT_EQ(1000 * (s64)NSEC_PER_SEC, length_of(archive.items->pdata[0]));
	for (u64 i = 0; i < count; i++) {
		ASSERT_EQ((s64)(T0 + begin + i * period), start_of(archive.items->pdata[i + 1]));
		ASSERT_EQ((s64)period / 4, length_of(archive.items->pdata[i + 1]));
	}
	EXPECT_GE(number_of(archive.info, "levels"), 7);
	EXPECT_LE(number_of(archive.info, "most_items"), 16384);
	EXPECT_LT(number_of(archive.info, "tiles"), 80);
	EXPECT_GT(number_of(archive.info, "merged"), 0);
	widths = member(archive.info, "first_tiles");
	for (size_t level = 1; level < json_object_array_length(widths); level++)
		EXPECT_EQ(element(widths, level - 1) / 4, element(widths, level));

	/* Wherever buckets are well inside the work, whatever the level, it is busy a quarter. */
	for (u32 i = 0; i < archive.summaries->len; i++) {
		json_object *tile = archive.summaries->pdata[i];
		u64 middle = T0 + begin + count * period / 2;
		u64 start = number_of(tile, "start"), stop = number_of(tile, "stop");

		if (has_text(tile, "kind", "vram")) {
			EXPECT_TRUE(share_at(tile, start) == 1 && share_at(tile, stop) == 1);
		} else if (start <= middle && middle < stop && stop - start < 20 * NSEC_PER_SEC) {
			EXPECT_TRUE(fabs(share_at(tile, middle) - 0.25) < 0.04);
			within++;
		}
	}
	EXPECT_GE(within, 4);
}

static void write_rank(u32 rank, u32 host, u64 clock_error, const char *kernel)
{
	struct trace_writer *writer = create_trace(g_strdup_printf("%u.bin", rank));

	/* Each host booted a second after the one before. */
	ADD(writer, SESSION, T0,
	    .session = { (1700000000 + host) * NSEC_PER_SEC, MS, g_strdup_printf("n%u", host),
			 .clock_error_ns = clock_error });
	ADD(writer, PROCESS, T0,
	    .process = { 1, 900 - rank % 8, .name = kernel, .rank = g_strdup_printf("%u", rank) });
	ADD(writer, QUEUE, T0, .queue = { .queue = 1, .process = 1 });
	ADD(writer, KERNEL, T0, .kernel = { .kernel = 1, .name = kernel });
	add_packet(writer, T0 + MS, 0, 1, ORDERED, 0);
	finish_trace(writer, T0 + 2 * MS);
}

TEST_F_TIMEOUT(legion, ranks_with_equal_pids_stay_apart, 120)
{
	struct reading archive;

	for (u32 rank = 0; rank < 288; rank++)
		write_rank(rank, rank / 8, MS, g_strdup_printf("k%u", rank));
	ASSERT_TRUE(ended_with(run("ulimit -n 64; $GPUTRACE decode -f legion *.bin"), 0));
	archive = decode("*.bin");
	ASSERT_EQ(288, archive.items->len);
	for (u32 rank = 0; rank < 288; rank++) {
		json_object *item = archive.items->pdata[rank];

		ASSERT_STREQ(g_strdup_printf("n%u, rank %u, pid %u (k%u)", rank / 8, rank,
					     900 - rank % 8, rank),
			     text_of(item, "node"));
		ASSERT_STREQ(g_strdup_printf("k%u", rank), text_of(item, "title"));
		ASSERT_EQ((s64)(T0 + MS + rank / 8 * NSEC_PER_SEC), start_of(item));
	}
	EXPECT_EQ(1 + 3 * 288, number_of(archive.info, "files"));
	EXPECT_STREQ("The hosts' clocks differ by up to 2 ms.", text_of(archive.info, "warning"));
}

TEST_F(legion, any_name_becomes_valid_text)
{
	struct trace_writer *writer = start_trace("2.bin");
	struct reading archive;

	write_rank(0, 0, 0, "say \"\\n\" \xff\033[2J caf\xc3\xa9 \xed\xa0\x80");
	write_rank(1, 1, 0, g_strnfill(200000, '\xfe'));
	add_range(writer, 1, 10, 20, g_strnfill(3000, 'x'));
	ADD(writer, LOST, T0 + 30, .lost = { 1, g_strconcat(g_strnfill(255, 'y'), "é", NULL) });
	finish_trace(writer, T0 + MS);

	archive = decode("*.bin");
	ASSERT_EQ(4, archive.items->len);
	EXPECT_STREQ("say \"\\n\" \ufffd\033[2J café \ufffd\ufffd\ufffd",
		     text_of(archive.items->pdata[0], "title"));
	EXPECT_EQ(3 * 200000, strlen(text_of(archive.items->pdata[1], "title")));
	EXPECT_STREQ(g_strnfill(3000, 'x'), text_of(archive.items->pdata[2], "title"));
	EXPECT_STREQ(g_strconcat(g_strnfill(255, 'y'), "\ufffd", NULL),
		     text_of(member(archive.items->pdata[3], "fields"), "source"));
	EXPECT_TRUE(contains(text_of(archive.info, "warning"), "differ by an unknown amount"));
}

TEST_F(legion, an_empty_archive_replaces_a_full_one)
{
	write_every_record("full.bin");
	finish_trace(start_trace("empty.bin"), T0 + MS);
	ASSERT_TRUE(ended_with(
		run("$GPUTRACE decode -o out.legion full.bin && touch out.legion/notes"), 0));
	EXPECT_EQ(0, decode("empty.bin").items->len);
	EXPECT_STREQ("info\nnotes\n", run("ls -A out.legion").out);
}

TEST_F(legion, says_when_it_reaches_its_limits)
{
	struct trace_writer *writer = start_trace("out.bin");
	struct result result;

	for (u64 i = 0; i < 32768 + 5; i++)
		add_buffer(writer, RECORD_ALLOC, i, BUFFER_ALLOCATED, (i + 1) << 12, KiB);
	for (u64 i = 0; i < 65536 + 7; i++)
		ADD(writer, RANGE, T0 + MS, .range = { 1, TEST_TID, RANGE_MARK, 0, "m" });
	finish_trace(writer, T0 + 2 * MS);

	result = run("$GPUTRACE decode -f legion && zstd -dc out.legion/info | tr -d '\\0'");
	ASSERT_TRUE(ended_with(result, 0));
	for (int i = 0; i < 2; i++)
		EXPECT_TRUE(contains(i ? result.out : result.err,
				     "without their lifetimes: 5. "
				     "Items left out for lack of rows: 7."));
}

TEST_F(legion, a_file_size_limit_leaves_nothing)
{
	struct trace_writer *writer = start_trace("out.bin");
	struct result result;

	finish_trace(writer, add_launch_loop(writer, 2000, US));
	result = run("ulimit -f 64; $GPUTRACE decode -f legion");
	EXPECT_TRUE(ended_with(result, 1));
	EXPECT_TRUE(contains(result.err, "cannot write out.legion: File too large"));
	EXPECT_STREQ("out.bin\n", run("ls -A").out);
}

TEST_F(legion, a_disk_that_fills_with_tiles_leaves_nothing)
{
	struct result result;

	if (!mount_small_disk(1))
		SKIP(return, "cannot mount a file system");
	for (u32 rank = 0; rank < 200; rank++)
		write_rank(rank, 0, 0, "k");
	result = run("$GPUTRACE decode -o disk/out.legion *.bin");
	EXPECT_TRUE(ended_with(result, 1));
	EXPECT_TRUE(contains(result.err, "No space left on device"));
	EXPECT_STREQ("", run("ls -A disk").out);
}

#define SPOIL(file, statement) "$TOP/tests/legion/spoil " file " \"" statement "\""
#define SHAPES		       "slot_tile/0_0_0/*"
#define DETAILS		       "slot_meta_tile/0_0_0/*"
#define SUMMARY		       "summary_tile/0_0_-1/*"
#define ROWS		       "v['data']['items']"

TEST_F_TIMEOUT(legion, the_checker_rejects_broken_archives, 120)
{
	static const char *const cases[][2] = {
		{ "rm " DETAILS, "a tile is missing" },
		{ "cp info slot_tile/0_0_0/1_2", "a stray tile" },
		{ "truncate -s -1 info", "one zstd frame" },
		{ "zstd -c </dev/null >>info", "one zstd frame" },
		{ "(zstd -dc info; echo) | zstd >new; mv new info", "one CBOR value" },
		{ "zstd -dc info | LC_ALL=C sed 's/solver/solve\\xff/' | zstd >new; mv new info",
		  "info: " },
		{ SPOIL("info", "del v['warning_message']"), "expected a map" },
		{ SPOIL("info", "v['tile_set']['tiles'] = []"), "no levels" },
		{ SPOIL("info", "v['interval']['stop'] += 1"), "does not cover" },
		{ SPOIL("info", "v['entry_info'] = v['entry_info']['Panel']['slots'][0]"),
		  "summaries" },
		{ SPOIL("info", "s = v['field_schema']; s['field_ids']['Title'] = 99; "
				"s['field_names'][99] = 'Title'"),
		  "named Title" },
		{ SPOIL(SHAPES, ROWS "[0].pop()"), "do not correspond" },
		{ SPOIL(SHAPES, ROWS "[0][0]['interval']['stop'] = 35"), "overlaps" },
		{ SPOIL(SHAPES, ROWS "[0][1]['interval']['stop'] = 41"), "outside its tile" },
		{ SPOIL(SHAPES, ROWS "[0][0]['color'].pop()"), "RGBA" },
		{ SPOIL(SHAPES, ROWS " += [[]]") "; " SPOIL(DETAILS, ROWS " += [[]]"), "max_rows" },
		{ SPOIL(DETAILS, ROWS "[0][0]['original_interval']['stop'] = 19"), "its original" },
		{ SPOIL(DETAILS, ROWS "[0][0]['fields'][0][0] = 99"), "not in the schema" },
		{ SPOIL(SUMMARY, "v['entry_id'][2] = 0"), "ids are not" },
		{ SPOIL(SUMMARY, "v['data']['utilization'][0]['util'] = 1.5"), "from 0 to 1" },
	};
	struct trace_writer *writer = start_trace("out.bin");

	add_range(writer, 1, 10, 20, "first");
	add_range(writer, 2, 30, 40, "second");
	finish_trace(writer, T0 + MS);
	ASSERT_EQ(2, decode("out.bin").items->len);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct result result = run("cp -r out.legion %zu && cd %zu && %s && " CHECK " .", i,
					   i, cases[i][0]);

		EXPECT_TRUE(result.status == 1 && contains(result.err, cases[i][1]))
		TH_LOG("after %s: %s", cases[i][0], result.err);
	}
}

TEST_HARNESS_MAIN
