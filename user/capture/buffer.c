// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "capture/buffer.h"
#include "capture/placement.h"

/* The runtime cuts small buffers from blocks of this size, and gives a larger one its own. */
#define FRAGMENT_BLOCK_BYTES (2 * MiB)
#define ORIGINS		     (BUFFER_FOUND + 1)
/* Of agents or attributes in one call */
#define LIST_ENTRIES_MAX 4096

struct buffer {
	struct record_buffer record;
	struct buffer *older; /* one address can be locked or attached several times */
};

/* The live ones, by address, so that a release can say what it released. */
struct buffers {
	GHashTable *by_origin[ORIGINS];
};

struct buffers *buffers_new(void)
{
	struct buffers *buffers = g_new(struct buffers, 1);

	for (int i = 0; i < ORIGINS; i++)
		buffers->by_origin[i] = g_hash_table_new(NULL, NULL);
	return buffers;
}

static void free_chain(void *address, void *newest, void *unused)
{
	for (struct buffer *buffer = newest, *older; buffer; buffer = older) {
		older = buffer->older;
		budget_free(buffer);
	}
}

void buffers_free(struct buffers *buffers)
{
	for (int i = 0; i < ORIGINS; i++) {
		g_hash_table_foreach(buffers->by_origin[i], free_chain, NULL);
		g_hash_table_unref(buffers->by_origin[i]);
	}
	g_free(buffers);
}

static struct buffer *find(struct process *process, enum buffer_origin origin, u64 address)
{
	return g_hash_table_lookup(process->buffers->by_origin[origin], as_key(address));
}

static void add(struct process *process, u32 tid, u64 time, struct record_buffer description)
{
	struct record record = { .type = RECORD_ALLOC, .time = time, .buffer = description };
	struct buffer *buffer = budget_alloc(process, EXPENSE_BUFFERS, sizeof(*buffer));

	record.buffer.process = process->id;
	record.buffer.tid = tid;
	emit(process->decoder, &record);
	if (!buffer)
		return;
	*buffer = (struct buffer){ record.buffer,
				   find(process, description.origin, description.address) };
	g_hash_table_insert(process->buffers->by_origin[description.origin],
			    as_key(description.address), buffer);
}

void buffer_found(struct process *process, u64 address, u64 bytes, struct memory memory)
{
	add(process, 0, 0,
	    (struct record_buffer){
		    .origin = BUFFER_FOUND, .memory = memory, .address = address, .bytes = bytes });
}

static void acquire(struct call *call, enum buffer_origin origin, struct memory memory, u64 address,
		    u64 bytes, u64 alias)
{
	add(call->process, call->thread->tid, call->returned,
	    (struct record_buffer){ 0, 0, origin, memory, address, bytes, alias, call->stack });
}

/* What the call stored through its argument @index. */
static bool result(struct call *call, int index, u64 *value)
{
	return call_read(call, call->argument[index], value, sizeof(*value));
}

void buffer_allocated(struct call *call)
{
	u64 address;

	if (result(call, call->api == API_hsa_memory_allocate ? 2 : 3, &address))
		acquire(call, BUFFER_ALLOCATED, placement_find(call->process, address), address,
			call->argument[1], 0);
}

void buffer_locked(struct call *call)
{
	struct memory system = { MEMORY_SYSTEM, 0 };
	u64 alias;

	if (!result(call, call->api == API_hsa_amd_memory_lock ? 4 : 6, &alias))
		return;
	/* A block that was there at the attach can go unseen, and malloc() get its addresses. */
	if (placement_find(call->process, call->argument[0]).kind == MEMORY_VRAM)
		placement_remove(call->process->placement, call->argument[0], call->argument[1]);
	acquire(call, BUFFER_LOCKED, system, call->argument[0], call->argument[1], alias);
}

/* Where an import lies, if the driver did not say so during the call. */
static struct memory mapped_memory(struct process *process, u64 address)
{
	g_autoptr(GArray) maps = process_maps(process);
	const struct mapping *mapping = maps_find(maps, address);
	u32 minor = mapping ? mapping_render_minor(mapping) : 0;
	u32 gpu = topology_gpu_of_render_node(&process->decoder->topology, minor);

	return (struct memory){ gpu ? MEMORY_VRAM : MEMORY_UNKNOWN, gpu };
}

static void acquire_foreign(struct call *call, enum buffer_origin origin, u64 address, u64 bytes)
{
	struct memory memory = call->thread->driver_memory;

	if (memory.kind == MEMORY_UNKNOWN)
		memory = mapped_memory(call->process, address);
	placement_add(call->process, address, bytes, memory, 0);
	acquire(call, origin, memory, address, bytes, 0);
}

static void record_access(struct call *call, struct record_access access)
{
	struct record record = { .type = RECORD_ACCESS, .time = call->returned, .access = access };

	record.access.process = call->process->id;
	record.access.tid = call->thread->tid;
	emit(call->process->decoder, &record);
}

static void record_agents(struct call *call, u64 agents, u32 count, u64 address, u64 bytes)
{
	u64 agent;

	count = call_list_length(call, count, LIST_ENTRIES_MAX);
	for (u32 i = 0;
	     i < count && call_read(call, agents + i * sizeof(agent), &agent, sizeof(agent)); i++)
		record_access(call, (struct record_access){
					    .kind = ACCESS_ALLOW,
					    .gpu = process_agent_gpu(call->process, agent),
					    .address = address,
					    .bytes = bytes });
}

void buffer_attached(struct call *call)
{
	const u64 *arg = call->argument;
	u64 address;

	if (!result(call, 4, &address))
		return;
	acquire_foreign(call, BUFFER_IPC, address, arg[1]);
	record_agents(call, arg[3], arg[2], address, arg[1]);
}

void buffer_imported(struct call *call)
{
	u64 address, bytes;

	if (result(call, 4, &bytes) && result(call, 5, &address))
		acquire_foreign(call, BUFFER_INTEROP, address, bytes);
}

void buffer_reserved(struct call *call)
{
	u64 address;

	if (result(call, 0, &address))
		acquire(call, BUFFER_RESERVED, (struct memory){ MEMORY_UNKNOWN, 0 }, address,
			call->argument[1], 0);
}

void buffer_handle_created(struct call *call)
{
	u64 handle;

	if (result(call, 4, &handle))
		acquire(call, BUFFER_HANDLE, call->thread->driver_memory, handle, call->argument[1],
			0);
}

void buffer_handle_imported(struct call *call)
{
	u64 handle;

	if (result(call, 1, &handle))
		acquire(call, BUFFER_IMPORTED_HANDLE, call->thread->driver_memory, handle, 0, 0);
}

void buffer_mapped(struct call *call)
{
	const u64 *arg = call->argument;
	struct buffer *handle = find(call->process, BUFFER_HANDLE, arg[3]) ?:
					find(call->process, BUFFER_IMPORTED_HANDLE, arg[3]);
	struct memory memory =
		handle ? handle->record.memory : (struct memory){ MEMORY_UNKNOWN, 0 };

	placement_add(call->process, arg[0], arg[1], memory, 0);
	acquire(call, BUFFER_MAPPED, memory, arg[0], arg[1], arg[3]);
}

static void record_free(struct call *call, struct record_buffer description)
{
	struct record record = { .type = RECORD_FREE,
				 .time = call->entered,
				 .buffer = description };

	record.buffer.process = call->process->id;
	record.buffer.tid = call->thread->tid;
	record.buffer.stack = call->stack;
	emit(call->process->decoder, &record);
}

/* Returns its size, at least 1, or 0 if there is no such buffer. */
static u64 release(struct call *call, enum buffer_origin origin, u64 address)
{
	GHashTable *table = call->process->buffers->by_origin[origin];
	struct buffer *buffer = find(call->process, origin, address);
	u64 bytes;

	if (!buffer)
		return 0;
	record_free(call, buffer->record);
	if (buffer->older) {
		g_hash_table_insert(table, as_key(address), buffer->older);
	} else {
		g_hash_table_remove(table, as_key(address));
		/* For the other kinds, the driver says when the memory goes. */
		if (origin == BUFFER_IPC || origin == BUFFER_INTEROP || origin >= BUFFER_MAPPED)
			placement_remove(call->process->placement, address, buffer->record.bytes);
	}
	bytes = MAX(buffer->record.bytes, 1);
	budget_free(buffer);
	return bytes;
}

static bool release_related(struct call *call, enum buffer_origin origin, u64 address)
{
	struct buffer *found = find(call->process, BUFFER_FOUND, address);

	if (origin == BUFFER_HANDLE)
		return release(call, BUFFER_IMPORTED_HANDLE, address);
	if (origin == BUFFER_LOCKED || origin == BUFFER_RESERVED || !found)
		return false;
	return (origin != BUFFER_ALLOCATED || found->record.bytes > FRAGMENT_BLOCK_BYTES) &&
	       release(call, BUFFER_FOUND, address);
}

void buffer_released(struct call *call)
{
	static const enum buffer_origin origins[API_COUNT] = {
		[API_hsa_amd_memory_pool_free] = BUFFER_ALLOCATED,
		[API_hsa_memory_free] = BUFFER_ALLOCATED,
		[API_hsa_amd_memory_unlock] = BUFFER_LOCKED,
		[API_hsa_amd_ipc_memory_detach] = BUFFER_IPC,
		[API_hsa_amd_interop_unmap_buffer] = BUFFER_INTEROP,
		[API_hsa_amd_vmem_address_free] = BUFFER_RESERVED,
		[API_hsa_amd_vmem_handle_release] = BUFFER_HANDLE,
		[API_hsa_amd_vmem_unmap] = BUFFER_MAPPED,
	};
	enum buffer_origin origin = origins[call->api];
	u64 address = call->argument[0], done, bytes;

	if (!address)
		return;
	if (origin == BUFFER_RESERVED)
		release(call, BUFFER_MANAGED, address);
	done = release(call, origin, address);
	/* One call may unmap several neighbours. */
	while (origin == BUFFER_MAPPED && done && done < call->argument[1] &&
	       (bytes = release(call, origin, address + done)))
		done += bytes;
	if (!done && !release_related(call, origin, address))
		record_free(call, (struct record_buffer){
					  .origin = origin,
					  .memory = origin == BUFFER_ALLOCATED ?
							    placement_find(call->process, address) :
							    (struct memory){ MEMORY_UNKNOWN, 0 },
					  .address = address });
}

void access_allowed(struct call *call)
{
	const u64 *arg = call->argument;
	struct buffer *buffer = find(call->process, BUFFER_ALLOCATED, arg[3]);

	record_agents(call, arg[1], arg[0], arg[3], buffer ? buffer->record.bytes : 0);
}

void access_exported(struct call *call)
{
	record_access(call, (struct record_access){ .kind = ACCESS_EXPORT,
						    .address = call->argument[0],
						    .bytes = call->argument[1] });
}

static void record_pairs(struct call *call, enum access_kind kind)
{
	const u64 *arg = call->argument;
	u64 count = call_list_length(call, arg[3], LIST_ENTRIES_MAX);
	struct hsa_pair pair;

	for (u64 i = 0;
	     i < count && call_read(call, arg[2] + i * sizeof(pair), &pair, sizeof(pair)); i++) {
		struct record_access access = { .kind = kind, .address = arg[0], .bytes = arg[1] };
		bool names_agent = kind == ACCESS_MAPPING || pair.key == SVM_PREFERRED_LOCATION ||
				   pair.key >= SVM_AGENT_ACCESSIBLE;

		if (names_agent)
			access.gpu = process_agent_gpu(call->process, pair.value);
		else
			access.value = pair.value;
		if (kind == ACCESS_MAPPING)
			access.value = (u32)pair.key;
		else
			access.attribute = pair.key;
		record_access(call, access);
	}
}

void access_set(struct call *call)
{
	record_pairs(call, ACCESS_MAPPING);
}

/* Managed memory is ordinary memory that has been given attributes. Nothing else announces it. */
void access_attributes_set(struct call *call)
{
	struct memory managed = { MEMORY_MANAGED, 0 };
	u64 address = call->argument[0], bytes = call->argument[1];

	if (placement_find(call->process, address).kind != MEMORY_MANAGED) {
		release(call, BUFFER_MANAGED, address);
		placement_add(call->process, address, bytes, managed, 0);
		acquire(call, BUFFER_MANAGED, managed, address, bytes, 0);
	}
	record_pairs(call, ACCESS_ATTRIBUTE);
}
