// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What processes do that a library inside them must put up with. Each habit copies around it. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "platform.h"

#define COPIES	   8
#define COPY_BYTES 65536

/* They share one signal. Each has a size of its own. */
static void copy_some(void)
{
	static size_t bytes = COPY_BYTES;
	char *host = allocate_shared(platform.system, 2 * COPY_BYTES);
	char *device = allocate_shared(platform.vram[0], 2 * COPY_BYTES);
	hsa_signal_t done = create_signal(COPIES);

	for (int i = 0; i < COPIES; i++)
		MUST(hsa_amd_memory_async_copy(device, platform.gpus[0], host, platform.cpu,
					       bytes += 4, 0, NULL, done));
	wait_for_zero(done);
	REQUIRE(hsa_signal_load_relaxed(done) == 0);
	MUST(hsa_signal_destroy(done));
	report("copies", "\"count\":%d", COPIES);
}

/* The runtime is of no use in a child, but that may still call it. */
static void fork_and_wait(void)
{
	pid_t child;
	int status;

	fflush(stdout);
	child = fork();
	if (!child) {
		hsa_signal_t signal = { 0 };

		REQUIRE(hsa_signal_destroy(signal) != HSA_STATUS_SUCCESS);
		/* For the recorder to come across it */
		usleep(300000);
		exit(7);
	}
	REQUIRE(waitpid(child, &status, 0) == child && status == 7 << 8);
}

static void show_handlers(void)
{
	for (int number = 1; number < SIGRTMIN; number++) {
		struct sigaction action = { 0 };

		sigaction(number, NULL, &action);
		if (action.sa_handler != SIG_DFL)
			report("handler", "\"signal\":%d", number);
	}
}

int main(int argc, char **argv)
{
	char **habits = parse_settings(argv, (const struct setting[]){ { 0 } });

	platform_open();
	copy_some();
	pass_gate();
	for (; *habits; habits++) {
		fflush(stdout);
		if (!strcmp(*habits, "fork"))
			fork_and_wait();
		else if (!strcmp(*habits, "handlers"))
			show_handlers();
		else if (!strcmp(*habits, "die"))
			raise(SIGKILL);
		else if (!strcmp(*habits, "exec"))
			REQUIRE(!execv(habits[1], habits + 1));
		else
			REQUIRE(!strcmp(*habits, "restart") && !hsa_shut_down());
		if (!strcmp(*habits, "restart")) {
			platform = (struct platform){ 0 };
			platform_open();
		}
		copy_some();
	}
	return 0;
}
