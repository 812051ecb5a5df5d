// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/disk.h"

#define BALLAST "disk/ballast"

bool mount_small_disk(u32 mebibytes)
{
	g_autofree char *options = g_strdup_printf("size=%um", mebibytes);

	return !mkdir("disk", 0777) && !unshare(CLONE_NEWNS) &&
	       !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) &&
	       !mount("tmpfs", "disk", "tmpfs", 0, options);
}

void fill_disk(void)
{
	static const char page[4096];
	int fd = open(BALLAST, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);

	if (fd < 0)
		g_error("cannot fill the disk: %m");
	while (write(fd, page, sizeof(page)) > 0)
		continue;
	close(fd);
}

void free_disk(void)
{
	unlink(BALLAST);
}
