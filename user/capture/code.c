// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <stdlib.h>
#include <string.h>

#include "capture/code.h"
#include "capture/image.h"
#include "capture/placement.h"
#include "util/range_map.h"

#define LOADER_NODES_MAX 65536
#define LOADS_PER_SWEEP	 256
#define RELIST_NS	 (10 * NSEC_PER_MSEC)

/* It stays after it is unloaded, until its addresses are reused: packets may yet name it. */
struct code_object {
	struct range range;
	u32 id;
	bool unloaded;
	u64 executable; /* 0 if we did not see it loaded */
	char *uri;
	struct image *image;
};

struct code {
	GTree *objects;
	GHashTable *kernels; /* by kernel object */
	u64 listed;	     /* when the loader's list was last read */
};

static void object_free(void *entry)
{
	struct code_object *object = entry;

	if (object->image)
		object->image->users--;
	g_free(object->uri);
	g_free(object);
}

struct code *code_new(void)
{
	struct code *code = g_new0(struct code, 1);

	code->objects = range_map_new(object_free);
	code->kernels = g_hash_table_new(NULL, NULL);
	return code;
}

void code_free(struct code *code)
{
	g_tree_destroy(code->objects);
	g_hash_table_unref(code->kernels);
	g_free(code);
}

static void set_plain(struct process *process, u64 kernel_object, bool plain)
{
	struct source *source = process->decoder->source;

	source->set_plain(source, process->identity.event.time, kernel_object, plain);
}

static void unload(struct process *process, struct code_object *object, u64 time, u32 stack)
{
	struct record record = { .type = RECORD_CODE_UNLOAD, .time = time };
	GArray *kernels = object->image ? object->image->kernels : NULL;

	for (u32 i = 0; kernels && i < kernels->len; i++) {
		u64 address =
			object->range.start + g_array_index(kernels, struct kernel, i).descriptor;

		if (g_hash_table_remove(process->code->kernels, as_key(address)))
			set_plain(process, address, false);
	}
	if (object->unloaded)
		return;
	object->unloaded = true;
	record.code_unload = (struct record_code_unload){ object->id, stack };
	emit(process->decoder, &record);
}

static u64 uri_number(const char *uri, const char *name)
{
	const char *fragment = strrchr(uri, '#');
	const char *value = fragment ? strstr(fragment, name) : NULL;

	return value ? strtoull(value + strlen(name), NULL, 0) : 0;
}

static struct image *image_at_path(struct process *process, const char *uri, u64 offset, u64 bytes)
{
	const char *escaped = uri + strlen("file://");
	g_autofree char *path = g_uri_unescape_segment(escaped, strrchr(escaped, '#'), NULL);
	struct code_file file = { process->root, path, offset, bytes };

	return path ? image_from_file(process, &file) : NULL;
}

/* @thread is the one that has just loaded it, or NULL. */
static struct image *find_image(struct process *process, struct thread *thread, const char *uri,
				u64 load_address)
{
	u64 offset = uri_number(uri, "offset="), bytes = uri_number(uri, "size=");
	struct image *image = NULL;

	if (g_str_has_prefix(uri, "file://")) {
		image = image_at_path(process, uri, offset, bytes);
		if (image && thread)
			return image;
	} else if (thread && thread->image && thread->image_address == offset &&
		   g_bytes_get_size(thread->image) == bytes) {
		return image_from_bytes(process, thread->image);
	} else if (g_str_has_prefix(uri, "memory://")) {
		image = image_from_memory(process, offset, bytes);
	}
	/* Since the load, the file may have been replaced or the buffer reused. */
	if (image && image_is_loaded_at(image, process, load_address))
		return image;
	return image_from_segments(process, load_address);
}

static struct code_object *object_at(struct process *process, u64 address)
{
	return range_map_find(process->code->objects, range_of(address, 1));
}

static struct code_object *load(struct process *process, struct thread *thread, u64 load_address,
				const char *uri, u64 time, bool before_attach)
{
	struct record record = { .type = RECORD_CODE_OBJECT, .time = time };
	struct code_object *object = g_new0(struct code_object, 1), *old;
	const struct call *freeze = thread ? g_queue_peek_head(&thread->calls) : NULL;
	struct image *image = find_image(process, thread, uri, load_address);

	object->range = range_of(load_address, image ? image->load_bytes : 1);
	object->id = ++process->decoder->last_code_object;
	object->uri = g_strdup(uri);
	object->image = image;
	if (image)
		image->users++;
	while ((old = range_map_find(process->code->objects, object->range))) {
		unload(process, old, time, 0);
		g_tree_remove(process->code->objects, old);
	}
	range_map_add(process->code->objects, &object->range);
	if (process->decoder->resident && !(object->id % LOADS_PER_SWEEP))
		images_drop_unused(process->decoder->images);

	record.code_object = (struct record_code_object){
		.code_object = object->id,
		.process = process->id,
		.image = image ? image->id : 0,
		.gpu = placement_find(process, load_address).gpu,
		.before_attach = before_attach,
		.load_address = load_address,
		.uri = uri,
		.bytes = image ? image->load_bytes : 0,
		.stack = freeze ? freeze->stack : 0,
		.replaces = image && image->replaces ? image->replaces->sha256 : NULL,
	};
	emit(process->decoder, &record);
	if (!image) {
		g_autofree char *detail =
			g_strdup_printf("cannot read %s, so its kernels will have no names", uri);

		decoder_report_gap(process->decoder, process, "code object", detail);
	}
	return object;
}

void code_seen(struct process *process, struct thread *thread, const struct code_event *loaded,
	       u64 time)
{
	struct code_object *known = object_at(process, loaded->load_delta);
	g_autofree char *uri = g_strndup(loaded->uri, strnlen(loaded->uri, URI_BYTES));

	if (known && !known->unloaded && known->range.start == loaded->load_delta &&
	    !strcmp(known->uri, uri))
		return;
	load(process, thread, loaded->load_delta, uri, time, false)->executable =
		loaded->executable;
}

static GArray *read_loader_nodes(struct process *process)
{
	GArray *nodes = g_array_new(false, false, sizeof(struct hsa_loader_node));
	struct hsa_loader_debug debug;
	struct hsa_loader_node node;

	if (process_read(process, process->loader_debug, &debug, sizeof(debug))) {
		g_array_unref(nodes);
		return NULL;
	}
	for (u64 at = debug.first;
	     at && nodes->len < LOADER_NODES_MAX && !process_read(process, at, &node, sizeof(node));
	     at = node.next)
		g_array_append_val(nodes, node);
	return nodes;
}

void code_read_loader_list(struct process *process, bool before_attach)
{
	g_autoptr(GArray) nodes = read_loader_nodes(process);

	process->code->listed = process->decoder->drained;
	for (u32 i = 0; nodes && i < nodes->len; i++) {
		struct hsa_loader_node *node = &g_array_index(nodes, struct hsa_loader_node, i);
		struct code_object *known = object_at(process, node->load_delta);
		g_autofree char *uri = NULL;

		if (known && !known->unloaded)
			continue;
		uri = process_read_text(process, node->uri, URI_BYTES);
		load(process, NULL, node->load_delta, uri ?: "", 0, before_attach);
	}
}

static struct kernel *look_up_kernel(struct process *process, u64 kernel_object)
{
	struct code_object *object = object_at(process, kernel_object);
	struct decoder *decoder = process->decoder;

	/* Without return probes, or after a loss, this is how a load is noticed. */
	if ((!object || object->unloaded) &&
	    decoder->drained - process->code->listed >= RELIST_NS) {
		code_read_loader_list(process, false);
		object = object_at(process, kernel_object);
	}
	if (!object || !object->image)
		return NULL;
	return image_use_kernel(decoder->images, object->image,
				kernel_object - object->range.start);
}

struct kernel *code_find_kernel(struct process *process, u64 kernel_object)
{
	struct kernel *kernel = g_hash_table_lookup(process->code->kernels, as_key(kernel_object));

	if (kernel || !kernel_object)
		return kernel;
	kernel = look_up_kernel(process, kernel_object);
	if (kernel) {
		g_hash_table_insert(process->code->kernels, as_key(kernel_object), kernel);
		set_plain(process, kernel_object, !kernel->blit);
	}
	return kernel;
}

void code_restate_kernel(struct process *process, u64 kernel_object, u32 snapshot)
{
	struct kernel *kernel = code_find_kernel(process, kernel_object);
	struct code_object *object = object_at(process, kernel_object);

	if (!kernel || !object || kernel->restated_for == snapshot)
		return;
	kernel->restated_for = snapshot;
	image_write_kernel(process->decoder->images, object->image, kernel);
}

void code_offered(struct call *call)
{
	struct thread *thread = call->thread;

	g_clear_pointer(&thread->image, g_bytes_unref);
	thread->image_address = call->argument[0];
	thread->image = call_bytes(call, call->argument[0], call->argument[1]);
	/* The next unknown kernel is worth a look at the list, however recent the last. */
	call->process->code->listed = 0;
}

struct destruction {
	struct call *call;
	GHashTable *still_loaded; /* NULL if the process cannot be asked */
};

static int unload_if_destroyed(void *range, void *entry, void *context)
{
	struct destruction *destruction = context;
	struct code_object *object = entry;
	bool destroyed = object->executable == destruction->call->argument[0];

	if (!object->executable)
		destroyed = destruction->still_loaded &&
			    !g_hash_table_contains(destruction->still_loaded,
						   as_key(object->range.start));
	if (destroyed && !object->unloaded)
		unload(destruction->call->process, object, destruction->call->returned,
		       destruction->call->stack);
	return false;
}

void code_destroyed(struct call *call)
{
	g_autoptr(GArray) nodes = read_loader_nodes(call->process);
	g_autoptr(GHashTable) loaded = nodes ? g_hash_table_new(NULL, NULL) : NULL;
	struct destruction destruction = { call, loaded };

	for (u32 i = 0; nodes && i < nodes->len; i++)
		g_hash_table_add(
			loaded, as_key(g_array_index(nodes, struct hsa_loader_node, i).load_delta));
	g_tree_foreach(call->process->code->objects, unload_if_destroyed, &destruction);
}
