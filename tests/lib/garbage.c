// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <stdio.h>

#include "lib/footprint.h"
#include "lib/garbage.h"
#include "lib/guest.h"
#include "lib/traces.h"

/* The good one is at work while the recorder reads the garbage, and another starts after that. */
#define JOB                                                                                          \
	"ulimit -Sd hard; mkdir -m 777 bad good\n"                                                   \
	"while_running() { until \"${@:2}\"; do kill -0 $1 || exit; sleep 0.1; done; }\n"            \
	"queues --signals --gate $PWD/good >app.out & first=$!\n"                                    \
	"while_running $first test -e good/ready\n"                                                  \
	"setpriv --reuid 65534 --regid 65534 --clear-groups garbage --gate $PWD/bad "                \
	"--until listed $PWD/{public,secret,link,closed/inside,fifo,huge,loop} /dev/zero & bad=$!\n" \
	"while_running $bad grep -qE \"/dev/zero|share of\" record.err; touch listed good/go\n"      \
	"while_running $bad test -e bad/ready\n"                                                     \
	"queues --signals >>app.out && touch bad/go && wait $first && wait $bad"

static bool holds(bool condition, const char *complaint)
{
	if (!condition)
		printf("# %s\n", complaint);
	return condition;
}

static bool has_code_of(const char *path)
{
	return !run("$GPUTRACE code list --json out.bin | grep -q $(sha256sum <%s | cut -c-64)",
		    path)
			.status;
}

/* Each thread's launches are all there, with their names. */
static bool is_whole(GPtrArray *decoded)
{
	GPtrArray *threads = of_type(load_lines("app.out"), "thread");
	GPtrArray *dispatches = of_type(decoded, "dispatch");
	bool whole = threads->len == 2;

	for (u32 i = 0; i < threads->len; i++) {
		s64 pid = number_of(threads->pdata[i], "pid"), named = 0;

		for (u32 k = 0; k < dispatches->len; k++)
			named += number_of(dispatches->pdata[k], "pid") == pid &&
				 *text_of(dispatches->pdata[k], "kernel");
		whole &= named == number_of(threads->pdata[i], "launches");
	}
	return whole;
}

bool survives_garbage(const char *backend)
{
	struct result result = steps_on_gpu(
		"",
		"code=$BUILD/tests/workloads; install -m 644 $code/launch.hsaco public\n"
		"install -m 600 $code/references.hsaco secret; ln -s secret link; ln -s loop loop\n"
		"mkdir -m 700 closed; install -m 644 secret closed/inside\n"
		"mkfifo -m 666 fifo; cp public huge; truncate -s 1T huge\n"
		"%s; gputrace record --backend %s -- bash -c '" JOB
		"' 2>record.err; cat record.err",
		cap_memory(256 * MiB), backend);
	GPtrArray *decoded;

	if (!ended_with(result, 0))
		return false;
	decoded = decode_trace("out.bin");
	return holds(is_whole(decoded), "the good processes lost launches or names") &&
	       holds(has_code_of("public"), "the loader's list was not followed") &&
	       holds(!has_code_of("secret"), "a file was read that its user cannot read") &&
	       holds(first_with(of_type(decoded, "lost"), "source", "budget"),
		     "no refusal was counted") &&
	       contains(result.out, "/secret#") &&
	       contains(result.out, "some of its kernels will have no names");
}
