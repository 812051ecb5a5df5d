// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What an agent would send for some small programs, in the form that channel_fuzz takes. */
#include "agent.h"
#include "fuzz/channel_steps.h"
#include "fuzz/recorder.h"
#include "fuzz/seeds.h"

/* Addresses in the target */
enum {
	LOADER_NODE = 0x200,
	URI = 0x300,
	SIGNAL = 0x800,
	DOORBELL = 0x900,
	QUEUE = 0xa00,
	SDMA_INDICES = 0xb00,
	ARGUMENTS = 0xc00,
	RING = 0x1000,
	SDMA_RING = 0x2000,
	BUFFER = 0x100000,
};

#define SLOTS 16

#define SEND(kind, detail, type, ...) \
	send_event(EVENT_##kind, detail, &(struct type){ __VA_ARGS__ }, sizeof(struct type))
#define STORE(address, type, ...) \
	add_step(STEP_MEMORY, address, &(type){ __VA_ARGS__ }, sizeof((type){ __VA_ARGS__ }))

static GString *seed;

static void add_step(u8 step, u16 number, const void *bytes, size_t size)
{
	append(append(seed, &step, sizeof(step)), &number, sizeof(number));
	append(append(seed, bytes, size), SEPARATOR, SEPARATOR_SIZE);
}

static void go_round(u16 milliseconds)
{
	add_step(STEP_ROUND, milliseconds, "", 0);
}

static void send_event(enum event_kind kind, u32 detail, void *event, size_t size)
{
	size_t used = size;

	*(struct event *)event =
		(struct event){ .time = START_NS, .tid = 1, .kind = kind, .detail = detail };
	while (!((u8 *)event)[used - 1])
		used--;
	add_step(STEP_EVENT, size, event, used);
}

static void send_peek(enum event_kind kind, u64 address, const void *bytes, u32 size)
{
	struct peek_event *peek = g_malloc(sizeof(*peek) + size);

	peek->address = address;
	memcpy(peek->bytes, bytes, size);
	send_event(kind, size, peek, sizeof(*peek) + size);
}

static void send_ioctl(enum kfd_ioctl number, union kfd_arguments arguments)
{
	SEND(IOCTL, number, ioctl_event, .arguments = arguments);
}

static struct hsa_shared_signal signal_at(s64 value)
{
	return (struct hsa_shared_signal){ { SIGNAL_KIND_USER, value, .start_ticks = !value * 5ULL,
					     .end_ticks = !value * 9ULL },
					   .magic = SIGNAL_MAGIC };
}

static void finish_work(void)
{
	struct hsa_shared_signal done = signal_at(0);

	go_round(1);
	add_step(STEP_MEMORY, SIGNAL, &done, sizeof(done));
	go_round(20);
}

/* Every argument, and all that it points to, is one small number. So it can be any of them. */
static void call(enum api api)
{
	const u64 any = sizeof(u64);
	struct call_event called = { .frame = 0x7000 };
	u64 words[20];

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		words[i] = called.arguments[i % CALL_ARGUMENTS] = any;
	SEND(SIGNAL, SIGNAL_SUBMITTED, signal_event, .handle = any, .signal = signal_at(1));
	send_peek(EVENT_PEEK, any, words, sizeof(words));
	send_event(EVENT_CALL, api, &called, sizeof(called));
	SEND(RETURN, 0, return_event, .frame = called.frame);
}

static void save_calls(enum api first, enum api end)
{
	/* Its vendor is the first GPU's. */
	static const u8 agent[AGENT_BYTES] = { 1 };

	seed = new_seed(0);
	send_peek(EVENT_AGENT, sizeof(u64), agent, sizeof(agent));
	send_ioctl(KFD_ALLOC_MEMORY,
		   (union kfd_arguments){ .alloc = { 8, MiB, 3, 0, FIRST_GPU, KFD_MEMORY_VRAM } });
	send_ioctl(KFD_ACQUIRE_VM, (union kfd_arguments){ .acquire = { 3, FIRST_GPU } });
	for (enum api api = first; api < MIN(end, API_COUNT); api++)
		call(api);
	send_ioctl(KFD_FREE_MEMORY, (union kfd_arguments){ .free = { 3 } });
	finish_work();
	save_seed("channel", seed);
}

static void load_code(void)
{
	const char *path = g_strconcat(g_getenv("BUILD"), "/tests/fuzz/kernels.hsaco", NULL);
	struct code_event loaded = { .executable = 8, .load_delta = CODE_ADDRESS };

	g_snprintf(loaded.uri, sizeof(loaded.uri), "memory://1#offset=%#x&size=%zu", CODE_ADDRESS,
		   load_file(path)->len);
	STORE(LOADER_DEBUG, struct hsa_loader_debug, 1, LOADER_NODE);
	STORE(LOADER_NODE, struct hsa_loader_node, CODE_ADDRESS, URI);
	add_step(STEP_MEMORY, URI, loaded.uri, strlen(loaded.uri));
	send_event(EVENT_CODE, 0, &loaded, sizeof(loaded));
}

static u64 kernel_object(const char *name)
{
	struct result result = run("nm -D $BUILD/tests/fuzz/kernels.hsaco | grep %s.kd", name);

	if (result.status)
		g_error("there is no kernel %s", name);
	return CODE_ADDRESS + g_ascii_strtoull(result.out, NULL, 16);
}

static void submit(u64 index, struct aql_packet packet)
{
	struct long_packet_event seen = { .seen = { .doorbell = DOORBELL, index, packet },
					  .signal_time = START_NS,
					  .signal = signal_at(1) };
	u32 detail = SEEN_RUNG | (packet.arguments ? SEEN_ARGUMENTS : 0) |
		     (packet.completion_signal ? SEEN_SIGNAL : 0);

	memcpy(seen.arguments, (u64[]){ BUFFER, 2 * BUFFER, 64 }, sizeof(u64[3]));
	add_step(STEP_MEMORY, aql_slot_address(RING, SLOTS, index), &packet, sizeof(packet));
	send_event(EVENT_PACKET, detail, &seen, sizeof(seen));
}

static void launch_kernels(void)
{
	struct hsa_queue queue = { .ring = RING, .doorbell = DOORBELL, .slots = SLOTS };
	struct aql_packet dispatch = { .type = AQL_DISPATCH,
				       .control = AQL_BARRIER_BIT,
				       .workgroup = { 64, 1, 1 },
				       .grid = { 256, 1, 1 },
				       .kernel_object = kernel_object("PT_i"),
				       .arguments = ARGUMENTS };

	send_ioctl(
		KFD_CREATE_QUEUE,
		(union kfd_arguments){
			.create_queue = { RING, QUEUE + offsetof(struct hsa_queue, write_index),
					  QUEUE + offsetof(struct hsa_queue, read_index), 0,
					  SLOTS * sizeof(dispatch), FIRST_GPU, KFD_QUEUE_AQL } });
	SEND(QUEUE, 0, queue_event, .address = QUEUE, .queue = queue);
	submit(0, dispatch);
	dispatch.kernel_object = kernel_object("copyBuffer");
	submit(2, dispatch);
	submit(1, (struct aql_packet){ .type = AQL_BARRIER_AND,
				       .dependencies = { SIGNAL },
				       .completion_signal = SIGNAL });
	queue.write_index = 3;
	queue.read_index = 1;
	add_step(STEP_MEMORY, QUEUE, &queue, sizeof(queue));
	STORE(SIGNAL, struct hsa_signal_head, SIGNAL_KIND_USER, 1);
	STORE(ARGUMENTS, u64, BUFFER);
}

/* A wait, a copy, a fill, a rectangle and a trap */
static void start_sdma(void)
{
	/* clang-format off */
	static const u32 commands[] = {
		0x80000008, SIGNAL, 0, 0, 0, 0,
		1, 63, 0, BUFFER, 0, 2 * BUFFER, 0,
		11, BUFFER, 0, 0, 60,
		0x401, BUFFER, 0, 0, 0, 0, 2 * BUFFER, 0, 0, 0, 0, 7, 1,
		6, 0,
	};
	/* clang-format on */

	send_ioctl(
		KFD_CREATE_QUEUE,
		(union kfd_arguments){ .create_queue = { SDMA_RING, SDMA_INDICES + 8, SDMA_INDICES,
							 0, 0x2000, FIRST_GPU, 1, .id = 1 } });
	add_step(STEP_MEMORY, SDMA_RING, commands, sizeof(commands));
	add_step(STEP_MEMORY, SDMA_INDICES, (u64[]){ 24, sizeof(commands) }, sizeof(u64[2]));
}

static void succeed(void)
{
	finish_work();
	STORE(QUEUE + offsetof(struct hsa_queue, read_index), u64, 3);
	go_round(200);
	call(API_hsa_code_object_reader_create_from_memory);
	SEND(CODE, 0, code_event, .load_delta = BUFFER, .uri = "memory://1#offset=8&size=8");
	SEND(CODE, 0, code_event, .load_delta = CODE_ADDRESS, .uri = "file:///a%20b#offset=8");
	SEND(STACK, 8, stack_event, .registers.sp = 8);
	call(API_hsa_executable_destroy);
	SEND(CALL, API_hsa_queue_destroy, call_event, .frame = 8, .arguments = { QUEUE });
	SEND(RETURN, 0, return_event, .frame = 8);
	SEND(GAP, 0, gap_event, .name = "ioctl", .detail = "it is hidden");
	SEND(LEAVING, 0, event, 0);
}

static void fault(void)
{
	send_peek(EVENT_GLIMPSE, ARGUMENTS, &(u64){ BUFFER }, sizeof(u64));
	SEND(FAULT, 0, fault_event, .data = { .address = BUFFER, .gpu = FIRST_GPU });
}

static void trap(void)
{
	SEND(QUEUE_ERROR, STATUS_EXCEPTION, queue_error_event, .ring = RING);
}

static void hang(void)
{
	for (int i = 0; i < 4; i++)
		go_round(600);
	add_step(STEP_SNAPSHOT, 1, "", 0);
	add_step(STEP_SPOIL_STATE, offsetof(struct agent_channel, lost), "\1", 1);
	add_step(STEP_SPOIL_RING, 0, "\1", 1);
}

void write_channel_seeds(void)
{
	static void (*const endings[])(void) = { succeed, fault, trap, hang };
	static const u8 settings[] = { 0, SETTING_FAULTS_LEVEL | SETTING_DAEMON | SETTING_KILLED };

	for (enum api api = 0; api < API_COUNT; api += 3)
		save_calls(api, api + 4);
	for (size_t i = 0; i < ARRAY_SIZE(endings) * ARRAY_SIZE(settings); i++) {
		seed = new_seed(settings[i % ARRAY_SIZE(settings)]);
		load_code();
		launch_kernels();
		start_sdma();
		endings[i / ARRAY_SIZE(settings)]();
		save_seed("channel", seed);
	}
}
