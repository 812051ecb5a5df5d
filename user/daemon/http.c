// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * libmicrohttpd's own timeout starts again with every byte, and a full server accepts nobody. So
 * the loop is ours: a connection has one request and a deadline, and a new one displaces the
 * oldest.
 */
#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "daemon/http.h"
#include "util/clock.h"
#include "util/log.h"

#define CLIENTS_MAX	 32
#define CLIENT_BYTES_MAX (16 * KiB)
#define CLIENT_NS_MAX	 (10 * NSEC_PER_SEC)
#define PROGRESS_NS_MAX	 (60 * NSEC_PER_SEC)
#define DEADLINE_POLL_MS 1000
/* The thread rests this many times as long as it works, so a flood cannot starve the capture. */
#define REST_FACTOR 9

#define PLAIN_TEXT   "text/plain; charset=utf-8"
#define METRICS_TEXT "text/plain; version=0.0.4; charset=utf-8"

struct client {
	int socket;
	u64 deadline;
};

struct http {
	struct metrics *metrics;
	struct MHD_Daemon *server;
	pthread_t thread;
	int stop;
	GQueue clients; /* that have not been cut off, the oldest first */
	_Atomic u64 progress_ns;
};

void http_note_progress(struct http *http)
{
	if (http)
		http->progress_ns = clock_ns(CLOCK_MONOTONIC);
}

static enum MHD_Result reply(struct MHD_Connection *connection, unsigned int status,
			     const char *type, const char *text)
{
	struct MHD_Response *response =
		MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_MUST_COPY);
	enum MHD_Result result;

	if (!response)
		return MHD_NO;
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
	MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
	result = MHD_queue_response(connection, status, response);
	MHD_destroy_response(response);
	return result;
}

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
			      const char *method, const char *version, const char *body,
			      size_t *body_size, void **request)
{
	struct http *http = context;
	u64 progress = http->progress_ns;

	if (!g_str_equal(method, "GET") && !g_str_equal(method, "HEAD"))
		return reply(connection, MHD_HTTP_METHOD_NOT_ALLOWED, PLAIN_TEXT, "use GET\n");
	if (g_str_equal(path, "/metrics")) {
		g_autoptr(GString) text = metrics_render(http->metrics);

		return reply(connection, MHD_HTTP_OK, METRICS_TEXT, text->str);
	}
	if (!g_str_equal(path, "/healthz"))
		return reply(connection, MHD_HTTP_NOT_FOUND, PLAIN_TEXT,
			     "no such page; try /metrics or /healthz\n");
	if (clock_ns(CLOCK_MONOTONIC) - progress > PROGRESS_NS_MAX)
		return reply(connection, MHD_HTTP_SERVICE_UNAVAILABLE, PLAIN_TEXT,
			     "the capture has been stuck for over a minute; restart gputraced\n");
	return reply(connection, MHD_HTTP_OK, PLAIN_TEXT, "ok\n");
}

/* The library then finds the socket ended, and closes it. */
static void cut_off_clients(struct http *http)
{
	u64 now = clock_ns(CLOCK_MONOTONIC);
	struct client *oldest;

	while ((oldest = g_queue_peek_head(&http->clients)) &&
	       (http->clients.length > CLIENTS_MAX || now >= oldest->deadline)) {
		shutdown(oldest->socket, SHUT_RDWR);
		g_queue_pop_head(&http->clients);
	}
}

static void track_client(void *context, struct MHD_Connection *connection, void **kept,
			 enum MHD_ConnectionNotificationCode change)
{
	struct client *client = *kept;
	struct http *http = context;

	if (change == MHD_CONNECTION_NOTIFY_CLOSED) {
		g_queue_remove(&http->clients, client);
		g_free(client);
		return;
	}
	*kept = client = g_new(struct client, 1);
	client->socket =
		MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
	client->deadline = clock_ns(CLOCK_MONOTONIC) + CLIENT_NS_MAX;
	g_queue_push_tail(&http->clients, client);
}

static int patience_ms(struct http *http)
{
	MHD_UNSIGNED_LONG_LONG wanted;

	if (MHD_get_timeout(http->server, &wanted) == MHD_YES)
		return MIN(wanted, DEADLINE_POLL_MS);
	return http->clients.length ? DEADLINE_POLL_MS : -1;
}

static void *serve(void *context)
{
	struct http *http = context;
	struct pollfd fds[] = {
		{ .fd = http->stop, .events = POLLIN },
		{ .fd = MHD_get_daemon_info(http->server, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd,
		  .events = POLLIN },
	};

	while (!fds[0].revents) {
		u64 start = clock_ns(CLOCK_THREAD_CPUTIME_ID), worked;

		MHD_run(http->server);
		/* Only now is every socket in the list sure to be open. */
		cut_off_clients(http);
		worked = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
		poll(fds, 1, 1 + worked * REST_FACTOR / (NSEC_PER_SEC / 1000));
		poll(fds, ARRAY_SIZE(fds), patience_ms(http));
	}
	return NULL;
}

static int resolve(const char *text, struct addrinfo **address)
{
	struct addrinfo hints = { .ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM };
	const char *colon = strrchr(text, ':');
	bool bracketed = colon && *text == '[' && colon[-1] == ']';
	g_autofree char *host =
		colon ? g_strndup(text + bracketed, colon - text - 2 * bracketed) : NULL;
	int err;

	if (!host || !*host || (!bracketed && strchr(host, ':')) ||
	    !g_ascii_string_to_unsigned(colon + 1, 10, 1, G_MAXUINT16, NULL, NULL)) {
		log_error(
			-EINVAL,
			"cannot listen on '%s': give ADDR:PORT, as in 127.0.0.1:9464 or [::1]:9464",
			text);
		return -EINVAL;
	}
	err = getaddrinfo(host, colon + 1, &hints, address);
	if (err)
		log_error(-ENXIO, "cannot listen on %s: %s; give --listen an address of this node",
			  text, gai_strerror(err));
	return err ? -ENXIO : 0;
}

static int open_listener(const char *text)
{
	struct addrinfo *address;
	int fd, err = resolve(text, &address);

	if (err)
		return err;
	fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
	    bind(fd, address->ai_addr, address->ai_addrlen) || listen(fd, 4 * CLIENTS_MAX))
		err = -errno;
	freeaddrinfo(address);
	if (!err)
		return fd;
	if (fd >= 0)
		close(fd);
	return log_error(err,
			 "cannot listen on %s: %s; choose another address or port with --listen",
			 text, g_strerror(-err));
}

/* Signals are for the daemon's main thread. */
static int start_thread(struct http *http)
{
	sigset_t all, before;
	int err;

	http->stop = eventfd(0, EFD_CLOEXEC);
	if (http->stop < 0)
		return -errno;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	err = -pthread_create(&http->thread, NULL, serve, http);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (err)
		close(http->stop);
	return err;
}

int http_start(const char *listen, struct metrics *metrics, struct http **result)
{
	int err, listener = open_listener(listen);
	g_autofree struct http *http = g_new0(struct http, 1);

	if (listener < 0)
		return listener;
	http->metrics = metrics;
	http_note_progress(http);
	/* The library's limit leaves room for the newcomers that displace others. */
	http->server = MHD_start_daemon(
		MHD_USE_EPOLL, 0, NULL, NULL, answer, http, MHD_OPTION_LISTEN_SOCKET, listener,
		MHD_OPTION_CONNECTION_LIMIT, 2 * CLIENTS_MAX, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
		(size_t)CLIENT_BYTES_MAX, MHD_OPTION_NOTIFY_CONNECTION, track_client, http,
		MHD_OPTION_END);
	/* The library has taken over the listener, even if it failed. */
	err = http->server ? start_thread(http) : -(errno ?: EIO);
	if (!err) {
		*result = g_steal_pointer(&http);
		return 0;
	}
	if (http->server)
		MHD_stop_daemon(http->server);
	return log_error(err, "cannot serve %s: %s; raise the limits on files, tasks and memory",
			 listen, g_strerror(-err));
}

void http_stop(struct http *http)
{
	if (!http)
		return;
	eventfd_write(http->stop, 1);
	pthread_join(http->thread, NULL);
	MHD_stop_daemon(http->server);
	close(http->stop);
	g_free(http);
}
