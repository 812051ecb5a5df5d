// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Writes garbage and extreme values into all of its own that a recorder reads: the loader's list, a
 * queue that the GPU has let go of, and signals. Its arguments are files to list as code objects.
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

/* Each file comes whole and then with wild bounds. The list is too long, and is a cycle. */
static void spoil_loader_list(char **files)
{
	struct hsa_loader_debug *debug = dlsym(RTLD_DEFAULT, "_amdgpu_r_debug");
	struct hsa_loader_node *nodes = calloc(NODES, sizeof(*nodes)), *node = nodes;

	REQUIRE(debug && nodes);
	for (int i = 0; i < NODES; i++)
		nodes[i] = (struct hsa_loader_node){ NOWHERE + i * MiB, any_word(), any_word(),
						     (u64)&nodes[(i + 1) % NODES], any_word() };
	for (; *files; files++) {
		node++->uri = uri_of("file", *files, 0, 0);
		node++->uri = uri_of("file", *files, 0, ~0ULL);
		node++->uri = uri_of("file", *files, ~0ULL, 0);
	}
	for (int i = 0; i < ROUNDS; i++, node++) {
		node->uri = uri_of("memory", "1", any_word(), any_word());
		node->load_delta = any_word();
	}
	debug->first = (u64)nodes;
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

	REQUIRE(ring != MAP_FAILED);
	queue->ring = (u64)ring;
	for (int round = 0; round < ROUNDS; round++) {
		u64 index = round < ROUNDS / 2 ? (u64)round * 3 : any_word();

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
	char **files = parse_settings(argv, (const struct setting[]){ { 0 } });
	hsa_queue_t *queue;

	platform_open();
	MUST(hsa_queue_create(platform.gpus[0], SLOTS, HSA_QUEUE_TYPE_MULTI, NULL, NULL, 0, 0,
			      &queue));
	MUST(hsa_queue_inactivate(queue));
	scribble(noise, sizeof(noise));
	call_recorder();
	spoil_loader_list(files);
	spoil_queue(queue);
	pass_gate();
	/* The runtime would not survive its own clean-up. */
	fflush(stdout);
	_exit(0);
}
