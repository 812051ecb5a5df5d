// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The daemon's control socket, with a stand-in for its answers. */
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "daemon/control.h"
#include "lib/harness.h"
#include "lib/mock_daemon.h"
#include "util/clock.h"
#include "util/protocol.h"

#define PATH  "control"
#define TOP   "{\"command\": \"top\"}\n"
#define DUMP  "{\"command\": \"dump\"}\n"
#define ALICE 1001
#define BOB   1002

/* A dump never ends. Anything else gets what the daemon knows of the client. */
static void answer(void *context, struct client *client)
{
	json_object *object = json_object_new_object();

	json_object_object_add(object, "uid", json_object_new_int64(client->uid));
	json_object_object_add(object, "pid", json_object_new_int64(client->request.pid));
	json_object_object_add(object, "job", json_object_new_string(client->request.job ?: ""));
	client_answer(client, object);
	while (client->request.command == COMMAND_DUMP && !client_answer_with(client, "more", NULL))
		continue;
}

static struct control *start(void)
{
	struct control *control = NULL;

	if (control_start(PATH, answer, NULL, &control))
		g_error("cannot listen");
	return control;
}

static void stop(struct control *control)
{
	while (!control_hang_up(control))
		g_usleep(1000);
	control_free(control);
}

static int dial(void)
{
	const struct sockaddr_un address = { AF_UNIX, PATH };
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	if (fd < 0 || connect(fd, (const void *)&address, sizeof(address)))
		g_error("cannot connect: %m");
	return fd;
}

static int dial_as(u32 uid)
{
	int fd = seteuid(uid) ? -1 : dial();

	if (fd < 0 || seteuid(0))
		g_error("cannot change user: %m");
	return fd;
}

static bool has_other_users(void)
{
	return !geteuid() && !seteuid(ALICE) && !seteuid(0);
}

/* Returns the first line of the answer, or NULL if that takes as long as a silent client may. */
static json_object *ask(int fd, const char *request)
{
	g_autoptr(GString) line = g_string_new(NULL);
	char byte;

	send(fd, request, strlen(request), 0);
	while (poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, 4000) > 0 &&
	       read(fd, &byte, 1) > 0 && byte != '\n')
		g_string_append_c(line, byte);
	return json_tokener_parse(line->str);
}

static json_object *ask_once(const char *request)
{
	int fd = dial();
	json_object *object = ask(fd, request);

	close(fd);
	return object;
}

static bool is_served(void)
{
	return number_of(ask_once(TOP), "uid") == geteuid();
}

static u32 count_entries(const char *path)
{
	g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);
	u32 count = 0;

	while (g_dir_read_name(directory))
		count++;
	return count;
}

static u32 count_resources(void)
{
	return count_entries("/proc/self/fd") + count_entries("/proc/self/task");
}

static bool returns_to(u32 resources)
{
	for (int i = 0; i < 1000 && count_resources() != resources; i++)
		g_usleep(10000);
	return count_resources() == resources;
}

FIXTURE(control){};

FIXTURE_SETUP(control)
{
	enter_scratch_directory();
	/* As the daemon does */
	signal(SIGPIPE, SIG_IGN);
	umask(0);
}

FIXTURE_TEARDOWN(control)
{
}

TEST_F(control, a_request_may_come_in_pieces)
{
	json_object *object;
	int fd;

	start();
	fd = dial();
	send(fd, "{\"command\": \"top\", \"pi", 22, 0);
	EXPECT_TRUE(is_served());
	object = ask(fd, "d\": 42, \"job\": \"7\", \"uid\": 5, \"new\": []}\n");
	EXPECT_EQ(42, number_of(object, "pid"));
	EXPECT_STREQ("7", text_of(object, "job"));
	EXPECT_EQ(geteuid(), number_of(object, "uid"));
}

TEST_F(control, a_malformed_request_is_refused)
{
	const char *const requests[] = {
		"\n",
		"top\n",
		"\xff\xfe\n",
		"[]\n",
		"{}\n",
		"{\"command\": \"top\"\n",
		"{\"command\": 3}\n",
		"{\"command\": \"reboot\"}\n",
		"{\"command\": \"file\", \"id\": \"x\"}\n",
		"{\"command\": \"top\", \"job\": 7}\n",
		"{\"command\": \"top\", \"job\": \"7\\u0000\"}\n",
		"{\"command\": \"dump\", \"pid\": -1}\n",
		"{\"command\": \"dump\", \"pid\": 1.5}\n",
		"{\"command\": \"dump\", \"pid\": 4294967297}\n",
		"{\"command\": \"dump\", \"next_ns\": 1}\n",
		"{\"command\": \"dump\", \"pid\": 1, \"next_ns\": 99999999999999999999}\n",
		g_strconcat(g_strnfill(REQUEST_BYTES_MAX - 1, '['), "\n", NULL),
	};
	u32 resources;

	start();
	resources = count_resources();
	for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
		EXPECT_STRNE("", text_of(ask_once(requests[i]), "error"))
		TH_LOG("request %zu", i);
	}
	EXPECT_TRUE(is_served());
	EXPECT_TRUE(returns_to(resources));
}

TEST_F(control, an_endless_request_is_cut_off)
{
	const char *noise = g_strnfill(KiB, ' ');
	u64 sent = 0;
	int fd;

	start();
	fd = dial();
	while (sent < 64 * MiB && send(fd, noise, KiB, 0) > 0)
		sent += KiB;
	EXPECT_LT(sent, 64 * MiB);
	EXPECT_TRUE(contains(text_of(ask(fd, ""), "error"), "at most"));
	EXPECT_TRUE(is_served());
}

TEST_F(control, hundreds_of_silent_clients_block_nobody_and_are_dropped)
{
	u32 resources, threads;
	int idle[400];

	start();
	resources = count_resources();
	threads = count_entries("/proc/self/task");
	for (size_t i = 0; i < ARRAY_SIZE(idle); i++) {
		idle[i] = dial();
		send(idle[i], "{", i % 2, 0);
	}
	EXPECT_EQ(threads, count_entries("/proc/self/task"));
	EXPECT_TRUE(is_served());
	EXPECT_LT(count_resources(), resources + ARRAY_SIZE(idle) * 3 / 2);
	EXPECT_TRUE(returns_to(resources + ARRAY_SIZE(idle)));
}

TEST_F(control, one_users_silent_clients_do_not_push_out_anothers)
{
	int slow;

	if (!has_other_users())
		SKIP(return, "being other users needs root");
	start();
	slow = dial_as(BOB);
	for (int i = 0; i < 400; i++)
		dial_as(ALICE);
	EXPECT_EQ(BOB, number_of(ask(slow, TOP), "uid"));
}

TEST_F(control, clients_that_read_nothing_take_only_their_users_share)
{
	u32 resources, refused = 0;
	int hogs[50];

	if (!has_other_users())
		SKIP(return, "being other users needs root");
	start();
	resources = count_resources();
	for (size_t i = 0; i < ARRAY_SIZE(hogs); i++) {
		hogs[i] = dial_as(i < 20 ? ALICE : 2000 + i);
		refused += !!strstr(text_of(ask(hogs[i], DUMP), "error"), "too many");
		if (i == 20)
			EXPECT_EQ(12, refused);
	}
	EXPECT_GT(refused, 12);
	EXPECT_TRUE(is_served());
	for (size_t i = 0; i < ARRAY_SIZE(hogs); i++)
		close(hogs[i]);
	EXPECT_TRUE(returns_to(resources));
	EXPECT_EQ(ALICE, number_of(ask(dial_as(ALICE), TOP), "uid"));
}

TEST_F(control, stopping_hangs_up_on_everybody)
{
	u32 resources = count_resources();
	struct control *control = start();
	int silent = dial(), stuck = dial();

	EXPECT_NE(NULL, ask(stuck, DUMP));
	stop(control);
	close(silent);
	close(stuck);
	EXPECT_TRUE(returns_to(resources));
	EXPECT_EQ(-1, access(PATH, F_OK));
}

TEST_F(control, only_a_stale_socket_is_replaced)
{
	struct control *control, *second;

	close(listen_at(PATH, 1));
	control = start();
	EXPECT_EQ(-EADDRINUSE, control_start(PATH, answer, NULL, &second));
	EXPECT_TRUE(is_served());
	stop(control);
	ASSERT_TRUE(g_file_set_contents(PATH, "precious", -1, NULL));
	EXPECT_EQ(-EADDRINUSE, control_start(PATH, answer, NULL, &second));
	EXPECT_STREQ("precious", run("cat " PATH).out);
	EXPECT_EQ(-ENAMETOOLONG, control_start(g_strnfill(200, 'x'), answer, NULL, &second));
}

TEST_HARNESS_MAIN
