// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The reader and the codec. The first piece of an input starts the file as it is. Each other is a
 * byte of flaws, a struct frame_header, and the records.
 */
#include <unistd.h>

#include "fuzz/framing.h"
#include "trace/codec.h"
#include "trace/reader.h"

enum manner {
	READ_ALL,
	READ_SKIMMING,
	READ_WINDOW,
	MANNERS
};

static struct blob encode(const struct record *record)
{
	u8 *bytes = g_malloc(record_size_bound(record));

	return (struct blob){ bytes, codec_encode_alone(record, bytes) - bytes };
}

/* The sieve and the flight recorder write again what they have read. */
static void check_rewriting(const struct record *record)
{
	struct blob first = encode(record), second;
	const u8 *end = (const u8 *)first.data + first.size;
	struct record again;

	g_assert_true(codec_decode_alone(first.data, end, &again) == end);
	second = encode(&again);
	g_assert_cmpmem(first.data, first.size, second.data, second.size);
	g_free((void *)first.data);
	g_free((void *)second.data);
}

static void read_all(struct trace_reader *reader, size_t file_size)
{
	const struct trace_condition *condition = trace_reader_condition(reader);
	struct record record;
	int item;

	while ((item = trace_reader_next(reader, &record)) > 0)
		if (item == TRACE_RECORD)
			check_rewriting(&record);
	g_assert_cmpint(item, ==, TRACE_END);
	g_assert_cmpuint(condition->offset, <=, file_size);
	g_assert_cmpuint(condition->first_skipped + condition->skipped_bytes, <=, file_size);
}

static GString *assemble(struct blob input)
{
	struct frame_header header;
	struct blob piece;
	GString *trace;

	take_piece(&input, &piece);
	trace = g_string_new_len(piece.data, piece.size);
	while (take_piece(&input, &piece)) {
		u8 flaws = take_byte(&piece);

		take(&piece, &header, sizeof(header));
		append_frame(trace, header, piece, flaws);
	}
	return trace;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct blob rest = { data, size };
	enum manner manner = take_byte(&rest) % MANNERS;
	g_autoptr(GString) trace = assemble(rest);
	int fd = file_of((struct blob){ trace->str, trace->len });
	struct trace_version version;
	struct trace_reader *reader;
	struct input input;

	g_assert_false(input_open(&input, fd));
	if (!trace_reader_open_input(&input, &version, &reader)) {
		g_assert_true(trace_has_signature(&input));
		if (manner == READ_SKIMMING)
			trace_reader_skim(reader);
		if (manner == READ_WINDOW)
			trace_reader_keep_to(reader, (struct trace_window){ size / 3, size / 2 });
		read_all(reader, trace->len);
		trace_reader_close(reader);
	}
	close(fd);
	return 0;
}
