// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "diagnose/incident.h"

static void site_clear(struct site *site)
{
	g_free(site->entry);
	g_clear_pointer(&site->frames, g_bytes_unref);
}

static void candidate_free(void *entry)
{
	struct candidate *candidate = entry;

	g_free(candidate->kernel);
	g_free(candidate->action);
	g_free(candidate->evidence);
	site_clear(&candidate->launched_at);
	g_free(candidate);
}

static void story_free(void *entry)
{
	struct buffer_story *story = entry;

	g_free(story->memory);
	site_clear(&story->allocated_at);
	site_clear(&story->freed_at);
	g_free(story);
}

static void fact_free(void *entry)
{
	struct fact *fact = entry;

	g_free(fact->value);
	g_free(fact->meaning);
	g_free(fact);
}

struct incident *incident_new(enum incident_kind kind)
{
	struct incident *incident = g_new0(struct incident, 1);

	incident->kind = kind;
	incident->count = 1;
	incident->line = incident->time_ns = incident->realtime_ns = NOT_KNOWN;
	incident->pid = incident->namespace_pid = incident->rank = incident->ranks = NOT_KNOWN;
	incident->gpu = incident->hip_device = incident->kfd_node = NOT_KNOWN;
	incident->stalled_ns = incident->uid = NOT_KNOWN;
	incident->candidates = g_ptr_array_new_with_free_func(candidate_free);
	incident->nearby = g_ptr_array_new_with_free_func(story_free);
	incident->facts = g_ptr_array_new_with_free_func(fact_free);
	incident->notes = g_ptr_array_new_with_free_func(g_free);
	return incident;
}

void incident_free(void *entry)
{
	struct incident *incident = entry;
	char *texts[] = { incident->title,    incident->source, incident->process,
			  incident->host,     incident->job,	incident->step,
			  incident->pci,      incident->arch,	incident->whereabouts,
			  incident->user,     incident->pod,	incident->namespace,
			  incident->container };

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		g_free(texts[i]);
	g_clear_pointer(&incident->buffer, story_free);
	g_free(incident->interrupt);
	g_ptr_array_unref(incident->candidates);
	g_ptr_array_unref(incident->nearby);
	g_ptr_array_unref(incident->facts);
	g_ptr_array_unref(incident->notes);
	g_free(incident);
}

struct candidate *incident_add_candidate(struct incident *incident, enum work_type type)
{
	struct candidate *candidate = g_new0(struct candidate, 1);

	candidate->type = type;
	candidate->argument = candidate->argument_offset = NOT_KNOWN;
	candidate->queue = candidate->index = NOT_KNOWN;
	g_ptr_array_add(incident->candidates, candidate);
	return candidate;
}

void incident_add_fact(struct incident *incident, const char *key, const char *value,
		       const char *meaning)
{
	struct fact *fact = g_new(struct fact, 1);

	*fact = (struct fact){ key, g_strdup(value), g_strdup(meaning) };
	g_ptr_array_add(incident->facts, fact);
}

void incident_add_note(struct incident *incident, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	g_ptr_array_add(incident->notes, g_strdup_vprintf(format, args));
	va_end(args);
}

void incident_acquit(struct incident *incident)
{
	g_ptr_array_set_size(incident->candidates, 0);
	g_ptr_array_set_size(incident->nearby, 0);
	g_clear_pointer(&incident->buffer, story_free);
	g_clear_pointer(&incident->whereabouts, g_free);
}

const struct candidate *incident_culprit(const struct incident *incident)
{
	return incident->candidates->len ? incident->candidates->pdata[0] : NULL;
}

struct blob site_frames(const struct site *site)
{
	size_t size = 0;
	const void *data = site->frames ? g_bytes_get_data(site->frames, &size) : NULL;

	return (struct blob){ data, size };
}

bool site_first_frame(const struct site *site, struct stack_frame *frame)
{
	struct blob frames = site_frames(site);

	return stack_frame_unpack(&frames, frame);
}

const char *incident_kind_name(enum incident_kind kind)
{
	static const char *const names[] = {
		[INCIDENT_VM_FAULT] = "vm-fault",
		[INCIDENT_QUEUE_ERROR] = "queue-error",
		[INCIDENT_HANG] = "hang",
		[INCIDENT_RESET] = "reset",
	};

	return names[kind];
}

static const struct {
	const char *name, *words, *acquired, *released;
} causes[] = {
	[CAUSE_UNKNOWN] = { "unknown", .words = "cause unknown" },
	[CAUSE_USE_AFTER_FREE] = { "use-after-free", .words = "use after free" },
	[CAUSE_OUT_OF_BOUNDS] = { "out-of-bounds", .words = "out of bounds" },
	[CAUSE_NULL_POINTER] = { "null-pointer", .words = "null pointer" },
	[CAUSE_HOST_POINTER] = { "host-pointer", "host pointer", .acquired = "pinned" },
	[CAUSE_UNPINNED] = { "unpinned", "use after unpinning", "pinned", "unpinned" },
	[CAUSE_NO_PEER_ACCESS] = { "no-peer-access", .words = "no peer access" },
	[CAUSE_STALE_IPC] = { "stale-ipc", "stale IPC import", "imported", "closed" },
	[CAUSE_READ_ONLY] = { "read-only", .words = "write to read-only memory" },
	[CAUSE_CODE_UNLOADED] = { "code-unloaded", "unloaded code", "loaded", "unloaded" },
	[CAUSE_DRIVER] = { "driver", .words = "driver" },
	[CAUSE_HARDWARE] = { "hardware", .words = "hardware" },
};

const char *cause_name(enum cause cause)
{
	return causes[cause].name;
}

const char *cause_words(enum cause cause)
{
	return causes[cause].words;
}

const char *acquire_verb(enum cause cause)
{
	return causes[cause].acquired ?: "allocated";
}

const char *release_verb(enum cause cause)
{
	return causes[cause].released ?: "freed";
}

const char *confidence_name(enum confidence confidence)
{
	static const char *const names[] = { "unknown", "likely", "certain" };

	return names[confidence];
}

const char *work_type_name(enum work_type type)
{
	static const char *const names[] = { "dispatch", "copy", "barrier" };

	return names[type];
}

/* Applications cause resets too, and a hang can be anybody's. */
enum blame incident_blame(const struct incident *incident)
{
	if (incident->cause == CAUSE_DRIVER || incident->cause == CAUSE_HARDWARE)
		return BLAME_NODE;
	if (incident->cause != CAUSE_UNKNOWN || incident->kind == INCIDENT_QUEUE_ERROR)
		return BLAME_APPLICATION;
	return BLAME_UNKNOWN;
}

const char *blame_name(enum blame blame)
{
	static const char *const names[] = { [BLAME_UNKNOWN] = "unknown",
					     [BLAME_APPLICATION] = "application",
					     [BLAME_NODE] = "node" };

	return names[blame];
}
