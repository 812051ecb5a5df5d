// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The register counts that are read from a kernel's descriptor. */
#include <fcntl.h>
#include <unistd.h>

#include "lib/harness.h"
#include "lib/registers.h"
#include "lib/traces.h"
#include "symbols/code_object.h"

/* clang-format off */
FIXTURE(registers) {};
FIXTURE_TEARDOWN(registers) {}
/* clang-format on */

FIXTURE_SETUP(registers)
{
	enter_scratch_directory();
}

TEST_F_TIMEOUT(registers, counts_are_what_llvm_notes_rounded_up, 120)
{
	static const struct {
		const char *target, *last_register;
		u32 granule;
		u32 vgprs; /* where accumulators take the rest */
	} cases[] = {
		{ "gfx803", "v40", 4 },
		{ "gfx906", "v200", 4 },
		{ "gfx908", "a90", 4 },
		{ "gfx90a:xnack+", "a21", 8, 36 },
		{ "gfx940", "a255", 8, 36 },
		{ "gfx1030", "v40", 8 },
		{ "gfx1100 -mwavefrontsize64", "v40", 4 },
	};
	struct credentials user = { getuid(), getgid() };
	struct worker *worker;

	ASSERT_EQ(0, worker_start(&worker));
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct code_summary summary;
		struct record_kernel kernel;
		GBytes *table;
		u32 vgprs, accum_vgprs;

		ASSERT_TRUE(ended_with(
			run("echo 'kernel void k(void) { __asm(\"\" ::: \"v33\", \"s%zu\", \"%s\"); }' | "
			    "clang-15 -target amdgcn-amd-amdhsa -mcpu=%s -nogpulib -cl-no-stdinc "
			    "-x cl -o k.hsaco -",
			    15 + 9 * i, cases[i].last_register, cases[i].target),
			0));
		ASSERT_EQ(0, code_object_parse(worker, &user, open("k.hsaco", O_RDONLY), MiB,
					       &summary, &table));
		ASSERT_TRUE(kernel_table_next(table, &(u64){ 0 }, &kernel));

		vgprs = rounded_up(noted("k.hsaco", "vgpr"), cases[i].granule);
		accum_vgprs = noted("k.hsaco", "agpr") ? vgprs - cases[i].vgprs : 0;
		EXPECT_EQ(cases[i].vgprs ?: vgprs, kernel.registers.vgprs);
		EXPECT_EQ(accum_vgprs, kernel.registers.accum_vgprs);
		EXPECT_EQ(g_str_has_prefix(cases[i].target, "gfx1") ?
				  128 :
				  rounded_up(noted("k.hsaco", "sgpr"), 16),
			  kernel.registers.sgprs);
	}
	worker_stop(worker);
}

TEST_HARNESS_MAIN
