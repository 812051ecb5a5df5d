// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <stdio.h>
#include <string.h>

#include "lib/traces.h"
#include "lib/truth.h"

#define DIFFERENCES_SHOWN 8
#define EXACT_SLACK_NS	  (20 * NSEC_PER_USEC)

struct checker {
	struct comparison result;
	GHashTable *unmatched; /* key to a queue of the log's entries, oldest first */
	GHashTable *names;     /* symbol to name, according to c++filt */
	GHashTable *rings;     /* queue number to address */
	GHashTable *last_index;
};

static void differ(struct checker *checker, const char *what, json_object *decoded,
		   json_object *truth)
{
	if (checker->result.differences++ >= DIFFERENCES_SHOWN)
		return;
	printf("# %s\n#   trace: %.600s\n#   GPU:   %.600s\n", what,
	       json_object_to_json_string_ext(decoded, JSON_C_TO_STRING_PLAIN),
	       json_object_to_json_string_ext(truth, JSON_C_TO_STRING_PLAIN));
	fflush(stdout);
}

static bool is_work(json_object *object)
{
	static const char *const types[] = { "dispatch", "copy",   "fill",	"barrier",
					     "vendor",	 "packet", "migration", NULL };

	return g_strv_contains(types, text_of(object, "type"));
}

/* The runtime's own kernels do some of the copies that a program asks for, and others. */
static bool is_internal(json_object *truth)
{
	return has_text(truth, "internal", "true") || has_text(truth, "engine", "internal");
}

static char *packet_key(json_object *object, s64 ring)
{
	return g_strdup_printf("%lld %llx %lld", number_of(object, "pid"), ring,
			       number_of(object, "index"));
}

static char *transfer_key(json_object *object)
{
	if (has_text(object, "type", "migration") || has_text(object, "engine", "prefetch"))
		return g_strdup_printf("%lld migration", number_of(object, "pid"));
	return g_strdup_printf("%lld %s %s %lld", number_of(object, "pid"), text_of(object, "src"),
			       text_of(object, "dst"), number_of(object, "bytes"));
}

static void index_truth(struct checker *checker, json_object *truth)
{
	bool packet = number_of(truth, "index") >= 0 && !is_internal(truth);
	char *key = packet ? packet_key(truth, number_of(truth, "queue")) : transfer_key(truth);
	GQueue *same = g_hash_table_lookup(checker->unmatched, key) ?: g_queue_new();

	g_queue_push_tail(same, truth);
	g_hash_table_insert(checker->unmatched, key, same);
	if (has_text(truth, "type", "dispatch"))
		g_hash_table_insert(checker->names, (char *)text_of(truth, "kernel"), NULL);
}

static void demangle_names(GHashTable *names)
{
	char **symbols = (char **)g_hash_table_get_keys_as_array(names, NULL), **lines;

	g_file_set_contents("symbols", g_strjoinv("\n", symbols), -1, NULL);
	/* As arguments, because c++filt cuts long words that it reads. */
	lines = g_strsplit(run("ulimit -s 65536; xargs -r -s 1000000 -a symbols c++filt -ir").out,
			   "\n", -1);
	for (int i = 0; symbols[i] && lines[i]; i++)
		g_hash_table_insert(names, symbols[i], lines[i]);
}

static bool same_member(json_object *decoded, json_object *truth, const char *key)
{
	return json_object_equal(json_object_object_get(decoded, key),
				 json_object_object_get(truth, key));
}

static void check_times(struct checker *checker, json_object *decoded, json_object *truth)
{
	s64 earliest = number_of(decoded, "earliest_ns"), latest = number_of(decoded, "latest_ns");
	s64 start = number_of(truth, "start_ns"), end = number_of(truth, "end_ns");

	if (earliest < 0 || start < earliest || (latest >= 0 && end > latest))
		differ(checker, "the true interval is outside the bounds", decoded, truth);
	if (!has_text(decoded, "timing", "exact"))
		return;
	checker->result.exact++;
	if (llabs(number_of(decoded, "start_ns") - start) > (s64)EXACT_SLACK_NS ||
	    llabs(number_of(decoded, "end_ns") - end) > (s64)EXACT_SLACK_NS)
		differ(checker, "an exact time is wrong", decoded, truth);
}

static void check_pair(struct checker *checker, json_object *decoded, json_object *truth)
{
	struct comparison *result = &checker->result;
	bool same = has_text(decoded, "engine", "prefetch") || same_member(decoded, truth, "gpu");

	if (has_text(truth, "type", "dispatch")) {
		same &= has_text(decoded, "type", "dispatch") &&
			same_member(decoded, truth, "grid") &&
			same_member(decoded, truth, "workgroup") &&
			has_text(decoded, "kernel",
				 g_hash_table_lookup(checker->names, text_of(truth, "kernel")) ?:
												 "");
		result->dispatches++;
	} else if (has_text(truth, "type", "barrier") || has_text(truth, "type", "vendor")) {
		/* One that was consumed before it was read has no kind. */
		same &= has_text(decoded, "type", "barrier") || has_text(decoded, "type", "packet");
		result->barriers++;
	} else if (has_text(truth, "type", "migration")) {
		same &= same_member(decoded, truth, "bytes");
	} else {
		same &= same_member(decoded, truth, "type") && same_member(decoded, truth, "src") &&
			same_member(decoded, truth, "dst") && same_member(decoded, truth, "bytes");
		*(has_text(truth, "type", "copy") ? &result->copies : &result->fills) += 1;
	}
	if (!same)
		differ(checker, "they differ", decoded, truth);
	check_times(checker, decoded, truth);
	json_object_object_add(decoded, "truth", json_object_get(truth));
}

static void check_order(struct checker *checker, json_object *decoded)
{
	void *queue = GINT_TO_POINTER(number_of(decoded, "queue"));
	s64 next = GPOINTER_TO_SIZE(g_hash_table_lookup(checker->last_index, queue));

	if (next && number_of(decoded, "index") != next)
		differ(checker, "out of order, or after a gap", decoded, NULL);
	g_hash_table_insert(checker->last_index, queue,
			    GSIZE_TO_POINTER(number_of(decoded, "index") + 1));
}

/* Most tests run without the driver. */
static bool is_gap(json_object *decoded)
{
	return has_text(decoded, "type", "probe") &&
	       !g_str_has_prefix(text_of(decoded, "name"), "driver: ");
}

u32 count_gaps(GPtrArray *decoded)
{
	u32 gaps = 0;

	for (u32 i = 0; i < decoded->len; i++)
		gaps += is_gap(decoded->pdata[i]);
	return gaps;
}

static bool belongs_in_log(const struct checker *checker, json_object *decoded)
{
	if (has_text(decoded, "timing", "unknown") &&
	    first_with(checker->result.truth, "type", "fault"))
		return false;
	/* The CPU may do a blocking copy, and a batch's parts are merged by channel. */
	return !has_text(decoded, "call", "sync") && !has_text(decoded, "call", "file") &&
	       number_of(decoded, "parts") <= 1;
}

static void check_decoded(struct checker *checker, json_object *decoded)
{
	void *queue = GINT_TO_POINTER(number_of(decoded, "queue"));
	bool packet = number_of(decoded, "index") >= 0;
	g_autofree char *key = NULL;
	GQueue *same;

	if (has_text(decoded, "type", "queue"))
		g_hash_table_insert(checker->rings, queue,
				    GSIZE_TO_POINTER(number_of(decoded, "ring")));
	if (has_text(decoded, "type", "lost") || is_gap(decoded))
		differ(checker, "the trace is not whole", decoded, NULL);
	if (!is_work(decoded))
		return;
	if (packet)
		check_order(checker, decoded);
	key = packet ? packet_key(decoded,
				  GPOINTER_TO_SIZE(g_hash_table_lookup(checker->rings, queue))) :
		       transfer_key(decoded);
	same = g_hash_table_lookup(checker->unmatched, key);
	if (same && same->length)
		check_pair(checker, decoded, g_queue_pop_head(same));
	else if (belongs_in_log(checker, decoded))
		differ(checker, "the GPU never did this", decoded, NULL);
}

static void report_unmatched(void *key, void *same, void *checker)
{
	for (GList *link = ((GQueue *)same)->head; link; link = link->next)
		if (!is_internal(link->data))
			differ(checker, "missing from the trace", NULL, link->data);
}

struct comparison compare_with_gpu(enum comparison_scope scope)
{
	struct checker checker = {
		.result = { .decoded = decode_trace("out.bin"), .truth = load_lines("gpu.log") },
		.unmatched = g_hash_table_new(g_str_hash, g_str_equal),
		.names = g_hash_table_new(g_str_hash, g_str_equal),
		.rings = g_hash_table_new(NULL, NULL),
		.last_index = g_hash_table_new(NULL, NULL),
	};
	GPtrArray *decoded = checker.result.decoded, *truth = checker.result.truth;
	s64 began = scope == WHOLE_TRACE ? number_of(decoded->pdata[0], "time_ns") : 0;

	for (u32 i = 0; i < truth->len; i++)
		if (is_work(truth->pdata[i]) && number_of(truth->pdata[i], "start_ns") >= began)
			index_truth(&checker, truth->pdata[i]);
	demangle_names(checker.names);
	for (u32 i = 0; i < decoded->len; i++)
		check_decoded(&checker, decoded->pdata[i]);
	if (scope == WHOLE_TRACE)
		g_hash_table_foreach(checker.unmatched, report_unmatched, &checker);
	return checker.result;
}
