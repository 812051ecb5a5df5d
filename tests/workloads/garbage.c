// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Writes garbage and extreme values into all of its own that a recorder reads: the loader's list, a
 * queue that the GPU has let go of, and signals. Its arguments are files to list as code objects,
 * until the file that --until names exists.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "agent.h"
#include "platform.h"

#define NODES	    70000
#define ROUNDS	    200
#define SLOTS	    64
#define CONNECTIONS 600
#define NOWHERE	    0x100000000000ULL

static u64 noise[PAGE_BYTES];

/* As often an edge or a pointer that leads somewhere as anything else */
static u64 any_word(void)
{
	const u64 words[] = { 0,
			      1,
			      ~0ULL,
			      1ULL << 63,
			      NOWHERE,
			      (u64)&noise[random() % 2048],
			      (u64)random() << 33 ^ random() };

	return words[random() % ARRAY_SIZE(words)];
}

static void scribble(volatile void *memory, size_t bytes)
{
	for (size_t i = 0; i < bytes / sizeof(u64); i++)
		((volatile u64 *)memory)[i] = any_word();
}

static u64 uri_of(const char *scheme, const char *path, u64 offset, u64 size)
{
	char *uri;

	REQUIRE(asprintf(&uri, "%s://%s#offset=%llu&size=%llu", scheme, path, offset, size) > 0);
	return (u64)uri;
}

static void set_loader_list(struct hsa_loader_node *nodes, int count)
{
	struct hsa_loader_debug *debug = dlsym(RTLD_DEFAULT, "_amdgpu_r_debug");

	REQUIRE(debug);
	for (int i = 0; i < count; i++)
		nodes[i].next = (u64)&nodes[(i + 1) % count];
	debug->first = (u64)nodes;
}

/* The first comes with wild bounds too. */
static void list_files(char **files)
{
	static struct hsa_loader_node nodes[64];
	int count = 0;

	nodes[count++].uri = uri_of("file", *files, 0, ~0ULL);
	nodes[count++].uri = uri_of("file", *files, ~0ULL, 0);
	for (; *files && count < (int)ARRAY_SIZE(nodes); files++)
		nodes[count++].uri = uri_of("file", *files, 0, 0);
	for (int i = 0; i < count; i++)
		nodes[i].load_delta = NOWHERE + i * MiB;
	set_loader_list(nodes, count);
}

static void list_garbage(void)
{
	static struct hsa_loader_node nodes[NODES];

	scribble(nodes, sizeof(nodes));
	for (int i = 0; i < NODES; i += 2)
		nodes[i].uri = uri_of("memory", "1", any_word(), any_word());
	set_loader_list(nodes, NODES);
}

/* A kernel that it does not know makes a recorder read the list. */
static void launch_unknown(hsa_queue_t *handle)
{
	volatile struct hsa_queue *queue = (void *)handle;
	u64 index = queue->write_index++;

	((struct aql_packet *)handle->base_address)[index % handle->size] =
		(struct aql_packet){ .type = AQL_DISPATCH, .kernel_object = NOWHERE - 1 };
	hsa_signal_store_screlease(handle->doorbell_signal, index);
	queue->read_index = index + 1;
	usleep(50000);
}

static void spoil_packet(struct aql_packet *packet, hsa_signal_t signal)
{
	scribble(packet, sizeof(*packet));
	packet->type = random() % 8;
	if (random() % 2)
		packet->completion_signal = signal.handle;
}

static void spoil_queue(hsa_queue_t *handle)
{
	struct aql_packet *ring =
		mmap(NULL, (u64)QUEUE_SLOTS_MAX * sizeof(*ring), PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	volatile struct hsa_queue *queue = (void *)handle;
	hsa_signal_t signal = create_signal(1);
	u64 first = queue->write_index;

	REQUIRE(ring != MAP_FAILED);
	queue->ring = (u64)ring;
	for (int round = 0; round < ROUNDS; round++) {
		u64 index = round < ROUNDS / 2 ? first + (u64)round * 3 : any_word();

		for (int i = 0; i < SLOTS; i++)
			spoil_packet(&ring[i], signal);
		ring[0].type = AQL_DISPATCH;
		ring[0].kernel_object = NOWHERE - 1;
		scribble((void *)signal.handle, sizeof(struct hsa_signal));
		/* The agent is part of this process, and trusts the size as the runtime does. */
		queue->slots =
			round == ROUNDS - 1 && !getenv(AGENT_VARIABLE) ? QUEUE_SLOTS_MAX : SLOTS;
		queue->id = round / 10;
		queue->read_index = round % 2 ? any_word() : 0;
		queue->write_index = index + 1;
		hsa_signal_store_screlease(handle->doorbell_signal, index);
		usleep(1000);
	}
}

/* They stay open and say nothing. */
static void call_recorder(void)
{
	const char *settings = getenv(AGENT_VARIABLE);
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	socklen_t size = offsetof(struct sockaddr_un, sun_path) + 1;

	if (!settings)
		return;
	size += snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "%s",
			 strrchr(settings, ',') + 1);
	for (int i = 0; i < CONNECTIONS; i++) {
		int connection = socket(AF_UNIX, SOCK_SEQPACKET, 0);

		REQUIRE(!connect(connection, (void *)&address, size));
	}
}

int main(int argc, char **argv)
{
	const char *until = "/";
	char **files = parse_settings(
		argv, (const struct setting[]){ { "until", .text = &until }, { 0 } });
	hsa_queue_t *queue;

	platform_open();
	MUST(hsa_queue_create(platform.gpus[0], SLOTS, HSA_QUEUE_TYPE_MULTI, NULL, NULL, 0, 0,
			      &queue));
	MUST(hsa_queue_inactivate(queue));
	scribble(noise, sizeof(noise));
	call_recorder();
	REQUIRE(*files);
	list_files(files);
	while (access(until, F_OK))
		launch_unknown(queue);
	list_garbage();
	spoil_queue(queue);
	pass_gate();
	/* The runtime would not survive its own clean-up. */
	fflush(stdout);
	_exit(0);
}
