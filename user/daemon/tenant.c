// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <glib.h>
#include <pwd.h>
#include <sys/stat.h>

#include "daemon/tenant.h"
#include "util/clock.h"
#include "util/proc.h"
#include "util/text.h"

#define USERS_MAX     4096
#define NAMES_LAST_NS (600 * NSEC_PER_SEC)

/* A directory server can be slow, so names are kept, but it may also have been down. */
static char *user_name(u32 uid)
{
	static GHashTable *names;
	static u64 cleared_at;
	const struct passwd *account;
	char *name;

	names = names ?: g_hash_table_new_full(NULL, NULL, NULL, g_free);
	if (g_hash_table_size(names) >= USERS_MAX || now_ns() - cleared_at > NAMES_LAST_NS) {
		g_hash_table_remove_all(names);
		cleared_at = now_ns();
	}
	name = g_hash_table_lookup(names, GUINT_TO_POINTER(uid));
	if (name)
		return g_strdup(name);
	account = getpwuid(uid);
	name = account ? g_strdup(account->pw_name) : g_strdup_printf("%u", uid);
	g_hash_table_insert(names, GUINT_TO_POINTER(uid), name);
	return g_strdup(name);
}

/* The kernel keeps a user out of their own setgid or undumpable process, and so do we. */
static bool is_closed_to_its_user(const struct record_process *process)
{
	g_autofree char *path = g_strdup_printf("/proc/%u/mem", process->pid);
	g_autofree char *status = NULL;
	struct stat file;

	if (stat(path, &file) || file.st_uid == process->uid)
		return false;
	/* One that has exited is root's too. */
	status = proc_read(process->pid, "status");
	return *proc_status_field(status, "VmSize");
}

static char *first_match(const char *pattern, const char *text)
{
	g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;

	return text && g_regex_match(regex, text, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

void tenant_identify(struct tenant *tenant, const struct record_process *process)
{
	g_autofree char *cgroups = proc_read(process->pid, "cgroup");

	*tenant = (struct tenant){
		.uid = process->uid,
		.user = user_name(process->uid),
		/* A process can lie in its environment, or clear it. */
		.job = first_match("/slurm[^\\n]*?/job_([0-9]{1,19})(?:/|$)", cgroups) ?:
			       copy_or_null(process->job),
		.rank = copy_or_null(process->rank),
		.reader = is_closed_to_its_user(process) ? 0 : process->uid,
		.container_id = first_match("[-/:]([0-9a-f]{64})(?:\\.scope)?(?:/|$)", cgroups),
	};
}

/* Its names are POD_NAMESPACE_CONTAINER-ID.log, and none of the parts can hold a '_'. */
void tenant_find_pod(struct tenant *tenant, const char *container_logs)
{
	g_autofree char *ending = NULL;
	g_autoptr(GDir) directory = NULL;
	const char *name;

	if (!tenant->container_id || !container_logs)
		return;
	ending = g_strdup_printf("-%s.log", tenant->container_id);
	directory = g_dir_open(container_logs, 0, NULL);
	while (directory && !tenant->pod && (name = g_dir_read_name(directory))) {
		g_auto(GStrv) parts = g_strsplit(name, "_", 3);

		if (g_strv_length(parts) != 3 || !g_str_has_suffix(parts[2], ending))
			continue;
		tenant->pod = g_strdup(parts[0]);
		tenant->namespace = g_strdup(parts[1]);
		tenant->container = g_strndup(parts[2], strlen(parts[2]) - strlen(ending));
	}
}

void tenant_clear(struct tenant *tenant)
{
	char *texts[] = { tenant->user,	     tenant->job,	tenant->rank,	     tenant->pod,
			  tenant->namespace, tenant->container, tenant->container_id };

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		g_free(texts[i]);
}
