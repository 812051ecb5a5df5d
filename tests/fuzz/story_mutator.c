// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Mutates whole records and fields. What lies deep in the model takes records that agree on ids,
 * addresses and times, which changing bytes would hardly ever bring about.
 */
#include "fuzz/fuzz.h"
#include "fuzz/story.h"

#define SPLICE_MAX 8
#define TEXT_MAX   600

size_t LLVMFuzzerMutate(u8 *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(u8 *data, size_t size, size_t max_size, unsigned int seed);
size_t LLVMFuzzerCustomCrossOver(const u8 *first, size_t first_size, const u8 *second,
				 size_t second_size, u8 *out, size_t max_size, unsigned int seed);

static u64 random_state;

static u64 below(u64 limit)
{
	random_state = random_state * 6364136223846793005ULL + 1442695040888963407ULL;
	return (random_state >> 33) % limit;
}

/* It is never empty, and points into @data. */
static GArray *parse(const u8 *data, size_t size)
{
	GArray *records = g_array_new(false, false, sizeof(struct record));
	struct record record = { 0 };

	for (const u8 *at = data + !!size; story_next(&at, data + size, &record);)
		g_array_append_val(records, record);
	if (!records->len)
		g_array_append_vals(records, &(struct record){ .type = MARK_GAP }, 1);
	return records;
}

static size_t store(u8 reader, GArray *records, u8 *out, size_t max_size)
{
	static u8 bytes[MiB];
	u8 *end = bytes;

	*end++ = reader;
	for (u32 i = 0; i < records->len; i++) {
		const struct record *record = &g_array_index(records, struct record, i);
		u8 *next = record_layout(record->type) ? codec_encode_alone(record, end) :
							 mempcpy(end, (u8[]){ record->type, 0 }, 2);

		if ((size_t)(next - bytes) > max_size)
			break;
		end = next;
	}
	memcpy(out, bytes, end - bytes);
	return end - bytes;
}

static struct record *any_of(GArray *records)
{
	return &g_array_index(records, struct record, below(records->len));
}

/* A mark has no layout, and gets only a time. */
static struct field any_field(const struct record *record)
{
	const struct record_layout *layout = record_layout(record->type);
	u32 index = layout ? below(layout->count + 1) : 0;

	return index ? layout->fields[index - 1] :
		       (struct field){ "time", offsetof(struct record, time), FIELD_U64 };
}

static u64 number_in(const struct record *record, struct field field)
{
	const void *member = (const u8 *)record + field.offset;

	if (field.coding == FIELD_STRING || field.coding == FIELD_BLOB)
		return 0;
	return field.coding == FIELD_U32 ? *(const u32 *)member : *(const u64 *)member;
}

/* From a field of the same name if one turns up, and else from any. */
static u64 borrow(GArray *records, const char *name)
{
	for (int tries = below(2) ? 64 : 0;; tries--) {
		const struct record *record = any_of(records);
		struct field field = any_field(record);

		if (!tries || g_str_equal(field.name, name))
			return number_in(record, field);
	}
}

static u64 vary(GArray *records, const char *name, u64 value)
{
	u64 power = 1ULL << below(64);

	switch (below(9)) {
	case 0:
		return below(18);
	case 1:
		return value ^ 1ULL << below(10);
	case 2:
		return value + below(9) - 4;
	case 3:
		return below(2) ? value + power : value - power;
	case 4:
		return (below(2) ? power : below(2) << 63) - below(3);
	case 5:
		LLVMFuzzerMutate((u8 *)&value, sizeof(value), sizeof(value));
		return value;
	case 6:
		return borrow(records, name) + below(power % MiB + 1);
	default:
		return borrow(records, name);
	}
}

static struct blob vary_bytes(GArray *records, struct blob old)
{
	static u8 bytes[TEXT_MAX + 1];
	size_t size = MIN(old.size, TEXT_MAX);
	u64 pointer = borrow(records, "address");

	if (size)
		memmove(bytes, old.data, size);
	if (size >= sizeof(pointer) && !below(4))
		memcpy(bytes + below(size / sizeof(pointer)) * sizeof(pointer), &pointer,
		       sizeof(pointer));
	else
		size = below(16) ? LLVMFuzzerMutate(bytes, size, TEXT_MAX) : 0;
	bytes[size] = '\0';
	return (struct blob){ bytes, size };
}

static void vary_field(GArray *records, struct record *record)
{
	struct field field = any_field(record);
	void *member = (u8 *)record + field.offset;
	const char **text = member;

	if (field.coding == FIELD_STRING)
		*text = vary_bytes(records, (struct blob){ *text, strlen(*text) }).data;
	else if (field.coding == FIELD_BLOB)
		*(struct blob *)member = vary_bytes(records, *(struct blob *)member);
	else if (field.coding == FIELD_U32)
		*(u32 *)member = vary(records, field.name, number_in(record, field));
	else
		*(u64 *)member = vary(records, field.name, number_in(record, field));
}

static struct record invent(GArray *records)
{
	struct record record = { .type = below(RECORD_TYPE_LIMIT), .time = any_of(records)->time };
	const struct record_layout *layout = record_layout(record.type);

	if (!layout)
		record.type = below(4) ? MARK_GAP : MARK_NEXT_TRACE;
	for (u32 i = 0; layout && i < layout->count; i++) {
		const struct field *field = &layout->fields[i];
		void *member = (u8 *)&record + field->offset;

		if (field->coding == FIELD_STRING)
			*(const char **)member = "";
		else if (field->coding == FIELD_U32)
			*(u32 *)member = below(3) ? borrow(records, field->name) : below(18);
		else if (field->coding != FIELD_BLOB)
			*(u64 *)member = borrow(records, field->name);
	}
	return record;
}

static void mutate(GArray *records)
{
	u32 from = below(records->len), to = below(records->len);
	struct record record = g_array_index(records, struct record, from);

	switch (below(8)) {
	case 0:
		g_array_remove_index(records, from);
		break;
	case 1:
		g_array_insert_val(g_array_remove_index(records, from), to, record);
		break;
	case 2:
		vary_field(records, &record);
		g_array_insert_val(records, below(2) ? from + 1 : to, record);
		break;
	case 3:
		record = invent(records);
		g_array_insert_val(records, to + 1, record);
		break;
	default:
		vary_field(records, any_of(records));
	}
}

size_t LLVMFuzzerCustomMutator(u8 *data, size_t size, size_t max_size, unsigned int seed)
{
	g_autoptr(GArray) records = parse(data, size);

	random_state = seed;
	/* A run takes milliseconds, so it may as well try several things. */
	for (u32 count = 1 << below(4); count && records->len; count--)
		mutate(records);
	return store(size && below(8) ? *data : below(STORY_READERS), records, data, max_size);
}

size_t LLVMFuzzerCustomCrossOver(const u8 *first, size_t first_size, const u8 *second,
				 size_t second_size, u8 *out, size_t max_size, unsigned int seed)
{
	g_autoptr(GArray) records = parse(first, first_size), others = parse(second, second_size);
	u32 from, count;

	random_state = seed;
	from = below(others->len);
	count = 1 + below(MIN(SPLICE_MAX, others->len - from));
	g_array_insert_vals(records, below(records->len + 1),
			    &g_array_index(others, struct record, from), count);
	return store(first_size ? *first : 0, records, out, max_size);
}
