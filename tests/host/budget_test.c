// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* One process passes each of the recorder's limits, and another must not notice. */
#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "capture/process.h"
#include "lib/feed.h"
#include "lib/footprint.h"
#include "lib/harness.h"
#include "lib/mute_file.h"
#include "lib/traces.h"
#include "probes/peeks.h"
#include "trace/codec.h"
#include "trace/reader.h"
#include "util/clock.h"

#define MEMORY		 (32 * MiB)
#define CULPRIT		 7
#define NOWHERE		 0x200000000000ULL
#define INNOCENT_TID	 99
#define INNOCENT_PACKETS 8

static struct feed *feed;
static char *error;

/* What the trace says */
static struct {
	u64 of_type[RECORD_TYPE_LIMIT];
	u64 innocent_kernels, named_kernels, sized_frees, refusals, unreadable_packets,
		unreadable_calls;
	u32 innocent_gaps;
	GString *gaps;
} seen;

FIXTURE(budget){};

FIXTURE_SETUP(budget)
{
	enter_scratch_directory();
	log_divert(&error);
}

FIXTURE_TEARDOWN(budget)
{
}

/* Leaves the culprit as the current process. */
static void start(u64 memory)
{
	feed = feed_open("kernels.hsaco", create_trace,
			 (struct decoder_options){ .memory = memory });
	feed_process(feed, CULPRIT, getuid());
	feed_queue(feed);
}

static u64 count_of(const struct record_lost *lost, const char *source)
{
	return g_str_equal(lost->source, source) ? lost->count : 0;
}

static void note(const struct record *record)
{
	seen.of_type[record->type]++;
	if (record->type == RECORD_PACKET && record->packet.kernel) {
		seen.named_kernels++;
		seen.innocent_kernels += record->packet.tid == INNOCENT_TID;
	} else if (record->type == RECORD_FREE) {
		seen.sized_frees += !!record->buffer.bytes;
	} else if (record->type == RECORD_LOST) {
		seen.refusals += count_of(&record->lost, "budget");
		seen.unreadable_packets += count_of(&record->lost, "unreadable packets");
		seen.unreadable_calls += count_of(&record->lost, "unreadable calls");
	} else if (record->type == RECORD_PROBE) {
		seen.innocent_gaps += record->probe.process == 1;
		g_string_append_printf(seen.gaps, "%s\n", record->probe.detail);
	}
}

/* The first process launches kernels that the recorder must fetch and name. Was it unharmed? */
static bool finish(void)
{
	struct trace_version version;
	struct trace_reader *reader;
	struct record record;

	trace_writer_sync(feed->writer);
	feed->tgid = getpid();
	for (int i = 0; i < INNOCENT_PACKETS; i++)
		feed->ring[i] = fed_dispatch(feed, 0);
	feed_packet(feed, INNOCENT_TID, INNOCENT_PACKETS - 1, SEEN_RUNG | SEEN_TRUNCATED,
		    feed->ring[0]);
	feed_finish(feed);
	seen.gaps = g_string_new(NULL);
	if (trace_reader_open(open("out.bin", O_RDONLY), &version, &reader))
		g_error("cannot read the trace");
	while (trace_reader_next(reader, &record) == TRACE_RECORD)
		note(&record);
	return seen.innocent_kernels == INNOCENT_PACKETS && !seen.innocent_gaps;
}

static u64 settled_heap(void)
{
	trace_writer_sync(feed->writer);
	return heap_bytes();
}

static void add_queue(u64 number, u32 slots, u64 ring)
{
	struct queue_event found = {
		.address = NOWHERE + number * PAGE_BYTES,
		.queue = { .ring = ring, .doorbell = number + 1, .slots = slots }
	};
	struct ioctl_event made = { .arguments.create_queue = {
					    .ring = ring,
					    .read_index_address =
						    found.address +
						    offsetof(struct hsa_queue, read_index),
					    .type = KFD_QUEUE_AQL,
					    .id = number % CREATED_RINGS_MAX } };

	feed_event(feed, &made, EVENT_IOCTL, KFD_CREATE_QUEUE, 1);
	feed_event(feed, &found, EVENT_QUEUE, 0, 1);
}

static void ring(u64 queue, u64 index, u32 detail, struct aql_packet packet)
{
	struct long_packet_event full = {
		.seen = { .doorbell = queue + 1, .index = index, .packet = packet },
		.signal.signal.value = 2
	};

	feed_event(feed, &full, EVENT_PACKET, detail, 1);
}

static void flood_queues(u64 i)
{
	add_queue(i, QUEUE_SLOTS_MAX, NOWHERE);
	ring(i, 0, SEEN_RUNG, fed_dispatch(feed, 0));
}

static void flood_reserved_slots(u64 i)
{
	if (!(i % 65536))
		add_queue(i / 65536, FED_SLOTS, NOWHERE);
	ring(i / 65536, i, 0, (struct aql_packet){ .type = AQL_INVALID });
}

static void flood_signals(u64 i)
{
	if (!i)
		add_queue(0, FED_SLOTS, NOWHERE);
	ring(0, i, SEEN_RUNG | SEEN_SIGNAL,
	     (struct aql_packet){ .type = AQL_BARRIER_AND,
				  .completion_signal = NOWHERE + i / 16 * 64 });
}

static void flood_with(enum event_kind kind, u64 i)
{
	static u64 storage[(sizeof(struct peek_event) + PEEK_BYTES_MAX) / sizeof(u64)];

	((struct peek_event *)storage)->address = NOWHERE + i * PEEK_BYTES_MAX;
	feed_event(feed, storage, kind, PEEK_BYTES_MAX, 1 + i / 16);
}

static void flood_peeks(u64 i)
{
	flood_with(EVENT_PEEK, i);
}

static void flood_glimpses(u64 i)
{
	flood_with(EVENT_GLIMPSE, i);
}

static void flood_calls(u64 i)
{
	feed_event(feed, &(struct call_event){ .frame = NOWHERE - i }, EVENT_CALL,
		   API_hsa_memory_allocate, 1 + i / 64);
}

static void flood_buffers(u64 i)
{
	feed_call(feed, 1, API_hsa_memory_allocate, 0, PAGE_BYTES, NOWHERE + i * PAGE_BYTES);
}

static void flood_blocks(u64 i)
{
	struct ioctl_event made = { .arguments.alloc = { NOWHERE + i * PAGE_BYTES, PAGE_BYTES,
							 i + 1, .flags = KFD_MEMORY_VRAM } };

	feed_event(feed, &made, EVENT_IOCTL, KFD_ALLOC_MEMORY, 1);
}

static void flood_code_objects(u64 i)
{
	struct code_event loaded = { .load_delta = ~0ULL - i * 16 };

	memset(loaded.uri, 'x', sizeof(loaded.uri));
	feed_event(feed, &loaded, EVENT_CODE, 0, 1);
}

static void check_flood(struct __test_metadata *_metadata, void (*flood)(u64 i), u64 count,
			const char *gap)
{
	u64 before;

	start(MEMORY);
	before = settled_heap();
	for (u64 i = 0; i < count; i++) {
		flood(i);
		if (!(i % 1024))
			trace_writer_sync(feed->writer);
	}
	/* A quarter is the process's, and the writer has buffers. */
	EXPECT_MEMORY_LE(settled_heap(), before + MEMORY / 4 + 4 * MiB);
	EXPECT_TRUE(finish());
	EXPECT_TRUE(contains(seen.gaps->str, gap));
	EXPECT_GT(seen.refusals, count / 16);
}

#define FLOOD_TEST(table, count, gap)                                   \
	TEST_F_TIMEOUT(budget, a_flood_of_##table##_is_capped, 120)     \
	{                                                               \
		check_flood(_metadata, flood_##table, count,            \
			    "share of the recorder's memory, so " gap); \
	}

FLOOD_TEST(queues, 1000, "some of its packets")
FLOOD_TEST(reserved_slots, 100000, "some of its packets")
FLOOD_TEST(signals, 400000, "some of its work")
FLOOD_TEST(peeks, 2000, "some of its calls")
FLOOD_TEST(glimpses, 2000, "some of its faults")
FLOOD_TEST(calls, 200000, "some of its calls")
FLOOD_TEST(buffers, 300000, "some of its buffers")
FLOOD_TEST(blocks, 300000, "some of its buffers")
FLOOD_TEST(code_objects, 8000, "some of its kernels")

TEST_F(budget, a_users_processes_leave_room_for_others_and_give_all_back)
{
	u64 before;

	start(MEMORY);
	before = settled_heap();
	for (u32 tgid = 100; tgid < 120; tgid++) {
		feed_process(feed, tgid, getuid() + 1);
		for (int i = 0; i < 500; i++)
			flood_peeks(i);
	}
	EXPECT_MEMORY_LE(settled_heap(), before + MEMORY / 2);
	feed->tgid = CULPRIT;
	flood_buffers(0);
	feed_call(feed, 1, API_hsa_memory_free, NOWHERE, 0, 0);
	for (feed->tgid = 100; feed->tgid < 120; feed->tgid++)
		feed_event(feed, &(struct event){ 0 }, EVENT_EXIT, 0, 1);
	EXPECT_MEMORY_LE(settled_heap(), before + 2 * MiB);
	feed_process(feed, 200, getuid() + 1);
	flood_buffers(0);
	feed_call(feed, 1, API_hsa_memory_free, NOWHERE, 0, 0);
	EXPECT_TRUE(finish());
	EXPECT_EQ(2, seen.sized_frees);
}

TEST_F(budget, queues_and_threads_have_a_count_too)
{
	start(0);
	for (int i = 0; i < RINGS_MAX + 100; i++)
		add_queue(i, FED_SLOTS, NOWHERE);
	for (int tid = 1; tid <= 20000; tid++)
		feed_call(feed, tid, API_hsa_memory_allocate, 0, 0, 0);
	EXPECT_TRUE(finish());
	EXPECT_EQ(101, seen.refusals);
	EXPECT_EQ(16384, seen.unreadable_calls);
}

TEST_F(budget, idle_threads_do_not_keep_the_code_that_they_offered)
{
	static u64 storage[(sizeof(struct peek_event) + PEEK_BYTES_MAX) / sizeof(u64)];
	struct call_event offer = { .frame = NOWHERE, .arguments = { NOWHERE, PEEK_BYTES_MAX } };
	u64 before;

	start(16384 * MiB);
	before = settled_heap();
	((struct peek_event *)storage)->address = NOWHERE;
	for (u32 tid = 1; tid <= 128 * MiB / PEEK_BYTES_MAX; tid++) {
		feed_event(feed, storage, EVENT_PEEK, PEEK_BYTES_MAX, tid);
		feed_event(feed, &offer, EVENT_CALL, API_hsa_code_object_reader_create_from_memory,
			   tid);
	}
	EXPECT_MEMORY_LE(settled_heap(), before + 40 * MiB);
	EXPECT_TRUE(finish());
	EXPECT_EQ(0, seen.refusals);
}

TEST_F(budget, huge_queues_make_no_long_loops)
{
	void *zeros = mmap(NULL, (u64)QUEUE_SLOTS_MAX * sizeof(struct aql_packet), PROT_READ,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	u64 began = clock_ns(CLOCK_THREAD_CPUTIME_ID), leaps = 1000;

	start(0);
	add_queue(0, QUEUE_SLOTS_MAX, (u64)zeros);
	for (u64 i = 1; i <= leaps; i++)
		ring(0, i << 40, SEEN_RUNG | SEEN_TRUNCATED, fed_dispatch(feed, 0));
	EXPECT_LT(clock_ns(CLOCK_THREAD_CPUTIME_ID) - began, 2 * NSEC_PER_SEC);
	EXPECT_TRUE(finish());
	EXPECT_EQ(leaps * QUEUE_SLOTS_MAX, seen.unreadable_packets);
}

TEST_F(budget, a_list_in_a_call_is_cut)
{
	struct call_event call = { .frame = NOWHERE, .arguments = { G_MAXUINT32, NOWHERE } };

	start(0);
	for (int i = 0; i < 16; i++)
		flood_peeks(i);
	feed_event(feed, &call, EVENT_CALL, API_hsa_amd_agents_allow_access, 1);
	feed_event(feed, &(struct return_event){ .frame = NOWHERE }, EVENT_RETURN, 0, 1);
	EXPECT_TRUE(finish());
	EXPECT_EQ(4096, seen.of_type[RECORD_ACCESS]);
	EXPECT_EQ(1, seen.unreadable_calls);
}

TEST_F_TIMEOUT(budget, endless_faults_are_counted, 120)
{
	const u64 faults = 5000;

	start(0);
	for (u64 i = 0; i < faults; i++)
		feed_event(feed, &(struct fault_event){ .data.gpu = 1 }, EVENT_FAULT,
			   FAULT_LOOKED_UP, 1);
	feed->tgid = getpid();
	feed_event(feed, &(struct fault_event){ .data.gpu = 1 }, EVENT_FAULT, 0, 1);
	EXPECT_TRUE(finish());
	EXPECT_GT(seen.of_type[RECORD_FAULT], 400);
	EXPECT_LT(seen.of_type[RECORD_FAULT], 700);
	EXPECT_GE(seen.of_type[RECORD_FAULT] + seen.refusals, faults + 1);
}

static struct process *fed_process(void)
{
	return g_hash_table_lookup(feed->decoder->processes, as_key(feed->tgid));
}

/* Siblings of the current process run up their user's tab. */
static void exhaust_time(enum expense expense)
{
	u32 tgid = feed->tgid;

	for (u32 sibling = 100; sibling < 104; sibling++) {
		feed_process(feed, sibling, getuid());
		budget_spend(fed_process(), expense, now_ns() - 10 * NSEC_PER_SEC, false);
	}
	feed->tgid = tgid;
}

TEST_F(budget, siblings_that_waste_time_do_not_hide_a_fault)
{
	start(0);
	exhaust_time(EXPENSE_CODE);
	EXPECT_FALSE(budget_allows(fed_process(), EXPENSE_CODE));
	EXPECT_TRUE(budget_allows(fed_process(), EXPENSE_SNAPSHOTS));
	EXPECT_TRUE(budget_allows(fed_process(), EXPENSE_LIBRARIES));
	exhaust_time(EXPENSE_SNAPSHOTS);
	for (int i = 0; i < 2; i++)
		feed_event(feed, &(struct fault_event){ .data.gpu = 1 }, EVENT_FAULT,
			   FAULT_LOOKED_UP, 1);
	finish();
	EXPECT_EQ(1, seen.of_type[RECORD_FAULT]);
}

TEST_F(budget, siblings_that_fill_memory_do_not_hide_a_fault)
{
	start(MEMORY);
	for (u32 sibling = 100; sibling < 103; sibling++) {
		feed_process(feed, sibling, getuid());
		for (int i = 0; i < 100000; i++)
			flood_buffers(i);
	}
	feed->tgid = CULPRIT;
	EXPECT_LT(budget_room(fed_process(), EXPENSE_BUFFERS), KiB);
	feed_event(feed, &(struct fault_event){ .data.gpu = 1 }, EVENT_FAULT, FAULT_LOOKED_UP, 2);
	finish();
	EXPECT_EQ(1, seen.of_type[RECORD_FAULT]);
}

/* The culprit launches an unknown kernel, so the recorder reads a list of @count, with no end. */
static void list_code(u32 count, const char *uri)
{
	struct process *process = fed_process();
	struct hsa_loader_node *nodes = g_new(struct hsa_loader_node, count);
	static struct hsa_loader_debug debug;

	for (u32 i = 0; i < count; i++)
		nodes[i] = (struct hsa_loader_node){ NOWHERE + i * MiB, (u64)uri,
						     .next = (u64)&nodes[(i + 1) % count] };
	debug.first = (u64)nodes;
	process->loader_debug = (u64)&debug;
	feed_packet(feed, 1, 0, SEEN_RUNG, fed_dispatch(feed, 0));
}

static char *uri_of(const char *name)
{
	return g_strdup_printf("file://%s/%s", g_get_current_dir(), name);
}

TEST_F_TIMEOUT(budget, a_loader_list_of_fifos_is_soon_left_alone, 120)
{
	u64 began;

	start(0);
	ASSERT_EQ(0, mkfifo("fifo", 0666));
	began = now_ns();
	list_code(70000, uri_of("fifo"));
	EXPECT_LT(now_ns() - began, 3 * NSEC_PER_SEC);
	/* Nor may it go on round after round. */
	for (u64 i = 0; i < 100; i++) {
		struct code_event loaded = { .executable = 1 };

		feed_sample(feed);
		g_strlcpy(loaded.uri, uri_of("fifo"), sizeof(loaded.uri));
		for (loaded.load_delta = i << 32; loaded.load_delta % (1ULL << 32) < 1000;
		     loaded.load_delta++)
			feed_event(feed, &loaded, EVENT_CODE, 0, 1);
	}
	EXPECT_LT(now_ns() - began, 20 * NSEC_PER_SEC);
	feed->tgid = getpid();
	feed_event(feed, &(struct event){ 0 }, EVENT_EXIT, 0, 1);
	feed_process(feed, getpid(), getuid());
	feed_code(feed, "references.hsaco");
	feed_queue(feed);
	EXPECT_TRUE(finish());
	EXPECT_TRUE(contains(seen.gaps->str, "some of its kernels will have no names"));
	EXPECT_LT(seen.of_type[RECORD_PROBE], 200);
	EXPECT_GT(seen.refusals, 50000);
}

TEST_F(budget, code_that_was_put_off_is_read_in_a_later_round)
{
	struct code_event loaded = { .executable = 1, .load_delta = NOWHERE };

	start(0);
	ASSERT_TRUE(ended_with(run("cp $BUILD/tests/workloads/launch.hsaco late"), 0));
	g_strlcpy(loaded.uri, uri_of("late"), sizeof(loaded.uri));
	budget_spend(fed_process(), EXPENSE_CODE, now_ns() - NSEC_PER_SEC, false);
	feed_event(feed, &loaded, EVENT_CODE, 0, 1);
	feed->time += 10 * NSEC_PER_SEC;
	feed_sample(feed);
	list_code(1, uri_of("late"));
	EXPECT_TRUE(finish());
	EXPECT_EQ(1, seen.refusals);
	EXPECT_EQ(2, seen.of_type[RECORD_IMAGE]);
}

TEST_F(budget, a_cycle_is_read_once_and_a_code_object_past_2_gib_not_at_all)
{
	u64 began;

	start(0);
	ASSERT_TRUE(ended_with(
		run("cp $BUILD/tests/workloads/launch.hsaco huge; truncate -s 3G huge"), 0));
	began = now_ns();
	list_code(3, uri_of("huge"));
	EXPECT_LT(now_ns() - began, 3 * NSEC_PER_SEC);
	EXPECT_TRUE(finish());
	EXPECT_EQ(3, seen.of_type[RECORD_PROBE]);
	EXPECT_EQ(1, seen.of_type[RECORD_IMAGE]);
	EXPECT_EQ(0, seen.refusals);
}

/* 100,000 symbols that share a name of 64 KiB would make a table of 13 GB. */
TEST_F_TIMEOUT(budget, a_table_that_dwarfs_its_code_object_is_refused, 120)
{
	char *bytes,
		*path = g_strdup_printf("%s/tests/workloads/many_kernels.hsaco", g_getenv("BUILD"));
	Elf64_Sym *symbols, *end, *longest = NULL;
	const Elf64_Shdr *section, *sections;
	size_t size;

	ASSERT_TRUE(g_file_get_contents(path, &bytes, &size, NULL));
	section = sections = (void *)(bytes + ((Elf64_Ehdr *)bytes)->e_shoff);
	while (section->sh_type != SHT_DYNSYM)
		section++;
	symbols = (void *)(bytes + section->sh_offset);
	end = symbols + section->sh_size / sizeof(*symbols);
	for (Elf64_Sym *symbol = symbols; symbol < end; symbol++) {
		const char *name = bytes + sections[section->sh_link].sh_offset + symbol->st_name;

		if (g_str_has_prefix(name, "longname") && g_str_has_suffix(name, ".kd"))
			longest = symbol;
	}
	ASSERT_NE(NULL, longest);
	for (Elf64_Sym *symbol = symbols; longest && symbol < end; symbol++)
		symbol->st_name = longest->st_name;
	ASSERT_TRUE(g_file_set_contents("bomb", bytes, size, NULL));
	start(256 * MiB);
	list_code(1, uri_of("bomb"));
	EXPECT_TRUE(finish());
	EXPECT_TRUE(contains(seen.gaps->str, "memory, so some of its kernels"));
	EXPECT_EQ(1, seen.of_type[RECORD_IMAGE]);
}

/* The read holds a lock of the target's address space, so that cannot be ours. */
static pid_t start_mapper(const char *path)
{
	int ready[2];
	pid_t pid = pipe(ready) ? -1 : fork();
	char byte;

	if (!pid) {
		int file = open(path, O_RDONLY);

		/* Until it is asked, the kernel takes the file for empty. */
		if (mmap(as_key(NOWHERE), lseek(file, 0, SEEK_END), PROT_READ,
			 MAP_PRIVATE | MAP_FIXED_NOREPLACE, file, 0) != MAP_FAILED &&
		    write(ready[1], "", 1) == 1)
			sleep(60);
		_exit(0);
	}
	if (pid < 0 || close(ready[1]) || read(ready[0], &byte, 1) != 1)
		g_error("cannot map %s", path);
	return pid;
}

TEST_F_TIMEOUT(budget, a_page_that_never_comes_is_left_behind, 120)
{
	pid_t server = mute_file_mount("mute");
	struct process_event mapper = { .uid = getuid(), .gid = getgid() };
	u64 began;

	if (server < 0)
		SKIP(return, "FUSE cannot be mounted");
	mapper.pid = start_mapper("mute");
	start(0);
	feed_event(feed, &mapper, EVENT_PROCESS, PROCESS_EXECED, 1);
	for (u64 i = 0; i < 4096; i++)
		flood_signals(i);
	began = now_ns();
	for (int i = 0; i < 10; i++)
		feed_sample(feed);
	EXPECT_TRUE(finish());
	EXPECT_LT(now_ns() - began, 15 * NSEC_PER_SEC);
	EXPECT_TRUE(contains(seen.gaps->str, "a page that does not come"));
	kill(server, SIGKILL);
	kill(mapper.pid, SIGKILL);
}

TEST_F_TIMEOUT(budget, a_large_real_job_meets_no_limit, 300)
{
	const u64 queues = 4000, buffers = 2000000;

	start(16384 * MiB);
	feed_code(feed, "many_kernels.hsaco");
	for (u64 i = 0; i < queues; i++) {
		add_queue(i, 16384, NOWHERE);
		ring(i, 0, SEEN_RUNG, fed_dispatch(feed, i % FED_KERNELS));
	}
	for (u64 i = 0; i < buffers; i++) {
		flood_buffers(i);
		if (!(i % 65536))
			trace_writer_sync(feed->writer);
	}
	feed_call(feed, 1, API_hsa_memory_free, NOWHERE + (buffers - 1) * PAGE_BYTES, 0, 0);
	feed_process(feed, CULPRIT + 1, getuid());
	feed_code(feed, "kernels.hsaco");
	EXPECT_TRUE(finish());
	EXPECT_STREQ("", seen.gaps->str);
	EXPECT_EQ(0, seen.of_type[RECORD_LOST]);
	EXPECT_EQ(queues + INNOCENT_PACKETS, seen.named_kernels);
	EXPECT_EQ(1, seen.sized_frees);
}

TEST_HARNESS_MAIN
