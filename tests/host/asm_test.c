// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* gputrace-asm, judged by LLVM's own listings and by the runtime's loader. */
#include "lib/harness.h"

#define ASM "$TOP/scripts/gputrace-asm "

/* No workload has this instruction. It goes after every other. */
#define MARKER "s_sleep 37"
#define ADD_MARKER                                                                             \
	"sed -i -E '/^(\\t|\\.Lpc\\w+: |\\t\\.long .* )(s|v|ds|flat|global|buffer)_/a " MARKER \
	"' old.s"

#define TIMEOUT_S 240

static const char *const workloads[] = { "kernels", "launch", "references" };

struct listing {
	GPtrArray *texts;
	GArray *addresses;
	char **symbols; /* the lines of llvm-nm */
};

FIXTURE(assembly){};

FIXTURE_SETUP(assembly)
{
	enter_scratch_directory();
}

FIXTURE_TEARDOWN(assembly)
{
}

static char *output_of(struct result result)
{
	if (!ended_with(result, 0) || !*result.out)
		g_error("a listing is missing");
	return result.out;
}

/* A place in terms that inserting markers does not change */
static char *describe(const struct listing *listing, u64 address)
{
	for (u32 i = 0; i < listing->addresses->len; i++)
		if (g_array_index(listing->addresses, u64, i) == address)
			return g_strdup_printf("instruction %u", i);
	for (char **line = listing->symbols; **line; line++) {
		char *rest;
		u64 offset = address - strtoull(*line, &rest, 16);

		if (offset < strtoull(rest, &rest, 16))
			return g_strdup_printf("%s+%llu", rest, offset);
	}
	g_error("%#llx is neither an instruction nor in a symbol", address);
}

static s64 last_operand(const char *text)
{
	return strtoll(strrchr(text, ' '), NULL, 0);
}

static struct listing list_instructions(const char *path)
{
	char **lines = g_strsplit(
		output_of(
			run("llvm-objdump-15 -d %s | grep // | grep -vE 's_nop 0|s_code_end|" MARKER
			    "'",
			    path)),
		"\n", -1);
	struct listing listing = {
		g_ptr_array_new(),
		g_array_new(false, false, sizeof(u64)),
		g_strsplit(output_of(run("llvm-nm-15 -S --defined-only %s", path)), "\n", -1),
	};

	for (; **lines; lines++) {
		char **halves = g_strsplit(*lines, "//", 2);
		u64 address = strtoull(halves[1], NULL, 16);

		g_ptr_array_add(listing.texts, g_strstrip(halves[0]));
		g_array_append_val(listing.addresses, address);
	}
	return listing;
}

/* The instructions, with what each distance leads to in place of the distance */
static char *instructions(const char *path)
{
	struct listing listing = list_instructions(path);
	char **texts = (char **)listing.texts->pdata;
	GString *all = g_string_new("");

	for (u32 i = 0; i < listing.texts->len; i++) {
		u64 next = g_array_index(listing.addresses, u64, i) + 4;

		if (g_str_has_prefix(texts[i], "s_branch") ||
		    g_str_has_prefix(texts[i], "s_cbranch")) {
			next += 4 * (int16_t)last_operand(texts[i]);
			g_string_append_printf(all, "%s %s\n", g_strsplit(texts[i], " ", 2)[0],
					       describe(&listing, next));
		} else if (g_str_has_prefix(texts[i], "s_getpc")) {
			next += (u32)last_operand(texts[i + 1]) +
				((u64)last_operand(texts[i + 2]) << 32);
			g_string_append_printf(all, "%s %s\n", texts[i], describe(&listing, next));
			i += 2;
		} else {
			g_string_append_printf(all, "%s\n", texts[i]);
		}
	}
	return all->str;
}

/* What the pointers in its data, and its descriptors, lead to */
static char *pointers(const char *path)
{
	struct listing listing = list_instructions(path);
	char *text = run("llvm-readelf-15 -r %s | awk '/RELATIVE64/ { print $1, $NF }'", path).out;
	GString *all = g_string_new("");
	char *file = NULL;

	while (*g_strchug(text))
		g_string_append_printf(all, "%s\n", describe(&listing, strtoull(text, &text, 16)));
	/* In the first segment, addresses are offsets. */
	if (!g_file_get_contents(path, &file, NULL, NULL))
		g_error("cannot read %s", path);
	for (char **line = listing.symbols; **line; line++) {
		u64 address = strtoull(*line, NULL, 16);

		if (g_str_has_suffix(*line, ".kd"))
			g_string_append_printf(
				all, "%s\n",
				describe(&listing, address + *(s64 *)(file + address + 16)));
	}
	return all->str;
}

/* Symbols, metadata, flags, and each descriptor but for its distance from the code */
static char *surroundings(const char *path)
{
	return output_of(run(
		"set -e; f=%s; llvm-readelf-15 -sW $f | awk '$1 ~ /:/ { print $3, $4, $5, $6, $8 }' | "
		"grep -v entries | sort; llvm-readelf-15 -n $f; llvm-readelf-15 -h $f | grep -E 'Flags|ABI'; "
		"for at in $(llvm-nm-15 $f | awk '/\\.kd$/ { print $1 }'); do "
		"od -An -tx4 -j 0x$at -N 16 $f; od -An -tx4 -j $((0x$at + 24)) -N 40 $f; done",
		path));
}

static struct result disassemble(const char *workload)
{
	return run("rm -f old.s; cp $BUILD/tests/workloads/%s.hsaco old.hsaco; " ASM
		   "disassemble old.hsaco",
		   workload);
}

TEST_F_TIMEOUT(assembly, a_round_trip_changes_nothing, TIMEOUT_S)
{
	for (size_t i = 0; i < ARRAY_SIZE(workloads); i++) {
		ASSERT_TRUE(ended_with(disassemble(workloads[i]), 0));
		ASSERT_TRUE(ended_with(run(ASM "assemble old.s -o new.hsaco"), 0));
		EXPECT_STREQ(instructions("old.hsaco"), instructions("new.hsaco"));
		EXPECT_STREQ(pointers("old.hsaco"), pointers("new.hsaco"));
		EXPECT_STREQ(surroundings("old.hsaco"), surroundings("new.hsaco"));
		EXPECT_STREQ(run("llvm-nm-15 old.hsaco | grep -c '\\.kd$'").out,
			     run("grep -c '^.amdhsa_kernel' old.s").out);
	}
	EXPECT_STREQ(output_of(run("llvm-readelf-15 -x .data old.hsaco | cut -c 14-")),
		     run("llvm-readelf-15 -x .data new.hsaco | cut -c 14-").out);
}

TEST_F_TIMEOUT(assembly, longer_code_keeps_its_references, TIMEOUT_S)
{
	for (size_t i = 0; i < ARRAY_SIZE(workloads); i++) {
		ASSERT_TRUE(ended_with(disassemble(workloads[i]), 0));
		ASSERT_TRUE(ended_with(run(ADD_MARKER "; " ASM "assemble old.s -o new.hsaco"), 0));
		EXPECT_LE(list_instructions("old.hsaco").texts->len,
			  strtoul(run("llvm-objdump-15 -d new.hsaco | grep -c '" MARKER "'").out,
				  NULL, 10));
		EXPECT_STREQ(instructions("old.hsaco"), instructions("new.hsaco"));
		EXPECT_STREQ(pointers("old.hsaco"), pointers("new.hsaco"));
	}
	EXPECT_TRUE(contains(instructions("new.hsaco"), "B calls+0\n"));
	EXPECT_TRUE(contains(instructions("new.hsaco"), "primes+0\n"));
	EXPECT_TRUE(contains(instructions("new.hsaco"), "] instruction 0\n"));
}

TEST_F_TIMEOUT(assembly, the_runtime_loads_an_edit, TIMEOUT_S)
{
	static const char *const edits[][2] = { { "kernels", "last_step" },
						{ "references", "sum" } };

	if (!in_cache("rocm-7.2"))
		SKIP(return, "ROCm 7.2 could not be downloaded");
	for (size_t i = 0; i < ARRAY_SIZE(edits); i++) {
		ASSERT_TRUE(ended_with(disassemble(edits[i][0]), 0));
		ASSERT_TRUE(ended_with(
			run(ADD_MARKER
			    "; sed -i 's/\\b%s\\b/a_kernel_with_a_new_name/g' old.s; " ASM
			    "assemble old.s && $GPUEMU --log log -- "
			    "$BUILD/tests/rocm-7.2/queues --code old.hsaco",
			    edits[i][1]),
			0));
		EXPECT_LT(0, count_with(load_lines("log"), "kernel", "a_kernel_with_a_new_name"));
	}
}

/* Edits the assembly of the first workload into old.hsaco, and disassembles that. */
static struct result disassemble_variant(const char *script)
{
	if (!ended_with(disassemble("kernels"), 0) ||
	    !ended_with(run("sed -i '%s' old.s; " ASM "assemble old.s && rm old.s", script), 0))
		g_error("cannot make the variant");
	return run(ASM "disassemble old.hsaco");
}

TEST_F_TIMEOUT(assembly, descriptors_can_be_edited, TIMEOUT_S)
{
	ASSERT_TRUE(ended_with(disassemble_variant("s/next_free_vgpr.*/next_free_vgpr 200/"), 0));
	EXPECT_STREQ("3\n", run("grep -c 'next_free_vgpr 200$' old.s").out);

	/* No directive sets the bit for a trap handler. */
	ASSERT_TRUE(ended_with(
		disassemble_variant(
			"/^.amdhsa_kernel last_step/,/^.end_amdhsa/c last_step.kd: .zero 16\\n"
			".quad last_step@rel64+16\\n.zero 28\\n.long 0x40, 0, 0"),
		0));
	ASSERT_TRUE(ended_with(run(ASM "assemble old.s -o new.hsaco"), 0));
	EXPECT_STREQ(surroundings("old.hsaco"), surroundings("new.hsaco"));
	EXPECT_STREQ(pointers("old.hsaco"), pointers("new.hsaco"));
}

TEST_F_TIMEOUT(assembly, the_offset_table_is_kept, TIMEOUT_S)
{
	ASSERT_TRUE(ended_with(disassemble_variant("/^last_step:/a s_getpc_b64 s[0:1]\\n"
						   "s_add_u32 s0, s0, outside@gotpcrel32@lo+4\\n"
						   "s_addc_u32 s1, s1, outside@gotpcrel32@hi+12"),
			       0));
	ASSERT_TRUE(ended_with(run(ASM "assemble old.s -o new.hsaco"), 0));
	EXPECT_TRUE(g_regex_match_simple("R_AMDGPU_ABS64 +0+ outside \\+ 0",
					 run("llvm-readelf-15 -r new.hsaco").out, 0, 0));
}

TEST_F_TIMEOUT(assembly, what_an_edit_would_break_is_refused, TIMEOUT_S)
{
	static const char *const cases[][2] = {
		{ "/^last_step:/a s_getpc_b64 s[0:1]", "uses the program counter" },
		{ "/^last_step:/a .long 0xffffffff", "is no instruction" },
		{ "/^last_step:/a s_branch 1\\ns_mov_b32 s0, 0x12345", "where no instruction" },
		{ "$a .section .init_array, \"aw\", @init_array\\n.quad 0", "'.init_array'" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct result result = disassemble_variant(cases[i][0]);

		EXPECT_TRUE(ended_with(result, 1));
		EXPECT_TRUE(contains(result.err, cases[i][1]));
		EXPECT_STREQ("old.hsaco\n", run("ls -A").out);
	}
}

TEST_F_TIMEOUT(assembly, bad_input_names_cause_and_cure, TIMEOUT_S)
{
	static const char *const cases[][2] = {
		{ ASM "disassemble old.hsaco", "may hold edits" },
		{ ASM "disassemble $GPUTRACE -o x.s", "not an AMD GPU code object" },
		{ "head -c 999 old.hsaco >cut; " ASM "disassemble cut", "damaged" },
		{ "GPUTRACE_LLVM=/absent " ASM "assemble old.s", "install LLVM" },
		{ ASM "assemble old.hsaco", "would overwrite" },
		{ "echo s_endpgm >bare.s; " ASM "assemble bare.s", "start from" },
		{ "sed -i '3i s_typo' old.s; " ASM "assemble old.s", "old.s:3:1: error" },
	};

	ASSERT_TRUE(ended_with(disassemble("kernels"), 0));
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct result result = run("%s", cases[i][0]);

		EXPECT_TRUE(ended_with(result, 1));
		EXPECT_TRUE(contains(result.err, cases[i][1]));
	}
	EXPECT_TRUE(ended_with(run("cmp old.hsaco $BUILD/tests/workloads/kernels.hsaco"), 0));
}

TEST_HARNESS_MAIN
