// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* All that reads traces, on well-formed ones that say anything at all. story.h has the input. */
#include <unistd.h>

#include "fuzz/command.h"
#include "fuzz/framing.h"
#include "fuzz/story.h"
#include "trace/ledger.h"
#include "trace/open_frame.h"
#include "trace/sieve.h"

#define TRACES_MAX 3

static const struct command commands[] = {
	{ cmd_decode, "decode -f perfetto -o -", OUTPUT_ANY },
	{ cmd_decode, "decode -f chrome -o -", OUTPUT_JSON },
	{ cmd_decode, "decode -f jsonl -o -", OUTPUT_JSON_LINES },
	{ cmd_decode, "decode -f csv -o DIRECTORY", OUTPUT_ANY },
	{ cmd_decode, "decode -f legion -o DIRECTORY", OUTPUT_ANY },
	{ cmd_decode, "decode --around-fault=9ms --gpu 0-1 -f chrome -o -", OUTPUT_JSON },
	{ cmd_explain, "explain", OUTPUT_TEXT },
	{ cmd_explain, "explain -v", OUTPUT_TEXT },
	{ cmd_explain, "explain --json", OUTPUT_JSON },
	{ cmd_report, "report", OUTPUT_TEXT },
	{ cmd_report, "report --json", OUTPUT_JSON },
	{ cmd_report, "report --from 1ms --to 30ms --kernel *e* --top 1", OUTPUT_TEXT },
	{ cmd_code, "code list --all", OUTPUT_TEXT },
	{ cmd_code, "code list --json", OUTPUT_JSON },
};

enum {
	READER_SIEVE = ARRAY_SIZE(commands),
	READER_LEDGER,
};

_Static_assert(READER_LEDGER + 1 == STORY_READERS, "some reader is never chosen");

struct draft {
	GString *trace;
	u32 sequence;
	struct open_frame frame;
};

static void add_frame(struct draft *draft, struct frame_header header, struct blob raw)
{
	header.sequence = draft->sequence++;
	append_frame(draft->trace, header, raw, 0);
}

static void next_frame(struct draft *draft, enum frame_kind kind)
{
	struct open_frame *frame = &draft->frame;

	if (frame->lasting)
		add_frame(draft, (struct frame_header){ .kind = FRAME_NOTICE },
			  (struct blob){ "", 0 });
	if (frame->header.records)
		add_frame(draft, frame->header,
			  (struct blob){ frame->raw, frame->header.raw_size });
	open_frame_reset(frame, kind);
}

/* Moves *@at on to the next trace's records. */
static int write_trace(const u8 **at, const u8 *end)
{
	g_autoptr(GString) trace = g_string_new(FIRST_LINE);
	struct frame_header last = { .kind = FRAME_END };
	static struct draft draft;
	struct record record;

	draft.trace = trace;
	draft.sequence = 0;
	while (story_next(at, end, &record) && record.type != MARK_NEXT_TRACE) {
		bool is_gap = record.type == MARK_GAP;
		u32 kind = is_gap || record_layout(record.type)->state ? FRAME_STATE : FRAME_EVENTS;

		if (is_gap || kind != draft.frame.header.kind)
			next_frame(&draft, kind);
		draft.sequence += is_gap;
		if (is_gap)
			continue;
		open_frame_add(&draft.frame, &record);
		last.last_time = record.time;
	}
	next_frame(&draft, FRAME_STATE);
	add_frame(&draft, last, (struct blob){ "", 0 });
	return file_of((struct blob){ trace->str, trace->len });
}

static void sift(int trace)
{
	g_autoptr(GHashTable) processes = g_hash_table_new(NULL, NULL);
	struct sieve_request request = { processes, 1, G_MAXINT64 };

	g_hash_table_add(processes, GUINT_TO_POINTER(1));
	g_assert_false(trace_sieve(trace, &request, file_of((struct blob){ "", 0 })));
}

static void count_bytes(void *total, const struct record *record)
{
	g_autofree u8 *bytes = g_malloc(record_size_bound(record));

	*(size_t *)total += codec_encode_alone(record, bytes) - bytes;
}

/* So small that an input overfills it */
static void keep_ledger(const u8 *at, const u8 *end)
{
	const struct ledger_limits limits = { MiB, KiB, true };
	struct ledger *ledger = ledger_new(limits);
	struct record record;
	size_t total = 0;
	u64 time = 0;

	while (story_next(&at, end, &record)) {
		if (!record_layout(record.type)) {
			ledger_expire(ledger, time);
			continue;
		}
		ledger_add(ledger, &record);
		time = record.time;
	}
	ledger_for_each(ledger, count_bytes, &total);
	g_assert_cmpuint(total, <=, limits.encoded);
	ledger_free(ledger);
}

static void run_on(const struct command *command, const int *traces, u32 count)
{
	int status = run_command(command, traces, command->run == cmd_code ? 1 : count);

	/* Only a selection can fail, for want of what it names. */
	g_assert_true(status == STATUS_SUCCESS || status == STATUS_DAMAGED ||
		      strstr(command->line, "--around-fault") || strstr(command->line, "--from"));
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	const u8 *at = data + !!size, *end = data + size;
	u32 reader = size ? *data % STORY_READERS : 0, count = 0;
	int traces[TRACES_MAX];

	if (reader == READER_LEDGER) {
		keep_ledger(at, end);
		return 0;
	}
	do
		traces[count++] = write_trace(&at, end);
	while (at < end && count < TRACES_MAX);
	if (reader == READER_SIEVE)
		sift(traces[0]);
	else
		run_on(&commands[reader], traces, count);
	while (count)
		close(traces[--count]);
	return 0;
}
