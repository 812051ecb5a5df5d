// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "capture/blit.h"
#include "capture/image.h"
#include "util/compare.h"

#define SEGMENTS_MAX 64
#define PIECE_BYTES  TRACE_BLOB_MAX
#define KEYS_MAX     16
#define KEY_BYTES    160
/* Images without a user. A trace that forgets nothing wants their other names at its end. */
#define IDLE_MAX	 256
#define IDLE_BYTES_MAX	 (32 * MiB)
#define UNLIMITED_FACTOR 64
/* With its index, a table takes up to this many times its size. */
#define TABLE_FACTOR 3

struct images {
	struct decoder *decoder;
	GQueue all;
	GQueue idle; /* oldest first */
	u64 idle_bytes;
	GHashTable *by_key; /* a hash of the contents, or the identity of part of a file */
	GPtrArray *stored;  /* by size */
	u64 stored_bytes;
	u32 last_image, last_kernel;
};

static void image_free(void *entry)
{
	struct image *image = entry;

	for (u32 i = 0; i < image->kernels->len; i++)
		g_free(g_array_index(image->kernels, struct kernel, i).blit);
	g_array_unref(image->kernels);
	g_bytes_unref(image->table);
	g_ptr_array_unref(image->keys);
	if (image->contents >= 0)
		close(image->contents);
	budget_free(image);
}

struct images *images_new(struct decoder *decoder)
{
	struct images *images = g_new0(struct images, 1);

	images->decoder = decoder;
	images->by_key = g_hash_table_new(g_str_hash, g_str_equal);
	images->stored = g_ptr_array_new();
	return images;
}

void images_free(struct images *images)
{
	g_ptr_array_unref(images->stored);
	g_hash_table_unref(images->by_key);
	while (images->all.length)
		image_free(g_queue_pop_head_link(&images->all)->data);
	g_free(images);
}

static u64 table_bytes(const struct image *image)
{
	return g_bytes_get_size(image->table) + image->kernels->len * sizeof(struct kernel);
}

struct image *image_get(struct images *images, struct image *image)
{
	if (!image->users++) {
		g_queue_unlink(&images->idle, &image->idle_link);
		images->idle_bytes -= table_bytes(image);
	}
	return image;
}

void image_put(struct images *images, struct image *image)
{
	if (--image->users)
		return;
	g_queue_push_tail_link(&images->idle, &image->idle_link);
	images->idle_bytes += table_bytes(image);
}

void images_trim(struct images *images, bool all)
{
	u32 factor = all					      ? 0 :
		     trace_writer_is_limited(images->decoder->writer) ? 1 :
									UNLIMITED_FACTOR;
	/* They still count against the process that loaded them. */
	u64 bytes_max = MIN(factor * IDLE_BYTES_MAX, budgets_memory(images->decoder->budgets) / 8);

	while (images->idle.length > factor * IDLE_MAX || images->idle_bytes > bytes_max) {
		struct image *image = image_get(images, images->idle.head->data);

		for (u32 i = 0; i < image->keys->len; i++)
			g_hash_table_remove(images->by_key, image->keys->pdata[i]);
		g_queue_unlink(&images->all, &image->link);
		image_free(image);
	}
}

/* The same contents can come from a new temporary file each time. */
static void add_key(struct images *images, struct image *image, const char *key)
{
	char *copy = g_strdup(key);

	if (image->keys->len == KEYS_MAX) {
		g_hash_table_remove(images->by_key, image->keys->pdata[1]);
		g_ptr_array_remove_index(image->keys, 1);
	}
	g_ptr_array_add(image->keys, copy);
	g_hash_table_insert(images->by_key, copy, image);
}

static int compare_descriptors(const void *left, const void *right)
{
	const struct kernel *a = left, *b = right;

	return COMPARE(a->descriptor, b->descriptor);
}

static u32 argument_extent(const struct blob *arguments)
{
	struct kernel_argument argument;
	u64 extent = 0;

	for (u32 at = 0; arguments->size - at >= sizeof(argument); at += sizeof(argument)) {
		memcpy(&argument, (const char *)arguments->data + at, sizeof(argument));
		extent = MAX(extent, (u64)argument.offset + argument.size);
	}
	return MIN(extent, SNAPSHOT_ARGUMENT_BYTES);
}

static GArray *index_kernels(GBytes *table)
{
	GArray *kernels = g_array_new(false, false, sizeof(struct kernel));
	struct record_kernel entry;

	for (u64 at = 0, next = 0;
	     kernels->len < KERNELS_MAX && kernel_table_next(table, &next, &entry); at = next) {
		struct kernel kernel = { .descriptor = entry.descriptor,
					 .position = at,
					 .argument_bytes = argument_extent(&entry.arguments),
					 .blit = blit_recognise(&entry) };

		g_array_append_val(kernels, kernel);
	}
	g_array_sort(kernels, compare_descriptors);
	return kernels;
}

/* Each takes a descriptor, and at least a page. */
static u64 stored_size(const struct image *image)
{
	return MAX(image->bytes, PAGE_BYTES);
}

static void offer_for_storage(struct images *images, struct image *image, int contents)
{
	u32 place = images->stored->len;

	while (place && ((struct image *)images->stored->pdata[place - 1])->bytes > image->bytes)
		place--;
	g_ptr_array_insert(images->stored, place, image_get(images, image));
	image->contents = fcntl(contents, F_DUPFD_CLOEXEC, 0);
	images->stored_bytes += stored_size(image);
	while (images->stored_bytes > STORED_IMAGE_BYTES) {
		struct image *largest =
			g_ptr_array_remove_index(images->stored, images->stored->len - 1);

		images->stored_bytes -= stored_size(largest);
		close(largest->contents);
		largest->contents = -1;
		image_put(images, largest);
	}
}

/* In pieces, so that a large one never counts against our memory. */
static char *hash_file(int fd, u64 *bytes)
{
	g_autoptr(GChecksum) hash = g_checksum_new(G_CHECKSUM_SHA256);
	g_autofree u8 *piece = g_malloc(PIECE_BYTES);
	ssize_t length;

	for (*bytes = 0; (length = pread(fd, piece, PIECE_BYTES, *bytes)) > 0; *bytes += length)
		g_checksum_update(hash, piece, length);
	return g_strdup(g_checksum_get_string(hash));
}

/* Takes over @table. */
static struct image *image_new(struct process *process, GBytes *table)
{
	struct image *image = budget_alloc(process, EXPENSE_CODE, sizeof(*image));
	struct images *images = process->decoder->images;

	if (!image) {
		g_bytes_unref(table);
		return NULL;
	}
	*image = (struct image){ .users = 1,
				 .link.data = image,
				 .idle_link.data = image,
				 .keys = g_ptr_array_new_with_free_func(g_free),
				 .table = table,
				 .kernels = index_kernels(table),
				 .contents = -1 };
	if (!budget_grow(process, image, table_bytes(image) + KEYS_MAX * KEY_BYTES)) {
		image_free(image);
		return NULL;
	}
	image->id = ++images->last_image;
	g_queue_push_tail_link(&images->all, &image->link);
	image_put(images, image);
	return image;
}

static struct image *parse_image(struct process *process, int contents, u64 bytes,
				 const char *sha256)
{
	u64 room = budget_room(process, EXPENSE_CODE) / TABLE_FACTOR;
	struct record record = { .type = RECORD_IMAGE };
	struct code_summary summary;
	struct image *image;
	GBytes *table;
	int err = code_object_parse(process->decoder->worker, &process->user, contents, room,
				    &summary, &table);

	if (err == -EFBIG)
		budget_refuse(process, EXPENSE_CODE, "the recorder's memory");
	image = err ? NULL : image_new(process, table);
	if (!image)
		return NULL;
	image->load_bytes = summary.load_bytes;
	image->bytes = bytes;
	g_strlcpy(image->sha256, sha256 ?: "", sizeof(image->sha256));
	g_strlcpy(image->arch, summary.arch, sizeof(image->arch));
	if (pread(contents, image->head, sizeof(image->head), 0) > 0 && sha256 &&
	    !process->decoder->resident)
		offer_for_storage(process->decoder->images, image, contents);
	record.image = (struct record_image){ image->id, image->kernels->len, bytes, summary.arch,
					      sha256 };
	emit(process->decoder, &record);
	return image;
}

/* Closes @contents, which may be an error. Unless @original, it lacks what is never loaded. */
static struct image *add_image(struct process *process, int contents, bool original)
{
	struct images *images = process->decoder->images;
	g_autofree char *hash = NULL;
	struct image *image;
	u64 bytes;

	if (contents < 0)
		return NULL;
	hash = hash_file(contents, &bytes);
	image = g_hash_table_lookup(images->by_key, hash);
	if (!image) {
		image = parse_image(process, contents, bytes, original ? hash : NULL);
		if (image)
			add_key(images, image, hash);
	}
	close(contents);
	return image;
}

/* A copy lasts only while it is parsed. Where there is no room, the segments may yet give names. */
static bool can_copy(const struct process *process, u64 bytes)
{
	return bytes <= MIN(CODE_OBJECT_BYTES_MAX, budget_room(process, EXPENSE_CODE));
}

struct image *image_from_file(struct process *process, const struct code_file *file)
{
	struct decoder *decoder = process->decoder;
	struct code_file part = *file;
	struct file_identity identity;
	g_autofree char *key = NULL;
	struct image *image;

	if (code_file_identify(decoder->worker, &process->user, file, &identity))
		return NULL;
	/* A user can swap the file between the two jobs, and must mislead nobody else. */
	key = g_strdup_printf("%x %llx %llx %llx %llx %llx %llx", process->user.uid,
			      identity.device, identity.inode, identity.size, identity.changed_ns,
			      file->offset, file->bytes);
	image = g_hash_table_lookup(decoder->images->by_key, key);
	part.bytes = file->bytes ?: identity.size - file->offset;
	if (image || !can_copy(process, part.bytes))
		return image;
	image = add_image(process, code_file_fetch(decoder->worker, &process->user, &part), true);
	if (image)
		add_key(decoder->images, image, key);
	return image;
}

static int new_contents(void)
{
	return memfd_create("gputrace-code", MFD_CLOEXEC | MFD_ALLOW_SEALING);
}

/* The job that parses it must not be able to change it. Passes on @err, having closed the file. */
static int seal(int contents, int err)
{
	if (!err && fcntl(contents, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK))
		err = -errno;
	if (!err)
		return contents;
	close(contents);
	return err;
}

static int write_at(int contents, const void *data, size_t size, u64 offset)
{
	return pwrite(contents, data, size, offset) == (ssize_t)size ? 0 : -EIO;
}

static int copy_memory(struct process *process, u64 address, u64 bytes, int contents, u64 offset)
{
	g_autofree void *piece = g_malloc(PIECE_BYTES);
	int err = bytes > CODE_OBJECT_BYTES_MAX || offset > CODE_OBJECT_BYTES_MAX - bytes ? -EFBIG :
											    0;

	for (u64 done = 0; !err && done < bytes; done += PIECE_BYTES) {
		u64 length = MIN(bytes - done, PIECE_BYTES);

		err = process_read(process, address + done, piece, length) ?:
			      write_at(contents, piece, length, offset + done);
	}
	return err;
}

struct image *image_from_bytes(struct process *process, GBytes *bytes)
{
	int contents = new_contents();
	int err = write_at(contents, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), 0);

	return add_image(process, seal(contents, err), true);
}

struct image *image_from_memory(struct process *process, u64 address, u64 bytes)
{
	Elf64_Ehdr header;
	int contents, err;

	if (!can_copy(process, bytes) || process_read(process, address, &header, sizeof(header)) ||
	    !is_code_object(&header))
		return NULL;
	contents = new_contents();
	err = copy_memory(process, address, bytes, contents, 0);
	return add_image(process, seal(contents, err), true);
}

struct image *image_from_segments(struct process *process, u64 load_address)
{
	Elf64_Phdr segments[SEGMENTS_MAX];
	Elf64_Ehdr header;
	u64 total = 0;
	int contents;
	int err = 0;

	if (process_read(process, load_address, &header, sizeof(header)) ||
	    !is_code_object(&header) || header.e_phnum > SEGMENTS_MAX ||
	    process_read(process, load_address + header.e_phoff, segments,
			 header.e_phnum * sizeof(*segments)))
		return NULL;
	contents = new_contents();
	for (int i = 0; !err && i < header.e_phnum; i++) {
		/* Names and metadata are not among the instructions, and VRAM is slow to read. */
		if (segments[i].p_type != PT_LOAD || segments[i].p_flags & PF_X)
			continue;
		total += segments[i].p_filesz;
		err = !can_copy(process, total) ?
			      -EFBIG :
			      copy_memory(process, load_address + segments[i].p_vaddr,
					  segments[i].p_filesz, contents, segments[i].p_offset);
	}
	return add_image(process, seal(contents, err), false);
}

bool image_is_loaded_at(const struct image *image, struct process *process, u64 load_address)
{
	u8 head[sizeof(image->head)];

	return process_read(process, load_address, head, sizeof(head)) ||
	       memcmp(head, ELFMAG, SELFMAG) != 0 || !memcmp(head, image->head, sizeof(head));
}

u64 image_write_kernel(struct images *images, struct image *image, struct kernel *kernel)
{
	struct record record = { .type = RECORD_KERNEL };
	u64 end = kernel->position;

	if (!kernel_table_next(image->table, &end, &record.kernel))
		return 0;
	record.kernel.kernel = kernel->id = kernel->id ?: ++images->last_kernel;
	record.kernel.image = image->id;
	if (MAX(record.kernel.arguments.size, record.kernel.argument_names.size) >
	    TRACE_BLOB_MAX / 2)
		record.kernel.arguments.size = record.kernel.argument_names.size = 0;
	emit(images->decoder, &record);
	return end - kernel->position;
}

struct kernel *image_use_kernel(struct images *images, struct image *image, u64 descriptor)
{
	struct kernel wanted = { .descriptor = descriptor }, *kernel = NULL;

	if (image->kernels->len)
		kernel = bsearch(&wanted, image->kernels->data, image->kernels->len, sizeof(wanted),
				 compare_descriptors);
	if (kernel && !kernel->id)
		image_write_kernel(images, image, kernel);
	return kernel;
}

static void pace(struct images *images, u64 *unsynced, u64 bytes)
{
	*unsynced += bytes;
	if (*unsynced < 4 * MiB)
		return;
	trace_writer_sync(images->decoder->writer);
	*unsynced = 0;
}

void images_write_rest(struct images *images)
{
	struct record record = { .type = RECORD_IMAGE_DATA };
	g_autofree void *piece = g_malloc(PIECE_BYTES);
	u64 unsynced = 4 * MiB;
	ssize_t length;

	pace(images, &unsynced, 0);
	for (GList *link = images->all.head; link; link = link->next) {
		struct image *image = link->data;

		for (u32 k = 0; k < image->kernels->len; k++) {
			struct kernel *kernel = &g_array_index(image->kernels, struct kernel, k);

			if (!kernel->id)
				pace(images, &unsynced, image_write_kernel(images, image, kernel));
		}
		for (u64 at = 0; image->contents >= 0 &&
				 (length = pread(image->contents, piece, PIECE_BYTES, at)) > 0;
		     at += length) {
			record.image_data =
				(struct record_image_data){ image->id, at, { piece, length } };
			emit(images->decoder, &record);
			pace(images, &unsynced, length);
		}
	}
}
