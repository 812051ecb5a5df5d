// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <fcntl.h>
#include <unistd.h>

#include "lib/records.h"

/* From the bytes of the structure, so that a field which the codec forgot shows as a difference. */
char *describe(const struct record *record)
{
	const struct record_layout *layout = record_layout(record->type);
	GString *text = g_string_new(layout->name);
	g_autofree char *bytes = NULL;
	struct record plain;

	memcpy(&plain, record, sizeof(plain));
	for (u32 i = 0; i < layout->count; i++) {
		void *member = (u8 *)&plain + layout->fields[i].offset;
		struct blob *blob = member;

		if (layout->fields[i].coding == FIELD_STRING) {
			g_string_append_printf(text, " '%s'", *(char **)member ?: "");
			*(char **)member = NULL;
		} else if (layout->fields[i].coding == FIELD_BLOB) {
			g_autofree char *data = g_base64_encode(blob->data, blob->size);

			g_string_append_printf(text, " [%s]", data);
			memset(blob, 0, sizeof(*blob));
		}
	}
	bytes = g_base64_encode((u8 *)&plain, sizeof(plain));
	return g_string_free(g_string_append(g_string_append_c(text, ' '), bytes), false);
}

struct contents read_descriptor(int fd, bool skim)
{
	struct contents contents = { .records = g_ptr_array_new_with_free_func(g_free) };
	struct trace_version version;
	struct trace_reader *reader;
	struct record record;
	struct input input;
	int item;

	contents.error =
		input_open(&input, fd) ?: trace_reader_open_input(&input, &version, &reader);
	if (!contents.error) {
		if (skim)
			trace_reader_skim(reader);
		do {
			memset(&record, 0, sizeof(record));
			item = trace_reader_next(reader, &record);
			if (item == TRACE_RECORD)
				g_ptr_array_add(contents.records, describe(&record));
		} while (item > 0);
		contents.error = item;
		contents.condition = *trace_reader_condition(reader);
		trace_reader_close(reader);
	}
	close(fd);
	return contents;
}

struct contents read_trace(const char *path)
{
	return read_descriptor(open(path, O_RDONLY), false);
}

u64 random_number(GRand *random)
{
	u64 value = (u64)g_rand_int(random) << 32 | g_rand_int(random);

	return g_rand_boolean(random) ? value >> g_rand_int_range(random, 0, 64) :
					(u64)g_rand_int_range(random, -2, 3);
}

void randomise(GRand *random, struct record *record, u32 type)
{
	static const char filler[] = "\xff\n\"a kernel's name, or the bytes of its code";
	const struct record_layout *layout = record_layout(type);

	memset(record, 0, sizeof(*record));
	record->type = type;
	record->time = random_number(random);
	for (u32 i = 0; i < layout->count; i++) {
		void *member = (u8 *)record + layout->fields[i].offset;
		u32 length = g_rand_int_range(random, 0, sizeof(filler));

		if (layout->fields[i].coding == FIELD_STRING)
			*(const char **)member = filler + length;
		else if (layout->fields[i].coding == FIELD_BLOB)
			*(struct blob *)member = (struct blob){ filler, length };
		else if (layout->fields[i].coding == FIELD_U32)
			*(u32 *)member = random_number(random);
		else
			*(u64 *)member = random_number(random);
	}
}
