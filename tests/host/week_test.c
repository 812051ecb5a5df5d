// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A flight recorder under a job that allocates, frees and loads code for days of simulated time.
 * SIMULATED_HOURS says for how long.
 */
#include <fcntl.h>
#include <sys/stat.h>

#include "capture/process.h"
#include "lib/feed.h"
#include "lib/footprint.h"
#include "lib/harness.h"
#include "lib/traces.h"

#define HOUR	      (3600 * NSEC_PER_SEC)
#define DEFAULT_HOURS 8
#define KEEP	      MiB
#define QUARTERS      4

/* In each second it replaces buffers, and now and then its code, its threads and a helper. */
#define BUFFERS_PER_SECOND 10
#define LIVE_BUFFERS	   1000
#define SECONDS_PER_LOAD   20
#define SECONDS_PER_HELPER 300

/* No address is used twice. */
#define HEAP 0x100000000000ULL
#define CODE 0x200000000000ULL
/* So that the store of code soon fills */
#define CODE_BYTES (128 * KiB)
#define HELPER	   7

struct footprint {
	u64 heap, file;
	u64 least_heap; /* the compressor swells for a while after each compaction */
	u32 descriptors, mappings;
};

static struct feed *feed;
static char *code;
static size_t code_size;
static u64 buffers, loads, packets, descriptor;

static int create(void *path)
{
	return open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
}

static int replace(void *path, int fd)
{
	return fd < 0 ? create("new.bin") : rename("new.bin", path);
}

static struct trace_writer *create_flight(const char *path)
{
	struct trace_options options = {
		.keep = KEEP, .create = create, .replace = replace, .context = (void *)path
	};
	struct trace_writer *writer = NULL;

	if (trace_writer_start(&options, &writer))
		g_error("cannot start");
	return writer;
}

static void replace_buffer(u32 tid)
{
	u64 address = HEAP + ++buffers * MiB, old = address - LIVE_BUFFERS * MiB;
	struct ioctl_event made = { .arguments.alloc = { address, MiB, address,
							 .flags = KFD_MEMORY_VRAM } };

	/* Otherwise the file would compress so well that it seldom filled. */
	feed->time += random() % MS;
	feed_event(feed, &made, EVENT_IOCTL, KFD_ALLOC_MEMORY, tid);
	feed_call(feed, tid, API_hsa_amd_memory_pool_allocate, 0, 1 + random() % MiB, address);
	if (buffers <= LIVE_BUFFERS)
		return;
	feed_call(feed, tid, API_hsa_amd_memory_pool_free, old, 0, 0);
	feed_event(feed, &(struct ioctl_event){ .arguments.free = { old } }, EVENT_IOCTL,
		   KFD_FREE_MEMORY, tid);
}

/* As a compiler would: from a new file each time. One in eight has the contents of the first. */
static u64 load_code(void)
{
	g_autofree char *directory = g_get_current_dir();
	struct code_event loaded = { .executable = 2 + loads, .load_delta = CODE + loads * MiB };
	u64 version = loads++ % 8 ? loads : 0;
	int file;

	unlink("jit.hsaco");
	file = create("jit.hsaco");
	if (write(file, code, code_size) < 0 ||
	    pwrite(file, &version, sizeof(version), CODE_BYTES) < 0 || close(file))
		g_error("cannot write the code: %m");
	g_snprintf(loaded.uri, sizeof(loaded.uri), "file://%s/jit.hsaco", directory);
	feed_event(feed, &loaded, EVENT_CODE, 0, 1);
	return loaded.load_delta;
}

static void use_code(void)
{
	struct aql_packet packet = fed_dispatch(feed, 0);

	feed_packet(feed, 1, packets++, SEEN_RUNG, packet);
	packet.kernel_object = load_code() + descriptor;
	feed_packet(feed, 1, packets++, SEEN_RUNG, packet);
	feed->queue.read_index = feed->queue.write_index = packets;
	feed_call(feed, 1, API_hsa_executable_destroy, 1 + loads, 0, 1);
}

static void run_helper(void)
{
	feed_process(feed, HELPER, getuid());
	load_code();
	feed_call(feed, 1, API_hsa_amd_memory_pool_allocate, 0, MiB, HEAP);
	feed_event(feed, &(struct event){ 0 }, EVENT_EXIT, 0, 1);
	feed->tgid = getpid();
}

static void pass_second(u64 second, bool resident)
{
	for (int i = 0; i < BUFFERS_PER_SECOND; i++)
		replace_buffer(1 + second % 8);
	if (!(second % SECONDS_PER_LOAD))
		use_code();
	if (!(second % SECONDS_PER_HELPER))
		run_helper();
	feed->time += NSEC_PER_SEC;
	if (resident && !(second % 450) && feed->time > HOUR)
		trace_writer_tend(feed->writer, feed->time - HOUR);
	/* Seconds pass too quickly for the writer to take a frame for each. */
	if (!(second % SECONDS_PER_LOAD)) {
		feed_sample(feed);
		trace_writer_sync(feed->writer);
	}
}

static void note_peak(struct footprint *peak)
{
	u32 descriptors = open_descriptors(), mappings = count_mappings();
	u64 heap = heap_bytes();
	struct stat status;

	if (stat("out.bin", &status))
		g_error("the trace has gone");
	peak->heap = MAX(peak->heap, heap);
	peak->least_heap = MIN(peak->least_heap ?: heap, heap);
	peak->file = MAX(peak->file, (u64)status.st_size);
	peak->descriptors = MAX(peak->descriptors, descriptors);
	peak->mappings = MAX(peak->mappings, mappings);
}

static void check_flat(struct __test_metadata *_metadata, bool resident)
{
	u64 hours = g_ascii_strtoull(g_getenv("SIMULATED_HOURS") ?: "", NULL, 10) ?: DEFAULT_HOURS;
	u64 seconds = hours * 3600;
	struct footprint peaks[QUARTERS] = { 0 };
	GPtrArray *decoded, *dispatches;

	ASSERT_TRUE(g_file_get_contents(
		g_strdup_printf("%s/tests/workloads/kernels.hsaco", g_getenv("BUILD")), &code,
		&code_size, NULL));
	feed = feed_open("kernels.hsaco", create_flight,
			 (struct decoder_options){ .resident = resident });
	descriptor = feed->kernels[0] % MiB;
	for (u64 second = 0; second < seconds; second++) {
		pass_second(second, resident);
		if (!(second % (5 * SECONDS_PER_LOAD)))
			note_peak(&peaks[second * QUARTERS / seconds]);
	}
	for (int i = 0; i < QUARTERS; i++) {
		printf("# to hour %llu: heap %llu to %llu KiB, file %llu KiB, %u descriptors, %u mappings\n",
		       hours * (i + 1) / QUARTERS, peaks[i].least_heap / KiB, peaks[i].heap / KiB,
		       peaks[i].file / KiB, peaks[i].descriptors, peaks[i].mappings);
		EXPECT_LE(peaks[i].file, KEEP);
	}
	/* The tables fill during the first half. */
	EXPECT_MEMORY_LE(peaks[3].least_heap, peaks[2].least_heap + 256 * KiB);
	EXPECT_MEMORY_LE(peaks[3].heap, peaks[1].heap + 2 * MiB);
	EXPECT_LE(peaks[3].descriptors, peaks[1].descriptors + 2);
	EXPECT_LE(peaks[3].mappings, peaks[1].mappings + 2);
	EXPECT_EQ(0, feed->decoder->totals.lost);
	feed_finish(feed);

	decoded = decode_trace("out.bin");
	dispatches = of_type(decoded, "dispatch");
	ASSERT_GT(dispatches->len, 16);
	for (u32 i = dispatches->len - 16; i < dispatches->len; i++)
		EXPECT_STREQ(feed->names[0], text_of(dispatches->pdata[i], "kernel"));
	EXPECT_NE(NULL, first_with(of_type(decoded, "alloc"), "address",
				   g_strdup_printf("%#llx", HEAP + buffers * MiB)));
	EXPECT_EQ(0, of_type(decoded, "lost")->len);
}

FIXTURE(week){};

FIXTURE_SETUP(week)
{
	enter_scratch_directory();
}

FIXTURE_TEARDOWN(week)
{
}

TEST_F_TIMEOUT(week, record_with_keep_stays_flat, 3600)
{
	check_flat(_metadata, false);
}

TEST_F_TIMEOUT(week, the_daemon_stays_flat, 3600)
{
	check_flat(_metadata, true);
}

TEST_HARNESS_MAIN
