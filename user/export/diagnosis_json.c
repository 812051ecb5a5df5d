// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "export/diagnosis.h"
#include "export/json_tree.h"

static json_object *number(s64 value)
{
	return value == NOT_KNOWN ? NULL : json_object_new_int64(value);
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

	put(object, "access", json_of_text(story->access));
	put(object, "hub", json_of_text(story->hub));
	put(object, "block", json_of_text(story->block));
	put(object, "pasid", number(story->pasid));
	put(object, "status", story->status ? json_of_address(story->status) : NULL);
	return object;
}

static json_object *candidate(const void *entry)
{
	const struct candidate *work = entry;
	json_object *object = json_object_new_object();
	json_object *grid = work->grid[0] ? json_object_new_array() : NULL;

	for (size_t i = 0; grid && i < ARRAY_SIZE(work->grid); i++)
		json_object_array_add(grid, number(work->grid[i]));
	put(object, "type", json_of_text(work_type_name(work->type)));
	put(object, "kernel", json_of_text(work->kernel));
	put(object, "argument", number(work->argument));
	put(object, "argument_offset", number(work->argument_offset));
	put(object, "queue", number(work->queue));
	put(object, "index", number(work->index));
	put(object, "grid", grid);
	put(object, "state", json_of_text(work->state));
	put(object, "signal", work->signal ? json_of_address(work->signal) : NULL);
	put(object, "action", json_of_text(work->action));
	put(object, "evidence", json_of_text(work->evidence));
	put(object, "launched_at", json_of_stack(&work->launched_at));
	return object;
}

static json_object *buffer(const void *entry)
{
	const struct buffer_story *story = entry;
	json_object *object = json_object_new_object();

	put(object, "address", json_of_address(story->address));
	put(object, "host_address",
	    story->host_address ? json_of_address(story->host_address) : NULL);
	put(object, "bytes", json_of_nonzero(story->bytes));
	put(object, "kind", json_of_text(story->memory));
	put(object, "allocated_by", json_of_text(story->allocated_at.entry));
	put(object, "allocated_at", json_of_stack(&story->allocated_at));
	put(object, "freed_by", json_of_text(story->freed_at.entry));
	put(object, "freed_at", json_of_stack(&story->freed_at));
	put(object, "freed_ns_before", number(story->freed_ns));
	return object;
}

static json_object *note(const void *entry)
{
	return json_of_text(entry);
}

static json_object *log_fields(GPtrArray *facts)
{
	json_object *object = facts->len ? json_object_new_object() : NULL;

	for (u32 i = 0; i < facts->len; i++) {
		const struct fact *fact = facts->pdata[i];

		put(object, fact->key, json_of_text(fact->value));
	}
	return object;
}

static void put_place(json_object *object, const struct incident *incident)
{
	put(object, "address", incident->has_address ? json_of_address(incident->address) : NULL);
	put(object, "whereabouts", json_of_text(incident->whereabouts));
	put(object, "time_ns", number(incident->time_ns));
	put(object, "realtime_ns", number(incident->realtime_ns));
	put(object, "process", json_of_text(incident->process));
	put(object, "pid", number(incident->pid));
	put(object, "namespace_pid", number(incident->namespace_pid));
	put(object, "rank", number(incident->rank));
	put(object, "ranks", number(incident->ranks));
	put(object, "job", json_of_text(incident->job));
	put(object, "step", json_of_text(incident->step));
	put(object, "uid", number(incident->uid));
	put(object, "user", json_of_text(incident->user));
	put(object, "pod", json_of_text(incident->pod));
	put(object, "namespace", json_of_text(incident->namespace));
	put(object, "container", json_of_text(incident->container));
	put(object, "host", json_of_text(incident->host));
	put(object, "gpu", number(incident->gpu));
	put(object, "hip_device", number(incident->hip_device));
	put(object, "kfd_node", number(incident->kfd_node));
	put(object, "pci", json_of_text(incident->pci));
	put(object, "arch", json_of_text(incident->arch));
}

static json_object *incident_object(const void *entry)
{
	const struct incident *incident = entry;
	json_object *object = json_object_new_object();

	put(object, "kind", json_of_text(incident_kind_name(incident->kind)));
	put(object, "cause", json_of_text(cause_name(incident->cause)));
	put(object, "confidence", json_of_text(confidence_name(incident->confidence)));
	put(object, "verdict", json_of_text(blame_name(incident_blame(incident))));
	put(object, "title", json_of_text(incident->title));
	put_place(object, incident);
	put(object, "stalled_ns", number(incident->stalled_ns));
	put(object, "interrupt", incident->interrupt ? interrupt(incident->interrupt) : NULL);
	put(object, "culprit",
	    incident->candidates->len ? candidate(incident_culprit(incident)) : NULL);
	put(object, "candidates", list(incident->candidates, candidate));
	put(object, "buffer", incident->buffer ? buffer(incident->buffer) : NULL);
	put(object, "nearby", list(incident->nearby, buffer));
	put(object, "notes", list(incident->notes, note));
	put(object, "source", json_of_text(incident->source));
	put(object, "line", number(incident->line));
	put(object, "count", json_of_nonzero(incident->count));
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

	put(object, "kind", json_of_text(incident_kind_name(group->first->kind)));
	put(object, "cause", json_of_text(cause_name(group->first->cause)));
	put(object, "kernel", culprit ? json_of_text(culprit->kernel) : NULL);
	put(object, "waiting_for_peers", json_object_new_boolean(group->first->in_collective));
	put(object, "first_rank", number(group->first->rank));
	put(object, "ranks", rank_list(group->ranks));
	return object;
}

static json_object *step_object(const void *entry)
{
	const struct job_step *step = entry;
	json_object *object = json_object_new_object();

	put(object, "job", json_of_text(step->job));
	put(object, "step", json_of_text(step->step));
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
