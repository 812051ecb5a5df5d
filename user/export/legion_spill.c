// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <unistd.h>

#include "export/legion_spill.h"
#include "util/compare.h"
#include "util/io.h"
#include "util/table.h"

#define BATCH_BYTES  (16 * MiB)
#define CHUNK_BYTES  (128 * KiB)
#define LOADED_BYTES (4 * MiB)
/* What the table spends on an entry */
#define LOADED_OVERHEAD 64

/* A sorted batch in the file, and how far it has been read */
struct run {
	struct extent whole, unread;
	u8 *buffer, *at, *end;
};

struct loaded {
	struct table_key key;
	u8 data[];
};

struct spill {
	int *error;
	int fd;
	u64 size;

	u8 *batch;
	size_t batch_used;
	GPtrArray *items; /* in the batch */
	bool is_sorted;

	GArray *runs;
	size_t buffer_size;
	GPtrArray *heap; /* the runs that have items left, with the least first */

	GHashTable *loaded;
	size_t loaded_bytes;
};

static void fail(struct spill *spill, int err)
{
	*spill->error = *spill->error ?: err;
}

struct spill *spill_new(struct outdir *output)
{
	g_autofree char *path = outdir_path(output, "spill");
	struct spill *spill = g_new(struct spill, 1);

	*spill = (struct spill){
		.error = &output->error,
		.batch = g_malloc(BATCH_BYTES),
		.items = g_ptr_array_new(),
		.is_sorted = true,
		.runs = g_array_new(false, false, sizeof(struct run)),
		.heap = g_ptr_array_new(),
		.loaded = table_new(g_free),
	};
	/* Shared file systems lack O_TMPFILE. */
	spill->fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (spill->fd < 0 || unlink(path))
		fail(spill, -errno);
	return spill;
}

void spill_free(struct spill *spill)
{
	for (u32 i = 0; i < spill->runs->len; i++)
		g_free(g_array_index(spill->runs, struct run, i).buffer);
	if (spill->fd >= 0)
		close(spill->fd);
	g_free(spill->batch);
	g_ptr_array_unref(spill->items);
	g_array_unref(spill->runs);
	g_ptr_array_unref(spill->heap);
	g_hash_table_unref(spill->loaded);
	g_free(spill);
}

struct extent spill_store(struct spill *spill, const void *data, size_t size)
{
	if (!*spill->error)
		fail(spill, write_all(spill->fd, data, size));
	spill->size += size;
	return (struct extent){ spill->size - size, size };
}

static void read_back(struct spill *spill, u8 *buffer, struct extent extent)
{
	for (u64 done = 0; done < extent.size && !*spill->error;) {
		ssize_t size = TEMP_FAILURE_RETRY(
			pread(spill->fd, buffer + done, extent.size - done, extent.offset + done));

		if (size <= 0)
			fail(spill, size ? -errno : -EIO);
		done += size;
	}
}

const void *spill_load(struct spill *spill, struct extent extent)
{
	struct loaded *loaded = table_find(spill->loaded, extent.offset, 0);

	if (loaded)
		return loaded->data;
	if (spill->loaded_bytes > LOADED_BYTES) {
		g_hash_table_remove_all(spill->loaded);
		spill->loaded_bytes = 0;
	}
	spill->loaded_bytes += extent.size + LOADED_OVERHEAD;
	loaded = table_add(spill->loaded, extent.offset, 0, sizeof(*loaded) + extent.size);
	read_back(spill, loaded->data, extent);
	return loaded->data;
}

static size_t padded_size(const struct item *item)
{
	return (item->size + _Alignof(struct item) - 1) & -_Alignof(struct item);
}

static int compare_items(const struct item *a, const struct item *b)
{
	if (a->order != b->order)
		return a->order < b->order ? -1 : 1;
	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	return COMPARE(b->stop, a->stop);
}

static int compare_pointed(const void *a, const void *b)
{
	return compare_items(*(struct item *const *)a, *(struct item *const *)b);
}

static void store_sorted(struct spill *spill)
{
	g_autofree u8 *chunk = g_malloc(CHUNK_BYTES + ITEM_SIZE_MAX);
	u8 *at = chunk;

	g_ptr_array_sort(spill->items, compare_pointed);
	for (u32 i = 0; i < spill->items->len; i++) {
		at = mempcpy(at, spill->items->pdata[i], padded_size(spill->items->pdata[i]));
		if (at >= chunk + CHUNK_BYTES || i == spill->items->len - 1) {
			spill_store(spill, chunk, at - chunk);
			at = chunk;
		}
	}
}

static void store_batch(struct spill *spill)
{
	struct run run = { .whole = { spill->size, spill->batch_used } };

	if (spill->is_sorted)
		spill_store(spill, spill->batch, spill->batch_used);
	else
		store_sorted(spill);
	g_array_append_val(spill->runs, run);
	g_ptr_array_set_size(spill->items, 0);
	spill->batch_used = 0;
	spill->is_sorted = true;
}

struct item *spill_reserve(struct spill *spill)
{
	if (spill->batch_used + ITEM_SIZE_MAX > BATCH_BYTES)
		store_batch(spill);
	return (struct item *)(spill->batch + spill->batch_used);
}

void spill_add(struct spill *spill)
{
	struct item *item = (struct item *)(spill->batch + spill->batch_used);
	GPtrArray *items = spill->items;

	if (items->len && compare_items(items->pdata[items->len - 1], item) > 0)
		spill->is_sorted = false;
	memset((u8 *)item + item->size, 0, padded_size(item) - item->size);
	g_ptr_array_add(items, item);
	spill->batch_used += padded_size(item);
}

/* Returns whether @run has another item, which is then whole in its buffer. */
static bool refill(struct spill *spill, struct run *run)
{
	size_t left = run->end - run->at;
	size_t size = MIN(run->unread.size, spill->buffer_size - left);

	if (left < ITEM_SIZE_MAX && size) {
		run->at = memmove(run->buffer, run->at, left);
		read_back(spill, run->at + left, (struct extent){ run->unread.offset, size });
		run->end = run->at + left + size;
		run->unread.offset += size;
		run->unread.size -= size;
	}
	return run->at < run->end && !*spill->error;
}

/* Equal items keep the order in which they came. */
static bool precedes(const struct run *a, const struct run *b)
{
	int order = compare_items((struct item *)a->at, (struct item *)b->at);

	return order ? order < 0 : a < b;
}

static void sift_down(GPtrArray *heap, u32 parent)
{
	for (u32 child; (child = 2 * parent + 1) < heap->len; parent = child) {
		struct run *run = heap->pdata[parent];

		if (child + 1 < heap->len && precedes(heap->pdata[child + 1], heap->pdata[child]))
			child++;
		if (precedes(run, heap->pdata[child]))
			return;
		heap->pdata[parent] = heap->pdata[child];
		heap->pdata[child] = run;
	}
}

void spill_rewind(struct spill *spill)
{
	if (spill->batch) {
		store_batch(spill);
		g_clear_pointer(&spill->batch, g_free);
	}
	spill->buffer_size = CLAMP(BATCH_BYTES / spill->runs->len, 2 * ITEM_SIZE_MAX, CHUNK_BYTES);
	g_ptr_array_set_size(spill->heap, 0);
	for (u32 i = 0; i < spill->runs->len; i++) {
		struct run *run = &g_array_index(spill->runs, struct run, i);

		run->at = run->end = run->buffer = run->buffer ?: g_malloc(spill->buffer_size);
		run->unread = run->whole;
		if (refill(spill, run))
			g_ptr_array_add(spill->heap, run);
	}
	for (u32 i = spill->heap->len / 2; i--;)
		sift_down(spill->heap, i);
}

const struct item *spill_item(const struct spill *spill)
{
	if (!spill->heap->len || *spill->error)
		return NULL;
	return (struct item *)((struct run *)spill->heap->pdata[0])->at;
}

void spill_advance(struct spill *spill)
{
	struct run *run = spill->heap->pdata[0];

	run->at += padded_size((struct item *)run->at);
	if (!refill(spill, run))
		g_ptr_array_remove_index_fast(spill->heap, 0);
	sift_down(spill->heap, 0);
}
