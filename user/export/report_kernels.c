// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The tables of kernels. */
#include "export/report_page.h"
#include "util/log.h"
#include "util/short_name.h"

#define WORDS_MAX  9
#define MARK_WIDTH (WORDS_MAX + strlen(" []"))

/* Names that shorten alike, and how many bytes they share at each end */
struct family {
	const char *first;
	size_t prefix, suffix;
	size_t shortest, longest;
};

static char *kernel_label(const struct kernel_row *row, u32 width)
{
	g_autofree char *safe = NULL;

	if (!row->name)
		return g_strdup(row->beyond_limit ? "(all others)" : "(no name)");
	safe = printable(row->name);
	return short_name(safe, width);
}

static const char *name_of(const struct kernel_row *row)
{
	return row->name ?: "";
}

static bool is_in_word(char c)
{
	return g_ascii_isalnum(c) || c == '_' || (u8)c >= 0x80;
}

static void join_family(struct family *family, const char *name)
{
	size_t length = strlen(name), prefix = 0, suffix = 0;
	const char *first = family->first ?: name, *first_end = first + strlen(first);

	if (!family->first)
		*family = (struct family){ name, length, length, length, length };
	while (prefix < family->prefix && name[prefix] == first[prefix])
		prefix++;
	while (suffix < MIN(family->suffix, length) &&
	       name[length - suffix - 1] == *(first_end - suffix - 1))
		suffix++;
	family->prefix = prefix;
	family->suffix = suffix;
	family->shortest = MIN(family->shortest, length);
	family->longest = MAX(family->longest, length);
}

/* The words in which it differs from its family, or if they are too long its place by time */
static char *distinction(const struct family *family, const struct kernel_row *row)
{
	size_t prefix = family->prefix, suffix = MIN(family->suffix, family->shortest - prefix);
	const char *name = name_of(row), *end = name + strlen(name);
	g_autofree char *words = NULL;

	while (prefix && is_in_word(name[prefix - 1]))
		prefix--;
	while (suffix && is_in_word(*(end - suffix)))
		suffix--;
	if (family->shortest == prefix + suffix || family->longest - prefix - suffix > WORDS_MAX)
		return g_strdup_printf("#%u", row->place);
	words = g_strndup(name + prefix, end - suffix - name - prefix);
	return g_strdup_printf("[%s]", words);
}

static struct family *family_of(GHashTable *families, const char *label)
{
	if (!g_hash_table_contains(families, label))
		g_hash_table_insert(families, g_strdup(label), g_new0(struct family, 1));
	return g_hash_table_lookup(families, label);
}

/* Kernels that would look alike are shortened further, to make room for what tells them apart. */
static void add_kernel_names(struct page *page, const GPtrArray *rows)
{
	g_autoptr(GHashTable) repeats =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GHashTable) families =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	u32 width = page_room(page), count = page_rows(page, rows);

	for (u32 i = 0; i < count; i++) {
		const struct kernel_row *row = rows->pdata[i];
		g_autofree char *shorter = kernel_label(row, width - MARK_WIDTH);
		char *label = kernel_label(row, width);

		g_hash_table_insert(repeats, label,
				    GINT_TO_POINTER(g_hash_table_contains(repeats, label)));
		join_family(family_of(families, shorter), name_of(row));
	}
	for (u32 i = 0; i < count; i++) {
		const struct kernel_row *row = rows->pdata[i];
		g_autofree char *label = kernel_label(row, width);

		if (g_hash_table_lookup(repeats, label)) {
			g_autofree char *shorter = kernel_label(row, width - MARK_WIDTH);
			g_autofree char *mark = distinction(family_of(families, shorter), row);

			g_free(label);
			label = g_strjoin(" ", shorter, mark, NULL);
		}
		page_append(page, i, "KERNEL", label);
	}
}

static void add_kernel_table(struct page *page, const GPtrArray *rows)
{
	for (u32 i = 0; i < page_rows(page, rows); i++) {
		const struct kernel_row *row = rows->pdata[i];
		struct figure time = row->tally.time, mean = time;
		u64 ran = row->count - row->not_seen_to_run;

		mean.value /= MAX(ran, 1);
		page_row(page);
		page_right(page, "TIME", "%s",
			   ran ? figure_in_words(time, QUANTITY_TIME).text : "");
		page_left(page, "BOUNDS", "%s", bounds_in_words(time, QUANTITY_TIME).text);
		page_right(page, "COUNT", "%llu", row->count);
		page_right(page, "MEAN", "%s",
			   ran ? figure_in_words(mean, QUANTITY_TIME).text : "");
	}
	add_kernel_names(page, rows);
	page_table(page, rows->len);
}

static int commonest_first(const void *left, const void *right)
{
	const struct kernel_row *a = *(void *const *)left, *b = *(void *const *)right;

	return (a->count < b->count) - (a->count > b->count);
}

void page_add_kernels(struct page *page)
{
	GPtrArray *kernels = page->digest->kernels;
	g_autoptr(GPtrArray) by_count = g_ptr_array_new();
	u64 dispatches = 0, not_run = 0;

	if (!page_section(page, kernels->len ? "Kernels by time" : "Kernels", TOPIC(KERNELS),
			  kernels->len))
		return;
	for (u32 i = 0; i < kernels->len; i++) {
		const struct kernel_row *row = kernels->pdata[i];

		dispatches += row->count;
		not_run += row->not_seen_to_run;
		g_ptr_array_add(by_count, kernels->pdata[i]);
	}
	add_kernel_table(page, kernels);
	if (not_run)
		page_paragraph(page, "%llu of the %llu dispatches were never seen to run.", not_run,
			       dispatches);

	g_ptr_array_sort(by_count, commonest_first);
	if (!memcmp(by_count->pdata, kernels->pdata, page_rows(page, kernels) * sizeof(void *))) {
		if (kernels->len > 1)
			page_paragraph(page, "The order by count is the same.");
		return;
	}
	page_section(page, "Kernels by count", TOPIC(KERNELS), kernels->len);
	add_kernel_table(page, by_count);
}
