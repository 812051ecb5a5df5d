// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A line that any user may send to the daemon's control socket. */
#include "daemon/request.h"
#include "fuzz/fuzz.h"
#include "util/protocol.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct request request;

	/* What the answers rely on */
	if (!request_parse((const char *)data, size, &request)) {
		g_assert_cmpuint(request.command, <, COMMANDS);
		g_assert_cmpuint(request.pid, <=, G_MAXINT32);
		g_assert_cmpuint(request.next_ns, <=, DUMP_NEXT_MAX_NS);
		g_assert_true(!request.next_ns || request.pid || request.job);
		g_assert_true(request.command != COMMAND_FILE || (request.id && request.extension));
	}
	request_clear(&request);
	return 0;
}
