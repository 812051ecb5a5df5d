// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* One recorded workload in every format, each read by a consumer that is not ours. */
#include "lib/agent.h"
#include "lib/perfetto.h"

#define FAULT_SQL(prefix)                         \
	"select extract_arg(arg_set_id, '" prefix \
	".address') it from slice where category = 'fault'"

static int by_text(const void *first, const void *second)
{
	return strcmp(*(char *const *)first, *(char *const *)second);
}

static char *sorted(GPtrArray *lines)
{
	g_ptr_array_sort(lines, by_text);
	g_ptr_array_add(lines, NULL);
	return g_strjoinv("\n", (char **)lines->pdata);
}

static void add_line(GPtrArray *lines, const char *name, s64 start, s64 end)
{
	g_ptr_array_add(lines, g_strdup_printf("%s for %lld ns", name, MAX(end - start, 1)));
}

/* The dispatches and copies, with their lengths */
static char *work_of_json_lines(GPtrArray *objects)
{
	GPtrArray *lines = g_ptr_array_new();

	for (u32 i = 0; i < objects->len; i++) {
		json_object *work = objects->pdata[i];
		bool is_copy = has_text(work, "type", "copy");

		if (is_copy || has_text(work, "type", "dispatch"))
			add_line(lines, is_copy ? "Copy" : text_of(work, "kernel"),
				 number_of(work, "start_ns"), number_of(work, "end_ns"));
	}
	return sorted(lines);
}

static char *work_of_csv(void)
{
	struct result result = run(
		"$GPUTRACE decode -o out.csv && sqlite3 :memory: '.import --csv out.csv/gputrace_kernel_trace.csv k' "
		"'.import --csv out.csv/gputrace_memory_copy_trace.csv c' "
		"\"select json_object('name', name, 'start', a + 0, 'end', b + 0) from ("
		"select Kernel_Name name, Start_Timestamp a, End_Timestamp b from k union all "
		"select 'Copy', Start_Timestamp, End_Timestamp from c)\"");
	GPtrArray *rows = parse_lines(result.out), *lines = g_ptr_array_new();

	ended_with(result, 0);
	for (u32 i = 0; i < rows->len; i++)
		add_line(lines, text_of(rows->pdata[i], "name"), number_of(rows->pdata[i], "start"),
			 number_of(rows->pdata[i], "end"));
	return sorted(lines);
}

static json_object *member(json_object *object, const char *key)
{
	return json_object_object_get(object, key);
}

static char *work_of_legion(GPtrArray *items)
{
	GPtrArray *lines = g_ptr_array_new();

	for (u32 i = 0; i < items->len; i++) {
		json_object *item = items->pdata[i], *interval = member(item, "interval");

		if (member(member(item, "fields"), "grid") || has_text(item, "title", "Copy"))
			add_line(lines, text_of(item, "title"), number_of(interval, "start"),
				 number_of(interval, "stop"));
	}
	return sorted(lines);
}

static void check_formats(struct __test_metadata *_metadata, const char *options)
{
	struct comparison found;
	const char *address, *work;
	GPtrArray *items;

	if (perfetto_missing())
		SKIP(return, "%s", perfetto_missing());
	ASSERT_TRUE(ended_with(steps_on_gpu("--gpus 2",
					    "ulimit -c 0; gputrace record %s -- sh -c "
					    "'launch --threads 2 --gpus 2 && fault; :' >app.out",
					    options),
			       0));

	/* JSON Lines against the emulator's log, and the others against those */
	found = compare_with_gpu(WHOLE_TRACE);
	EXPECT_EQ(0, found.differences);
	EXPECT_GT(found.dispatches, 400);
	EXPECT_GT(found.copies, 20);
	ASSERT_EQ(1, of_type(found.truth, "fault")->len);
	address = text_of(of_type(found.truth, "fault")->pdata[0], "address");
	EXPECT_EQ(1, count_with(of_type(found.decoded, "fault"), "address", address));
	work = work_of_json_lines(found.decoded);

	EXPECT_TRUE(perfetto_agrees("out.bin"));
	EXPECT_STREQ(address, perfetto_answer("agree.pftrace", FAULT_SQL("debug")));
	EXPECT_TRUE(chrome_agrees("out.bin"));
	EXPECT_STREQ(address, perfetto_answer("agree.json", FAULT_SQL("args")));
	EXPECT_TRUE(g_str_equal(work, work_of_csv()));

	items = parse_lines(
		run("$GPUTRACE decode -o out.legion && $TOP/tests/legion/check out.legion").out);
	EXPECT_TRUE(g_str_equal(work, work_of_legion(items)));
	ASSERT_EQ(1, count_with(items, "title", "Memory access fault"));
	EXPECT_STREQ(address,
		     text_of(member(first_with(items, "title", "Memory access fault"), "fields"),
			     "address"));
}

AGENT_TEST(estimated_times)
{
	check_formats(_metadata, "");
}

AGENT_TEST(exact_times)
{
	check_formats(_metadata, "--gpu-time");
}

AGENT_TEST(a_hung_kernel_is_long_however_the_read_index_moves)
{
	static const char *const options[] = { "--gpus 2", "--gpus 2 --read-index late" };

	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		json_object *hung = NULL;
		GPtrArray *dispatches;

		ASSERT_TRUE(ended_with(
			steps_on_gpu(
				options[i],
				"attach --hang-timeout 2 -- hsa_faults --case hang_kernel >app.out\n"
				"await grep -q 'GPU hang' record.err; kill $recorder; wait $recorder || :"),
			0));
		dispatches = of_type(decode_trace("out.bin"), "dispatch");
		for (u32 k = 0; k < dispatches->len; k++)
			if (strstr(text_of(dispatches->pdata[k], "kernel"),
				   text_of(first_with(load_lines("app.out"), "type", "expected"),
					   "kernel")))
				hung = dispatches->pdata[k];
		ASSERT_NE(NULL, hung);
		EXPECT_GT(number_of(hung, "end_ns") - number_of(hung, "start_ns"),
			  (s64)NSEC_PER_SEC);
		EXPECT_TRUE(contains(run("$GPUTRACE report --around-fault").out, "stall"));
	}
}

TEST_HARNESS_MAIN
