// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Trace Event JSON, as a strict parser and Perfetto's trace processor read it. */
#include <math.h>

#include "lib/harness.h"
#include "lib/perfetto.h"
#include "lib/sample_job.h"
#include "lib/simulation.h"

#define ORDERED (PACKET_RUNG | PACKET_ORDERED)

/* clang-format off */
FIXTURE(chrome) {};
FIXTURE_TEARDOWN(chrome) {}
/* clang-format on */

FIXTURE_SETUP(chrome)
{
	if (perfetto_missing())
		SKIP(return, "%s", perfetto_missing());
	enter_scratch_directory();
}

static const char *ask(const char *sql)
{
	return perfetto_answer("agree.json", sql);
}

/* Those of one phase. Python's parser is strict about commas, control characters and UTF-8. */
static GPtrArray *events_of(const char *path, const char *phase)
{
	struct result result = run(
		"python3 -c 'import json, sys\n"
		"for event in json.load(open(sys.argv[1], encoding=\"utf-8\"))[\"traceEvents\"]:\n"
		"    if event[\"ph\"] == sys.argv[2]: print(json.dumps(event))' %s %s",
		path, phase);

	if (!ended_with(result, 0))
		g_error("%s is not JSON", path);
	return parse_lines(result.out);
}

static s64 nanoseconds_of(json_object *event, const char *key)
{
	return llround(json_object_get_double(json_object_object_get(event, key)) * 1000);
}

/*
 * Every slice, with its process, track, annotations and the start of its arrow, and every reading
 * of a counter. Only Chrome's format needs a process for a single host's tracks.
 */
#define CONTENTS_SQL                                                                                \
	"select printf('%s | %s | %s | %s | %d+%d | %s | %s', nullif(p.name, 'Whole host'), "       \
	"ifnull(thread.name, t.name), s.category, s.name, s.ts, s.dur, (select group_concat(it) "   \
	"from (select replace(replace(key, 'debug.', ''), 'args.', '') || '=' || display_value it " \
	"from args where arg_set_id = s.arg_set_id and key not glob 'legacy*' "                     \
	"order by 1)), (select h.ts from flow "                                                     \
	"join slice h on h.id = slice_out where slice_in = s.id)) it from slice s "                 \
	"join track t on t.id = s.track_id left join thread_track tt on tt.id = t.id "              \
	"left join thread using (utid) left join process_track pt on pt.id = t.id "                 \
	"left join process p on p.upid = ifnull(pt.upid, thread.upid) "                             \
	"where s.category != 'notice' union all "                                                   \
	"select printf('%s | %s | %d | %d', nullif(p.name, 'Whole host'), "                         \
	"replace(t.name, ' bytes', ''), ts, value) from counter join track t on t.id = track_id "   \
	"left join process_counter_track pt on pt.id = t.id left join process p using (upid) "      \
	"order by 1"

/* How many things both formats show, or -1 if they differ */
static int same_as_perfetto(const char *trace)
{
	GPtrArray *chrome, *perfetto;

	if (!chrome_agrees(trace) || !ended_with(run("$GPUTRACE decode -o a.pftrace %s", trace), 0))
		return -1;
	chrome = perfetto_query("agree.json", CONTENTS_SQL);
	perfetto = perfetto_query("a.pftrace", CONTENTS_SQL);
	for (guint i = 0; i < MIN(chrome->len, perfetto->len); i++) {
		if (!has_text(chrome->pdata[i], "it", text_of(perfetto->pdata[i], "it"))) {
			printf("# Chrome:   %s\n# Perfetto: %s\n", text_of(chrome->pdata[i], "it"),
			       text_of(perfetto->pdata[i], "it"));
			return -1;
		}
	}
	return chrome->len == perfetto->len ? (int)chrome->len : -1;
}

TEST_F_TIMEOUT(chrome, each_dispatch_is_one_slice_within_its_bounds, 120)
{
	GArray *truth =
		simulate(&(struct simulation){ 3, READ_INDEX_AT_START, 40, 2 * MS, true,
					       .unordered = 70, .stamped = 50, .rung_late = 5 },
			 "out.bin");
	int dispatches = 0, exact = 0;
	GPtrArray *slices;

	for (u32 i = 0; i < truth->len; i++) {
		struct simulated_packet *packet = &g_array_index(truth, struct simulated_packet, i);

		dispatches += packet->recorded && packet->kernel;
	}
	ASSERT_LT(dispatches, same_as_perfetto("out.bin"));
	slices = events_of("agree.json", "X");
	EXPECT_EQ(dispatches, (int)count_with(slices, "cat", "dispatch"));
	for (guint i = 0; i < slices->len; i++) {
		json_object *slice = slices->pdata[i],
			    *args = json_object_object_get(slice, "args");
		const struct simulated_packet *packet;

		if (!has_text(slice, "cat", "dispatch"))
			continue;
		packet = &g_array_index(truth, struct simulated_packet, number_of(args, "index"));
		ASSERT_STREQ(g_strdup_printf("kernel_%u(float*)", packet->kernel),
			     text_of(slice, "name"));
		ASSERT_LE(1, nanoseconds_of(slice, "dur"));
		ASSERT_LE(number_of(args, "earliest_ns"), (s64)packet->start);
		if (!has_text(args, "timing", "exact"))
			continue;
		exact++;
		ASSERT_GE(50,
			  llabs(nanoseconds_of(slice, "dur") - (s64)(packet->end - packet->start)));
	}
	EXPECT_LT(dispatches / 4, exact);
	EXPECT_STREQ(
		"GPU 0 queue 1: exact at depth 0; GPU 0 queue 1 (estimated): estimated at depth 0",
		ask("select distinct thread.name || ': ' || extract_arg(s.arg_set_id, "
		    "'args.timing') || ' at depth ' || depth it from slice s "
		    "join thread_track t on t.id = track_id join thread using (utid) "
		    "where category = 'dispatch' order by thread.name"));
}

TEST_F_TIMEOUT(chrome, shows_every_kind_of_event, 120)
{
	write_every_record("out.bin");
	EXPECT_LT(0, same_as_perfetto("out.bin"));
	EXPECT_STREQ("barrier 1; copy 1; dispatch 1; fault 1; fill 1; interrupt 1; job 1; lost 1; "
		     "migration 1; move 1; paging 1; probe 1; range 1; retries 1; submit 4; wait 1",
		     ask("select category || ' ' || count(*) it from slice group by category"));
	EXPECT_STREQ("Memory: GPU 1 VRAM bytes 67108864; Memory: locked bytes 0",
		     ask("select name || ' ' || cast(value as int) it from counter "
			 "join process_counter_track t on t.id = track_id order by ts"));
}

TEST_F_TIMEOUT(chrome, no_nanosecond_is_lost, 120)
{
	struct trace_writer *writer = start_trace("out.bin");

	/* Every fraction of a microsecond, in starts and in durations */
	for (u64 i = 1; i <= 3000; i++) {
		ADD(writer, WAIT, T0 + i * 10001, .wait = { 1, TEST_TID, false, 1, 0x1000 });
		ADD(writer, WAIT, T0 + i * 10002, .wait = { 1, TEST_TID, true, 1, 0x1000 });
	}
	finish_trace(writer, T0 + 99 * MS);

	ASSERT_TRUE(chrome_agrees("out.bin"));
	EXPECT_STREQ("3000 right",
		     ask(g_strdup_printf("select count(distinct dur) || ' right' it from slice "
					 "where ts = %llu + dur * 10001",
					 T0)));
	EXPECT_TRUE(contains(run("cat agree.json").out, "\"ts\":5000000070.007,\"dur\":0.007,"));
}

TEST_F_TIMEOUT(chrome, nested_and_unfinished_things_are_all_there, 120)
{
	struct trace_writer *writer = start_trace("out.bin");

	ADD(writer, RANGE, T0 + 10, .range = { 1, TEST_TID, RANGE_PUSH, 0, "outer" });
	ADD(writer, RANGE, T0 + 10, .range = { 1, TEST_TID, RANGE_PUSH, 0, "inner" });
	for (int i = 0; i < 256; i++)
		add_packet(writer, T0 + 20, i, 1, i == 255 ? ORDERED : PACKET_ORDERED, 0);
	ADD(writer, WAIT, T0 + 20, .wait = { 1, TEST_TID, false, 1, 0x1000 });
	ADD(writer, RANGE, T0 + 70, .range = { 1, TEST_TID, RANGE_MARK, 0, "mark" });
	DRIVER(writer, EVICTED, 80, 1, GPU_A, EVICTION_TTM);
	finish_trace(writer, T0 + 1011);

	EXPECT_EQ(2 * 256 + 5, same_as_perfetto("out.bin"));
	EXPECT_STREQ(
		"256 of 1 ns on GPU 0 queue 1 (not seen to run)",
		ask("select count(*) || ' of ' || dur || ' ns on ' || thread.name it from slice "
		    "join thread_track t on t.id = track_id join thread using (utid) "
		    "where category = 'dispatch' group by utid, dur"));
}

TEST_F_TIMEOUT(chrome, overlapping_jobs_take_no_more_rows_than_they_need, 120)
{
	struct trace_writer *writer = start_trace("out.bin");

	/* Forty at a time are on the ring. */
	for (u64 i = 0; i < 440; i++) {
		if (i >= 40)
			DRIVER(writer, JOB_DONE, 10 * i, .context = 1, i - 40);
		if (i >= 400)
			continue;
		DRIVER(writer, JOB_QUEUED, 10 * i + 1, 1, GPU_B, .context = 1, i, .name = "sdma0");
		DRIVER(writer, JOB_RUNNING, 10 * i + 2, .context = 1, i);
	}
	finish_trace(writer, T0 + MS);

	ASSERT_TRUE(chrome_agrees("out.bin"));
	EXPECT_STREQ("400 on 40 rows of GPU 1 ring sdma0 in Whole host",
		     ask("select count(*) || ' on ' || count(distinct utid) || ' rows of ' || "
			 "thread.name || ' in ' || p.name it from slice "
			 "join thread_track t on t.id = track_id join thread using (utid) "
			 "join process p using (upid) where depth = 0 and dur = 398"));
}

TEST_F_TIMEOUT(chrome, any_bytes_in_names_give_valid_json, 120)
{
	struct trace_writer *writer = start_trace("out.bin");
	GString *name = g_string_new("caf\xc3\xa9\"}]");
	char *valid;

	for (int byte = 1; byte < 256; byte++)
		g_string_append_c(name, (char)byte);
	valid = g_utf8_make_valid(name->str, -1);
	ADD(writer, PROCESS, T0, .process = { .process = 2, .pid = 7, .name = name->str });
	ADD(writer, THREAD, T0, .thread = { 2, 8, name->str });
	ADD(writer, KERNEL, T0, .kernel = { .kernel = 99, .name = name->str });
	ADD(writer, PROBE, T0, .probe = { 1, 0, name->str, name->str });
	add_packet(writer, T0 + MS, 0, 99, ORDERED, 0);
	ADD(writer, RANGE, T0 + MS, .range = { 2, 8, RANGE_MARK, 0, name->str });
	ADD(writer, RANGE, T0 + MS,
	    .range = { 2, 8, RANGE_MARK, 0, g_strnfill(TRACE_STRING_MAX, 1) });
	DRIVER(writer, JOB_RUNNING, 2 * MS, .context = 1, .name = name->str);
	finish_trace(writer, T0 + 9 * MS);

	ASSERT_TRUE(chrome_agrees("out.bin"));
	EXPECT_EQ(1U, count_with(events_of("agree.json", "X"), "name", valid));
	EXPECT_EQ(1U, count_with(events_of("agree.json", "i"), "name", valid));
	EXPECT_STREQ(valid, ask("select name it from process where pid = 7"));
	EXPECT_STREQ(valid, ask("select name it from thread where tid = 8"));
}

TEST_F_TIMEOUT(chrome, an_empty_trace_is_an_empty_list, 120)
{
	finish_trace(create_trace("out.bin"), T0);
	ASSERT_TRUE(ended_with(run("$GPUTRACE decode -f chrome"), 0));
	EXPECT_EQ(0U, events_of("out.json", "M")->len);
}

static int by_sort_index(const void *first, const void *second)
{
	s64 a = number_of(json_object_object_get(*(json_object *const *)first, "args"),
			  "sort_index");
	s64 b = number_of(json_object_object_get(*(json_object *const *)second, "args"),
			  "sort_index");

	return (a > b) - (a < b);
}

TEST_F_TIMEOUT(chrome, a_job_is_in_order_of_host_and_rank, 120)
{
	g_autoptr(GHashTable) names = g_hash_table_new(NULL, NULL);
	GString *order = g_string_new(NULL);
	GPtrArray *metadata;

	write_sample_job("job", 700 * US);
	ASSERT_LT(2 * SAMPLE_RANKS * 25, same_as_perfetto("job"));
	metadata = events_of("agree.json", "M");
	g_ptr_array_sort(metadata, by_sort_index);
	for (guint i = 0; i < metadata->len; i++) {
		json_object *event = metadata->pdata[i];
		void *pid = GINT_TO_POINTER(number_of(event, "pid"));

		if (has_text(event, "name", "process_name"))
			ASSERT_TRUE(g_hash_table_insert(
				names, pid,
				(char *)text_of(json_object_object_get(event, "args"), "name")));
		if (has_text(event, "name", "process_sort_index"))
			g_string_append_printf(order, "%s; ",
					       (char *)g_hash_table_lookup(names, pid));
	}
	EXPECT_STREQ(
		"First fault: node12 rank 10; Clock error between hosts: up to 1.4 ms; "
		"node2: whole host; node2 rank  0: solver; node2 rank  1: solver; "
		"node2 rank  2: solver; node2 rank  3: solver; node2 rank  4: solver; "
		"node2 rank  5: solver; node12: whole host; node12 rank  6: solver (pid 41870); "
		"node12 rank  7: solver (pid 41871); node12 rank  8: solver (pid 41872); "
		"node12 rank  9: solver (pid 41873); FAULT node12 rank 10: solver (pid 41874); "
		"node12 rank 11: solver (pid 41875); ",
		order->str);
}

TEST_HARNESS_MAIN
