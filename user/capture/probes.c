// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>

#include "capture/call.h"
#include "capture/libraries.h"
#include "capture/probes.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/table.h"

#define BODIES_MAX 64

struct probes {
	struct bpf *bpf;
	struct libraries *libraries;
	struct probe *tracepoint;
	u32 tracepoint_users;
};

/* A process's source_data */
struct own_probes {
	GPtrArray *libraries; /* that it uses */
	struct probe *ioctl;
	bool uses_tracepoint;
	GPtrArray *raised;
};

/* One process's view of a library. */
struct loaded {
	struct library *library;
	const struct mapping *text;
};

/* What a process has mapped */
struct inventory {
	GArray *maps;
	GArray *probed; /* of struct loaded */
	struct loaded runtime;
	struct library *libc;
	int failure;
	const char *unreadable;
};

struct probes *probes_new(struct bpf *bpf)
{
	struct probes *probes = g_new0(struct probes, 1);

	probes->bpf = bpf;
	probes->libraries = libraries_new(bpf);
	return probes;
}

void probes_free(struct probes *probes)
{
	if (!probes)
		return;
	bpf_detach(probes->bpf, probes->tracepoint);
	libraries_free(probes->libraries);
	g_free(probes);
}

void probes_drop_changed(struct probes *probes)
{
	libraries_drop_changed(probes->libraries);
}

void probes_drop_idle(struct probes *probes)
{
	libraries_drop_idle(probes->libraries);
}

static struct own_probes *own_probes_of(struct process *process)
{
	struct own_probes *own = process->source_data;

	if (own)
		return own;
	process->source_data = own = g_new0(struct own_probes, 1);
	own->libraries = g_ptr_array_new();
	own->raised = g_ptr_array_new();
	return own;
}

static void use_library(struct process *process, struct library *library)
{
	GPtrArray *used = own_probes_of(process)->libraries;

	if (g_ptr_array_find(used, library, NULL))
		return;
	g_ptr_array_add(used, library);
	library->users++;
}

static void take_inventory(struct probes *probes, struct process *process, struct inventory *found)
{
	*found = (struct inventory){ .maps = process_maps(process),
				     .probed = g_array_new(false, false, sizeof(struct loaded)),
				     .unreadable = "the memory" };
	found->failure = process_open(process);
	if (found->failure)
		return;
	for_each_mapping(mapping, found->maps) {
		struct loaded loaded = { .text = mapping };
		u64 began;
		int err;

		if (!mapping->executable || !mapping->inode)
			continue;
		if (!budget_allows(process, EXPENSE_LIBRARIES))
			break;
		began = now_ns();
		err = libraries_find(probes->libraries, process, mapping, &loaded.library);
		budget_spend(process, EXPENSE_LIBRARIES, began, err != -ETIMEDOUT);
		if (err) {
			found->failure = err;
			found->unreadable = mapping->path;
		}
		if (!loaded.library)
			continue;
		if (library_exports_api(&loaded.library->layout))
			g_array_append_val(found->probed, loaded);
		if (library_is_runtime(&loaded.library->layout))
			found->runtime = loaded;
		if (loaded.library->layout.ioctl_return_site)
			found->libc = loaded.library;
	}
}

static void clear_inventory(struct inventory *found)
{
	g_array_unref(found->probed);
	g_array_unref(found->maps);
}

static u64 load_bias(const struct loaded *loaded)
{
	const struct library_layout *layout = &loaded->library->layout;

	return loaded->text->start - loaded->text->offset + layout->text_offset -
	       layout->text_address;
}

/* A probe that raises a process's level is for that one alone. */
static struct probe *attach(struct probes *probes, struct process *process,
			    const struct loaded *loaded, const char *function, const char *program,
			    u64 site, bool raising)
{
	struct probe *link = bpf_attach_uprobe(probes->bpf, program, loaded->library->file, site,
					       raising ? process->identity.pid : 0,
					       g_str_equal(program, "call_returned"));
	g_autofree char *detail = NULL;

	if (link || errno == ESRCH)
		return link;
	detail = g_strdup_printf("cannot probe it in %s: %m", loaded->text->path);
	decoder_report_gap(process->decoder, raising ? process : NULL, function, detail);
	return NULL;
}

/*
 * The stub's table is filled by constructors, and a tool may point it outside the library.
 * Returns the address of the function behind it in the file's terms, or 0.
 */
static u64 body_of(struct process *process, const struct loaded *loaded, const struct stub *stub)
{
	u64 bias = load_bias(loaded), table, body;

	if (!stub->table_pointer ||
	    process_read(process, bias + stub->table_pointer, &table, sizeof(table)) ||
	    process_read(process, table + stub->slot, &body, sizeof(body)) ||
	    body < loaded->text->start || body >= loaded->text->end)
		return 0;
	return body - bias;
}

/* Every process's table is read, so that one with a false table cannot hide the others. */
static bool probe_body(struct probes *probes, struct process *process, const struct loaded *loaded,
		       const struct stub *stub, const char *program)
{
	struct library *library = loaded->library;
	u64 body = body_of(process, loaded, stub), site;
	struct probe *link;

	if (!body)
		return false;
	if (table_find(library->bodies, body, stub->site))
		return true;
	if (g_hash_table_size(library->bodies) == BODIES_MAX) {
		if (budget_allows_gap(process))
			decoder_report_gap(
				process->decoder, NULL, "doorbells",
				"processes disagree on where the runtime rings them, so some may go unseen");
		return false;
	}
	if (library_find_site(process->decoder->worker, &process->user, library->file, body, &site))
		return false;
	link = bpf_attach_uprobe(probes->bpf, program, library->file, site, 0, false);
	if (!link)
		return false;
	g_ptr_array_add(library->links, link);
	table_add(library->bodies, body, stub->site, sizeof(struct table_key));
	log_debug("%s: probing the body of %s at 0x%llx", loaded->text->path,
		  stub_names[stub - library->layout.stubs], site);
	return true;
}

/* NULL if this recording leaves it alone. */
static const char *program_for(const struct probes *probes, const struct process *process,
			       enum stubbed function)
{
	if (function == STUB_STATUS_STRING)
		return "status_named";
	return process->decoder->level == LEVEL_FAULTS ? NULL : bpf_doorbell_program(probes->bpf);
}

static void probe_stubbed(struct probes *probes, struct process *process,
			  const struct loaded *loaded)
{
	struct library *library = loaded->library;

	for (int i = 0; i < STUBS; i++) {
		const struct stub *stub = &library->layout.stubs[i];
		const char *program = program_for(probes, process, i);

		if (!program || !stub->site)
			continue;
		library->body_probed[i] |= probe_body(probes, process, loaded, stub, program);
		if (library->body_probed[i])
			bpf_detach(probes->bpf, g_steal_pointer(&library->stubs[i]));
		else if (!library->attached)
			library->stubs[i] = attach(probes, process, loaded, stub_names[i], program,
						   stub->site, false);
	}
}

static void probe_api(struct probes *probes, struct process *process, const struct loaded *loaded,
		      enum api api, bool raising)
{
	GPtrArray *links = raising ? own_probes_of(process)->raised : loaded->library->links;
	g_autofree char *program = g_strconcat("on_", api_names[api], NULL);
	u64 site = loaded->library->layout.api_sites[api];

	loaded->library->api_probed[api] |= !raising;
	/* The return first, so that no call is seen without it. */
	if (call_has_return(api) && process->decoder->source->sees_returns)
		g_ptr_array_add(links, attach(probes, process, loaded, api_names[api],
					      "call_returned", site, raising));
	g_ptr_array_add(links,
			attach(probes, process, loaded, api_names[api], program, site, raising));
}

/* A library that wraps a function of the runtime passes its calls on, and they are seen there. */
static bool may_be_wrapper(const struct library *library, const struct library *runtime,
			   enum api api)
{
	return library != runtime && g_str_has_prefix(api_names[api], "hsa_") &&
	       (!runtime || runtime->layout.api_sites[api]);
}

static void probe_library(struct probes *probes, struct process *process,
			  const struct loaded *loaded, const struct library *runtime)
{
	struct library *library = loaded->library;

	use_library(process, library);
	if (library_is_runtime(&library->layout)) {
		runtime = library;
		probe_stubbed(probes, process, loaded);
	}
	for (int api = 0; api < API_COUNT; api++)
		if (library->layout.api_sites[api] && !library->api_probed[api] &&
		    (process->decoder->level == LEVEL_TIMELINE || !api_is_for_timeline(api)) &&
		    !may_be_wrapper(library, runtime, api))
			probe_api(probes, process, loaded, api, false);
	if (library->attached)
		return;
	library->attached = now_ns();
	log_debug("%s: probing its exports", loaded->text->path);
}

/* This probe is the process's own, because every program on the node shares libc. */
static void probe_ioctls(struct probes *probes, struct process *process, struct library *libc)
{
	struct target_facts facts = { .loader_debug = process->loader_debug };
	struct own_probes *own = own_probes_of(process);

	if (libc) {
		use_library(process, libc);
		own->ioctl = bpf_attach_uprobe(probes->bpf, bpf_ioctl_program(probes->bpf),
					       libc->file, libc->layout.ioctl_return_site,
					       process->identity.pid, false);
	}
	if (!own->ioctl && (!libc || errno != ESRCH)) {
		log_debug("pid %u: watching every system call for its ioctls",
			  process->identity.pid);
		if (!probes->tracepoint)
			probes->tracepoint = bpf_attach(probes->bpf, "syscall_returned");
		facts.ioctls_by_tracepoint = own->uses_tracepoint = probes->tracepoint != NULL;
		probes->tracepoint_users += own->uses_tracepoint;
		if (!probes->tracepoint)
			decoder_report_gap(process->decoder, NULL, "ioctl",
					   "cannot probe it, so faults will go unseen");
	}
	process->sees_driver = own->ioctl || own->uses_tracepoint;
	bpf_set_facts(probes->bpf, process->identity.event.time, &facts);
}

static void adopt(struct probes *probes, struct process *process, const struct loaded *runtime,
		  struct library *libc)
{
	g_autoptr(GArray) maps = NULL;

	if (process->coverage == COVERED &&
	    runtime->library->attached > process->identity.event.time)
		process->coverage = STARTED_MEANWHILE;
	process->loader_debug = load_bias(runtime) + runtime->library->layout.loader_debug;
	probe_ioctls(probes, process, libc);
	/* Again, so that nothing falls between the list and the probes. */
	maps = process_maps(process);
	process_adopt(process, maps, runtime->text->path);
}

/* Otherwise it would pass for a process that uses no GPU. */
static void report_unreadable(struct process *process, const char *what, int err)
{
	g_autofree char *detail = NULL;

	if (err == -ESRCH || err == -ENOENT || !budget_allows_gap(process))
		return;
	detail = g_strdup_printf(
		"cannot read %s of pid %u (%s), so a runtime there will go unseen; both root and the process's user need access",
		what, process->identity.pid, g_strerror(-err));
	decoder_report_gap(process->decoder, NULL, "libraries", detail);
}

void probes_inspect(struct probes *probes, struct process *process, bool settled)
{
	struct inventory found;

	take_inventory(probes, process, &found);
	if (found.failure && settled && !found.runtime.library)
		report_unreadable(process, found.unreadable, found.failure);
	for (u32 i = 0; i < found.probed->len && budget_allows(process, EXPENSE_LIBRARIES); i++) {
		u64 began = now_ns();

		probe_library(probes, process, &g_array_index(found.probed, struct loaded, i),
			      found.runtime.library);
		budget_spend(process, EXPENSE_LIBRARIES, began, true);
	}
	/* The dynamic loader maps libc after the runtime, and the next look will find it. */
	if (found.runtime.library && !process->runtime && (found.libc || settled) &&
	    !bpf_has_execed(probes->bpf, process->identity.event.tgid,
			    process->identity.event.time))
		adopt(probes, process, &found.runtime, found.libc);
	else if (process->coverage == STARTED_EARLIER && !process->runtime)
		process->coverage = STARTED_MEANWHILE;
	clear_inventory(&found);
}

static void raise_doorbells(struct probes *probes, struct process *process,
			    const struct loaded *runtime)
{
	for (int i = 0; i < STUBS; i++) {
		const struct stub *stub = &runtime->library->layout.stubs[i];
		u64 body = body_of(process, runtime, stub), site;

		if (i == STUB_STATUS_STRING || !stub->site)
			continue;
		if (!body || library_find_site(process->decoder->worker, &process->user,
					       runtime->library->file, body, &site))
			site = stub->site;
		g_ptr_array_add(own_probes_of(process)->raised,
				attach(probes, process, runtime, stub_names[i],
				       bpf_doorbell_program(probes->bpf), site, true));
	}
}

void probes_raise(struct probes *probes, struct process *process)
{
	struct inventory found;

	take_inventory(probes, process, &found);
	for (u32 i = 0; i < found.probed->len; i++) {
		const struct loaded *loaded = &g_array_index(found.probed, struct loaded, i);

		for (int api = 0; api < API_COUNT; api++)
			if (api_is_for_timeline(api) && loaded->library->layout.api_sites[api] &&
			    !may_be_wrapper(loaded->library, found.runtime.library, api))
				probe_api(probes, process, loaded, api, true);
	}
	/* Last, since each doorbell's signals need the others. */
	if (found.runtime.library)
		raise_doorbells(probes, process, &found.runtime);
	clear_inventory(&found);
}

void probes_lower(struct probes *probes, struct process *process)
{
	GPtrArray *raised = own_probes_of(process)->raised;

	while (raised->len)
		bpf_detach(probes->bpf, g_ptr_array_remove_index(raised, raised->len - 1));
}

void probes_forget(struct probes *probes, struct process *process)
{
	struct own_probes *own = process->source_data;

	if (!own)
		return;
	probes_lower(probes, process);
	bpf_detach(probes->bpf, own->ioctl);
	if (own->uses_tracepoint && !--probes->tracepoint_users)
		bpf_detach(probes->bpf, g_steal_pointer(&probes->tracepoint));
	if (process->runtime)
		bpf_set_facts(probes->bpf, process->identity.event.time, NULL);
	for (u32 i = 0; i < own->libraries->len; i++) {
		struct library *library = own->libraries->pdata[i];

		library->users--;
		library->used_at = now_ns();
	}
	g_ptr_array_unref(own->libraries);
	g_ptr_array_unref(own->raised);
	g_free(own);
}
