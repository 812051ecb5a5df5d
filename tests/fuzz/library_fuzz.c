// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A host library: its ELF, its stubs, its table of functions and its calls of the runtime. */
#include <errno.h>
#include <unistd.h>

#include "fuzz/fuzz.h"
#include "symbols/call_site.h"
#include "symbols/library.h"

#define SCANNED_BYTES 160

/* As if each address from @job->offset on were a return address on a stack */
static int decode_calls(const struct job *job, int input, FILE *output)
{
	struct module module = { .sought_debug_file = true };

	if (elf_file_open(&module.file, input, EM_X86_64))
		return -ENOEXEC;
	for (u64 at = job->offset; at != job->offset + SCANNED_BYTES; at++) {
		const char *entry =
			follows_call(&module, at) ? decode_runtime_call(&module, at).entry : NULL;

		g_assert_true(!entry || is_runtime_api(entry));
	}
	g_clear_pointer(&module.imports, g_hash_table_unref);
	g_clear_pointer(&module.symbols, g_array_unref);
	return 0;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static const struct credentials user;
	int fd = file_of((struct blob){ data, size });
	struct library_layout layout;
	u64 first, site;

	if (!library_read_layout(NULL, &user, fd, &layout)) {
		g_assert_cmpuint(layout.ioctl_return_site, <, size);
		for (int i = 0; i < API_COUNT; i++)
			g_assert_cmpuint(layout.api_sites[i], <, size);
		for (int i = 0; i < STUBS; i++)
			g_assert_cmpuint(layout.stubs[i].site, <, size);
		first = layout.stubs[STUB_STORE_RELEASE].site - layout.text_offset +
			layout.text_address;
		if (!library_find_site(NULL, &user, fd, first, &site))
			g_assert_cmpuint(site, <, size);
		worker_ask(NULL, &(struct job){ .run = decode_calls, .offset = first }, fd, &site,
			   0);
	}
	close(fd);
	return 0;
}
