// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What recording without BPF needs. */
#include "capture/agent_setup.h"
#include "doctor/checks.h"

void check_agent(struct report *report, const char *library, bool essential)
{
	if (library) {
		report_add(report, "agent", CHECK_OK, "%s", library);
		return;
	}
	check_cure(
		report_add(report, "agent", essential ? CHECK_FAILED : CHECK_WARNING,
			   "no readable " AGENT_FILE
			   " is beside gputrace, or in ../lib/gputrace from there, so %s",
			   essential ?
				   "nothing can be recorded without BPF" :
				   "recording needs root, and has no --gpu-time or --replace-code"),
		"install both with make install; PREFIX=$HOME/.local needs no root");
}
