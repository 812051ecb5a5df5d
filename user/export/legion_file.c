// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>
#include <zstd.h>

#include "export/legion_file.h"
#include "util/io.h"

#define COMPRESSION_LEVEL (-1)
#define BATCH_BYTES	  (256 * KiB)

struct legion_file {
	struct outdir *output;
	ZSTD_CCtx *compressor;
	int fd;
	u8 raw[BATCH_BYTES + LEGION_FILE_ROOM];
	u8 packed[BATCH_BYTES];
};

struct legion_file *legion_file_new(struct outdir *output)
{
	struct legion_file *file = g_new(struct legion_file, 1);

	file->output = output;
	file->compressor = ZSTD_createCCtx();
	if (file->compressor)
		ZSTD_CCtx_setParameter(file->compressor, ZSTD_c_compressionLevel,
				       COMPRESSION_LEVEL);
	else
		output->error = output->error ?: -ENOMEM;
	return file;
}

void legion_file_free(struct legion_file *file)
{
	ZSTD_freeCCtx(file->compressor);
	g_free(file);
}

u8 *legion_file_begin(struct legion_file *file, const char *name)
{
	struct outdir *output = file->output;
	g_autofree char *path = output->error ? NULL : outdir_path(output, name);

	file->fd = path ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, output->mode) : -1;
	if (file->fd < 0)
		output->error = output->error ?: -errno;
	return file->raw;
}

u8 *legion_file_begin_tile(struct legion_file *file, const char *directory, struct entry_id entry,
			   struct period tile, const char *member)
{
	g_autofree char *name = g_strdup_printf("%s/%d_%d_%d/%llu_%llu", directory, entry.node,
						entry.kind, entry.slot, tile.start, tile.stop);
	u8 *at = put_map(legion_file_begin(file, name), 3);

	at = put_array(put_word(at, "entry_id"), 3);
	at = put_signed(put_signed(put_signed(at, entry.node), entry.kind), entry.slot);
	at = put_period(put_word(at, "tile_id"), tile.start, tile.stop);
	return put_word(put_map(put_word(at, "data"), 1), member);
}

static void compress(struct legion_file *file, const u8 *end, ZSTD_EndDirective directive)
{
	ZSTD_inBuffer raw = { file->raw, end - file->raw, 0 };
	int *err = &file->output->error;
	bool more = true;

	while (more && !*err) {
		ZSTD_outBuffer packed = { file->packed, sizeof(file->packed), 0 };
		size_t left = ZSTD_compressStream2(file->compressor, &packed, &raw, directive);

		*err = ZSTD_isError(left) ? -ENOMEM : write_all(file->fd, packed.dst, packed.pos);
		more = directive == ZSTD_e_end ? left : raw.pos < raw.size;
	}
}

u8 *legion_file_make_room(struct legion_file *file, u8 *at)
{
	if (at <= file->raw + BATCH_BYTES)
		return at;
	compress(file, at, ZSTD_e_continue);
	return file->raw;
}

u8 *legion_file_append(struct legion_file *file, u8 *at, const void *data, size_t size)
{
	for (size_t done = 0; done < size; done += LEGION_FILE_ROOM)
		at = mempcpy(legion_file_make_room(file, at), (const u8 *)data + done,
			     MIN(size - done, LEGION_FILE_ROOM));
	return legion_file_make_room(file, at);
}

void legion_file_end(struct legion_file *file, u8 *at)
{
	compress(file, at, ZSTD_e_end);
	if (file->fd >= 0 && close(file->fd))
		file->output->error = file->output->error ?: -errno;
}
