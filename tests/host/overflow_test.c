// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* When the agent's ring or the writer's queue overflows, received plus lost equals produced. */
#include <fcntl.h>
#include <sys/mman.h>

#include "agent/channel.h"
#include "capture/channel.h"
#include "lib/harness.h"
#include "lib/records.h"

#define SEEDS	    4
#define PRODUCERS   4
#define EVENTS_EACH 20000

struct producer {
	u32 number;
	GRand *random;
	u64 produced[LOSS_KINDS];
	u64 last_received; /* the serial number */
	atomic_bool done;
};

struct tally {
	struct producer producers[PRODUCERS];
	u64 received[LOSS_KINDS];
	u64 wrong;
};

/* Each event is a peek whose address says whose, which, and of what kind of loss it is. */
union label {
	u64 address;
	struct {
		u32 serial;
		u16 producer, loss;
	};
};

static void produce_one(struct producer *producer, u32 serial)
{
	union label label = { .serial = serial,
			      .producer = producer->number,
			      .loss = g_rand_int_range(producer->random, 0, LOSS_KINDS) };
	u32 size = g_rand_int_range(producer->random, 0, serial % 50 ? 200 : 20000);
	struct peek_event *peek = reserve(sizeof(*peek) + size, EVENT_PEEK, size, label.loss);

	if (peek && serial % 97 == 0)
		return discard(peek);
	producer->produced[label.loss]++;
	if (!peek)
		return;
	peek->address = label.address;
	memset(peek->bytes, (u8)serial, size);
	submit(peek);
}

static void *produce(void *context)
{
	struct producer *producer = context;

	for (u32 serial = 1; serial <= EVENTS_EACH; serial++) {
		produce_one(producer, serial);
		if (!g_rand_int_range(producer->random, 0, 500))
			g_usleep(1000);
	}
	producer->done = true;
	return NULL;
}

static void receive(void *context, struct event *event)
{
	const struct peek_event *peek = (const void *)event;
	union label label = { peek->address };
	struct tally *tally = context;
	struct producer *producer = &tally->producers[label.producer % PRODUCERS];

	tally->wrong += label.serial <= producer->last_received;
	producer->last_received = label.serial;
	for (u32 i = 0; i < event->detail; i++)
		tally->wrong += peek->bytes[i] != (u8)label.serial;
	tally->received[label.loss % LOSS_KINDS]++;
}

static struct channel open_channel(u32 ring_bytes)
{
	int file = memfd_create("ring", MFD_ALLOW_SEALING);
	struct channel channel;

	if (ftruncate(file, sizeof(struct agent_channel) + ring_bytes) ||
	    fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK) || channel_map(&channel, file, ring_bytes))
		g_error("cannot make a channel");
	settings.ring_bytes = ring_bytes;
	*session = (struct session){ channel.shared, -1, getpid() };
	return channel;
}

static void drain_fitfully(struct channel *channel, struct tally *tally, u32 seed)
{
	GRand *random = g_rand_new_with_seed(seed);

	for (u32 i = 0; i < PRODUCERS; i++) {
		tally->producers[i].number = i;
		tally->producers[i].random = g_rand_new_with_seed(g_rand_int(random));
		g_thread_new("producer", produce, &tally->producers[i]);
	}
	/* So that it overflows however the threads are scheduled */
	while (!channel->shared->lost[LOSS_STATE])
		g_usleep(100);
	for (u32 i = 0; i < PRODUCERS; i++) {
		while (!tally->producers[i].done) {
			channel_drain(channel, false, receive, tally);
			g_usleep(g_rand_int_range(random, 0, 1000));
		}
	}
	channel_drain(channel, false, receive, tally);
}

TEST(the_agents_ring_counts_all_that_it_drops)
{
	for (u32 seed = 1; seed <= SEEDS; seed++) {
		struct channel channel = open_channel(32 * KiB << seed);
		struct tally tally = { 0 };

		drain_fitfully(&channel, &tally, seed);
		EXPECT_EQ(0, tally.wrong + channel.malformed);
		EXPECT_TRUE(channel.shared->produced == channel.consumed);
		for (int loss = 0; loss < LOSS_KINDS; loss++) {
			u64 produced = 0, lost = channel.shared->lost[loss];

			for (u32 i = 0; i < PRODUCERS; i++)
				produced += tally.producers[i].produced[loss];
			EXPECT_EQ(produced, tally.received[loss] + lost);
		}
	}
}

/* Of ordinary events, which are lost as "output", and of the rest, which are lost as "state" */
struct counts {
	u64 of[2];
};

struct disk {
	int pipe[2];
	int file;
	GMutex stalled;
};

static void *store(void *context)
{
	struct disk *disk = context;

	do {
		g_mutex_lock(&disk->stalled);
		g_mutex_unlock(&disk->stalled);
	} while (splice(disk->pipe[0], NULL, disk->file, NULL, 64 * KiB, 0) > 0);
	return NULL;
}

/* One of each class that the writer drops in turn, with its serial number for a time */
static void add_any(struct trace_writer *writer, GRand *random, const char *noise,
		    struct counts *produced)
{
	u32 size = g_rand_int_range(random, 0, 64 * KiB), class = g_rand_int_range(random, 0, 4);
	u64 serial = produced->of[0] + produced->of[1] + 1;

	if (class == 0)
		add_packet(writer, serial, serial, 1, 0, 0);
	else if (class == 1)
		ADD(writer, RANGE, serial, .range = { .text = noise + size });
	else if (class == 2)
		ADD(writer, IMAGE_DATA, serial, .image_data = { .data = { noise, size } });
	else
		ADD(writer, STACK, serial, .stack = { .frames = { noise, size } });
	produced->of[class >= 2]++;
	if (!g_rand_int_range(random, 0, 20))
		trace_writer_advance(writer, serial * NSEC_PER_SEC);
}

/* Returns how many the writer says that it dropped. */
static u64 write_through_stalls(struct disk *disk, u32 seed, struct counts *produced)
{
	GThread *thread = g_thread_new("disk", store, disk);
	GRand *random = g_rand_new_with_seed(seed);
	char *noise = g_malloc0(64 * KiB + 1);
	struct trace_writer_totals totals;
	struct trace_writer *writer;

	for (size_t i = 0; i < 64 * KiB; i++)
		noise[i] = g_rand_int_range(random, 1, 256);
	if (trace_writer_open(disk->pipe[1], &writer))
		g_error("cannot start a trace");
	for (int stall = 0; stall < 3; stall++) {
		g_mutex_lock(&disk->stalled);
		for (int i = g_rand_int_range(random, 1500, 3000); i; i--)
			add_any(writer, random, noise, produced);
		g_mutex_unlock(&disk->stalled);
		for (int i = g_rand_int_range(random, 0, 300); i; i--)
			add_any(writer, random, noise, produced);
		if (g_rand_boolean(random))
			trace_writer_sync(writer);
	}
	if (trace_writer_close(writer, T0, &totals))
		g_error("cannot finish the trace");
	g_thread_join(thread);
	return totals.dropped;
}

/* Returns whether the trace is intact, with nothing twice or out of order. */
static bool count_trace(int file, struct counts *received, struct counts *lost)
{
	struct trace_version version;
	struct trace_reader *reader;
	struct counts last = { 0 };
	struct record record;

	if (lseek(file, 0, SEEK_SET) || trace_reader_open(file, &version, &reader))
		return false;
	while (trace_reader_next(reader, &record) == TRACE_RECORD) {
		bool state = record_layout(record.type)->state;

		if (record.type == RECORD_LOST) {
			lost->of[g_str_equal(record.lost.source, "state")] += record.lost.count;
			continue;
		}
		if (record.time <= last.of[state])
			return false;
		last.of[state] = record.time;
		received->of[state]++;
	}
	return trace_is_intact(trace_reader_condition(reader));
}

TEST(the_writers_queue_counts_all_that_it_drops)
{
	for (u32 seed = 1; seed <= SEEDS; seed++) {
		struct counts produced = { 0 }, received = { 0 }, lost = { 0 };
		struct disk disk = { .file = memfd_create("trace", 0) };
		u64 dropped;

		ASSERT_EQ(0, pipe(disk.pipe));
		dropped = write_through_stalls(&disk, seed, &produced);
		ASSERT_TRUE(count_trace(disk.file, &received, &lost));
		EXPECT_EQ(dropped, lost.of[0] + lost.of[1]);
		for (int state = 0; state < 2; state++) {
			EXPECT_EQ(produced.of[state], received.of[state] + lost.of[state]);
			EXPECT_TRUE(received.of[state] && lost.of[state]);
		}
		close(disk.file);
	}
}

TEST_HARNESS_MAIN
