// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The file that the viewer reads first: the panels, the tiles, the fields and a warning. */
#include "export/legion_archive.h"
#include "export/legion_tiling.h"
#include "model/selection.h"
#include "util/log.h"
#include "util/units.h"

#define LABEL_MAX 1024

static u8 *put_label(struct legion_file *file, u8 *at, const char *key, const char *text)
{
	return put_text(put_word(legion_file_make_room(file, at), key), text,
			strnlen(text, LABEL_MAX));
}

static u8 *begin_entry(struct legion_file *file, u8 *at, const char *type, u32 members,
		       const char *short_name, const char *long_name)
{
	at = put_map(put_word(put_map(at, 1), type), members);
	return put_label(file, put_label(file, at, "short_name", short_name), "long_name",
			 long_name);
}

/* Its @slots entries follow. Only a kind has a @style, and with it a summary. */
static u8 *begin_panel(struct legion_file *file, u8 *at, const char *short_name,
		       const char *long_name, const struct kind_style *style, u32 slots)
{
	at = put_word(begin_entry(file, at, "Panel", 4, short_name, long_name), "summary");
	if (style)
		at = put_colour(put_word(put_map(put_word(put_map(at, 1), "Summary"), 1), "color"),
				style->colour);
	else
		at = put_null(at);
	return put_array(put_word(at, "slots"), slots);
}

/* Labels are narrow, and the kind beside a slot already says "Channel" or "Memory". */
static const char *without_heading(const char *name)
{
	if (g_str_has_prefix(name, "Channel: ") || g_str_has_prefix(name, "Memory: "))
		return strchr(name, ' ') + 1;
	return name;
}

static u8 *put_kind(struct legion_file *file, u8 *at, const struct kind *kind)
{
	const struct kind_style *style = &kind_styles[kind->type];
	g_autoptr(GString) meaning = g_string_new(style->meaning);

	if (style->measure == MEASURE_BYTES)
		g_string_append_printf(meaning, "; 100%% is %s",
				       bytes_in_words(kind->capacity).text);
	at = begin_panel(file, at, style->name, meaning->str, style, kind->slots->len);
	for (u32 i = 0; i < kind->slots->len; i++) {
		const struct slot *slot = kind->slots->pdata[i];

		at = begin_entry(file, at, "Slot", 3, without_heading(slot->name), slot->name);
		at = put_number(put_word(at, "max_rows"), slot->rows);
	}
	return at;
}

static void name_node(const struct node *node, GString *brief, GString *full)
{
	const char *host = node->origin ? node->origin->host : "";

	if (!node->origin) {
		g_string_append(brief, "others");
		g_string_append(full, "What is beyond the limit on slots");
		return;
	}
	if (*host)
		g_string_append_printf(full, "%s, ", host);
	if (*host && (node->origin->hosts > 1 || !node->pid))
		g_string_append_printf(brief, "%s%s", host, node->pid ? " " : "");
	if (!node->pid) {
		g_string_append(brief, *host ? "" : "host");
		g_string_append(full, "outside any process");
		return;
	}
	if (node->rank != NO_RANK) {
		g_string_append_printf(brief, "rank %llu", node->rank);
		g_string_append_printf(full, "rank %llu, ", node->rank);
	} else {
		g_string_append_printf(brief, "pid %u", node->pid);
	}
	g_string_append_printf(full, "pid %u", node->pid);
	if (*node->name)
		g_string_append_printf(full, " (%s)", node->name);
}

static u8 *put_node(struct legion_file *file, u8 *at, const struct node *node)
{
	g_autoptr(GString) brief = g_string_new(NULL);
	g_autoptr(GString) full = g_string_new(NULL);
	u32 kinds = 0;

	name_node(node, brief, full);
	for (int type = 0; type < KIND_TYPES; type++)
		kinds += !!node->kinds[type];
	at = begin_panel(file, at, brief->str, full->str, NULL, kinds);
	for (int type = 0; type < KIND_TYPES; type++)
		if (node->kinds[type])
			at = put_kind(file, at, node->kinds[type]);
	return at;
}

static u8 *put_root(const struct archive *archive, u8 *at)
{
	g_autofree char *clock = g_strdup_printf("Time 0 is %llu ns", archive->zero);
	const GPtrArray *nodes = archive->panels.nodes;

	at = begin_panel(archive->file, at, "gputrace", clock, NULL, nodes->len);
	for (u32 i = 0; i < nodes->len; i++)
		at = put_node(archive->file, at, nodes->pdata[i]);
	return at;
}

static u8 *put_levels(const struct archive *archive, u8 *at)
{
	u32 levels = tiling_levels(archive->tiles);

	at = put_array(put_word(put_map(at, 1), "tiles"), levels);
	for (u32 level = 0; level < levels; level++) {
		g_autoptr(GArray) periods = tiling_level(archive->tiles, level);

		at = put_array(at, periods->len);
		for (u32 i = 0; i < periods->len; i++) {
			struct period period = g_array_index(periods, struct period, i);

			at = put_period(legion_file_make_room(archive->file, at), period.start,
					period.stop);
		}
	}
	return at;
}

static const char *field_name(u32 field)
{
	static const char *const names[FIELDS] = {
		[FIELD_TIME] = "time",
		[FIELD_BOUNDS] = "bounds",
		[FIELD_ITEMS] = "items",
	};

	return field < KEYS ? key_names[field] : names[field];
}

static u8 *put_schema(u8 *at)
{
	/* The viewer searches only text. */
	static const enum key searchable[] = { KEY_TIMING, KEY_GRID, KEY_KERNEL,  KEY_SRC,
					       KEY_DST,	   KEY_NOTE, KEY_ADDRESS, KEY_TRIGGER };

	at = put_map(put_word(put_map(at, 3), "field_ids"), FIELDS - 1);
	for (u32 field = 1; field < FIELDS; field++)
		at = put_number(put_word(at, field_name(field)), field);
	at = put_map(put_word(at, "field_names"), FIELDS - 1);
	for (u32 field = 1; field < FIELDS; field++)
		at = put_word(put_number(at, field), field_name(field));
	at = put_array(put_word(at, "searchable"), ARRAY_SIZE(searchable));
	for (size_t i = 0; i < ARRAY_SIZE(searchable); i++)
		at = put_number(at, searchable[i]);
	return at;
}

static void mention(GString *warning, const char *what, u64 count)
{
	if (count)
		g_string_append_printf(warning, " %s: %llu.", what, count);
}

static u8 *put_warning(const struct archive *archive, u8 *at)
{
	const struct caveats *caveats = &archive->caveats;
	g_autoptr(GString) warning = g_string_new(NULL);
	size_t limits;

	if (caveats->uncertainty_ns == G_MAXUINT64)
		g_string_append(warning, " The hosts' clocks differ by an unknown amount.");
	else if (caveats->uncertainty_ns)
		g_string_append_printf(warning, " The hosts' clocks differ by up to %s.",
				       time_in_words(caveats->uncertainty_ns).text);
	mention(warning, "Events lost", caveats->lost);
	mention(warning, "Probes not attached", caveats->missing_probes);
	mention(warning, "Items with estimated times", caveats->estimated);

	limits = warning->len;
	mention(warning, "Buffers shown without their lifetimes", caveats->unpaired_buffers);
	mention(warning, "Items left out for lack of rows", caveats->left_out);
	if (archive->panels.overflow)
		g_string_append(warning, " Some slots are merged in the node 'others'.");
	if (warning->len > limits && !archive->output->error)
		log_warning("the archive reached its limits.%s Select a part with --from and --to",
			    warning->str + limits);
	return warning->len ? put_word(at, warning->str + 1) : put_null(at);
}

void archive_write_info(struct archive *archive)
{
	struct period whole = tile_at(archive->tiles, 0)->period;
	struct legion_file *file = archive->file;
	u8 *at = put_map(legion_file_begin(file, "info"), 5);

	at = put_root(archive, put_word(at, "entry_info"));
	at = put_period(put_word(at, "interval"), whole.start, whole.stop);
	at = put_levels(archive, put_word(at, "tile_set"));
	at = put_schema(put_word(legion_file_make_room(file, at), "field_schema"));
	legion_file_end(file, put_warning(archive, put_word(at, "warning_message")));
}
