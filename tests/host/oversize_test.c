// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The commands that read files, given more than their limits allow, and little memory. */
#include <zstd.h>

#include "lib/footprint.h"
#include "lib/harness.h"
#include "lib/traces.h"
#include "trace/frame.h"

#define FAULT "Memory access fault by GPU node-1 on address 0x7f0000001000. Reason: Unknown."

static const char *const readers[] = { "decode -o out.pftrace", "decode -f jsonl -o out.jsonl",
				       "explain", "report", "code list" };

FIXTURE(oversize){};

FIXTURE_SETUP(oversize)
{
	enter_scratch_directory();
}

FIXTURE_TEARDOWN(oversize)
{
}

static struct result capped(const char *command, const char *arguments)
{
	return run("%s; ulimit -t 20; $BUILD/%s %s", cap_memory(128 * MiB), command, arguments);
}

static struct result read_with(size_t reader, const char *path)
{
	return capped(g_strconcat("gputrace ", readers[reader], NULL), path);
}

/* A trace whose last frame has good checksums, claims @raw_size, and unpacks to @real_size zeros */
static void write_trace(u32 raw_size, size_t real_size)
{
	u8 *payload = g_malloc(FRAME_STORED_MAX), packed[FRAME_HEADER_SIZE];
	size_t stored =
		       ZSTD_compress(payload, FRAME_STORED_MAX, g_malloc0(real_size), real_size, 1),
	       size;
	struct frame_header header;
	char *bytes;
	FILE *file;

	finish_trace(start_trace("big.bin"), T0);
	if (ZSTD_isError(stored) || !g_file_get_contents("big.bin", &bytes, &size, NULL) ||
	    !frame_header_unpack((u8 *)bytes + size - FRAME_HEADER_SIZE, &header))
		g_error("cannot make the trace");
	header.kind = FRAME_STATE;
	header.records = G_MAXUINT32;
	header.raw_size = raw_size;
	header.stored_size = stored;
	header.payload_crc = frame_checksum(payload, stored);
	frame_header_pack(&header, packed);
	file = fopen("big.bin", "w");
	fwrite(bytes, size - FRAME_HEADER_SIZE, 1, file);
	fwrite(packed, sizeof(packed), 1, file);
	fwrite(payload, stored, 1, file);
	fclose(file);
}

TEST_F_TIMEOUT(oversize, a_frame_past_a_mebibyte_is_damage, 120)
{
	static const u32 claims[] = { FRAME_RAW_MAX, 512 * MiB, G_MAXUINT32 };

	for (size_t claim = 0; claim < ARRAY_SIZE(claims); claim++) {
		write_trace(claims[claim], 512 * MiB);
		for (size_t i = 0; i < ARRAY_SIZE(readers); i++) {
			struct result result = read_with(i, "big.bin");

			EXPECT_TRUE(ended_with(result, 3));
			EXPECT_TRUE(contains(result.err, "damaged"));
		}
	}
}

TEST_F(oversize, a_first_line_without_an_end_is_refused)
{
	run("printf 'gputrace-trace 1.0 written by %%0300d' 0 >long.bin; truncate -s 100G long.bin");
	for (size_t i = 0; i < ARRAY_SIZE(readers); i++) {
		struct result result = read_with(i, "long.bin");

		EXPECT_TRUE(ended_with(result, 1));
		EXPECT_TRUE(contains(result.err, "long.bin"));
	}
}

TEST_F_TIMEOUT(oversize, a_log_may_unpack_to_more_than_the_memory, 120)
{
	struct result result;

	run("head -c 16M /dev/zero | tr '\\0' x | gzip -1 >part.gz\n"
	    "for n in $(seq 16); do cat part.gz; done >log.gz; echo ' " FAULT "' | gzip >>log.gz");
	result = capped("gputrace explain", "log.gz");
	EXPECT_TRUE(ended_with(result, 0));
	EXPECT_TRUE(contains(result.out, "0x7f0000001000"));
}

TEST_F(oversize, settings_past_256_kib_are_refused)
{
	static const char *const files[] = { "/dev/zero", "huge.conf", "over.conf" };

	run("truncate -s 100G huge.conf; yes '' | head -c 262145 >over.conf\n"
	    "{ head -c 262136 over.conf; echo kepe = 1; } | tail -c 262144 >full.conf");
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		struct result result = capped("gputraced --check --config", files[i]);

		EXPECT_TRUE(ended_with(result, 1));
		EXPECT_TRUE(contains(result.err, "is over 256 KiB"));
	}
	EXPECT_TRUE(contains(capped("gputraced --check --config", "full.conf").err, "no such key"));
}

TEST_HARNESS_MAIN
