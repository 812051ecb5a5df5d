// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "trace/flight.h"
#include "trace/ledger.h"
#include "trace/open_frame.h"

#define LEDGER_MEMORY (16 * MiB)
/* For a RECORD_FORGOTTEN in a frame of its own, a notice and the end frame */
#define TAIL_BYTES KiB
/* Events go in stretches of the limit divided by this, so that few have to be kept track of. */
#define STRETCHES 256
#define NO_KERNEL G_MAXUINT32

/* Consecutive event frames, with whatever state frames lie between them */
struct stretch {
	u64 offset;
	u64 bytes; /* of its events */
	u64 last_time;
	u64 lasting_before; /* ledger_events() at its start */
};

/* What has come in bulk since the last compaction */
struct bulk {
	u64 image_bytes;
	u64 name_bytes;
	u64 images_written;
	u64 names_left_out;
	u32 first_kernel; /* the lowest id among the names */
};

struct flight {
	u64 keep;
	struct ledger *ledger;
	GArray *stretches;
	u64 now;
	u64 events_before;
	u64 expiry; /* events before it go at the next compaction */
	bool stretch_is_closed;
	struct record_forgotten in_file; /* what the file says of itself */

	struct bulk bulk;
	u64 images_gone;
	u32 image; /* the last that a piece came of */
	bool image_gone;

	/* The frame that was last admitted */
	u32 bulk_type;
	u64 lasting_before;

	struct codec codec;
	struct open_frame frame;
};

struct flight *flight_new(u64 keep)
{
	struct flight *flight = g_new0(struct flight, 1);

	flight->keep = keep;
	flight->ledger =
		ledger_new((struct ledger_limits){ .memory = LEDGER_MEMORY, .encoded = keep / 4 });
	flight->stretches = g_array_new(false, false, sizeof(struct stretch));
	flight->bulk.first_kernel = NO_KERNEL;
	return flight;
}

void flight_free(struct flight *flight)
{
	g_array_unref(flight->stretches);
	ledger_free(flight->ledger);
	g_free(flight);
}

static u64 eighths(const struct flight *flight, u32 count)
{
	return flight->keep / 8 * count;
}

static u64 bulk_bytes(const struct flight *flight)
{
	return flight->bulk.image_bytes + flight->bulk.name_bytes;
}

static void count_piece(struct flight *flight, u32 image, bool written)
{
	if (image != flight->image) {
		flight->image = image;
		flight->image_gone = false;
		flight->bulk.images_written++;
	}
	if (written || flight->image_gone)
		return;
	flight->image_gone = true;
	flight->bulk.images_written--;
	flight->images_gone++;
}

static u32 kernel_named_by(const struct record *record)
{
	if (record->type == RECORD_PACKET)
		return record->packet.kernel;
	return record->type == RECORD_HELD_PACKET ? record->held_packet.kernel : 0;
}

enum flight_verdict flight_admit(struct flight *flight, const struct trace_file *file,
				 const struct frame_header *header, const u8 *raw)
{
	const u8 *at = raw, *end = raw + header->raw_size;
	u64 bound = trace_file_bound(header);
	struct bulk *bulk = &flight->bulk;
	/* Images leave some room for names. */
	bool image_fits = bulk_bytes(flight) + bound <= eighths(flight, 2), names_used = false;
	struct record record;

	flight->now = MAX(flight->now, header->last_time);
	flight->lasting_before = ledger_events(flight->ledger);
	memset(&flight->codec, 0, sizeof(flight->codec));
	while (at < end && (at = codec_decode(&flight->codec, at, end, &record))) {
		ledger_add(flight->ledger, &record);
		flight->bulk_type = flight_bulk_type(record.type);
		names_used |= kernel_named_by(&record) >= bulk->first_kernel;
		if (record.type == RECORD_KERNEL)
			bulk->first_kernel = MIN(bulk->first_kernel, record.kernel.kernel ?: 1);
		else if (record.type == RECORD_IMAGE_DATA)
			count_piece(flight, record.image_data.image, image_fits);
	}

	if (flight->bulk_type == RECORD_IMAGE_DATA)
		return image_fits ? FLIGHT_APPEND : FLIGHT_LEAVE_OUT;
	if (flight->bulk_type == RECORD_KERNEL) {
		if (bulk_bytes(flight) + bound <= eighths(flight, 3))
			return FLIGHT_APPEND;
		bulk->names_left_out += header->records;
		return FLIGHT_LEAVE_OUT;
	}
	/* Then they were no bulk after all, and the file must have them. */
	if (names_used) {
		bulk->name_bytes = 0;
		bulk->first_kernel = NO_KERNEL;
		if (bulk->names_left_out)
			return FLIGHT_COMPACT;
	}
	return file->size - bulk_bytes(flight) + bound + TAIL_BYTES > eighths(flight, 5) ?
		       FLIGHT_COMPACT :
		       FLIGHT_APPEND;
}

static struct stretch *stretch_at(const struct flight *flight, u32 index)
{
	return &g_array_index(flight->stretches, struct stretch, index);
}

static void note_events(struct flight *flight, const struct frame_header *header, u64 offset,
			u64 bytes)
{
	GArray *stretches = flight->stretches;
	struct stretch fresh = { .offset = offset, .lasting_before = flight->lasting_before },
		       *last;

	if (!stretches->len || flight->stretch_is_closed ||
	    stretch_at(flight, stretches->len - 1)->bytes >= flight->keep / STRETCHES)
		g_array_append_val(stretches, fresh);
	flight->stretch_is_closed = false;
	last = stretch_at(flight, stretches->len - 1);
	last->bytes += bytes;
	last->last_time = MAX(last->last_time, header->last_time);
}

int flight_append(struct flight *flight, struct trace_file *file, const struct frame_header *header,
		  const u8 *raw, bool notice)
{
	u64 offset = file->size;
	int err = trace_file_append(file, header, raw, notice);

	if (header->kind == FRAME_EVENTS)
		note_events(flight, header, offset, file->size - offset);
	else if (flight->bulk_type == RECORD_KERNEL)
		flight->bulk.name_bytes += file->size - offset;
	else if (flight->bulk_type == RECORD_IMAGE_DATA)
		flight->bulk.image_bytes += file->size - offset;
	return err;
}

/* Writes records as frames of one kind. Their watermarks are 0, since older events follow. */
struct rewrite {
	struct open_frame *frame;
	struct trace_file *file;
	u64 passed_over; /* the most that the records of the other kind take */
	int error;
};

static struct rewrite rewrite_begin(struct flight *flight, struct trace_file *file, u32 kind)
{
	open_frame_reset(&flight->frame, kind);
	return (struct rewrite){ .frame = &flight->frame, .file = file };
}

static int rewrite_flush(struct rewrite *rewrite)
{
	struct open_frame *frame = rewrite->frame;

	if (frame->header.records && !rewrite->error)
		rewrite->error = trace_file_append(rewrite->file, &frame->header, frame->raw,
						   frame->lasting);
	open_frame_reset(frame, frame->header.kind);
	return rewrite->error;
}

static void rewrite_record(void *context, const struct record *record)
{
	struct rewrite *rewrite = context;
	struct open_frame *frame = rewrite->frame;
	size_t bound = record_size_bound(record);

	if (record_layout(record->type)->state != (frame->header.kind == FRAME_STATE)) {
		rewrite->passed_over += bound;
		return;
	}
	if (frame->header.raw_size + bound > FRAME_RAW_MAX)
		rewrite_flush(rewrite);
	open_frame_add(frame, record);
}

static int write_forgotten(struct flight *flight, struct trace_file *file, u64 watermark)
{
	struct rewrite rewrite = rewrite_begin(flight, file, FRAME_STATE);

	flight->in_file.events_before = flight->events_before;
	flight->in_file.images = flight->images_gone;
	rewrite_record(&rewrite, &(struct record){ .type = RECORD_FORGOTTEN,
						   .time = MAX(flight->now, watermark),
						   .forgotten = flight->in_file });
	flight->frame.header.watermark = watermark;
	return rewrite_flush(&rewrite);
}

/* Keeps the latest stretches that fit in @room, and have not expired. */
static void drop_stretches(struct flight *flight, u64 room)
{
	u32 first = flight->stretches->len;

	for (; first && stretch_at(flight, first - 1)->bytes <= room &&
	       stretch_at(flight, first - 1)->last_time >= flight->expiry;
	     first--)
		room -= stretch_at(flight, first - 1)->bytes;
	for (u32 i = 0; i < first; i++) {
		u64 last = stretch_at(flight, i)->last_time;

		flight->events_before = MAX(flight->events_before, last + (last < G_MAXUINT64));
	}
	if (first)
		g_array_remove_range(flight->stretches, 0, first);
}

static int copy_stretches(struct flight *flight, const struct trace_file *old,
			  struct trace_file *fresh)
{
	u32 count = flight->stretches->len;
	int err = 0;

	for (u32 i = 0; !err && i < count; i++) {
		struct stretch *stretch = stretch_at(flight, i);
		u64 start = stretch->offset;

		stretch->offset = fresh->size;
		err = trace_file_copy_events(fresh, old, start,
					     i + 1 < count ? stretch[1].offset : old->size);
	}
	return err;
}

static void forget_bulk(struct flight *flight)
{
	flight->images_gone += flight->bulk.images_written;
	flight->image_gone = true;
	flight->bulk = (struct bulk){ .first_kernel = NO_KERNEL };
}

bool flight_expire(struct flight *flight, u64 before)
{
	flight->expiry = before;
	flight->stretch_is_closed = true;
	/* No frame is waiting to be appended. */
	flight->lasting_before = ledger_events(flight->ledger);
	return ledger_expire(flight->ledger, before) ||
	       (flight->stretches->len && stretch_at(flight, 0)->last_time < before);
}

int flight_compact(struct flight *flight, const struct trace_file *old, struct trace_file *fresh)
{
	u64 spare = flight->keep - (old->size - bulk_bytes(flight)), taken;
	u64 target = CLAMP(spare, eighths(flight, 5) / 2, eighths(flight, 3));
	struct rewrite rewrite = rewrite_begin(flight, fresh, FRAME_STATE);
	int err;

	rewrite.error = trace_file_begin(fresh);
	ledger_for_each(flight->ledger, rewrite_record, &rewrite);
	err = rewrite_flush(&rewrite);
	if (err)
		return err;

	/* The ledger's own limit holds its state and its events together, give or take the framing.
	 */
	taken = MIN(fresh->size + rewrite.passed_over, eighths(flight, 2) + flight->keep / 128);
	drop_stretches(flight, target - taken - TAIL_BYTES);
	forget_bulk(flight);
	flight->in_file = ledger_forgotten(flight->ledger);
	err = write_forgotten(flight, fresh, 0);
	if (err)
		return err;

	rewrite = rewrite_begin(flight, fresh, FRAME_EVENTS);
	ledger_for_each_until(flight->ledger,
			      flight->stretches->len ? stretch_at(flight, 0)->lasting_before :
						       flight->lasting_before,
			      rewrite_record, &rewrite);
	return rewrite_flush(&rewrite) ?: copy_stretches(flight, old, fresh);
}

int flight_end(struct flight *flight, struct trace_file *file, const struct frame_header *header)
{
	int err = 0;

	flight->in_file.kernels += flight->bulk.names_left_out;
	if (flight->bulk.names_left_out || flight->images_gone != flight->in_file.images)
		err = write_forgotten(flight, file, header->watermark);
	return err ?: trace_file_append(file, header, NULL, false);
}
