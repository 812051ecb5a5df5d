// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Ranks and device numbers, from the variables that launchers and users set. */
#include "capture/devices.h"
#include "lib/harness.h"
#include "util/launcher.h"

#define IN_SLURM "SLURM_JOB_ID=3187 SLURM_STEP_ID=2 SLURM_PROCID=1 SLURM_NTASKS=2 "
#define GPUS	 4

static char *identity(const char *variables)
{
	char **environment = g_strsplit(variables, " ", -1);

	return g_strdup_printf("%s.%s, %s of %s", launcher_says(environment, LAUNCHER_JOB) ?: "-",
			       launcher_says(environment, LAUNCHER_STEP) ?: "-",
			       launcher_says(environment, LAUNCHER_RANK) ?: "-",
			       launcher_says(environment, LAUNCHER_RANKS) ?: "-");
}

TEST(each_launcher)
{
	EXPECT_STREQ("-.-, - of -", identity("HOME=/ SLURM_PROCID="));
	EXPECT_STREQ("3187.2, 1 of 2", identity(IN_SLURM));
	EXPECT_STREQ("-.-, 5 of 8", identity("OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=8"));
	EXPECT_STREQ("-.-, 5 of 8", identity("PMI_RANK=5 PMI_SIZE=8"));
	EXPECT_STREQ("f2x.-, 5 of 8", identity("FLUX_JOB_ID=f2x FLUX_TASK_RANK=5 FLUX_JOB_SIZE=8"));
	EXPECT_STREQ("run.-, 5 of 8", identity("TORCHELASTIC_RUN_ID=run RANK=5 WORLD_SIZE=8"));
}

TEST(the_innermost_launcher_gives_the_rank)
{
	EXPECT_STREQ("3187.2, 5 of 8",
		     identity(IN_SLURM "OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=8"));
	EXPECT_STREQ(
		"3187.2, 13 of 16",
		identity(IN_SLURM
			 "PMI_RANK=1 PMI_SIZE=2 TORCHELASTIC_RUN_ID=run RANK=13 WORLD_SIZE=16"));
}

/* HIP's index for each of the node's GPUs, or '-'. The process can open those from @first_open. */
static char *hip_numbers(const char *variables, u32 first_open)
{
	struct process process = { .decoder = g_new0(struct decoder, 1), .devices = devices_new() };
	struct topology *topology = &process.decoder->topology;
	char *numbers = g_strnfill(GPUS, '-');

	topology->count = GPUS;
	for (u32 i = 0; i < GPUS; i++) {
		topology->gpus[i].id = 100 + i;
		topology->gpus[i].unique_id = (0xa0ULL + i) << 56;
		if (i >= first_open)
			devices_add_open(process.devices, 100 + i);
	}
	devices_read_variables(process.devices, g_strsplit(variables, " ", -1));
	for (u32 i = 0; i < GPUS; i++)
		numbers[i] = "-0123"[devices_hip_number(&process, 100 + i)];
	return numbers;
}

TEST(visible_devices)
{
	EXPECT_STREQ("0123", hip_numbers("", 0));
	EXPECT_STREQ("-1-0", hip_numbers("ROCR_VISIBLE_DEVICES=3,1", 0));
	EXPECT_STREQ("--0-", hip_numbers("ROCR_VISIBLE_DEVICES=GPU-a2", 0));
	EXPECT_STREQ("--0-", hip_numbers("CUDA_VISIBLE_DEVICES=2", 0));
	EXPECT_STREQ("-0--", hip_numbers("HIP_VISIBLE_DEVICES=1 CUDA_VISIBLE_DEVICES=2", 0));
	EXPECT_STREQ("-0--", hip_numbers("HIP_VISIBLE_DEVICES=1,9,2", 0));
}

TEST(each_filter_counts_what_the_last_one_left)
{
	EXPECT_STREQ("-0--", hip_numbers("ROCR_VISIBLE_DEVICES=3,1 HIP_VISIBLE_DEVICES=1", 0));
	EXPECT_STREQ("--01", hip_numbers("", 2));
	EXPECT_STREQ("---0", hip_numbers("ROCR_VISIBLE_DEVICES=1", 2));
}

TEST_HARNESS_MAIN
