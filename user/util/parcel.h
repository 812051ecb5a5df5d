/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Messages that carry descriptors. Inline, because the agent links with nothing but libc. */
#ifndef GPUTRACE_UTIL_PARCEL_H
#define GPUTRACE_UTIL_PARCEL_H

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "types.h"

#define PARCEL_DESCRIPTORS_MAX 4

struct parcel {
	struct iovec body;
	struct msghdr header;
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int[PARCEL_DESCRIPTORS_MAX]))];
};

static inline struct cmsghdr *parcel_init(struct parcel *parcel, const void *body, size_t size,
					  int count)
{
	*parcel = (struct parcel){ .body = { (void *)body, size } };
	parcel->header =
		(struct msghdr){ .msg_iov = &parcel->body,
				 .msg_iovlen = 1,
				 .msg_control = parcel->control,
				 .msg_controllen = count ? CMSG_LEN(count * sizeof(int)) : 0 };
	return (void *)parcel->control;
}

static inline int parcel_send(int socket, const void *body, size_t size, const int *descriptors,
			      int count)
{
	struct parcel parcel;
	struct cmsghdr *rights = parcel_init(&parcel, body, size, count);

	*rights = (struct cmsghdr){ parcel.header.msg_controllen, SOL_SOCKET, SCM_RIGHTS };
	if (count)
		memcpy(CMSG_DATA(rights), descriptors, count * sizeof(int));
	return sendmsg(socket, &parcel.header, MSG_NOSIGNAL) < 0 ? -errno : 0;
}

/* Returns the body's length, which is 0 after a hang-up. Descriptors that did not come are -1. */
static inline ssize_t parcel_receive(int socket, void *body, size_t size, int *descriptors,
				     int count)
{
	struct parcel parcel;
	struct cmsghdr *rights = parcel_init(&parcel, body, size, count);
	ssize_t length = TEMP_FAILURE_RETRY(recvmsg(socket, &parcel.header, MSG_CMSG_CLOEXEC));

	memset(descriptors, -1, count * sizeof(int));
	if (length >= 0 && parcel.header.msg_controllen && rights->cmsg_type == SCM_RIGHTS)
		memcpy(descriptors, CMSG_DATA(rights), rights->cmsg_len - CMSG_LEN(0));
	return length < 0 ? -errno : length;
}

/* For a socket that has no file, and a short name. Returns the address's size. */
static inline socklen_t abstract_address(struct sockaddr_un *address, const char *name)
{
	size_t length = strlen(name);

	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	memcpy(address->sun_path + 1, name, length);
	return offsetof(struct sockaddr_un, sun_path) + 1 + length;
}

#endif
