// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/display.h"
#include "cli/top_frame.h"
#include "util/log.h"
#include "util/table.h"
#include "util/units.h"

#define RATE "dispatches_per_second"

static const struct column gpu_columns[] = {
	{ "GPU", "gpu", CELL_NUMBER, false },
	{ "PCI", "pci", CELL_TEXT, false },
	{ "ARCH", "arch", CELL_TEXT, false },
	{ "VRAM", "vram_bytes", CELL_BYTES, false },
	{ "BUFFERS", "buffer_bytes", CELL_BYTES, false },
	{ "DISPATCH/S", RATE, CELL_RATE, false },
	{ "FAULTS", "faults", CELL_NUMBER, false },
	{ "STALLED", "stalled_queues", CELL_NUMBER, false },
	{ 0 },
};

static const struct column process_columns[] = {
	{ "PID", "pid", CELL_NUMBER, false },
	{ "USER", "user", CELL_TEXT, false },
	{ "JOB", "job", CELL_TEXT, true },
	{ "RANK", "rank", CELL_NUMBER, true },
	{ "LEVEL", "level", CELL_TEXT, false },
	{ "BUFFERS", "buffer_bytes", CELL_BYTES, false },
	{ "DISPATCH/S", RATE, CELL_RATE, false },
	{ "PROCESS", "process", CELL_TEXT, false },
	{ "NAMESPACE", "namespace", CELL_TEXT, true },
	{ "POD", "pod", CELL_TEXT, true },
	{ "CONTAINER", "container", CELL_TEXT, true },
	{ 0 },
};

static const struct column queue_columns[] = {
	{ "PID", "pid", CELL_NUMBER, false },
	{ "GPU", "gpu", CELL_NUMBER, false },
	{ "QUEUE", "engine", CELL_TEXT, false },
	{ "PENDING", "pending_text", CELL_NUMBER, false },
	{ "STALLED", "stalled_ns", CELL_DURATION, false },
	{ "PROCESS", "process", CELL_TEXT, false },
	{ 0 },
};

static const struct column incident_columns[] = {
	{ "TIME", "realtime_ns", CELL_DATE, false }, { "INCIDENT", "kind", CELL_TEXT, false },
	{ "CAUSE", "cause", CELL_TEXT, false },	     { "VERDICT", "verdict", CELL_TEXT, false },
	{ "GPU", "gpu", CELL_NUMBER, false },	     { "PID", "pid", CELL_NUMBER, false },
	{ "PROCESS", "process", CELL_TEXT, false },  { "JOB", "job", CELL_TEXT, true },
	{ "ID", "id", CELL_WHOLE_TEXT, false },	     { 0 },
};

bool top_answer_is_whole(json_object *answer)
{
	return member_count(answer, "time_ns") >= 0 && member_list(answer, "gpus") &&
	       member_list(answer, "processes") && member_list(answer, "incidents");
}

struct total {
	struct table_key key;
	s64 dispatches;
};

static void add_rates(json_object *answer, json_object *previous, const char *list, const char *id)
{
	json_object *now = member_list(answer, list), *before = member_list(previous, list);
	s64 elapsed = member_count(answer, "time_ns") - MAX(member_count(previous, "time_ns"), 0);
	g_autoptr(GHashTable) totals = table_new(g_free);

	for (size_t i = 0; before && i < json_object_array_length(before); i++) {
		json_object *row = json_object_array_get_idx(before, i);
		struct total *total = table_add(totals, member_count(row, id), 0, sizeof(*total));

		total->dispatches = member_count(row, "dispatches");
	}
	for (size_t i = 0; i < json_object_array_length(now); i++) {
		json_object *row = json_object_array_get_idx(now, i), *rate = NULL;
		const struct total *total = table_find(totals, member_count(row, id), 0);
		s64 dispatches = member_count(row, "dispatches");

		/* A total falls when the daemon restarts, or a pid is used again. */
		if (total && total->dispatches >= 0 && dispatches >= total->dispatches &&
		    elapsed > 0)
			rate = json_object_new_double((double)(dispatches - total->dispatches) *
						      NSEC_PER_SEC / elapsed);
		json_object_object_add(row, RATE, rate);
	}
}

void top_add_rates(json_object *answer, json_object *previous)
{
	add_rates(answer, previous, "gpus", "gpu");
	add_rates(answer, previous, "processes", "pid");
}

/* Puts the row with more of @key first. */
static int by_most(const void *first, const void *second, const char *key)
{
	double a =
		json_object_get_double(json_object_object_get(*(json_object *const *)first, key));
	double b =
		json_object_get_double(json_object_object_get(*(json_object *const *)second, key));

	return (a < b) - (a > b);
}

static int busiest_first(const void *a, const void *b)
{
	return by_most(a, b, RATE) ?: by_most(a, b, "buffer_bytes") ?: by_most(b, a, "pid");
}

static int stalled_first(const void *a, const void *b)
{
	return by_most(a, b, "stalled_ns") ?: by_most(a, b, "pending") ?: by_most(b, a, "pid");
}

static int newest_first(const void *a, const void *b)
{
	return by_most(a, b, "realtime_ns");
}

static json_object *pending_text(json_object *queue)
{
	s64 pending = member_count(queue, "pending");
	char text[32];

	if (pending < 0)
		return NULL;
	if (!g_strcmp0(member_text(queue, "engine"), "sdma"))
		return json_object_new_string(bytes_in_words(pending).text);
	g_snprintf(text, sizeof(text), "%lld packet%s", pending, pending == 1 ? "" : "s");
	return json_object_new_string(text);
}

static void copy_member(json_object *to, json_object *from, const char *key)
{
	json_object_object_add(to, key, json_object_get(json_object_object_get(from, key)));
}

static json_object *list_queues(json_object *processes)
{
	json_object *all = json_object_new_array();

	for (size_t i = 0; i < json_object_array_length(processes); i++) {
		json_object *process = json_object_array_get_idx(processes, i);
		json_object *queues = member_list(process, "queues");

		for (size_t j = 0; queues && j < json_object_array_length(queues); j++) {
			json_object *queue = json_object_array_get_idx(queues, j);

			copy_member(queue, process, "pid");
			copy_member(queue, process, "process");
			json_object_object_add(queue, "pending_text", pending_text(queue));
			json_object_array_add(all, json_object_get(queue));
		}
	}
	return all;
}

struct section {
	const struct column *columns;
	json_object *rows;
	int (*order)(const void *a, const void *b);
	size_t room; /* in lines, below its titles */
};

/* Deals out the lines in turn, so that no long list hides the others. */
static void share_height(struct section *sections, size_t count, u32 height)
{
	s64 left = height ? height - 1 : G_MAXINT64;

	for (bool dealt = true; dealt;) {
		dealt = false;
		for (struct section *section = sections; section < sections + count; section++) {
			/* The first row brings a blank line and the titles. */
			int cost = section->room ? 1 : 3;

			if (section->room == json_object_array_length(section->rows) || cost > left)
				continue;
			section->room++;
			left -= cost;
			dealt = true;
		}
	}
}

static void add_line(GString *frame, const char *line, u32 width)
{
	display_append(frame, line, width);
	g_string_append_c(frame, '\n');
}

static void add_section(GString *frame, const struct section *section, u32 width)
{
	size_t count = json_object_array_length(section->rows);
	size_t shown = section->room - (section->room < count);
	g_autoptr(GPtrArray) lines = NULL;
	g_autofree char *rest = NULL;

	if (section->order)
		json_object_array_sort(section->rows, section->order);
	lines = display_table(section->columns, section->rows);
	add_line(frame, "", width);
	for (size_t i = 0; i <= shown; i++)
		add_line(frame, lines->pdata[i], width);
	if (shown == count)
		return;
	rest = g_strdup_printf("(%zu more)", count - shown);
	add_line(frame, rest, width);
}

static void add_heading(GString *frame, json_object *answer, u32 width)
{
	size_t gpus = json_object_array_length(member_list(answer, "gpus"));
	size_t processes = json_object_array_length(member_list(answer, "processes"));
	g_autofree char *line = g_strdup_printf(
		"%s: %zu GPU%s, %zu process%s, level %s", member_text(answer, "host") ?: "-", gpus,
		gpus == 1 ? "" : "s", processes, processes == 1 ? "" : "es",
		member_text(answer, "level") ?: "-");
	g_autofree char *safe = printable(line);

	add_line(frame, safe, width);
}

char *top_frame(json_object *answer, struct screen_size size)
{
	g_autoptr(json_object) queues = list_queues(member_list(answer, "processes"));
	struct section sections[] = {
		{ gpu_columns, member_list(answer, "gpus"), NULL, 0 },
		{ process_columns, member_list(answer, "processes"), busiest_first, 0 },
		{ queue_columns, queues, stalled_first, 0 },
		{ incident_columns, member_list(answer, "incidents"), newest_first, 0 },
	};
	GString *frame = g_string_new(NULL);

	add_heading(frame, answer, size.width);
	share_height(sections, ARRAY_SIZE(sections), size.height);
	for (size_t i = 0; i < ARRAY_SIZE(sections); i++)
		if (sections[i].room)
			add_section(frame, &sections[i], size.width);
	return g_string_free(frame, false);
}
