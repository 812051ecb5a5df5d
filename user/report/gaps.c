// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Lost events and probes that did not attach, and which tables each leaves incomplete. */
#include "report/state.h"

#define GAPS_MAX	 256
#define DETAIL_BYTES_MAX 400

#define WORK	(TOPIC(KERNELS) | TOPIC(COPIES))
#define DRIVER	(TOPIC(EVICTIONS) | TOPIC(MIGRATIONS))
#define RUNTIME (ALL_TOPICS & ~DRIVER)

/* The first whose pattern matches applies, and the last matches anything. */
struct effect {
	const char *pattern;
	u32 topics;
};

static const struct effect loss_effects[] = {
	{ "*packets", WORK },
	{ "calls", TOPIC(COPIES) | TOPIC(WAITS) },
	{ "unreadable calls", TOPIC(COPIES) | TOPIC(BUFFERS) },
	{ "state", RUNTIME },
	{ "output", ALL_TOPICS & ~TOPIC(BUFFERS) },
	{ "driver", DRIVER },
	{ "smi", DRIVER },
	{ "stacks", 0 },
	{ "snapshot", 0 },
	{ "exits", 0 },
	{ "*", ALL_TOPICS },
};

static const struct effect probe_effects[] = {
	{ HOOK_PREFIX "amdgpu", DRIVER },
	{ HOOK_PREFIX "SMI events", DRIVER },
	{ HOOK_PREFIX "evictions", TOPIC(EVICTIONS) },
	{ HOOK_PREFIX "restores", TOPIC(EVICTIONS) },
	{ HOOK_PREFIX "*migrations", TOPIC(MIGRATIONS) },
	{ HOOK_PREFIX "*", 0 },
	{ "return probes", TOPIC(BUFFERS) | TOPIC(WAITS) | TOPIC(COPIES) },
	{ "hsa_*signal_wait*", TOPIC(WAITS) },
	{ "hsa_*copy*", TOPIC(COPIES) },
	{ "hsa_*fill", TOPIC(COPIES) },
	{ "hsa_*prefetch*", TOPIC(COPIES) },
	{ "hsa_*file*", TOPIC(COPIES) },
	{ "hsa_*allocate", TOPIC(BUFFERS) },
	{ "hsa_*free", TOPIC(BUFFERS) },
	{ "hsa_*lock*", TOPIC(BUFFERS) },
	{ "hsa_*vmem_handle*", TOPIC(BUFFERS) },
	{ "hsa_*queue*", WORK },
	{ "hsa_signal_store*", WORK },
	{ "doorbell*", WORK },
	{ "hsa_*", 0 },
	{ "roctx*", 0 },
	{ "code object", 0 },
	{ "stacks", 0 },
	{ "GPU times", 0 },
	{ "faults", 0 },
	{ "ioctl", 0 },
	{ "*", RUNTIME },
};

static u32 effect_of(const struct effect *effect, const char *name)
{
	g_autofree char *valid = g_utf8_make_valid(name, strnlen(name, LABEL_BYTES));

	while (!g_pattern_match_simple(effect->pattern, valid))
		effect++;
	return effect->topics;
}

static void count_gap(struct digest *digest, GPtrArray *rows, const char *name, const char *detail,
		      u64 count)
{
	struct gap_row *row;

	for (u32 i = 0; i < rows->len; i++) {
		row = rows->pdata[i];
		if (!strncmp(row->name, name, LABEL_BYTES)) {
			row->count = saturated_sum(row->count, count);
			return;
		}
	}
	if (!digest_has_room(digest, rows->len, GAPS_MAX))
		return;
	row = g_new(struct gap_row, 1);
	*row = (struct gap_row){ g_strndup(name, LABEL_BYTES), g_strndup(detail, DETAIL_BYTES_MAX),
				 count };
	g_ptr_array_add(rows, row);
}

void gaps_add_loss(struct digest *digest, const struct record_lost *lost)
{
	struct trace_state *trace = &digest->state->trace;
	u32 topics = effect_of(loss_effects, lost->source);

	trace->blind.incomplete |= topics;
	trace->lost_calls |= topics & TOPIC(WAITS);
	count_gap(digest, digest->losses, lost->source, NULL, lost->count);
}

void gaps_add_probe(struct digest *digest, const struct record_probe *probe)
{
	if (probe->attached)
		return;
	digest->state->trace.blind.incomplete |= effect_of(probe_effects, probe->name);
	count_gap(digest, digest->probes, probe->name, probe->detail, 1);
}

static void end_trace(struct digest *digest)
{
	struct trace_state *trace = &digest->state->trace;
	u64 buffers = saturated_sum(trace->forgotten.freed_buffers, trace->forgotten.live_buffers);

	/* What began before the first event that is left may have gone on after it. */
	if (trace->forgotten.events_before) {
		digest->forgetful_traces++;
		trace->blind.incomplete |= ALL_TOPICS & ~TOPIC(BUFFERS);
	}
	if (buffers)
		trace->blind.incomplete |= TOPIC(BUFFERS);
	digest->forgotten_buffers = saturated_sum(digest->forgotten_buffers, buffers);
	trace->blind.incomplete |= trace->blind.unrecorded;
	digest->blind.incomplete |= trace->blind.incomplete;
	digest->blind.unrecorded &= trace->blind.unrecorded;
}

static void gap_free(void *entry)
{
	struct gap_row *row = entry;

	g_free(row->name);
	g_free(row->detail);
	g_free(row);
}

static void start(struct digest *digest)
{
	digest->losses = g_ptr_array_new_with_free_func(gap_free);
	digest->probes = g_ptr_array_new_with_free_func(gap_free);
}

static int most_first(const void *left, const void *right)
{
	const struct gap_row *a = ROW(left), *b = ROW(right);

	return COMPARE(b->count, a->count);
}

static void finish(struct digest *digest)
{
	g_ptr_array_sort(digest->losses, most_first);
	g_ptr_array_sort(digest->probes, most_first);
}

static void stop(struct digest *digest)
{
	g_ptr_array_unref(digest->losses);
	g_ptr_array_unref(digest->probes);
}

const struct digest_part gaps_part = { start, end_trace, NULL, finish, stop };
