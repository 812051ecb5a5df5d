// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "capture/image.h"
#include "capture/replacements.h"
#include "util/clock.h"
#include "util/invoker.h"
#include "util/log.h"
#include "util/parcel.h"

#define SUFFIX ".hsaco"

struct replacement {
	char *path;
	int file;
	bool used;
};

struct replacements {
	const char *directory;
	GHashTable *by_name;
};

static void replacement_free(void *entry)
{
	struct replacement *replacement = entry;

	if (replacement->file >= 0)
		close(replacement->file);
	g_free(replacement->path);
	g_free(replacement);
}

static int add_file(struct replacements *replacements, const char *name)
{
	struct replacement *replacement = g_new0(struct replacement, 1);
	struct stat status;

	g_hash_table_insert(replacements->by_name, g_strdup(name), replacement);
	replacement->path = g_build_filename(replacements->directory, name, NULL);
	replacement->file = open(replacement->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	if (replacement->file < 0 || fstat(replacement->file, &status))
		return log_error(-errno, "cannot read %s: %m; make it readable, or remove it",
				 replacement->path);
	if (!S_ISREG(status.st_mode))
		return log_error(-EINVAL, "%s is not a regular file; remove it", replacement->path);
	return 0;
}

static int add_files(void *context)
{
	struct replacements *replacements = context;
	g_autoptr(GError) error = NULL;
	g_autoptr(GDir) directory = g_dir_open(replacements->directory, 0, &error);
	int err = 0;

	if (!directory)
		return log_error(-ENOENT, "%s; give the directory that 'gputrace code dump' wrote",
				 error->message);
	for (const char *name; !err && (name = g_dir_read_name(directory));)
		err = g_str_has_suffix(name, SUFFIX) ? add_file(replacements, name) : 0;
	if (!err && !g_hash_table_size(replacements->by_name))
		return log_error(-ENOENT,
				 "%s has no " SUFFIX " file; fill it with 'gputrace code dump'",
				 replacements->directory);
	return err;
}

int replacements_open(const char *directory, struct replacements **opened)
{
	struct replacements *replacements = g_new(struct replacements, 1);
	int err;

	replacements->directory = directory;
	replacements->by_name =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, replacement_free);
	err = invoker_do(add_files, replacements);
	if (err)
		replacements_close(replacements);
	else
		*opened = replacements;
	return err;
}

void replacements_close(struct replacements *replacements)
{
	if (!replacements)
		return;
	g_hash_table_unref(replacements->by_name);
	g_free(replacements);
}

static bool is_same_blob(const struct blob *a, const struct blob *b)
{
	return a->size == b->size && (!a->size || !memcmp(a->data, b->data, a->size));
}

struct needs {
	struct blob arguments;
	struct kernel_memory memory;
};

static char *find_kernel_misfit(const struct record_kernel *kernel, struct kernel_memory had,
				const struct needs *needs)
{
	if (!needs)
		return g_strdup_printf("it lacks the kernel %s; keep every kernel", kernel->name);
	if (!is_same_blob(&needs->arguments, &kernel->arguments))
		return g_strdup_printf(
			"the arguments of %s have changed; keep their offsets, sizes and kinds",
			kernel->name);
	if (needs->memory.group_bytes > had.group_bytes ||
	    needs->memory.private_bytes > had.private_bytes)
		return g_strdup_printf(
			"%s needs more LDS or scratch than the %u and %u bytes that its launches ask for; rebuild the program instead",
			kernel->name, had.group_bytes, had.private_bytes);
	return NULL;
}

/* The application goes on using the original's metadata. NULL if it can. */
static char *find_misfit(const struct image *original, const struct image *edited)
{
	g_autoptr(GHashTable) by_symbol =
		g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
	struct record_kernel kernel;
	char *misfit = NULL;

	if (!edited)
		return g_strdup("it is not an AMD GPU code object; assemble and link it again");
	if (!g_str_equal(original->arch, edited->arch))
		return g_strdup_printf("it is for %s, and the original for %s; build it for that",
				       edited->arch, original->arch);
	for (u64 at = 0, next = 0; kernel_table_next(edited->table, &next, &kernel); at = next) {
		struct needs needs = { kernel.arguments, kernel_table_memory(edited->table, at) };

		g_hash_table_insert(by_symbol, (char *)kernel.symbol,
				    g_memdup2(&needs, sizeof(needs)));
	}
	for (u64 at = 0, next = 0; !misfit && kernel_table_next(original->table, &next, &kernel);
	     at = next)
		misfit = find_kernel_misfit(&kernel, kernel_table_memory(original->table, at),
					    g_hash_table_lookup(by_symbol, kernel.symbol));
	return misfit;
}

/* Returns 0 if it is to be loaded, and -ENOENT if it is no different. */
static int judge(struct replacement *replacement, struct process *process, struct image *original)
{
	g_autoptr(GBytes) contents = map_file(replacement->file);
	struct image *edited = contents ? image_from_bytes(process, contents) : NULL;
	g_autofree char *misfit = edited == original ? NULL : find_misfit(original, edited);
	struct record record = { .type = RECORD_PROBE };

	replacement->used = true;
	if (edited == original) {
		log_debug("%s is unchanged", replacement->path);
		return -ENOENT;
	}
	if (misfit || !edited) {
		record.probe =
			(struct record_probe){ process->id, false, replacement->path, misfit };
		emit(process->decoder, &record);
		return log_error(-ENOEXEC, "cannot load %s, so pid %u gets an error instead: %s",
				 replacement->path, process->identity.pid, misfit);
	}
	/* Both stay, since the load that follows must find them. */
	if (edited->replaces != original) {
		image_get(process->decoder->images, edited);
		edited->replaces = image_get(process->decoder->images, original);
	}
	log_info("replaced a code object of pid %u with %s", process->identity.pid,
		 replacement->path);
	return 0;
}

static struct image *read_original(struct process *process, const struct agent_message *question)
{
	u64 began = now_ns();
	struct image *image;

	if (!budget_allows(process, EXPENSE_CODE))
		return NULL;
	images_trim(process->decoder->images, false);
	image = image_from_memory(process, question->code.address, question->code.bytes);
	budget_spend(process, EXPENSE_CODE, began, image);
	return image;
}

void replacements_answer(struct replacements *replacements, struct process *process,
			 const struct agent_message *question, int socket)
{
	struct image *original = read_original(process, question);
	g_autofree char *name = original ? g_strconcat(original->sha256, SUFFIX, NULL) : NULL;
	struct replacement *replacement =
		name ? g_hash_table_lookup(replacements->by_name, name) : NULL;
	int answer = replacement ? judge(replacement, process, original) : -ENOENT;

	if (!original && budget_allows_gap(process))
		log_warning("cannot read a code object of pid %u, so it is loaded as it is",
			    process->identity.pid);
	parcel_send(socket, &answer, sizeof(answer), replacement ? &replacement->file : NULL,
		    !answer);
}

static void warn_if_unused(void *name, void *entry, void *unused)
{
	const struct replacement *replacement = entry;

	if (!replacement->used)
		log_warning(
			"%s was never used: no code object with that hash was loaded; keep the name that 'gputrace code dump' gave",
			replacement->path);
}

void replacements_warn_of_unused(const struct replacements *replacements)
{
	g_hash_table_foreach(replacements->by_name, warn_if_unused, NULL);
}
