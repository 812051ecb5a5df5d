// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* gputrace code, on traces that are made by hand from real code objects. */
#include "cli/commands.h"
#include "lib/harness.h"
#include "lib/traces.h"

#define PIECE_BYTES 1000
#define IN_A_FILE   "file:///opt/my%20app/solver#offset=0x3000&size=4711"

struct object {
	char *path;
	char *sha256;
	char *data;
	size_t size;
};

FIXTURE(code)
{
	struct object hip, opencl;
	struct trace_writer *writer;
};

static struct object load_object(const char *name)
{
	struct object object = {
		.path = g_strdup_printf("%s/tests/workloads/%s.hsaco", g_getenv("BUILD"), name),
	};

	if (!g_file_get_contents(object.path, &object.data, &object.size, NULL))
		g_error("cannot read %s", object.path);
	object.sha256 = g_strndup(run("sha256sum <%s", object.path).out, 64);
	return object;
}

FIXTURE_SETUP(code)
{
	enter_scratch_directory();
	self->hip = load_object("references");
	self->opencl = load_object("kernels");
	self->writer = create_trace("out.bin");
}

FIXTURE_TEARDOWN(code)
{
}

static void add_image(struct trace_writer *writer, u32 id, const struct object *object, u32 kernels,
		      const char *uri)
{
	ADD(writer, IMAGE, T0, .image = { id, kernels, object->size, "gfx90a", object->sha256 });
	ADD(writer, CODE_OBJECT, T0, .code_object = { id, 1, id, .uri = uri });
}

static void add_bytes(struct trace_writer *writer, u32 id, const struct object *object, size_t from,
		      size_t to)
{
	for (size_t at = from; at < to; at += PIECE_BYTES)
		ADD(writer, IMAGE_DATA, T0,
		    .image_data = { id, at, { object->data + at, MIN(to - at, PIECE_BYTES) } });
}

static void add_whole(struct trace_writer *writer, u32 id, const struct object *object)
{
	add_image(writer, id, object, 0, "memory://7#offset=0x1000&size=99");
	add_bytes(writer, id, object, 0, object->size);
}

static json_object *element(json_object *object, const char *key, size_t index)
{
	return json_object_array_get_idx(json_object_object_get(object, key), index);
}

static json_object *listed(size_t index)
{
	return element(parse_lines(run("$GPUTRACE code list --json").out)->pdata[0], "code_objects",
		       index);
}

TEST_F(code, dump_gives_the_original_files)
{
	add_image(self->writer, 1, &self->hip, 0, IN_A_FILE);
	add_bytes(self->writer, 1, &self->hip, 0, 1500);
	add_whole(self->writer, 2, &self->opencl);
	add_bytes(self->writer, 1, &self->hip, 1500, self->hip.size);
	finish_trace(self->writer, T0);

	ASSERT_TRUE(ended_with(run("chmod 600 out.bin; $GPUTRACE code dump out.bin -o a/b"), 0));
	EXPECT_TRUE(ended_with(run("cmp %s a/b/%s.hsaco && cmp %s a/b/%s.hsaco", self->hip.path,
				   self->hip.sha256, self->opencl.path, self->opencl.sha256),
			       0));
	EXPECT_STREQ("600\n600\n", run("find a/b -type f -printf '%%m\\n'").out);
	EXPECT_TRUE(contains(run("llvm-objdump-15 -d a/b/*").out, "<the_middle_step>:"));
	EXPECT_TRUE(
		ended_with(run("cat out.bin | $GPUTRACE code dump - -o c && diff -r a/b c"), 0));
}

TEST_F(code, list_describes_an_object)
{
	const char *symbol = "_Z8indirectILi3EEvPi";
	char *name = g_strchomp(run("c++filt %s", symbol).out);
	struct result result;
	json_object *object;

	add_image(self->writer, 1, &self->hip, 2, IN_A_FILE);
	ADD(self->writer, CODE_OBJECT, T0, .code_object = { 2, 1, 1, .uri = IN_A_FILE });
	ADD(self->writer, KERNEL, T0, .kernel = { 1, 1, 0, "sum", "sum" });
	/* A snapshot repeats a kernel. */
	for (int i = 0; i < 2; i++)
		ADD(self->writer, KERNEL, T0, .kernel = { 2, 1, 0, symbol, name });
	add_packet(self->writer, T0, 0, 2, 0, 0);
	add_bytes(self->writer, 1, &self->hip, 0, self->hip.size);
	finish_trace(self->writer, T0);

	result = run("$GPUTRACE code list");
	EXPECT_TRUE(ended_with(result, 0));
	EXPECT_TRUE(g_str_has_prefix(result.out, self->hip.sha256));
	EXPECT_TRUE(contains(result.out, IN_A_FILE ", loaded 2 times\n  arch     gfx90a\n"));
	EXPECT_TRUE(contains(result.out, "stored   yes\n  kernels  2\n"));
	EXPECT_TRUE(
		contains(result.out, g_strconcat(name, "  (1 dispatch)\n           sum\n", NULL)));

	object = listed(0);
	EXPECT_STREQ(self->hip.sha256, text_of(object, "sha256"));
	EXPECT_EQ((s64)self->hip.size, number_of(object, "bytes"));
	EXPECT_STREQ("true", text_of(object, "stored"));
	EXPECT_STREQ(IN_A_FILE, text_of(element(object, "origins", 0), "uri"));
	EXPECT_STREQ(name, text_of(element(object, "kernels", 0), "name"));
	EXPECT_STREQ(symbol, text_of(element(object, "kernels", 0), "symbol"));
	EXPECT_EQ(NULL, element(object, "kernels", 2));
}

TEST_F(code, thousands_of_kernels_stay_readable)
{
	char *brief;

	add_image(self->writer, 1, &self->hip, 5001, IN_A_FILE);
	for (u32 id = 1; id <= 5000; id++)
		ADD(self->writer, KERNEL, T0,
		    .kernel = { id, 1, 0, "", g_strdup_printf("gemm_%u(float*)", id) });
	add_packet(self->writer, T0, 0, 4321, 0, 0);
	finish_trace(self->writer, T0);

	brief = run("$GPUTRACE code list").out;
	EXPECT_GT(20, g_strv_length(g_strsplit(brief, "\n", -1)));
	EXPECT_TRUE(contains(brief, "5001, of which 5000 are named\n           gemm_4321("));
	EXPECT_TRUE(contains(brief, "4990 more, which --all shows"));
	EXPECT_STREQ("5000\n", run("$GPUTRACE code list --all | sort -u | grep -c gemm_").out);
	EXPECT_STREQ("gemm_5000(float*)", text_of(element(listed(0), "kernels", 4999), "name"));
}

TEST_F(code, an_edited_file_is_left_alone)
{
	const char *name = self->hip.sha256;
	struct result result;

	add_whole(self->writer, 1, &self->hip);
	add_whole(self->writer, 2, &self->opencl);
	finish_trace(self->writer, T0);
	EXPECT_TRUE(ended_with(run("$GPUTRACE code dump -o d && $GPUTRACE code dump -o d"), 0));

	result = run("printf X | dd of=d/%s.hsaco conv=notrunc status=none; cp -r d edited; "
		     "rm d/%s.hsaco; $GPUTRACE code dump -o d",
		     name, self->opencl.sha256);
	EXPECT_TRUE(ended_with(result, STATUS_FAILURE));
	EXPECT_TRUE(contains(result.err, g_strconcat(name, ".hsaco differs", NULL)));
	EXPECT_TRUE(ended_with(run("diff -r d edited"), 0));
	EXPECT_TRUE(ended_with(run("mkdir p; mkfifo p/%s.hsaco; $GPUTRACE code dump -o p", name),
			       STATUS_FAILURE));
}

TEST_F(code, an_object_over_the_cap_says_where_it_lies)
{
	struct result result;

	add_image(self->writer, 1, &self->hip, 0, IN_A_FILE);
	add_whole(self->writer, 2, &self->opencl);
	ADD(self->writer, IMAGE, T0, .image = { 3, 0, 100 });
	ADD(self->writer, CODE_OBJECT, T0, .code_object = { 4, 1, 0, .uri = "file:///gone" });
	finish_trace(self->writer, T0);

	result = run("$GPUTRACE code dump -o d");
	EXPECT_TRUE(ended_with(result, 0));
	EXPECT_TRUE(contains(result.err, "the 4711 bytes at offset 12288 of /opt/my app/solver"));
	EXPECT_TRUE(contains(result.err, "copy /gone"));
	EXPECT_TRUE(contains(result.err, "wrote 1 of 4"));
	EXPECT_STREQ("over-cap", text_of(listed(0), "storage"));
	EXPECT_STREQ("no-original", text_of(listed(2), "storage"));
	EXPECT_STREQ("unread", text_of(listed(3), "storage"));
}

TEST_F(code, the_flight_recorder_is_named)
{
	struct result result;

	add_image(self->writer, 1, &self->hip, 0, "");
	add_bytes(self->writer, 1, &self->hip, 0, PIECE_BYTES);
	ADD(self->writer, FORGOTTEN, T0, .forgotten = { .images = 1 });
	finish_trace(self->writer, T0);

	result = run("$GPUTRACE code dump -o d");
	EXPECT_TRUE(ended_with(result, STATUS_FAILURE));
	EXPECT_TRUE(contains(result.err, "a larger --keep"));
	EXPECT_STREQ("out.bin\n", run("ls -A").out);
}

TEST_F(code, a_cut_trace_gives_only_whole_files)
{
	struct result result;

	add_whole(self->writer, 1, &self->opencl);
	add_image(self->writer, 2, &self->hip, 0, "");
	add_bytes(self->writer, 2, &self->hip, 0, PIECE_BYTES);
	trace_writer_save(self->writer);
	trace_writer_sync(self->writer);
	run("cp out.bin cut.bin");

	result = run("$GPUTRACE code dump cut.bin -o d");
	EXPECT_TRUE(ended_with(result, STATUS_DAMAGED));
	EXPECT_TRUE(contains(result.err, "let the recorder finish"));
	EXPECT_STREQ(g_strconcat(self->opencl.sha256, ".hsaco\n", NULL), run("ls -A d").out);
	EXPECT_TRUE(ended_with(run("$GPUTRACE code list cut.bin"), STATUS_DAMAGED));
}

TEST_F(code, false_records_make_no_file)
{
	static const char *const storages[] = { "corrupt", "corrupt", "too-large", "corrupt" };
	struct object escaping = self->hip, mismatched = self->hip, huge = self->hip;

	escaping.sha256 = g_strconcat("../", self->hip.sha256 + 3, NULL);
	add_whole(self->writer, 1, &escaping);
	mismatched.sha256 = self->opencl.sha256;
	add_whole(self->writer, 2, &mismatched);
	huge.size = -1;
	add_image(self->writer, 3, &huge, 1, "file:///\033[2J\xff");
	add_bytes(self->writer, 3, &huge, 0, PIECE_BYTES);
	add_image(self->writer, 4, &self->hip, 0, "");
	ADD(self->writer, IMAGE_DATA, T0, .image_data = { 4, -2, { "four", 4 } });
	ADD(self->writer, KERNEL, T0, .kernel = { 1, 3, 0, "\033[2J", "\033[2J\xff" });
	finish_trace(self->writer, T0);

	EXPECT_TRUE(ended_with(run("$GPUTRACE code dump -o d"), STATUS_DAMAGED));
	EXPECT_STREQ("out.bin\n", run("ls -A").out);
	for (size_t i = 0; i < ARRAY_SIZE(storages); i++)
		EXPECT_STREQ(storages[i], text_of(listed(i), "storage"));
	EXPECT_STREQ("0\n",
		     run("for verb in list 'list --json' 'dump -o d'; do "
			 "$GPUTRACE code $verb 2>&1; done | LC_ALL=C grep -c $'[\\033\\xff]'")
			     .out);
}

TEST_F(code, bad_input_names_cause_and_cure)
{
	static const struct {
		const char *command;
		int status;
		const char *message;
	} cases[] = {
		{ "$GPUTRACE code", STATUS_USAGE, "'list' or 'dump'" },
		{ "$GPUTRACE code show", STATUS_USAGE, "'show' is neither" },
		{ "$GPUTRACE code dump", STATUS_USAGE, "with -o DIR" },
		{ "$GPUTRACE code list a b", STATUS_USAGE, "one trace at a time" },
		{ "$GPUTRACE code list absent", STATUS_FAILURE, "name a trace" },
		{ "$GPUTRACE code list $GPUTRACE", STATUS_FAILURE, "not a gputrace trace" },
		{ "$GPUTRACE code list >/dev/full", STATUS_FAILURE, "No space" },
		{ "$GPUTRACE code dump -o out.bin", STATUS_FAILURE, "another directory" },
		{ "ulimit -f 1; $GPUTRACE code dump -o d", STATUS_FAILURE, "too large" },
	};

	add_whole(self->writer, 1, &self->hip);
	finish_trace(self->writer, T0);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct result result = run("%s", cases[i].command);

		EXPECT_TRUE(ended_with(result, cases[i].status));
		EXPECT_TRUE(contains(result.err, cases[i].message));
	}
	EXPECT_STREQ("./out.bin\n", run("find . -type f").out);
}

TEST_HARNESS_MAIN
