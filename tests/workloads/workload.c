// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "workload.h"

#define MAX_SETTINGS  24
#define GATE_POLL_US  10000
#define GATE_LIMIT_NS (600 * NSEC_PER_SEC)

static const char *gate;

static bool apply(const struct setting *setting, const char *value)
{
	char *end;

	if (setting->flag)
		*setting->flag = true;
	if (setting->text)
		*setting->text = value;
	if (!setting->number)
		return true;
	*setting->number = strtol(value, &end, 0);
	return *value && !*end && *setting->number >= 0;
}

static void usage(const struct setting *settings, int count)
{
	fprintf(stderr, "usage: %s", program_invocation_short_name);
	for (int i = 0; i < count; i++)
		fprintf(stderr, " [--%s%s]", settings[i].name, settings[i].flag ? "" : " VALUE");
	fputc('\n', stderr);
	exit(2);
}

char **parse_settings(char **argv, const struct setting *settings)
{
	struct setting all[MAX_SETTINGS] = { { "gate", .text = &gate } };
	struct option options[MAX_SETTINGS + 1] = { 0 };
	int argc = 0, count = 1, index, key;

	while (argv[argc])
		argc++;
	for (; settings && settings->name; settings++) {
		REQUIRE(count < MAX_SETTINGS);
		all[count++] = *settings;
	}
	for (int i = 0; i < count; i++)
		options[i] = (struct option){ .name = all[i].name, .has_arg = !all[i].flag };
	optind = 0;
	while ((key = getopt_long(argc, argv, "", options, &index)) != -1)
		if (key || !apply(&all[index], optarg))
			usage(all, count);
	setvbuf(stdout, NULL, _IOLBF, 0);
	return argv + optind;
}

void pass_gate(void)
{
	u64 deadline = clock_ns(CLOCK_BOOTTIME) + GATE_LIMIT_NS;
	int directory, ready;

	if (!gate)
		return;
	directory = open(gate, O_DIRECTORY | O_CLOEXEC);
	ready = openat(directory, "ready", O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
	REQUIRE(ready >= 0);
	close(ready);
	while (faccessat(directory, "go", F_OK, 0)) {
		REQUIRE(clock_ns(CLOCK_BOOTTIME) < deadline);
		usleep(GATE_POLL_US);
	}
	close(directory);
	report("gate", "\"time_ns\":%llu", clock_ns(CLOCK_BOOTTIME));
}

void report(const char *type, const char *format, ...)
{
	va_list args;

	flockfile(stdout);
	printf("{\"type\":\"%s\",\"pid\":%d,\"tid\":%d,", type, getpid(), gettid());
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	puts("}");
	funlockfile(stdout);
}

u64 clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NSEC_PER_SEC + now.tv_nsec;
}

void fill_pattern(void *data, size_t bytes, unsigned int seed)
{
	u8 *byte = data;

	for (size_t i = 0; i < bytes; i++)
		byte[i] = seed + i + (i >> 8) + (i >> 16);
}

void fail(const char *file, int line, const char *what, long status)
{
	fprintf(stderr, "%s:%d: failed: %s", file, line, what);
	if (status)
		fprintf(stderr, " returned %#lx", status);
	fputc('\n', stderr);
	_exit(1);
}

void require_zero(long status, const char *file, int line, const char *call)
{
	if (status)
		fail(file, line, call, status);
}
