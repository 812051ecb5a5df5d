// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "diagnose/describe.h"
#include "util/text.h"
#include "util/units.h"

static s64 number_in(const char *text)
{
	guint64 number;

	return text && g_ascii_string_to_unsigned(text, 10, 0, G_MAXINT32, &number, NULL) ?
		       (s64)number :
		       NOT_KNOWN;
}

void describe_process(struct incident *incident, const struct ledger *ledger, u32 process, u64 time)
{
	struct record record;

	incident->time_ns = time;
	if (ledger_find(ledger, RECORD_SESSION, 0, &record)) {
		incident->host = copy_or_null(record.session.host);
		incident->realtime_ns = record.session.realtime_ns + time - record.time;
	}
	if (!ledger_find(ledger, RECORD_PROCESS, process, &record))
		return;
	incident->process_id = process;
	incident->uid = record.process.uid;
	incident->process = copy_or_null(record.process.name);
	incident->pid = record.process.pid;
	incident->namespace_pid = record.process.namespace_pid;
	incident->job = copy_or_null(record.process.job);
	incident->step = copy_or_null(record.process.step);
	incident->rank = number_in(record.process.rank);
	incident->ranks = number_in(record.process.ranks);
}

s64 gpu_index(const struct inquiry *inquiry, u32 gpu)
{
	struct record record;

	return ledger_find(inquiry->ledger, RECORD_GPU, gpu, &record) ? (s64)record.gpu.index :
									NOT_KNOWN;
}

void describe_gpu(const struct inquiry *inquiry, u32 gpu, u32 device)
{
	struct incident *incident = inquiry->incident;
	struct record record;

	incident->hip_device = (s64)device - 1;
	if (!ledger_find(inquiry->ledger, RECORD_GPU, gpu, &record))
		return;
	incident->gpu = record.gpu.index;
	incident->kfd_node = record.gpu.kfd_node;
	incident->pci = copy_or_null(record.gpu.pci);
	incident->arch = copy_or_null(record.gpu.arch);
}

static struct site site_of(const struct inquiry *inquiry, u32 stack)
{
	struct record record;

	if (!stack || !ledger_find(inquiry->ledger, RECORD_STACK, stack, &record))
		return (struct site){ .stack = stack };
	return (struct site){ stack, record.stack.truncated, copy_or_null(record.stack.entry),
			      g_bytes_new(record.stack.frames.data, record.stack.frames.size) };
}

static char *describe_copy(const struct held_work *work)
{
	const struct record_held_copy *copy = &work->copy;
	const char *engine = work->ring->record.engine == RING_SDMA ? "SDMA" : "HIP's kernel for a";

	if (copy->kind == TRANSFER_FILL)
		return g_strdup_printf("%s fill of %s at 0x%llx", engine,
				       bytes_in_words(copy->dst_bytes).text, copy->dst);
	return g_strdup_printf("%s copy of %s from 0x%llx to 0x%llx", engine,
			       bytes_in_words(MIN(copy->src_bytes, copy->dst_bytes)).text,
			       copy->src, copy->dst);
}

struct candidate *describe_work(const struct inquiry *inquiry, const struct held_work *work)
{
	static const char *const states[] = {
		[WORK_RUNNING] = "running", [WORK_NEXT] = "next",	  [WORK_RECENT] = "recent",
		[WORK_QUEUED] = "queued",   [WORK_FINISHED] = "finished",
	};
	enum work_type type = is_barrier_work(work) ? WORK_BARRIER :
			      work->copy.kind	    ? WORK_COPY :
						      WORK_DISPATCH;
	struct candidate *candidate = incident_add_candidate(inquiry->incident, type);
	const struct record_ring *ring = &work->ring->record;

	if (ring->engine == RING_AQL) {
		candidate->queue = ring->queue ? (s64)ring->queue : NOT_KNOWN;
		candidate->index = work->index;
	}
	candidate->state = states[work->state];
	candidate->signal = work->packet.awaited;
	candidate->launched_at = site_of(inquiry, work->packet.stack);
	if (type == WORK_COPY) {
		candidate->action = describe_copy(work);
	} else if (type == WORK_BARRIER) {
		candidate->action =
			g_strdup(ring->engine == RING_SDMA ? "an SDMA ring's wait" : "a barrier");
	} else {
		candidate->kernel = work->kernel ? copy_or_null(work->kernel->name) : NULL;
		memcpy(candidate->grid, work->packet.grid, sizeof(candidate->grid));
	}
	return candidate;
}

static const char *kind_of(const struct extent *extent)
{
	switch (extent->origin) {
	case EXTENT_CODE:
		return "code object";
	case BUFFER_LOCKED:
		return "pinned host buffer";
	case BUFFER_IPC:
		return "IPC import";
	case BUFFER_INTEROP:
		return "graphics import";
	case BUFFER_RESERVED:
		return "address reservation";
	case BUFFER_MANAGED:
		return "managed buffer";
	case BUFFER_FOUND:
		return "VRAM block";
	default:
		if (extent->memory.kind == MEMORY_VRAM)
			return extent->origin == BUFFER_MAPPED ? "VRAM mapping" : "VRAM buffer";
		return extent->memory.kind == MEMORY_SYSTEM ? "host buffer" : "buffer";
	}
}

struct buffer_story *describe_extent(const struct inquiry *inquiry, const struct extent *extent)
{
	struct buffer_story *story = g_new(struct buffer_story, 1);

	*story = (struct buffer_story){
		.address = extent->address,
		.host_address = extent->host_address,
		.bytes = extent->bytes,
		.memory = g_strdup(kind_of(extent)),
		.freed_ns = extent->freed_at ? (s64)(inquiry->scene->time - extent->freed_at) :
					       NOT_KNOWN,
		.allocated_at = site_of(inquiry, extent->allocated_stack),
		.freed_at = site_of(inquiry, extent->freed_stack),
	};
	return story;
}

bool is_same_work(const struct held_work *a, const struct held_work *b)
{
	if (a->copy.kind || b->copy.kind)
		return a->copy.kind == b->copy.kind && a->copy.src == b->copy.src &&
		       a->copy.dst == b->copy.dst;
	return a == b || (a->kernel && a->kernel == b->kernel);
}

int place_weight(const struct held_work *work)
{
	const struct record_ring *ring = &work->ring->record;
	int age = MIN(work->age, 10);

	switch (work->state) {
	case WORK_RUNNING:
		/* The last packet of an empty ring has usually been over for a long time. */
		return ring->write_index > ring->read_index ? 40 : 30;
	case WORK_NEXT:
		return 24 - age;
	case WORK_RECENT:
		return 26 - age;
	default:
		return -90 - age;
	}
}
