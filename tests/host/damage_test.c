// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Seeded streams of any records: they survive whole, and any cut or flip costs only its frames. */
#include <sys/mman.h>

#include "lib/harness.h"
#include "lib/records.h"

struct frame {
	size_t start, end;
	GPtrArray *records; /* as text */
	bool is_skimmed;    /* explain may pass over it */
};

struct stream {
	u8 *bytes;
	size_t size;
	size_t line; /* the first one's length */
	GArray *frames;
	int copy;
};

static u32 random_type(GRand *random)
{
	u32 type;

	do
		type = g_rand_int_range(random, 1, RECORD_TYPE_LIMIT);
	while (!record_layout(type));
	return type;
}

/* Around the sizes at which a length takes another byte, and up to the limit */
static void lengthen(GRand *random, struct record *record)
{
	const struct record_layout *layout = record_layout(record->type);
	const struct field *field = &layout->fields[g_rand_int_range(random, 0, layout->count)];
	u32 length = (1U << g_rand_int_range(random, 7, 19)) - g_rand_int_range(random, 0, 100);
	void *member = (u8 *)record + field->offset;

	if (field->coding == FIELD_STRING)
		*(char **)member = g_strnfill(length, 'x');
	if (field->coding == FIELD_BLOB)
		*(struct blob *)member = (struct blob){ g_malloc0(length), length };
}

/* A frame holds the next so many of its kind, and its header says how many. */
static void find_frames(struct stream *stream, GPtrArray *const written[2])
{
	struct frame_header header = { 0 };
	u32 next[2] = { 0 };

	stream->line = strchr((char *)stream->bytes, '\n') + 1 - (char *)stream->bytes;
	stream->frames = g_array_new(false, false, sizeof(struct frame));
	for (size_t at = stream->line; at < stream->size;) {
		bool noticed = header.kind == FRAME_NOTICE, state;
		struct frame frame = { .start = at, .records = g_ptr_array_new() };

		if (!frame_header_unpack(stream->bytes + at, &header))
			g_error("no frame is at %zu", at);
		state = header.kind == FRAME_STATE;
		frame.end = at += FRAME_HEADER_SIZE + header.stored_size;
		frame.is_skimmed = !state && !noticed;
		while (header.records--)
			g_ptr_array_add(frame.records, written[state]->pdata[next[state]++]);
		g_array_append_val(stream->frames, frame);
	}
	if (next[0] != written[0]->len || next[1] != written[1]->len)
		g_error("the frames lack some records");
}

static struct stream write_stream(u32 seed, u32 count, bool long_fields)
{
	GPtrArray *written[] = { g_ptr_array_new(), g_ptr_array_new() };
	struct stream stream = { .copy = memfd_create("copy", 0) };
	GRand *random = g_rand_new_with_seed(seed);
	int file = memfd_create("trace", 0);
	struct trace_writer *writer;
	struct record record;

	if (trace_writer_open(dup(file), &writer))
		g_error("cannot start a trace");
	for (u32 i = 1; i <= count; i++) {
		/* Every stream has a notice. */
		randomise(random, &record, i == count / 2 ? RECORD_FAULT : random_type(random));
		if (long_fields && g_rand_boolean(random))
			lengthen(random, &record);
		trace_writer_add(writer, &record);
		g_ptr_array_add(written[record_layout(record.type)->state], describe(&record));
		if (!g_rand_int_range(random, 0, count / 2))
			trace_writer_advance(writer, i * NSEC_PER_SEC);
	}
	finish_trace(writer, T0);
	stream.size = lseek(file, 0, SEEK_END);
	stream.bytes = mmap(NULL, stream.size, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0);
	close(file);
	find_frames(&stream, written);
	return stream;
}

static struct contents read_start(const struct stream *stream, size_t size, bool skim)
{
	if (ftruncate(stream->copy, size) ||
	    pwrite(stream->copy, stream->bytes, size, 0) != (ssize_t)size ||
	    lseek(stream->copy, 0, SEEK_SET))
		g_error("cannot copy the trace");
	return read_descriptor(dup(stream->copy), skim);
}

/* Steps *@at over @frame's records if they are there. */
static bool comes_next(const struct frame *frame, GPtrArray *found, u32 *at)
{
	for (u32 i = 0; i < frame->records->len; i++)
		if (*at + i == found->len ||
		    !g_str_equal(found->pdata[*at + i], frame->records->pdata[i]))
			return false;
	*at += frame->records->len;
	return true;
}

/* Whether @contents, which this frees, has just the frames that bytes @from to @to miss. */
static bool lacks_only(const struct stream *stream, struct contents contents, bool skimmed,
		       size_t from, size_t to)
{
	g_autoptr(GPtrArray) found = contents.records;
	u32 at = 0;

	for (u32 i = 0; i < stream->frames->len; i++) {
		const struct frame *frame = &g_array_index(stream->frames, struct frame, i);

		if ((from >= frame->end || to <= frame->start) && !comes_next(frame, found, &at) &&
		    !(skimmed && frame->is_skimmed))
			return false;
	}
	return !contents.error && at == found->len;
}

TEST(any_stream_survives)
{
	for (u32 seed = 1; seed <= 40; seed++) {
		struct stream stream = write_stream(seed, 10 * seed, true);

		for (int skim = 0; skim < 2; skim++) {
			struct contents contents = read_start(&stream, stream.size, skim);

			ASSERT_TRUE(trace_is_intact(&contents.condition) &&
				    lacks_only(&stream, contents, skim, 0, 0))
			TH_LOG("seed %u", seed);
		}
	}
}

/* clang-format off */
FIXTURE(damage) { struct stream stream; };
FIXTURE_VARIANT(damage) { u32 seed; bool skim; };
FIXTURE_VARIANT_ADD(damage, read) { 1, false };
FIXTURE_VARIANT_ADD(damage, skimmed) { 2, true };
FIXTURE_SETUP(damage) { self->stream = write_stream(variant->seed, 12, false); }
FIXTURE_TEARDOWN(damage) {}
/* clang-format on */

TEST_F_TIMEOUT(damage, a_cut_at_any_byte_keeps_the_whole_frames, 120)
{
	const struct stream *stream = &self->stream;

	ASSERT_GE(stream->frames->len, 6);
	for (size_t size = 0; size < stream->size; size++) {
		struct contents contents = read_start(stream, size, variant->skim);

		if (size < stream->line) {
			ASSERT_EQ(size ? -EBADMSG : -ENODATA, contents.error);
			continue;
		}
		ASSERT_TRUE(!contents.condition.complete &&
			    lacks_only(stream, contents, variant->skim, size, stream->size))
		TH_LOG("cut at %zu", size);
	}
}

TEST_F_TIMEOUT(damage, any_flipped_bit_costs_only_its_frame, 300)
{
	const struct stream *stream = &self->stream;

	for (size_t bit = 0, at = 0; at < stream->size; at = ++bit / 8) {
		struct contents contents;
		bool is_major;

		stream->bytes[at] ^= 1 << bit % 8;
		contents = read_start(stream, stream->size, variant->skim);
		is_major = at == strlen(TRACE_SIGNATURE) && g_ascii_isdigit(stream->bytes[at]);
		stream->bytes[at] ^= 1 << bit % 8;
		/* The first line has no checksum, and is believed if it names another version. */
		if (is_major) {
			ASSERT_EQ(-EPROTONOSUPPORT, contents.error);
			continue;
		}
		ASSERT_TRUE((at < stream->line || variant->skim ||
			     !trace_is_intact(&contents.condition)) &&
			    lacks_only(stream, contents, variant->skim, at, at + 1))
		TH_LOG("bit %zu of byte %zu", bit % 8, at);
	}
}

TEST_HARNESS_MAIN
