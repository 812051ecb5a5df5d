// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Matching the faults in logs to those in traces, and to each other. */
#include "lib/harness.h"
#include "lib/logs.h"

TEST(trace_gains_the_facts)
{
	GPtrArray *incidents = beside_trace("4: " FAULT BLOCK("n7: ", 500));

	EXPECT_EQ(1, incidents->len);
	EXPECT_EQ(CAUSE_USE_AFTER_FREE, nth(incidents, 0)->cause);
	EXPECT_EQ(CONFIDENCE_CERTAIN, nth(incidents, 0)->confidence);
	EXPECT_STREQ("Unknown", fact(nth(incidents, 0), "reason").value);
	EXPECT_STREQ("32801", fact(nth(incidents, 0), "pasid").value);
	EXPECT_EQ(0, nth(incidents, 0)->notes->len);
}

TEST(contradictions_do_not_match)
{
	GPtrArray *incidents = new_list();

	EXPECT_EQ(2, beside_trace("5: " FAULT)->len);
	EXPECT_EQ(2, beside_trace(ROCR(2, 0x10, "0x7e51c0a04000"))->len);
	EXPECT_EQ(2, beside_trace(ROCR(3, 0x10, "0x7e51c0a05000"))->len);
	EXPECT_EQ(2, beside_trace(BLOCK("", 501))->len);
	EXPECT_EQ(2, beside_trace(BLOCK("n70: ", 500))->len);
	EXPECT_EQ(2, beside_trace("4: " TRAP)->len);

	add_traced(incidents, 4, 500)->realtime_ns = 1900000000 * NSEC_PER_SEC;
	log_match(incidents, from_text("2031-01-02T03:04:05Z " FAULT));
	EXPECT_EQ(2, incidents->len);
}

TEST(equal_ranks_are_not_guessed)
{
	GPtrArray *incidents = new_list();

	add_traced(incidents, 0, 500);
	add_traced(incidents, 1, 501);
	log_match(incidents, from_text(FAULT));
	EXPECT_EQ(3, incidents->len);
	EXPECT_EQ(0, nth(incidents, 0)->facts->len + nth(incidents, 1)->facts->len);
	EXPECT_EQ(1, count_notes(incidents, "does not say which"));

	g_ptr_array_set_size(incidents, 2);
	log_match(incidents, from_text("1: " FAULT));
	log_match(incidents, from_text(BLOCK("", 500)));
	EXPECT_STREQ("kernel_fault", fact(nth(incidents, 0), "kind").value);
	EXPECT_STREQ("rocr_fault", fact(nth(incidents, 1), "kind").value);
	EXPECT_EQ(2, incidents->len);
}

TEST(one_fault_in_several_logs)
{
	GPtrArray *incidents = new_list();

	log_match(incidents, from_text("4: " FAULT));
	log_match(incidents, from_text(BLOCK("[ 12.000001] ", 500)));
	log_match(incidents, from_text(BLOCK("Jan 02 03:04:05 n7 kernel: ", 500)));
	EXPECT_EQ(1, incidents->len);
	EXPECT_EQ(1, nth(incidents, 0)->count);
	EXPECT_EQ(4, nth(incidents, 0)->rank);
	EXPECT_EQ(500, nth(incidents, 0)->pid);
	EXPECT_STREQ("n7", nth(incidents, 0)->host);
	EXPECT_EQ(1, count_notes(incidents, "gputrace record"));
}

TEST_HARNESS_MAIN
