// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <json.h>

#include "export/diagnosis.h"

#define put(object, key, value) json_object_object_add(object, key, value)

static json_object *text(const char *bytes)
{
	g_autofree char *valid = bytes && *bytes ? g_utf8_make_valid(bytes, -1) : NULL;

	return valid ? json_object_new_string(valid) : NULL;
}

static json_object *number(s64 value)
{
	return value == NOT_KNOWN ? NULL : json_object_new_int64(value);
}

static json_object *nonzero(u64 value)
{
	return value ? json_object_new_uint64(value) : NULL;
}

static json_object *address(u64 value)
{
	g_autofree char *hex = g_strdup_printf("0x%llx", value);

	return json_object_new_string(hex);
}

static json_object *list(GPtrArray *entries, json_object *(*convert)(const void *entry))
{
	json_object *array = json_object_new_array();

	for (u32 i = 0; i < entries->len; i++)
		json_object_array_add(array, convert(entries->pdata[i]));
	return array;
}

static json_object *interrupt(const struct interrupt_story *story)
{
	json_object *object = json_object_new_object();

	put(object, "access", text(story->access));
	put(object, "hub", text(story->hub));
	put(object, "block", text(story->block));
	put(object, "pasid", number(story->pasid));
	put(object, "status", story->status ? address(story->status) : NULL);
	return object;
}

static json_object *stack(const struct site *site)
{
	json_object *array = site->frames ? json_object_new_array() : NULL;
	struct blob frames = site_frames(site);
	struct stack_frame frame;

	while (stack_frame_unpack(&frames, &frame)) {
		json_object *object = json_object_new_object();

		put(object, "function", text(frame.function));
		put(object, "file", text(frame.file));
		put(object, "line", nonzero(frame.line));
		put(object, "module", text(frame.module));
		put(object, "offset", address(frame.offset));
		json_object_array_add(array, object);
	}
	return array;
}

static json_object *candidate(const void *entry)
{
	const struct candidate *work = entry;
	json_object *object = json_object_new_object();
	json_object *grid = work->grid[0] ? json_object_new_array() : NULL;

	for (size_t i = 0; grid && i < ARRAY_SIZE(work->grid); i++)
		json_object_array_add(grid, number(work->grid[i]));
	put(object, "type", text(work_type_name(work->type)));
	put(object, "kernel", text(work->kernel));
	put(object, "argument", number(work->argument));
	put(object, "argument_offset", number(work->argument_offset));
	put(object, "queue", number(work->queue));
	put(object, "index", number(work->index));
	put(object, "grid", grid);
	put(object, "state", text(work->state));
	put(object, "signal", work->signal ? address(work->signal) : NULL);
	put(object, "action", text(work->action));
	put(object, "evidence", text(work->evidence));
	put(object, "launched_at", stack(&work->launched_at));
	return object;
}

static json_object *buffer(const void *entry)
{
	const struct buffer_story *story = entry;
	json_object *object = json_object_new_object();

	put(object, "address", address(story->address));
	put(object, "host_address", story->host_address ? address(story->host_address) : NULL);
	put(object, "bytes", nonzero(story->bytes));
	put(object, "kind", text(story->memory));
	put(object, "allocated_by", text(story->allocated_at.entry));
	put(object, "allocated_at", stack(&story->allocated_at));
	put(object, "freed_by", text(story->freed_at.entry));
	put(object, "freed_at", stack(&story->freed_at));
	put(object, "freed_ns_before", number(story->freed_ns));
	return object;
}

static json_object *note(const void *entry)
{
	return text(entry);
}

static json_object *log_fields(GPtrArray *facts)
{
	json_object *object = facts->len ? json_object_new_object() : NULL;

	for (u32 i = 0; i < facts->len; i++) {
		const struct fact *fact = facts->pdata[i];

		put(object, fact->key, text(fact->value));
	}
	return object;
}

static void put_place(json_object *object, const struct incident *incident)
{
	put(object, "address", incident->has_address ? address(incident->address) : NULL);
	put(object, "whereabouts", text(incident->whereabouts));
	put(object, "time_ns", number(incident->time_ns));
	put(object, "realtime_ns", number(incident->realtime_ns));
	put(object, "process", text(incident->process));
	put(object, "pid", number(incident->pid));
	put(object, "namespace_pid", number(incident->namespace_pid));
	put(object, "rank", number(incident->rank));
	put(object, "ranks", number(incident->ranks));
	put(object, "job", text(incident->job));
	put(object, "step", text(incident->step));
	put(object, "uid", number(incident->uid));
	put(object, "user", text(incident->user));
	put(object, "pod", text(incident->pod));
	put(object, "namespace", text(incident->namespace));
	put(object, "container", text(incident->container));
	put(object, "host", text(incident->host));
	put(object, "gpu", number(incident->gpu));
	put(object, "hip_device", number(incident->hip_device));
	put(object, "kfd_node", number(incident->kfd_node));
	put(object, "pci", text(incident->pci));
	put(object, "arch", text(incident->arch));
}

static json_object *incident_object(const void *entry)
{
	const struct incident *incident = entry;
	json_object *object = json_object_new_object();

	put(object, "kind", text(incident_kind_name(incident->kind)));
	put(object, "cause", text(cause_name(incident->cause)));
	put(object, "confidence", text(confidence_name(incident->confidence)));
	put(object, "verdict", text(blame_name(incident_blame(incident))));
	put(object, "title", text(incident->title));
	put_place(object, incident);
	put(object, "stalled_ns", number(incident->stalled_ns));
	put(object, "interrupt", incident->interrupt ? interrupt(incident->interrupt) : NULL);
	put(object, "culprit",
	    incident->candidates->len ? candidate(incident_culprit(incident)) : NULL);
	put(object, "candidates", list(incident->candidates, candidate));
	put(object, "buffer", incident->buffer ? buffer(incident->buffer) : NULL);
	put(object, "nearby", list(incident->nearby, buffer));
	put(object, "notes", list(incident->notes, note));
	put(object, "source", text(incident->source));
	put(object, "line", number(incident->line));
	put(object, "count", nonzero(incident->count));
	put(object, "log", log_fields(incident->facts));
	return object;
}

static json_object *rank_list(GArray *ranks)
{
	json_object *array = json_object_new_array();

	for (u32 i = 0; i < ranks->len; i++)
		json_object_array_add(array, number(g_array_index(ranks, s64, i)));
	return array;
}

static json_object *group_object(const void *entry)
{
	const struct group *group = entry;
	const struct candidate *culprit = incident_culprit(group->first);
	json_object *object = json_object_new_object();

	put(object, "kind", text(incident_kind_name(group->first->kind)));
	put(object, "cause", text(cause_name(group->first->cause)));
	put(object, "kernel", culprit ? text(culprit->kernel) : NULL);
	put(object, "waiting_for_peers", json_object_new_boolean(group->first->in_collective));
	put(object, "first_rank", number(group->first->rank));
	put(object, "ranks", rank_list(group->ranks));
	return object;
}

static json_object *step_object(const void *entry)
{
	const struct job_step *step = entry;
	json_object *object = json_object_new_object();

	put(object, "job", text(step->job));
	put(object, "step", text(step->step));
	put(object, "size", number(step->size));
	put(object, "groups", list(step->groups, group_object));
	put(object, "differing", rank_list(step->differing));
	put(object, "missing", rank_list(step->missing));
	put(object, "crashed", rank_list(step->crashed));
	put(object, "killed", rank_list(step->killed));
	put(object, "exited", rank_list(step->exited));
	return object;
}

char *diagnosis_json(GPtrArray *incidents, GPtrArray *steps)
{
	json_object *root = json_object_new_object();
	char *result;

	put(root, "incidents", list(incidents, incident_object));
	put(root, "steps", list(steps, step_object));
	result = g_strdup(json_object_to_json_string_ext(root, JSON_C_TO_STRING_NOSLASHESCAPE));
	json_object_put(root);
	return result;
}
