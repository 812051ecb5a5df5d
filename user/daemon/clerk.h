/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Watches the casebook, and files each case as an incident once it has settled. */
#ifndef GPUTRACE_DAEMON_CLERK_H
#define GPUTRACE_DAEMON_CLERK_H

#include "daemon/daemon.h"

struct clerk *clerk_new(struct daemon *daemon);
/* After the writer has been closed. Waits for those that are being filed. */
void clerk_free(struct clerk *clerk);

/* If @at_once, nothing is left to settle. */
void clerk_tend(struct clerk *clerk, bool at_once);
/* Start with zeros. It stands for all that had gone wrong when it was first shown. */
struct ticket {
	bool issued;
	u32 cases;
	u64 filings;
};

bool clerk_has_filed(const struct clerk *clerk, struct ticket *ticket);
/* Has the store tended, on the thread that may wait for the disk. */
void clerk_tidy(struct clerk *clerk);

#endif
