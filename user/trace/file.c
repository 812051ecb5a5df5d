// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <glib.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "trace/file.h"
#include "trace/record.h"
#include "util/io.h"
#include "util/version.h"

#define COMPRESSION_LEVEL 1
/* Left free for the traced job's own files: this much, or a sixteenth of a small file system. */
#define DISK_RESERVE (16 * MiB)

_Static_assert(ZSTD_COMPRESSBOUND(FRAME_RAW_MAX) <= FRAME_STORED_MAX, "a frame may not fit");

struct trace_file *trace_file_new(int fd)
{
	struct trace_file *file = g_malloc(sizeof(*file));
	struct stat status;

	memset(file, 0, offsetof(struct trace_file, stored));
	file->fd = fd;
	file->regular = !fstat(fd, &status) && S_ISREG(status.st_mode);
	file->trace_id = g_random_int();
	return file;
}

static int memory_file(void)
{
	return memfd_create("gputrace-history", MFD_CLOEXEC);
}

struct trace_file *trace_file_in_memory(void)
{
	int fd = memory_file();
	struct trace_file *file = fd < 0 ? NULL : trace_file_new(fd);

	if (file)
		file->in_memory = true;
	return file;
}

int trace_file_close(struct trace_file *file)
{
	/* Network file systems may report a failed write only now. */
	int err = close(file->fd) ? -errno : 0;

	ZSTD_freeCCtx(file->zstd);
	g_free(file);
	return err;
}

static bool disk_has_room(const struct trace_file *file, size_t size)
{
	struct statvfs disk;

	/* Some file systems report no size at all. */
	if (!file->regular || fstatvfs(file->fd, &disk) || !disk.f_blocks)
		return true;
	return (u64)disk.f_bavail * disk.f_frsize >=
	       size + MIN(DISK_RESERVE, (u64)disk.f_blocks * disk.f_frsize / 16);
}

int trace_file_spill(struct trace_file *file, int err)
{
	off_t copied = 0;
	int memory;

	if (!err || !file->may_spill || file->in_memory)
		return err;
	memory = memory_file();
	while (memory >= 0 && (u64)copied < file->size &&
	       sendfile(memory, file->fd, &copied, file->size - copied) > 0)
		continue;
	if (memory < 0 || (u64)copied < file->size) {
		if (memory >= 0)
			close(memory);
		return err;
	}
	close(file->fd);
	file->fd = memory;
	file->in_memory = true;
	return 0;
}

static int append(struct trace_file *file, const void *data, size_t size)
{
	int err = disk_has_room(file, size) ? write_all(file->fd, data, size) : -ENOSPC;

	if (err && !trace_file_spill(file, err))
		err = write_all(file->fd, data, size);
	if (!err)
		file->size += size;
	return err;
}

int trace_file_begin(struct trace_file *file)
{
	char line[TRACE_LINE_MAX];

	snprintf(line, sizeof(line), TRACE_SIGNATURE "%d.%d written by gputrace %.128s\n",
		 TRACE_MAJOR, TRACE_MINOR, build_identity);
	return append(file, line, strlen(line));
}

static void number_frame(struct trace_file *file, struct frame_header *header, u8 *bytes)
{
	header->trace_id = file->trace_id;
	header->sequence = file->sequence++;
	frame_header_pack(header, bytes);
}

static int append_frame(struct trace_file *file, struct frame_header header, const u8 *raw)
{
	u8 *payload = file->stored + FRAME_HEADER_SIZE;
	size_t size = 0;

	file->zstd = file->zstd ?: ZSTD_createCCtx();
	if (!file->zstd)
		return -ENOMEM;
	if (header.raw_size)
		size = ZSTD_compressCCtx(file->zstd, payload, FRAME_STORED_MAX, raw,
					 header.raw_size, COMPRESSION_LEVEL);
	if (ZSTD_isError(size))
		return -ENOMEM;
	header.stored_size = size;
	header.payload_crc = frame_checksum(payload, size);
	number_frame(file, &header, file->stored);
	return append(file, file->stored, FRAME_HEADER_SIZE + size);
}

int trace_file_append(struct trace_file *file, const struct frame_header *header, const u8 *raw,
		      bool notice)
{
	struct frame_header empty = {
		.kind = FRAME_NOTICE,
		.first_time = header->first_time,
		.last_time = header->last_time,
		.watermark = MIN(header->watermark, header->first_time),
	};
	int err = notice ? append_frame(file, empty, NULL) : 0;

	return err ?: append_frame(file, *header, raw);
}

/* Fills @file's buffer from @from, and returns with how much. */
static ssize_t fetch(struct trace_file *file, const struct trace_file *from, u64 start, u64 end)
{
	ssize_t size = TEMP_FAILURE_RETRY(
		pread(from->fd, file->stored, MIN(end - start, sizeof(file->stored)), start));

	return size < 0 ? -errno : size ?: -EIO;
}

int trace_file_copy_events(struct trace_file *file, const struct trace_file *from, u64 start,
			   u64 end)
{
	while (start < end) {
		ssize_t held = fetch(file, from, start, end);
		size_t used = 0, kept = 0;
		struct frame_header header;
		int err;

		if (held < 0)
			return held;
		while (used + FRAME_HEADER_SIZE <= (size_t)held &&
		       frame_header_unpack(file->stored + used, &header)) {
			size_t size = FRAME_HEADER_SIZE + header.stored_size;

			if (used + size > (size_t)held)
				break;
			if (header.kind != FRAME_STATE) {
				memmove(file->stored + kept, file->stored + used, size);
				number_frame(file, &header, file->stored + kept);
				kept += size;
			}
			used += size;
		}
		/* The buffer holds any whole frame, so someone else has changed the file. */
		err = used ? append(file, file->stored, kept) : -EIO;
		if (err)
			return err;
		start += used;
	}
	return 0;
}

int trace_file_copy(struct trace_file *file, const struct trace_file *from)
{
	int err = 0;

	file->trace_id = from->trace_id;
	file->sequence = from->sequence;
	while (!err && file->size < from->size) {
		ssize_t size = fetch(file, from, file->size, from->size);

		err = size < 0 ? size : append(file, file->stored, size);
	}
	return err;
}

int trace_file_sync(struct trace_file *file)
{
	return file->regular && fdatasync(file->fd) && errno != EINVAL ? -errno : 0;
}
