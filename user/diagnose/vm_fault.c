// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Puts the verdict on a VM fault into words. */
#include "diagnose/alarm.h"
#include "diagnose/verdict.h"
#include "util/compare.h"
#include "util/units.h"

#define NEARBY_EACH_SIDE 3

static char *place_in(const struct extent *extent, const struct buffer_story *story, u64 page,
		      u64 start)
{
	g_autofree char *size = extent->bytes ?
					g_strconcat(bytes_in_words(extent->bytes).text, " ", NULL) :
					g_strdup("");
	u64 end = start + extent->bytes;

	if (page + GPU_PAGE_BYTES <= start)
		return g_strdup_printf("%s before a %s%s", bytes_in_words(start - page).text, size,
				       story->memory);
	if (page <= start)
		return g_strdup_printf("the first page of a %s%s", size, story->memory);
	if (page < end || !extent->bytes)
		return g_strdup_printf("%s into a %s%s", bytes_in_words(page - start).text, size,
				       story->memory);
	if (page == end)
		return g_strdup_printf("just past the end of a %s%s", size, story->memory);
	return g_strdup_printf("%s past the end of a %s%s", bytes_in_words(page - end).text, size,
			       story->memory);
}

static char *list_gpus(const struct inquiry *inquiry, const struct extent *extent)
{
	bool owner = extent->memory.gpu && extent->origin != BUFFER_MAPPED &&
		     extent->origin != BUFFER_IPC;
	GString *list = g_string_new(NULL);

	if (owner)
		g_string_append_printf(list, "GPU %lld", gpu_index(inquiry, extent->memory.gpu));
	for (u32 i = 0; extent->gpus && i < extent->gpus->len; i++) {
		u32 gpu = g_array_index(extent->gpus, u32, i);

		if (!owner || gpu != extent->memory.gpu)
			g_string_append_printf(list, "%sGPU %lld", list->len ? ", " : "",
					       gpu_index(inquiry, gpu));
	}
	g_string_prepend(list, list->len ? "only " : "no GPU");
	return g_string_free(list, false);
}

static char *locate_in_extent(const struct inquiry *inquiry, const struct theory *theory)
{
	const struct buffer_story *story = inquiry->incident->buffer;
	const struct extent *extent = theory->extent;
	g_autofree char *place =
		place_in(extent, story, inquiry->scene->snapshot.address, theory->start);
	g_autofree char *gpus = list_gpus(inquiry, extent);

	if (extent->freed_at)
		return g_strdup_printf("%s %s %s earlier", place, release_verb(theory->cause),
				       time_in_words(story->freed_ns).text);
	switch (theory->cause) {
	case CAUSE_HOST_POINTER:
		return g_strdup_printf("%s, by its host address 0x%llx; the GPU's is 0x%llx", place,
				       extent->host_address, extent->address);
	case CAUSE_USE_AFTER_FREE:
		return g_strdup_printf("%s that the process had unmapped", place);
	case CAUSE_NO_PEER_ACCESS:
		return g_strdup_printf("%s, which %s can reach", place, gpus);
	case CAUSE_READ_ONLY:
		return g_strdup_printf("a write, %s that %s read-only", place,
				       theory->conclusive ? "is" : "may be");
	default:
		return g_steal_pointer(&place);
	}
}

static char *locate(const struct inquiry *inquiry, const struct theory *theory)
{
	const struct host_mapping *mapping = &inquiry->scene->snapshot.mapping;
	u64 page = inquiry->scene->snapshot.address;

	if (theory->extent)
		return locate_in_extent(inquiry, theory);
	if (theory->cause == CAUSE_NULL_POINTER)
		return page ? g_strdup_printf("%s past null", bytes_in_words(page).text) :
			      g_strdup("the null page");
	if (theory->cause == CAUSE_HOST_POINTER)
		return g_strdup_printf(
			"in host memory that the GPU was not given: %s, 0x%llx-0x%llx",
			*mapping->name ? mapping->name : "an anonymous mapping", mapping->start,
			mapping->end);
	return g_strdup("in no buffer that the trace knows");
}

static char *state_evidence(const struct inquiry *inquiry, const struct charge *charge)
{
	const struct pointer *pointer = &charge->pointer;
	const struct theory *theory = &charge->theory;
	g_autofree char *label = charge->fit ? pointer_label(pointer) : NULL;
	u64 page = inquiry->scene->snapshot.address;
	bool below = page < theory->start;

	if (!charge->fit)
		return g_strdup(charge->work->packet.arguments.size ?
					"none of its arguments points there" :
					"its arguments are not known");
	if (pointer->bytes)
		return g_strdup_printf("%s covers the address", label);
	if (theory->cause == CAUSE_NULL_POINTER)
		return g_strdup_printf(pointer->value ? "%s is 0x%llx" : "%s is null", label,
				       pointer->value);
	if (theory->cause == CAUSE_OUT_OF_BOUNDS)
		return g_strdup_printf(
			"%s points into the buffer at 0x%llx; the address is %c%s from its start%s",
			label, theory->start, below ? '-' : '+',
			bytes_in_words(below ? theory->start - page : page - theory->start).text,
			is_wrapped_offset(theory->extent, page) ?
				", as a 32-bit offset that overflowed would be" :
				"");
	if (pointer->kind == POINTER_CODE)
		return g_strdup("its code was in that code object");
	return g_strdup_printf("%s, 0x%llx, points into that %s", label, pointer->value,
			       theory->extent ? "buffer" : "mapping");
}

static bool is_listed(GPtrArray *listed, const struct charge *charge)
{
	for (u32 i = 0; i < listed->len; i++) {
		const struct charge *other = listed->pdata[i];
		/* For an overrun, each of the culprit's buffers is worth a line. */
		bool by_argument =
			charge->fit >= FIT_REUSED ||
			(!i && charge->fit && other->theory.cause == CAUSE_OUT_OF_BOUNDS);

		if (is_same_work(other->work, charge->work) &&
		    (!by_argument || other->pointer.argument == charge->pointer.argument))
			return true;
	}
	return false;
}

/* The runtime's own queue keeps its last packets, which have no names, long after they ran. */
static bool is_worth_listing(const struct charge *charge)
{
	const struct held_work *work = charge->work;

	if (!work || charge->fit >= FIT_REUSED)
		return work;
	return may_have_run(work) &&
	       (work->kernel || work->ring->record.write_index > work->ring->record.read_index);
}

static void list_candidates(const struct inquiry *inquiry, GArray *charges)
{
	g_autoptr(GPtrArray) listed = g_ptr_array_new();

	for (u32 i = 0; i < charges->len && listed->len < CANDIDATES_MAX; i++) {
		struct charge *charge = &g_array_index(charges, struct charge, i);
		struct candidate *candidate;

		if (!is_worth_listing(charge) || is_listed(listed, charge))
			continue;
		g_ptr_array_add(listed, charge);
		candidate = describe_work(inquiry, charge->work);
		candidate->evidence = state_evidence(inquiry, charge);
		if (charge->fit && is_kernel_argument(&charge->pointer))
			candidate->argument = charge->pointer.argument;
		if (charge->fit && charge->pointer.kind == POINTER_CAPTURED)
			candidate->argument_offset = charge->pointer.offset;
	}
}

static int by_address(const void *left, const void *right)
{
	const struct extent *a = *(void *const *)left, *b = *(void *const *)right;

	return COMPARE(a->address, b->address);
}

static void list_nearby(const struct inquiry *inquiry, const struct extent *blamed)
{
	g_autoptr(GPtrArray) sorted = g_ptr_array_new();
	GPtrArray *extents = inquiry->scene->extents;
	u32 below = 0;

	for (u32 i = 0; i < extents->len; i++) {
		struct extent *extent = extents->pdata[i];

		if (extent == blamed || extent->origin == BUFFER_RESERVED)
			continue;
		g_ptr_array_add(sorted, extent);
		below += extent->address <= inquiry->scene->snapshot.address;
	}
	g_ptr_array_sort(sorted, by_address);
	for (u32 i = below - MIN(below, NEARBY_EACH_SIDE);
	     i < MIN(sorted->len, below + NEARBY_EACH_SIDE); i++)
		g_ptr_array_add(inquiry->incident->nearby,
				describe_extent(inquiry, sorted->pdata[i]));
}

static void note_rival(const struct inquiry *inquiry, const struct charge *best,
		       const struct charge *rival)
{
	const struct theory *theory = &rival->theory;

	if (!is_same_work(best->work, rival->work))
		incident_add_note(
			inquiry->incident,
			"other work that may have been running fits too; a run with AMD_SERIALIZE_KERNEL=3 would leave one candidate");
	else if (theory->cause != best->theory.cause)
		incident_add_note(
			inquiry->incident,
			"the same pointer also fits %s, since addresses are reused; -v shows the buffers there",
			cause_words(theory->cause));
	else if (theory->extent != best->theory.extent && theory->extent &&
		 theory->extent->freed_at)
		incident_add_note(
			inquiry->incident,
			"another buffer at 0x%llx was %s %s before the fault, and the pointer may be that one's; -v shows it",
			theory->start, release_verb(theory->cause),
			time_in_words(inquiry->scene->time - theory->extent->freed_at).text);
	else
		incident_add_note(inquiry->incident, "more than one of its arguments fits");
}

/* Says why the answer could be another. Returns whether it could. */
static bool note_doubts(const struct inquiry *inquiry, GArray *charges)
{
	const struct charge *best = (const void *)charges->data,
			    *rival = find_rival(inquiry->ledger, charges);
	const struct scene *scene = inquiry->scene;
	struct incident *incident = inquiry->incident;
	u32 before = incident->notes->len;

	if (rival && best->fit >= FIT_REUSED)
		note_rival(inquiry, best, rival);
	if (scene->driver.count && !scene->snapshot.snapshot)
		return true;
	if (!best->work || has_unseen_work(scene))
		incident_add_note(incident,
				  "some of the GPU's work could not be read from its rings");
	else if (best->fit && best->fit < FIT_REUSED && best->theory.cause == CAUSE_NULL_POINTER)
		incident_add_note(
			incident,
			"that zero may be no pointer, or one that the kernel does not use; a run with AMD_SERIALIZE_KERNEL=3 would leave one kernel");
	else if (best->fit < FIT_REUSED)
		incident_add_note(
			incident,
			"no argument leads to the address, so an index or a pointer read from memory did; a run with AMD_SERIALIZE_KERNEL=3 would leave one kernel");
	else if (best->work->state == WORK_FINISHED)
		incident_add_note(
			incident,
			"the culprit seems to have finished, so the GPU ran on after the fault");
	else if (best->work->state == WORK_NEXT || best->work->state == WORK_QUEUED)
		incident_add_note(incident, "the GPU does not show that the culprit had started");
	else if (may_be_long_over(scene, best))
		incident_add_note(
			incident,
			"the culprit may have finished, and a kernel that was running may have read the pointer from memory; a run with AMD_SERIALIZE_KERNEL=3 would tell");
	if (best->work && best->work->flags & HELD_READ_LATE)
		incident_add_note(incident,
				  "it was read after the process had run on, and may have changed");
	if (scene->snapshot.flags & FAULT_IMPRECISE)
		incident_add_note(incident, "the driver says that the address may be inexact");
	if (scene->lost_state)
		incident_add_note(
			incident,
			"%llu events were lost, and may have been a buffer's; a larger --ring-size cures that",
			scene->lost_state);
	if (scene->history_cut && best->theory.cause != CAUSE_NULL_POINTER &&
	    best->theory.cause != CAUSE_NO_PEER_ACCESS)
		incident_add_note(
			incident,
			"some buffers were forgotten for want of room, and one of them may have been at this address too");
	return rival || incident->notes->len > before;
}

static void note_limits(const struct inquiry *inquiry, const struct charge *best)
{
	const struct extent *extent = best->theory.extent;
	struct incident *incident = inquiry->incident;
	u64 submitted = best->work ? best->work->packet.submit_ns : 0;
	struct record process;

	if (extent && submitted && submitted < extent->freed_at)
		incident_add_note(
			incident,
			"it was submitted %s before the buffer was %s, and had not finished",
			time_in_words(extent->freed_at - submitted).text,
			release_verb(best->theory.cause));
	if (extent && best->theory.cause == CAUSE_UNPINNED &&
	    is_temporary_pin(inquiry->ledger, extent))
		incident_add_note(
			incident,
			"the runtime pinned this memory by itself for one copy, and unpinned it %s later",
			time_in_words(extent->freed_at - extent->allocated_at).text);
	if (best->theory.cause == CAUSE_USE_AFTER_FREE && extent && extent->freed_at)
		incident_add_note(
			incident,
			"\"freed\" is where the runtime got the memory back; a free into a pool or caching allocator came earlier, and cannot be seen");
	if (extent && best->theory.cause == CAUSE_OUT_OF_BOUNDS && extent->bytes < 2 * MiB &&
	    extent->memory.kind == MEMORY_VRAM)
		incident_add_note(
			incident,
			"small buffers share 2 MiB blocks, so an overrun faults only past its block; HSA_DISABLE_FRAGMENT_ALLOCATOR=1 makes it fault at once");
	if (best->theory.cause == CAUSE_UNKNOWN && extent)
		incident_add_note(
			incident,
			"by the trace the GPU could use that memory, so look for the driver's account in the kernel log");
	if (!(extent && extent->allocated_at) && best->theory.cause != CAUSE_NULL_POINTER &&
	    ledger_find(inquiry->ledger, RECORD_PROCESS, inquiry->scene->snapshot.process,
			&process) &&
	    process.process.attached_late)
		incident_add_note(
			incident,
			"what was allocated or freed before the attach is not known; launch the program under gputrace to see it");
	if (inquiry->scene->lost_stacks)
		incident_add_note(incident, "%llu stacks were lost", inquiry->scene->lost_stacks);
}

/* Returns whether, by the trace, the GPU was free to use the page. */
static bool blame_application(const struct inquiry *inquiry)
{
	g_autoptr(GArray) charges = charges_for(inquiry);
	struct incident *incident = inquiry->incident;
	const struct charge *best;
	bool doubtful;

	if (!charges->len)
		g_array_append_vals(charges, &(struct charge){ 0 }, 1);
	best = (const void *)charges->data;
	incident->cause = best->theory.cause;
	if (best->theory.extent)
		incident->buffer = describe_extent(inquiry, best->theory.extent);
	incident->whereabouts = locate(inquiry, &best->theory);
	list_candidates(inquiry, charges);
	list_nearby(inquiry, best->theory.extent);

	doubtful = note_doubts(inquiry, charges);
	note_limits(inquiry, best);
	if (incident->cause != CAUSE_UNKNOWN)
		incident->confidence = doubtful || !best->theory.conclusive ? CONFIDENCE_LIKELY :
									      CONFIDENCE_CERTAIN;
	return best->theory.extent &&
	       (incident->cause == CAUSE_UNKNOWN ||
		(incident->cause == CAUSE_READ_ONLY && !best->theory.conclusive &&
		 !best->theory.extent->read_only));
}

void diagnose_vm_fault(const struct inquiry *inquiry)
{
	const struct record_snapshot *fault = &inquiry->scene->snapshot;
	u32 error = inquiry->scene->error_type;
	struct incident *incident = inquiry->incident;
	bool is_good = false;

	describe_gpu(inquiry, fault->gpu, fault->device);
	incident->has_address = !error || fault->address;
	incident->address = fault->address;
	if (!error) {
		is_good = blame_application(inquiry);
	} else if (error == FAULT_ERROR_SRAM_ECC || error == FAULT_ERROR_POISON) {
		incident->cause = CAUSE_HARDWARE;
		incident->confidence = CONFIDENCE_CERTAIN;
		incident_add_note(incident, ECC_NOTE);
	} else {
		incident_add_note(
			incident,
			"the driver reports error type %u%s, and no bad address; see the kernel log",
			error, error == FAULT_ERROR_HANG ? ", a GPU hang" : "");
	}
	alarm_describe_fault(inquiry, is_good);
}
