// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "capture/blit.h"
#include "capture/image.h"

#define SEGMENTS_MAX 64
#define PIECE_BYTES  TRACE_BLOB_MAX

struct images {
	struct decoder *decoder;
	GPtrArray *all;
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
	if (image->contents >= 0)
		close(image->contents);
	g_free(image);
}

struct images *images_new(struct decoder *decoder)
{
	struct images *images = g_new0(struct images, 1);

	images->decoder = decoder;
	images->all = g_ptr_array_new_with_free_func(image_free);
	images->by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	images->stored = g_ptr_array_new();
	return images;
}

void images_free(struct images *images)
{
	g_ptr_array_unref(images->stored);
	g_hash_table_unref(images->by_key);
	g_ptr_array_unref(images->all);
	g_free(images);
}

static int is_unused(void *key, void *image, void *unused)
{
	return !((struct image *)image)->users;
}

void images_drop_unused(struct images *images)
{
	if (!g_hash_table_foreach_remove(images->by_key, is_unused, NULL))
		return;
	for (u32 i = images->all->len; i--;)
		if (is_unused(NULL, images->all->pdata[i], NULL))
			g_ptr_array_remove_index_fast(images->all, i);
}

static int compare_descriptors(const void *left, const void *right)
{
	const struct kernel *a = left, *b = right;

	return (a->descriptor > b->descriptor) - (a->descriptor < b->descriptor);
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

static void offer_for_storage(struct images *images, struct image *image, int contents)
{
	u32 place = images->stored->len;

	while (place && ((struct image *)images->stored->pdata[place - 1])->bytes > image->bytes)
		place--;
	g_ptr_array_insert(images->stored, place, image);
	image->contents = fcntl(contents, F_DUPFD_CLOEXEC, 0);
	images->stored_bytes += image->bytes;
	while (images->stored_bytes > STORED_IMAGE_BYTES) {
		struct image *largest =
			g_ptr_array_remove_index(images->stored, images->stored->len - 1);

		images->stored_bytes -= largest->bytes;
		close(largest->contents);
		largest->contents = -1;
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

static struct image *parse_image(struct process *process, int contents, u64 bytes,
				 const char *sha256)
{
	struct images *images = process->decoder->images;
	struct record record = { .type = RECORD_IMAGE };
	struct code_summary summary;
	struct image *image;
	GBytes *table;

	if (code_object_parse(process->decoder->worker, &process->user, contents, &summary, &table))
		return NULL;
	image = g_new0(struct image, 1);
	g_ptr_array_add(images->all, image);
	image->id = ++images->last_image;
	image->load_bytes = summary.load_bytes;
	image->table = table;
	image->kernels = index_kernels(table);
	image->bytes = bytes;
	image->contents = -1;
	g_strlcpy(image->sha256, sha256 ?: "", sizeof(image->sha256));
	g_strlcpy(image->arch, summary.arch, sizeof(image->arch));
	if (pread(contents, image->head, sizeof(image->head), 0) > 0 && sha256 &&
	    !process->decoder->resident)
		offer_for_storage(images, image, contents);
	record.image = (struct record_image){ image->id, image->kernels->len, bytes, summary.arch,
					      sha256 };
	emit(process->decoder, &record);
	return image;
}

/* Closes @contents, which may be an error. Unless @original, it lacks what is never loaded. */
static struct image *add_image(struct process *process, int contents, bool original)
{
	GHashTable *by_key = process->decoder->images->by_key;
	g_autofree char *hash = NULL;
	struct image *image;
	u64 bytes;

	if (contents < 0)
		return NULL;
	hash = hash_file(contents, &bytes);
	image = g_hash_table_lookup(by_key, hash);
	if (!image) {
		image = parse_image(process, contents, bytes, original ? hash : NULL);
		if (image)
			g_hash_table_insert(by_key, g_strdup(hash), image);
	}
	close(contents);
	return image;
}

struct image *image_from_file(struct process *process, const struct code_file *file)
{
	struct decoder *decoder = process->decoder;
	struct file_identity identity;
	g_autofree char *key = NULL;
	struct image *image;

	if (code_file_identify(decoder->worker, &process->user, file, &identity))
		return NULL;
	key = g_strdup_printf("%llx %llx %llx %llx %llx %llx", identity.device, identity.inode,
			      identity.size, identity.changed_ns, file->offset, file->bytes);
	image = g_hash_table_lookup(decoder->images->by_key, key);
	if (image)
		return image;
	image = add_image(process, code_file_fetch(decoder->worker, &process->user, file), true);
	if (image)
		g_hash_table_insert(decoder->images->by_key, g_strdup(key), image);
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
	int err = bytes > CODE_OBJECT_BYTES_MAX || offset > CODE_OBJECT_BYTES_MAX ? -EFBIG : 0;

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
	int contents = new_contents();
	int err = copy_memory(process, address, bytes, contents, 0);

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
	    header.e_phnum > SEGMENTS_MAX ||
	    process_read(process, load_address + header.e_phoff, segments,
			 header.e_phnum * sizeof(*segments)))
		return NULL;
	contents = new_contents();
	for (int i = 0; !err && i < header.e_phnum; i++) {
		/* Names and metadata are not among the instructions, and VRAM is slow to read. */
		if (segments[i].p_type != PT_LOAD || segments[i].p_flags & PF_X)
			continue;
		total += segments[i].p_filesz;
		err = total > CODE_OBJECT_BYTES_MAX ?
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
	for (u32 i = 0; i < images->all->len; i++) {
		struct image *image = images->all->pdata[i];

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
