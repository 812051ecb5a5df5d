// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What Perfetto's own UI shows of a job with a fault, in headless Chromium. */
#include "lib/harness.h"
#include "lib/perfetto.h"
#include "lib/sample_job.h"

#define FAULTING "FAULT node12 rank 10: solver (pid 41874) "

/* clang-format off */
FIXTURE(browser) {};
FIXTURE_TEARDOWN(browser) {}
FIXTURE_VARIANT(browser) { const char *timeline; };
FIXTURE_VARIANT_ADD(browser, perfetto) { "job.pftrace" };
FIXTURE_VARIANT_ADD(browser, chrome) { "job.json" };
/* clang-format on */

FIXTURE_SETUP(browser)
{
	if (perfetto_missing())
		SKIP(return, "%s", perfetto_missing());
	if (!in_cache("node"))
		SKIP(return, "Playwright, from npm, is not in the cache");
	if (access(g_getenv("CHROMIUM") ?: "/usr/bin/chromium", X_OK))
		SKIP(return, "Chromium is not installed");
	enter_scratch_directory();
}

/* The viewer puts a pid or tid after some names. */
static u32 count_named(GPtrArray *headings, const char *group, const char *name)
{
	u32 count = 0;

	for (guint i = 0; i < headings->len; i++)
		count += g_str_has_prefix(text_of(headings->pdata[i], "group"), group) &&
			 g_pattern_match_simple(name, text_of(headings->pdata[i], "name"));
	return count;
}

TEST_F_TIMEOUT(browser, the_faulting_rank_of_a_job_can_be_found, 280)
{
	GPtrArray *page, *groups, *tracks;
	const char *selection;
	struct result result;

	write_sample_job("job", 700 * US);
	ASSERT_TRUE(ended_with(run("$GPUTRACE decode -o %s job", variant->timeline), 0));
	result = run("node $TOP/tests/perfetto/browse.mjs %s 'Memory access fault'",
		     variant->timeline);
	ASSERT_TRUE(ended_with(result, 0));
	page = parse_lines(result.out);
	EXPECT_EQ(0U, of_type(page, "problem")->len);
	for (guint i = 0; i < page->len; i++)
		EXPECT_STREQ("", number_of(page->pdata[i], "cut") == 1 ?
					 text_of(page->pdata[i], "name") :
					 "");

	/* Before anything is expanded */
	groups = of_type(page, "collapsed group");
	EXPECT_EQ(SAMPLE_RANKS + 4U, groups->len);
	EXPECT_EQ(1U, count_named(groups, "", "First fault: node12 rank 10*"));
	EXPECT_EQ(1U, count_named(groups, "", "Clock error between hosts: up to 1.4 ms*"));
	EXPECT_EQ(1U, count_named(groups, "", "FAULT*"));

	tracks = of_type(page, "expanded track");
	for (int rank = 0; rank < SAMPLE_RANKS; rank++) {
		char *group = g_strdup_printf("%s%s rank %d: solver ",
					      rank == SAMPLE_FAULTING_RANK ? "FAULT " : "",
					      sample_host(rank), rank);

		EXPECT_EQ(1U,
			  count_named(groups, group, g_strdup_printf("*%d*", sample_pid(rank))));
		EXPECT_EQ(1U, count_named(tracks, group, "GPU 0 queue * (estimated)*"));
		EXPECT_EQ(1U, count_named(tracks, group, "Memory: GPU 0 VRAM*"));
	}
	EXPECT_EQ(1U, count_named(tracks, "node12: whole host", "node12: GPU 0 resets*"));

	ASSERT_EQ(1U, of_type(page, "selection")->len);
	selection = text_of(of_type(page, "selection")->pdata[0], "text");
	EXPECT_TRUE(contains(selection, FAULTING));
	EXPECT_TRUE(contains(selection, G_STRINGIFY(SAMPLE_FAULT_ADDRESS)));
	EXPECT_TRUE(contains(selection, "page not present"));
}

TEST_HARNESS_MAIN
