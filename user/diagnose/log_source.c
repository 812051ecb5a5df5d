// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <stdint.h>
#include <string.h>
#include <zlib.h>

#include "diagnose/log_source.h"
#include "trace/frame.h"
#include "util/log.h"

#define BLOCK_SIZE (64 * KiB)

#define GZIP_SIGNATURE "\x1f\x8b"
#define GZIP_ONLY      (16 + MAX_WBITS)

struct source {
	struct input *input;
	const char *name;
	bool gzipped;
	bool between_members;
	z_stream stream;
	u8 packed[BLOCK_SIZE];

	GIConv utf16; /* or NULL */
	size_t size;
	char block[BLOCK_SIZE];
};

/* A search of these would find nothing, whatever they hold. */
static const struct {
	const char *signature;
	const char *what;
	const char *cure;
} unreadable[] = {
	{ "\3757zXZ", "compressed with xz", "unpack it with xzcat" },
	{ "BZh", "compressed with bzip2", "unpack it with bzcat" },
	{ "\x28\xb5\x2f\xfd", "compressed with zstd", "unpack it with zstdcat" },
	{ "\x04\x22\x4d\x18", "compressed with lz4", "unpack it with lz4cat" },
	{ GZIP_SIGNATURE, "compressed twice", "unpack it with zcat" },
	{ "PK\3\4", "a zip archive", "unpack it with unzip" },
	{ "7z\xbc\xaf", "a 7-Zip archive", "unpack it with 7z x" },
	{ "LPKSHHRH", "a systemd journal", "print it with journalctl --file" },
	{ "%PDF-", "a PDF document", "save the log as plain text" },
	{ "\177ELF", "a program or core dump", "give the job's output or the kernel log" },
	{ TRACE_SIGNATURE, "a compressed trace", "unpack it with gunzip" },
};

static bool starts_with(const void *bytes, size_t size, const char *signature)
{
	return size >= strlen(signature) && !memcmp(bytes, signature, strlen(signature));
}

static int check_signature(const struct source *source)
{
	for (size_t i = 0; i < ARRAY_SIZE(unreadable); i++)
		if (starts_with(source->block, source->size, unreadable[i].signature))
			return log_error(-EINVAL, "%s is %s: %s", source->name, unreadable[i].what,
					 unreadable[i].cure);
	return 0;
}

static int read_bytes(struct source *source, void *buffer, size_t size)
{
	int length = input_read(source->input, buffer, size);

	if (length < 0)
		return log_error(length, "cannot read %s: %s", source->name, strerror(-length));
	return length;
}

static int report_gzip(const struct source *source, const char *state)
{
	return log_error(-EBADMSG,
			 "%s is %s gzip file: copy it again, or save what is left with zcat",
			 source->name, state);
}

/* These two add to the block. They return 0 at the end of the log, and more before it. */
static int read_plain(struct source *source)
{
	int length = read_bytes(source, source->block + source->size, BLOCK_SIZE - source->size);

	source->size += MAX(length, 0);
	return length;
}

static int read_gzipped(struct source *source)
{
	z_stream *stream = &source->stream;
	int status;

	/* gzip allows padding after a member. */
	for (; source->between_members && stream->avail_in && !*stream->next_in; stream->avail_in--)
		stream->next_in++;
	if (source->between_members && stream->avail_in) {
		if (*stream->next_in != GZIP_SIGNATURE[0])
			return log_error(
				-EBADMSG,
				"%s goes on after its gzip data: give each log as its own file",
				source->name);
		source->between_members = false;
	}
	stream->next_out = (u8 *)source->block + source->size;
	stream->avail_out = BLOCK_SIZE - source->size;
	status = inflate(stream, Z_NO_FLUSH);
	source->size = BLOCK_SIZE - stream->avail_out;
	if (status == Z_STREAM_END) {
		source->between_members = true;
		inflateReset(stream);
	} else if (status == Z_BUF_ERROR) {
		int length = read_bytes(source, source->packed, BLOCK_SIZE);

		stream->next_in = source->packed;
		stream->avail_in = MAX(length, 0);
		return length || source->between_members ? length :
							   report_gzip(source, "an incomplete");
	} else if (status != Z_OK) {
		return report_gzip(source, "a damaged");
	}
	return 1;
}

/* Returns as those do. What came before an error is in the block. */
static int fill_block(struct source *source)
{
	int more = 1;

	while (more > 0 && source->size < BLOCK_SIZE)
		more = source->gzipped ? read_gzipped(source) : read_plain(source);
	return more;
}

/* Leaves in the block the start of a character that the next one ends. */
static void pass_on_utf16(struct source *source, struct log_lines *lines)
{
	char *in = source->block;
	int err;

	do {
		char text[4 * KiB], *out = text;
		gsize room = sizeof(text);

		err = g_iconv(source->utf16, &in, &source->size, &out, &room) == (gsize)-1 ? errno :
											     0;
		log_lines_add(lines, text, out - text);
		if (err == EILSEQ) {
			in += sizeof(gunichar2);
			source->size -= sizeof(gunichar2);
		}
	} while (err == E2BIG || err == EILSEQ);
	memmove(source->block, in, source->size);
}

static int check_byte_order_mark(struct source *source)
{
	GIConv utf16;

	if (!starts_with(source->block, source->size, "\xff\xfe") &&
	    !starts_with(source->block, source->size, "\xfe\xff"))
		return 0;
	utf16 = g_iconv_open("UTF-8", "UTF-16");
	if ((intptr_t)utf16 == -1)
		return log_error(-ENOTSUP,
				 "%s is UTF-16, which this system's iconv lacks: save it as UTF-8",
				 source->name);
	source->utf16 = utf16;
	return 0;
}

static int drain(struct source *source, struct log_lines *lines)
{
	int more = fill_block(source);
	int err = check_signature(source) ?: check_byte_order_mark(source);

	if (err)
		return err;
	for (;; more = fill_block(source)) {
		if (source->utf16) {
			pass_on_utf16(source, lines);
		} else {
			log_lines_add(lines, source->block, source->size);
			source->size = 0;
		}
		if (more <= 0)
			return more;
	}
}

int log_source_drain(struct input *input, const char *name, struct log_lines *lines)
{
	g_autofree struct source *source = g_new0(struct source, 1);
	int err;

	source->input = input;
	source->name = name;
	source->gzipped = starts_with(input->head, input->head_size, GZIP_SIGNATURE);
	if (inflateInit2(&source->stream, GZIP_ONLY) != Z_OK)
		return log_error(-ENOMEM, "cannot read %s: %s", name, strerror(ENOMEM));
	err = drain(source, lines);
	inflateEnd(&source->stream);
	g_clear_pointer(&source->utf16, g_iconv_close);
	return err;
}
