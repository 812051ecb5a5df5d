// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What 'gputrace decode' makes of the driver's records. */
#include <sys/resource.h>

#include "lib/harness.h"
#include "lib/traces.h"

#define FENCE(number) .context = 40, .sequence = (number)
#define PAGE	      0x7f0000001000

/* clang-format off */
FIXTURE(driver) { struct trace_writer *writer; };
FIXTURE_SETUP(driver) { enter_scratch_directory(); self->writer = start_trace("out.bin"); }
FIXTURE_TEARDOWN(driver) {}
/* clang-format on */

static GPtrArray *decoded(struct trace_writer *writer)
{
	finish_trace(writer, T0 + 10 * NSEC_PER_SEC);
	return decode_trace("out.bin");
}

static char *row_of(json_object *object, char **keys)
{
	GString *row = g_string_new(NULL);

	for (char **key = keys; *key; key++) {
		json_object *value;

		g_string_append(row, key == keys ? "" : " ");
		if (!json_object_object_get_ex(object, *key, &value))
			g_string_append(row, "absent");
		else if (value && g_str_has_suffix(*key, "_ns"))
			g_string_append_printf(row, "%llu", json_object_get_int64(value) - T0);
		else if (json_object_is_type(value, json_type_string))
			g_string_append(row, json_object_get_string(value));
		else
			g_string_append(row, json_object_to_json_string_ext(value, 0));
	}
	return row->str;
}

static int by_text(const void *first, const void *second)
{
	return strcmp(*(char *const *)first, *(char *const *)second);
}

/* Those members of each object of @type, with times counted from T0. The rows are sorted. */
static const char *rows(GPtrArray *all, const char *type, const char *keys)
{
	GPtrArray *objects = of_type(all, type), *found = g_ptr_array_new();

	for (guint i = 0; i < objects->len; i++)
		g_ptr_array_add(found, row_of(objects->pdata[i], g_strsplit(keys, " ", 0)));
	g_ptr_array_sort(found, by_text);
	g_ptr_array_add(found, NULL);
	return g_strjoinv("; ", (char **)found->pdata);
}

TEST_F(driver, jobs_are_joined_by_fence_in_any_order_and_lack_what_is_missing)
{
	struct trace_writer *writer = self->writer;

	DRIVER(writer, JOB_DONE, 5, FENCE(0));
	DRIVER(writer, JOB_QUEUED, 10, 1, GPU_B, FENCE(1), .name = "gfx");
	DRIVER(writer, JOB_QUEUED, 11, 0, GPU_A, .context = 41, 1, .name = "sdma0");
	DRIVER(writer, JOB_RUNNING, 20, FENCE(1));
	DRIVER(writer, JOB_DONE, 32, FENCE(2));
	DRIVER(writer, JOB_RUNNING, 22, 9, FENCE(2));
	DRIVER(writer, JOB_QUEUED, 12, 1, GPU_B, FENCE(2), .name = "gfx");
	ADD(writer, LOST, T0 + 23, .lost = { 1, "output" });
	DRIVER(writer, JOB_RUNNING, 25, FENCE(1));
	DRIVER(writer, JOB_DONE, 30, FENCE(1));
	DRIVER(writer, JOB_QUEUED, 13, 1, GPU_B, FENCE(3), .name = "gfx");
	DRIVER(writer, JOB_DONE, 33, FENCE(3));
	EXPECT_STREQ("40 0 null null null null null 5; 40 1 4100 1 gfx 10 20 30; "
		     "40 2 4100 1 gfx 12 22 32; 40 3 4100 1 gfx 13 null 33; "
		     "41 1 null 0 sdma0 11 null null",
		     rows(decoded(writer), "job",
			  "context seqno pid gpu ring submit_ns start_ns end_ns"));
}

TEST_F(driver, a_made_up_number_is_hidden_and_may_come_again)
{
	struct trace_writer *writer = self->writer;

	DRIVER(writer, JOB_DONE, 5, .sequence = 1);
	DRIVER(writer, JOB_QUEUED, 10, .sequence = 1);
	DRIVER(writer, JOB_RUNNING, 11, .sequence = 1);
	DRIVER(writer, JOB_QUEUED, 20, .sequence = 1);
	DRIVER(writer, JOB_RUNNING, 21, .sequence = 1);
	DRIVER(writer, JOB_DONE, 22, .sequence = 1);
	DRIVER(writer, JOB_QUEUED, 30, .sequence = 1);
	ADD(writer, LOST, T0 + 31, .lost = { 3, "driver" });
	DRIVER(writer, JOB_DONE, 32, .sequence = 1);
	EXPECT_STREQ("null null 10 11 null; null null 20 21 22; null null 30 null null; "
		     "null null null null 32; null null null null 5",
		     rows(decoded(writer), "job", "context seqno submit_ns start_ns end_ns"));
}

TEST_F(driver, a_copy_takes_its_jobs_times_and_a_move_is_an_instant)
{
	struct trace_writer *writer = self->writer;
	GPtrArray *all;

	DRIVER(writer, COPY, 10, 1, GPU_A, FENCE(1), 0x1000, 0x2000, 100);
	DRIVER(writer, JOB_QUEUED, 11, 0, GPU_A, FENCE(1), .name = "sdma0");
	DRIVER(writer, COPY, 12, 0, GPU_B, .address = 0, 0x3000, 200);
	DRIVER(writer, COPY, 13, 1, GPU_A, FENCE(2), 0x4000, 0x5000, 300);
	DRIVER(writer, JOB_RUNNING, 20, FENCE(1));
	DRIVER(writer, JOB_DONE, 30, FENCE(1));
	DRIVER(writer, MOVE, 40, 1, GPU_A, .from = DOMAIN_VRAM, DOMAIN_GTT, .bytes = 400);
	DRIVER(writer, MOVE, 41, .to = DOMAIN_SYSTEM, .bytes = 500);
	all = decoded(writer);
	EXPECT_STREQ(
		"100 copy 4100 0 0x1000 0x2000 absent absent 10 20 30; "
		"200 copy null 1 0x0 0x3000 absent absent 12 null null; "
		"300 copy 4100 0 0x4000 0x5000 absent absent 13 null null; "
		"400 buffer 4100 0 absent absent vram gtt absent 40 40; "
		"500 buffer null null absent absent null system absent 41 41",
		rows(all, "move", "bytes kind pid gpu src dst from to submit_ns start_ns end_ns"));
	EXPECT_STREQ("sdma0 11 20 30", rows(all, "job", "ring submit_ns start_ns end_ns"));
}

TEST_F(driver, evictions_nest_on_each_gpu_of_each_process)
{
	struct trace_writer *writer = self->writer;

	ADD(writer, PROCESS, T0, .process = { 2, 77 });
	DRIVER(writer, RESTORED, 5, 1, GPU_A);
	DRIVER(writer, EVICTED, 10, 1, GPU_A, EVICTION_TTM);
	DRIVER(writer, EVICTED, 11, 1, GPU_A, EVICTION_SVM);
	DRIVER(writer, EVICTED, 12, 1, GPU_B, EVICTION_CHECKPOINT_RESTORE);
	DRIVER(writer, EVICTED, 13, 2, GPU_A, 99);
	ADD(writer, LOST, T0 + 14, .lost = { 1, "calls" });
	DRIVER(writer, RESTORED, 20, 1, GPU_A);
	DRIVER(writer, RESTORED, 21, 1, GPU_A);
	DRIVER(writer, RESTORED, 22, 2, GPU_A);
	DRIVER(writer, EVICTED, 30, 2, GPU_A, EVICTION_USERPTR);
	ADD(writer, LOST, T0 + 31, .lost = { 2, "smi" });
	DRIVER(writer, RESTORED, 32, 2, GPU_A);
	EXPECT_STREQ("10 21 4100 0 ttm; 11 20 4100 0 svm; 12 null 4100 1 checkpoint-restore; "
		     "13 22 77 0 null; 30 null 77 0 userptr; null 32 77 0 null; null 5 4100 0 null",
		     rows(decoded(writer), "eviction", "start_ns end_ns pid gpu trigger"));
}

TEST_F(driver, a_failed_restore_marks_only_the_evictions_that_it_concerns)
{
	struct trace_writer *writer = self->writer;

	for (u32 process = 2; process <= 4; process++)
		ADD(writer, PROCESS, T0, .process = { process, process });
	DRIVER(writer, EVICTED, 10, 1, GPU_A);
	DRIVER(writer, EVICTED, 11, 1, GPU_B);
	DRIVER(writer, RESTORE_FAILED, 12, 1, GPU_B);
	DRIVER(writer, RESTORED, 13, 1, GPU_A);
	DRIVER(writer, RESTORED, 14, 1, GPU_B);

	DRIVER(writer, EVICTED, 20, 2, GPU_A);
	DRIVER(writer, RESTORED, 21, 2, GPU_A);
	DRIVER(writer, EVICTED, 22, 2, GPU_A);
	DRIVER(writer, EVICTED, 23, 2, GPU_B);
	DRIVER(writer, RESTORED, 24, 2, GPU_A);
	DRIVER(writer, RESTORE_FAILED, 25, 2, 0, .error = 12);

	DRIVER(writer, RESTORE_FAILED, 30, 3, 0);
	DRIVER(writer, RESTORE_FAILED, 31, 3, 0);
	DRIVER(writer, RESTORED, 32, 3, GPU_B);

	DRIVER(writer, EVICTED, 40, 4, GPU_A);
	DRIVER(writer, RESTORED, 41, 4, GPU_A);
	DRIVER(writer, RESTORE_FAILED, 5 * NSEC_PER_SEC, 4, GPU_A);
	EXPECT_STREQ("10 13 0 false; 11 14 1 true; 20 21 0 false; 22 24 0 true; 23 null 1 true; "
		     "40 41 0 false; null 32 1 true; null null 0 true",
		     rows(decoded(writer), "eviction", "start_ns end_ns gpu restore_failed"));
}

TEST_F(driver, migrations_and_paging_pair_by_address)
{
	struct trace_writer *writer = self->writer;
	GPtrArray *all;

	DRIVER(writer, PAGING_STARTED, 10, 1, GPU_B, .flags = ACCESS_WRITE, .address = PAGE);
	DRIVER(writer, MIGRATION_STARTED, 11, 1, GPU_B, MIGRATION_GPU_FAULT, 0, GPU_B,
	       .address = PAGE, .bytes = 8192);
	DRIVER(writer, MIGRATION_STARTED, 12, 1, GPU_B, MIGRATION_TTM, GPU_B, 0, .address = 0x1000,
	       .bytes = 1);
	DRIVER(writer, MIGRATION_ENDED, 13, 1, GPU_B, MIGRATION_GPU_FAULT, 0, GPU_B,
	       .address = PAGE, .bytes = 8192);
	DRIVER(writer, PAGING_ENDED, 14, 1, GPU_B, .to = GPU_B, .address = PAGE);
	DRIVER(writer, MIGRATION_ENDED, 15, 1, GPU_B, MIGRATION_PREFETCH, GPU_A, GPU_B, .error = 12,
	       .address = 0x1000, .bytes = 2);
	DRIVER(writer, PAGING_STARTED, 20, 1, GPU_B, .flags = ACCESS_READ, .address = PAGE);
	DRIVER(writer, PAGING_STARTED, 21, 1, GPU_B, .flags = ACCESS_READ, .address = PAGE);
	DRIVER(writer, PAGING_ENDED, 22, 1, GPU_A, .address = PAGE);
	DRIVER(writer, PAGING_ENDED, 23, 1, GPU_B, .address = PAGE);
	all = decoded(writer);
	EXPECT_STREQ(
		"11 13 4100 1 0x7f0000001000 8192 null 1 gpu-fault 0; "
		"12 null 4100 1 0x1000 1 1 null ttm null; null 15 4100 1 0x1000 2 0 1 prefetch 12",
		rows(all, "migration",
		     "start_ns end_ns pid gpu address bytes from to trigger error"));
	EXPECT_STREQ(
		"10 14 1 [\"write\"] true; 20 null 1 [\"read\"] null; 21 23 1 [\"read\"] false; "
		"null 22 0 [] false",
		rows(all, "paging", "start_ns end_ns gpu access migrated"));
}

TEST_F(driver, single_records_pass_through_and_unknown_ones_do_not)
{
	struct trace_writer *writer = self->writer;
	GPtrArray *all;

	DRIVER(writer, UNMAPPED, 10, 1, GPU_A, UNMAP_BY_CPU, .address = PAGE, .bytes = 4096);
	DRIVER(writer, RETRIES, 11, 1, GPU_B, .address = PAGE, .count = 500);
	DRIVER(writer, QUEUE_CREATED, 12, 1, GPU_A, .address = PAGE, .bytes = 64, .name = "sdma");
	DRIVER(writer, QUEUE_DESTROYED, 13, 1, .sequence = 0);
	ADD(writer, DRIVER, T0, .driver = { 99 });
	ADD(writer, ALARM, T0, .alarm = { 99, .count = 1 });
	all = decoded(writer);
	EXPECT_STREQ("10 4100 0 0x7f0000001000 4096 cpu-unmap",
		     rows(all, "unmap", "time_ns pid gpu address bytes trigger"));
	EXPECT_STREQ("11 1 0x7f0000001000 500", rows(all, "retries", "time_ns gpu address count"));
	EXPECT_STREQ("12 created sdma 0x7f0000001000 64 null; 13 destroyed null null null 0",
		     rows(all, "driver_queue", "time_ns action kind ring_address bytes id"));
	EXPECT_EQ(0, of_type(all, "alarm")->len + of_type(all, "interrupt")->len);
	EXPECT_TRUE(contains(run("$GPUTRACE decode").err, "0 copies, 1 unmap, 500 retries\n"));
}

TEST_F(driver, alarms_are_at_the_time_that_they_were_seen)
{
	struct trace_writer *writer = self->writer;
	GPtrArray *all;

	ALARM(writer, FAULT, 10, 1, 0, GPU_B, 32770, ACCESS_READ | ACCESS_EXECUTE, 0x841051, PAGE,
	      3, .name = "solver", "gfxhub", "TCP");
	ALARM(writer, MORE_FAULTS, 11, 0, 55, 0, .count = 900);
	ALARM(writer, FAULT, 12, 1, .unmapped_ns = T0);
	ALARM(writer, TIMEOUT, 20, 0, 55, GPU_A, .unit = "gfx");
	ALARM(writer, RECOVERY, 21, .gpu = GPU_A);
	ALARM(writer, QUEUE_RESET, 22, .gpu = GPU_A);
	ALARM(writer, ECC, 23, .gpu = GPU_B);
	ALARM(writer, POISON, 24, 1, 0, GPU_B);
	ALARM(writer, RESET_ENDED, 29, .gpu = GPU_A);
	ALARM(writer, RESET_STARTED, 30, .gpu = GPU_A);
	ALARM(writer, RESET_STARTED, 31, .gpu = GPU_B);
	ALARM(writer, RESET_ENDED, 32, .gpu = GPU_A);
	all = decoded(writer);
	EXPECT_STREQ(
		"10 4100 solver 1 0x7f0000001000 32770 [\"read\",\"execute\"] gfxhub TCP 0x841051 3 false; "
		"11 55 null null 0x0 null [] null null null 900 true",
		rows(all, "interrupt",
		     "time_ns pid process gpu address pasid access hub block status count repeat"));
	EXPECT_STREQ("20 timeout 55 0 gfx; 21 recovery null 0 null; 22 queue-reset null 0 null; "
		     "23 ecc null 1 null; 24 poison 4100 1 null",
		     rows(all, "alarm", "time_ns kind pid gpu ring"));
	EXPECT_STREQ("0 30 32; 0 null 29; 1 31 null", rows(all, "reset", "gpu start_ns end_ns"));
	EXPECT_TRUE(contains(run("$GPUTRACE decode").err,
			     "0 copies, 1 fault interrupt, 3 resets, 5 alarms\n"));
}

TEST_F(driver, hostile_names_stay_text)
{
	const char *name = "\"},\\\n\033[2J\xff", *valid = "\"},\\\n\033[2J\xef\xbf\xbd";
	char *longest = g_strnfill(TRACE_STRING_MAX, '\1');
	GPtrArray *all;

	DRIVER(self->writer, JOB_QUEUED, 1, FENCE(1), .name = name);
	DRIVER(self->writer, JOB_QUEUED, 2, FENCE(2), .name = longest);
	DRIVER(self->writer, QUEUE_CREATED, 3, .name = name);
	ALARM(self->writer, TIMEOUT, 4, .unit = name);
	ALARM(self->writer, FAULT, 5, 0, 55, .count = 1, .name = longest, longest, longest);
	all = decoded(self->writer);
	EXPECT_STREQ(g_strdup_printf("%.63s; %s", longest, valid), rows(all, "job", "ring"));
	EXPECT_STREQ(valid, rows(all, "driver_queue", "kind"));
	EXPECT_STREQ(valid, rows(all, "alarm", "ring"));
	EXPECT_EQ(3 * TRACE_STRING_MAX + 2, strlen(rows(all, "interrupt", "process hub block")));
	EXPECT_EQ(NULL, strchr(run("$GPUTRACE decode").err, '\033'));
}

TEST_F_TIMEOUT(driver, millions_of_halves_take_bounded_memory, 300)
{
	struct trace_writer *writer = self->writer;

	for (u32 i = 1; i <= 500000; i++) {
		char ring[16];

		snprintf(ring, sizeof(ring), "%u", i);
		DRIVER(writer, COPY, i, 1, GPU_A, FENCE(i));
		DRIVER(writer, JOB_RUNNING, i, 1, GPU_A, .sequence = i, .name = ring);
		DRIVER(writer, EVICTED, i, i % 2 ?: i, GPU_A);
		DRIVER(writer, MIGRATION_STARTED, i, 1, GPU_A, .address = i);
		DRIVER(writer, PAGING_STARTED, i, 1, i, .address = i);
		ADD(writer, ALARM, T0 + i, .alarm = { ALARM_MORE_FAULTS, 0, i, GPU_A, .count = i });
		if (i % 10000 == 0)
			trace_writer_sync(writer);
	}
	finish_trace(writer, T0 + MS);

	for (int json = 0; json < 2; json++) {
		struct result result =
			run("$GPUTRACE decode -o /dev/null -f %s", json ? "jsonl" : "perfetto");
		struct rusage usage;

		ASSERT_TRUE(ended_with(result, 0));
		EXPECT_TRUE(contains(result.err,
				     "500000 driver jobs, 500000 moves, 500000 evictions, "
				     "500000 migrations, 500000 page-ins\n"));
		EXPECT_TRUE(contains(result.err, "too much work was unfinished at once"));
		getrusage(RUSAGE_CHILDREN, &usage);
		printf("# %ld MiB\n", usage.ru_maxrss / 1024);
		EXPECT_MEMORY_LE(usage.ru_maxrss, 48 * 1024);
	}
}

TEST_HARNESS_MAIN
