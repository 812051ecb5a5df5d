// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "capture/buffer.h"
#include "capture/placement.h"
#include "util/range_map.h"

/* Only what is not system memory is kept. */
struct placement {
	GTree *blocks;
	GHashTable *by_handle;
};

struct block {
	struct range range;
	struct memory memory;
	u64 handle;
	struct placement *placement;
};

static void block_free(void *entry)
{
	struct block *block = entry;

	g_hash_table_remove(block->placement->by_handle, as_key(block->handle));
	budget_free(block);
}

struct placement *placement_new(void)
{
	struct placement *placement = g_new(struct placement, 1);

	placement->blocks = range_map_new(block_free);
	placement->by_handle = g_hash_table_new(NULL, NULL);
	return placement;
}

void placement_free(struct placement *placement)
{
	g_tree_destroy(placement->blocks);
	g_hash_table_unref(placement->by_handle);
	g_free(placement);
}

void placement_remove(struct placement *placement, u64 address, u64 bytes)
{
	range_map_erase(placement->blocks, range_of(address, bytes));
}

void placement_remove_handle(struct placement *placement, u64 handle)
{
	struct block *block = g_hash_table_lookup(placement->by_handle, as_key(handle));

	if (block)
		range_map_erase(placement->blocks, block->range);
}

void placement_add(struct process *process, u64 address, u64 bytes, struct memory memory,
		   u64 handle)
{
	struct placement *placement = process->placement;
	struct block *block;

	placement_remove(placement, address, bytes);
	if (memory.kind == MEMORY_SYSTEM)
		return;
	block = budget_alloc(process, EXPENSE_BUFFERS, sizeof(*block));
	/* Otherwise it would pass for system memory. */
	if (!block) {
		process->sees_driver = false;
		return;
	}
	*block = (struct block){ range_of(address, bytes), memory, handle, placement };
	range_map_add(placement->blocks, &block->range);
	if (handle)
		g_hash_table_insert(placement->by_handle, as_key(handle), block);
}

void placement_adopt(struct process *process, GArray *maps, bool late)
{
	for_each_mapping(mapping, maps) {
		u32 minor = mapping_render_minor(mapping);
		struct memory memory = { MEMORY_VRAM, topology_gpu_of_render_node(
							      &process->decoder->topology, minor) };
		u64 bytes = mapping->end - mapping->start;

		if (!minor)
			continue;
		placement_add(process, mapping->start, bytes, memory, 0);
		if (late)
			buffer_found(process, mapping->start, bytes, memory);
	}
}

struct memory placement_find(const struct process *process, u64 address)
{
	struct block *block = range_map_find(process->placement->blocks, range_of(address, 1));

	if (block)
		return block->memory;
	return (struct memory){ process->sees_driver ? MEMORY_SYSTEM : MEMORY_UNKNOWN, 0 };
}
