// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <arpa/inet.h>
#include <limits.h>
#include <sys/un.h>

#include "daemon/config_keys.h"
#include "trace/writer.h"
#include "util/protocol.h"
#include "util/units.h"

#define COUNT_MAX 1000000

struct config_type {
	const char *argument;
	bool (*parse)(const char *text, void *member);
	const char *wanted;
	bool is_text;
	bool is_path;
};

/* @words has a bar between each two. */
static bool is_one_of(const char *text, const char *words)
{
	g_autofree char *lower = g_ascii_strdown(text, -1);
	g_auto(GStrv) list = g_strsplit(words, "|", -1);

	return g_strv_contains((const char *const *)list, lower);
}

static bool set_text(char **member, const char *text)
{
	g_free(*member);
	*member = g_strdup(text);
	return true;
}

static bool set_number(u64 *member, u64 number, u64 least)
{
	*member = number;
	return number >= least;
}

static bool set_directory(const char *text, void *member)
{
	return *text && strlen(text) < PATH_MAX && set_text(member, text);
}

static bool set_cgroup(const char *text, void *member)
{
	return *text ? set_directory(text, member) : set_text(member, NULL);
}

static bool set_socket(const char *text, void *member)
{
	return strlen(text) < sizeof((struct sockaddr_un){ 0 }.sun_path) &&
	       !g_str_has_suffix(text, "/") && set_directory(text, member);
}

static bool is_address(const char *text, size_t length)
{
	bool bracketed = length > 2 && text[0] == '[' && text[length - 1] == ']';
	g_autofree char *bare = g_strndup(text + bracketed, length - 2 * bracketed);
	struct in6_addr address;

	return inet_pton(bracketed ? AF_INET6 : AF_INET, bare, &address) == 1;
}

static bool set_listen(const char *text, void *member)
{
	const char *colon = strrchr(text, ':');

	if (is_one_of(text, "none"))
		return set_text(member, NULL);
	return colon && is_address(text, colon - text) &&
	       g_ascii_string_to_unsigned(colon + 1, 10, 1, G_MAXUINT16, NULL, NULL) &&
	       set_text(member, text);
}

static bool set_level(const char *text, void *member)
{
	*(enum level *)member = is_one_of(text, "faults") ? LEVEL_FAULTS : LEVEL_TIMELINE;
	return is_one_of(text, "faults|timeline");
}

static bool set_stacks(const char *text, void *member)
{
	*(enum stack_choice *)member = is_one_of(text, "none") ? STACKS_NONE :
				       is_one_of(text, "all")  ? STACKS_ALL :
								 STACKS_MEMORY;
	return is_one_of(text, "none|memory|all");
}

static bool set_ring_size(const char *text, void *member)
{
	return set_number(member, parse_ring_size(text), 1);
}

static bool set_size(const char *text, void *member)
{
	return set_number(member, parse_size(text), TRACE_KEEP_MIN);
}

static bool set_time(const char *text, void *member)
{
	return set_number(member, parse_duration(text), 1);
}

static bool set_timeout(const char *text, void *member)
{
	return is_one_of(text, "never|0") ? set_number(member, 0, 0) : set_time(text, member);
}

static bool set_count(const char *text, void *member)
{
	guint64 count;

	return g_ascii_string_to_unsigned(text, 10, 0, COUNT_MAX, &count, NULL) &&
	       set_number(member, count, 1);
}

static bool set_switch(const char *text, void *member)
{
	*(bool *)member = is_one_of(text, "yes|true|on|1");
	return *(bool *)member || is_one_of(text, "no|false|off|0");
}

static const struct config_type
	a_directory = { "DIR", set_directory, "the path of a directory", true, true },
	a_cgroup = { "DIR", set_cgroup, "a directory under /sys/fs/cgroup, or nothing", true,
		     true },
	a_socket = { "PATH", set_socket, "a file's path of at most 107 bytes", true, true },
	an_address = { "ADDR:PORT", set_listen,
		       "a numeric address and a port, such as 127.0.0.1:9464, 0.0.0.0:9464 or [::1]:9464, or none",
		       true, false },
	a_level = { "LEVEL", set_level, "faults or timeline", false, false },
	a_stack_choice = { "WHICH", set_stacks, "none, memory or all", false, false },
	a_ring_size = { "SIZE", set_ring_size, "a power of two from 256K to 1G", false, false },
	a_size = { "SIZE", set_size, "a size of 1M or more, such as 64M or 2G", false, false },
	a_time = { "TIME", set_time, "a time such as 10s, 5m, 1.5h or 30d", false, false },
	a_timeout = { "TIME", set_timeout, "a time such as 30s or 5m, or never", false, false },
	a_count = { "N", set_count, "a whole number from 1 to " G_STRINGIFY(COUNT_MAX), false,
		    false },
	a_switch = { "yes|no", set_switch, "yes or no", false, false };

#define AT(member) offsetof(struct config, member), sizeof((struct config){ 0 }.member)

const struct config_key config_keys[] = {
	{ "state-dir", &a_directory, AT(state_dir), "/var/lib/gputrace",
	  "Where the flight recorder and the incidents are kept", true },
	{ "socket", &a_socket, AT(socket), CONTROL_SOCKET,
	  "The socket for gputrace top, dump and incidents", true },
	{ "cgroup", &a_cgroup, AT(cgroup), "",
	  "Watch only this cgroup and those below it, not the whole node", true },
	{ "level", &a_level, AT(level), "faults",
	  "'faults' adds nothing to a launch; 'timeline' has every dispatch and copy", true },
	{ "stacks", &a_stack_choice, AT(stacks), "memory",
	  "Host stacks of 'none', 'memory' calls, or 'all', which adds launches", true },
	{ "ring-size", &a_ring_size, AT(ring_size), "16M",
	  "The buffer of events: a power of two from 256K to 1G", true },
	{ "keep", &a_size, AT(keep), "64M", "The size of the flight recorder", true },
	{ "listen", &an_address, AT(listen), "127.0.0.1:9464",
	  "Where to serve /metrics and /healthz, or 'none'", false },
	{ "hang-timeout", &a_timeout, AT(hang_timeout), "5m",
	  "Report a queue that holds work and does not move for this long, or 'never'", false },
	{ "keep-age", &a_time, AT(keep_age), "1h", "How long the flight recorder keeps history",
	  false },
	{ "incident-history", &a_time, AT(incident_history), "10s",
	  "How far back the events in an incident's trace go", false },
	{ "incident-size", &a_size, AT(incident_size), "1G", "The size of all incidents together",
	  false },
	{ "incident-age", &a_time, AT(incident_age), "30d", "How long an incident is kept", false },
	{ "incidents-per-job", &a_count, AT(incidents_per_job), "8",
	  "How many incidents of each kind are kept for a job", false },
	{ "job-labels", &a_switch, AT(job_labels), "yes",
	  "Whether the metrics name jobs, users and pods", false },
	{ "container-logs", &a_directory, AT(container_logs), "/var/log/containers",
	  "Where the kubelet names its containers", false },
};

const struct config_key *config_key_find(const char *name)
{
	g_autofree char *dashed = g_strdelimit(g_ascii_strdown(name, -1), "_", '-');

	for (size_t i = 0; i < CONFIG_KEYS; i++)
		if (g_str_equal(dashed, config_keys[i].name))
			return &config_keys[i];
	return NULL;
}

const char *config_key_argument(const struct config_key *key)
{
	return key->type->argument;
}

bool config_key_is_path(const struct config_key *key)
{
	return key->type->is_path;
}

const char *config_key_set(const struct config_key *key, struct config *config, const char *text)
{
	return key->type->parse(text, (char *)config + key->offset) ? NULL : key->type->wanted;
}

void config_clear(struct config *config)
{
	for (size_t i = 0; i < CONFIG_KEYS; i++)
		if (config_keys[i].type->is_text)
			g_free(G_STRUCT_MEMBER(char *, config, config_keys[i].offset));
	*config = (struct config){ 0 };
}

static bool differs(const struct config_key *key, const struct config *old,
		    const struct config *new)
{
	const void *before = (const char *)old + key->offset,
		   *after = (const char *)new + key->offset;

	if (key->type->is_text)
		return g_strcmp0(*(char *const *)before, *(char *const *)after) != 0;
	return memcmp(before, after, key->size) != 0;
}

bool config_needs_restart(const struct config *old, const struct config *new)
{
	for (size_t i = 0; i < CONFIG_KEYS; i++)
		if (config_keys[i].restarts && differs(&config_keys[i], old, new))
			return true;
	return false;
}
