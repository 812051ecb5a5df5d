// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Shortening a kernel's name, which follows a byte with the width. */
#include "fuzz/fuzz.h"
#include "util/log.h"
#include "util/short_name.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct blob rest = { data, size };
	size_t width = take_byte(&rest);
	g_autofree char *name = g_strndup(rest.data, strnlen(rest.data, rest.size));
	g_autofree char *shortened = short_name(name, width), *bare = bare_name(name, width);
	g_autofree char *safe = printable(name);

	g_assert_cmpuint(MAX(strlen(shortened), strlen(bare)), <=, width);
	g_assert_true(strlen(name) > width || g_str_equal(name, shortened));
	if (g_utf8_validate(name, -1, NULL))
		g_assert_true(g_utf8_validate(shortened, -1, NULL) &&
			      g_utf8_validate(bare, -1, NULL));
	g_assert_true(is_printable(safe, strlen(safe)));
	return 0;
}
