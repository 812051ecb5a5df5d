// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The commands that the runtime puts on an SDMA ring. They vary in length, and have no header bit.
 */
#include "capture/snapshot.h"

#define WINDOW_WORDS (SDMA_PIECES * SDMA_PIECE_BYTES / sizeof(u32))
#define COPY_RECT    4
#define POLL_MEMORY  (1U << 31)

enum opcode {
	OP_NOP = 0,
	OP_COPY = 1,
	OP_FENCE = 5,
	OP_TRAP = 6,
	OP_POLL = 8,
	OP_ATOMIC = 10,
	OP_FILL = 11,
	OP_TIMESTAMP = 13,
	OP_CACHE = 17,
};

struct window {
	u32 words[WINDOW_WORDS];
	u64 start; /* the index of the first */
	u32 count;
	u32 read; /* the word at the read index */
	bool late;
};

static u32 bits(u32 word, int shift, int width)
{
	return word >> shift & ((1U << width) - 1);
}

static u64 quad(const u32 *word)
{
	return word[0] | (u64)word[1] << 32;
}

/* In words; 0 for what the runtime never writes. */
static u32 length_of(u32 header)
{
	static const u8 lengths[] = {
		[OP_FENCE] = 4, [OP_TRAP] = 2,	    [OP_POLL] = 6, [OP_ATOMIC] = 8,
		[OP_FILL] = 5,	[OP_TIMESTAMP] = 3, [OP_CACHE] = 5
	};
	u32 opcode = bits(header, 0, 8), variant = bits(header, 8, 8);

	if (opcode == OP_NOP)
		return variant ? 0 : 1 + bits(header, 16, 14);
	if (opcode == OP_COPY)
		return variant == COPY_RECT ? 13 : variant ? 0 : 7;
	return opcode < ARRAY_SIZE(lengths) ? lengths[opcode] : 0;
}

/* Commands cannot be read backwards, so this finds the earliest word that leads to the read index.
 */
static u32 first_command(const struct window *window)
{
	bool leads[WINDOW_WORDS + 1] = { 0 };
	u32 first = window->read;

	leads[window->read] = true;
	for (u32 at = window->read; at--;) {
		u32 length = length_of(window->words[at]);

		leads[at] = length && length <= window->read - at && leads[at + length];
		/* An operand seldom looks like the end of an operation. */
		if (leads[at] &&
		    (bits(window->words[at], 0, 8) == OP_TRAP || (!at && !window->start)))
			first = at;
	}
	return first;
}

/* From a rectangle's first byte to its last. */
static void span_rectangle(const u32 *command, const u32 *surface, u64 *address, u64 *bytes)
{
	u64 unit = 1 << bits(command[0], 29, 3);
	u64 row = (bits(surface[3], 13, 19) + 1) * unit,
	    slice = (bits(surface[4], 0, 28) + 1) * unit;

	*address = quad(surface) + bits(surface[2], 0, 14) * unit + bits(surface[2], 16, 14) * row +
		   bits(surface[3], 0, 11) * slice;
	*bytes = (bits(command[11], 0, 14) + 1) * unit + bits(command[11], 16, 14) * row +
		 bits(command[12], 0, 11) * slice;
}

/* Whether it moves memory or waits. */
static bool decode(const u32 *word, struct record_held_copy *copy)
{
	u32 opcode = bits(word[0], 0, 8);

	if (opcode == OP_POLL && word[0] & POLL_MEMORY) {
		copy->awaited = quad(&word[1]);
	} else if (opcode == OP_FILL) {
		copy->kind = TRANSFER_FILL;
		copy->dst = quad(&word[1]);
		copy->dst_bytes = (bits(word[4], 0, 30) & ~3) + 4;
	} else if (opcode == OP_COPY && bits(word[0], 8, 8) == COPY_RECT) {
		copy->kind = TRANSFER_COPY;
		span_rectangle(word, &word[1], &copy->src, &copy->src_bytes);
		span_rectangle(word, &word[6], &copy->dst, &copy->dst_bytes);
	} else if (opcode == OP_COPY) {
		copy->kind = TRANSFER_COPY;
		copy->src = quad(&word[3]);
		copy->dst = quad(&word[5]);
		copy->src_bytes = copy->dst_bytes = bits(word[1], 0, 30) + 1;
	}
	return copy->kind || copy->awaited;
}

/* The runtime cuts a large copy into several commands. */
static bool continues(const struct record_held_copy *last, const struct record_held_copy *next)
{
	return last->kind && next->kind == last->kind && next->dst == last->dst + last->dst_bytes &&
	       next->src == last->src + last->src_bytes;
}

static GArray *read_commands(const struct window *window)
{
	GArray *copies = g_array_new(false, false, sizeof(struct record_held_copy));
	bool follows_part = false;
	u32 length;

	for (u32 at = first_command(window); at < window->count; at += length) {
		struct record_held_copy *held = (void *)copies->data;
		struct record_held_copy copy = { .index = window->start + at * sizeof(u32),
						 .flags = HELD_ORDERED };
		u32 opcode = bits(window->words[at], 0, 8);

		length = length_of(window->words[at]);
		if (!length || length > window->count - at)
			break;
		if (at < window->read && (opcode == OP_ATOMIC || opcode == OP_FENCE))
			for (u32 i = 0; i < copies->len; i++)
				held[i].flags |= HELD_SIGNALLED;
		if (!decode(&window->words[at], &copy)) {
			follows_part = false;
		} else if (follows_part && continues(&held[copies->len - 1], &copy)) {
			held[copies->len - 1].src_bytes += copy.src_bytes;
			held[copies->len - 1].dst_bytes += copy.dst_bytes;
		} else {
			copy.flags |= at <= window->read ? HELD_CONSUMED : 0;
			g_array_append_val(copies, copy);
			follows_part = true;
		}
	}
	return copies;
}

static bool read_window(struct snapshot *snapshot, const struct ring_place *place,
			struct record_ring *described, struct window *window)
{
	if (snapshot_read(snapshot, place->read_index, &described->read_index, sizeof(u64),
			  &window->late) != sizeof(u64) ||
	    snapshot_read(snapshot, place->write_index, &described->write_index, sizeof(u64),
			  &window->late) != sizeof(u64) ||
	    described->write_index - described->read_index > place->sdma_bytes)
		return false;
	window->start = first_sdma_piece(described->read_index);
	window->read = (described->read_index - window->start) / sizeof(u32);
	window->count = MIN((described->write_index - window->start) / sizeof(u32), WINDOW_WORDS);
	for (u64 done = 0; done < window->count * sizeof(u32); done += SDMA_PIECE_BYTES)
		if (snapshot_read(snapshot,
				  place->ring + ((window->start + done) & (place->sdma_bytes - 1)),
				  (u8 *)window->words + done, SDMA_PIECE_BYTES,
				  &window->late) != SDMA_PIECE_BYTES)
			return false;
	return window->read == window->count || length_of(window->words[window->read]);
}

void snapshot_sdma(struct snapshot *snapshot, struct ring *ring, struct record_ring *described)
{
	struct record record = { .type = RECORD_HELD_COPY, .time = snapshot->time };
	g_autoptr(GArray) copies = NULL;
	struct window window = { 0 };

	if (!read_window(snapshot, &ring->place, described, &window)) {
		described->flags |= RING_UNREADABLE;
		return snapshot_begin_ring(snapshot, ring, described);
	}
	if (!described->write_index)
		return;
	snapshot_begin_ring(snapshot, ring, described);
	copies = read_commands(&window);
	for (u32 i = 0; i < copies->len; i++) {
		record.held_copy = g_array_index(copies, struct record_held_copy, i);
		record.held_copy.snapshot = described->snapshot;
		record.held_copy.ring = described->ring;
		record.held_copy.flags |= window.late ? HELD_READ_LATE : 0;
		snapshot_write(snapshot, &record);
	}
}
