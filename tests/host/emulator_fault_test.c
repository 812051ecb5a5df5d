// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Each faulting program fails on the emulator just as it announces, and leaves the right ring. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "lib/harness.h"
#include "types.h"

#define TIMEOUT_SECONDS 300
#define EMULATE		"ulimit -c 0; $GPUEMU --gpus 2 --log log "
#define SDMA_COPY	1

/* Shell text that waits until the emulator, $!, has ended or FILE holds TEXT. */
#define AWAIT(text, file) \
	"until grep -qs '" text "' " file " || ! kill -0 $! 2>/dev/null; do sleep 0.01; done; "

#define END_IF_HUNG          \
	AWAIT("hung", "out") \
	"grep -q hung out && ! grep -q resumes out && sleep 0.1 && kill $!; wait $!"

struct slot {
	u16 header;
	u16 setup;
	u16 workgroup[4];
	u32 grid[3];
	u32 segments[2];
	u64 kernel_object;
	u64 kernarg;
	u64 rest[2];
};

static GPtrArray *logged(const char *type)
{
	return of_type(load_lines("log"), type);
}

static json_object *only(GPtrArray *objects)
{
	return objects->len == 1 ? objects->pdata[0] : NULL;
}

/* At a queue error HIP 7 writes to standard output too. */
static json_object *printed(const char *type)
{
	return only(of_type(parse_lines(run("grep -o '{\"type\".*' out").out), type));
}

static bool names_culprit(json_object *line, json_object *expected)
{
	const char *type = has_text(line, "culprit", "poll") ? "copy" : text_of(line, "culprit");
	const char *kernel = text_of(expected, "kernel");

	return has_text(expected, "culprit_type", type) &&
	       number_of(line, "gpu") == number_of(expected, "gpu") &&
	       (!*kernel || strstr(run("c++filt %s", text_of(line, "kernel")).out, kernel));
}

static bool address_fits_cause(json_object *fault, json_object *expected)
{
	u64 address = number_of(fault, "exact_address");
	bool inside = address - number_of(expected, "buffer") < (u64)number_of(expected, "bytes");

	if (has_text(fault, "read_only", "true") != has_text(expected, "cause", "read-only"))
		return false;
	if (has_text(expected, "cause", "null-pointer"))
		return address < 16 * PAGE_BYTES;
	if (has_text(expected, "cause", "out-of-bounds"))
		return !inside;
	return inside || !*text_of(expected, "buffer");
}

static void check_failure(struct __test_metadata *_metadata, json_object *expected)
{
	bool is_fault = has_text(expected, "kind", "vm-fault");
	json_object *failure = only(logged(is_fault ? "fault" : "queue_error"));

	ASSERT_NE(NULL, failure);
	EXPECT_EQ(0, logged(is_fault ? "queue_error" : "fault")->len);
	EXPECT_TRUE(names_culprit(failure, expected));
	EXPECT_TRUE(!is_fault || address_fits_cause(failure, expected));
	EXPECT_LE(2, count_with(logged("unfinished"), "culprit", "dispatch"));
}

/* Any other queue that is stuck only waits at a barrier. */
static void check_hang(struct __test_metadata *_metadata, json_object *expected)
{
	GPtrArray *stuck = logged("unfinished");
	u32 culprits = 0;

	EXPECT_NE(NULL, printed("hung"));
	EXPECT_EQ(0, logged("fault")->len + logged("queue_error")->len);
	for (u32 i = 0; i < stuck->len; i++) {
		if (names_culprit(stuck->pdata[i], expected))
			culprits++;
		else
			EXPECT_STREQ("barrier", text_of(stuck->pdata[i], "culprit"));
	}
	EXPECT_EQ(printed("resumed") ? 0 : 1, culprits);
}

static int status_for(const char *program, json_object *expected)
{
	if (has_text(expected, "kind", "hang"))
		return has_text(expected, "resumes", "true") ? 0 : 128 + SIGTERM;
	if (strstr(program, "hsa_faults"))
		return has_text(expected, "kind", "queue-error") ? 0 : 128 + SIGABRT;
	return g_str_has_prefix(program, "rocm-7") ? 0 : 128 + SIGABRT;
}

static void check_case(struct __test_metadata *_metadata, const char *options, const char *program,
		       const char *name)
{
	struct result result =
		run("rm -f out; " EMULATE
		    "%s -- $BUILD/tests/%s --case %s --linger-ms 0 >out & " END_IF_HUNG,
		    options, program, name);
	json_object *expected = printed("expected");

	printf("# %s %s %s\n", program, name, options);
	ASSERT_TRUE(ended_with(result, expected ? status_for(program, expected) : 0));
	ASSERT_NE(NULL, expected);
	EXPECT_LT(160, logged("dispatch")->len);
	if (has_text(expected, "kind", "hang"))
		check_hang(_metadata, expected);
	else
		check_failure(_metadata, expected);
	if (!strcmp(name, "illegal_instruction"))
		EXPECT_TRUE(contains(result.err, "HSA_STATUS_ERROR_ILLEGAL_INSTRUCTION"));
	if (!strcmp(name, "aperture_violation"))
		EXPECT_TRUE(contains(result.err, "APERTURE_VIOLATION"));
}

static void check_every_case(struct __test_metadata *_metadata, const char *program)
{
	char **names = g_strsplit(g_strchomp(run("$BUILD/tests/%s --list", program).out), "\n", -1);

	ASSERT_LE(25, g_strv_length(names));
	for (; *names; names++)
		check_case(_metadata, "", program, *names);
}

FIXTURE(faults){};

FIXTURE_SETUP(faults)
{
	if (!in_cache("rocm-7.2"))
		SKIP(return, "rocm-7.2 is not in the cache");
	enter_scratch_directory();
}

FIXTURE_TEARDOWN(faults)
{
}

TEST_F_TIMEOUT(faults, every_hip_case, TIMEOUT_SECONDS)
{
	check_every_case(_metadata, "rocm-7.2/faults");
}

TEST_F_TIMEOUT(faults, every_hsa_case, TIMEOUT_SECONDS)
{
	check_every_case(_metadata, "rocm-7.2/hsa_faults");
}

TEST_F_TIMEOUT(faults, older_runtimes, TIMEOUT_SECONDS)
{
	check_case(_metadata, "", "rocm-5.2/faults", "illegal_instruction");
	check_case(_metadata, "", "rocm-5.2/hsa_faults", "copy_unpinned");
	check_case(_metadata, "", "rocm-5.2/hsa_faults", "hang_barrier");
	if (!in_cache("rocm-6.3"))
		return;
	check_case(_metadata, "", "rocm-6.3/faults", "graph_replay");
	check_case(_metadata, "", "rocm-6.3/hsa_faults", "aperture_violation");
	check_case(_metadata, "", "rocm-6.3/hsa_faults", "stale_ipc");
}

TEST_F_TIMEOUT(faults, without_debug_information, TIMEOUT_SECONDS)
{
	char *sections = run("readelf -SW $BUILD/tests/rocm-7.2/faults_nodebug").out;

	EXPECT_TRUE(contains(sections, ".symtab"));
	EXPECT_EQ(NULL, strstr(sections, ".debug_"));
	check_case(_metadata, "", "rocm-7.2/faults_nodebug", "use_after_free");
}

TEST_F_TIMEOUT(faults, copies_with_broken_assumptions, TIMEOUT_SECONDS)
{
	check_case(_metadata, "--break bodies", "rocm-7.2/hsa_faults", "copy_overrun");
	check_case(_metadata, "--break read-index", "rocm-7.2/hsa_faults", "copy_overrun");
	check_case(_metadata, "--break readable", "rocm-7.2/hsa_faults", "copy_overrun");
}

/* What a process that has survived its fault holds. */
struct remains {
	json_object *fault;
	u64 read_index;
	struct slot culprit;
	u64 earlier_argument; /* the first word of those of a kernel from before the gate */
};

static void peek(json_object *line, u64 address, void *data, size_t size)
{
	g_autofree char *path = g_strdup_printf("/proc/%lld/mem", number_of(line, "pid"));
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (pread(fd, data, size, address) != (ssize_t)size)
		memset(data, 0, size);
	close(fd);
}

static struct slot slot_of(json_object *line)
{
	u64 unit = has_text(line, "culprit", "copy") ? 1 : sizeof(struct slot);
	struct slot slot;

	peek(line, number_of(line, "queue") + number_of(line, "index") * unit, &slot, sizeof(slot));
	return slot;
}

static struct remains examine(const char *options, const char *name)
{
	struct remains remains = { 0 };
	json_object *queue;
	u64 kernarg;

	/* The log lags, but reaches its file once the GPUs are idle. */
	run(EMULATE "%s -- $BUILD/tests/rocm-7.2/faults --case %s --gate . --linger-ms 60000 "
		    ">out 2>&1 & until [ -e ready ] || ! kill -0 $!; do sleep 0.01; done; " AWAIT(
			    "smooth", "log"),
	    options, name);
	kernarg = slot_of(first_with(logged("dispatch"), "internal", "false")).kernarg;
	run("touch go; until grep -q '\"fault\"' log; do sleep 0.01; done; sleep 0.3");
	remains.fault = only(logged("fault"));
	queue = first_with(logged("queue"), "queue", text_of(remains.fault, "queue"));
	remains.culprit = slot_of(remains.fault);
	peek(queue, number_of(queue, "read_pointer"), &remains.read_index, sizeof(u64));
	peek(queue, kernarg, &remains.earlier_argument, sizeof(u64));
	kill(number_of(queue, "pid"), SIGKILL);
	return remains;
}

TEST_F_TIMEOUT(faults, ring_keeps_the_culprit, TIMEOUT_SECONDS)
{
	struct remains remains = examine("", "null_argument");

	EXPECT_EQ(number_of(remains.fault, "index") + 1, (s64)remains.read_index);
	EXPECT_EQ(64 * 64, remains.culprit.grid[0]);
	EXPECT_NE(~0ULL, remains.earlier_argument);
}

TEST_F_TIMEOUT(faults, sdma_read_pointer_rests_on_the_culprit, TIMEOUT_SECONDS)
{
	struct remains remains = examine("", "copy_use_after_free");

	EXPECT_EQ(number_of(remains.fault, "index"), (s64)remains.read_index);
	EXPECT_EQ(SDMA_COPY, remains.culprit.header);
}

TEST_F_TIMEOUT(faults, break_bodies, TIMEOUT_SECONDS)
{
	struct remains remains = examine("--break bodies", "null_argument");

	EXPECT_EQ(number_of(remains.fault, "index") + 1, (s64)remains.read_index);
	EXPECT_NE(64 * 64, remains.culprit.grid[0]);
}

TEST_F_TIMEOUT(faults, break_read_index, TIMEOUT_SECONDS)
{
	struct remains remains = examine("--break read-index", "null_argument");

	EXPECT_LT(number_of(remains.fault, "index") + 5, (s64)remains.read_index);
	EXPECT_EQ(64 * 64, remains.culprit.grid[0]);
}

TEST_F_TIMEOUT(faults, break_readable, TIMEOUT_SECONDS)
{
	struct remains remains = examine("--break readable", "null_argument");

	EXPECT_EQ(~0ULL, remains.culprit.kernel_object);
	EXPECT_EQ(~0ULL, remains.earlier_argument);
}

TEST_HARNESS_MAIN
