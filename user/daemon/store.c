// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/census.h"
#include "daemon/store.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/proc.h"

#define INCIDENTS_MAX 4096
/* Of the diagnoses that wait in memory for room on the disk */
#define UNSAVED_MAX (64 * MiB)
/* A job that has reached its cap gets one more, in place of another, this often. */
#define ROTATION_NS (60 * NSEC_PER_SEC)

struct kept {
	struct dossier *dossier;
	char *group; /* those that share a cap */
	char *party; /* those that give way together when the store is full */
	u64 realtime_ns;
	bool published;
	bool withdrawn;
};

struct store {
	GMutex lock;
	int directory;
	struct store_limits limits;
	GPtrArray *kept; /* earliest first */
};

static struct kept *kept_at(const struct store *store, u32 index)
{
	return store->kept->pdata[index];
}

static void kept_free(void *entry)
{
	struct kept *kept = entry;

	dossier_free(kept->dossier);
	g_free(kept->group);
	g_free(kept->party);
	g_free(kept);
}

static char *group_of(const struct dossier *dossier)
{
	return g_strjoin("\n", dossier_says(dossier, "kind"), dossier_says(dossier, "uid"),
			 dossier_says(dossier, "namespace"), dossier_says(dossier, "pod"),
			 dossier_says(dossier, "job"), NULL);
}

/* Most pods run as root, and the node's own incidents have no uid. */
static char *party_of(const struct dossier *dossier)
{
	return g_strjoin("\n", dossier_says(dossier, "uid"), dossier_says(dossier, "namespace"),
			 NULL);
}

static void keep(struct store *store, struct dossier *dossier, bool published)
{
	struct kept *kept = g_new(struct kept, 1);
	u32 place = store->kept->len;

	*kept = (struct kept){ .dossier = dossier,
			       .group = group_of(dossier),
			       .party = party_of(dossier),
			       .realtime_ns = g_ascii_strtoull(dossier_says(dossier, "realtime_ns"),
							       NULL, 10),
			       .published = published };
	while (place && kept_at(store, place - 1)->realtime_ns > kept->realtime_ns)
		place--;
	g_ptr_array_insert(store->kept, place, kept);
}

static void discard(struct store *store, struct kept *kept)
{
	dossier_remove(kept->dossier, store->directory);
	g_ptr_array_remove(store->kept, kept);
}

static struct kept *find(const struct store *store, const char *id)
{
	for (u32 i = store->kept->len; i--;)
		if (g_str_equal(kept_at(store, i)->dossier->id, id))
			return kept_at(store, i);
	return NULL;
}

static bool is_too_old(const struct store *store, u64 realtime_ns)
{
	u64 now = clock_ns(CLOCK_REALTIME);

	return now - MIN(realtime_ns, now) > store->limits.age_ns;
}

/* A trace may be all that a killed daemon left of an incident, so it stays as long as one. */
static bool is_litter(const struct store *store, const char *name)
{
	struct stat file;

	return g_str_has_suffix(name, DRAFT_SUFFIX) ||
	       (dossier_is_missing(store->directory, name) &&
		!fstatat(store->directory, name, &file, 0) &&
		is_too_old(store, file.st_mtime * NSEC_PER_SEC));
}

struct store *store_new(int directory, const struct store_limits *limits)
{
	g_autofree char *path = proc_fd_path(directory);
	g_autoptr(GDir) files = g_dir_open(path, 0, NULL);
	struct store *store = g_new0(struct store, 1);
	const char *name;

	store->directory = directory;
	store->limits = *limits;
	store->kept = g_ptr_array_new_with_free_func(kept_free);
	while (files && (name = g_dir_read_name(files))) {
		struct dossier *dossier = dossier_load(directory, name);

		if (dossier)
			keep(store, dossier, true);
		else if (is_litter(store, name))
			unlinkat(directory, name, 0);
	}
	return store;
}

void store_free(struct store *store)
{
	g_ptr_array_unref(store->kept);
	g_free(store);
}

void store_set_limits(struct store *store, const struct store_limits *limits)
{
	g_mutex_lock(&store->lock);
	store->limits = *limits;
	g_mutex_unlock(&store->lock);
}

static GPtrArray *members_of(const struct store *store, const char *group)
{
	GPtrArray *members = g_ptr_array_new();

	for (u32 i = 0; i < store->kept->len; i++)
		if (g_str_equal(kept_at(store, i)->group, group))
			g_ptr_array_add(members, kept_at(store, i));
	return members;
}

static bool is_flood(const struct store *store, const struct dossier *dossier, u64 realtime_ns)
{
	g_autofree char *group = group_of(dossier);
	g_autoptr(GPtrArray) members = members_of(store, group);
	const struct kept *latest = members->len ? members->pdata[members->len - 1] : NULL;

	return latest && members->len >= store->limits.per_job &&
	       (store->limits.per_job < 2 || realtime_ns < latest->realtime_ns + ROTATION_NS);
}

static char *unused_id(const struct store *store, const struct incident *incident)
{
	g_autoptr(GDateTime) time =
		g_date_time_new_from_unix_utc(incident->realtime_ns / NSEC_PER_SEC);
	g_autofree char *stamp = g_date_time_format(time, "%Y%m%d-%H%M%S");
	GString *id = g_string_new(NULL);
	size_t length;

	g_string_printf(id, "%s-%s", stamp, incident_kind_name(incident->kind));
	if (incident->pid != NOT_KNOWN)
		g_string_append_printf(id, "-%lld", incident->pid);
	length = id->len;
	for (int repeat = 2; find(store, id->str); repeat++)
		g_string_append_printf(g_string_truncate(id, length), "_%d", repeat);
	return g_string_free(id, false);
}

struct dossier *store_admit(struct store *store, struct incident *incident, u32 reader)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->lock);
	struct dossier *dossier = dossier_new(NULL, incident, reader);
	g_autofree char *id = NULL;

	if (is_flood(store, dossier, incident->realtime_ns))
		return dossier;
	dossier_free(dossier);
	id = unused_id(store, incident);
	dossier = dossier_new(id, incident, reader);
	keep(store, dossier, false);
	return dossier;
}

/* The first failure usually explains the rest, and the last says how things stand. */
static void trim_group(struct store *store, const char *group)
{
	g_autoptr(GPtrArray) members = members_of(store, group);
	u64 cap = store->limits.per_job;

	for (u64 i = (cap + 1) / 2; i + cap / 2 < members->len; i++)
		if (((struct kept *)members->pdata[i])->published)
			discard(store, members->pdata[i]);
}

static u64 weight_of(const struct store *store, const struct kept *kept)
{
	u64 scarcity = MAX(store->limits.bytes / UNSAVED_MAX, 1), bytes = 0;

	for (int paper = 0; paper < PAPERS; paper++)
		bytes += kept->dossier->bytes[paper] +
			 scarcity * strlen(kept->dossier->unsaved[paper] ?: "");
	return MAX(bytes, store->limits.bytes / INCIDENTS_MAX);
}

/* The oldest of the party that takes the most room, or NULL if all fit. */
static struct kept *find_surplus(const struct store *store)
{
	g_autoptr(GHashTable) by_party = g_hash_table_new(g_str_hash, g_str_equal);
	struct kept *surplus = NULL;
	u64 total = 0, most = 0;

	for (u32 i = store->kept->len; i--;) {
		struct kept *kept = kept_at(store, i);
		u64 weight, taken;

		if (!kept->published)
			continue;
		weight = weight_of(store, kept);
		taken = GPOINTER_TO_SIZE(g_hash_table_lookup(by_party, kept->party)) + weight;
		g_hash_table_insert(by_party, kept->party, GSIZE_TO_POINTER(taken));
		total += weight;
		if (taken >= most) {
			most = taken;
			surplus = kept;
		}
	}
	return total > store->limits.bytes ? surplus : NULL;
}

static void trim(struct store *store)
{
	struct kept *surplus;

	while ((surplus = find_surplus(store)))
		discard(store, surplus);
}

void store_publish(struct store *store, struct dossier *dossier)
{
	struct dossier saved = *dossier;
	g_autofree char *group = NULL;
	struct kept *kept;
	/* Without the lock, since the disk may be slow. */
	int err = dossier_save(&saved, store->directory);

	if (err)
		log_warning(
			"cannot save incident %s: %s; its diagnosis waits in memory for room in the state directory",
			dossier->id, g_strerror(-err));
	g_mutex_lock(&store->lock);
	*dossier = saved;
	dossier_log(dossier);
	kept = find(store, dossier->id);
	kept->published = true;
	group = g_strdup(kept->group);
	if (kept->withdrawn)
		discard(store, kept);
	trim_group(store, group);
	trim(store);
	g_mutex_unlock(&store->lock);
}

void store_withdraw(struct store *store, const char *id)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->lock);
	struct kept *kept = find(store, id);

	if (kept && kept->published)
		discard(store, kept);
	else if (kept)
		kept->withdrawn = true;
}

/* A copy of the first whose diagnosis is still in memory, or NULL. It has no summary. */
static struct dossier *copy_unsaved(const struct store *store)
{
	for (u32 i = 0; i < store->kept->len; i++) {
		const struct dossier *dossier = kept_at(store, i)->dossier;
		struct dossier *copy;

		if (!kept_at(store, i)->published || !dossier->unsaved[PAPER_JSON])
			continue;
		copy = g_new0(struct dossier, 1);
		copy->id = g_strdup(dossier->id);
		for (int paper = 0; paper < PAPERS; paper++)
			copy->unsaved[paper] = g_strdup(dossier->unsaved[paper]);
		return copy;
	}
	return NULL;
}

/* Lets go of the lock meanwhile: the capture's thread takes it, and must not wait for the disk. */
static int save_again(struct store *store, struct dossier *copy)
{
	struct kept *kept;
	int err;

	g_mutex_unlock(&store->lock);
	err = dossier_save(copy, store->directory);
	g_mutex_lock(&store->lock);
	kept = find(store, copy->id);
	if (!kept || !kept->published) {
		dossier_remove(copy, store->directory);
		dossier_free(copy);
		return err;
	}
	copy->reader = kept->dossier->reader;
	copy->summary = g_steal_pointer(&kept->dossier->summary);
	dossier_free(kept->dossier);
	kept->dossier = copy;
	return err;
}

void store_tend(struct store *store)
{
	struct dossier *copy;

	g_mutex_lock(&store->lock);
	for (u32 i = store->kept->len; i--;)
		if (kept_at(store, i)->published &&
		    is_too_old(store, kept_at(store, i)->realtime_ns))
			discard(store, kept_at(store, i));
	while ((copy = copy_unsaved(store)) && !save_again(store, copy))
		continue;
	trim(store);
	g_mutex_unlock(&store->lock);
}

static bool is_shown(const struct kept *kept, u32 reader)
{
	return kept && kept->published && may_read(reader, kept->dossier->reader);
}

json_object *store_list(struct store *store, u32 reader, const char *job, u32 count)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->lock);
	g_autoptr(GPtrArray) shown = g_ptr_array_new();
	json_object *list = json_object_new_array();

	for (u32 i = 0; i < store->kept->len; i++) {
		struct kept *kept = kept_at(store, i);

		if (is_shown(kept, reader) &&
		    (!job || g_str_equal(job, dossier_says(kept->dossier, "job"))))
			g_ptr_array_add(shown, kept->dossier);
	}
	for (u32 i = shown->len - MIN(shown->len, count); i < shown->len; i++)
		json_object_array_add(list, dossier_summarise(shown->pdata[i]));
	return list;
}

int store_open(struct store *store, u32 reader, const char *id, enum paper paper)
{
	G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->lock);
	struct kept *kept = find(store, id);

	return is_shown(kept, reader) ? dossier_open(kept->dossier, store->directory, paper) :
					-ENOENT;
}
