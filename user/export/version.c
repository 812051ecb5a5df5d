// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "export/version.h"
#include "trace/record.h"
#include "util/version.h"

void version_print(FILE *out, const char *program)
{
	fprintf(out, "%s %s\nwrites trace format %d.%d, reads %d.x\n", program, build_identity,
		TRACE_MAJOR, TRACE_MINOR, TRACE_MAJOR);
}
