// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent/link.h"
#include "util/clock.h"
#include "util/parcel.h"

struct settings settings;

int link_read_settings(void)
{
	const char *text = secure_getenv(AGENT_VARIABLE);

	if (!text ||
	    sscanf(text, AGENT_FORMAT("63"), &settings.flags, &settings.ring_bytes,
		   &settings.smi_mask, settings.socket) != 4 ||
	    settings.ring_bytes < 256 * KiB || settings.ring_bytes & (settings.ring_bytes - 1))
		return -EINVAL;
	return 0;
}

/* Once the recorder has gone, anybody can take its socket's name. */
static int check_peer(int connection)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size))
		return -errno;
	return !peer.uid || peer.uid == geteuid() ? 0 : -EACCES;
}

int link_send(struct agent_message message, const int *descriptors, int count)
{
	int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_un address;
	socklen_t size = abstract_address(&address, settings.socket);
	int err;

	if (connection < 0)
		return -errno;
	message.version = AGENT_VERSION;
	err = connect(connection, (void *)&address, size) ? -errno : check_peer(connection);
	if (!err)
		err = parcel_send(connection, &message, sizeof(message), descriptors, count);
	if (!err)
		return connection;
	close(connection);
	return err;
}

int link_await(int connection, int milliseconds)
{
	struct pollfd recorder = { .fd = connection, .events = POLLIN };

	/* In steps, so that a profiler's timer cannot restart the wait for ever. */
	for (u64 end = now_ns() + milliseconds * NSEC_PER_MSEC; now_ns() < end;)
		if (poll(&recorder, 1, 100) > 0)
			return 0;
	return -ETIMEDOUT;
}
