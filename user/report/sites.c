// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Allocation sites. Stacks hold no absolute address, so those of different ranks compare equal. */
#include "report/state.h"

#define SITES_MAX 16384
/* For the stacks of a trace, and again for those of all the sites */
#define STACK_BYTES_MAX (4 * MiB)
#define STACK_OVERHEAD	200

struct site_state {
	GHashTable *stacks;    /* of this trace, by id, as sites with no memory */
	GHashTable *first_ids; /* by those */
	GHashTable *alike;     /* the same, by id */
	GHashTable *sites;
	size_t stack_bytes, site_bytes;
};

static size_t size_of(const struct site_row *site)
{
	return site->frames ? STACK_OVERHEAD + g_bytes_get_size(site->frames) : 0;
}

void sites_add_stack(struct digest *digest, const struct record_stack *stack)
{
	struct site_state *state = digest->state->sites;
	struct site_row *site;
	void *first;

	if (g_hash_table_contains(state->stacks, GUINT_TO_POINTER(stack->stack)) ||
	    !digest_has_room(digest, state->stack_bytes, STACK_BYTES_MAX))
		return;
	site = g_new0(struct site_row, 1);
	site->entry = g_strndup(stack->entry, strnlen(stack->entry, LABEL_BYTES));
	site->frames = g_bytes_new(stack->frames.data, stack->frames.size);
	site->memory = "";
	state->stack_bytes += size_of(site);
	g_hash_table_insert(state->stacks, GUINT_TO_POINTER(stack->stack), site);
	first = g_hash_table_lookup(state->first_ids, site) ?: GUINT_TO_POINTER(stack->stack);
	g_hash_table_insert(state->first_ids, site, first);
	g_hash_table_insert(state->alike, GUINT_TO_POINTER(stack->stack), first);
}

u32 sites_first_alike(struct digest *digest, u32 stack)
{
	return GPOINTER_TO_UINT(
		g_hash_table_lookup(digest->state->sites->alike, GUINT_TO_POINTER(stack)));
}

struct site_row *sites_find(struct digest *digest, u32 stack, const char *memory)
{
	struct site_state *state = digest->state->sites;
	const struct site_row *known = g_hash_table_lookup(state->stacks, GUINT_TO_POINTER(stack));
	struct site_row wanted = known && stack ? *known : (struct site_row){ 0 }, *site;

	wanted.memory = memory;
	site = g_hash_table_lookup(state->sites, &wanted);
	if (site)
		return site;
	if (wanted.frames && (!digest_has_room(digest, digest->sites->len, SITES_MAX) ||
			      !digest_has_room(digest, state->site_bytes, STACK_BYTES_MAX)))
		return sites_find(digest, 0, memory);
	site = g_memdup2(&wanted, sizeof(wanted));
	site->entry = g_strdup(wanted.entry);
	site->frames = wanted.frames ? g_bytes_ref(wanted.frames) : NULL;
	state->site_bytes += size_of(site);
	g_hash_table_add(state->sites, site);
	g_ptr_array_add(digest->sites, site);
	return site;
}

static guint hash_site(const void *entry)
{
	const struct site_row *site = entry;

	return site->frames ? g_bytes_hash(site->frames) : 0;
}

static int compare_sites(const struct site_row *a, const struct site_row *b)
{
	if (!a->frames || !b->frames)
		return COMPARE(!a->frames, !b->frames) ?: strcmp(a->memory, b->memory);
	return g_bytes_compare(a->frames, b->frames) ?:
		       strcmp(a->entry, b->entry)    ?:
						       strcmp(a->memory, b->memory);
}

static gboolean same_site(const void *first, const void *second)
{
	return !compare_sites(first, second);
}

static void site_free(void *entry)
{
	struct site_row *site = entry;

	g_bytes_unref(site->frames);
	g_free(site->entry);
	g_free(site);
}

static void start(struct digest *digest)
{
	struct site_state *state = digest->state->sites = g_new0(struct site_state, 1);

	digest->sites = g_ptr_array_new_with_free_func(site_free);
	state->stacks = g_hash_table_new_full(NULL, NULL, NULL, site_free);
	state->first_ids = g_hash_table_new(hash_site, same_site);
	state->alike = g_hash_table_new(NULL, NULL);
	state->sites = g_hash_table_new(hash_site, same_site);
}

static void end_trace(struct digest *digest)
{
	g_hash_table_remove_all(digest->state->sites->first_ids);
	g_hash_table_remove_all(digest->state->sites->alike);
	g_hash_table_remove_all(digest->state->sites->stacks);
	digest->state->sites->stack_bytes = 0;
}

static int highest_first(const void *left, const void *right)
{
	const struct site_row *a = ROW(left), *b = ROW(right);

	return COMPARE(b->peak_bytes, a->peak_bytes) ?: compare_sites(a, b);
}

static void finish(struct digest *digest)
{
	g_ptr_array_sort(digest->sites, highest_first);
}

static void stop(struct digest *digest)
{
	g_hash_table_unref(digest->state->sites->first_ids);
	g_hash_table_unref(digest->state->sites->alike);
	g_hash_table_unref(digest->state->sites->stacks);
	g_hash_table_unref(digest->state->sites->sites);
	g_free(digest->state->sites);
	g_ptr_array_unref(digest->sites);
}

const struct digest_part sites_part = { start, end_trace, NULL, finish, stop };
