// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <stdio.h>

#include "export/caption_parts.h"
#include "export/legion_buffers.h"
#include "util/table.h"
#include "util/units.h"

/* Each takes a row, in every tile that it lives through. */
#define LIVE_MAX 32768

#define NOTE_NO_FREE  "its free is not in the trace"
#define NOTE_CUT_OFF  "its free is not in the selected time"
#define NOTE_NO_ALLOC "its allocation is not in the trace, or was not kept"
#define NOTE_TOO_MANY "too many buffers were live to follow this one"

struct instance {
	struct table_key key;
	struct instance *older; /* the same pages can be locked again */
	struct slot *slot;
	u32 pid;
	u32 origin;
	u64 start;
	u64 bytes;
};

struct ending {
	struct instances *instances;
	u32 pid;
	u64 time;
};

void instances_init(struct instances *instances, struct archive *archive)
{
	*instances = (struct instances){ .archive = archive, .live = table_new(NULL) };
}

void instances_clear(struct instances *instances)
{
	g_hash_table_unref(instances->live);
}

static enum kind_type kind_of_buffer(const struct record_buffer *buffer)
{
	if (buffer->origin == BUFFER_LOCKED)
		return KIND_LOCKED;
	switch (buffer->memory.kind) {
	case MEMORY_VRAM:
		return KIND_VRAM;
	case MEMORY_SYSTEM:
		return KIND_SYSTEM;
	case MEMORY_MANAGED:
		return KIND_MANAGED;
	default:
		return KIND_OTHER_MEMORY;
	}
}

static void add_item(struct instances *instances, const struct instance *instance, u64 end,
		     const char *note)
{
	char title[64];
	struct caption caption = { .title = title, .start = instance->start, .end = end };

	snprintf(title, sizeof(title), "Buffer of %s", bytes_in_words(instance->bytes).text);
	annotate_address(&caption, KEY_ADDRESS, instance->key.id);
	annotate_number(&caption, KEY_BYTES, instance->bytes);
	annotate_text(&caption, KEY_KIND, origin_name(instance->origin));
	annotate_text(&caption, KEY_NOTE, note);
	archive_add(instances->archive, instance->slot, &caption, NULL,
		    end > instance->start ? instance->bytes : 0);
}

/* Frees @instance, and returns the one that it hid. */
static struct instance *finish(struct instances *instances, struct instance *instance, u64 end,
			       const char *note)
{
	struct instance *older = instance->older;

	add_item(instances, instance, end, note);
	instance->slot->held -= instance->bytes;
	instances->count--;
	g_free(instance);
	return older;
}

/* Returns what is then live at its address. */
static struct instance *begin(struct instances *instances, const struct instance *instance,
			      struct instance *older)
{
	struct slot *slot = instance->slot;
	struct instance *kept;

	if (older && instance->origin != BUFFER_LOCKED)
		older = finish(instances, older, instance->start, NOTE_NO_FREE);
	if (instances->count == LIVE_MAX) {
		instances->archive->caveats.unpaired_buffers++;
		add_item(instances, instance, instance->start, NOTE_TOO_MANY);
		return older;
	}
	kept = g_memdup2(instance, sizeof(*instance));
	kept->older = older;
	instances->count++;
	slot->held += instance->bytes;
	slot->peak = MAX(slot->peak, slot->held);
	return kept;
}

void instances_add(struct instances *instances, const struct event *event)
{
	const struct record_buffer *buffer = &event->record->buffer;
	struct reading readings[READINGS_MAX];
	struct instance instance, *live;

	/* Mappings and imports take no memory. */
	if (!readings_of_event(readings, event))
		return;
	instance = (struct instance){
		.key = { buffer->address, (u64)buffer->origin << 32 | buffer->process },
		.slot = panels_slot(&instances->archive->panels, &readings[0].place,
				    kind_of_buffer(buffer)),
		.pid = event->pid,
		.origin = buffer->origin,
		.start = event->record->time,
		.bytes = buffer->bytes,
	};
	live = g_hash_table_lookup(instances->live, &instance.key);
	if (live)
		g_hash_table_remove(instances->live, live);
	if (event->type == EVENT_ALLOC)
		live = begin(instances, &instance, live);
	else if (live)
		live = finish(instances, live, instance.start, NULL);
	else
		add_item(instances, &instance, instance.start, NOTE_NO_ALLOC);
	if (live)
		g_hash_table_add(instances->live, live);
}

static gboolean end_if_owned(void *entry, void *value, void *context)
{
	const struct ending *ending = context;
	u64 until = ending->instances->until;
	struct instance *instance = entry;

	if (ending->pid && instance->pid != ending->pid)
		return false;
	while (instance)
		instance = finish(ending->instances, instance, MIN(ending->time, until),
				  until == G_MAXUINT64 ? NOTE_NO_FREE : NOTE_CUT_OFF);
	return true;
}

void instances_end(struct instances *instances, u32 pid, u64 time)
{
	g_hash_table_foreach_remove(instances->live, end_if_owned,
				    &(struct ending){ instances, pid, time });
}
