// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * HIP 7.2 tears itself down at exit while the runtime's thread may still be in one of its
 * callbacks. On a busy machine that crashes or hangs about one run in seventy, traced or not.
 */
#include <dlfcn.h>
#include <stdatomic.h>
#include <unistd.h>

#define PATIENCE_MS 2000

static atomic_int turns;

static void count_turn(void *unused)
{
	turns++;
}

/* A program's destructors run before its libraries'. */
__attribute__((destructor)) static void await_callbacks(void)
{
	int (*call_on_thread)(void (*)(void *), void *) =
		dlsym(RTLD_DEFAULT, "hsa_amd_async_function");

	/* The thread may come to the first before a callback that was already due. */
	for (int turn = 1; turn <= 2 && call_on_thread && !call_on_thread(count_turn, NULL); turn++)
		for (int waited = 0; turns < turn && waited < PATIENCE_MS; waited++)
			usleep(1000);
}
