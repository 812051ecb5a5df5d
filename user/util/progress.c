// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <glib.h>

#include "util/clock.h"
#include "util/log.h"
#include "util/progress.h"
#include "util/units.h"

#define PERIOD_NS (250 * NSEC_PER_MSEC)

struct progress progress_start(u64 total)
{
	return (struct progress){ total, now_ns(), now_ns() };
}

void progress_show(struct progress *progress, u64 done)
{
	static const char full[] = "##############################";
	u64 now = now_ns();
	double part;

	if (now - progress->shown < PERIOD_NS || !done)
		return;
	progress->shown = now;
	if (!progress->total)
		return log_status("read %s", bytes_in_words(done).text);
	part = MIN((double)done / progress->total, 1);
	log_status("[%-*.*s] %3.0f%%, %.0f s to go", (int)strlen(full), (int)(part * strlen(full)),
		   full, 100 * part, (now - progress->started) * (1 - part) / part / NSEC_PER_SEC);
}
