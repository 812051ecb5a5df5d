// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <glib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "trace/codec.h"
#include "trace/reader.h"

#define INPUT_SIZE (2 * (FRAME_HEADER_SIZE + FRAME_STORED_MAX))

/* When skimming a file: how far to read ahead, and the least that is worth a seek */
#define SKIM_READ_SIZE (8 * KiB)
/* The first minor version with FRAME_NOTICE */
#define NOTICE_MINOR 1

struct trace_reader {
	struct input source;
	int error;
	bool at_eof;
	struct trace_condition condition;

	/* input[start..end) is unread, and input[start] is at @offset in the file. */
	size_t start, end;
	u64 offset;

	bool has_notices;
	bool skimming;
	bool seeking;
	bool after_notice;
	struct trace_window window; /* that is not skimmed */
	u64 skimmed;		    /* frames, if there is a window */

	bool identified;
	u32 trace_id;
	u64 next_sequence;

	/* The current frame, and its records still to return */
	u64 frame_offset;
	const u8 *next, *limit;
	struct codec codec;
	ZSTD_DCtx *zstd;

	u8 input[INPUT_SIZE];
	u8 raw[FRAME_RAW_MAX];
};

/* Tries to have @size unread bytes, and returns how many there are. */
static size_t fill(struct trace_reader *reader, size_t size)
{
	if (reader->start + size > INPUT_SIZE) {
		memmove(reader->input, reader->input + reader->start, reader->end - reader->start);
		reader->end -= reader->start;
		reader->start = 0;
	}
	while (reader->end - reader->start < size && !reader->at_eof) {
		size_t room = INPUT_SIZE - reader->end;
		ssize_t got;

		/* At the start, it is too early to tell. */
		if (reader->seeking || !reader->offset)
			room = MIN(room, reader->start + size - reader->end + SKIM_READ_SIZE);
		got = input_read(&reader->source, reader->input + reader->end, room);
		if (got < 0)
			reader->error = got;
		if (got > 0)
			reader->end += got;
		else
			reader->at_eof = true;
	}
	return reader->end - reader->start;
}

static const u8 *unread(const struct trace_reader *reader)
{
	return reader->input + reader->start;
}

static void consume(struct trace_reader *reader, size_t size)
{
	reader->start += size;
	reader->offset += size;
}

static void note_damage(struct trace_reader *reader, u64 offset, u64 size)
{
	if (!reader->condition.skipped_bytes)
		reader->condition.first_skipped = offset;
	reader->condition.skipped_bytes += size;
}

static void skip(struct trace_reader *reader, size_t size)
{
	note_damage(reader, reader->offset, size);
	consume(reader, size);
}

static bool parse_version(const char *line, struct trace_version *version)
{
	g_auto(GStrv) parts = g_regex_split_simple(
		"^" TRACE_SIGNATURE "([0-9]{1,9})\\.([0-9]{1,9})(?: written by)? ?(.*)$", line,
		G_REGEX_RAW, 0);

	if (g_strv_length(parts) < 4)
		return false;
	version->major = g_ascii_strtoull(parts[1], NULL, 10);
	version->minor = g_ascii_strtoull(parts[2], NULL, 10);
	g_strlcpy(version->writer, parts[3], sizeof(version->writer));
	return true;
}

/* The intact header among the first @size bytes of a file, after a line's length at most. */
static const u8 *first_frame(const u8 *text, size_t size)
{
	const u8 *sync = memmem(text, size, FRAME_SYNC, FRAME_SYNC_SIZE);
	struct frame_header header;

	if (!sync || sync + FRAME_HEADER_SIZE > text + size || !frame_header_unpack(sync, &header))
		return NULL;
	return sync;
}

bool trace_has_signature(const struct input *input)
{
	size_t length = strlen(TRACE_SIGNATURE);

	return (input->head_size > length && !memcmp(input->head, TRACE_SIGNATURE, length) &&
		g_ascii_isdigit(input->head[length])) ||
	       first_frame(input->head, input->head_size);
}

static int read_first_line(struct trace_reader *reader, struct trace_version *version)
{
	size_t size = fill(reader, TRACE_LINE_MAX + FRAME_HEADER_SIZE);
	const u8 *text = unread(reader);
	const u8 *newline = memchr(text, '\n', MIN(size, TRACE_LINE_MAX));
	const u8 *sync = memmem(text, size, FRAME_SYNC, FRAME_SYNC_SIZE);
	g_autofree char *line = NULL;

	if (reader->error)
		return reader->error;
	if (!size)
		return -ENODATA;
	if (newline && (!sync || newline < sync))
		line = g_strndup((const char *)text, newline - text);
	if (line && parse_version(line, version)) {
		consume(reader, newline + 1 - text);
		reader->has_notices = version->minor >= NOTICE_MINOR;
		return version->major == TRACE_MAJOR ? 0 : -EPROTONOSUPPORT;
	}

	/* Only the line is damaged if a frame of our major version follows. */
	if (!first_frame(text, size))
		return -EBADMSG;
	*version = (struct trace_version){ .major = TRACE_MAJOR };
	skip(reader, sync - text);
	return 0;
}

int trace_reader_open_input(struct input *input, struct trace_version *version,
			    struct trace_reader **result)
{
	struct trace_reader *reader = g_new0(struct trace_reader, 1);
	int err;

	reader->source = *input;
	reader->source.head_used = 0;
	reader->zstd = ZSTD_createDCtx();
	err = reader->zstd ? read_first_line(reader, version) : -ENOMEM;
	if (err)
		trace_reader_close(reader);
	else
		*result = reader;
	return err;
}

int trace_reader_open(int fd, struct trace_version *version, struct trace_reader **result)
{
	return trace_reader_open_input(&(struct input){ .fd = fd }, version, result);
}

void trace_reader_skim(struct trace_reader *reader)
{
	struct stat file;

	reader->skimming = reader->has_notices;
	reader->seeking =
		reader->skimming && !fstat(reader->source.fd, &file) && S_ISREG(file.st_mode);
}

void trace_reader_keep_to(struct trace_reader *reader, struct trace_window window)
{
	trace_reader_skim(reader);
	reader->window = window;
}

static void pass_header(struct trace_reader *reader, const struct frame_header *header)
{
	struct trace_condition *condition = &reader->condition;

	condition->missing_frames += header->sequence - reader->next_sequence;
	condition->end_time = MAX(condition->end_time, header->last_time);
	condition->watermark = header->watermark;
	condition->complete = header->kind == FRAME_END;
	reader->next_sequence = header->sequence + 1ULL;
	reader->after_notice = header->kind == FRAME_NOTICE;
}

static bool follows(const struct frame_header *header, const u8 *bytes, struct frame_header *next)
{
	return frame_header_unpack(bytes, next) && next->trace_id == header->trace_id &&
	       next->sequence == header->sequence + 1ULL;
}

/* Moves to the frame after @header's, unless that is not where it should be. */
static bool reach_next(struct trace_reader *reader, const struct frame_header *header,
		       struct frame_header *next)
{
	size_t size = FRAME_HEADER_SIZE + header->stored_size, held = reader->end - reader->start;
	int fd = reader->source.fd;
	u8 bytes[FRAME_HEADER_SIZE];
	off_t at;

	if (!reader->seeking || size < held + SKIM_READ_SIZE) {
		if (fill(reader, size + sizeof(bytes)) < size + sizeof(bytes) ||
		    !follows(header, unread(reader) + size, next))
			return false;
		consume(reader, size);
		return true;
	}
	at = lseek(fd, 0, SEEK_CUR) + (off_t)(size - held);
	if (pread(fd, bytes, sizeof(bytes), at) != sizeof(bytes) || !follows(header, bytes, next) ||
	    lseek(fd, at + sizeof(bytes), SEEK_SET) < 0)
		return false;
	memcpy(reader->input, bytes, sizeof(bytes));
	reader->start = 0;
	reader->end = sizeof(bytes);
	reader->offset += size;
	return true;
}

/* Leaves @header at the first frame that must be read. After a gap, a notice may be what is
 * missing. */
static void skim(struct trace_reader *reader, struct frame_header *header)
{
	struct frame_header next;

	while (header->kind == FRAME_EVENTS && !reader->after_notice &&
	       (reader->offset < reader->window.start || reader->offset >= reader->window.end) &&
	       header->sequence == reader->next_sequence && reach_next(reader, header, &next)) {
		reader->skimmed += !!reader->window.end;
		pass_header(reader, header);
		*header = next;
	}
}

/* Whether the unread input starts with an intact frame that belongs here. */
static bool at_frame(struct trace_reader *reader, struct frame_header *header)
{
	size_t size;

	if (reader->condition.complete || fill(reader, FRAME_HEADER_SIZE) < FRAME_HEADER_SIZE ||
	    !frame_header_unpack(unread(reader), header))
		return false;
	if (!reader->identified)
		reader->trace_id = header->trace_id;
	reader->identified = true;
	if (header->trace_id != reader->trace_id || header->sequence < reader->next_sequence)
		return false;
	if (reader->skimming)
		skim(reader, header);

	size = FRAME_HEADER_SIZE + header->stored_size;
	if (fill(reader, size) >= size &&
	    frame_checksum(unread(reader) + FRAME_HEADER_SIZE, header->stored_size) ==
		    header->payload_crc)
		return true;
	/* Its number is spent, though the search goes on inside it: bytes may have been cut out. */
	reader->condition.missing_frames += header->sequence + 1ULL - reader->next_sequence;
	reader->next_sequence = header->sequence + 1ULL;
	return false;
}

static bool find_frame(struct trace_reader *reader, struct frame_header *header)
{
	while (!at_frame(reader, header)) {
		size_t size = fill(reader, FRAME_HEADER_SIZE);
		const u8 *candidate;

		if (!size)
			return false;
		candidate = memchr(unread(reader) + 1, (u8)FRAME_SYNC[0], size - 1);
		skip(reader, candidate ? (size_t)(candidate - unread(reader)) : size);
	}
	return true;
}

static void abandon_frame(struct trace_reader *reader)
{
	note_damage(reader, reader->frame_offset, reader->offset - reader->frame_offset);
	reader->condition.missing_frames++;
	reader->next = reader->limit;
}

static void enter_frame(struct trace_reader *reader, const struct frame_header *header)
{
	const u8 *payload = unread(reader) + FRAME_HEADER_SIZE;

	pass_header(reader, header);
	reader->frame_offset = reader->offset;
	consume(reader, FRAME_HEADER_SIZE + header->stored_size);
	reader->condition.offset = reader->offset;
	if (header->kind != FRAME_STATE && header->kind != FRAME_EVENTS)
		return;

	memset(&reader->codec, 0, sizeof(reader->codec));
	reader->next = reader->raw;
	reader->limit = reader->raw + header->raw_size;
	if (ZSTD_decompressDCtx(reader->zstd, reader->raw, header->raw_size, payload,
				header->stored_size) != header->raw_size)
		abandon_frame(reader);
}

int trace_reader_next(struct trace_reader *reader, struct record *record)
{
	u64 missing = reader->condition.missing_frames + reader->skimmed;
	struct frame_header header;

	while (missing == reader->condition.missing_frames + reader->skimmed) {
		if (reader->next == reader->limit) {
			if (!find_frame(reader, &header))
				return reader->error ?: TRACE_END;
			enter_frame(reader, &header);
			continue;
		}
		reader->next = codec_decode(&reader->codec, reader->next, reader->limit, record);
		if (!reader->next)
			abandon_frame(reader);
		else if (record->type)
			return TRACE_RECORD;
		else
			reader->condition.unknown_records++;
	}
	return TRACE_GAP;
}

const struct trace_condition *trace_reader_condition(const struct trace_reader *reader)
{
	return &reader->condition;
}

void trace_reader_close(struct trace_reader *reader)
{
	ZSTD_freeDCtx(reader->zstd);
	g_free(reader);
}
