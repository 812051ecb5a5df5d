// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The decoder of events, on the races and the hardware that the emulator cannot be made to show. */
#include "capture/maps.h"
#include "capture/process.h"
#include "capture/ring.h"
#include "lib/faults.h"
#include "lib/feed.h"
#include "lib/guest.h"
#include "lib/harness.h"
#include "lib/traces.h"

#define THREAD_A 101
#define THREAD_B 102

FIXTURE(capture)
{
	struct feed *feed;
};

FIXTURE_SETUP(capture)
{
	enter_scratch_directory();
	self->feed = feed_start("kernels.hsaco", true);
}

FIXTURE_TEARDOWN(capture)
{
}

static GPtrArray *finish(struct feed *feed, const char *type)
{
	feed_finish(feed);
	return of_type(decode_trace("out.bin"), type);
}

static struct aql_packet consumed(struct aql_packet packet)
{
	packet.type = AQL_INVALID;
	packet.control = 0;
	return packet;
}

TEST_F(capture, overtaken_packet_is_its_own_threads_and_appears_once)
{
	struct feed *feed = self->feed;
	GPtrArray *dispatches;

	feed_packet(feed, THREAD_B, 0, 0, fed_dispatch(feed, 0));
	feed_packet(feed, THREAD_B, 1, SEEN_RUNG, fed_dispatch(feed, 1));
	feed_packet(feed, THREAD_A, 0, SEEN_RUNG | SEEN_PASSED, consumed(fed_dispatch(feed, 0)));
	dispatches = finish(feed, "dispatch");
	ASSERT_EQ(2, dispatches->len);
	EXPECT_EQ(THREAD_A, number_of(dispatches->pdata[0], "tid"));
	EXPECT_EQ(THREAD_B, number_of(dispatches->pdata[1], "tid"));
	EXPECT_STREQ(feed->names[0], text_of(dispatches->pdata[0], "kernel"));
}

TEST_F(capture, reserved_slot_is_not_its_old_packet)
{
	struct feed *feed = self->feed;
	GPtrArray *dispatches;

	feed_packet(feed, THREAD_B, 0, 0, consumed(fed_dispatch(feed, 2)));
	feed_packet(feed, THREAD_B, 1, SEEN_RUNG, fed_dispatch(feed, 1));
	feed->ring[0] = consumed(fed_dispatch(feed, 0));
	feed->queue.read_index = 2;
	feed_sample(feed);
	feed_packet(feed, THREAD_A, 0, SEEN_RUNG | SEEN_PASSED, feed->ring[0]);
	dispatches = finish(feed, "dispatch");
	ASSERT_EQ(2, dispatches->len);
	EXPECT_STREQ(feed->names[0], text_of(dispatches->pdata[0], "kernel"));
}

TEST_F(capture, consumed_packet_ahead_of_a_lazy_index_is_kept)
{
	struct feed *feed = self->feed;
	GPtrArray *dispatches;

	feed->ring[0] = consumed(fed_dispatch(feed, 2));
	feed_packet(feed, THREAD_A, 0, 0, feed->ring[0]);
	feed_packet(feed, THREAD_A, 1, SEEN_RUNG, fed_dispatch(feed, 1));
	feed->queue.read_index = 2;
	feed_sample(feed);
	dispatches = finish(feed, "dispatch");
	ASSERT_EQ(2, dispatches->len);
	EXPECT_STREQ(feed->names[2], text_of(dispatches->pdata[0], "kernel"));
}

TEST_F(capture, consumed_barrier_is_no_dispatch)
{
	struct aql_packet barrier = { .type = AQL_INVALID, .dependencies = { 8, 16, 24, 32, 40 } };

	feed_packet(self->feed, THREAD_A, 0, SEEN_RUNG | SEEN_PASSED, barrier);
	EXPECT_EQ(1, finish(self->feed, "packet")->len);
}

TEST_F(capture, overwritten_packet_is_lost_rather_than_wrong)
{
	GPtrArray *lost;

	feed_packet(self->feed, THREAD_A, 0, SEEN_RUNG | SEEN_PASSED | SEEN_LAPPED,
		    fed_dispatch(self->feed, 0));
	lost = finish(self->feed, "lost");
	ASSERT_EQ(1, lost->len);
	EXPECT_EQ(1, number_of(lost->pdata[0], "count"));
	EXPECT_EQ(0, of_type(decode_trace("out.bin"), "dispatch")->len);
}

/* A dump of a job that goes on must show the loss, so it cannot wait for the queue's end. */
TEST_F(capture, packet_consumed_at_attach_and_then_overwritten_is_lost_at_once)
{
	struct feed *feed = self->feed;
	struct process *process = feed->decoder->gpu_processes.head->data;
	GPtrArray *lost;

	process_set_level(process, LEVEL_FAULTS);
	feed->ring[0] = consumed(fed_dispatch(feed, 0));
	feed->ring[1] = fed_dispatch(feed, 1);
	feed->queue.write_index = 2;
	process_set_level(process, LEVEL_TIMELINE);

	/* So far, the slot may only have been reserved, with its doorbell still to come. */
	feed->ring[0] = consumed(fed_dispatch(feed, 2));
	feed->queue.read_index = 2;
	feed_sample(feed);
	EXPECT_EQ(0, feed->decoder->totals.lost);

	feed->queue.read_index = feed->queue.write_index = FED_SLOTS + 1;
	feed_sample(feed);
	EXPECT_EQ(1, feed->decoder->totals.lost);

	feed_packet(feed, THREAD_A, 0, SEEN_RUNG | SEEN_PASSED | SEEN_LAPPED, feed->ring[0]);
	lost = finish(feed, "lost");
	ASSERT_EQ(1, lost->len);
	EXPECT_STREQ("overwritten packets", text_of(lost->pdata[0], "source"));
	EXPECT_EQ(1, of_type(decode_trace("out.bin"), "dispatch")->len);
}

/* gfx1250 counts clusters of workgroups. The bytes are placed by offset, as the ABI gives them. */
TEST_F(capture, extended_dispatch)
{
	u8 bytes[64] = { [2] = 3,  [3] = 3,  [4] = 32, [6] = 2,	 [8] = 1, [12] = 5,
			 [16] = 3, [18] = 1, [20] = 4, [21] = 1, [22] = 1 };
	struct aql_packet packet;
	GPtrArray *dispatches;

	memcpy(bytes + 32, &self->feed->kernels[1], sizeof(u64));
	memcpy(&packet, bytes, sizeof(packet));
	feed_packet(self->feed, THREAD_A, 0, SEEN_RUNG, packet);
	dispatches = finish(self->feed, "dispatch");
	ASSERT_EQ(1, dispatches->len);
	EXPECT_STREQ("[ 640, 6, 1 ]", text_of(dispatches->pdata[0], "grid"));
}

TEST_F(capture, copies_are_kept_without_return_probes)
{
	struct call_event call = { .frame = 4096, .arguments = { 0x1000, 0, 0x2000, 0, 77 } };
	GPtrArray *copies;

	self->feed->source.sees_returns = false;
	feed_event(self->feed, &call, EVENT_CALL, API_hsa_amd_memory_async_copy, THREAD_A);
	copies = finish(self->feed, "copy");
	ASSERT_EQ(1, copies->len);
	EXPECT_EQ(77, number_of(copies->pdata[0], "bytes"));
}

TEST_F(capture, unreadable_code_is_reported)
{
	struct code_event loaded = { .load_delta = 0x5000,
				     .uri = "file:///dev/zero#offset=0&size=99" };
	GPtrArray *gaps;

	feed_event(self->feed, &loaded, EVENT_CODE, 0, THREAD_A);
	gaps = finish(self->feed, "probe");
	ASSERT_EQ(1, gaps->len);
	EXPECT_TRUE(contains(text_of(gaps->pdata[0], "detail"), "cannot read file:///dev/zero"));
}

/* In the shape that amdgpu gives: a doorbell's offset has its two type bits set. */
TEST(device_mappings)
{
	char text[] =
		"7f10a0000000-7f10a4000000 rw-s 1a2b3c000 00:05 611       /dev/dri/renderD135\n"
		"7f10a4000000-7f10a4001000 ---p 00000000 00:00 0 \n"
		"7f10b0002000-7f10b0004000 rw-s f4a3800000000000 00:05 598  /dev/kfd\n"
		"7f10b0010000-7f10b0012000 rw-s cca7c00000000000 00:05 598  /var/root/dev/kfd\n"
		"7f10c0000000-7f10c0100000 r-xp 0002a000 fd:01 77   /opt/my libs/hsa.so (deleted)\n";
	GArray *maps = maps_parse(fmemopen(text, strlen(text), "r"));
	const struct mapping *mappings = (void *)maps->data;

	ASSERT_EQ(5, maps->len);
	EXPECT_EQ(135, mapping_render_minor(&mappings[0]));
	EXPECT_EQ(0, mapping_render_minor(&mappings[1]));
	EXPECT_EQ(53902, maps_doorbell_gpu(maps, 0x7f10b0003008));
	EXPECT_EQ(12959, maps_doorbell_gpu(maps, 0x7f10b0010000));
	EXPECT_EQ(0, maps_doorbell_gpu(maps, 0x7f10b0004000));
	EXPECT_STREQ("/opt/my libs/hsa.so (deleted)", mappings[4].path);
	EXPECT_TRUE(mappings[4].executable);
}

/* Long enough for two looks at the rings */
static void let_time_pass(struct feed *feed)
{
	for (int i = 0; i < 3; i++) {
		g_usleep(RING_POLL_PERIOD_NS / NSEC_PER_USEC);
		feed_sample(feed);
	}
}

static u32 hangs_after_exit(struct feed *feed, int status)
{
	feed->decoder->hang_timeout_ns = MS;
	feed->ring[0] = fed_dispatch(feed, 0);
	feed->queue.write_index = 1;
	let_time_pass(feed);
	feed_event(feed, &(struct event){ 0 }, EVENT_EXIT, status, 1);
	feed_finish(feed);
	return list_of(explain_json("out.bin"), "incidents")->len;
}

TEST_F(capture, a_stall_just_before_a_good_exit_was_no_hang)
{
	EXPECT_EQ(0, hangs_after_exit(self->feed, 0));
}

TEST_F(capture, a_stall_before_a_watchdogs_exit_was_one)
{
	EXPECT_EQ(1, hangs_after_exit(self->feed, W_EXITCODE(1, 0)));
}

static void feed_glimpse(struct feed *feed, const void *address, u32 bytes)
{
	struct peek_event *glimpse = g_malloc(sizeof(*glimpse) + bytes);

	glimpse->address = (u64)address;
	memcpy(glimpse->bytes, address, bytes);
	feed_event(feed, glimpse, EVENT_GLIMPSE, bytes, 1);
}

TEST_F(capture, an_old_packets_short_arguments_do_not_replace_the_culprits)
{
	static const u64 arguments[SNAPSHOT_ARGUMENT_BYTES / sizeof(u64)];
	struct feed *feed = self->feed;
	json_object *incident;

	feed->ring[0] = fed_dispatch(feed, 0);
	feed->ring[0].arguments = (u64)arguments;
	feed->queue.write_index = 1;
	feed_glimpse(feed, arguments, sizeof(arguments));
	feed_glimpse(feed, arguments, sizeof(u32));
	feed_event(feed, &(struct fault_event){ .data.gpu = 1 }, EVENT_FAULT, 0, 1);
	feed_finish(feed);
	incident = list_of(explain_json("out.bin"), "incidents")->pdata[0];
	EXPECT_TRUE(contains(text_of(incident, "culprit"), "is null"));
	/* The ring itself was not among the glimpses. */
	EXPECT_TRUE(contains(text_of(incident, "notes"), "after the process had run on"));
}

TEST_HARNESS_MAIN
