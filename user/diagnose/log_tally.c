// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "diagnose/log_tally.h"
#include "util/compare.h"

/* Writers, that is GPUs or processes, that may be in the middle of a message */
#define OPEN_MAX 1024
/* The lines of one message lie no further apart than this. */
#define NEARBY_LINES 1000
/* Other tools print "Kernel Name:" too, so without a rank it has to be close. */
#define NEARBY_UNLABELLED_LINES 30

struct log_tally {
	GHashTable *open;     /* writer -> its last message, to which lines may still add */
	GHashTable *waiting;  /* writer -> what adds to its next message */
	GHashTable *distinct; /* identity -> an entry of @messages */
	GPtrArray *messages;
	u64 next_order;
	u64 full_at; /* messages that began earlier still get in */
	u64 left_out;
};

struct log_tally *log_tally_new(void)
{
	struct log_tally *tally = g_new0(struct log_tally, 1);

	tally->open = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	tally->waiting = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, message_free);
	tally->distinct = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	tally->messages = g_ptr_array_new_with_free_func(message_free);
	tally->full_at = G_MAXUINT64;
	return tally;
}

static char *identity_of(const struct message *message)
{
	GString *identity = g_string_new(message_kind_name(message->kind));

	for (int i = 0; i < IDENTIFYING_FIELDS; i++) {
		g_string_append_c(identity, '\n');
		if (message->fields[i])
			g_string_append(identity, message->fields[i]);
	}
	return g_string_free(identity, false);
}

static void add_repeat(struct message *first, struct message *repeat)
{
	/* In a storm, the register is often read after it was cleared. */
	bool better_status = !message_has_valid_status(first) && message_has_valid_status(repeat);

	first->count += repeat->count;
	for (int i = FIELD_STATUS; better_status && i < FIELDS; i++) {
		g_free(first->fields[i]);
		first->fields[i] = g_steal_pointer(&repeat->fields[i]);
	}
}

static void count_message(struct log_tally *tally, struct message *message)
{
	g_autofree char *identity = identity_of(message);
	struct message *first = g_hash_table_lookup(tally->distinct, identity);

	if (first) {
		add_repeat(first, message);
	} else if (message->order >= tally->full_at) {
		tally->left_out += message->count;
	} else {
		g_hash_table_insert(tally->distinct, g_steal_pointer(&identity), message);
		g_ptr_array_add(tally->messages, message);
		if (tally->messages->len == LOG_FAULTS_MAX)
			tally->full_at = tally->next_order;
		return;
	}
	message_free(message);
}

static int compare_order(const void *a, const void *b)
{
	const struct message *first = a, *second = b;

	return COMPARE(first->order, second->order);
}

static int compare_entries(const void *a, const void *b)
{
	return compare_order(*(void *const *)a, *(void *const *)b);
}

static void close_all(struct log_tally *tally)
{
	GList *open = g_list_sort(g_hash_table_get_values(tally->open), compare_order);

	for (GList *at = open; at; at = at->next)
		count_message(tally, at->data);
	g_list_free(open);
	g_hash_table_remove_all(tally->open);
}

static char *writer_of(const struct message *message, bool with_gpu)
{
	char *const *fields = message->fields;
	bool driver = message_is_from_driver(message);
	/* A headline may come between the lines of one message. */
	const char *program = driver				? "driver" :
			      message->kind == MESSAGE_HEADLINE ? "gputrace" :
								  "job";
	const char *part = driver ? (with_gpu ? fields[FIELD_BDF] : NULL) : fields[FIELD_RANK];

	return g_strjoin("\n", program, fields[FIELD_HOST] ?: "", fields[FIELD_LABEL] ?: "",
			 part ?: "", NULL);
}

static bool is_near(const struct message *earlier, const struct message *later)
{
	bool labelled = message_is_from_driver(later) || later->fields[FIELD_RANK];
	u64 lines = later->newlines ? later->newlines - earlier->newlines :
				      later->returns - earlier->returns;

	return lines <= (labelled ? NEARBY_LINES : NEARBY_UNLABELLED_LINES);
}

static void keep_waiting(struct log_tally *tally, struct message *message)
{
	char *writer = writer_of(message, false);
	struct message *other = g_hash_table_lookup(tally->waiting, writer);
	char **kernel = &message->fields[FIELD_KERNEL];

	/* Of two names from processes that cannot be told apart, neither is known to be next. */
	if (other && is_near(other, message) && g_strcmp0(other->fields[FIELD_KERNEL], *kernel))
		g_clear_pointer(kernel, g_free);
	if (g_hash_table_size(tally->waiting) >= OPEN_MAX)
		g_hash_table_remove_all(tally->waiting);
	g_hash_table_insert(tally->waiting, writer, message);
}

static void take_waiting(struct log_tally *tally, struct message *message)
{
	g_autofree char *writer = writer_of(message, false);
	struct message *waiting = g_hash_table_lookup(tally->waiting, writer);

	if (waiting && is_near(waiting, message))
		message_take_fields(message, waiting);
	g_hash_table_remove(tally->waiting, writer);
}

static void begin(struct log_tally *tally, const char *writer, struct message *message)
{
	struct message *last = g_hash_table_lookup(tally->open, writer);

	if (last)
		count_message(tally, last);
	else if (g_hash_table_size(tally->open) >= OPEN_MAX)
		close_all(tally);
	if (message->kind == MESSAGE_QUEUE_ERROR || message->kind == MESSAGE_KERNEL_FAULT)
		take_waiting(tally, message);
	if (message->fields[FIELD_REPEATS])
		message->count = MAX(g_ascii_strtoull(message->fields[FIELD_REPEATS], NULL, 10), 1);
	message->order = tally->next_order++;
	g_hash_table_insert(tally->open, g_strdup(writer), message);
}

static bool adds_to_block(const struct message *block, const struct message *detail)
{
	/* The driver names the process before the address. */
	if (detail->fields[FIELD_PID])
		return !block->fields[FIELD_PAGE_LINE];
	if (detail->fields[FIELD_RECOVERY])
		return true;
	if (detail->fields[FIELD_PAGE_LINE] && block->fields[FIELD_PAGE_LINE])
		return false;
	return block->kind == MESSAGE_KERNEL_FAULT;
}

static bool adds_to(const struct message *last, const struct message *message)
{
	if (!last || !is_near(last, message))
		return false;
	switch (message->kind) {
	case MESSAGE_KERNEL_DETAIL:
		return adds_to_block(last, message);
	case MESSAGE_OPENMP_DETAIL:
		return last->kind == MESSAGE_OPENMP_FAULT &&
		       !g_strcmp0(last->fields[FIELD_ADDRESS], message->fields[FIELD_ADDRESS]);
	default:
		return false;
	}
}

/* "Kernel Name:" goes to standard output, whose buffer may be flushed after the error. */
static void take_late_name(struct log_tally *tally, const char *writer)
{
	struct message *last = g_hash_table_lookup(tally->open, writer);
	struct message *name = g_hash_table_lookup(tally->waiting, writer);

	if (last && name && last->kind == MESSAGE_QUEUE_ERROR && name->order > last->order &&
	    is_near(last, name))
		message_take_fields(last, name);
}

static bool is_taken_back_by(const struct message *hang, const struct message *retraction)
{
	static const enum field writer[] = { FIELD_RANK, FIELD_HOST, FIELD_LABEL };

	for (size_t i = 0; i < ARRAY_SIZE(writer); i++)
		if (retraction->fields[writer[i]] &&
		    g_strcmp0(hang->fields[writer[i]], retraction->fields[writer[i]]))
			return false;
	return hang->kind == MESSAGE_HEADLINE && message_incident_kind(hang) == INCIDENT_HANG;
}

/* The retraction names no process, so it is taken for that of the latest hang. */
static void take_back_hang(struct log_tally *tally, const struct message *retraction)
{
	g_autoptr(GList) open = g_hash_table_get_values(tally->open);
	g_autoptr(GPtrArray) all = g_ptr_array_new();
	struct message *latest = NULL;

	g_ptr_array_extend(all, tally->messages, NULL, NULL);
	for (GList *at = open; at; at = at->next)
		g_ptr_array_add(all, at->data);
	for (u32 i = 0; i < all->len; i++) {
		struct message *message = all->pdata[i];

		if (message->count && is_taken_back_by(message, retraction) &&
		    (!latest || message->order > latest->order))
			latest = message;
	}
	if (latest)
		latest->count--;
}

void log_tally_add(struct log_tally *tally, struct message *message)
{
	g_autofree char *writer = writer_of(message, true);
	struct message *last = g_hash_table_lookup(tally->open, writer);

	if (message->kind < INCIDENT_MESSAGES) {
		begin(tally, writer, message);
	} else if (message->kind == MESSAGE_KERNEL_NAME || message->kind == MESSAGE_SUPPRESSED) {
		message->order = tally->next_order++;
		keep_waiting(tally, message);
	} else if (message->kind == MESSAGE_NO_HANG) {
		take_back_hang(tally, message);
		message_free(message);
	} else if (adds_to(last, message)) {
		message_take_fields(last, message);
		message_free(message);
	} else if (message->fields[FIELD_BDF] &&
		   (message->fields[FIELD_PAGE_LINE] || message->fields[FIELD_STATUS])) {
		/* The block's first line has scrolled away, or grep has dropped it. */
		message->kind = MESSAGE_KERNEL_FAULT;
		begin(tally, writer, message);
	} else {
		message_free(message);
	}
}

GPtrArray *log_tally_finish(struct log_tally *tally, u64 *left_out)
{
	GPtrArray *messages = tally->messages;
	GHashTableIter iterator;
	void *writer;

	g_hash_table_iter_init(&iterator, tally->waiting);
	while (g_hash_table_iter_next(&iterator, &writer, NULL))
		take_late_name(tally, writer);
	close_all(tally);
	for (u32 i = messages->len; i--;)
		if (!((struct message *)messages->pdata[i])->count)
			g_ptr_array_remove_index(messages, i);
	g_ptr_array_sort(messages, compare_entries);
	for (u32 i = LOG_FAULTS_MAX; i < messages->len; i++)
		tally->left_out += ((struct message *)messages->pdata[i])->count;
	g_ptr_array_set_size(messages, MIN(messages->len, LOG_FAULTS_MAX));
	*left_out = tally->left_out;
	g_hash_table_unref(tally->open);
	g_hash_table_unref(tally->waiting);
	g_hash_table_unref(tally->distinct);
	g_free(tally);
	return messages;
}
