// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <sys/sendfile.h>
#include <unistd.h>

#include "daemon/answer.h"
#include "daemon/clerk.h"
#include "daemon/errand.h"
#include "util/clock.h"

#define FILING_WAIT_NS (20 * NSEC_PER_SEC)

struct enquiry {
	struct clerk *clerk;
	struct ticket ticket;
	bool filed;
};

static void enquire(void *context)
{
	struct enquiry *enquiry = context;

	enquiry->filed = clerk_has_filed(enquiry->clerk, &enquiry->ticket);
}

/* An epilog asks the moment that its job has died. */
static void answer_incidents(struct daemon *daemon, struct client *client)
{
	struct enquiry enquiry = { .clerk = daemon->clerk };
	u64 deadline = now_ns() + FILING_WAIT_NS;

	do
		errands_ask(daemon->errands, enquire, &enquiry);
	while (!enquiry.filed && now_ns() < deadline && client_stays(client));
	client_answer_with(
		client, "incidents",
		store_list(daemon->store, client->uid, client->request.job, G_MAXUINT32));
}

static void answer_file(struct daemon *daemon, struct client *client)
{
	const struct request *request = &client->request;
	off_t size, sent = 0;
	int fd = -1;

	for (int paper = 0; paper < PAPERS; paper++)
		if (g_str_equal(request->extension, paper_extensions[paper]))
			fd = store_open(daemon->store, client->uid, request->id, paper);
	/* Somebody else's gets the same answer as one that does not exist. */
	if (fd < 0)
		return client_refuse(
			client, "there is no incident file %s.%s; 'gputrace incidents' lists yours",
			request->id, request->extension);
	size = lseek(fd, 0, SEEK_END);
	if (!client_answer_with(client, "bytes", json_object_new_int64(size)))
		while (sent < size && sendfile(client->socket, fd, &sent, size - sent) > 0)
			continue;
	close(fd);
}

void answer_client(void *daemon, struct client *client)
{
	static void (*const answers[COMMANDS])(struct daemon * daemon, struct client * client) = {
		[COMMAND_INCIDENTS] = answer_incidents,
		[COMMAND_FILE] = answer_file,
		[COMMAND_DUMP] = answer_dump,
		[COMMAND_TOP] = answer_top,
	};

	answers[client->request.command](daemon, client);
}
