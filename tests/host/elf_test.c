// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Files whose tables are where no linker would put them. */
#include <sys/mman.h>

#include "lib/harness.h"
#include "symbols/elf_file.h"

FIXTURE(elf)
{
	char *bytes;
	size_t size;
	struct elf_file whole;
};

static int open_copy(const char *bytes, size_t size, struct elf_file *file)
{
	int fd = memfd_create("elf", 0);

	return write(fd, bytes, size) < 0 ? -errno : elf_file_open(file, fd, EM_AMDGPU);
}

FIXTURE_SETUP(elf)
{
	char *path = g_strconcat(g_getenv("BUILD"), "/tests/workloads/kernels.hsaco", NULL);

	ASSERT_TRUE(g_file_get_contents(path, &self->bytes, &self->size, NULL));
	ASSERT_EQ(0, open_copy(self->bytes, self->size, &self->whole));
	ASSERT_GT(self->whole.symbol_count, 0);
}

FIXTURE_TEARDOWN(elf)
{
}

TEST_F(elf, misaligned_segments_are_refused)
{
	((Elf64_Ehdr *)self->bytes)->e_phoff++;
	EXPECT_EQ(-ENOEXEC, open_copy(self->bytes, self->size, &self->whole));
}

TEST_F(elf, a_misaligned_table_gives_no_symbols)
{
	const Elf64_Phdr *dynamic = elf_file_segment(&self->whole, PT_DYNAMIC);

	for (int hashes = 0; hashes < 2; hashes++) {
		char *bytes = g_memdup2(self->bytes, self->size);
		struct elf_file file = { 0 };

		for (Elf64_Dyn *entry = (void *)(bytes + dynamic->p_offset); entry->d_tag; entry++)
			if (hashes ? entry->d_tag == DT_HASH || entry->d_tag == DT_GNU_HASH :
				     entry->d_tag == DT_SYMTAB)
				entry->d_un.d_ptr++;
		ASSERT_EQ(0, open_copy(bytes, self->size, &file));
		EXPECT_EQ(0, file.symbol_count);
	}
}

TEST_HARNESS_MAIN
