// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The metrics of records whose totals are known, and the server as its clients meet it. */
#include "lib/harness.h"

#include <arpa/inet.h>
#include <malloc.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/syscall.h>

#include "daemon/http.h"
#include "util/clock.h"

#define GPU_A	  53902
#define GPU_B	  12959
#define SECOND	  NSEC_PER_SEC
#define TIMEOUT_S 120

#define ADD(type, time, ...)	     metrics_add(metrics, &(struct record){ type, time, __VA_ARGS__ })
#define EXPECT_VALUE(wanted, series) EXPECT_EQ(wanted, value_of(series))

static struct metrics *metrics;
static struct http *http;
static struct sockaddr_in address;
static _Atomic int seconds_skipped;

/* In place of the C library's, so that a minute need not take one. */
int clock_gettime(clockid_t clock, struct timespec *time)
{
	int err = syscall(SYS_clock_gettime, clock, time);

	if (clock == CLOCK_MONOTONIC || clock == CLOCK_BOOTTIME)
		time->tv_sec += seconds_skipped;
	return err;
}

static void add_gpu(u32 gpu, u32 index)
{
	ADD(RECORD_GPU, 0,
	    .gpu = { gpu, index, index + 2, .vram_bytes = 1 << 30, "0000:0c:00.0", "gfx90a" });
}

static void begin(u32 process, const struct tenant *tenant)
{
	ADD(RECORD_PROCESS, 0, .process = { .process = process });
	metrics_set_tenant(metrics, process, tenant);
}

static void end(u32 process, u64 time)
{
	ADD(RECORD_PROCESS_END, time, .process_end = { .process = process });
}

static void vram(u32 type, u32 process, u32 origin, u32 gpu, u64 bytes)
{
	ADD(type, 0, .buffer = { process, 0, origin, { MEMORY_VRAM, gpu }, .bytes = bytes });
}

static void evict(u64 time, u32 process, u32 gpu, u32 trigger)
{
	ADD(RECORD_DRIVER, time, .driver = { DRIVER_EVICTED, process, gpu, .trigger = trigger });
}

static void restore(u64 time, u32 process, u32 gpu)
{
	ADD(RECORD_DRIVER, time, .driver = { DRIVER_RESTORED, process, .gpu = gpu });
}

static void suffer(enum incident_kind kind, enum cause cause, s64 gpu, const struct tenant *tenant)
{
	struct incident incident = {
		.kind = kind, .cause = cause, .gpu = gpu, .count = 50, .realtime_ns = 1700 * SECOND
	};

	metrics_count_incident(metrics, &incident, tenant);
}

/* The sum of the series that match "NAME" or "NAME LABELS", or -1 if there are none. */
static s64 thousandths_of(const char *series)
{
	g_auto(GStrv) parts = g_strsplit(series, " ", 2);
	g_autofree char *start = g_strdup_printf("gputrace_%s{hostname=", parts[0]);
	g_autofree char *labels = g_strdelimit(g_strdup(parts[1] ?: ""), "'", '"');
	g_autoptr(GString) page = metrics_render(metrics);
	g_auto(GStrv) lines = g_strsplit(page->str, "\n", -1);
	s64 sum = -1;

	for (char **line = lines; *line; line++)
		if (g_str_has_prefix(*line, start) && strstr(*line, labels))
			sum = MAX(sum, 0) + 1000 * strtod(strrchr(*line, ' '), NULL);
	return sum;
}

static s64 value_of(const char *series)
{
	s64 sum = thousandths_of(series);

	return sum < 0 ? -1 : sum / 1000;
}

/* promtool does not mind a series that comes twice, but Prometheus does. */
static bool is_valid(const char *page)
{
	return g_utf8_validate(page, -1, NULL) && g_file_set_contents("page", page, -1, NULL) &&
	       ended_with(run("promtool check metrics <page && "
			      "! sed 's/ [0-9.]*$//' page | sort | uniq -d | grep ."),
			  0);
}

FIXTURE(node){};

FIXTURE_SETUP(node)
{
	enter_scratch_directory();
	metrics = metrics_new();
	add_gpu(GPU_A, 0);
	add_gpu(GPU_B, 1);
}

FIXTURE_TEARDOWN(node)
{
	http_stop(http);
	metrics_free(metrics);
}

TEST_F(node, counters_exist_before_they_count)
{
	struct tenant tenant = { .user = "ann", .job = "7" };

	add_gpu(99, 5);
	ASSERT_TRUE(g_file_set_contents("before", metrics_render(metrics)->str, -1, NULL));
	for (int kind = INCIDENT_VM_FAULT; kind <= INCIDENT_RESET; kind++)
		for (int cause = CAUSE_UNKNOWN; cause <= CAUSE_HARDWARE; cause++)
			for (int gpu = NOT_KNOWN; gpu < 7; gpu++)
				suffer(kind, cause, gpu, &tenant);
	evict(1, 0, 12345, 77);
	add_gpu(GPU_A, 0);
	ASSERT_TRUE(is_valid(metrics_render(metrics)->str));
	EXPECT_TRUE(ended_with(run("diff <(grep '_total{' before) "
				   "<(grep '_total{' page | sed -E 's/} [0-9]+/} 0/')"),
			       0));
}

TEST_F(node, incidents_and_driver_events)
{
	struct tenant ann = { .user = "ann", .job = "7" }, stranger = { .uid = 1234 };

	suffer(INCIDENT_VM_FAULT, CAUSE_USE_AFTER_FREE, 1, &ann);
	suffer(INCIDENT_VM_FAULT, CAUSE_NULL_POINTER, 1, &stranger);
	suffer(INCIDENT_VM_FAULT, CAUSE_DRIVER, NOT_KNOWN, NULL);
	suffer(INCIDENT_QUEUE_ERROR, CAUSE_UNKNOWN, 0, &ann);
	EXPECT_VALUE(2, "incidents_total kind='vm-fault',verdict='application'");
	EXPECT_VALUE(1, "incidents_total verdict='node'");
	EXPECT_VALUE(2, "vm_faults_total gpu_id='1'");
	EXPECT_VALUE(1, "vm_faults_total gpu_id='unknown'");
	EXPECT_VALUE(1, "queue_errors_total gpu_id='0'");
	EXPECT_VALUE(1700, "last_incident_timestamp_seconds job_user='1234'");
	metrics_set_job_labels(metrics, false);
	EXPECT_VALUE(-1, "last_incident_timestamp_seconds job_user");
	EXPECT_VALUE(1700, "last_incident_timestamp_seconds gpu_id='1'");

	for (u32 kind = ALARM_FAULT; kind <= ALARM_POISON; kind++)
		ADD(RECORD_ALARM, 0, .alarm = { kind, .gpu = GPU_B });
	EXPECT_VALUE(1, "resets_total gpu_id='1'");
	ADD(RECORD_DRIVER, 0, .driver = { DRIVER_MIGRATION_STARTED, .to = GPU_A, .bytes = 100 });
	ADD(RECORD_DRIVER, 0, .driver = { DRIVER_MIGRATION_ENDED, .to = GPU_A, .bytes = 100 });
	ADD(RECORD_DRIVER, 0, .driver = { DRIVER_MIGRATION_ENDED, .from = GPU_B, .bytes = 20 });
	ADD(RECORD_DRIVER, 0,
	    .driver = { DRIVER_MIGRATION_ENDED, .to = GPU_A, .error = EIO, .bytes = 3 });
	EXPECT_VALUE(100, "migrated_bytes_total gpu_id='0',direction='in'");
	EXPECT_VALUE(120, "migrated_bytes_total");

	ADD(RECORD_LOST, 0, .lost = { 5, "calls" });
	metrics_set_dropped(metrics, 10);
	metrics_set_dropped(metrics, 30);
	metrics_set_dropped(metrics, 1);
	EXPECT_VALUE(36, "events_dropped_total");
	metrics_set_disk_usable(metrics, false);
	EXPECT_VALUE(0, "disk_usable");
}

TEST_F(node, figures_outlast_a_driver_reload)
{
	struct gpu_figures *gpus;

	metrics_count_dispatches(metrics, GPU_B, 40);
	add_gpu(777, 1);
	metrics_count_dispatches(metrics, 777, 2);
	metrics_set_stalled(metrics, 777, 3);
	EXPECT_VALUE(42, "dispatches_total gpu_id='1'");
	EXPECT_VALUE(3, "stalled_queues");
	EXPECT_VALUE(2, "gpu_info");
	ASSERT_EQ(2, metrics_gpus(metrics)->len);
	gpus = (void *)metrics_gpus(metrics)->data;
	EXPECT_EQ(777, gpus[1].gpu);
	EXPECT_EQ(42, gpus[1].dispatches);
	EXPECT_STREQ("gfx90a", gpus[1].arch);
}

TEST_F(node, buffers_go_with_their_process)
{
	struct tenant tenant = { .user = "ann", .job = "7" };

	begin(1, &tenant);
	metrics_set_tenant(metrics, 2, &tenant);
	ADD(RECORD_PROCESS, 0, .process = { .process = 2 });
	vram(RECORD_ALLOC, 1, BUFFER_HANDLE, GPU_A, 1000);
	vram(RECORD_ALLOC, 1, BUFFER_MAPPED, GPU_A, 1000);
	vram(RECORD_ALLOC, 1, BUFFER_ALLOCATED, GPU_B, 200);
	vram(RECORD_ALLOC, 2, BUFFER_ALLOCATED, GPU_A, 30);
	vram(RECORD_FREE, 2, BUFFER_ALLOCATED, GPU_B, 50);
	ADD(RECORD_ALLOC, 0,
	    .buffer = { 1, 0, BUFFER_LOCKED, { .kind = MEMORY_SYSTEM }, .bytes = 4 });
	EXPECT_VALUE(1030, "buffer_bytes gpu_id='0'");
	EXPECT_VALUE(200, "buffer_bytes gpu_id='1'");
	EXPECT_VALUE(4, "host_buffer_bytes memory='locked'");
	EXPECT_VALUE(1030, "job_buffer_bytes gpu_id='0',job_id='7',job_user='ann'}");
	EXPECT_VALUE(2, "job_processes gpu_id='0'");
	EXPECT_EQ(1204, metrics_process_bytes(metrics, 1));
	metrics_set_job_labels(metrics, false);
	EXPECT_VALUE(-1, "job_buffer_bytes job_user");
	EXPECT_VALUE(1230, "job_buffer_bytes");
	end(1, 0);
	vram(RECORD_ALLOC, 1, BUFFER_ALLOCATED, GPU_A, 5000);
	EXPECT_VALUE(30, "buffer_bytes");
	EXPECT_VALUE(0, "host_buffer_bytes");
	vram(RECORD_FREE, 2, BUFFER_ALLOCATED, GPU_A, 30);
	EXPECT_VALUE(0, "buffer_bytes");
	EXPECT_VALUE(-1, "job_processes");
}

TEST_F(node, evictions_nest_and_end)
{
	for (u32 process = 1; process <= 3; process++)
		begin(process, NULL);
	restore(SECOND / 2, 1, GPU_A);
	evict(1 * SECOND, 1, GPU_A, EVICTION_USERPTR);
	evict(2 * SECOND, 1, GPU_A, EVICTION_TTM);
	evict(2 * SECOND, 2, GPU_B, EVICTION_SVM);
	restore(3 * SECOND, 1, GPU_A);
	restore(4 * SECOND + SECOND / 4, 1, GPU_A);
	end(2, 9 * SECOND);
	evict(10 * SECOND, 1, GPU_A, EVICTION_SUSPEND);
	ADD(RECORD_LOST, 12 * SECOND, .lost = { 1, "driver" });
	evict(13 * SECOND, 0, GPU_B, EVICTION_TTM);
	EXPECT_VALUE(5, "evictions_total");
	EXPECT_EQ(3250, thousandths_of("evicted_seconds_total gpu_id='0',trigger='userptr'"));
	EXPECT_VALUE(0, "evicted_seconds_total trigger='ttm'");
	EXPECT_VALUE(7, "evicted_seconds_total gpu_id='1',trigger='svm'");
	EXPECT_VALUE(2, "evicted_seconds_total trigger='suspend'");

	/* One that is in force shows before it ends. */
	evict(now_ns(), 3, GPU_A, EVICTION_CHECKPOINT);
	seconds_skipped = 1000;
	EXPECT_EQ(10, value_of("evicted_seconds_total trigger='checkpoint'") / 100);
	restore(now_ns(), 3, GPU_A);
	seconds_skipped = 2000;
	EXPECT_EQ(10, value_of("evicted_seconds_total trigger='checkpoint'") / 100);
}

TEST_F(node, probes)
{
	EXPECT_VALUE(0, "probe_attached probe='driver: evictions'");
	ADD(RECORD_PROBE, 0, .probe = { 0, false, .name = "driver: amdgpu" });
	EXPECT_VALUE(0, "probe_attached");
	for (int i = 0; i < 2; i++)
		ADD(RECORD_PROBE, 0, .probe = { 0, true, .name = "driver: evictions" });
	ADD(RECORD_PROBE, 0, .probe = { 0, false, .name = "ioctl" });
	ADD(RECORD_PROBE, 0, .probe = { 4, false, .name = "private" });
	ADD(RECORD_PROBE, 0, .probe = { 0, false, .name = "/home/private" });
	ADD(RECORD_PROBE, 0, .probe = { 0, false, .name = "budget" });
	EXPECT_VALUE(1, "probe_attached probe='driver: evictions'");
	EXPECT_VALUE(1, "probe_attached probe='driver: amdgpu'");
	EXPECT_VALUE(0, "probe_attached probe='ioctl'");
	EXPECT_VALUE(-1, "probe_attached private");
	EXPECT_VALUE(-1, "probe_attached budget");
	metrics_set_driver_hooked(metrics, false);
	EXPECT_VALUE(0, "probe_attached");
	metrics_set_driver_hooked(metrics, true);
	EXPECT_VALUE(2, "probe_attached");
}

TEST_F(node, any_text_makes_a_valid_label)
{
	struct tenant tenant = { .job = "a\"} 1\n\\\033[2J\xff" };

	/* Each is cut in another place, and several come out alike. */
	for (u32 i = 1; i <= 8; i++) {
		tenant.pod = g_strconcat(g_strnfill(247 + i, 'p'), "\xe2\x82\xac\"\"\"", NULL);
		tenant.container = g_strnfill(100000 + i, '\\');
		begin(i, &tenant);
		ADD(RECORD_QUEUE, 0, .queue = { i, i, .gpu = GPU_A });
		suffer(INCIDENT_HANG, CAUSE_UNKNOWN, 0, &tenant);
	}
	EXPECT_TRUE(is_valid(metrics_render(metrics)->str));
	EXPECT_VALUE(8, "job_processes job_id='a\\'} 1\\\\x0a\\\\\\\\x1b[2J\xef\xbf\xbd'");
	EXPECT_GT(1000, strtol(run("wc -L <page").out, NULL, 10));
}

static void run_jobs(u32 first, u32 count, bool ending)
{
	for (u32 i = first; i < first + count; i++) {
		char name[16];
		struct tenant tenant = { .user = "ann", .job = name };

		g_snprintf(name, sizeof(name), "%u", i);
		begin(i, &tenant);
		vram(RECORD_ALLOC, i, BUFFER_ALLOCATED, GPU_A, 1);
		evict(1, i, GPU_A, EVICTION_TTM);
		if (i % 16 == 0) {
			suffer(INCIDENT_VM_FAULT, CAUSE_UNKNOWN, 0, &tenant);
			ADD(RECORD_PROBE, 0, .probe = { 0, false, .name = name });
		}
		if (ending)
			end(i, 2);
		metrics_set_tenant(metrics, i, &tenant);
	}
}

TEST_F_TIMEOUT(node, memory_and_series_are_bounded, TIMEOUT_S)
{
	size_t before;

	run_jobs(1, 10000, true);
	before = mallinfo2().uordblks + mallinfo2().hblkhd;
	run_jobs(20000, 2000000, true);
	EXPECT_MEMORY_LE(mallinfo2().uordblks + mallinfo2().hblkhd, before + 64 * KiB);
	run_jobs(3000000, 5000, false);
	EXPECT_VALUE(5000, "buffer_bytes");
	EXPECT_EQ(5000, value_of("job_processes") + value_of("job_processes_omitted"));
	EXPECT_TRUE(is_valid(metrics_render(metrics)->str));
	EXPECT_GT(900, strtol(run("wc -l <page").out, NULL, 10));
}

/* The kernel picks the port. It stays bound, though not listened on, so nobody else gets it. */
static char *start_server(void)
{
	int holder = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t size = sizeof(address);
	char *listen;

	address = (struct sockaddr_in){ AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	if (setsockopt(holder, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
	    bind(holder, &address, size) || getsockname(holder, &address, &size))
		return NULL;
	listen = g_strdup_printf("127.0.0.1:%u", ntohs(address.sin_port));
	return http_start(listen, metrics, &http) ? NULL : listen;
}

static int send_text(const char *text)
{
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	if (connect(fd, &address, sizeof(address)))
		g_error("cannot connect: %s", g_strerror(errno));
	send(fd, text, strlen(text), MSG_NOSIGNAL);
	return fd;
}

/* Returns NULL if the server keeps the connection for five silent seconds. */
static char *read_to_end(int fd)
{
	GString *text = g_string_new(NULL);
	char part[4096];

	while (poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, 5000) == 1) {
		ssize_t length = read(fd, part, sizeof(part));

		if (length <= 0) {
			close(fd);
			return g_string_free(text, false);
		}
		g_string_append_len(text, part, length);
	}
	return NULL;
}

static char *ask(const char *request)
{
	return read_to_end(send_text(g_strconcat(request, " HTTP/1.1\r\nHost: a\r\n\r\n", NULL))) ?:
		       "";
}

TEST_F(node, pages)
{
	char *listen = start_server(), *answer;
	struct http *second;

	ASSERT_NE(NULL, listen);
	answer = ask("GET /metrics");
	ASSERT_TRUE(contains(answer, "Content-Type: text/plain; version=0.0.4"));
	EXPECT_STREQ(metrics_render(metrics)->str, strstr(answer, "\r\n\r\n") + 4);
	EXPECT_TRUE(contains(ask("GET /../etc/passwd"), "HTTP/1.1 404"));
	EXPECT_TRUE(contains(ask("POST /metrics"), "HTTP/1.1 405"));
	EXPECT_TRUE(contains(ask("GET /healthz"), "HTTP/1.1 200"));
	seconds_skipped = 61;
	EXPECT_TRUE(contains(ask("GET /healthz"), "HTTP/1.1 503"));
	http_note_progress(http);
	EXPECT_TRUE(contains(ask("GET /healthz"), "HTTP/1.1 200"));

	EXPECT_EQ(-EADDRINUSE, http_start(listen, metrics, &second));
	http_stop(g_steal_pointer(&http));
	EXPECT_EQ(0, http_start(listen, metrics, &http));
}

TEST_F(node, bad_addresses)
{
	static const char *const texts[] = {
		"",	    "9464",	  ":9464",	 "[]:1",
		"::1:9464", "127.0.0.1:", "127.0.0.1:0", "127.0.0.1:65536"
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		EXPECT_EQ(-EINVAL, http_start(texts[i], metrics, &http));
}

static int count_descriptors(void)
{
	g_autoptr(GDir) directory = g_dir_open("/proc/self/fd", 0, NULL);
	int count = 0;

	while (g_dir_read_name(directory))
		count++;
	return count;
}

TEST_F_TIMEOUT(node, bad_clients_do_not_keep_good_ones_out, TIMEOUT_S)
{
	int slow[200], baseline;

	ASSERT_NE(NULL, start_server());
	baseline = count_descriptors();
	EXPECT_EQ(NULL, strstr(ask(g_strconcat("GET /metrics?", g_strnfill(50000, 'a'), NULL)),
			       "200 OK"));
	EXPECT_NE(NULL, read_to_end(send_text("\xff\x01\r\n\r\n")));
	close(send_text("GET /metrics HTTP/1.0\r\n\r\n"));
	for (size_t i = 0; i < ARRAY_SIZE(slow); i++)
		slow[i] = send_text("GET /metrics HTTP/1.1\r\nSlow: ");
	EXPECT_TRUE(contains(ask("GET /metrics"), "gputrace_build_info"));
	EXPECT_GE(baseline + 200 + 64, count_descriptors());

	/* Sending a byte now and then earns no more time. */
	for (int step = 0; step < 4; step++) {
		for (size_t i = 0; i < ARRAY_SIZE(slow); i++)
			send(slow[i], "a", 1, MSG_NOSIGNAL);
		g_usleep(50000);
		seconds_skipped += 3;
	}
	for (size_t i = 0; i < ARRAY_SIZE(slow); i++)
		ASSERT_NE(NULL, read_to_end(slow[i]));
	for (int tries = 0; tries < 100 && count_descriptors() > baseline; tries++)
		g_usleep(50000);
	EXPECT_EQ(baseline, count_descriptors());
}

TEST_HARNESS_MAIN
