/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The input of channel_fuzz: a byte of settings, and then pieces that each start with a step. */
#ifndef GPUTRACE_TESTS_FUZZ_CHANNEL_STEPS_H
#define GPUTRACE_TESTS_FUZZ_CHANNEL_STEPS_H

/* The target's memory starts at address 0. It is zero, but for kernels.hsaco. */
#define MEMORY_BYTES 0x10000
#define LOADER_DEBUG 0x100
#define CODE_ADDRESS 0x8000

enum setting {
	SETTING_FAULTS_LEVEL = 1 << 0,
	SETTING_DAEMON = 1 << 1,
	SETTING_KILLED = 1 << 2,
};

/* Each is followed by a number of 16 bits, and then by bytes. */
enum step {
	STEP_EVENT,	  /* of that size, with zeros for what is missing */
	STEP_MEMORY,	  /* stores at that address */
	STEP_ROUND,	  /* of the recorder, after that many milliseconds */
	STEP_SNAPSHOT,	  /* likewise, but the recorder gets a signal */
	STEP_SPOIL_RING,  /* stores at that offset */
	STEP_SPOIL_STATE, /* likewise, among what precedes the ring */
	STEPS
};

#endif
