// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Each way of getting gputrace, as tests/package/run has left it in $PACKAGES. */
#include "guest/guest.h"

/* Links to the programs under a prefix take the place of the built ones. */
#define USE_INSTALLED                                                                    \
	". $TOP/tests/guest/daemon_steps.sh\n"                                           \
	"mkdir links; ln -s \"$PWD\"/%s/bin/gputrace \"$PWD\"/%s/sbin/gputraced links\n" \
	"PATH=$PWD/links:$BUILD/tests/rocm-7.2:/usr/bin:/bin\n"

static void expect_diagnosis(struct __test_metadata *_metadata, const char *prefix,
			     const char *trace)
{
	struct result decoded = run("%s/bin/gputrace decode %s.bin && test -s %s.pftrace && "
				    "%s/bin/gputrace decode -f jsonl -o - %s.bin",
				    prefix, trace, trace, prefix, trace);
	struct result explained = run("%s/bin/gputrace explain %s.bin", prefix, trace);

	ASSERT_TRUE(ended_with(decoded, 0));
	EXPECT_GT(of_type(parse_lines(decoded.out), "dispatch")->len, 0);
	EXPECT_EQ(1, of_type(parse_lines(decoded.out), "fault")->len);
	ASSERT_TRUE(ended_with(explained, 0));
	EXPECT_TRUE(contains(explained.out, "use after free (certain)"));
	EXPECT_TRUE(contains(explained.out, "halo_exchange<6>"));
	EXPECT_TRUE(contains(explained.out, "evict_lru at solver.hip"));
}

/* As root with BPF, and as a user with the agent. */
static void expect_it_works(struct __test_metadata *_metadata, const char *prefix)
{
	struct result result = steps_on_gpu(
		"",
		USE_INSTALLED "gputrace record --backend bpf -o bpf.bin -- solver || :\n"
			      "as $ALICE gputrace record -o agent.bin -- solver || :",
		prefix, prefix);

	ASSERT_TRUE(ended_with(result, 0));
	ASSERT_TRUE(contains(result.err, "gputrace: wrote bpf.bin"));
	ASSERT_TRUE(contains(result.err, "gputrace: wrote agent.bin"));
	expect_diagnosis(_metadata, prefix, "bpf");
	expect_diagnosis(_metadata, prefix, "agent");
}

EMULATOR_TEST(from_the_deb)
{
	ASSERT_TRUE(ended_with(run("dpkg-deb -x $PACKAGES/*.deb root"), 0));
	expect_it_works(_metadata, "root/usr");
}

EMULATOR_TEST(from_a_clone)
{
	ASSERT_TRUE(ended_with(run("cp -r $PACKAGES/from-clone root"), 0));
	expect_it_works(_metadata, "root");
}

#define UNPACK_PORTABLE "tar -xf $PACKAGES/*-x86_64.tar.gz && mv gputrace-* 'any path'"

EMULATOR_TEST(from_the_portable_tarball)
{
	ASSERT_TRUE(ended_with(run(UNPACK_PORTABLE), 0));
	expect_it_works(_metadata, "'any path'");
}

/* @prepare comes before the daemon's start. */
static void expect_daemon_works(struct __test_metadata *_metadata, const char *prepare)
{
	struct result result;

	ASSERT_TRUE(ended_with(run(UNPACK_PORTABLE), 0));
	result = steps_on_gpu("",
			      USE_INSTALLED "%s\nserve; cp /proc/$daemon/maps .\n"
					    "as $ALICE solver >app.out || :\n"
					    "await logged 'incident id'\n"
					    "await metric_is gputrace_incidents_total 1\n"
					    "gputrace incidents; stop_serving",
			      "'any path'", "'any path'", prepare);
	ASSERT_TRUE(ended_with(result, 0));
	EXPECT_TRUE(contains(result.out, "nobody"));
	EXPECT_TRUE(contains(result.out, "use-after-free"));
	EXPECT_TRUE(contains(run("cat maps").out, "any path/lib/gputrace/libmicrohttpd"));
}

EMULATOR_TEST(portable_daemon)
{
	expect_daemon_works(_metadata, "");
}

EMULATOR_TEST(portable_daemon_on_glibc_2_28)
{
	expect_daemon_works(_metadata,
			    "old=$CACHE/portable/conda/x86_64-conda-linux-gnu/sysroot/lib64\n"
			    "patchelf --set-interpreter $old/ld-2.28.so links/gputraced\n"
			    "gputraced() { LD_LIBRARY_PATH=$old exec gputraced \"$@\"; }");
	EXPECT_TRUE(contains(run("cat maps").out, "libc-2.28.so"));
}
