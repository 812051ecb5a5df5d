// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>

#include "cli/commands.h"
#include "cli/display.h"
#include "cli/options.h"
#include "cli/top_frame.h"
#include "util/clock.h"
#include "util/log.h"

#define DELAY_DEFAULT NSEC_PER_SEC
/* Each answer takes the daemon from its capture. */
#define DELAY_MIN (50 * NSEC_PER_MSEC)

enum {
	OPTION_JSON = 256,
};

struct top {
	struct client client;
	guint64 count; /* of frames, or 0 */
	u64 delay_ns;
	bool json;

	struct screen screen;
	json_object *answer; /* the latest */
};

static const struct argp_option option_table[] = {
	{ "count", 'n', "COUNT", 0,
	  "Stop after this many frames; the default is 1, unless the view is live", 0 },
	{ "delay", 'd', "DELAY", 0, "The time between frames; default 1s", 0 },
	{ "json", OPTION_JSON, NULL, 0, "Write each frame as a line of JSON", 0 },
	{ 0 },
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct top *top = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &top->client;
		return 0;
	case 'n':
		if (!g_ascii_string_to_unsigned(arg, 10, 1, G_MAXINT64, &top->count, NULL))
			argp_error(state, "'%s' is not a count: give 1 or more", printable(arg));
		return 0;
	case 'd':
		top->delay_ns = option_duration(state, arg);
		if (top->delay_ns < DELAY_MIN)
			argp_error(state, "'%s' is too short a delay: give 50ms or more",
				   printable(arg));
		return 0;
	case OPTION_JSON:
		top->json = true;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	.options = option_table,
	.parser = parse_option,
	.doc = "Show the GPUs, processes, queues and recent incidents that gputraced sees.\v"
	       "On a terminal the view is live, and q quits. Examples:\n"
	       "  gputrace top -d 5\n"
	       "  gputrace top -n 60 --json >minute.jsonl\n"
	       "\n"
	       "Root sees every process, and other users their own.",
	.children = client_options,
};

static int refresh(struct top *top)
{
	g_autoptr(json_object) request = client_request("top");
	g_autoptr(json_object) answer = NULL;
	int err = client_ask(&top->client, request, &answer);

	client_hang_up(&top->client);
	if (err)
		return err;
	if (!top_answer_is_whole(answer))
		return client_report_garbled(&top->client);
	top_add_rates(answer, top->answer);
	json_object_put(top->answer);
	top->answer = g_steal_pointer(&answer);
	return 0;
}

static int print_frame(struct top *top)
{
	g_autofree char *frame = NULL;

	if (top->json)
		return display_print_json(json_object_to_json_string_ext(
			top->answer, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE));
	frame = top_frame(top->answer, (struct screen_size){ .width = screen_size().width });
	return display_print(frame);
}

/* The first answer serves only for the first frame's rates, so it is not followed by a long wait.
 */
static u64 delay_before(const struct top *top, u64 frame)
{
	return frame ? top->delay_ns : MIN(top->delay_ns, DELAY_DEFAULT);
}

static int print_frames(struct top *top)
{
	int err = refresh(top);

	for (u64 frame = 0; !err && frame < (top->count ?: 1); frame++) {
		g_usleep(delay_before(top, frame) / NSEC_PER_USEC);
		err = refresh(top);
		if (!err && frame && !top->json)
			err = display_print("\n");
		err = err ?: print_frame(top);
	}
	return err;
}

static int draw(struct top *top)
{
	g_autofree char *frame = top_frame(top->answer, screen_size());
	int err = screen_draw(frame);

	return err ? log_error(err, "cannot write to the terminal: %s", g_strerror(-err)) : 0;
}

/* Keys and signals are attended to even while the daemon is silent. */
static int attend(void *context, int fd, u64 deadline)
{
	struct top *top = context;
	int err;

	do
		err = screen_wait(&top->screen, fd, deadline);
	while (err == -EAGAIN && !draw(top));
	return err;
}

static int draw_frames(struct top *top)
{
	int err = 0;

	top->client.wait = attend;
	top->client.context = top;
	for (u64 frame = 0; !err && (!top->count || frame < top->count); frame++) {
		err = draw(top) ?: attend(top, -1, now_ns() + delay_before(top, frame));
		if (err == -ETIMEDOUT)
			err = refresh(top);
	}
	return err;
}

static int show_live(struct top *top)
{
	g_autofree char *error = NULL;
	int err = refresh(top);

	if (err)
		return err;
	err = screen_open(&top->screen);
	if (err)
		return log_error(err, "cannot take over the terminal: %s; pipe the output to cat",
				 g_strerror(-err));
	/* A message would vanish with the view. */
	log_divert(&error);
	err = draw_frames(top);
	log_divert(NULL);
	screen_close(&top->screen);
	if (error)
		return log_error(err, "%s", error);
	/* So would the last frame of a count. */
	return err == -ECANCELED ? 0 : print_frame(top);
}

int cmd_top(int argc, char **argv)
{
	struct top top = { .delay_ns = DELAY_DEFAULT };
	int err;

	if (argp_parse(&argp, argc, argv, 0, NULL, &top))
		return STATUS_USAGE;
	err = !top.json && screen_is_usable() ? show_live(&top) : print_frames(&top);
	json_object_put(top.answer);
	if (top.screen.fatal_signal)
		return STATUS_SIGNAL + top.screen.fatal_signal;
	return err ? STATUS_FAILURE : STATUS_SUCCESS;
}
