// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Sorting the items of a Legion archive on disk. */
#include "export/legion_spill.h"
#include "lib/harness.h"
#include "lib/run.h"

/* clang-format off */
FIXTURE(spill) {};
FIXTURE_TEARDOWN(spill) {}
/* clang-format on */

FIXTURE_SETUP(spill)
{
	enter_scratch_directory();
}

TEST_F(spill, sorts_more_than_it_holds)
{
	const u32 count = 50000, step = 7919;
	struct outdir output;
	struct spill *spill;

	ASSERT_EQ(0, outdir_open(&output, "out", 0666));
	spill = spill_new(&output);
	/* The step is prime, so each rank comes once. */
	for (u32 i = 0; i < count; i++) {
		struct item *item = spill_reserve(spill);
		u32 rank = i * step % count, size = 1 + rank % 2000;

		*item = (struct item){ .order = rank / 1000,
				       .start = rank % 1000 / 2,
				       .stop = 9999 - rank % 2,
				       .weight = rank,
				       .title = spill_store(spill, &rank, sizeof(rank)),
				       .size = sizeof(*item) + size };
		item->encoded[size - 1] = rank;
		spill_add(spill);
	}
	EXPECT_STREQ("", run("ls %s", output.staging).out);
	for (int pass = 0; pass < 2; pass++) {
		const struct item *item;
		u32 rank = 0;

		for (spill_rewind(spill); (item = spill_item(spill));
		     spill_advance(spill), rank++) {
			ASSERT_EQ(rank, item->weight);
			ASSERT_EQ((u8)rank, item->encoded[rank % 2000]);
			ASSERT_EQ(rank, *(const u32 *)spill_load(spill, item->title));
		}
		EXPECT_EQ(count, rank);
	}
	spill_free(spill);
	outdir_discard(&output);
}

TEST_HARNESS_MAIN
