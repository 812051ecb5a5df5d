// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <glib.h>
#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "types.h"
#include "util/invoker.h"

struct invoker {
	uid_t uid;
	gid_t gid;
	const struct passwd *account; /* NULL if there is none */
};

static bool read_id(const char *variable, u32 *id)
{
	const char *text = getenv(variable);
	guint64 number;

	if (!text || !g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT32 - 1, &number, NULL))
		return false;
	*id = number;
	return true;
}

static bool find_invoker(struct invoker *invoker)
{
	if (geteuid() || !read_id("SUDO_UID", &invoker->uid) || !invoker->uid)
		return false;
	invoker->account = getpwuid(invoker->uid);
	if (!read_id("SUDO_GID", &invoker->gid))
		invoker->gid = invoker->account ? invoker->account->pw_gid : invoker->uid;
	return true;
}

uid_t invoker_uid(void)
{
	struct invoker invoker;

	return find_invoker(&invoker) ? invoker.uid : geteuid();
}

/* libc's own functions would change every thread. */
static int set_thread_groups(int count, const gid_t *groups)
{
	return syscall(SYS_setgroups, count, groups);
}

static int set_thread_ids(uid_t uid, gid_t gid)
{
	return syscall(SYS_setresgid, -1, gid, -1) || syscall(SYS_setresuid, -1, uid, -1);
}

/* /dev/kfd usually takes the render group. */
static int join_groups(const struct invoker *invoker)
{
	g_autofree gid_t *groups = g_new(gid_t, NGROUPS_MAX);
	int count = NGROUPS_MAX;

	if (!invoker->account ||
	    getgrouplist(invoker->account->pw_name, invoker->gid, groups, &count) < 0)
		count = 0;
	return set_thread_groups(count, groups);
}

int invoker_become(void)
{
	struct invoker invoker;

	if (!find_invoker(&invoker))
		return 0;
	if (invoker.account) {
		setenv("HOME", invoker.account->pw_dir, true);
		setenv("USER", invoker.account->pw_name, true);
		setenv("LOGNAME", invoker.account->pw_name, true);
	}
	return join_groups(&invoker) || setgid(invoker.gid) || setuid(invoker.uid) ? -errno : 0;
}

int invoker_do(int (*action)(void *context), void *context)
{
	g_autofree gid_t *groups = NULL;
	struct invoker invoker;
	gid_t gid = getegid();
	int count, result;

	if (!find_invoker(&invoker))
		return action(context);
	count = getgroups(0, NULL);
	groups = g_new(gid_t, count + 1);
	count = getgroups(count, groups);
	if (join_groups(&invoker) || set_thread_ids(invoker.uid, invoker.gid))
		result = -errno;
	else
		result = action(context);
	return set_thread_ids(0, gid) || set_thread_groups(count, groups) ? -errno : result;
}
