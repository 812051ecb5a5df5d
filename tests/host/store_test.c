// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The incidents that the daemon keeps, and whose they are. */
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>

/* Standard error takes the log. */
#define TH_LOG_STREAM stdout

#include "daemon/census.h"
#include "daemon/store.h"
#include "lib/disk.h"
#include "lib/failures.h"
#include "lib/harness.h"
#include "util/clock.h"

#define ALICE	  1001
#define BOB	  1002
#define MINUTE	  (60 * NSEC_PER_SEC)
#define DAY	  (MINUTE * 60 * 24)
#define HOSTILE	  "a\"b\\c\n\033[2J\xff\xc2\x9b uid=0"
#define CONTAINER "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static const struct store_limits roomy = { 1024 * MiB, 30 * DAY, 4 };
static struct store *store;
static int directory;
static u64 yesterday;

/* What is left out is a fault of root's, outside any job. */
struct mishap {
	u32 pid;
	s64 uid;
	const char *job;
	enum incident_kind kind;
	s64 minutes; /* after yesterday */
	const char *namespace;
	const char *name;
	u64 trace_bytes;
};

static void open_store(struct store_limits limits)
{
	if (store)
		store_free(store);
	g_mkdir_with_parents("disk/incidents", 0700);
	directory = open("disk/incidents", O_RDONLY | O_DIRECTORY);
	store = store_new(directory, &limits);
}

static struct dossier *admit(struct mishap mishap)
{
	struct incident *incident = incident_new(mishap.kind);
	struct dossier *dossier;

	incident->pid = mishap.pid;
	incident->uid = mishap.uid;
	incident->job = g_strdup(mishap.job);
	incident->namespace = g_strdup(mishap.namespace);
	incident->process = g_strdup(mishap.name);
	incident->realtime_ns = yesterday + mishap.minutes * MINUTE + mishap.pid;
	dossier = store_admit(store, incident, MAX(mishap.uid, 0));
	incident_free(incident);
	return dossier;
}

/* Returns its id, or NULL. */
static const char *file(struct mishap mishap)
{
	struct dossier *dossier = admit(mishap);
	const char *id = g_strdup(dossier->id);

	if (id && mishap.trace_bytes) {
		int fd = openat(directory, g_strconcat(id, ".bin" DRAFT_SUFFIX, NULL),
				O_WRONLY | O_CREAT, 0600);

		if (ftruncate(fd, mishap.trace_bytes) || close(fd))
			g_error("cannot draft a trace: %m");
	}
	if (id)
		store_publish(store, dossier);
	else
		dossier_free(dossier);
	return id;
}

#define FILE_ONE(...) file((struct mishap){ __VA_ARGS__ })

static char *pids_listed(u32 reader, const char *job)
{
	json_object *list = store_list(store, reader, job, G_MAXUINT32);
	GString *pids = g_string_new(NULL);

	for (size_t i = 0; i < json_object_array_length(list); i++)
		g_string_append_printf(pids, i ? " %lld" : "%lld",
				       number_of(json_object_array_get_idx(list, i), "pid"));
	return g_string_free(pids, false);
}

/* Of any file in the directory */
static char *pids_on_disk(void)
{
	return g_strchomp(
		run("ls disk/incidents | sed 's/.*-//; s/[.].*//' | sort -nu | xargs").out);
}

static char *paper_of(u32 reader, const char *id, enum paper paper)
{
	int fd = store_open(store, reader, id, paper);
	char *text = NULL;

	if (fd < 0)
		return NULL;
	g_file_get_contents(g_strdup_printf("/proc/self/fd/%d", fd), &text, NULL, NULL);
	close(fd);
	return text;
}

static char *logged(void)
{
	char *text = NULL;

	g_file_get_contents("log", &text, NULL, NULL);
	return text;
}

FIXTURE(store){};

FIXTURE_SETUP(store)
{
	enter_scratch_directory();
	yesterday = clock_ns(CLOCK_REALTIME) - DAY;
	dup2(creat("log", 0666), STDERR_FILENO);
}

FIXTURE_TEARDOWN(store)
{
}

TEST_F(store, each_job_and_kind_keeps_its_first_and_its_latest)
{
	open_store(roomy);
	for (u32 pid = 1; pid <= 100; pid++)
		EXPECT_EQ(pid <= 4, !!FILE_ONE(pid, ALICE, "7"));
	EXPECT_NE(NULL, FILE_ONE(101, ALICE, "7", INCIDENT_HANG));
	EXPECT_NE(NULL, FILE_ONE(102, ALICE, "8"));
	EXPECT_NE(NULL, FILE_ONE(103, BOB, "7"));
	for (u32 pid = 201; pid <= 210; pid++)
		EXPECT_NE(NULL, FILE_ONE(pid, ALICE, "7", .minutes = pid));
	EXPECT_STREQ("1 2 101 102 103 209 210", pids_listed(0, NULL));
	EXPECT_STREQ("1 2 101 102 103 209 210", pids_on_disk());
}

TEST_F(store, a_user_gets_only_their_own)
{
	const char *id;

	open_store(roomy);
	id = FILE_ONE(1, ALICE, "7");
	FILE_ONE(2, BOB, "7");
	FILE_ONE(3, BOB, "8");
	FILE_ONE(4, NOT_KNOWN, NULL, INCIDENT_RESET);
	for (int restarts = 0; restarts < 2; restarts++) {
		EXPECT_STREQ("1", pids_listed(ALICE, NULL));
		EXPECT_STREQ("2", pids_listed(BOB, "7"));
		EXPECT_STREQ("1 2", pids_listed(0, "7"));
		EXPECT_NE(NULL, paper_of(ALICE, id, PAPER_TEXT));
		EXPECT_NE(NULL, paper_of(0, id, PAPER_JSON));
		EXPECT_EQ(-ENOENT, store_open(store, BOB, id, PAPER_TEXT));
		EXPECT_EQ(-ENOENT, store_open(store, BOB, g_strconcat("./", id, NULL), PAPER_TEXT));
		open_store(roomy);
	}
	EXPECT_STREQ("", run("find disk/incidents -type f -perm /077").out);
}

TEST_F(store, a_flood_of_jobs_displaces_only_its_own)
{
	open_store((struct store_limits){ 10 * MiB, 30 * DAY, 4 });
	FILE_ONE(1, BOB, "1", .trace_bytes = MiB);
	FILE_ONE(2, NOT_KNOWN, NULL, INCIDENT_RESET, .trace_bytes = MiB);
	FILE_ONE(3, 0, .namespace = "quiet", .trace_bytes = MiB);
	for (u32 pid = 10; pid < 30; pid++)
		FILE_ONE(pid, ALICE, g_strdup_printf("%u", pid), .trace_bytes = MiB);
	EXPECT_STREQ("1 2 3 24 25 26 27 28 29", pids_on_disk());
	for (u32 pid = 30; pid < 50; pid++)
		FILE_ONE(pid, 0, g_strdup_printf("%u", pid), .namespace = "noisy",
			 .trace_bytes = MiB);
	EXPECT_STREQ("1 2 3 27 28 29 47 48 49", pids_on_disk());
	EXPECT_STREQ(pids_on_disk(), pids_listed(0, NULL));
}

TEST_F(store, old_ones_go_and_new_limits_apply)
{
	open_store(roomy);
	FILE_ONE(1, ALICE, "1", .minutes = -30LL * 24 * 60, .trace_bytes = MiB);
	FILE_ONE(2, ALICE, "2", .minutes = -28LL * 24 * 60, .trace_bytes = MiB);
	FILE_ONE(3, ALICE, "3", .trace_bytes = MiB);
	store_tend(store);
	EXPECT_STREQ("2 3", pids_on_disk());
	store_set_limits(store, &(struct store_limits){ 2 * MiB, 30 * DAY, 4 });
	store_tend(store);
	EXPECT_STREQ("3", pids_on_disk());
}

TEST_F(store, a_restart_keeps_the_list_and_the_caps_and_clears_litter)
{
	json_object *before;

	open_store(roomy);
	for (u32 pid = 1; pid <= 4; pid++)
		FILE_ONE(pid, ALICE, "7", .trace_bytes = 100);
	before = store_list(store, 0, NULL, 10);
	ASSERT_TRUE(ended_with(
		run("cd disk/incidents; touch -d '40 days ago' *.bin old-5.bin old-5.txt\n"
		    "touch half-6.bin.part recent-7.bin\n"
		    "echo '{\"incidents\": [' >cut-8.json"),
		0));
	open_store(roomy);
	EXPECT_TRUE(json_object_equal(before, store_list(store, 0, NULL, 10)));
	EXPECT_STREQ("1 2 3 4 7 8", pids_on_disk());
	EXPECT_STREQ("5\n", run("ls disk/incidents/*.bin | wc -l").out);
	EXPECT_EQ(NULL, FILE_ONE(9, ALICE, "7"));
}

TEST_F(store, one_can_be_withdrawn_even_while_it_is_filed)
{
	struct dossier *filing;

	open_store(roomy);
	filing = admit((struct mishap){ 1, ALICE });
	EXPECT_STREQ("", pids_listed(0, NULL));
	EXPECT_STRNE(filing->id, FILE_ONE(1, ALICE));
	store_withdraw(store, g_strconcat(filing->id, "_2", NULL));
	store_withdraw(store, filing->id);
	store_publish(store, filing);
	EXPECT_STREQ("", pids_listed(0, NULL));
	EXPECT_STREQ("", pids_on_disk());
}

TEST_F(store, the_trace_and_timeline_are_of_its_process)
{
	g_autoptr(GHashTable) processes = g_hash_table_new(NULL, NULL);
	struct trace_writer *writer = start_rank(create_trace("flight.bin"), 0, "halo()");
	struct dossier *dossier;
	const char *id;

	ADD(writer, PROCESS, T0, .process = { 2, 77, .name = "neighbour" });
	ADD(writer, RANGE, T0, .range = { 2, 77, RANGE_MARK, 0, "neighbour" });
	add_packet(writer, T0 + 5, 7, 1, PACKET_RUNG, 0);
	add_fault(writer, T0 + MS);
	finish_trace(writer, T0 + MS);
	g_hash_table_add(processes, GUINT_TO_POINTER(1));
	open_store(roomy);
	dossier = admit((struct mishap){ TEST_PID, ALICE });
	id = g_strdup(dossier->id);
	ASSERT_EQ(0, dossier_draft(id, directory, open("flight.bin", O_RDONLY),
				   &(struct sieve_request){ processes, 0, T0 + MS }));
	store_publish(store, dossier);
	EXPECT_STREQ("bin json pftrace txt\n",
		     run("ls -A disk/incidents | sed 's/.*[.]//' | xargs").out);
	EXPECT_TRUE(
		contains(run("$GPUTRACE explain disk/incidents/%s.bin", id).out, "use after free"));
	EXPECT_TRUE(ended_with(
		run("cd disk/incidents; $GPUTRACE decode -o - %s.bin | cmp - *.pftrace &&"
		    "grep -q solver *.pftrace && ! grep -q neighbour *.pftrace",
		    id),
		0));
}

TEST_F(store, a_diagnosis_waits_in_memory_for_room)
{
	const char *id, *text;

	if (!mount_small_disk(1))
		SKIP(return, "mounting a small file system needs root");
	open_store(roomy);
	FILE_ONE(1, ALICE);
	fill_disk();
	id = FILE_ONE(2, ALICE, .name = "solver");
	FILE_ONE(3, BOB);
	store_tend(store);
	EXPECT_TRUE(contains(logged(), "saved=no"));
	EXPECT_STREQ("1", pids_on_disk());
	EXPECT_STREQ("1 2", pids_listed(ALICE, NULL));
	text = paper_of(ALICE, id, PAPER_TEXT);
	ASSERT_TRUE(text && contains(text, "solver"));

	free_disk();
	store_tend(store);
	EXPECT_STREQ("1 2", pids_listed(ALICE, NULL));
	open_store(roomy);
	EXPECT_STREQ("1 2 3", pids_listed(0, NULL));
	EXPECT_STREQ(text, paper_of(ALICE, id, PAPER_TEXT));
}

static bool has_controls(const char *text)
{
	return g_regex_match_simple("[^\\P{Cc}\\n]", text, 0, 0) ||
	       !g_utf8_validate(text, -1, NULL);
}

TEST_F(store, hostile_names_stay_in_their_place)
{
	const char *id;

	open_store(roomy);
	id = FILE_ONE(1, ALICE, "../" HOSTILE, .name = HOSTILE);
	EXPECT_TRUE(g_regex_match_simple("^\\d{8}-\\d{6}-vm-fault-1\\z", id, 0, 0));
	EXPECT_FALSE(has_controls(paper_of(ALICE, id, PAPER_TEXT)));
	EXPECT_EQ(NULL, strstr(paper_of(ALICE, id, PAPER_TEXT), "c\n"));
	EXPECT_TRUE(ended_with(
		run("python3 - disk/incidents/*.json <<'END'\n"
		    "import json, shlex, sys\n"
		    "name = json.load(open(sys.argv[1], encoding='utf-8'))['incidents'][0]['process']\n"
		    "assert name == 'a\"b\\\\c\\n\\033[2J\\ufffd\\x9b uid=0', ascii(name)\n"
		    "[line] = open('log', encoding='utf-8').read().splitlines()\n"
		    "uids = [word for word in shlex.split(line) if word.startswith('uid=')]\n"
		    "assert uids == ['uid=%d'], line\n"
		    "END",
		    ALICE),
		0));
	EXPECT_FALSE(has_controls(logged()));
}

TEST_F(store, a_long_name_is_whole_only_in_the_files)
{
	GString *name = g_string_new("x");
	const char *id;

	while (name->len < 200 * KiB)
		g_string_append(name, "\u00e9");
	open_store(roomy);
	id = FILE_ONE(1, ALICE, .name = name->str);
	EXPECT_TRUE(contains(paper_of(ALICE, id, PAPER_JSON), name->str));
	EXPECT_LT(strlen(logged()), 2 * KiB);
	EXPECT_FALSE(has_controls(json_object_to_json_string(store_list(store, 0, NULL, 1))));
	EXPECT_LT(strlen(json_object_to_json_string(store_list(store, 0, NULL, 1))), 2 * KiB);
}

TEST_F(store, a_pod_is_found_by_its_containers_log)
{
	struct tenant tenant = { .container_id = g_strdup(CONTAINER) };

	tenant_find_pod(&tenant, "absent");
	ASSERT_TRUE(ended_with(run("mkdir logs; cd logs; touch _ odd-" CONTAINER
				   ".log other_ns_main-%064d.log",
				   0),
			       0));
	tenant_find_pod(&tenant, "logs");
	EXPECT_EQ(NULL, tenant.pod);
	ASSERT_EQ(0, symlink("gone", "logs/train-0_ml-team_side-car-" CONTAINER ".log"));
	tenant_find_pod(&tenant, "logs");
	EXPECT_STREQ("train-0", tenant.pod ?: "");
	EXPECT_STREQ("ml-team", tenant.namespace ?: "");
	EXPECT_STREQ("side-car", tenant.container ?: "");
	tenant_clear(&tenant);
}

TEST_F(store, an_undumpable_process_is_not_its_users_to_read)
{
	struct record_process process = { .pid = getpid(), .uid = geteuid() ?: ALICE };
	struct tenant open, closed;

	if (!geteuid() && seteuid(ALICE))
		SKIP(return, "there is no other user");
	prctl(PR_SET_DUMPABLE, 1);
	tenant_identify(&open, &process);
	prctl(PR_SET_DUMPABLE, 0);
	tenant_identify(&closed, &process);
	EXPECT_EQ(process.uid, open.reader);
	EXPECT_EQ(0, closed.reader);
}

static u32 count_selected(struct census *census, struct selection selection, u64 since)
{
	return g_hash_table_size(census_select(census, &selection, since));
}

TEST_F(store, the_census_selects_by_user_before_pid_or_job)
{
	/* No process has such a pid, so all is taken from the record. */
	const u32 pid = 1U << 30;
	struct census *census = census_new();

	census_add(census, &(struct record_process){ 1, pid, .uid = ALICE, .job = "7" });
	census_end(census, 1, T0);
	census_add(census, &(struct record_process){ 2, pid, .uid = BOB, .job = "7" });
	census_add(census, &(struct record_process){ 3, pid + 1, .uid = BOB });
	EXPECT_EQ(2, count_selected(census, (struct selection){ 0, pid }, 0));
	EXPECT_EQ(1, count_selected(census, (struct selection){ ALICE, pid }, 0));
	EXPECT_EQ(1, count_selected(census, (struct selection){ BOB, 0, "7" }, 0));
	EXPECT_EQ(0, count_selected(census, (struct selection){ ALICE, pid + 1 }, 0));
	EXPECT_EQ(0, count_selected(census, (struct selection){ ALICE }, T0 + 1));
	census_expire(census, T0 + 1);
	EXPECT_EQ(2, count_selected(census, (struct selection){ 0 }, 0));
	census_free(census);
}

TEST_HARNESS_MAIN
