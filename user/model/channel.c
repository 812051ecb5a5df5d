// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <stdio.h>

#include "model/channel.h"

#define CHANNELS_MAX 8192
/* Stands in for the kind of memory that a fill reads. */
#define PATTERN 0xff

static struct channel_end end_of(struct model *model, struct memory memory)
{
	if (memory.kind == MEMORY_VRAM || (memory.kind == MEMORY_MANAGED && memory.gpu))
		return (struct channel_end){ MEMORY_VRAM, model_gpu(model, memory.gpu)->index };
	return (struct channel_end){ memory_name(memory.kind) ? memory.kind : MEMORY_UNKNOWN,
				     NO_GPU };
}

static u64 key_of(struct channel_end end)
{
	return (u64)end.kind << 32 | (u32)end.gpu;
}

static char *describe(struct channel_end end)
{
	if (end.kind == PATTERN)
		return g_strdup("fill");
	if (end.gpu != NO_GPU)
		return g_strdup_printf("GPU %d", end.gpu);
	return g_strdup(memory_name(end.kind) ?: "unknown");
}

static const char *direction_of(struct channel_end src, struct channel_end dst)
{
	if (src.kind == PATTERN || src.kind == MEMORY_UNKNOWN || dst.kind == MEMORY_UNKNOWN)
		return NULL;
	if (src.kind != MEMORY_VRAM)
		return dst.kind == MEMORY_VRAM ? "h2d" : "h2h";
	if (dst.kind != MEMORY_VRAM)
		return "d2h";
	return src.gpu == dst.gpu ? "d2d" : "p2p";
}

static struct channel_state *add_channel(struct model *model, struct channel_end src,
					 struct channel_end dst)
{
	struct channel_state *state =
		table_add(model->channels, key_of(src), key_of(dst), sizeof(*state));
	g_autofree char *from = describe(src);
	g_autofree char *to = describe(dst);

	state->fills = src.kind == PATTERN;
	state->channel.number = g_hash_table_size(model->channels);
	state->channel.src = src;
	state->channel.dst = dst;
	state->channel.direction = direction_of(src, dst);
	snprintf(state->channel.name, sizeof(state->channel.name), "%s to %s", from, to);
	return state;
}

struct channel_state *channel_of(struct model *model, const struct record_transfer *transfer)
{
	struct channel_end src = end_of(model, transfer->src_memory);
	struct channel_end dst = end_of(model, transfer->dst_memory);
	struct channel_state *state;

	if (transfer->kind == TRANSFER_FILL)
		src = (struct channel_end){ PATTERN, NO_GPU };
	state = table_find(model->channels, key_of(src), key_of(dst));
	if (!state && g_hash_table_size(model->channels) >= CHANNELS_MAX) {
		model->totals->ignored++;
		src.gpu = dst.gpu = NO_GPU;
		state = table_find(model->channels, key_of(src), key_of(dst));
	}
	return state ?: add_channel(model, src, dst);
}
