// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/scene.h"

/* Far above what a recorder writes */
#define WORK_MAX 65536

struct builder {
	struct scene *scene;
	const struct ledger *ledger;
	struct scene_memory *memory;
	u64 start_ns; /* of the process */
};

static const void *keep(struct scene *scene, const void *data, size_t size)
{
	void *copy = g_memdup2(data, size);

	g_ptr_array_add(scene->copies, copy);
	return copy;
}

static const char *keep_text(struct scene *scene, const char *text)
{
	return keep(scene, text ?: "", strlen(text ?: "") + 1);
}

static void keep_blob(struct scene *scene, struct blob *blob)
{
	blob->data = keep(scene, blob->data, blob->size);
}

static const struct record_kernel *kernel_of(struct builder *builder, u32 id)
{
	struct scene *scene = builder->scene;
	struct record_kernel *kernel = g_hash_table_lookup(scene->kernels, GUINT_TO_POINTER(id));
	struct record record;

	if (kernel || !id || !ledger_find(builder->ledger, RECORD_KERNEL, id, &record))
		return kernel;
	kernel = g_memdup2(&record.kernel, sizeof(*kernel));
	kernel->symbol = keep_text(scene, kernel->symbol);
	kernel->name = *kernel->name ? keep_text(scene, kernel->name) : kernel->symbol;
	keep_blob(scene, &kernel->arguments);
	keep_blob(scene, &kernel->argument_names);
	g_hash_table_insert(scene->kernels, GUINT_TO_POINTER(id), kernel);
	return kernel;
}

static void *last_of(GPtrArray *array)
{
	return array->len ? array->pdata[array->len - 1] : NULL;
}

/* A copy kernel's two records make one. NULL if it is not of this snapshot's current ring. */
static struct held_work *work_at(struct scene *scene, u32 snapshot, u32 ring_number, u64 index)
{
	struct scene_ring *ring = last_of(scene->rings);
	struct held_work *work = last_of(scene->work);

	if (snapshot != scene->snapshot.snapshot || !ring || ring->record.ring != ring_number ||
	    scene->work->len >= WORK_MAX)
		return NULL;
	if (work && work->ring == ring && work->index == index)
		return work;
	work = g_new0(struct held_work, 1);
	work->ring = ring;
	work->index = index;
	g_ptr_array_add(scene->work, work);
	return work;
}

static void add_packet(struct builder *builder, const struct record_held_packet *packet)
{
	struct held_work *work =
		work_at(builder->scene, packet->snapshot, packet->ring, packet->index);

	if (!work)
		return;
	work->packet = *packet;
	work->flags |= packet->flags;
	work->kernel = kernel_of(builder, packet->kernel);
	keep_blob(builder->scene, &work->packet.arguments);
}

static void add_copy(struct scene *scene, const struct record_held_copy *copy)
{
	struct held_work *work = work_at(scene, copy->snapshot, copy->ring, copy->index);

	if (!work)
		return;
	work->copy = *copy;
	work->flags |= copy->flags;
}

static void add_ring(struct scene *scene, const struct record_ring *record)
{
	struct scene_ring ring = { .record = *record };

	if (record->snapshot == scene->snapshot.snapshot && scene->rings->len < WORK_MAX)
		g_ptr_array_add(scene->rings, g_memdup2(&ring, sizeof(ring)));
}

void scene_add_loss(struct scene *scene, const struct record_lost *lost)
{
	if (g_str_equal(lost->source, "state") || g_str_equal(lost->source, "frames"))
		scene->lost_state += lost->count;
	else if (g_str_equal(lost->source, "stacks"))
		scene->lost_stacks += lost->count;
}

static void visit(void *context, const struct record *record)
{
	struct builder *builder = context;

	switch (record->type) {
	case RECORD_RING:
		return add_ring(builder->scene, &record->ring);
	case RECORD_HELD_PACKET:
		return add_packet(builder, &record->held_packet);
	case RECORD_HELD_COPY:
		return add_copy(builder->scene, &record->held_copy);
	case RECORD_LOST:
		if (record->time >= builder->start_ns)
			scene_add_loss(builder->scene, &record->lost);
		return;
	default:
		if (builder->memory)
			scene_memory_add(builder->memory, record);
	}
}

static void extent_free(void *entry)
{
	g_clear_pointer(&((struct extent *)entry)->gpus, g_array_unref);
	g_free(entry);
}

struct scene *scene_new(const struct ledger *ledger, const struct record *snapshot)
{
	struct scene *scene = g_new0(struct scene, 1);
	struct builder builder = { .scene = scene, .ledger = ledger };
	struct record process;

	if (ledger_find(ledger, RECORD_PROCESS, snapshot->snapshot.process, &process))
		builder.start_ns = process.process.start_ns;
	scene->snapshot = snapshot->snapshot;
	scene->time = snapshot->time;
	scene->history_cut = ledger_history_is_cut(ledger, scene->snapshot.process);
	scene->rings = g_ptr_array_new_with_free_func(g_free);
	scene->work = g_ptr_array_new_with_free_func(g_free);
	scene->extents = g_ptr_array_new_with_free_func(extent_free);
	scene->kernels = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	scene->copies = g_ptr_array_new_with_free_func(g_free);
	scene->snapshot.mapping.name = keep_text(scene, scene->snapshot.mapping.name);

	if (scene->snapshot.reason == SNAPSHOT_VM_FAULT)
		builder.memory = scene_memory_new(scene);
	ledger_for_each(ledger, visit, &builder);
	if (builder.memory)
		scene_memory_finish(builder.memory);
	scene_judge_states(scene);
	return scene;
}

void scene_free(struct scene *scene)
{
	g_ptr_array_unref(scene->rings);
	g_ptr_array_unref(scene->work);
	g_ptr_array_unref(scene->extents);
	g_hash_table_unref(scene->kernels);
	g_ptr_array_unref(scene->copies);
	g_free(scene);
}
