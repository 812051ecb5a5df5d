// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The portable tarball and the rpm, which tests/package/run has left in $PACKAGES. */
#include "lib/checks.h"
#include "lib/guest.h"
#include "lib/harness.h"
#include "lib/traces.h"

#define SYSROOT	  "$CACHE/portable/conda/x86_64-conda-linux-gnu/sysroot"
#define ELF_FILES "find -type f -exec sh -c 'head -c4 \"$0\" | grep -q ^.ELF' {} \\; -print"
#define GLIBC	  "^(ld-linux-x86-64|lib(c|dl|m|pthread|rt))\\.so"
#define RPM	  "rpm --dbpath $PWD/database"

#define TIMEOUT_S 240

FIXTURE(portable){};

FIXTURE_SETUP(portable)
{
	enter_scratch_directory();
	g_setenv("BACKEND", "agent", true);
	ASSERT_TRUE(
		ended_with(run("tar -xf $PACKAGES/*-x86_64.tar.gz && mv gputrace-* 'any path' && "
			       "ln -s 'any path' p && ln -s p/bin/gputrace p/sbin/gputraced ."),
			   0));
}

FIXTURE_TEARDOWN(portable)
{
}

static void expect_fit_for_glibc_2_28(struct __test_metadata *_metadata, const char *file)
{
	struct result newest =
		run("{ readelf -VW '%s' | grep -oE 'GLIBC_[^ )]+'; echo GLIBC_2.28; } | "
		    "sort -V | tail -n 1",
		    file);
	struct result loaded =
		run("LD_TRACE_LOADED_OBJECTS=1 LD_WARN=1 LD_BIND_NOW=1 " SYSROOT
		    "/lib64/ld-2.28.so --inhibit-cache --library-path " SYSROOT
		    "/lib64 \"$PWD/%s\" | grep -vF -e \"$PWD\" -e " SYSROOT " -e vdso",
		    file);

	EXPECT_STREQ("GLIBC_2.28\n", newest.out);
	/* Every symbol is found, and no library comes from this machine. */
	EXPECT_STREQ("", loaded.out);
	EXPECT_STREQ("", loaded.err);
}

TEST_F_TIMEOUT(portable, nothing_needs_a_newer_glibc, TIMEOUT_S)
{
	char **files = g_strsplit(g_strchomp(run(ELF_FILES).out), "\n", -1);

	ASSERT_TRUE(g_strv_contains((const char **)files,
				    "./any path/lib/gputrace/libgputrace-agent.so"));
	for (; *files; files++)
		expect_fit_for_glibc_2_28(_metadata, *files);
}

/* The self-test loads the runtime and the agent into gputrace, so all three run on that glibc. */
TEST_F_TIMEOUT(portable, records_and_decodes_on_glibc_2_28, TIMEOUT_S)
{
	struct result result;

	if (!in_cache("rocm-6.3"))
		SKIP(return, "ROCm 6.3 could not be downloaded");
	ASSERT_TRUE(ended_with(run("patchelf --set-interpreter " SYSROOT "/lib64/ld-2.28.so "
				   "p/bin/gputrace p/sbin/gputraced"),
			       0));
	result = steps_on_gpu("",
			      "old() { LD_LIBRARY_PATH=" SYSROOT "/lib64 \"$@\"; }\n"
			      "ROCM_PATH=$CACHE/rocm-6.3 old ./gputrace doctor --self-test --json");
	ASSERT_TRUE(ended_with(result, 0));
	EXPECT_TRUE(
		contains(check_says(parse_checks(result.out), "self-test", "detail"), "rocm-6.3"));
	EXPECT_STREQ("ok", check_says(parse_checks(result.out), "captured", "state"));

	write_every_record("out.bin");
	result =
		steps("old() { LD_LIBRARY_PATH=" SYSROOT "/lib64 \"$@\"; }\n"
		      "LD_TRACE_LOADED_OBJECTS=1 old ./gputrace | grep -q sysroot/lib64/libc.so.6\n"
		      "old ./gputraced --check --config p/share/doc/gputrace/examples/*.conf\n"
		      "for command in 'decode -f jsonl -o -' explain report; do\n"
		      "diff <(old ./gputrace $command out.bin) <(gputrace $command out.bin); done\n"
		      "old ./gputrace decode -f legion; ls out.legion");
	EXPECT_TRUE(ended_with(result, 0));
}

/* Debian's runtime needs the machine's own libelf and zlib, beside those inside gputrace. */
TEST_F_TIMEOUT(portable, self_test_loads_the_runtime_of_the_site, TIMEOUT_S)
{
	struct result result =
		steps_on_gpu("", "mkdir -p rocm/lib; ln -s $(library_of "
				 "$BUILD/tests/rocm-5.2/queues libhsa-runtime64) rocm/lib\n"
				 "ROCM_PATH=$PWD/rocm ./gputrace doctor --self-test --json");

	ASSERT_TRUE(ended_with(result, 0));
	EXPECT_STREQ("ok", check_says(parse_checks(result.out), "captured", "state"));
	EXPECT_TRUE(contains(check_says(parse_checks(result.out), "agent", "detail"), "any path"));
	EXPECT_STREQ("", run("nm -D --defined-only gputrace | grep -E ' (g|elf|dwarf|ZSTD)_'").out);
}

TEST_F(portable, command_gets_only_the_variables_of_the_agent)
{
	struct result result =
		steps("env -i ./gputrace record -- /usr/bin/env | cut -d= -f1 | sort");

	ASSERT_TRUE(ended_with(result, 0));
	EXPECT_TRUE(contains(result.out, "HSA_TOOLS_LIB"));
	EXPECT_STREQ(steps("env -i $GPUTRACE record -- /usr/bin/env | cut -d= -f1 | sort").out,
		     result.out);
}

TEST_F(portable, glibc_is_that_of_the_site)
{
	EXPECT_STREQ("", run("ls p/lib/gputrace | grep -E '" GLIBC "|nss'").out);
	EXPECT_TRUE(contains(run("nm -Du gputraced").out, "getpwuid@GLIBC"));
}

TEST_F(portable, every_library_has_its_licence)
{
	static const char *const names[] = {
		"bpf",	      "bz2",	   "cbor",   "dw",	"elf",	 "ffi",	    "glib",
		"gmp",	      "gnutls",	   "iberty", "idn2",	"inih",	 "json-c",  "lzma",
		"microhttpd", "msgpack",   "nettle", "p11-kit", "pcre2", "systemd", "tasn1",
		"traceevent", "unistring", "zlib",   "zstd",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		EXPECT_TRUE(contains(
			run("cd p/share/doc/gputrace/third-party; find -type f -size +0 | cut -d/ -f3")
				.out,
			names[i]));
}

TEST_F_TIMEOUT(portable, rpm_needs_only_glibc_and_starts_nothing, TIMEOUT_S)
{
	ASSERT_TRUE(ended_with(run("cp $PACKAGES/*.rpm p.rpm && " RPM " -K p.rpm && "
				   "mkdir root && rpm2cpio p.rpm | cpio -idD root"),
			       0));
	EXPECT_STREQ(run("$TOP/scripts/version --package").out,
		     run(RPM " -qp --qf '%%{VERSION}\\n' p.rpm").out);
	EXPECT_STREQ("/etc/gputrace/gputraced.conf\n", run(RPM " -qpc p.rpm").out);
	EXPECT_STREQ("", run("diff -rq p root/usr | grep -v 'root/usr/lib: systemd$'").out);
	EXPECT_TRUE(ended_with(run("root/usr/sbin/gputraced --check --config root/etc/*/*"), 0));

	/* These features of rpm are all in 4.6. */
	EXPECT_TRUE(contains(run(RPM " -qpR p.rpm").out, "libc.so.6(GLIBC_2.28)(64bit)"));
	EXPECT_STREQ(
		"/bin/sh\nconfig(gputrace)\nrpmlib(CompressedFileNames)\nrpmlib(FileDigests)\n"
		"rpmlib(PayloadFilesHavePrefix)\nrtld(GNU_HASH)\n",
		run(RPM " -qpR p.rpm | cut -d' ' -f1 | grep -vE '" GLIBC "' | LC_ALL=C sort -u")
			.out);
	EXPECT_STREQ("", run(RPM " -qp --provides p.rpm | grep -F .so").out);

	EXPECT_STREQ("preuninstall\n", run(RPM " -qp --scripts --triggers --filetriggers p.rpm | "
					       "awk '/ (scriptlet|program)/ { print $1 }'")
					       .out);
	EXPECT_TRUE(contains(run(RPM " -qp --qf '%%{PREUN}' p.rpm").out,
			     g_strchomp(run("cat $TOP/scripts/package/before-removal").out)));
	EXPECT_STREQ("root/usr/lib/systemd/system/gputraced.service\n",
		     run("find root -path '*/systemd/*' ! -type d").out);
}

TEST_HARNESS_MAIN
