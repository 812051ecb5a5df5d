// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <json.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz/fuzz.h"
#include "util/log.h"

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	static char *first_error;

	g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
	g_random_set_seed(1);
	log_divert(&first_error);
	return 0;
}

static void pass(struct blob *input, size_t size)
{
	input->data = (const u8 *)input->data + size;
	input->size -= size;
}

void take(struct blob *input, void *value, size_t size)
{
	size_t present = MIN(size, input->size);

	memset(mempcpy(value, input->data, present), 0, size - present);
	pass(input, present);
}

bool take_piece(struct blob *input, struct blob *piece)
{
	const u8 *end = memmem(input->data, input->size, SEPARATOR, SEPARATOR_SIZE);
	bool any = input->size;

	*piece = (struct blob){ input->data, end ? end - (const u8 *)input->data : input->size };
	pass(input, piece->size + (end ? SEPARATOR_SIZE : 0));
	return any;
}

int file_of(struct blob contents)
{
	int fd = memfd_create("input", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	g_assert_cmpint(pwrite(fd, contents.data, contents.size, 0), ==, contents.size);
	return fd;
}

bool is_json(const char *text, size_t size)
{
	json_tokener *parser = json_tokener_new();
	json_object *value;
	bool valid;

	json_tokener_set_flags(parser, JSON_TOKENER_STRICT);
	value = json_tokener_parse_ex(parser, text, size);
	valid = value && g_utf8_validate(text, size, NULL);
	json_object_put(value);
	json_tokener_free(parser);
	return valid;
}

bool is_printable(const char *text, size_t size)
{
	if (!g_utf8_validate(text, size, NULL))
		return false;
	for (const char *at = text; at < text + size; at = g_utf8_next_char(at))
		if (*at != '\n' && g_unichar_iscntrl(g_utf8_get_char(at)))
			return false;
	return true;
}
