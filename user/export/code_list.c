// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "export/code.h"
#include "export/json.h"
#include "util/log.h"
#include "util/short_name.h"
#include "util/units.h"

#define KERNELS_SHOWN 10
#define NAME_WIDTH    100

static __printf(3, 4) void print_row(FILE *out, const char *label, const char *format, ...)
{
	g_autofree char *text = NULL, *safe = NULL;
	va_list arguments;

	va_start(arguments, format);
	text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	safe = printable(text);
	fprintf(out, "  %-9s%s\n", label, safe);
}

static void print_origins(FILE *out, const struct code_entry *entry)
{
	u64 others = entry->loads;

	for (u32 i = 0; i < entry->origins->len; i++) {
		struct code_origin *origin = &g_array_index(entry->origins, struct code_origin, i);
		const char *uri = *origin->uri ? origin->uri : "unknown";

		if (origin->loads == 1)
			print_row(out, "origin", "%s", uri);
		else
			print_row(out, "origin", "%s, loaded %llu times", uri, origin->loads);
		others -= origin->loads;
	}
	if (others)
		print_row(out, "origin", "others, loaded %llu times", others);
}

static void print_kernels(FILE *out, struct catalogue *catalogue, const struct code_entry *entry,
			  bool all)
{
	u32 named = entry->kernels->len, shown = all ? named : MIN(named, KERNELS_SHOWN);

	if (named < entry->kernel_count)
		print_row(out, "kernels", "%u, of which %u are named", entry->kernel_count, named);
	else
		print_row(out, "kernels", "%u", named);
	for (u32 i = 0; i < shown; i++) {
		struct code_kernel *kernel = &g_array_index(entry->kernels, struct code_kernel, i);
		const char *name = catalogue_kernel_name(catalogue, kernel->id) ?: "unnamed";
		g_autofree char *brief = all ? NULL : short_name(name, NAME_WIDTH);

		if (kernel->dispatches)
			print_row(out, "", "%s  (%llu dispatch%s)", brief ?: name,
				  kernel->dispatches, kernel->dispatches == 1 ? "" : "es");
		else
			print_row(out, "", "%s", brief ?: name);
	}
	if (shown < named)
		print_row(out, "", "and %u more, which --all shows", named - shown);
}

void code_list_text(FILE *out, struct catalogue *catalogue, bool all_kernels)
{
	const GPtrArray *entries = catalogue_entries(catalogue);

	for (u32 i = 0; i < entries->len; i++) {
		const struct code_entry *entry = entries->pdata[i];
		g_autofree char *absence =
			entry->storage == CODE_STORED ? NULL : code_absence(entry);

		fprintf(out, "%s%s\n", i ? "\n" : "", *entry->sha256 ? entry->sha256 : "no hash");
		print_origins(out, entry);
		if (*entry->arch)
			print_row(out, "arch", "%s", entry->arch);
		if (*entry->sha256)
			print_row(out, "size", "%s", bytes_in_words(entry->bytes).text);
		print_row(out, "stored", "%s%s", absence ? "no: " : "yes", absence ?: "");
		if (entry->bytes)
			print_kernels(out, catalogue, entry, all_kernels);
	}
}

/* Each piece has at most two of the trace's strings, so it fits in what an outfile reserves. */
static struct json_line next_piece(struct outfile *output, struct json_line line, const char *start)
{
	output->end = line.end;
	line.end = outfile_reserve(output);
	json_put(&line, start);
	return line;
}

static struct json_line put_entry(struct outfile *output, struct json_line line,
				  struct catalogue *catalogue, const struct code_entry *entry)
{
	json_put_string(&line, *entry->sha256 ? entry->sha256 : NULL);
	json_nonempty(&line, "arch", entry->arch);
	json_number_if(&line, "bytes", *entry->sha256, entry->bytes);
	json_flag(&line, "stored", entry->storage == CODE_STORED);
	json_string(&line, "storage", code_storage_name(entry->storage));
	json_number(&line, "loads", entry->loads);
	json_number_if(&line, "kernel_count", entry->bytes, entry->kernel_count);
	json_put(&line, ",\"origins\":[");
	for (u32 i = 0; i < entry->origins->len; i++) {
		struct code_origin *origin = &g_array_index(entry->origins, struct code_origin, i);

		line = next_piece(output, line, i ? ",{\"uri\":" : "{\"uri\":");
		json_put_string(&line, *origin->uri ? origin->uri : NULL);
		json_number(&line, "loads", origin->loads);
		json_put(&line, "}");
	}
	json_put(&line, "],\"kernels\":[");
	for (u32 i = 0; i < entry->kernels->len; i++) {
		struct code_kernel *kernel = &g_array_index(entry->kernels, struct code_kernel, i);

		line = next_piece(output, line, i ? ",{\"name\":" : "{\"name\":");
		json_put_string(&line, catalogue_kernel_name(catalogue, kernel->id));
		json_string(&line, "symbol", catalogue_kernel_symbol(catalogue, kernel->id));
		json_number(&line, "dispatches", kernel->dispatches);
		json_put(&line, "}");
	}
	json_put(&line, "]}");
	return line;
}

void code_list_json(struct outfile *output, struct catalogue *catalogue)
{
	const GPtrArray *entries = catalogue_entries(catalogue);
	struct json_line line = { outfile_reserve(output) };

	json_put(&line, "{\"code_objects\":[");
	for (u32 i = 0; i < entries->len; i++) {
		line = next_piece(output, line, i ? ",{\"sha256\":" : "{\"sha256\":");
		line = put_entry(output, line, catalogue, entries->pdata[i]);
	}
	json_put(&line, "]}\n");
	output->end = line.end;
}
