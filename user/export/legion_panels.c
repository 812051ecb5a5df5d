// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "export/legion_panels.h"
#include "model/selection.h"
#include "util/compare.h"
#include "util/table.h"

/* Further places share a few more slots, so the numbers of slots and kinds fit in SLOT_BITS. */
#define SLOTS_MAX     32768
#define SLOT_BITS     16
#define PLACES_MAX    65536
#define PROCESSES_MAX 65536
#define NAME_MAX_SIZE 64

const struct kind_style kind_styles[KIND_TYPES] = {
	[KIND_FAULTS] = { "faults", "Faults and alarms", MEASURE_PRESENCE, 0xe01010 },
	[KIND_GPU] = { "gpu", "GPU queues", MEASURE_BUSY, 0x6b8e23 },
	[KIND_CHANNEL] = { "chan", "Copies and fills", MEASURE_BUSY, 0xff7f20 },
	[KIND_VRAM] = { "vram", "Buffers in VRAM", MEASURE_BYTES, 0x3060e0 },
	[KIND_SYSTEM] = { "system", "Buffers in system memory", MEASURE_BYTES, 0x20a0a0 },
	[KIND_MANAGED] = { "managed", "Buffers in managed memory", MEASURE_BYTES, 0x9050c0 },
	[KIND_LOCKED] = { "locked", "Locked pages", MEASURE_BYTES, 0xb08040 },
	[KIND_OTHER_MEMORY] = { "memory", "Buffers in other memory", MEASURE_BYTES, 0x708090 },
	[KIND_HOST] = { "host", "Waits and ranges", MEASURE_BUSY, 0x4682b4 },
	[KIND_DRIVER] = { "driver", "The driver's work", MEASURE_BUSY, 0xc060a0 },
	[KIND_GAPS] = { "gaps", "What the recording missed", MEASURE_PRESENCE, 0xd0a000 },
};

struct known_process {
	struct table_key key;
	char name[NAME_MAX_SIZE];
	u64 rank;
	struct node *node; /* NULL until it has an item */
};

struct known_place {
	struct table_key key;
	struct slot *slot;
};

static void free_slot(void *data)
{
	struct slot *slot = data;

	g_free(slot->name);
	g_free(slot);
}

static void free_node(void *data)
{
	struct node *node = data;

	for (int type = 0; type < KIND_TYPES; type++) {
		if (node->kinds[type])
			g_ptr_array_unref(node->kinds[type]->slots);
		g_free(node->kinds[type]);
	}
	g_free(node->name);
	g_free(node);
}

void panels_init(struct panels *panels)
{
	*panels = (struct panels){
		.nodes = g_ptr_array_new_with_free_func(free_node),
		.slots = g_ptr_array_new_with_free_func(free_slot),
		.processes = table_new(g_free),
		.places = table_new(g_free),
	};
}

void panels_clear(struct panels *panels)
{
	g_ptr_array_unref(panels->nodes);
	g_ptr_array_unref(panels->slots);
	g_hash_table_unref(panels->processes);
	g_hash_table_unref(panels->places);
}

void panels_next_trace(struct panels *panels, const struct origin *origin)
{
	if (panels->host && panels->host->origin->host_number != origin->host_number)
		panels->host = NULL;
	panels->origin = origin;
	panels->recent = NULL;
	g_hash_table_remove_all(panels->processes);
	g_hash_table_remove_all(panels->places);
}

static struct known_process *process_of(struct panels *panels, u32 pid)
{
	struct known_process *process = table_find(panels->processes, pid, 0);

	if (!process) {
		process = table_add(panels->processes, pid, 0, sizeof(*process));
		process->rank = NO_RANK;
	}
	return process;
}

static void name_node(const struct known_process *process)
{
	g_free(process->node->name);
	process->node->name = g_strdup(process->name);
	process->node->rank = process->rank;
}

void panels_name_process(struct panels *panels, u32 pid, const char *name, u64 rank)
{
	struct known_process *process;

	if (!pid || g_hash_table_size(panels->processes) >= PROCESSES_MAX)
		return;
	process = process_of(panels, pid);
	g_strlcpy(process->name, name ?: "", sizeof(process->name));
	process->rank = rank;
	if (process->node)
		name_node(process);
}

static struct node *add_node(struct panels *panels, const struct origin *origin, u32 pid)
{
	struct node *node = g_new(struct node, 1);

	*node = (struct node){ .origin = origin, .pid = pid, .rank = NO_RANK };
	g_ptr_array_add(panels->nodes, node);
	return node;
}

static struct node *node_of(struct panels *panels, u32 pid)
{
	struct known_process *process;

	if (!pid)
		return panels->host = panels->host ?: add_node(panels, panels->origin, 0);
	process = process_of(panels, pid);
	if (!process->node) {
		process->node = add_node(panels, panels->origin, pid);
		name_node(process);
	}
	return process->node;
}

static struct kind *kind_of(struct panels *panels, struct node *node, enum kind_type type)
{
	if (!node->kinds[type]) {
		node->kinds[type] = g_new(struct kind, 1);
		*node->kinds[type] =
			(struct kind){ type, panels->kind_count++, 0, g_ptr_array_new() };
	}
	return node->kinds[type];
}

/* It takes over @name. */
static struct slot *add_slot(struct panels *panels, struct kind *kind, char *name)
{
	struct slot *slot = g_new(struct slot, 1);

	*slot = (struct slot){ kind, name,
			       .order = kind->number << SLOT_BITS | panels->slots->len };
	g_ptr_array_add(kind->slots, slot);
	g_ptr_array_add(panels->slots, slot);
	return slot;
}

struct slot *panels_slot_in_order(const struct panels *panels, u32 order)
{
	return panels->slots->pdata[order & ((1 << SLOT_BITS) - 1)];
}

static struct slot *overflow_slot(struct panels *panels, enum kind_type type)
{
	struct kind *kind;

	panels->overflow = panels->overflow ?: add_node(panels, NULL, 0);
	kind = kind_of(panels, panels->overflow, type);
	if (!kind->slots->len) {
		add_slot(panels, kind, g_strdup("All others"));
		kind->capacity = kind_styles[type].measure == MEASURE_BUSY;
	}
	return kind->slots->pdata[0];
}

/* The exact and the estimated slot of a queue or channel are one processor. */
static bool adds_processor(struct panels *panels, const struct place *place)
{
	enum timing other = place->timing == TIMING_EXACT ? TIMING_ESTIMATED : TIMING_EXACT;

	if (place->kind != PLACE_QUEUE && place->kind != PLACE_CHANNEL)
		return true;
	return place->timing != TIMING_UNKNOWN &&
	       !table_find(panels->places, place->id, place_scope(place, other));
}

static struct slot *slot_of_place(struct panels *panels, const struct place *place,
				  enum kind_type type)
{
	struct kind *kind = kind_of(panels, node_of(panels, place->pid), type);
	char *name = place_name(place);

	/* The traces of a host all have its rings, resets and gaps. */
	for (u32 i = 0; !place->pid && i < kind->slots->len; i++) {
		struct slot *slot = kind->slots->pdata[i];

		if (!strcmp(slot->name, name)) {
			g_free(name);
			return slot;
		}
	}
	if (kind_styles[type].measure == MEASURE_BUSY)
		kind->capacity += adds_processor(panels, place);
	return add_slot(panels, kind, name);
}

struct slot *panels_slot(struct panels *panels, const struct place *place, enum kind_type type)
{
	const struct known_place *known = panels->recent;
	u64 scope = place_scope(place, place->timing);
	struct known_place *added;

	if (!known || known->key.id != place->id || known->key.scope != scope)
		known = panels->recent = table_find(panels->places, place->id, scope);
	if (known)
		return known->slot;
	if (panels->slots->len >= SLOTS_MAX || g_hash_table_size(panels->places) >= PLACES_MAX)
		return overflow_slot(panels, type);
	added = table_add(panels->places, place->id, scope, sizeof(*added));
	return added->slot = slot_of_place(panels, place, type);
}

static int compare_nodes(const void *left, const void *right)
{
	const struct node *a = *(struct node *const *)left, *b = *(struct node *const *)right;

	if (!a->origin || !b->origin)
		return COMPARE(!a->origin, !b->origin);
	if (a->origin->host_number != b->origin->host_number)
		return COMPARE(a->origin->host_number, b->origin->host_number);
	if (!a->pid || !b->pid)
		return COMPARE(!a->pid, !b->pid);
	return COMPARE(a->rank, b->rank) ?: COMPARE(a->pid, b->pid);
}

static int compare_slots(const void *a, const void *b)
{
	return strverscmp((*(struct slot *const *)a)->name, (*(struct slot *const *)b)->name);
}

static void arrange_kind(struct kind *kind, struct entry_id id)
{
	g_ptr_array_sort(kind->slots, compare_slots);
	for (id.slot = 0; id.slot < (int)kind->slots->len; id.slot++) {
		struct slot *slot = kind->slots->pdata[id.slot];

		slot->id = id;
		kind->capacity += slot->peak;
	}
}

void panels_arrange(struct panels *panels)
{
	g_ptr_array_sort(panels->nodes, compare_nodes);
	for (u32 i = 0; i < panels->nodes->len; i++) {
		struct node *node = panels->nodes->pdata[i];

		for (int type = 0, index = 0; type < KIND_TYPES; type++)
			if (node->kinds[type])
				arrange_kind(node->kinds[type], (struct entry_id){ i, index++, 0 });
	}
}
