// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "common.h"

#include "probes/loader.h"
#include "probes/peeks.h"

struct agent_key {
	u64 epoch;
	u64 agent;
};

MAP(sent_agents, LRU_HASH, struct agent_key, u8, 8192);

/* A reservation's size must be a constant. */
static __always_inline int peek_into(enum event_kind kind, u64 capacity, u64 address, u64 bytes)
{
	struct peek_event *copy = reserve(sizeof(*copy) + capacity, kind, bytes, LOSS_STATE);

	if (!copy)
		return -1;
	copy->address = address;
	barrier_var(bytes);
	if (bytes > capacity || bpf_probe_read_user(copy->bytes, bytes, (void *)address)) {
		discard(copy);
		return -1;
	}
	submit(copy);
	return 0;
}

__global int peek_as(u32 kind, u64 address, u64 bytes)
{
	if (!address || !bytes)
		return 0;
	if (bytes <= 32)
		return peek_into(kind, 32, address, bytes);
	if (bytes <= 256)
		return peek_into(kind, 256, address, bytes);
	if (bytes <= 2048)
		return peek_into(kind, 2048, address, bytes);
	if (bytes <= PAGE_BYTES)
		return peek_into(kind, PAGE_BYTES, address, bytes);
	return peek_into(kind, PEEK_BYTES_MAX, address,
			 bytes < PEEK_BYTES_MAX ? bytes : PEEK_BYTES_MAX);
}

/* The decoder can usually read it later, so this leaves most of the ring to the packets. */
__global int peek_large(u64 address, u64 bytes)
{
	if (bytes > LARGE_PIECES_MAX * PEEK_BYTES_MAX)
		return -1;
	for (u64 i = 0; i < LARGE_PIECES_MAX && i * PEEK_BYTES_MAX < bytes; i++)
		if (bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA) > congestion_bytes / 3 ||
		    peek(address + i * PEEK_BYTES_MAX, bytes - i * PEEK_BYTES_MAX))
			return -1;
	return 0;
}

__global int peek_text(u64 address)
{
	struct peek_event *copy = reserve(sizeof(*copy) + TEXT_BYTES, EVENT_PEEK, 0, LOSS_STATE);
	long length;

	if (!copy)
		return -1;
	length = bpf_probe_read_user_str(copy->bytes, TEXT_BYTES, (void *)address);
	copy->address = address;
	copy->event.detail = length > 0 ? length : 0;
	submit(copy);
	return length <= 0;
}

/* Once for each process: the decoder remembers. */
__global int peek_agent(u64 agent)
{
	struct target *target = current_target();
	struct agent_key key = { target ? target->epoch : 0, agent };
	u8 sent = true;

	if (agent < PAGE_BYTES || bpf_map_lookup_elem(&sent_agents, &key))
		return 0;
	return peek_into(EVENT_AGENT, AGENT_BYTES, agent, AGENT_BYTES) ||
	       bpf_map_update_elem(&sent_agents, &key, &sent, BPF_ANY);
}

__global int peek_signal(u64 handle, u32 detail)
{
	struct signal_event *copy;

	if (!handle)
		return 0;
	copy = reserve(sizeof(*copy), EVENT_SIGNAL, detail, LOSS_STATE);
	if (!copy)
		return -1;
	copy->handle = handle;
	if (read_user(&copy->signal, handle)) {
		discard(copy);
		return -1;
	}
	/* The thread may have been preempted since the reservation. */
	copy->event.time = bpf_ktime_get_boot_ns();
	submit(copy);
	return 0;
}

/* Returns the next node. */
__global u64 send_code(u64 address, u64 executable)
{
	struct hsa_loader_node node;
	struct code_event *code;

	if (read_user(&node, address))
		return 0;
	code = reserve(sizeof(*code), EVENT_CODE, 0, LOSS_STATE);
	if (!code)
		return 0;
	code->executable = executable;
	code->load_delta = node.load_delta;
	if (bpf_probe_read_user_str(code->uri, sizeof(code->uri), (void *)node.uri) <= 0)
		code->uri[0] = '\0';
	submit_urgently(code);
	return node.next;
}

/* From here, because the object or its process may be gone by the time the recorder looks. */
__global int peek_newest_code(u64 executable)
{
	struct target *target = current_target();
	struct target_facts *known = target ? bpf_map_lookup_elem(&facts, &target->epoch) : NULL;
	u64 node;

	if (!known)
		return -1;
	node = first_of_newest(known->loader_debug);
	for (int i = 0; node && i < NEWEST_CODE_OBJECTS; i++)
		node = send_code(node, executable);
	return 0;
}
