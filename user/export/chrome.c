// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Chrome's Trace Event JSON, an event a line. It has only threads, so each lane poses as one. */
#include <math.h>

#include "export/export.h"
#include "export/json.h"
#include "export/tracks.h"

#define OPENING "{\"displayTimeUnit\":\"ns\",\"traceEvents\":["
#define DEL	0x7f
/* Up to here a double holds microseconds to better than a nanosecond. */
#define EXACT_NS_MAX (1ULL << 50)

struct chrome {
	struct outfile *output;
	struct tracks *tracks;
	struct caption caption;
};

static void put_microseconds(struct json_line *line, u64 ns)
{
	u32 fraction = ns % NSEC_PER_USEC;

	json_put_decimal(line, ns / NSEC_PER_USEC);
	*line->end++ = '.';
	*line->end++ = '0' + fraction / 100;
	*line->end++ = '0' + fraction / 10 % 10;
	*line->end++ = '0' + fraction % 10;
}

/*
 * Perfetto multiplies a duration by 1000 and rounds down, so 1.001 would lose a nanosecond, and a
 * range might end before its child. Such a duration is written as the next double.
 */
static void put_duration(struct json_line *line, u64 ns)
{
	double microseconds = (double)ns / NSEC_PER_USEC;
	char text[G_ASCII_DTOSTR_BUF_SIZE];

	json_key(line, "dur");
	if (ns < EXACT_NS_MAX && (u64)(microseconds * NSEC_PER_USEC) < ns)
		json_put(line,
			 g_ascii_dtostr(text, sizeof(text), nextafter(microseconds, INFINITY)));
	else
		put_microseconds(line, ns);
}

/* JSON allows a DEL in a string, but Perfetto then refuses the whole file. */
static void put_text(struct json_line *line, const char *text)
{
	g_autoptr(GString) escaped = NULL;
	u8 *start = line->end;

	json_put_string(line, text);
	if (!strchr(text, DEL))
		return;
	escaped = g_string_new(NULL);
	for (const u8 *at = start; at < line->end; at++) {
		if (*at == DEL)
			g_string_append(escaped, "\\u007f");
		else
			g_string_append_c(escaped, (char)*at);
	}
	line->end = mempcpy(start, escaped->str, escaped->len);
}

static __always_inline struct json_line begin_event(struct outfile *output, const char *phase,
						    struct track_id id, const char *name)
{
	struct json_line line = { outfile_reserve(output) };

	if (output->flushed || line.end > output->buffer + strlen(OPENING))
		json_put(&line, ",");
	json_put(&line, "\n{\"ph\":\"");
	json_put(&line, phase);
	json_put(&line, "\"");
	json_number(&line, "pid", id.pid);
	json_number(&line, "tid", id.lane ? MADE_UP_IDS + id.lane : id.tid ?: id.pid);
	json_key(&line, "name");
	put_text(&line, name);
	return line;
}

static void put_time(struct json_line *line, u64 ns)
{
	json_key(line, "ts");
	put_microseconds(line, ns);
}

static __always_inline void end_event(struct outfile *output, struct json_line *line,
				      const char *ending)
{
	json_put(line, ending);
	output->end = line->end;
}

static void write_name(struct outfile *output, const char *what, struct track_id id,
		       const char *name)
{
	struct json_line line = begin_event(output, "M", id, what);

	json_put(&line, ",\"args\":{\"name\":");
	put_text(&line, name);
	end_event(output, &line, "}}");
}

static void describe_process(struct outfile *output, u32 pid, u32 order, const char *name)
{
	struct track_id id = { .pid = pid };
	struct json_line line;

	if (!name)
		return;
	write_name(output, "process_name", id, name);
	line = begin_event(output, "M", id, "process_sort_index");
	json_put(&line, ",\"args\":{\"sort_index\":");
	json_put_decimal(&line, order);
	end_event(output, &line, "}}");
}

static void describe_thread(struct outfile *output, struct track_id id, const char *name)
{
	if (name)
		write_name(output, "thread_name", id, name);
}

static void describe_lane(struct outfile *output, struct track_id id, u32 parent, const char *name)
{
	write_name(output, "thread_name", id, name);
}

static void write_notice(struct outfile *output, struct track_id id, u64 time, const char *title)
{
	struct json_line line = begin_event(output, "i", id, title);

	put_time(&line, time);
	end_event(output, &line, ",\"cat\":\"" CATEGORY_NOTICE "\"}");
}

static const struct track_writer track_writer = {
	.needs_processes = true,
	.process = describe_process,
	.thread = describe_thread,
	.lane = describe_lane,
	.notice = write_notice,
};

/* It is an empty slice, since an arrow cannot leave an instant. */
static void write_submission(struct outfile *output, const struct event *event,
			     const struct submission *submission)
{
	struct json_line line = begin_event(output, "X", submission->thread,
					    stock_titles[TITLE_SUBMIT + event->type]);

	put_time(&line, submission->time);
	json_number(&line, "bind_id", submission->flow);
	end_event(output, &line, ",\"flow_out\":true,\"dur\":0,\"cat\":\"" CATEGORY_SUBMIT "\"}");
}

static void put_annotations(struct json_line *line, const struct caption *caption)
{
	json_put(line, ",\"args\":{");
	for (u32 i = 0; i < caption->annotation_count; i++) {
		const struct annotation *annotation = &caption->annotations[i];

		if (i)
			json_put(line, ",");
		json_put_string(line, key_names[annotation->key]);
		json_put(line, ":");
		if (annotation->kind == ANNOTATION_NUMBER)
			json_put_decimal(line, annotation->number);
		else if (annotation->kind == ANNOTATION_ADDRESS)
			json_put_address(line, annotation->number);
		else
			put_text(line, annotation->text);
	}
	json_put(line, "}");
}

static void write_caption(struct chrome *chrome, const struct event *event)
{
	struct caption *caption = &chrome->caption;
	struct track_id track = track_of_caption(chrome->tracks, caption);
	struct submission submission;
	bool submitted = tracks_find_submission(chrome->tracks, event, caption->start, &submission);
	struct json_line line;

	if (submitted)
		write_submission(chrome->output, event, &submission);
	line = begin_event(chrome->output, caption->is_instant ? "i" : "X", track, caption->title);
	json_string(&line, "cat", event_type_name(event->type));
	put_time(&line, caption->start);
	if (!caption->is_instant)
		put_duration(&line, caption->end - caption->start);
	if (submitted) {
		json_number(&line, "bind_id", submission.flow);
		json_flag(&line, "flow_in", true);
	}
	put_annotations(&line, caption);
	end_event(chrome->output, &line, "}");
}

static void write_reading(struct chrome *chrome, const struct reading *reading)
{
	struct track_id process = { .pid = track_of_counter(chrome->tracks, &reading->place).pid };
	g_autofree char *name = track_name(chrome->tracks, &reading->place);
	struct json_line line = begin_event(chrome->output, "C", process, name);

	put_time(&line, reading->time);
	json_put(&line, ",\"args\":{\"bytes\":");
	json_put_decimal(&line, reading->bytes);
	end_event(chrome->output, &line, "}}");
}

static void chrome_write(void *exporter, const struct event *event)
{
	struct reading readings[READINGS_MAX];
	struct chrome *chrome = exporter;

	if (event_has_record(event))
		tracks_learn(chrome->tracks, event);
	for (u32 i = 0, count = readings_of_event(readings, event); i < count; i++)
		write_reading(chrome, &readings[i]);
	if (caption_event(&chrome->caption, event))
		write_caption(chrome, event);
}

static void write_text(struct outfile *output, const char *text)
{
	end_event(output, &(struct json_line){ outfile_reserve(output) }, text);
}

static void *chrome_open(struct outfile *output)
{
	struct chrome *chrome = g_new0(struct chrome, 1);

	chrome->output = output;
	chrome->tracks = tracks_new(output, &track_writer);
	write_text(output, OPENING);
	return chrome;
}

static void chrome_next_trace(void *exporter, const struct origin *origin)
{
	struct chrome *chrome = exporter;

	chrome->caption.now = 0;
	tracks_next_trace(chrome->tracks, origin);
}

static void chrome_close(void *exporter)
{
	struct chrome *chrome = exporter;

	tracks_close(chrome->tracks);
	write_text(chrome->output, "\n]}\n");
	g_free(chrome);
}

const struct export_format chrome_format = {
	.name = "chrome",
	.extension = ".json",
	.summary = "Trace Event JSON, for tools that cannot read Perfetto's own format",
	/* The longest string in V8, and so the most that a viewer can parse in one piece */
	.viewer_bytes = 512 * MiB,
	.viewer = "open it at https://ui.perfetto.dev",
	.open = chrome_open,
	.write = chrome_write,
	.next_trace = chrome_next_trace,
	.close = chrome_close,
};
