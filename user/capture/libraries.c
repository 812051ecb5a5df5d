// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "capture/libraries.h"
#include "util/clock.h"
#include "util/proc.h"
#include "util/table.h"

#define LIBRARIES_MAX	   1024
#define LIBRARIES_PER_USER 128
#define FILES_MAX	   65536
#define IDLE_MAX	   32
#define IDLE_MAX_NS	   (24 * 3600 * NSEC_PER_SEC)

struct libraries {
	struct bpf *bpf;
	int changes; /* inotify */
	GHashTable *by_inode;
	GHashTable *files; /* by what stat() says, to a library; NULL for one of no interest */
};

struct libraries *libraries_new(struct bpf *bpf)
{
	struct libraries *libraries = g_new0(struct libraries, 1);

	libraries->bpf = bpf;
	libraries->changes = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	bpf_wake_on(bpf, libraries->changes);
	libraries->by_inode = g_hash_table_new(NULL, NULL);
	libraries->files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	return libraries;
}

static void library_free(void *inode, void *entry, void *context)
{
	struct libraries *libraries = context;
	struct library *library = entry;

	for (int i = 0; i < STUBS; i++)
		bpf_detach(libraries->bpf, library->stubs[i]);
	for (u32 i = 0; i < library->links->len; i++)
		bpf_detach(libraries->bpf, library->links->pdata[i]);
	inotify_rm_watch(libraries->changes, library->watch);
	g_ptr_array_unref(library->links);
	g_hash_table_unref(library->bodies);
	close(library->file);
	g_free(library);
}

void libraries_free(struct libraries *libraries)
{
	g_hash_table_foreach(libraries->by_inode, library_free, libraries);
	close(libraries->changes);
	g_hash_table_unref(libraries->by_inode);
	g_hash_table_unref(libraries->files);
	g_free(libraries);
}

bool library_exports_api(const struct library_layout *layout)
{
	for (int i = 0; i < API_COUNT; i++)
		if (layout->api_sites[i])
			return true;
	return library_is_runtime(layout);
}

static bool has_room(const struct libraries *libraries, u32 uid)
{
	g_autoptr(GList) all = g_hash_table_get_values(libraries->by_inode);
	u32 own = 0;

	for (GList *link = all; link; link = link->next)
		own += ((struct library *)link->data)->finder == uid;
	return uid ? own < LIBRARIES_PER_USER && g_list_length(all) < LIBRARIES_MAX :
		     own < LIBRARIES_MAX;
}

static struct library *library_new(struct libraries *libraries, int file, u32 finder)
{
	struct library *library = g_new0(struct library, 1);
	g_autofree char *path = proc_fd_path(file);

	library->file = fcntl(file, F_DUPFD_CLOEXEC, 0);
	fstat(file, &library->status);
	library->finder = finder;
	library->watch = inotify_add_watch(libraries->changes, path, IN_MODIFY);
	library->links = g_ptr_array_new();
	library->bodies = table_new(g_free);
	return library;
}

/*
 * Containers that share a layer each have a file of their own, yet a probe goes on the one inode
 * beneath them all. Only the kernel can tell, when the job maps the file.
 */
static int read_library(struct libraries *libraries, struct process *process, int file,
			struct library **library)
{
	struct worker *worker = process->decoder->worker;
	struct library_layout layout;
	u64 inode;
	int err;

	bpf_watch_jobs(libraries->bpf, worker_pid(worker));
	err = library_read_layout(worker, &process->user, file, &layout);
	inode = bpf_watch_jobs(libraries->bpf, 0);
	if (err || !(library_exports_api(&layout) || layout.ioctl_return_site))
		return err;
	*library = inode ? g_hash_table_lookup(libraries->by_inode, as_key(inode)) : NULL;
	if (*library)
		return 0;
	if (!has_room(libraries, process->user.uid))
		return -EMFILE;
	*library = library_new(libraries, file, process->user.uid);
	(*library)->layout = layout;
	g_hash_table_insert(libraries->by_inode, inode ? as_key(inode) : *library, *library);
	return 0;
}

static int identify_library(struct libraries *libraries, struct process *process, int file,
			    struct library **library)
{
	g_autofree char *identity = NULL, *failure = NULL;
	struct stat status;
	int err;

	if (fstat(file, &status))
		return -errno;
	if (!S_ISREG(status.st_mode))
		return 0;
	identity = g_strdup_printf("%lx %lx %lx %lx.%lx", status.st_dev, status.st_ino,
				   status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
	failure = g_strdup_printf("%s %u", identity, process->user.uid);
	if (g_hash_table_lookup_extended(libraries->files, identity, NULL, (void **)library) ||
	    g_hash_table_contains(libraries->files, failure))
		return 0;
	err = read_library(libraries, process, file, library);
	if (g_hash_table_size(libraries->files) >= FILES_MAX)
		g_hash_table_remove_all(libraries->files);
	/* A user can kill their own job, and that must not hide the file from everybody else. */
	if (!err || err == -ENOEXEC)
		g_hash_table_insert(libraries->files, g_strdup(identity), *library);
	else if (err == -ETIMEDOUT)
		g_hash_table_insert(libraries->files, g_strdup(failure), NULL);
	return err == -ENOEXEC ? 0 : err;
}

int libraries_find(struct libraries *libraries, struct process *process, const struct mapping *text,
		   struct library **library)
{
	g_autofree char *name = g_strdup_printf("map_files/%llx-%llx", text->start, text->end);
	int file = proc_open(process->identity.pid, name, O_PATH), err;

	if (file < 0)
		return file == -ENOENT ? 0 : file;
	err = identify_library(libraries, process, file, library);
	close(file);
	return err;
}

static int is_library(void *key, void *value, void *library)
{
	return value == library;
}

static void drop(struct libraries *libraries, struct library *library)
{
	/* The programs report a file once, and this one needs another look if it comes back. */
	if (library->attached)
		bpf_forget_files(libraries->bpf);
	g_hash_table_foreach_remove(libraries->files, is_library, library);
	g_hash_table_foreach_remove(libraries->by_inode, is_library, library);
	library_free(NULL, library, libraries);
}

static bool has_changed(const struct library *library)
{
	const struct stat *then = &library->status;
	struct stat now;

	return !fstat(library->file, &now) &&
	       (now.st_size != then->st_size || now.st_mtim.tv_sec != then->st_mtim.tv_sec ||
		now.st_mtim.tv_nsec != then->st_mtim.tv_nsec);
}

void libraries_drop_changed(struct libraries *libraries)
{
	g_autoptr(GList) all = NULL;
	char events[4096];

	if (read(libraries->changes, events, sizeof(events)) <= 0)
		return;
	all = g_hash_table_get_values(libraries->by_inode);
	for (GList *link = all; link; link = link->next) {
		struct library *library = link->data;

		/* Touching a file counts as modifying it, and a real change would have broken its
		 * users. */
		if (!library->users && has_changed(library))
			drop(libraries, library);
	}
}

static bool is_worth_keeping(const struct library *library)
{
	struct stat status;

	return library->attached && !has_changed(library) &&
	       now_ns() - MAX(library->used_at, library->attached) < IDLE_MAX_NS &&
	       !fstat(library->file, &status) && status.st_nlink;
}

static int latest_first(const void *left, const void *right)
{
	const struct library *a = left, *b = right;

	return (a->used_at < b->used_at) - (a->used_at > b->used_at);
}

void libraries_drop_idle(struct libraries *libraries)
{
	g_autoptr(GList) all =
		g_list_sort(g_hash_table_get_values(libraries->by_inode), latest_first);
	u32 kept = 0;

	for (GList *link = all; link; link = link->next) {
		struct library *library = link->data;

		if (!library->users && (!is_worth_keeping(library) || ++kept > IDLE_MAX))
			drop(libraries, library);
	}
}
