// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "diagnose/theory.h"

/* The runtime maps VRAM in blocks of this size, so an overrun faults only at a block's end. */
#define BLOCK_BYTES (2 * MiB)
#define STRIDE_MAX  (64 * KiB)
/* Nothing is mapped this low, and a null base reaches no higher with a 32-bit index. */
#define NULL_NEAR (2 * MiB)
#define NULL_FAR  (1ULL << 35)

/* What an address suggests by itself. Any pointer that fits well outweighs all of these. */
enum prior {
	PRIOR_NONE = 0,
	PRIOR_FAINT = 4,
	PRIOR_FAR_NULL = 12,
	PRIOR_FREED = 24,
	PRIOR_HOST = 26,
	PRIOR_LIVE = 30,
	PRIOR_NULL = 40,
};

struct theorist {
	const struct scene *scene;
	const struct ledger *ledger;
	GArray *theories;
	u64 page;
	bool is_mapped; /* by a live extent, for some GPU */
	bool is_host;	/* the CPU has ordinary memory there */
};

static void propose(struct theorist *theorist, enum cause cause, const struct extent *extent,
		    int prior, bool conclusive)
{
	struct theory theory = { cause,		  extent,
				 extent->address, extent->bytes ?: BLOCK_BYTES,
				 prior,		  conclusive && extent->bytes };

	g_array_append_val(theorist->theories, theory);
}

bool is_temporary_pin(const struct ledger *ledger, const struct extent *extent)
{
	struct record record;

	return extent->origin == BUFFER_LOCKED &&
	       ledger_find(ledger, RECORD_STACK, extent->allocated_stack, &record) &&
	       g_str_has_prefix(record.stack.entry, "hipMemcpy");
}

static enum cause cause_of_release(u32 origin)
{
	switch (origin) {
	case EXTENT_CODE:
		return CAUSE_CODE_UNLOADED;
	case BUFFER_LOCKED:
		return CAUSE_UNPINNED;
	case BUFFER_IPC:
		return CAUSE_STALE_IPC;
	default:
		return CAUSE_USE_AFTER_FREE;
	}
}

/* HIP frees a managed buffer, and a pool's, by giving up the addresses around it. */
static bool is_only_a_shell(const struct scene *scene, const struct extent *shell, u64 page)
{
	for (u32 i = 0; shell->origin == BUFFER_RESERVED && i < scene->extents->len; i++) {
		const struct extent *inner = scene->extents->pdata[i];

		if (inner->origin != BUFFER_RESERVED &&
		    inner->allocated_at >= shell->allocated_at &&
		    inner->allocated_at <= shell->freed_at &&
		    overlaps_page(inner->address, inner->bytes, page))
			return true;
	}
	return false;
}

static void consider_freed(struct theorist *theorist, const struct extent *extent, bool latest)
{
	bool covers = overlaps_page(extent->address, extent->bytes, theorist->page);
	int prior = PRIOR_FREED + latest;

	/* One of unknown size may reach the end of its block. */
	if ((!covers && (extent->bytes || theorist->page - extent->address >= BLOCK_BYTES)) ||
	    is_only_a_shell(theorist->scene, extent, theorist->page))
		return;
	if (theorist->is_mapped || !covers)
		prior = PRIOR_FAINT + latest;
	else if (extent->origin == BUFFER_LOCKED)
		prior = PRIOR_HOST + 1 + latest;
	propose(theorist, cause_of_release(extent->origin), extent, prior, !theorist->is_mapped);
}

static bool is_reachable_from(const struct extent *extent, u32 gpu)
{
	for (u32 i = 0; extent->gpus && i < extent->gpus->len; i++)
		if (g_array_index(extent->gpus, u32, i) == gpu)
			return true;
	/* For the rest, the list is not in the trace. */
	if (extent->origin == BUFFER_LOCKED || (!extent->gpus && extent->origin == BUFFER_MANAGED))
		return true;
	return extent->origin != BUFFER_MAPPED && extent->origin != BUFFER_IPC &&
	       extent->memory.gpu == gpu;
}

static void consider_live(struct theorist *theorist, const struct extent *extent)
{
	const struct record_snapshot *fault = &theorist->scene->snapshot;
	bool host_read_only = extent->origin == BUFFER_LOCKED && !extent->host_address &&
			      theorist->is_host && !(fault->mapping.flags & MAPPING_WRITABLE);

	if (extent->origin == BUFFER_RESERVED ||
	    !overlaps_page(extent->address, extent->bytes, theorist->page))
		return;
	/* Before ROCm 7, HIP frees it by unmapping it, with no word to the runtime. */
	if (extent->origin == BUFFER_MANAGED && fault->mapping.flags == MAPPING_KNOWN &&
	    !fault->mapping.end)
		propose(theorist, CAUSE_USE_AFTER_FREE, extent, PRIOR_FREED, false);
	else if (!is_reachable_from(extent, fault->gpu))
		propose(theorist, CAUSE_NO_PEER_ACCESS, extent, PRIOR_LIVE, extent->allocated_at);
	/* The driver's flag says only that it was a write. */
	else if (extent->read_only || host_read_only)
		propose(theorist, CAUSE_READ_ONLY, extent, PRIOR_LIVE,
			fault->flags & FAULT_READ_ONLY);
	else if (fault->flags & FAULT_READ_ONLY && extent->origin != BUFFER_FOUND)
		propose(theorist, CAUSE_READ_ONLY, extent, PRIOR_NONE + 1, false);
	else
		propose(theorist, CAUSE_UNKNOWN, extent, PRIOR_NONE, false);
}

static void consider_host(struct theorist *theorist)
{
	const struct host_mapping *mapping = &theorist->scene->snapshot.mapping;
	struct theory theory = { CAUSE_HOST_POINTER, NULL,
				 mapping->start,     mapping->end - mapping->start,
				 PRIOR_HOST,	     true };

	for (u32 i = 0; i < theorist->scene->extents->len; i++) {
		const struct extent *pin = theorist->scene->extents->pdata[i];

		if (!pin->freed_at && pin->host_address &&
		    overlaps_page(pin->host_address, pin->bytes, theorist->page))
			theory = (struct theory){ CAUSE_HOST_POINTER, pin,	  pin->host_address,
						  pin->bytes,	      PRIOR_LIVE, true };
	}
	if (theory.extent || (theorist->is_host && !theorist->is_mapped))
		g_array_append_val(theorist->theories, theory);
}

static void consider_null(struct theorist *theorist)
{
	bool near = theorist->page < NULL_NEAR;
	struct theory theory = { CAUSE_NULL_POINTER, .prior = near ? PRIOR_NULL : PRIOR_FAR_NULL,
				 .conclusive = near };

	if (theorist->page < NULL_FAR)
		g_array_append_val(theorist->theories, theory);
}

GArray *theories_for(const struct scene *scene, const struct ledger *ledger)
{
	const struct host_mapping *mapping = &scene->snapshot.mapping;
	struct theorist theorist = {
		.scene = scene,
		.ledger = ledger,
		.theories = g_array_new(false, false, sizeof(struct theory)),
		.page = scene->snapshot.address,
		.is_host =
			(mapping->flags & (MAPPING_READABLE | MAPPING_DEVICE)) == MAPPING_READABLE,
	};
	const struct extent *latest = NULL;

	for (u32 i = 0; i < scene->extents->len; i++) {
		const struct extent *extent = scene->extents->pdata[i];

		if (!overlaps_page(extent->address, extent->bytes, theorist.page) ||
		    extent->origin == BUFFER_RESERVED)
			continue;
		/* A block that was there at the attach can go unseen. */
		theorist.is_mapped |= !extent->freed_at && extent->origin != BUFFER_FOUND;
		if (extent->freed_at > (latest ? latest->freed_at : 0))
			latest = extent;
	}
	for (u32 i = 0; i < scene->extents->len; i++) {
		const struct extent *extent = scene->extents->pdata[i];

		if (extent->freed_at) {
			consider_freed(&theorist, extent, extent == latest);
			continue;
		}
		consider_live(&theorist, extent);
		if (extent->origin != EXTENT_CODE && extent->origin != BUFFER_RESERVED &&
		    !overlaps_page(extent->address, extent->bytes, theorist.page))
			propose(&theorist, CAUSE_OUT_OF_BOUNDS, extent, PRIOR_NONE,
				extent->allocated_at);
	}
	consider_host(&theorist);
	consider_null(&theorist);
	return theorist.theories;
}

bool is_wrapped_offset(const struct extent *extent, u64 page)
{
	for (u64 element = 1; element <= 16; element *= 2)
		if (page < extent->address &&
		    extent->address - page <= (element << 31) + GPU_PAGE_BYTES &&
		    overlaps_page(extent->address, extent->bytes, page + (element << 32)))
			return true;
	return false;
}

/* From 0 for a terabyte or more, to 8 for less than a page */
static int closeness(u64 distance)
{
	return CLAMP((43 - (int)g_bit_storage(distance)) / 4 + 1, 0, 8);
}

static int fit_overrun(const struct extent *extent, u64 page, const struct held_work *work,
		       const struct pointer *pointer)
{
	const u32 *grid = work->packet.grid;
	u64 end = extent->address + extent->bytes;
	u64 block_end =
		extent->memory.kind == MEMORY_VRAM ? (end + BLOCK_BYTES - 1) & -BLOCK_BYTES : end;
	u64 block = extent->memory.kind == MEMORY_VRAM ? extent->address & -BLOCK_BYTES :
							 extent->address;
	/* A word for each work-item would take it there. */
	bool reaches = page > pointer->value &&
		       (double)grid[0] * grid[1] * grid[2] * sizeof(u64) >= page - pointer->value;

	if (page >= end && page < block_end + STRIDE_MAX)
		return FIT_NEAR + 10 + closeness(page - end) + 2 * reaches;
	if (is_wrapped_offset(extent, page))
		return FIT_NEAR + 10;
	if (page < block && block - page <= STRIDE_MAX)
		return FIT_NEAR;
	return FIT_POSSIBLE + closeness(page > end ? page - end : extent->address - page) +
	       2 * reaches;
}

static int fit_null(u64 page, const struct pointer *pointer)
{
	if (pointer->value >= page + GPU_PAGE_BYTES || pointer->kind == POINTER_CODE)
		return FIT_NONE;
	if (pointer->kind == POINTER_ARGUMENT)
		return page < NULL_NEAR ? FIT_DIRECT : FIT_NEAR;
	if (pointer->value)
		return FIT_NONE;
	/* Zero is a common number, and most hidden arguments are listed without being used. */
	if (pointer->kind != POINTER_HIDDEN)
		return FIT_POSSIBLE + 4;
	return strstr(pointer->name, "_buffer") || strstr(pointer->name, "_heap") ?
		       FIT_POSSIBLE + 8 :
		       FIT_POSSIBLE;
}

static bool is_live(const struct scene *scene, u64 address)
{
	for (u32 i = 0; i < scene->extents->len; i++) {
		const struct extent *extent = scene->extents->pdata[i];

		if (!extent->freed_at && extent->allocated_at &&
		    extent->origin != BUFFER_RESERVED && extent_holds(extent, address))
			return true;
	}
	return false;
}

/* A copy's reach is known, so it either touches the page or is innocent. */
static int fit_copy(const struct theory *theory, u64 page, const struct pointer *side)
{
	bool starts_there = theory->cause == CAUSE_NULL_POINTER ?
				    side->value < NULL_NEAR :
				    side->value - theory->start < theory->bytes;

	if (!overlaps_page(side->value, side->bytes, page) ||
	    (theory->cause == CAUSE_READ_ONLY && side->kind == POINTER_SOURCE))
		return FIT_NONE;
	return starts_there ? FIT_DIRECT + 8 + 4 * (side->value == theory->start) : FIT_NONE;
}

int theory_fit(const struct scene *scene, const struct theory *theory, const struct held_work *work,
	       const struct pointer *pointer)
{
	u64 page = scene->snapshot.address;

	if (pointer->bytes)
		return fit_copy(theory, page, pointer);
	if (theory->cause == CAUSE_NULL_POINTER)
		return fit_null(page, pointer);
	if (pointer->value - theory->start >= theory->bytes ||
	    (pointer->kind == POINTER_CODE && theory->cause != CAUSE_CODE_UNLOADED))
		return FIT_NONE;
	if (theory->cause == CAUSE_OUT_OF_BOUNDS)
		return pointer->kind == POINTER_HIDDEN ?
			       FIT_NONE :
			       fit_overrun(theory->extent, page, work, pointer);
	if (theory->extent && theory->extent->freed_at && is_live(scene, pointer->value))
		return FIT_REUSED + 4 * (pointer->value == theory->start);
	/* Indices are seldom negative, and a pool's block holds many arrays. */
	if (pointer->value >= page + GPU_PAGE_BYTES)
		return FIT_DIRECT;
	return FIT_DIRECT + closeness(page - MIN(page, pointer->value)) +
	       4 * (pointer->value == theory->start && theory->extent);
}
