// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <glib.h>

#include "cli/options.h"
#include "util/log.h"
#include "util/protocol.h"
#include "util/units.h"

/* Even with every byte escaped, a request then fits. */
#define JOB_BYTES_MAX (REQUEST_BYTES_MAX / 8)

u64 option_duration(struct argp_state *state, const char *text)
{
	u64 duration = parse_duration(text);

	if (!duration)
		argp_error(state, "'%s' is not a duration: give one such as 10, 500ms or 5m",
			   printable(text));
	return duration;
}

pid_t option_pid(struct argp_state *state, const char *text)
{
	guint64 number = 0;

	if (!g_ascii_string_to_unsigned(text, 10, 1, G_MAXINT32, &number, NULL))
		argp_error(state, "'%s' is not a pid: give a number, such as -p 4187",
			   printable(text));
	return number;
}

const char *option_job(struct argp_state *state, const char *text)
{
	/* An unset variable must not select every job. */
	if (!*text || strlen(text) > JOB_BYTES_MAX || !g_utf8_validate(text, -1, NULL))
		argp_error(state, "'%.64s' is not a job: give its id, such as --job 3187",
			   printable(text));
	return text;
}
