// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A released format must never change. This holds the product to a trace of each version and to the
 * manual, through a reader and a writer that know only what the manual says.
 */
#include <fcntl.h>
#include <zlib.h>
#include <zstd.h>

#include "lib/harness.h"
#include "lib/traces.h"
#include "trace/codec.h"
#include "trace/reader.h"

#define RELEASED "tests/traces/every-record-"
#define SYNC	 "\x89\x47\x54\x46\x52\x4d\x0a\x01"

struct documented {
	char *name;
	int count;
	struct {
		char *name, *coding;
	} fields[32];
};

struct manual {
	char *text;
	struct documented types[128];
};

static char *load(const char *name, size_t *size)
{
	char *text;

	if (!g_file_get_contents(g_build_filename(g_getenv("TOP"), name, NULL), &text, size, NULL))
		g_error("cannot read %s", name);
	return text;
}

static GMatchInfo *search(const char *pattern, const char *text)
{
	GMatchInfo *match;

	g_regex_match(g_regex_new(pattern, G_REGEX_MULTILINE, 0, NULL), text, 0, &match);
	return match;
}

static int matched_number(GMatchInfo *match, int group)
{
	return g_ascii_strtoull(g_match_info_fetch(match, group), NULL, 10);
}

static struct manual *read_manual(void)
{
	struct manual *manual = g_new0(struct manual, 1);
	GMatchInfo *row, *field;

	manual->text = load("Documentation/trace-format.md", NULL);
	row = search("^\\| (\\d\\d?) \\| ([A-Z_]+) \\| (.*) \\|$", manual->text);
	for (; g_match_info_matches(row); g_match_info_next(row, NULL)) {
		struct documented *type = &manual->types[matched_number(row, 1)];

		type->name = g_match_info_fetch(row, 2);
		field = search("`([^`]+)`(?: \\((\\w+)\\))?()", g_match_info_fetch(row, 3));
		for (; g_match_info_matches(field); g_match_info_next(field, NULL)) {
			type->fields[type->count].name = g_match_info_fetch(field, 1);
			type->fields[type->count++].coding = g_match_info_fetch(field, 2);
		}
	}
	return manual;
}

static u8 *header_field(const struct manual *manual, u8 *header, const char *name, int *size)
{
	GMatchInfo *row =
		search(g_strdup_printf("^\\| (\\d+) \\| (\\d) \\| %s \\|", name), manual->text);

	*size = matched_number(row, 2);
	return header + matched_number(row, 1);
}

static u64 get(const struct manual *manual, u8 *header, const char *name)
{
	int size;
	u8 *bytes = header_field(manual, header, name, &size);
	u64 value = 0;

	while (size--)
		value = value << 8 | bytes[size];
	return value;
}

static void set(const struct manual *manual, u8 *header, const char *name, u64 value)
{
	int size;
	u8 *bytes = header_field(manual, header, name, &size);

	for (int i = 0; i < size; i++)
		bytes[i] = value >> 8 * i;
}

static u64 take_varint(const u8 **at)
{
	u64 value = 0;

	for (int shift = 0;; shift += 7) {
		value |= (u64)(**at & 127) << shift;
		if (*(*at)++ < 128)
			return value;
	}
}

static u64 take_delta(const u8 **at, GHashTable *bases, char *key)
{
	u64 *base = g_hash_table_lookup(bases, key) ?: g_new0(u64, 1);
	u64 z = take_varint(at);

	g_hash_table_insert(bases, key, base);
	return *base += z % 2 ? -(z / 2 + 1) : z / 2;
}

static void print_blob(GString *text, const u8 *data, u64 size)
{
	for (u64 i = 0; i < size; i++)
		g_string_append_printf(text, "%02x", data[i]);
}

static void print_as_documented(GString *text, const struct documented *type, const u8 *at,
				const u8 *end, GHashTable *bases)
{
	u64 value = take_delta(&at, bases, type->name), queue = 0;

	g_string_append_printf(text, "%s time=%llu", type->name, value);
	for (int i = 0; i < type->count; i++) {
		const char *name = type->fields[i].name, *coding = type->fields[i].coding;
		bool index = !strcmp(coding, "index");

		g_string_append_printf(text, " %s=", name);
		if (at == end) {
			g_string_append(text, !strcmp(coding, "string") ? "\"\"" :
					      !strcmp(coding, "blob")	? "" :
									  "0");
			continue;
		}
		if (!strcmp(coding, "string")) {
			g_string_append_printf(text, "\"%s\"", at);
			at += strlen((const char *)at) + 1;
			continue;
		}
		if (index || !strcmp(coding, "delta"))
			value = take_delta(&at, bases,
					   g_strdup_printf("%s %s %llu", type->name, name,
							   index ? queue % 64 : 0));
		else
			value = take_varint(&at);
		if (!strcmp(name, "queue"))
			queue = value;
		if (!strcmp(coding, "blob")) {
			print_blob(text, at, value);
			at += value;
		} else {
			g_string_append_printf(text, "%llu", value);
		}
	}
	g_string_append_c(text, '\n');
}

/* NULL if a frame is not as the manual says. */
static char *read_as_documented(const struct manual *manual, char *file, size_t size)
{
	u8 *frame = (u8 *)strchr(file, '\n') + 1, *raw = g_malloc(MiB);
	GString *text = g_string_new(NULL);
	bool noticed = false, has_notices = !g_str_has_prefix(file, "gputrace-trace 1.0 ");

	for (u64 sequence = 0; frame < (u8 *)file + size; sequence++) {
		GHashTable *bases = g_hash_table_new(g_str_hash, g_str_equal);
		u64 stored = get(manual, frame, "stored_size");
		const u8 *at = raw;
		bool lasting = false;

		if (memcmp(frame, SYNC, 8) != 0 || get(manual, frame, "sequence") != sequence ||
		    get(manual, frame, "header_crc") != crc32(0, frame, 60) ||
		    get(manual, frame, "payload_crc") != crc32(0, frame + 64, stored) ||
		    get(manual, frame, "raw_size") != ZSTD_decompress(raw, MiB, frame + 64, stored))
			return NULL;
		for (u64 left = get(manual, frame, "records"); left; left--) {
			u64 type = take_varint(&at), length = take_varint(&at);

			print_as_documented(text, &manual->types[type], at, at + length, bases);
			lasting |= type == 40 || type == 42 || type == 43;
			at += length;
		}
		if (noticed != (lasting && has_notices))
			return NULL;
		noticed = get(manual, frame, "kind") == 4;
		frame += 64 + stored;
	}
	return text->str;
}

static char *read_with_product(const char *path, bool skim)
{
	GString *text = g_string_new(NULL);
	struct trace_version version;
	struct trace_reader *reader;
	struct record record;

	if (trace_reader_open(open(path, O_RDONLY), &version, &reader))
		return NULL;
	if (skim)
		trace_reader_skim(reader);
	while (trace_reader_next(reader, &record) == TRACE_RECORD) {
		const struct record_layout *layout = record_layout(record.type);

		g_string_append_printf(text, "%s time=%llu", layout->name, record.time);
		for (u32 i = 0; i < layout->count; i++) {
			const struct field *field = &layout->fields[i];
			const void *member = (u8 *)&record + field->offset;
			const struct blob *blob = member;

			g_string_append_printf(text, " %s=", field->name);
			if (field->coding == FIELD_STRING)
				g_string_append_printf(text, "\"%s\"", *(char *const *)member);
			else if (field->coding == FIELD_BLOB)
				print_blob(text, blob->data, blob->size);
			else if (field->coding == FIELD_U32)
				g_string_append_printf(text, "%u", *(const u32 *)member);
			else
				g_string_append_printf(text, "%llu", *(const u64 *)member);
		}
		g_string_append_c(text, '\n');
	}
	return text->str;
}

static void write_frame(const struct manual *manual, FILE *file, u32 sequence, u32 kind,
			const void *raw, size_t size)
{
	u8 frame[1024] = SYNC;
	size_t stored = size ? ZSTD_compress(frame + 64, sizeof(frame) - 64, raw, size, 3) : 0;

	set(manual, frame, "sequence", sequence);
	set(manual, frame, "kind", kind);
	set(manual, frame, "raw_size", size);
	set(manual, frame, "stored_size", stored);
	set(manual, frame, "payload_crc", crc32(0, frame + 64, stored));
	set(manual, frame, "header_crc", crc32(0, frame, 60));
	fwrite(frame, 1, 64 + stored, file);
}

static void write_version_1_7(const struct manual *manual, const void *events, size_t size)
{
	FILE *file = fopen("out.bin", "w");

	fputs("gputrace-trace 1.7 written by gputrace 3.0\n", file);
	write_frame(manual, file, 0, 9, "a new kind of frame", 19);
	write_frame(manual, file, 1, 2, events, size);
	write_frame(manual, file, 2, 3, NULL, 0);
	fclose(file);
}

/* clang-format off */
FIXTURE(format) { struct manual *manual; };
FIXTURE_SETUP(format) { self->manual = read_manual(); enter_scratch_directory(); }
FIXTURE_TEARDOWN(format) {}
/* clang-format on */

/* Whether each line of @text is that of @released, but for later fields that are 0 or empty. */
static bool extends(const char *text, const char *released)
{
	char **lines = g_strsplit(text ?: "", "\n", 0), **expected = g_strsplit(released, "\n", 0);

	for (; *lines && *expected; lines++, expected++) {
		if (!g_str_has_prefix(*lines, *expected) ||
		    !g_regex_match_simple("^( [\\w.]+=(0|\"\")?)*$", *lines + strlen(*expected), 0,
					  0))
			return false;
	}
	return !*lines && !*expected;
}

static char *released_path(const char *version)
{
	return g_strconcat(g_getenv("TOP"), "/" RELEASED, version, ".bin", NULL);
}

TEST_F(format, the_released_traces_read_the_same_both_ways)
{
	static const char *const versions[] = { "1.0", "1.1", "1.2", "1.3", "1.4" };

	for (size_t i = 0; i < ARRAY_SIZE(versions); i++) {
		char *expected = load(g_strconcat(RELEASED, versions[i], ".txt", NULL), NULL);
		char *path = released_path(versions[i]);
		size_t size;
		char *file = load(g_strconcat(RELEASED, versions[i], ".bin", NULL), &size);

		EXPECT_TRUE(extends(read_as_documented(self->manual, file, size), expected));
		EXPECT_TRUE(extends(read_with_product(path, false), expected));
		EXPECT_EQ(1, of_type(decode_trace(path), "dispatch")->len);
	}
}

TEST_F(format, skimming_steps_over_nothing_in_a_trace_without_notices)
{
	EXPECT_TRUE(extends(read_with_product(released_path("1.0"), true),
			    load(RELEASED "1.0.txt", NULL)));
}

TEST_F(format, what_is_written_today_reads_as_the_latest_release)
{
	write_every_record("out.bin");
	EXPECT_STREQ(load(RELEASED "1.4.txt", NULL), read_with_product("out.bin", false) ?: "");
}

TEST_F(format, the_manual_is_enough_to_read_what_is_written_today)
{
	struct trace_writer *writer = start_trace("out.bin");
	size_t size;
	char *file;

	for (const struct record *record = every_record(); record->type; record++)
		trace_writer_add(writer, record);
	for (u32 i = 0; i < 300; i++)
		ADD(writer, DOORBELL, T0 - i, .doorbell = { i * 7, TEST_TID, i * i % 101 });
	finish_trace(writer, add_launch_loop(writer, 3000, 200 * US));

	ASSERT_TRUE(g_file_get_contents("out.bin", &file, &size, NULL));
	EXPECT_TRUE(g_str_has_prefix(file, "gputrace-trace 1.4 written by gputrace "));
	EXPECT_EQ(0, g_strcmp0(read_as_documented(self->manual, file, size) ?: "",
			       read_with_product("out.bin", false)));
}

TEST_F(format, a_newer_minor_version_is_read)
{
	/* clang-format off */
	static const u8 events[] = {
		43, 7, 20, 5, 'a', 0, 1, 2, 3,	/* LOST at 10, with new fields */
		0xac, 0x02, 3, 100, 0xff, 0xff,	/* a record of type 300 */
		43, 2, 2, 6,			/* LOST at 11, that ends early */
	};
	/* clang-format on */
	struct result result;

	write_version_1_7(self->manual, events, sizeof(events));
	result = run("$GPUTRACE decode -f jsonl -o -");
	ASSERT_TRUE(ended_with(result, 0));
	EXPECT_STREQ("{\"type\":\"lost\",\"source\":\"a\",\"count\":5,\"time_ns\":10}\n"
		     "{\"type\":\"lost\",\"source\":null,\"count\":6,\"time_ns\":11}\n",
		     result.out);
	EXPECT_TRUE(contains(result.err, "gputrace 3.0 can show them"));
}

TEST_F(format, malformed_records_behind_good_checksums_are_damage)
{
	static const char *const payloads[] = {
		"\x2b\x09\x01",			    /* longer than its frame */
		"\x2b\x03\x01\x01z",		    /* a string with no end */
		"\x08\x04\x01\x01\x01\x7f",	    /* a blob longer than its record */
		"\x29\x06\x01\xff\xff\xff\xff\x7f", /* a queue id beyond 32 bits */
		"\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01", /* no varint */
	};

	for (size_t i = 0; i < ARRAY_SIZE(payloads); i++) {
		struct result result;

		write_version_1_7(self->manual, payloads[i], strlen(payloads[i]));
		result = run("$GPUTRACE decode -f jsonl -o -");
		EXPECT_TRUE(ended_with(result, 3));
		EXPECT_STREQ("", result.out);
	}
}

TEST_HARNESS_MAIN
