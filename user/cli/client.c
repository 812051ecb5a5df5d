// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "cli/client.h"
#include "cli/options.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/protocol.h"
#include "util/units.h"

#define TIMEOUT_DEFAULT	 (30 * NSEC_PER_SEC)
#define CONNECT_RETRY_NS (20 * NSEC_PER_MSEC)
#define ANSWER_BYTES_MAX (64 * MiB)
#define SEE_LOG		 "see 'journalctl -u gputraced'"

enum {
	OPTION_SOCKET = 512,
	OPTION_TIMEOUT,
};

static const struct argp_option option_table[] = {
	{ "socket", OPTION_SOCKET, "PATH", 0,
	  "Where gputraced listens; default $GPUTRACE_SOCKET, or else " CONTROL_SOCKET, 0 },
	{ "timeout", OPTION_TIMEOUT, "TIME", 0, "How long to wait for an answer; default 30s", 0 },
	{ 0 },
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	const char *variable = g_getenv("GPUTRACE_SOCKET");
	struct client *client = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		client->socket = variable && *variable ? variable : CONTROL_SOCKET;
		client->timeout_ns = TIMEOUT_DEFAULT;
		return 0;
	case OPTION_SOCKET:
		if (!*arg)
			argp_error(state,
				   "--socket is empty: give a path, such as " CONTROL_SOCKET);
		client->socket = arg;
		return 0;
	case OPTION_TIMEOUT:
		client->timeout_ns = option_duration(state, arg);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = { .options = option_table, .parser = parse_option };

const struct argp_child client_options[] = { { .argp = &argp }, { 0 } };

static int wait_for(struct client *client, int fd, u64 deadline)
{
	if (client->wait)
		return client->wait(client->context, fd, deadline);
	for (;;) {
		int left = milliseconds_until(deadline);

		if (poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, left) > 0)
			return 0;
		if (!left)
			return -ETIMEDOUT;
	}
}

int client_report_broken(const struct client *client, int err)
{
	if (err == -ECANCELED)
		return err;
	if (err == -ETIMEDOUT)
		return log_error(
			err,
			"gputraced did not answer at %s within %s; allow longer with --timeout, or " SEE_LOG,
			client->socket, time_in_words(client->timeout_ns).text);
	return log_error(err, "gputraced hung up before it had answered; try again, or " SEE_LOG);
}

int client_report_garbled(const struct client *client)
{
	return log_error(
		-EPROTO,
		"cannot understand the answer from %s; check that it is the socket of gputraced, and compare 'gputraced --version' with ours",
		client->socket);
}

static int report_unreachable(const struct client *client, int err)
{
	const char *cure = "name its socket with --socket";

	if (err == -ETIMEDOUT || err == -ECANCELED)
		return client_report_broken(client, err);
	if (err == -ENOENT || err == -ECONNREFUSED)
		cure = "start it with 'sudo systemctl start gputraced', or name its socket with --socket";
	else if (err == -EACCES || err == -EPERM)
		cure = "use sudo, or ask the administrator for access to the socket and its directory";
	else if (err == -ENAMETOOLONG)
		cure = "give --socket a shorter or relative path";
	return log_error(err, "cannot reach gputraced at %s: %s; %s", client->socket,
			 g_strerror(-err), cure);
}

static int connect_to_daemon(struct client *client, u64 deadline)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	client->unread = g_string_new(NULL);
	client->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (client->fd < 0)
		return -errno;
	if (g_strlcpy(address.sun_path, client->socket, sizeof(address.sun_path)) >=
	    sizeof(address.sun_path))
		return -ENAMETOOLONG;
	while (connect(client->fd, (struct sockaddr *)&address, sizeof(address))) {
		int err = -errno;

		/* A Unix socket cannot be polled for room in its listener's backlog. */
		if (err == -EAGAIN)
			err = wait_for(client, -1, now_ns() + CONNECT_RETRY_NS);
		if (err != -ETIMEDOUT || now_ns() >= deadline)
			return err;
	}
	return 0;
}

static ssize_t receive(struct client *client, void *buffer, size_t size, u64 deadline)
{
	int err = wait_for(client, client->fd, deadline);
	ssize_t length;

	if (err)
		return err;
	length = read(client->fd, buffer, size);
	return length < 0 ? -errno : length;
}

static int read_answer(struct client *client, u64 deadline, json_object **answer)
{
	GString *unread = client->unread;
	char block[64 * KiB], *end;
	ssize_t length = 0;

	while (!(end = memchr(unread->str + unread->len - length, '\n', length))) {
		if (unread->len > ANSWER_BYTES_MAX)
			return client_report_garbled(client);
		length = receive(client, block, sizeof(block), deadline);
		if (length <= 0)
			return client_report_broken(client, length ?: -ECONNRESET);
		g_string_append_len(unread, block, length);
	}
	*end = '\0';
	*answer = json_tokener_parse(unread->str);
	g_string_erase(unread, 0, end + 1 - unread->str);
	if (!json_object_is_type(*answer, json_type_object))
		return client_report_garbled(client);
	if (member_text(*answer, "error"))
		return log_error(-EREMOTEIO, "%s", member_text(*answer, "error"));
	return 0;
}

json_object *client_request(const char *command)
{
	json_object *request = json_object_new_object();

	json_object_object_add(request, "command", json_object_new_string(command));
	return request;
}

int client_ask(struct client *client, json_object *request, json_object **answer)
{
	g_autofree char *line = g_strconcat(
		json_object_to_json_string_ext(request, JSON_C_TO_STRING_PLAIN), "\n", NULL);
	u64 deadline = now_ns() + client->timeout_ns;
	int err;

	client_hang_up(client);
	*answer = NULL;
	err = connect_to_daemon(client, deadline);
	if (err)
		return report_unreachable(client, err);
	/* It fits a new socket. If the daemon has hung up already, it may have left its reason. */
	send(client->fd, line, strlen(line), MSG_NOSIGNAL);
	err = read_answer(client, deadline, answer);
	if (err)
		g_clear_pointer(answer, json_object_put);
	return err;
}

ssize_t client_read(struct client *client, void *buffer, size_t size, u64 extra_ns)
{
	if (!client->unread->len)
		return receive(client, buffer, size, now_ns() + client->timeout_ns + extra_ns);
	size = MIN(size, client->unread->len);
	memcpy(buffer, client->unread->str, size);
	g_string_erase(client->unread, 0, size);
	return size;
}

void client_hang_up(struct client *client)
{
	if (!client->unread)
		return;
	if (client->fd >= 0)
		close(client->fd);
	g_string_free(g_steal_pointer(&client->unread), true);
}

static json_object *member(json_object *object, const char *key, enum json_type type)
{
	json_object *value = json_object_object_get(object, key);

	return json_object_is_type(value, type) ? value : NULL;
}

json_object *member_list(json_object *object, const char *key)
{
	json_object *list = member(object, key, json_type_array);

	for (size_t i = 0; list && i < json_object_array_length(list); i++)
		if (!json_object_is_type(json_object_array_get_idx(list, i), json_type_object))
			return NULL;
	return list;
}

const char *member_text(json_object *object, const char *key)
{
	return json_object_get_string(member(object, key, json_type_string));
}

s64 member_count(json_object *object, const char *key)
{
	json_object *number = member(object, key, json_type_int);

	return number ? MAX(json_object_get_int64(number), -1) : -1;
}
