// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The packages that need no build of their own. tests/package/ has the others. */
#include "lib/harness.h"

#define MAKE	  "make -sC $TOP -o all BUILD=$BUILD PACKAGES=$PWD"
#define AS_NOBODY "setpriv --reuid 65534 --regid 65534 --clear-groups env HOME=$PWD"
#define UNIT	  "lib/systemd/system/gputraced.service"
#define CONFIG	  "etc/gputrace/gputraced.conf"

#define TIMEOUT_S 120

FIXTURE(package){};

FIXTURE_SETUP(package)
{
	enter_scratch_directory();
}

FIXTURE_TEARDOWN(package)
{
}

TEST_F(package, service_is_installed_for_its_prefix)
{
	ASSERT_TRUE(ended_with(run(MAKE " DESTDIR=$PWD/a PREFIX=/usr/local install-service"), 0));
	EXPECT_STREQ("ExecStart=\"/usr/local/sbin/gputraced\"\n",
		     run("grep ExecStart a/usr/local/" UNIT).out);
	EXPECT_TRUE(ended_with(run("cmp a/" CONFIG " $TOP/scripts/deploy/gputraced.conf"), 0));

	/* Here the daemon is where the unit says, which systemd checks. */
	ASSERT_TRUE(ended_with(run("mkdir 'o p'; echo mine >a/" CONFIG "\n" MAKE
				   " DESTDIR=$PWD/a PREFIX=\"$PWD/o p\" install-service"),
			       0));
	EXPECT_TRUE(ended_with(run("cp -r \"a/$PWD/o p/sbin\" 'o p' && "
				   "systemd-analyze verify a/etc/systemd/system/gputraced.service"),
			       0));
	EXPECT_STREQ("mine\n", run("cat a/" CONFIG).out);
	EXPECT_STREQ("a/" CONFIG "\n",
		     run(MAKE " DESTDIR=$PWD/a PREFIX=/opt uninstall-service; find a/etc ! -type d")
			     .out);
}

TEST_F_TIMEOUT(package, deb_is_complete_and_starts_nothing, TIMEOUT_S)
{
	static const char *const files[] = {
		"usr/bin/gputrace",
		"usr/bin/gputrace-asm",
		"usr/sbin/gputraced",
		"usr/lib/gputrace/libgputrace-agent.so",
		"usr/share/man/man1/gputrace-record.1.gz",
		"usr/share/man/man8/gputraced.8.gz",
		"usr/share/bash-completion/completions/gputraced",
		"usr/share/zsh/vendor-completions/_gputrace",
		"usr/share/doc/gputrace/copyright",
		"usr/share/doc/gputrace/LICENSES/GPL-2.0-only.txt",
	};

	ASSERT_TRUE(ended_with(
		run("%s " MAKE " deb && dpkg-deb -R *.deb root", geteuid() ? "" : AS_NOBODY), 0));
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		EXPECT_TRUE(ended_with(run("ls -L root/%s", files[i]), 0));
	EXPECT_STREQ("root/root\n", run("dpkg-deb -c *.deb | cut -d' ' -f2 | sort -u").out);
	EXPECT_TRUE(ended_with(run("cd root && md5sum --quiet -c DEBIAN/md5sums"), 0));
	EXPECT_STREQ(run("$TOP/scripts/version --package").out,
		     run("dpkg-deb -f *.deb Version").out);
	EXPECT_STREQ(run("$GPUTRACE --version").out, run("root/usr/bin/gputrace --version").out);
	EXPECT_STREQ("/" CONFIG "\n", run("cat root/DEBIAN/conffiles").out);
	EXPECT_TRUE(contains(run("cat root/usr/" UNIT).out, "ExecStart=\"/usr/sbin/gputraced\""));

	/* Each library that a program names comes from a package in Depends. */
	EXPECT_TRUE(ended_with(
		run("set -eo pipefail; dpkg-deb -f *.deb Depends >depends\n"
		    "objdump -p root/usr/{bin/gputrace,sbin/gputraced} | "
		    "awk '/NEEDED/ { print \"*/lib/x86_64-linux-gnu/\" $2 }' | sort -u | "
		    "xargs dpkg -S | cut -d: -f1 >owners; grep -q libbpf owners\n"
		    "! grep -vxFf <(grep -oE '[^ ,]+' depends) owners"),
		0));

	/* Nothing runs on installation, and no link or preset enables the unit. */
	EXPECT_STREQ("conffiles\ncontrol\nmd5sums\nprerm\n", run("ls root/DEBIAN").out);
	EXPECT_STREQ("root/usr/" UNIT "\n", run("find root -path '*/systemd/*' ! -type d").out);
	EXPECT_TRUE(
		ended_with(run("cmp root/DEBIAN/prerm $TOP/scripts/package/before-removal"), 0));
}

/* dpkg gives a word, and rpm the number of versions that remain. */
TEST_F(package, only_removal_touches_the_service)
{
	struct result result =
		run("set -e; printf '#!/bin/sh\\necho $action $* >>calls; exit 1' >systemctl\n"
		    "chmod +x systemctl; for action in upgrade 1 remove 0; do\n"
		    "action=$action PATH=$PWD $TOP/scripts/package/before-removal $action; done\n"
		    "cat calls");

	EXPECT_TRUE(ended_with(result, 0));
	EXPECT_STREQ("remove disable --now gputraced.service\n0 disable --now gputraced.service\n",
		     result.out);
}

/* From a source without git, through the step from 9 commits to 10, to a changed checkout. */
TEST_F_TIMEOUT(package, versions_rise_for_dpkg_and_rpm, TIMEOUT_S)
{
	struct result result = run(
		"set -e; mkdir -p bpf include scripts/package user; touch Makefile\n"
		"cp $TOP/scripts/version scripts; scripts/version --package; git init -q; git add .\n"
		"for i in {1..11}; do git -c user.name=test -c user.email= commit --allow-empty -qm $i\n"
		"scripts/version --package; done; echo >Makefile; scripts/version --package");
	char **versions = g_strsplit(g_strchomp(result.out), "\n", -1);

	ASSERT_TRUE(ended_with(result, 0));
	ASSERT_EQ(13, g_strv_length(versions));
	for (char **old = versions; old[1]; old++) {
		EXPECT_EQ(NULL, strchr(old[1], '-'));
		EXPECT_TRUE(ended_with(run("dpkg --validate-version %s && "
					   "dpkg --compare-versions %s lt %s",
					   old[1], old[0], old[1]),
				       0));
		EXPECT_STREQ("-1\n", run("rpm -E '%%{lua:print(rpm.vercmp(\"%s\", \"%s\"))}'",
					 old[0], old[1])
					     .out);
	}
}

/* The identity that the build in @directory links into the programs */
static char *built_identity(const char *directory)
{
	return run("cd %s && make -s BUILD=out out/generated/version.o >&2 && "
		   "strings out/generated/version.o | grep -m1 -E '^[0-9.]+-'",
		   directory)
		.out;
}

TEST_F_TIMEOUT(package, dist_keeps_the_identity_until_it_is_edited, TIMEOUT_S)
{
	char *identity = run("$TOP/scripts/version").out;

	if (run("test -e $TOP/.git").status)
		SKIP(return, "it needs a git checkout");
	ASSERT_TRUE(ended_with(run(MAKE " dist && tar -xf *.tar.gz && mv gputrace-*/ source"), 0));
	EXPECT_STREQ(run("git -C $TOP ls-files | LC_ALL=C sort").out,
		     run("find source ! -type d ! -name .identity -printf '%%P\\n' | LC_ALL=C sort")
			     .out);
	EXPECT_STREQ(identity, built_identity("source"));

	/* As a distribution does that imports it */
	ASSERT_TRUE(ended_with(run("cd source && git init -q && git -c user.name=test "
				   "-c user.email= commit --allow-empty -qm import"),
			       0));
	EXPECT_STREQ(identity, built_identity("source"));

	run("echo >>source/user/cli/main.c");
	EXPECT_STRNE(identity, built_identity("source"));
	EXPECT_TRUE(contains(built_identity("source"), "-dirty"));
}

TEST_HARNESS_MAIN
