// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* All that a target with the agent can tell the recorder: its ring, and its own memory. */
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "capture/resident.h"
#include "fuzz/channel_steps.h"
#include "fuzz/fuzz.h"
#include "fuzz/recorder.h"

#define RING_BYTES 0x10000

static int new_memory(void)
{
	static char *code;
	static size_t size;
	int memory = file_of((struct blob){ "", 0 });

	if (!code) {
		g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
		g_autofree char *path = g_canonicalize_filename("../kernels.hsaco", self);

		g_assert_true(g_file_get_contents(path, &code, &size, NULL));
	}
	g_assert_false(ftruncate(memory, MEMORY_BYTES));
	g_assert_cmpint(pwrite(memory, code, size, CODE_ADDRESS), ==, size);
	return memory;
}

static struct resident *welcome(struct process *process)
{
	struct agent_message hello = { .hello.loader_debug = LOADER_DEBUG };
	int file = file_of((struct blob){ "", 0 });
	struct channel channel;

	g_assert_false(ftruncate(file, sizeof(struct agent_channel) + RING_BYTES) ||
		       fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK) ||
		       channel_map(&channel, file, RING_BYTES));
	close(file);
	process->memory = new_memory();
	return resident_new(process, &hello, &channel, dup(process->memory));
}

static void forget(struct source *source, struct process *process)
{
	resident_free(process->source_data);
}

static void flush(struct source *source, struct process *process, const struct event *end)
{
	resident_flush(process->source_data, end->detail);
}

static void store(void *area, size_t size, size_t offset, struct blob bytes)
{
	offset %= size;
	memcpy((u8 *)area + offset, bytes.data, MIN(bytes.size, size - offset));
}

static void add_entry(struct agent_channel *shared, u64 bytes, u64 flag)
{
	u64 word = bytes | flag;

	store(shared->ring, RING_BYTES, shared->produced, (struct blob){ &word, sizeof(word) });
	shared->produced += bytes;
}

/* Unlike the agent, it does not mind overrunning the recorder. */
static void send_event(struct agent_channel *shared, u32 size, struct blob event)
{
	u64 bytes = sizeof(u64) + ((size + 7) & ~7U);
	u64 room = RING_BYTES - shared->produced % RING_BYTES;

	if (room < bytes)
		add_entry(shared, room, ENTRY_SKIPPED);
	event.size = MIN(event.size, size);
	store(shared->ring, RING_BYTES, shared->produced + sizeof(u64), event);
	add_entry(shared, bytes, ENTRY_READY);
}

static void go_round(struct resident *resident, u64 milliseconds)
{
	struct decoder *decoder = resident->process->decoder;
	u64 before = resident->channel.consumed;

	recorder_time += milliseconds * NSEC_PER_MSEC;
	decoder_sample(decoder);
	if (resident_drain(resident, false))
		decoder_advance(decoder, recorder_time);
	resident_keep_vigil(resident);
	/* Whatever the ring says, a round ends. Its last entry may straddle the limit. */
	g_assert_cmpuint(resident->channel.consumed - before, <, 2 * RING_BYTES);
}

static void take_step(struct resident *resident, struct blob piece)
{
	struct agent_channel *shared = resident->channel.shared;
	enum step step = take_byte(&piece) % STEPS;
	u16 number;

	take(&piece, &number, sizeof(number));
	switch (step) {
	case STEP_EVENT:
		return send_event(shared, number, piece);
	case STEP_MEMORY:
		g_assert_cmpint(pwrite(resident->process->memory, piece.data, piece.size, number),
				==, piece.size);
		return;
	case STEP_ROUND:
		return go_round(resident, number);
	case STEP_SNAPSHOT:
		go_round(resident, number);
		return decoder_snapshot(resident->process->decoder, SIGUSR1);
	case STEP_SPOIL_RING:
		return store(shared->ring, RING_BYTES, number, piece);
	default:
		return store(shared, offsetof(struct agent_channel, plain_kernels), number, piece);
	}
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct blob rest = { data, size }, piece;
	u8 settings = take_byte(&rest);
	struct decoder_options options = {
		.level = settings & SETTING_FAULTS_LEVEL ? LEVEL_FAULTS : LEVEL_TIMELINE,
		.resident = settings & SETTING_DAEMON,
		.hang_timeout_ns = NSEC_PER_SEC,
	};
	struct process *process =
		recorder_start((struct source){ .forget = forget, .flush = flush }, options);
	struct resident *resident = welcome(process);

	while (take_piece(&rest, &piece))
		take_step(resident, piece);
	recorder_finish(process, settings & SETTING_KILLED ? SIGKILL : 0);
	return 0;
}
