// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The daemon's configuration file, and with it sizes and durations. */
#include <unistd.h>

#include "daemon/config_file.h"
#include "fuzz/fuzz.h"
#include "trace/writer.h"
#include "util/proc.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	int fd = file_of((struct blob){ data, size });
	g_autofree char *path = proc_fd_path(fd);
	struct config config = { 0 };

	if (!config_file_read(path, false, &config)) {
		g_assert_false(config.ring_size & (config.ring_size - 1));
		g_assert_true(!config.keep || config.keep >= TRACE_KEEP_MIN);
		g_assert_true(!config.state_dir || g_path_is_absolute(config.state_dir));
	}
	config_clear(&config);
	close(fd);
	return 0;
}
