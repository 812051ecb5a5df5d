// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* One user's part of a trace of two: all of it, and nothing of the other's. */
#include <fcntl.h>
#include <sys/ioctl.h>
#include <zstd.h>

#include "lib/harness.h"
#include "lib/traces.h"
#include "trace/codec.h"
#include "trace/reader.h"
#include "trace/sieve.h"
#include "trace/stack.h"

#define END (T0 + 100 * MS)
/* The kernel moves everybody's buffers in one fence context. */
#define SHARED_CONTEXT 40

/* Every text of a user's has their name in it, and every pid and address their mark. */
static const struct user {
	const char *name;
	u32 id; /* of the process, and of all else that it has one of */
	u32 pid;
	u64 base;
} alice = { "alice", 1, 1234567, 0x7a11ce000000 }, bob = { "bobby", 2, 2345678, 0x7b0bb0000000 };

static const char *named(const struct user *user, const char *thing)
{
	return g_strdup_printf("%s_%s", user->name, thing);
}

static u64 start_of(const struct user *user)
{
	return T0 + user->id * US;
}

static void add_stack(struct trace_writer *writer, const struct user *user, u32 id, u64 time)
{
	g_autoptr(GByteArray) frames = g_byte_array_new();

	stack_frame_pack(frames,
			 &(struct stack_frame){ named(user, "function"), named(user, "file"),
						named(user, "module"), id });
	ADD(writer, STACK, time,
	    .stack = { id, false, "hipMalloc", { frames->data, frames->len } });
}

static void add_start(struct trace_writer *writer, const struct user *user)
{
	static const struct kernel_argument pointer = { 0, 8, ARGUMENT_POINTER };
	u32 id = user->id, pid = user->pid;
	u64 at = start_of(user);

	ADD(writer, PROCESS, at,
	    .process = { id, pid, pid, pid + 1, 1000 + id, false, at, named(user, "solver"),
			 named(user, "runtime"), named(user, "job"), named(user, "step") });
	ADD(writer, THREAD, at, .thread = { id, pid, named(user, "thread") });
	ADD(writer, QUEUE, at, .queue = { id, id, GPU_A, 1024, 1, user->base + 0x1000 });
	ADD(writer, IMAGE, at, .image = { id, 2, 6000, "gfx90a", named(user, "hash") });
	ADD(writer, IMAGE_DATA, at, .image_data = { id, 0, { named(user, "code"), 10 } });
	ADD(writer, KERNEL, at,
	    .kernel = { id, id, 0, named(user, "symbol"), named(user, "launched") });
	ADD(writer, KERNEL, at,
	    .kernel = { 10 + id,
			id,
			64,
			named(user, "symbol"),
			named(user, "held"),
			{ &pointer, sizeof(pointer) } });
	ADD(writer, CODE_OBJECT, at,
	    .code_object = { id, id, id, GPU_A, false, user->base + 0x2000, named(user, "uri"),
			     4096, 10 + id });
	ADD(writer, PROBE, at, .probe = { id, false, named(user, "probe"), named(user, "why") });
}

static void add_work(struct trace_writer *writer, const struct user *user)
{
	u32 id = user->id, pid = user->pid;
	u64 at = start_of(user) + 10 * MS, buffer = user->base + MiB;
	struct memory vram = { MEMORY_VRAM, GPU_A };
	/* Copies that share a channel would shorten each other's estimates. */
	struct memory source = { user == &alice ? MEMORY_SYSTEM : MEMORY_VRAM,
				 user == &alice ? 0 : GPU_B };

	ADD(writer, ALLOC, at,
	    .buffer = { id, pid, BUFFER_ALLOCATED, vram, buffer, MiB, 0, 20 + id });
	ADD(writer, ACCESS, at, .access = { id, pid, ACCESS_ALLOW, GPU_A, buffer, MiB });
	ADD(writer, RANGE, at, .range = { id, pid, RANGE_MARK, 0, named(user, "range") });
	ADD(writer, TRANSFER, at,
	    .transfer = { id, pid, id, 0, 1, TRANSFER_COPY, CALL_ASYNC, GPU_A, 0, source, vram,
			  user->base, buffer, 4096 });
	ADD(writer, PACKET, at,
	    .packet = { id,
			pid,
			PACKET_DISPATCH,
			PACKET_ORDERED,
			0,
			10 + id,
			id,
			{ 64, 1, 1 },
			{ 64, 1, 1 } });
	ADD(writer, DOORBELL, at, .doorbell = { id, pid, 0 });
	ADD(writer, WAIT, at, .wait = { id, pid, false, 1, user->base + 0x3000 });
	ADD(writer, DRIVER, at,
	    .driver = { DRIVER_JOB_QUEUED, id, GPU_A, .context = SHARED_CONTEXT, .sequence = pid,
			.name = named(user, "ring") });
}

static void add_results(struct trace_writer *writer, const struct user *user)
{
	u32 id = user->id, pid = user->pid;
	u64 at = start_of(user) + 20 * MS;

	ADD(writer, COMPLETION, at, .completion = { id, MS });
	ADD(writer, COMPLETION, at, .completion = { 10 + id, MS });
	ADD(writer, PROGRESS, at, .progress = { id, 1, MS });
	ADD(writer, WAIT, at, .wait = { id, pid, true, 1, user->base + 0x3000 });
	ADD(writer, DRIVER, at,
	    .driver = { DRIVER_JOB_DONE, .context = SHARED_CONTEXT, .sequence = pid });
	ADD(writer, FREE, at,
	    .buffer = { id,
			pid,
			BUFFER_ALLOCATED,
			{ MEMORY_VRAM, GPU_A },
			user->base + MiB,
			MiB,
			0,
			30 + id });
}

static void add_failure(struct trace_writer *writer, const struct user *user)
{
	u64 at = start_of(user) + 30 * MS, page = user->base + MiB;
	u32 id = user->id;

	ADD(writer, ALARM, at,
	    .alarm = { ALARM_FAULT, id, user->pid, GPU_A, 32768 + id, ACCESS_WRITE, 0, page, 1, at,
		       .name = named(user, "solver") });
	ADD(writer, RING, at, .ring = { id, 1, id, GPU_A, 1, RING_AQL, 0, 2, 2 });
	ADD(writer, HELD_PACKET, at,
	    .held_packet = { id, 1, 1, PACKET_DISPATCH, HELD_CONSUMED, 10 + id, user->base + 0x2040,
			     .stack = 40 + id, .arguments = { &page, sizeof(page) } });
	ADD(writer, RING, at, .ring = { id, 2, 0, GPU_A, 1, RING_SDMA, 0, 64, 64 });
	ADD(writer, HELD_COPY, at,
	    .held_copy = { id, 2, 0, TRANSFER_COPY, HELD_SIGNALLED, user->base, 8, user->base + 8,
			   8 });
	ADD(writer, SNAPSHOT, at,
	    .snapshot = { id,
			  id,
			  SNAPSHOT_VM_FAULT,
			  GPU_A,
			  1,
			  0,
			  0,
			  page,
			  { .name = named(user, "mapping") } });
	ADD(writer, FAULT, at, .fault = { id, GPU_A, 0, 0, page, id });
	ADD(writer, RESUMED, at, .resumed = { id, 2 });
}

static void add_end(struct trace_writer *writer, const struct user *user)
{
	u64 at = start_of(user) + 40 * MS;

	ADD(writer, CODE_UNLOAD, at, .code_unload = { user->id, 50 + user->id });
	for (u32 stack = 10; stack <= 50; stack += 10)
		add_stack(writer, user, stack + user->id, at);
	ADD(writer, QUEUE_END, at, .queue_end = { user->id });
	ADD(writer, PROCESS_END, at, .process_end = { user->id, false, SIGABRT });
}

static struct trace_writer *start_node(const char *path)
{
	struct trace_writer *writer = create_trace(path);

	ADD(writer, SESSION, T0, .session = { 1700000000 * NSEC_PER_SEC, MS, "node1" });
	ADD(writer, GPU, T0, .gpu = { .gpu = GPU_A, .index = 0, .kfd_node = 2 });
	ADD(writer, GPU, T0, .gpu = { .gpu = GPU_B, .index = 1, .kfd_node = 3 });
	ADD(writer, LINK, T0, .link = { GPU_A, GPU_B, 11, 50000 });
	ADD(writer, CLOCK, T0, .clock = { GPU_A, 900000000 });
	ADD(writer, FORGOTTEN, T0, .forgotten = { 0 });
	ADD(writer, LOST, T0, .lost = { 3, "ring" });
	return writer;
}

/* Their lives overlap. Either may be NULL. */
static void write_node(const char *path, const struct user *first, const struct user *second)
{
	static void (*const acts[])(struct trace_writer *,
				    const struct user *) = { add_start, add_work, add_results,
							     add_failure, add_end };
	struct trace_writer *writer = start_node(path);

	for (size_t i = 0; i < ARRAY_SIZE(acts); i++) {
		if (first)
			acts[i](writer, first);
		if (second)
			acts[i](writer, second);
	}
	finish_trace(writer, END);
}

static int sieve_to(int output, const struct user *user, u64 from, u64 until)
{
	g_autoptr(GHashTable) processes = user ? g_hash_table_new(NULL, NULL) : NULL;
	int input = open("node.bin", O_RDONLY), err;

	if (user)
		g_hash_table_add(processes, GUINT_TO_POINTER(user->id));
	err = trace_sieve(input, &(struct sieve_request){ processes, from, until }, output);
	close(input);
	return err;
}

/* From node.bin to out.bin */
static int sieve(const struct user *user, u64 from, u64 until)
{
	return sieve_to(open("out.bin", O_WRONLY | O_CREAT | O_TRUNC, 0666), user, from, until);
}

static GByteArray *payloads_of(const char *path)
{
	g_autofree u8 *raw = g_malloc(FRAME_RAW_MAX);
	GByteArray *payloads = g_byte_array_new();
	struct frame_header header;
	char *bytes, *at;
	size_t size;

	if (!g_file_get_contents(path, &bytes, &size, NULL))
		g_error("cannot read %s", path);
	for (at = strchr(bytes, '\n') + 1; at < bytes + size;
	     at += FRAME_HEADER_SIZE + header.stored_size) {
		if (!frame_header_unpack((u8 *)at, &header) ||
		    ZSTD_decompress(raw, FRAME_RAW_MAX, at + FRAME_HEADER_SIZE,
				    header.stored_size) != header.raw_size)
			g_error("%s has a bad frame", path);
		g_byte_array_append(payloads, raw, header.raw_size);
	}
	return payloads;
}

static bool mentions(const char *path, const char *text)
{
	g_autoptr(GByteArray) payloads = payloads_of(path);

	return payloads->len && memmem(payloads->data, payloads->len, text, strlen(text));
}

struct contents {
	GArray *records;  /* without their text */
	GPtrArray *lines; /* each one's encoding in hex, sorted */
	u32 of_type[RECORD_TYPE_LIMIT];
	bool intact;
};

static int by_text(const void *left, const void *right)
{
	return strcmp(*(char *const *)left, *(char *const *)right);
}

static char *in_hex(const struct record *record)
{
	g_autofree u8 *bytes = g_malloc(record_size_bound(record));
	const u8 *end = codec_encode_alone(record, bytes);
	GString *line = g_string_new(record_layout(record->type)->name);

	for (const u8 *at = bytes; at < end; at++)
		g_string_append_printf(line, " %02x", *at);
	return g_string_free(line, false);
}

static struct contents read_trace(const char *path)
{
	struct contents contents = { g_array_new(false, false, sizeof(struct record)),
				     g_ptr_array_new() };
	int fd = open(path, O_RDONLY);
	struct trace_version version;
	struct trace_reader *reader;
	struct record record;

	if (trace_reader_open(fd, &version, &reader))
		g_error("cannot open %s", path);
	while (trace_reader_next(reader, &record) == TRACE_RECORD) {
		g_array_append_val(contents.records, record);
		contents.of_type[record.type]++;
		/* Code is never handed to a user, and the daemon records none. */
		if (record.type != RECORD_IMAGE_DATA)
			g_ptr_array_add(contents.lines, in_hex(&record));
	}
	contents.intact = trace_is_intact(trace_reader_condition(reader));
	g_ptr_array_sort(contents.lines, by_text);
	g_ptr_array_add(contents.lines, NULL);
	trace_reader_close(reader);
	close(fd);
	return contents;
}

static char *listing(const char *path)
{
	return g_strjoinv("\n", (char **)read_trace(path).lines->pdata);
}

static const struct record *first_of(const struct contents *contents, u32 type)
{
	for (u32 i = 0; i < contents->records->len; i++)
		if (g_array_index(contents->records, struct record, i).type == type)
			return &g_array_index(contents->records, struct record, i);
	g_error("there is no %s", record_layout(type)->name);
}

/* Numbers are stored as differences, so they are looked for in the decoded records. */
static u32 count_marks(const char *path, const struct user *user)
{
	GArray *records = read_trace(path).records;
	u32 marks = 0;

	for (u32 i = 0; i < records->len; i++) {
		const struct record *record = &g_array_index(records, struct record, i);
		const struct record_layout *layout = record_layout(record->type);

		for (const struct field *field = layout->fields;
		     field < layout->fields + layout->count; field++) {
			u64 value = 0;

			memcpy(&value, (const char *)record + field->offset, sizeof(value));
			marks += (u32)value - user->pid < 2 || value - user->base < 16 * MiB;
		}
	}
	return marks;
}

FIXTURE(sieve){};

FIXTURE_SETUP(sieve)
{
	enter_scratch_directory();
	write_node("node.bin", &alice, &bob);
}

FIXTURE_TEARDOWN(sieve)
{
}

/* So that a new type of record cannot go without a rule */
TEST_F(sieve, the_story_has_every_type_of_record)
{
	struct contents whole = read_trace("node.bin");

	for (u32 type = 1; type < RECORD_TYPE_LIMIT; type++) {
		EXPECT_EQ(!!record_layout(type), !!whole.of_type[type])
		TH_LOG("type %u", type);
	}
}

TEST_F(sieve, nothing_of_the_other_user_is_left)
{
	const struct user *users[] = { &alice, &bob };

	for (int i = 0; i < 2; i++) {
		ASSERT_EQ(0, sieve(users[i], 0, END));
		EXPECT_TRUE(mentions("out.bin", users[i]->name));
		EXPECT_GT(count_marks("out.bin", users[i]), 20);
		EXPECT_FALSE(mentions("out.bin", users[!i]->name));
		EXPECT_EQ(0, count_marks("out.bin", users[!i]));
	}
}

TEST_F(sieve, it_is_as_if_the_user_had_been_alone)
{
	const struct user *users[] = { &alice, &bob };

	for (int i = 0; i < 2; i++) {
		write_node("alone.bin", users[i], NULL);
		ASSERT_EQ(0, sieve(users[i], 0, END));
		EXPECT_TRUE(read_trace("out.bin").intact);
		EXPECT_STREQ(listing("alone.bin"), listing("out.bin"));
	}
}

static GPtrArray *incidents_in(const char *path)
{
	json_object *list = json_object_object_get(
		json_tokener_parse(run("$GPUTRACE explain --json %s", path).out), "incidents");
	GPtrArray *incidents = g_ptr_array_new();

	for (size_t i = 0; list && i < json_object_array_length(list); i++) {
		g_ptr_array_add(incidents, json_object_array_get_idx(list, i));
		json_object_object_del(incidents->pdata[i], "source");
	}
	return incidents;
}

/* Sorted, since the order of the lines depends on where frames end. */
static char *text_about(GPtrArray *objects, const struct user *user)
{
	g_autoptr(GPtrArray) lines = g_ptr_array_new();

	for (u32 i = 0; i < objects->len; i++)
		if (number_of(objects->pdata[i], "pid") == user->pid)
			g_ptr_array_add(lines,
					(char *)json_object_to_json_string(objects->pdata[i]));
	g_ptr_array_sort(lines, by_text);
	g_ptr_array_add(lines, NULL);
	return g_strjoinv("\n", (char **)lines->pdata);
}

TEST_F(sieve, explain_and_decode_say_the_same_of_the_process)
{
	GPtrArray *incidents, *events;

	ASSERT_EQ(0, sieve(&bob, 0, END));
	incidents = incidents_in("out.bin");
	ASSERT_EQ(1, incidents->len);
	EXPECT_STREQ("use-after-free", text_of(incidents->pdata[0], "cause"));
	EXPECT_TRUE(contains(text_about(incidents, &bob), "bobby_held"));
	EXPECT_TRUE(contains(text_about(incidents, &bob), "bobby_function"));
	EXPECT_STREQ(text_about(incidents_in("node.bin"), &bob), text_about(incidents, &bob));
	events = decode_trace("out.bin");
	EXPECT_EQ(1, count_with(events, "kernel", "bobby_launched"));
	EXPECT_STREQ(text_about(decode_trace("node.bin"), &bob), text_about(events, &bob));
}

TEST_F(sieve, the_whole_node_passes_unchanged)
{
	ASSERT_EQ(0, sieve(NULL, 0, END));
	EXPECT_STREQ(listing("node.bin"), listing("out.bin"));
}

TEST_F(sieve, a_shared_image_does_not_tell_what_the_other_launched)
{
	struct trace_writer *writer = start_node("node.bin");

	add_start(writer, &alice);
	add_start(writer, &bob);
	ADD(writer, CODE_OBJECT, T0 + MS, .code_object = { 9, alice.id, bob.id, GPU_A });
	add_work(writer, &bob);
	finish_trace(writer, END);
	ASSERT_EQ(0, sieve(&alice, 0, END));
	EXPECT_TRUE(mentions("out.bin", "bobby_hash"));
	EXPECT_FALSE(mentions("out.bin", "bobby_launched"));
}

TEST_F(sieve, news_of_the_node_names_nobody)
{
	struct trace_writer *writer = start_node("node.bin");
	struct contents out;

	ADD(writer, ALARM, T0, .alarm = { ALARM_ECC, .gpu = GPU_B, .seen_ns = T0 });
	add_start(writer, &alice);
	add_start(writer, &bob);
	ADD(writer, PROBE, T0 + MS, .probe = { 0, false, "libraries", "cannot read /home/bobby" });
	ADD(writer, PROBE, T0 + MS, .probe = { 0, true, HOOK_PREFIX "resets", "by BTF" });
	DRIVER(writer, UNMAPPED, MS, 0, GPU_A, .address = bob.base);
	ALARM(writer, FAULT, MS, 0, bob.pid, GPU_A, .address = bob.base, .name = "bobby");
	ALARM(writer, TIMEOUT, MS, bob.id, bob.pid, GPU_A, .name = "bobby");
	ALARM(writer, RESET_STARTED, MS, bob.id, bob.pid, GPU_A, .name = "bobby");
	ALARM(writer, POISON, MS, bob.id, bob.pid, GPU_A, .name = "bobby");
	finish_trace(writer, END);
	ASSERT_EQ(0, sieve(&alice, 0, END));
	out = read_trace("out.bin");
	EXPECT_FALSE(mentions("out.bin", "bobby"));
	EXPECT_EQ(0, count_marks("out.bin", &bob));
	EXPECT_TRUE(mentions("out.bin", "libraries"));
	EXPECT_TRUE(mentions("out.bin", "by BTF"));
	/* The ECC error was before her time. */
	EXPECT_EQ(1, out.of_type[RECORD_ALARM]);
	EXPECT_EQ(ALARM_RESET_STARTED, first_of(&out, RECORD_ALARM)->alarm.kind);
	EXPECT_EQ(0, first_of(&out, RECORD_ALARM)->alarm.process);
}

TEST_F(sieve, a_window_limits_the_events_but_not_the_diagnosis)
{
	const char *diagnosis = text_about(incidents_in("node.bin"), &alice);
	struct contents out;

	ASSERT_EQ(0, sieve(&alice, T0 + 15 * MS, END));
	out = read_trace("out.bin");
	EXPECT_EQ(0, out.of_type[RECORD_PACKET] + out.of_type[RECORD_TRANSFER]);
	EXPECT_EQ(1, out.of_type[RECORD_PROGRESS]);
	EXPECT_EQ(1, out.of_type[RECORD_ALLOC]);
	EXPECT_STREQ(diagnosis, text_about(incidents_in("out.bin"), &alice));

	ASSERT_EQ(0, sieve(&alice, T0 + 5 * MS, T0 + 15 * MS));
	out = read_trace("out.bin");
	EXPECT_TRUE(out.intact);
	EXPECT_EQ(1, out.of_type[RECORD_PACKET]);
	EXPECT_EQ(0, out.of_type[RECORD_PROGRESS] + out.of_type[RECORD_COMPLETION]);
	EXPECT_STREQ(diagnosis, text_about(incidents_in("out.bin"), &alice));
}

TEST_F(sieve, a_file_that_ends_in_part_of_a_frame_gives_a_whole_trace)
{
	g_autofree char *bytes = NULL;
	size_t size;

	ASSERT_TRUE(g_file_get_contents("node.bin", &bytes, &size, NULL));
	for (size_t cut = 1; cut < size - TRACE_LINE_MAX; cut += 97) {
		ASSERT_EQ(0, truncate("node.bin", size - cut));
		ASSERT_EQ(0, sieve(&alice, 0, END));
		EXPECT_TRUE(read_trace("out.bin").intact);
		EXPECT_FALSE(mentions("out.bin", bob.name));
	}
}

static void *sieve_alice(void *output)
{
	return GINT_TO_POINTER(sieve_to(*(int *)output, &alice, 0, END));
}

/* A pipe that nobody reads holds the sieve up in its second pass. */
TEST_F(sieve, a_snapshot_that_comes_meanwhile_is_not_passed_in_part)
{
	struct trace_writer *writer = start_node("node.bin");
	int ends[2], waiting = 0;
	struct contents out;
	GThread *thread;

	add_start(writer, &alice);
	for (int i = 0; i < 150000; i++) {
		g_autofree char *noise = g_uuid_string_random();

		ADD(writer, RANGE, T0 + MS + i, .range = { alice.id, 1, RANGE_MARK, 0, noise });
		if (i % 10000 == 0)
			trace_writer_sync(writer);
	}
	trace_writer_save(writer);
	trace_writer_sync(writer);
	ASSERT_EQ(0, pipe(ends));
	thread = g_thread_new("sieve", sieve_alice, &ends[1]);
	while (!ioctl(ends[0], FIONREAD, &waiting) && waiting <= TRACE_LINE_MAX)
		g_usleep(1000);
	add_failure(writer, &alice);
	finish_trace(writer, END);
	for (int file = creat("out.bin", 0666); splice(ends[0], NULL, file, NULL, MiB, 0) > 0;)
		continue;
	EXPECT_EQ(NULL, g_thread_join(thread));
	out = read_trace("out.bin");
	EXPECT_TRUE(out.intact);
	EXPECT_EQ(150000, out.of_type[RECORD_RANGE]);
	EXPECT_EQ(out.of_type[RECORD_HELD_PACKET], out.of_type[RECORD_SNAPSHOT]);
}

TEST_F(sieve, a_reader_that_has_gone_is_an_error)
{
	int ends[2];

	ASSERT_EQ(0, pipe(ends));
	close(ends[0]);
	EXPECT_EQ(-EPIPE, sieve_to(ends[1], &alice, 0, END));
	EXPECT_EQ(-1, fcntl(ends[1], F_GETFD));
}

TEST_HARNESS_MAIN
