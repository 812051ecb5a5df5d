// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* JSON Lines: one object for each event. Documentation/timelines.md lists the members. */
#include <glib.h>

#include "export/export.h"
#include "export/jsonl.h"
#include "model/selection.h"

struct jsonl {
	struct outfile *output;
	const struct origin *origin;
};

static void put_origin(struct json_line *line, const struct event *event)
{
	json_nonzero(line, "pid", event->pid);
	json_nonzero(line, "tid", event->tid);
	put_gpu(line, "gpu", event->gpu);
}

static void put_triple(struct json_line *line, const char *key, const u32 *values)
{
	json_key(line, key);
	for (int i = 0; i < 3; i++) {
		json_put(line, i ? "," : "[");
		json_put_decimal(line, values[i]);
	}
	json_put(line, "]");
}

static void put_queued(struct json_line *line, const struct queued *queued, bool moves)
{
	json_nonzero(line, "queue", queued->queue);
	json_number(line, "index", queued->index);
	if (!queued->launch) {
		json_string(line, "kind", packet_kind_name(queued->kind));
		return;
	}
	json_string(line, "kernel", queued->kernel);
	if (moves)
		return;
	put_triple(line, "grid", queued->launch->grid);
	put_triple(line, "workgroup", queued->launch->workgroup);
	json_number(line, "private_bytes", queued->launch->private_bytes);
	json_number(line, "group_bytes", queued->launch->group_bytes);
}

static void put_moved(struct json_line *line, const struct moved *moved, bool copy)
{
	/* An offset in a file may be 0; an address is 0 only if it could not be read. */
	bool in_file = moved->call == CALL_FILE;

	if (copy) {
		json_address_if(line, "src", moved->src || in_file, moved->src);
		json_string(line, "direction", moved->channel->direction);
	}
	json_address_if(line, "dst", moved->dst || in_file, moved->dst);
	json_number(line, "bytes", moved->bytes);
	json_string(line, "channel", moved->channel->name);
	json_string(line, "engine", engine_name(moved->call));
	json_string(line, "call", call_name(moved->call));
	json_nonzero(line, "engine_mask", moved->engine_mask);
	json_nonzero(line, "operation", moved->operation);
	json_number(line, "parts", moved->parts);
}

static void put_work(struct json_line *line, const struct event *event)
{
	const struct work *work = &event->work;
	const struct interval *interval = &work->interval;
	bool ran = interval->timing != TIMING_UNKNOWN;

	put_origin(line, event);
	if (work->queued)
		put_queued(line, work->queued, work->moved);
	if (work->moved)
		put_moved(line, work->moved, event->type == EVENT_COPY);
	json_nonzero(line, "submit_ns", interval->submit);
	json_number_if(line, "start_ns", ran, interval->start);
	json_number_if(line, "end_ns", ran, interval->end);
	json_string(line, "timing", timing_name(interval->timing));
	json_nonzero(line, "earliest_ns", interval->earliest);
	json_nonzero(line, "latest_ns", interval->latest);
}

static void put_span(struct json_line *line, const struct event *event)
{
	static const char *const kinds[] = {
		[SPAN_NESTED] = "nested",
		[SPAN_FREE] = "free",
		[SPAN_MARK] = "mark",
	};
	const struct span *span = &event->span;

	json_nonzero(line, "pid", event->pid);
	json_nonzero(line, "tid", event->tid);
	if (event->type == EVENT_RANGE) {
		json_string(line, "name", span->text);
		json_string(line, "kind", kinds[span->kind]);
	} else {
		json_address_if(line, "signal", span->signal, span->signal);
		json_nonzero(line, "signals", span->signals);
	}
	json_number_if(line, "start_ns", span->start_seen, span->start);
	json_number_if(line, "end_ns", span->end_seen, span->end);
}

static void put_session(struct json_line *line, const struct event *event)
{
	const struct record_session *session = &event->record->session;

	json_nonempty(line, "host", session->host);
	json_nonempty(line, "kernel_release", session->kernel_release);
	json_nonempty(line, "boot_id", session->boot_id);
	json_nonempty(line, "backend", session->backend);
	json_nonempty(line, "level", session->level);
	json_nonzero(line, "sample_period_ns", session->sample_period_ns);
	json_nonzero(line, "realtime_ns", session->realtime_ns);
	json_nonzero(line, "clock_error_ns", session->clock_error_ns);
}

static void put_device(struct json_line *line, const struct event *event)
{
	const struct record_gpu *gpu = &event->record->gpu;

	put_gpu(line, "gpu", event->gpu);
	json_number(line, "gpu_id", gpu->gpu);
	json_number(line, "kfd_node", gpu->kfd_node);
	json_nonempty(line, "pci", gpu->pci);
	json_nonempty(line, "arch", gpu->arch);
	json_nonzero(line, "render_minor", gpu->render_minor);
	json_nonzero(line, "compute_units", gpu->compute_units);
	json_nonzero(line, "vram_bytes", gpu->vram_bytes);
}

static void put_link(struct json_line *line, const struct event *event)
{
	enum {
		KFD_LINK_PCIE = 2,
		KFD_LINK_XGMI = 11
	};
	const struct record_link *link = &event->record->link;
	const char *kind = link->type == KFD_LINK_XGMI ? "xgmi" : NULL;

	put_gpu(line, "gpu", event->gpu);
	put_gpu(line, "peer", event->peer);
	json_string(line, "kind", link->type == KFD_LINK_PCIE ? "pcie" : kind);
	json_nonzero(line, "max_mb_per_s", link->max_mb_per_s);
}

static void put_process(struct json_line *line, const struct event *event)
{
	const struct record_process *process = &event->record->process;

	json_nonzero(line, "pid", process->pid);
	json_nonzero(line, "namespace_pid", process->namespace_pid);
	json_nonzero(line, "parent_pid", process->parent_pid);
	json_number(line, "uid", process->uid);
	json_nonempty(line, "name", process->name);
	json_nonempty(line, "runtime", process->runtime);
	json_flag(line, "attached_late", process->attached_late);
	json_nonzero(line, "start_ns", process->start_ns);
	json_nonempty(line, "job", process->job);
	json_nonempty(line, "step", process->step);
	json_number_if(line, "rank", rank_of_process(process) != NO_RANK, rank_of_process(process));
}

static void put_process_end(struct json_line *line, const struct event *event)
{
	const struct record_process_end *end = &event->record->process_end;

	json_nonzero(line, "pid", event->pid);
	json_flag(line, "exec", end->exec);
	json_number_if(line, "wait_status", !end->exec && !end->status_unknown, end->wait_status);
}

static void put_thread(struct json_line *line, const struct event *event)
{
	json_nonzero(line, "pid", event->pid);
	json_nonzero(line, "tid", event->tid);
	json_nonempty(line, "name", event->record->thread.name);
}

static void put_queue(struct json_line *line, const struct event *event)
{
	const struct record_queue *queue = &event->record->queue;

	json_nonzero(line, "pid", event->pid);
	put_gpu(line, "gpu", event->gpu);
	json_nonzero(line, "queue", event->queue);
	json_address(line, "ring", queue->ring_address);
	json_number(line, "hsa_id", queue->hsa_id);
	json_number(line, "slots", queue->slots);
	json_number(line, "first_index", queue->first_index);
}

static void put_code_object(struct json_line *line, const struct event *event)
{
	const struct record_code_object *code = &event->record->code_object;

	json_nonzero(line, "pid", event->pid);
	put_gpu(line, "gpu", event->gpu);
	json_number(line, "code_object", code->code_object);
	json_nonzero(line, "image", code->image);
	json_nonempty(line, "uri", code->uri);
	json_address(line, "address", code->load_address);
	json_flag(line, "before_attach", code->before_attach);
	json_nonempty(line, "replaces", code->replaces);
}

static void put_code_unload(struct json_line *line, const struct event *event)
{
	json_number(line, "code_object", event->record->code_unload.code_object);
}

static void put_buffer(struct json_line *line, const struct event *event)
{
	const struct record_buffer *buffer = &event->record->buffer;

	put_origin(line, event);
	json_address(line, "address", buffer->address);
	json_nonzero(line, "bytes", buffer->bytes);
	json_string(line, "memory", memory_name(buffer->memory.kind));
	json_string(line, "origin", origin_name(buffer->origin));
	json_address_if(line, "alias", buffer->alias, buffer->alias);
}

static void put_access(struct json_line *line, const struct event *event)
{
	const struct record_access *access = &event->record->access;
	bool attribute = access->kind == ACCESS_ATTRIBUTE;

	put_origin(line, event);
	json_string(line, "kind", access_name(access->kind));
	json_address(line, "address", access->address);
	json_nonzero(line, "bytes", access->bytes);
	json_number_if(line, "attribute", attribute, access->attribute);
	json_number_if(line, "value", attribute || access->kind == ACCESS_MAPPING, access->value);
}

static void put_probe(struct json_line *line, const struct event *event)
{
	const struct record_probe *probe = &event->record->probe;

	json_nonzero(line, "pid", event->pid);
	json_nonempty(line, "name", probe->name);
	json_flag(line, "attached", probe->attached);
	json_nonempty(line, "detail", probe->detail);
}

static void put_fault(struct json_line *line, const struct event *event)
{
	const struct record_fault *fault = &event->record->fault;

	json_nonzero(line, "pid", event->pid);
	put_gpu(line, "gpu", event->gpu);
	json_address(line, "address", fault->address);
	json_string(line, "reason", fault_reason(fault->flags));
	json_flag(line, "imprecise", fault->flags & FAULT_IMPRECISE);
	json_number(line, "error_type", fault->error_type);
}

static void put_lost(struct json_line *line, const struct event *event)
{
	json_nonempty(line, "source", event->record->lost.source);
	json_number(line, "count", event->record->lost.count);
}

static void (*const put_members[EVENT_TYPES])(struct json_line *, const struct event *) = {
	[EVENT_DISPATCH] = put_work,
	[EVENT_BARRIER] = put_work,
	[EVENT_PACKET] = put_work,
	[EVENT_COPY] = put_work,
	[EVENT_FILL] = put_work,
	[EVENT_WAIT] = put_span,
	[EVENT_RANGE] = put_span,
	[EVENT_SESSION] = put_session,
	[EVENT_GPU] = put_device,
	[EVENT_LINK] = put_link,
	[EVENT_PROCESS] = put_process,
	[EVENT_PROCESS_END] = put_process_end,
	[EVENT_THREAD] = put_thread,
	[EVENT_QUEUE] = put_queue,
	[EVENT_CODE_OBJECT] = put_code_object,
	[EVENT_CODE_UNLOAD] = put_code_unload,
	[EVENT_ALLOC] = put_buffer,
	[EVENT_FREE] = put_buffer,
	[EVENT_ACCESS] = put_access,
	[EVENT_PROBE] = put_probe,
	[EVENT_FAULT] = put_fault,
	[EVENT_LOST] = put_lost,
};

static void jsonl_write(void *exporter, const struct event *event)
{
	const struct jsonl *jsonl = exporter;
	struct outfile *output = jsonl->output;
	struct json_line line = { outfile_reserve(output) };

	json_put(&line, "{\"type\":");
	json_put_string(&line, event_type_name(event->type));
	if (event_is_of_driver(event))
		jsonl_put_driver(&line, event);
	else
		put_members[event->type](&line, event);
	if (event->type == EVENT_SESSION)
		json_number(&line, "clock_offset_ns", jsonl->origin->offset_ns);
	if (event_has_record(event))
		json_number(&line, "time_ns", event->record->time);
	json_put(&line, "}\n");
	output->end = line.end;
}

static void *jsonl_open(struct outfile *output)
{
	return g_memdup2(&(struct jsonl){ .output = output }, sizeof(struct jsonl));
}

static void jsonl_next_trace(void *exporter, const struct origin *origin)
{
	struct jsonl *jsonl = exporter;

	jsonl->origin = origin;
}

const struct export_format jsonl_format = {
	.name = "jsonl",
	.extension = ".jsonl",
	.summary = "One JSON object for each event",
	.keeps_clocks = true,
	.open = jsonl_open,
	.next_trace = jsonl_next_trace,
	.write = jsonl_write,
	.close = g_free,
};
