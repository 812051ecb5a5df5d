// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <linux/fuse.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "lib/mute_file.h"
#include "types.h"

#define LIFE_SECONDS 60

static void reply(int device, u64 request, int error, void *body, size_t size)
{
	struct fuse_out_header header = { sizeof(header) + size, error, request };

	if (writev(device, (struct iovec[]){ { &header, sizeof(header) }, { body, size } }, 2) < 0)
		_exit(1);
}

static void serve(int device)
{
	struct fuse_init_out init = { .major = FUSE_KERNEL_VERSION,
				      .minor = FUSE_KERNEL_MINOR_VERSION,
				      .max_write = 4096 };
	struct fuse_attr_out attributes = {
		.attr_valid = LIFE_SECONDS,
		.attr = { .ino = FUSE_ROOT_ID, .size = MiB, .mode = S_IFREG | 0444, .nlink = 1 }
	};
	struct fuse_in_header *request = g_malloc(MiB);
	struct fuse_open_out opened = { 0 };

	alarm(LIFE_SECONDS);
	while (read(device, request, MiB) > 0) {
		if (request->opcode == FUSE_INIT)
			reply(device, request->unique, 0, &init, sizeof(init));
		else if (request->opcode == FUSE_GETATTR)
			reply(device, request->unique, 0, &attributes, sizeof(attributes));
		else if (request->opcode == FUSE_OPEN)
			reply(device, request->unique, 0, &opened, sizeof(opened));
		else if (request->opcode != FUSE_READ && request->opcode != FUSE_INTERRUPT)
			reply(device, request->unique, -ENOSYS, NULL, 0);
	}
	_exit(0);
}

pid_t mute_file_mount(const char *path)
{
	int device = open("/dev/fuse", O_RDWR | O_CLOEXEC);
	g_autofree char *options = g_strdup_printf("fd=%d,rootmode=%o,user_id=%u,group_id=%u",
						   device, S_IFREG, getuid(), getgid());
	pid_t server = -1;

	if (device >= 0 && g_file_set_contents(path, "", 0, NULL) && !unshare(CLONE_NEWNS) &&
	    !mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) &&
	    !mount("mute", path, "fuse", MS_NOSUID | MS_NODEV, options))
		server = fork();
	if (!server) {
		signal(SIGALRM, SIG_DFL);
		serve(device);
	}
	close(device);
	return server;
}
