// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <stdlib.h>
#include <string.h>

#include "capture/code.h"
#include "capture/image.h"
#include "capture/placement.h"
#include "util/clock.h"
#include "util/range_map.h"

#define LOADER_NODES_MAX 65536
#define UNLOADED_MAX	 256
#define RELIST_NS	 (10 * NSEC_PER_MSEC)
/* For each node of a long list, which takes a hundredth of that to read */
#define RELIST_NODE_NS (100 * NSEC_PER_USEC)
/* A kernel in a hash table */
#define ENTRY_BYTES 48
/* Each thread keeps a copy of the last code that it offered, though it may never offer more. */
#define OFFERED_MAX (32 * MiB)

/* It stays after it is unloaded, until its addresses are reused or many more have gone: packets may
 * yet name it. */
struct code_object {
	struct range range;
	u32 id;
	bool unloaded;
	bool put_off;	/* there was no time to read it */
	u64 executable; /* 0 if we did not see it loaded */
	char *uri;
	struct image *image;
	struct process *process;
	GList unloaded_link;
};

struct code {
	u64 offered;
	GTree *objects;
	GHashTable *kernels; /* by kernel object */
	u64 listed;	     /* when the loader's list was last read */
	u32 listed_nodes;
	u32 found; /* loaded objects whose executable is not known */
	GQueue unloaded;
};

static void object_free(void *entry)
{
	struct code_object *object = entry;

	if (object->image)
		image_put(object->process->decoder->images, object->image);
	if (object->unloaded)
		g_queue_unlink(&object->process->code->unloaded, &object->unloaded_link);
	g_free(object->uri);
	budget_free(object);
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

		/* Past the object, the address may be another's. */
		if (address >= object->range.start && address <= object->range.last &&
		    g_hash_table_remove(process->code->kernels, as_key(address))) {
			set_plain(process, address, false);
			budget_shrink(object, ENTRY_BYTES);
		}
	}
	if (object->unloaded)
		return;
	object->unloaded = true;
	process->code->found -= !object->executable;
	g_queue_push_tail_link(&process->code->unloaded, &object->unloaded_link);
	record.code_unload = (struct record_code_unload){ object->id, stack };
	emit(process->decoder, &record);
}

static void forget(struct process *process, struct code_object *object, u64 time)
{
	unload(process, object, time, 0);
	g_tree_remove(process->code->objects, object);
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

/* NULL if there is no room for it. It displaces what was at its addresses either way. */
static struct code_object *place(struct process *process, const struct code_event *loaded,
				 struct image *image, u64 time)
{
	struct range range = range_of(loaded->load_delta, image ? image->load_bytes : 1);
	struct code *code = process->code;
	struct code_object *object;

	while ((object = range_map_find(code->objects, range)))
		forget(process, object, time);
	while (code->unloaded.length > UNLOADED_MAX)
		forget(process, code->unloaded.head->data, time);
	object = budget_alloc(process, EXPENSE_CODE, sizeof(*object));
	if (!object || !budget_grow(process, object, strlen(loaded->uri))) {
		budget_free(object);
		return NULL;
	}
	*object = (struct code_object){
		.range = range,
		.id = ++process->decoder->last_code_object,
		.executable = loaded->executable,
		.uri = g_strdup(loaded->uri),
		.image = image ? image_get(process->decoder->images, image) : NULL,
		.process = process,
		.unloaded_link.data = object,
	};
	code->found += !object->executable;
	range_map_add(code->objects, &object->range);
	return object;
}

static void record_load(struct process *process, struct thread *thread,
			const struct code_object *object, u64 time, bool before_attach)
{
	const struct call *freeze = thread ? g_queue_peek_head(&thread->calls) : NULL;
	struct record record = { .type = RECORD_CODE_OBJECT, .time = time };
	const struct image *image = object->image;

	record.code_object = (struct record_code_object){
		.code_object = object->id,
		.process = process->id,
		.image = image ? image->id : 0,
		.gpu = placement_find(process, object->range.start).gpu,
		.before_attach = before_attach,
		.load_address = object->range.start,
		.uri = object->uri,
		.bytes = image ? image->load_bytes : 0,
		.stack = freeze ? freeze->stack : 0,
		.replaces = image && image->replaces ? image->replaces->sha256 : NULL,
	};
	emit(process->decoder, &record);
}

/* Returns false if the process has had its share. */
static bool load(struct process *process, struct thread *thread, const struct code_event *loaded,
		 u64 time, bool before_attach)
{
	bool allowed = budget_allows(process, EXPENSE_CODE);
	u64 refusals = budgets_refusals(process->decoder->budgets);
	struct code_object *object;
	struct image *image = NULL;
	u64 began = now_ns();

	/* The list will be read again. */
	if (!allowed && !thread)
		return false;
	images_trim(process->decoder->images, false);
	if (allowed)
		image = find_image(process, thread, loaded->uri, loaded->load_delta);
	object = place(process, loaded, image, time);
	if (object) {
		object->put_off = !allowed;
		record_load(process, thread, object, time, before_attach);
	}
	if (!allowed)
		return false;
	/* One that was refused for its size is no garbage. */
	budget_spend(process, EXPENSE_CODE, began,
		     image || budgets_refusals(process->decoder->budgets) != refusals);
	if (!image && budget_allows_gap(process)) {
		g_autofree char *detail = g_strdup_printf(
			"cannot read %s, so its kernels will have no names", loaded->uri);

		decoder_report_gap(process->decoder, process, "code object", detail);
	}
	return object;
}

void code_seen(struct process *process, struct thread *thread, const struct code_event *loaded,
	       u64 time)
{
	struct code_object *known = object_at(process, loaded->load_delta);
	struct code_event sound = *loaded;

	sound.uri[URI_BYTES - 1] = '\0';
	if (!known || known->unloaded || known->range.start != sound.load_delta ||
	    strcmp(known->uri, sound.uri) != 0)
		load(process, thread, &sound, time, false);
}

/* NULL if the process cannot be asked. */
static GArray *read_loader_nodes(struct process *process)
{
	struct hsa_loader_debug debug;
	struct hsa_loader_node node;
	u64 began = now_ns(), at, landmark = 0;
	GArray *nodes;

	if (!budget_allows(process, EXPENSE_CODE) ||
	    process_read(process, process->loader_debug, &debug, sizeof(debug)))
		return NULL;
	nodes = g_array_new(false, false, sizeof(node));
	for (at = debug.first; at && at != landmark && nodes->len < LOADER_NODES_MAX &&
			       !process_read(process, at, &node, sizeof(node));
	     at = node.next) {
		g_array_append_val(nodes, node);
		/* Brent's way to find a cycle */
		if (!(nodes->len & (nodes->len - 1)))
			landmark = at;
	}
	if (at && nodes->len == LOADER_NODES_MAX)
		budget_refuse(process, EXPENSE_CODE, "code objects");
	budget_spend(process, EXPENSE_CODE, began, !at);
	return nodes;
}

void code_read_loader_list(struct process *process, bool before_attach)
{
	g_autoptr(GArray) nodes = read_loader_nodes(process);

	process->code->listed = process->decoder->drained;
	process->code->listed_nodes = nodes ? nodes->len : 0;
	for (u32 i = 0; nodes && i < nodes->len; i++) {
		struct hsa_loader_node *node = &g_array_index(nodes, struct hsa_loader_node, i);
		struct code_object *known = object_at(process, node->load_delta);
		g_autofree char *uri = NULL;
		struct code_event listed;

		if (known && !known->unloaded && !known->put_off)
			continue;
		uri = process_read_text(process, node->uri, URI_BYTES);
		listed = (struct code_event){ .load_delta = node->load_delta };
		g_strlcpy(listed.uri, uri ?: "", URI_BYTES);
		if (!load(process, NULL, &listed, 0, before_attach))
			break;
	}
}

static struct kernel *look_up_kernel(struct process *process, u64 kernel_object)
{
	struct code_object *object = object_at(process, kernel_object);
	struct decoder *decoder = process->decoder;

	/* Without return probes, or after a loss, this is how a load is noticed. */
	if ((!object || object->unloaded) &&
	    decoder->drained - process->code->listed >=
		    MAX(RELIST_NS, process->code->listed_nodes * RELIST_NODE_NS)) {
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
	if (kernel && budget_grow(process, object_at(process, kernel_object), ENTRY_BYTES)) {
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

static void drop_offer(void *tid, void *entry, void *unused)
{
	struct thread *thread = entry;

	if (thread->image)
		budget_shrink(thread, g_bytes_get_size(thread->image));
	g_clear_pointer(&thread->image, g_bytes_unref);
}

void code_offered(struct call *call)
{
	struct code *code = call->process->code;
	struct thread *thread = call->thread;

	code->offered -= thread->image ? g_bytes_get_size(thread->image) : 0;
	drop_offer(NULL, thread, NULL);
	if (code->offered > OFFERED_MAX) {
		g_hash_table_foreach(call->process->threads, drop_offer, NULL);
		code->offered = 0;
	}
	thread->image_address = call->argument[0];
	thread->image = call_bytes(call, call->argument[0], call->argument[1]);
	if (thread->image && !budget_grow(call->process, thread, call->argument[1]))
		g_clear_pointer(&thread->image, g_bytes_unref);
	code->offered += thread->image ? g_bytes_get_size(thread->image) : 0;
	/* The next unknown kernel is worth a look at the list, however recent the last. */
	code->listed = 0;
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
	g_autoptr(GArray) nodes =
		call->process->code->found ? read_loader_nodes(call->process) : NULL;
	g_autoptr(GHashTable) loaded = nodes ? g_hash_table_new(NULL, NULL) : NULL;
	struct destruction destruction = { call, loaded };
	u64 began = now_ns();

	if (!budget_allows(call->process, EXPENSE_CODE))
		return;
	for (u32 i = 0; nodes && i < nodes->len; i++)
		g_hash_table_add(
			loaded, as_key(g_array_index(nodes, struct hsa_loader_node, i).load_delta));
	g_tree_foreach(call->process->code->objects, unload_if_destroyed, &destruction);
	budget_spend(call->process, EXPENSE_CODE, began, true);
}
