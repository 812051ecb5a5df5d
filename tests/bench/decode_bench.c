// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The trace's size, the writer's rate, and the decoder's rate and memory. Times are CPU time. */
#include <stdio.h>
#include <zstd.h>

#include "lib/figures.h"
#include "lib/traces.h"
#include "trace/frame.h"
#include "util/clock.h"

#define ROUNDS	 5
#define EVENTS	 5000000
#define INTERVAL (5 * US)

struct cost {
	double seconds;
	double mebibytes;
};

static double cpu_seconds(void)
{
	return clock_ns(CLOCK_PROCESS_CPUTIME_ID) / 1e9;
}

static double write_loop(const char *path, u64 dispatches)
{
	double start = cpu_seconds();
	struct trace_writer *writer = start_trace(path);

	finish_trace(writer, add_launch_loop(writer, dispatches, INTERVAL));
	return cpu_seconds() - start;
}

static double decompress_only(const char *path)
{
	static u8 raw[FRAME_RAW_MAX];
	double start = cpu_seconds();
	g_autofree char *file = NULL;
	struct frame_header header;
	size_t size;

	if (!g_file_get_contents(path, &file, &size, NULL))
		g_error("cannot read %s", path);
	for (char *at = strchr(file, '\n') + 1; at < file + size;
	     at += FRAME_HEADER_SIZE + header.stored_size) {
		if (!frame_header_unpack((u8 *)at, &header) ||
		    ZSTD_decompress(raw, sizeof(raw), at + FRAME_HEADER_SIZE, header.stored_size) !=
			    header.raw_size)
			g_error("%s is damaged", path);
	}
	return cpu_seconds() - start;
}

static const struct consumer {
	const char *name, *arguments, *target;
} consumers[] = {
	{ "Decode to Perfetto", "decode -o /dev/null", "target 3" },
	{ "Decode to Perfetto, into a file", "decode -o result", "" },
	{ "Decode to Chrome", "decode -f chrome -o /dev/null", "target 1" },
	{ "Decode to JSON Lines", "decode -f jsonl -o /dev/null", "target 1" },
	{ "Decode to Legion, into files", "decode -f legion -o result", "target 1" },
	{ "Decode to CSV, into files", "decode -f csv -o result", "target 1" },
	{ "Report", "report", "" },
};

static struct cost consume(const struct consumer *consumer, const char *path)
{
	struct result result =
		run("/usr/bin/time -o cost -f '%%U %%S %%M' $GPUTRACE %s %s >/dev/null && "
		    "cat cost && rm -rf result",
		    consumer->arguments, path);
	struct cost cost;
	char *at;

	if (!ended_with(result, 0))
		g_error("cannot decode %s", path);
	cost.seconds = g_ascii_strtod(result.out, &at);
	cost.seconds += g_ascii_strtod(at, &at);
	cost.mebibytes = g_ascii_strtod(at, NULL) / KiB;
	return cost;
}

static void print_rate(const char *what, const double *seconds, const char *target)
{
	double rates[ROUNDS];

	for (int round = 0; round < ROUNDS; round++)
		rates[round] = EVENTS / seconds[round] / 1e6;
	print_figure(what, rates, ROUNDS, 2, target);
}

static void measure_rates(void)
{
	double writer[ROUNDS], zstd[ROUNDS], seconds[ARRAY_SIZE(consumers)][ROUNDS];

	for (int round = 0; round < ROUNDS; round++) {
		writer[round] = write_loop("5M.bin", EVENTS);
		zstd[round] = decompress_only("5M.bin");
		for (size_t i = 0; i < ARRAY_SIZE(consumers); i++)
			seconds[i][round] = consume(&consumers[i], "5M.bin").seconds;
	}
	printf("Million dispatches a second, on a loop over %d kernels; median and range of %d rounds\n",
	       TEST_KERNELS, ROUNDS);
	print_rate("Write and compress", writer, "part of the recorder's 2");
	print_rate("Decompress only", zstd, "the floor");
	for (size_t i = 0; i < ARRAY_SIZE(consumers); i++)
		print_rate(consumers[i].name, seconds[i], consumers[i].target);
}

static void measure_memory(void)
{
	write_loop("50M.bin", 10ULL * EVENTS);
	printf("\nMiB of memory, at 5 and at 50 million dispatches\n");
	for (size_t i = 0; i < ARRAY_SIZE(consumers); i++)
		printf("%-34s %7.1f %7.1f  target 128\n", consumers[i].name,
		       consume(&consumers[i], "5M.bin").mebibytes,
		       consume(&consumers[i], "50M.bin").mebibytes);
}

int main(void)
{
	enter_scratch_directory();
	measure_rates();
	measure_memory();
	printf("%-34s %7.2f bytes a dispatch  target 8\n", "Trace size",
	       g_ascii_strtod(run("stat -c %%s 5M.bin").out, NULL) / EVENTS);
	return 0;
}
