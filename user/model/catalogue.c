// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <string.h>

#include "model/catalogue.h"
#include "model/kernels.h"

#define ENTRIES_MAX	   65536
#define ORIGINS_MAX	   16
#define URI_BYTES_MAX	   (16 * MiB)
#define ARRIVING_BYTES_MAX (64 * MiB)

struct catalogue {
	struct code_sink sink;
	GPtrArray *entries;
	GHashTable *by_image;
	GHashTable *unread; /* by URI */
	struct kernels *names;
	struct kernels *symbols;
	GArray *dispatches; /* of u64, by a kernel's number in @names */
	u64 uri_bytes;
	u64 arriving_bytes; /* promised to the entries that are arriving */
	u64 ignored;
	bool images_forgotten;
};

static void entry_free(void *data)
{
	struct code_entry *entry = data;

	for (u32 i = 0; i < entry->origins->len; i++)
		g_free(g_array_index(entry->origins, struct code_origin, i).uri);
	g_array_unref(entry->origins);
	g_array_unref(entry->kernels);
	g_clear_pointer(&entry->arriving, g_byte_array_unref);
	g_free(entry);
}

struct catalogue *catalogue_new(struct code_sink sink)
{
	struct catalogue *catalogue = g_new0(struct catalogue, 1);

	catalogue->sink = sink;
	catalogue->entries = g_ptr_array_new_with_free_func(entry_free);
	catalogue->by_image = g_hash_table_new(NULL, NULL);
	catalogue->unread = g_hash_table_new(g_str_hash, g_str_equal);
	catalogue->names = kernels_new();
	catalogue->symbols = kernels_new();
	catalogue->dispatches = g_array_new(false, true, sizeof(u64));
	return catalogue;
}

void catalogue_free(struct catalogue *catalogue)
{
	g_array_unref(catalogue->dispatches);
	kernels_free(catalogue->symbols);
	kernels_free(catalogue->names);
	g_hash_table_unref(catalogue->unread);
	g_hash_table_unref(catalogue->by_image);
	g_ptr_array_unref(catalogue->entries);
	g_free(catalogue);
}

static struct code_entry *find_entry(struct catalogue *catalogue, u32 image)
{
	return g_hash_table_lookup(catalogue->by_image, GUINT_TO_POINTER(image));
}

static struct code_entry *add_entry(struct catalogue *catalogue, enum code_storage storage)
{
	struct code_entry *entry;

	if (catalogue->entries->len == ENTRIES_MAX) {
		catalogue->ignored++;
		return NULL;
	}
	entry = g_new0(struct code_entry, 1);
	entry->storage = storage;
	entry->origins = g_array_new(false, false, sizeof(struct code_origin));
	entry->kernels = g_array_new(false, false, sizeof(struct code_kernel));
	g_ptr_array_add(catalogue->entries, entry);
	return entry;
}

static bool is_sha256(const char *text)
{
	return strspn(text, "0123456789abcdef") == SHA256_DIGITS && !text[SHA256_DIGITS];
}

static void add_image(struct catalogue *catalogue, const struct record_image *image)
{
	struct code_entry *entry;

	if (!image->image || find_entry(catalogue, image->image))
		return;
	entry = add_entry(catalogue, *image->sha256 ? CODE_CORRUPT : CODE_NO_ORIGINAL);
	if (!entry)
		return;
	/* It becomes a file's name. */
	if (is_sha256(image->sha256)) {
		g_strlcpy(entry->sha256, image->sha256, sizeof(entry->sha256));
		entry->storage = CODE_OVER_CAP;
	}
	g_strlcpy(entry->arch, image->arch, sizeof(entry->arch));
	entry->bytes = image->bytes;
	entry->kernel_count = image->kernels;
	g_hash_table_insert(catalogue->by_image, GUINT_TO_POINTER(image->image), entry);
}

static void settle(struct catalogue *catalogue, struct code_entry *entry, enum code_storage storage)
{
	entry->storage = storage;
	if (storage == CODE_STORED && catalogue->sink.deliver)
		catalogue->sink.deliver(catalogue->sink.context, entry, entry->arriving->data);
	catalogue->arriving_bytes -= entry->bytes;
	g_clear_pointer(&entry->arriving, g_byte_array_unref);
}

static bool matches_hash(const struct code_entry *entry)
{
	g_autofree char *hash =
		g_compute_checksum_for_data(G_CHECKSUM_SHA256, entry->arriving->data, entry->bytes);

	return !strcmp(hash, entry->sha256);
}

static void add_piece(struct catalogue *catalogue, const struct record_image_data *piece)
{
	struct code_entry *entry = find_entry(catalogue, piece->image);

	if (!entry || entry->storage != CODE_OVER_CAP || !piece->data.size)
		return;
	if (!entry->arriving) {
		if (entry->bytes > ARRIVING_BYTES_MAX - catalogue->arriving_bytes) {
			entry->storage = CODE_TOO_LARGE;
			return;
		}
		catalogue->arriving_bytes += entry->bytes;
		entry->arriving = g_byte_array_sized_new(entry->bytes);
	}
	if (piece->offset > entry->bytes || piece->data.size > entry->bytes - piece->offset) {
		settle(catalogue, entry, CODE_CORRUPT);
	} else if (piece->offset != entry->arriving->len) {
		settle(catalogue, entry, CODE_CUT);
	} else {
		g_byte_array_append(entry->arriving, piece->data.data, piece->data.size);
		if (entry->arriving->len == entry->bytes)
			settle(catalogue, entry, matches_hash(entry) ? CODE_STORED : CODE_CORRUPT);
	}
}

static struct code_origin *origin_of(struct catalogue *catalogue, struct code_entry *entry,
				     const char *uri)
{
	GArray *origins = entry->origins;
	struct code_origin origin = { 0 };

	for (u32 i = 0; i < origins->len; i++)
		if (!strcmp(g_array_index(origins, struct code_origin, i).uri, uri))
			return &g_array_index(origins, struct code_origin, i);
	if (origins->len == ORIGINS_MAX || catalogue->uri_bytes > URI_BYTES_MAX)
		return NULL;
	catalogue->uri_bytes += sizeof(origin) + strlen(uri);
	origin.uri = g_strdup(uri);
	g_array_append_val(origins, origin);
	return &g_array_index(origins, struct code_origin, origins->len - 1);
}

static void add_load(struct catalogue *catalogue, const struct record_code_object *load)
{
	struct code_entry *entry = find_entry(catalogue, load->image);
	struct code_origin *origin;

	if (!entry)
		entry = g_hash_table_lookup(catalogue->unread, load->uri);
	if (!entry)
		entry = add_entry(catalogue, load->image ? CODE_CUT : CODE_UNREAD);
	if (!entry)
		return;
	entry->loads++;
	origin = origin_of(catalogue, entry, load->uri);
	if (!origin)
		return;
	origin->loads++;
	if (!find_entry(catalogue, load->image))
		g_hash_table_insert(catalogue->unread, origin->uri, entry);
}

static void add_kernel(struct catalogue *catalogue, const struct record_kernel *record)
{
	struct record_kernel mangled = { .kernel = record->kernel, .symbol = record->symbol };
	struct code_entry *entry = find_entry(catalogue, record->image);
	struct code_kernel kernel = { .id = record->kernel };

	if (!entry || !kernel.id || kernels_find(catalogue->names, kernel.id))
		return;
	if (kernels_add(catalogue->symbols, &mangled) || kernels_add(catalogue->names, record)) {
		catalogue->ignored++;
		return;
	}
	g_array_append_val(entry->kernels, kernel);
	g_array_set_size(catalogue->dispatches, catalogue->dispatches->len + 1);
}

static u64 *dispatches_of(struct catalogue *catalogue, u32 id)
{
	struct kernel *kernel = kernels_find(catalogue->names, id);

	return kernel ? &g_array_index(catalogue->dispatches, u64, kernel->number - 1) : NULL;
}

static void add_dispatch(struct catalogue *catalogue, const struct record_packet *packet)
{
	u64 *dispatches = dispatches_of(catalogue, packet->kernel);

	if (dispatches)
		++*dispatches;
}

void catalogue_add(struct catalogue *catalogue, const struct record *record)
{
	switch (record->type) {
	case RECORD_IMAGE:
		add_image(catalogue, &record->image);
		break;
	case RECORD_IMAGE_DATA:
		add_piece(catalogue, &record->image_data);
		break;
	case RECORD_CODE_OBJECT:
		add_load(catalogue, &record->code_object);
		break;
	case RECORD_KERNEL:
		add_kernel(catalogue, &record->kernel);
		break;
	case RECORD_PACKET:
		add_dispatch(catalogue, &record->packet);
		break;
	case RECORD_FORGOTTEN:
		catalogue->images_forgotten = record->forgotten.images;
		break;
	}
}

static int most_dispatched_first(const void *left, const void *right)
{
	const struct code_kernel *a = left, *b = right;

	return (a->dispatches < b->dispatches) - (a->dispatches > b->dispatches);
}

static void rank_kernels(struct catalogue *catalogue, struct code_entry *entry)
{
	for (u32 i = 0; i < entry->kernels->len; i++) {
		struct code_kernel *kernel = &g_array_index(entry->kernels, struct code_kernel, i);
		const u64 *dispatches = dispatches_of(catalogue, kernel->id);

		kernel->dispatches = dispatches ? *dispatches : 0;
	}
	g_array_sort(entry->kernels, most_dispatched_first);
	entry->kernel_count = MAX(entry->kernel_count, entry->kernels->len);
}

void catalogue_finish(struct catalogue *catalogue, bool trace_intact)
{
	for (u32 i = 0; i < catalogue->entries->len; i++) {
		struct code_entry *entry = catalogue->entries->pdata[i];

		rank_kernels(catalogue, entry);
		if (entry->arriving)
			settle(catalogue, entry, CODE_CUT);
		if (entry->storage != CODE_OVER_CAP && entry->storage != CODE_CUT)
			continue;
		/* No record says why bytes are absent, so the cap is what remains. */
		if (!trace_intact)
			entry->storage = CODE_CUT;
		else if (catalogue->images_forgotten)
			entry->storage = CODE_FORGOTTEN;
	}
}

const GPtrArray *catalogue_entries(const struct catalogue *catalogue)
{
	return catalogue->entries;
}

u64 catalogue_ignored(const struct catalogue *catalogue)
{
	return catalogue->ignored;
}

static const char *text_in(struct kernels *kernels, u32 id)
{
	struct kernel *kernel = kernels_find(kernels, id);

	return kernel ? kernels_name(kernels, kernel) : NULL;
}

const char *catalogue_kernel_name(struct catalogue *catalogue, u32 id)
{
	return text_in(catalogue->names, id);
}

const char *catalogue_kernel_symbol(struct catalogue *catalogue, u32 id)
{
	return text_in(catalogue->symbols, id);
}
