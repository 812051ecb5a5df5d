// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Dumping code, editing it and running with it, as seen by the emulator. */
#include "lib/agent.h"

#define S_SLEEP_37 "0xbf8e0025"

/* dump KERNEL COMMAND...: sets $file to the only one that is left, and writes its text to $text. */
#define DUMP                                                                                     \
	"asm() { $TOP/scripts/gputrace-asm \"$@\"; }\n"                                          \
	"dump() { launched \"${@:2}\"; gputrace code dump out.bin -o code >&2\n"                 \
	"file=$(grep -l $1.kd code/*); text=${file%%.hsaco}.s; asm disassemble $file >&2; }\n"   \
	"edit() { sed -i -E \"/^\\\"?$1\\\"?:/a s_sleep 37\" $text; asm assemble $text >&2; }\n" \
	"again() { gputrace record --replace-code code -- \"$@\" >app.out; }\n"

/* Of the last process that the GPU served */
static GPtrArray *last_dispatches(void)
{
	GPtrArray *all = of_type(load_lines("gpu.log"), "dispatch"), *last = g_ptr_array_new();

	for (u32 i = 0; i < all->len; i++)
		if (number_of(all->pdata[i], "pid") == number_of(all->pdata[all->len - 1], "pid"))
			g_ptr_array_add(last, all->pdata[i]);
	return last;
}

static void check_edit(struct __test_metadata *_metadata, const char *kernel, const char *command)
{
	struct result result = steps_on_gpu(
		"--log-code", DUMP "dump %s %s; edit %s; again %s; echo -n ${file:5:64}", kernel,
		command, kernel, command);
	GPtrArray *dispatches, *edited = g_ptr_array_new();

	ASSERT_TRUE(ended_with(result, 0));
	dispatches = last_dispatches();
	for (u32 i = 0; i < dispatches->len; i++)
		if (has_text(dispatches->pdata[i], "first_instruction", S_SLEEP_37))
			g_ptr_array_add(edited, dispatches->pdata[i]);
	EXPECT_GT(edited->len, 10);
	EXPECT_EQ(edited->len, count_with(edited, "kernel", kernel));
	EXPECT_EQ(edited->len, count_with(dispatches, "kernel", kernel));
	EXPECT_EQ(edited->len, count_with(load_lines("gpu.log"), "first_instruction", S_SLEEP_37));
	EXPECT_TRUE(contains(result.err, g_strdup_printf("with code/%s.hsaco\n", result.out)));
	EXPECT_EQ(1, count_with(decode_trace("out.bin"), "replaces", result.out));
}

AGENT_TEST(a_hip_kernel)
{
	check_edit(_metadata, "plain_step", "launch");
}

AGENT_TEST(a_kernel_from_a_file)
{
	check_edit(_metadata, "first_step", "queues");
}

AGENT_TEST(whatever_the_order_and_origin_of_the_load)
{
	struct result result =
		steps_on_gpu("--log-code --gpus 2", DUMP
			     "dump first_step queues; edit first_step\n"
			     "again sh -c 'launch && queues --from memory --gpus 2 --queues 2'");
	GPtrArray *dispatches;

	ASSERT_TRUE(ended_with(result, 0));
	dispatches = last_dispatches();
	EXPECT_GT(count_with(dispatches, "kernel", "first_step"), 10);
	EXPECT_EQ(count_with(dispatches, "kernel", "first_step"),
		  count_with(dispatches, "first_instruction", S_SLEEP_37));
}

AGENT_TEST(unused_files_are_named)
{
	struct result result = steps_on_gpu(
		"", DUMP "dump first_step queues; cp $file code/mine.hsaco; again queues");

	ASSERT_TRUE(ended_with(result, 0));
	EXPECT_TRUE(contains(result.err, "code/mine.hsaco was never used"));
	EXPECT_EQ(NULL, strstr(strstr(result.err, "never used") + 1, "never used"));
	EXPECT_EQ(NULL, strstr(result.err, "replaced a code object"));
}

AGENT_TEST(a_misfit_never_lets_the_original_run)
{
	static const char *const cases[][2] = {
		{ "chmod 0 $file", "Permission denied" },
		{ "echo text >$file", "not an AMD GPU code object" },
		{ ": >$file", "not an AMD GPU code object" },
		{ "build gfx906 ''", "it is for gfx906, and the original for gfx90a" },
		{ "build gfx90a s/last_step/other/", "it lacks the kernel last_step" },
		{ "build gfx90a '/first_step/s/data/data, int more/'",
		  "the arguments of first_step have changed" },
		{ "sed -i '/_group_segment_fixed_size/s/ 0/ 256/' $text; asm assemble $text",
		  "needs more LDS or scratch" },
		{ "rm -r code", "give the directory that 'gputrace code dump' wrote" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct result result = steps_on_gpu(
			"",
			DUMP
			"build() { sed \"$2\" $TOP/tests/workloads/kernels.cl | clang-15 -target amdgcn-amd-amdhsa "
			"-mcpu=$1 -nogpulib -x cl -cl-std=CL2.0 -O2 -I$TOP/tests -I$TOP/tests/workloads -o $file -; }\n"
			"rm -rf code; dump first_step queues --packets 8; %s; again queues",
			cases[i][0]);

		EXPECT_TRUE(ended_with(result, 1));
		EXPECT_TRUE(contains(result.err, cases[i][1]));
		EXPECT_EQ(7, of_type(load_lines("gpu.log"), "dispatch")->len);
	}
}

TEST_HARNESS_MAIN
