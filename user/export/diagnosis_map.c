// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The buffers around a faulting address. */
#include "export/diagnosis_text.h"
#include "util/compare.h"
#include "util/units.h"

static void add_story(GString *out, const char *label, const char *mark,
		      const struct buffer_story *story)
{
	g_autofree char *made = text_of_line(&story->allocated_at),
			*freed = text_of_line(&story->freed_at);
	g_autoptr(GString) text = g_string_new(story->memory);

	if (*made)
		g_string_append_printf(text, " from %s", made);
	if (story->freed_ns == NOT_KNOWN)
		g_string_append(text, ", live");
	else
		g_string_append_printf(text,
				       *freed ? ", freed %s earlier at %s" : ", freed %s earlier",
				       time_in_words(story->freed_ns).text, freed);
	text_add_row(out, label, "%s0x%llx %10s  %s", mark, story->address,
		     story->bytes ? bytes_in_words(story->bytes).text : "?", text->str);
}

void text_add_nearby(GString *out, const struct incident *incident)
{
	struct buffer_story **all = (void *)incident->nearby->pdata;
	const char *label = "nearby";
	u32 above = 0;

	while (above < incident->nearby->len && all[above]->address <= incident->address)
		above++;
	for (u32 i = above - !!above; i <= above && i < incident->nearby->len; i++) {
		u64 from = MIN(incident->address, all[i]->address + all[i]->bytes);

		if (MAX(incident->address, all[i]->address) - from > KiB * MiB)
			continue;
		add_story(out, label, "", all[i]);
		label = "";
	}
}

static int by_address(const void *left, const void *right)
{
	const struct buffer_story *a = *(void *const *)left, *b = *(void *const *)right;

	return COMPARE(a->address, b->address);
}

struct map {
	GString *out;
	const char *label;
	u64 end; /* of what has been drawn */
};

static void draw_gap(struct map *map, u64 next, u64 bytes)
{
	if (map->end && next > map->end)
		text_add_row(map->out, "", " :  %s between", bytes_in_words(next - map->end).text);
	map->end = MAX(map->end, next + bytes);
}

static void draw_fault(struct map *map, u64 address)
{
	draw_gap(map, address, GPU_PAGE_BYTES);
	text_add_row(map->out, map->label, "==> 0x%llx  the faulting page", address);
	map->label = "";
}

void text_add_map(GString *out, const struct incident *incident)
{
	g_autoptr(GPtrArray) stories = g_ptr_array_new();
	struct map map = { out, "map", 0 };
	bool drawn = false;

	g_ptr_array_extend(stories, incident->nearby, NULL, NULL);
	if (incident->buffer)
		g_ptr_array_add(stories, incident->buffer);
	g_ptr_array_sort(stories, by_address);
	for (u32 i = 0; i < stories->len; i++) {
		const struct buffer_story *story = stories->pdata[i];

		if (!drawn && story->address >= incident->address + GPU_PAGE_BYTES) {
			draw_fault(&map, incident->address);
			drawn = true;
		}
		draw_gap(&map, story->address, story->bytes);
		add_story(out, map.label,
			  story == incident->buffer    ? "[*] " :
			  story->freed_ns == NOT_KNOWN ? "[#] " :
							 "[ ] ",
			  story);
		map.label = "";
	}
	if (!drawn && stories->len)
		draw_fault(&map, incident->address);
}
