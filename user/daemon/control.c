// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* One thread reads all requests, so that silent clients cost no thread and block nobody. */
#include <errno.h>
#include <glib.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "daemon/control.h"
#include "util/clock.h"
#include "util/io.h"
#include "util/protocol.h"

#define SILENT_MAX	   128
#define SILENT_PER_USER	   32
#define SERVED_MAX	   32
#define SERVED_PER_USER	   8
#define REQUEST_NS	   (5 * NSEC_PER_SEC)
#define ANSWER_NS	   (120 * NSEC_PER_SEC)
#define PAUSE_MS	   200
#define DEADLINE_PERIOD_MS 1000

struct connection {
	struct client client;
	struct control *control;
	u64 deadline;
	GThread *thread; /* NULL until it has made its request */
	atomic_bool answered;
	size_t length;
	char line[REQUEST_BYTES_MAX];
};

struct control {
	char *path;
	int listener;
	int wakeup;
	void (*answer)(void *context, struct client *client);
	void *context;
	GThread *thread;
	GPtrArray *connections; /* oldest first */
	atomic_bool stopping, stopped;
};

bool client_stays(const struct client *client)
{
	return poll(&(struct pollfd){ .fd = client->socket }, 1, PAUSE_MS) <= 0;
}

int client_answer(struct client *client, json_object *answer)
{
	g_autofree char *line = g_strconcat(
		json_object_to_json_string_ext(answer, JSON_C_TO_STRING_NOSLASHESCAPE), "\n", NULL);

	json_object_put(answer);
	return write_all(client->socket, line, strlen(line));
}

int client_answer_with(struct client *client, const char *key, json_object *value)
{
	json_object *answer = json_object_new_object();

	json_object_object_add(answer, key, value);
	return client_answer(client, answer);
}

void client_refuse(struct client *client, const char *format, ...)
{
	g_autofree char *text = NULL, *valid = NULL;
	va_list args;

	va_start(args, format);
	text = g_strdup_vprintf(format, args);
	va_end(args);
	valid = g_utf8_make_valid(text, -1);
	client_answer_with(client, "error", json_object_new_string(valid));
}

static void connection_free(void *entry)
{
	struct connection *connection = entry;

	if (connection->thread)
		g_thread_join(connection->thread);
	close(connection->client.socket);
	request_clear(&connection->client.request);
	g_free(connection);
}

static struct connection *connection_at(const struct control *control, u32 index)
{
	return control->connections->pdata[index];
}

static void *serve(void *context)
{
	struct connection *connection = context;
	struct control *control = connection->control;

	/* This thread has inherited the capture's priority, which no user's request deserves. */
	if (getpriority(PRIO_PROCESS, 0) < 0)
		setpriority(PRIO_PROCESS, 0, 0);
	control->answer(control->context, &connection->client);
	connection->answered = true;
	eventfd_write(control->wakeup, 1);
	return NULL;
}

/* Other users cannot crowd root out. */
static bool has_room(const struct control *control, u32 uid)
{
	u32 own = 0, of_users = 0;

	for (u32 i = 0; i < control->connections->len; i++) {
		const struct connection *other = connection_at(control, i);

		own += other->thread && other->client.uid == uid;
		of_users += other->thread && other->client.uid;
	}
	return uid ? own < SERVED_PER_USER && of_users < SERVED_MAX : own < SERVED_MAX;
}

/* Returns whether it is being answered. */
static bool take_request(struct control *control, struct connection *connection)
{
	struct client *client = &connection->client;
	const char *complaint =
		request_parse(connection->line, connection->length, &client->request);

	connection->deadline = now_ns() + ANSWER_NS + client->request.next_ns;
	if (!complaint && has_room(control, client->uid))
		connection->thread = g_thread_try_new("client", serve, connection, NULL);
	if (!connection->thread)
		client_refuse(client, "%s",
			      complaint ?:
					  "gputraced has too many requests; try again in a moment");
	return connection->thread;
}

/* Returns whether the connection stays. */
static bool hear(struct control *control, struct connection *connection)
{
	ssize_t length = recv(connection->client.socket, connection->line + connection->length,
			      sizeof(connection->line) - connection->length, MSG_DONTWAIT);

	if (length <= 0)
		return length && errno == EAGAIN && now_ns() < connection->deadline;
	connection->length += length;
	if (memchr(connection->line, '\n', connection->length))
		return take_request(control, connection);
	if (connection->length < sizeof(connection->line))
		return now_ns() < connection->deadline;
	client_refuse(&connection->client, "a request has at most %d bytes", REQUEST_BYTES_MAX);
	return false;
}

/* Counts it, latest first. One user's connections must not push out another's before it speaks. */
static bool may_stay_silent(GHashTable *by_user, u32 *total, u32 uid)
{
	u32 own = GPOINTER_TO_UINT(g_hash_table_lookup(by_user, GUINT_TO_POINTER(uid))) + 1;

	g_hash_table_insert(by_user, GUINT_TO_POINTER(uid), GUINT_TO_POINTER(own));
	return (!uid || own <= SILENT_PER_USER) && ++*total <= SILENT_MAX;
}

static void tend_connections(struct control *control)
{
	g_autoptr(GHashTable) by_user = g_hash_table_new(NULL, NULL);
	u32 silent = 0;

	for (u32 i = control->connections->len; i--;) {
		struct connection *connection = connection_at(control, i);
		bool stays =
			connection->thread ?
				!connection->answered :
				!control->stopping && hear(control, connection) &&
					(connection->thread ||
					 may_stay_silent(by_user, &silent, connection->client.uid));

		if (!stays)
			g_ptr_array_remove_index(control->connections, i);
		else if (control->stopping || now_ns() >= connection->deadline)
			shutdown(connection->client.socket, SHUT_RDWR);
	}
}

static void welcome(struct control *control)
{
	int socket = accept4(control->listener, NULL, NULL, SOCK_CLOEXEC);
	socklen_t size = sizeof(struct ucred);
	struct connection *connection;
	struct ucred peer;

	if (socket < 0 && errno != EAGAIN)
		g_usleep(G_USEC_PER_SEC / 10);
	if (socket < 0)
		return;
	if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size)) {
		close(socket);
		return;
	}
	connection = g_new0(struct connection, 1);
	connection->client = (struct client){ .socket = socket, .uid = peer.uid };
	connection->control = control;
	connection->deadline = now_ns() + REQUEST_NS;
	g_ptr_array_add(control->connections, connection);
}

static void await_news(struct control *control)
{
	struct pollfd fds[SILENT_MAX + 2] = { { .fd = control->wakeup, .events = POLLIN },
					      { .fd = control->stopping ? -1 : control->listener,
						.events = POLLIN } };
	eventfd_t wakeups;
	nfds_t count = 2;

	for (u32 i = 0; i < control->connections->len; i++)
		if (!connection_at(control, i)->thread)
			fds[count++] =
				(struct pollfd){ .fd = connection_at(control, i)->client.socket,
						 .events = POLLIN };
	poll(fds, count, control->connections->len ? DEADLINE_PERIOD_MS : -1);
	eventfd_read(control->wakeup, &wakeups);
}

static void *listen_until_stopped(void *context)
{
	struct control *control = context;

	while (!control->stopping || control->connections->len) {
		await_news(control);
		welcome(control);
		tend_connections(control);
	}
	control->stopped = true;
	return NULL;
}

/* A daemon that was killed has left its socket behind. */
static int clear_path(const struct sockaddr_un *address)
{
	int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	bool dead =
		connect(probe, (const void *)address, sizeof(*address)) && errno == ECONNREFUSED;
	struct stat status;

	close(probe);
	return dead && !lstat(address->sun_path, &status) && S_ISSOCK(status.st_mode) &&
			       unlink(address->sun_path) ?
		       -errno :
		       0;
}

static int open_listener(const char *path)
{
	g_autofree char *directory = g_path_get_dirname(path);
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd, err;

	if (g_strlcpy(address.sun_path, path, sizeof(address.sun_path)) >= sizeof(address.sun_path))
		return -ENAMETOOLONG;
	err = g_mkdir_with_parents(directory, 0755) ? -errno : clear_path(&address);
	if (err)
		return err;
	fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0)
		return -errno;
	if (!fchmod(fd, 0666) && !bind(fd, (const void *)&address, sizeof(address)) &&
	    !listen(fd, SILENT_MAX))
		return fd;
	err = -errno;
	close(fd);
	return err;
}

int control_start(const char *path, void (*answer)(void *context, struct client *client),
		  void *context, struct control **started)
{
	int listener = open_listener(path);
	struct control *control;

	if (listener < 0)
		return log_error(listener, "cannot listen on %s: %s; %schoose another socket", path,
				 g_strerror(-listener),
				 listener == -EADDRINUSE ? "stop the gputraced that has it, or " :
							   "");
	control = g_new(struct control, 1);
	*control = (struct control){
		.path = g_strdup(path),
		.listener = listener,
		.wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.answer = answer,
		.context = context,
		.connections = g_ptr_array_new_with_free_func(connection_free),
	};
	control->thread = g_thread_new("control", listen_until_stopped, control);
	*started = control;
	return 0;
}

bool control_hang_up(struct control *control)
{
	control->stopping = true;
	eventfd_write(control->wakeup, 1);
	return control->stopped;
}

void control_free(struct control *control)
{
	g_thread_join(control->thread);
	unlink(control->path);
	close(control->listener);
	close(control->wakeup);
	g_ptr_array_unref(control->connections);
	g_free(control->path);
	g_free(control);
}
