// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The runtime exports no list of its queues. But each one's structure starts a page of a small
 * mapping, and points to a doorbell signal that points back.
 */
#include <fcntl.h>
#include <unistd.h>

#include "capture/queue.h"
#include "capture/ring.h"
#include "util/clock.h"
#include "util/proc.h"

#define MAPPING_PAGES_MAX 512
#define SCAN_PAGES_MAX	  262144

static void try_page(struct process *process, GArray *maps, u64 address, GHashTable *searched)
{
	struct hsa_shared_signal doorbell;
	struct hsa_queue queue;
	u32 gpu;

	if (process_read(process, address, &queue, sizeof(queue)) || !is_plausible_queue(&queue) ||
	    process_read(process, queue.doorbell, &doorbell, sizeof(doorbell)) ||
	    !is_doorbell(&doorbell.signal) || doorbell.signal.queue != address)
		return;
	gpu = maps_doorbell_gpu(maps, doorbell.signal.value);
	ring_found_aql(process, address, &queue, gpu);
	if (process->level == LEVEL_TIMELINE && process->coverage != COVERED)
		queue_adopt(process, address, &queue, gpu);
	if (doorbell.magic == SIGNAL_MAGIC && g_hash_table_add(searched, as_key(gpu)))
		sdma_scan(process, maps, doorbell.object);
}

void queues_scan(struct process *process, GArray *maps)
{
	int pagemap = proc_open(process->identity.pid, "pagemap", O_RDONLY);
	g_autoptr(GHashTable) searched = g_hash_table_new(NULL, NULL);
	u64 left = SCAN_PAGES_MAX, entries[MAPPING_PAGES_MAX];

	for_each_mapping(mapping, maps) {
		u64 pages = (mapping->end - mapping->start) / PAGE_BYTES;
		ssize_t bytes = pages * sizeof(*entries);
		u64 began = now_ns();

		if (!mapping->writable || pages > MAPPING_PAGES_MAX)
			continue;
		if (remote_is_stuck(process) || !budget_allows(process, EXPENSE_MAPS))
			break;
		/* From gfx11 on, it has a render-node mapping to itself. */
		if (mapping_render_minor(mapping) && pages == 1)
			try_page(process, maps, mapping->start, searched);
		/* Reading a page that was never touched would make the process grow. */
		if (mapping->inode || pread(pagemap, entries, bytes,
					    mapping->start / PAGE_BYTES * sizeof(u64)) != bytes)
			continue;
		for (u64 i = 0; i < pages && left; i++) {
			if (entries[i] & PAGEMAP_PRESENT) {
				try_page(process, maps, mapping->start + i * PAGE_BYTES, searched);
				left--;
			}
		}
		budget_spend(process, EXPENSE_MAPS, began, true);
	}
	if (pagemap >= 0)
		close(pagemap);
}
