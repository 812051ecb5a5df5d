// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Eight unprivileged ranks under a real Slurm. slurm_job.sh has the steps. */
#include <sys/stat.h>

#include "lib/harness.h"
#include "lib/traces.h"

#define RANKS	      8
#define FAULTING_RANK 5
#define HANGING_RANK  1
#define NOBODY	      65534
#define NO_SLURM      77

enum step {
	FAULTING_STEP,
	HEALTHY_STEP,
	HANGING_STEP,
};

FIXTURE(slurm){};

FIXTURE_SETUP(slurm)
{
	enter_scratch_directory();
}

FIXTURE_TEARDOWN(slurm)
{
}

/* The job uses copies, as if under a home directory, since nobody may not reach the checkout. */
static struct result run_job(void)
{
	return run("set -e; umask 022\n"
		   "install -Dt .local/bin $GPUTRACE $BUILD/tests/rocm-7.2/{launch,solver,faults}\n"
		   "install -Dt .local/lib/gputrace $BUILD/libgputrace-agent.so\n"
		   "install $TOP/tests/host/slurm_job.sh .\n"
		   "FAULTING_RANK=%d HANGING_RANK=%d exec $BUILD/tests/guard "
		   "$TOP/tests/host/slurm_cluster.sh slurm_job.sh",
		   FAULTING_RANK, HANGING_RANK);
}

static int number_in(const char *path)
{
	return strtol(run("cat %s", path).out, NULL, 10);
}

static int pid_of(enum step step, int rank)
{
	return number_in(g_strdup_printf("%d.%d/pid", step, rank));
}

static const char *trace_of(enum step step, int rank)
{
	return g_strdup_printf("out.%d.%d.%d.bin", number_in("job.id"), step, rank);
}

/* The lines of @type that the emulator logged for a rank */
static GPtrArray *logged(const char *type, enum step step, int rank)
{
	return of_type(parse_lines(run("grep '\"pid\":%d,' gpu.log", pid_of(step, rank)).out),
		       type);
}

/* Both the job's output and @explained must blame the packet in @truth, and nothing else. */
static void expect_diagnosis(struct __test_metadata *_metadata, enum step step, int rank,
			     json_object *truth, const char *explained)
{
	json_object *incidents =
		json_object_object_get(parse_lines(explained)->pdata[0], "incidents");
	const char *kernel = g_strchomp(run("c++filt %s", text_of(truth, "kernel")).out);
	const char *output = run("cat job.out").out;
	s64 gpu = number_of(truth, "gpu");
	json_object *incident, *culprit;

	/* Or the wrapper would have proved nothing. */
	EXPECT_TRUE(gpu != 0 && gpu != rank);
	EXPECT_TRUE(contains(output,
			     g_strdup_printf("pid %lld, rank %d of %d, job %d.%d, host localhost\n"
					     "  gpu       HIP device 0 = GPU %lld,",
					     number_of(truth, "pid"), rank, RANKS,
					     number_in("job.id"), step, gpu)));
	EXPECT_TRUE(contains(output, g_strdup_printf("  kernel    %s, ", kernel)));
	EXPECT_TRUE(contains(output, g_strdup_printf("explain -v %s\n", trace_of(step, rank))));

	ASSERT_EQ(1, json_object_array_length(incidents));
	incident = json_object_array_get_idx(incidents, 0);
	culprit = json_object_object_get(incident, "culprit");
	EXPECT_STREQ(step == HANGING_STEP ? "hang" : "vm-fault", text_of(incident, "kind"));
	EXPECT_EQ(rank, number_of(incident, "rank"));
	EXPECT_EQ(gpu, number_of(incident, "gpu"));
	EXPECT_EQ(number_of(truth, "pid"), number_of(incident, "pid"));
	EXPECT_EQ(number_of(truth, "address"), number_of(incident, "address"));
	EXPECT_STREQ(kernel, text_of(culprit, "kernel"));
	EXPECT_EQ(number_of(truth, "index"), number_of(culprit, "index"));
}

static void expect_fault(struct __test_metadata *_metadata)
{
	GPtrArray *faults = logged("fault", FAULTING_STEP, FAULTING_RANK);

	ASSERT_EQ(1, faults->len);
	expect_diagnosis(_metadata, FAULTING_STEP, FAULTING_RANK, faults->pdata[0],
			 run("cat 0.json").out);
	EXPECT_TRUE(
		contains(run("cat job.out").out, "Memory access fault: use after free (certain)"));
	/* The others were waiting at their gates, which only Slurm's signal could end. */
	EXPECT_EQ(RANKS - 1, strtol(run("ls 0.*/ready | wc -l").out, NULL, 10));
	EXPECT_NE(0, number_in("0.status"));
}

static void expect_hang(struct __test_metadata *_metadata)
{
	GPtrArray *unfinished = logged("unfinished", HANGING_STEP, HANGING_RANK);

	ASSERT_EQ(1, unfinished->len);
	expect_diagnosis(_metadata, HANGING_STEP, HANGING_RANK, unfinished->pdata[0],
			 run("$GPUTRACE explain --json out.*.%d.*.bin", HANGING_STEP).out);
}

static void expect_own_trace(struct __test_metadata *_metadata, int rank)
{
	GPtrArray *truth = logged("dispatch", HEALTHY_STEP, rank);
	const char *path = trace_of(HEALTHY_STEP, rank);
	GPtrArray *dispatches;
	struct stat status;

	ASSERT_EQ(0, stat(path, &status));
	EXPECT_EQ(NOBODY, status.st_uid);
	ASSERT_GT(truth->len, 0);
	dispatches = of_type(decode_trace(path), "dispatch");
	EXPECT_EQ(count_with(truth, "internal", "false"), dispatches->len);
	EXPECT_EQ(dispatches->len, count_with(dispatches, "pid", text_of(truth->pdata[0], "pid")));
	EXPECT_EQ(dispatches->len, count_with(dispatches, "gpu", text_of(truth->pdata[0], "gpu")));
}

TEST_F_TIMEOUT(slurm, job_with_a_fault_a_healthy_step_and_a_hang, 330)
{
	struct result result;

	if (!in_cache("rocm-7.2"))
		SKIP(return, "ROCm 7.2 could not be downloaded");
	result = run_job();
	if (result.status == NO_SLURM)
		SKIP(return, "%s", g_strchomp(result.out));
	ASSERT_TRUE(ended_with(result, 0));

	expect_fault(_metadata);
	EXPECT_STREQ("0\n", run("cat 1.status").out);
	for (int rank = 0; rank < RANKS; rank++)
		expect_own_trace(_metadata, rank);
	expect_hang(_metadata);
	/* Those are all: a name that was used twice would have left an .old file. */
	EXPECT_EQ(1 + RANKS + 1, strtol(run("ls out.* | wc -l").out, NULL, 10));
}

TEST_HARNESS_MAIN
