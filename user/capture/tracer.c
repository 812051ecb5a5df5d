// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "capture/hold.h"
#include "capture/hooks.h"
#include "capture/probes.h"
#include "capture/return_probes.h"
#include "capture/tracer.h"
#include "util/clock.h"
#include "util/log.h"

#define ROLL_CALL_NS	      NSEC_PER_SEC
#define RESIDENT_ROLL_CALL_NS (5 * NSEC_PER_SEC)

static const struct watch {
	const char *program;
	const char *without; /* NULL if there is no recording without it */
	bool serves_uprobes;
} watches[] = {
	{ "process_exited", NULL, false },
	{ "process_exited_again", NULL, false },
	{ "process_execed", NULL, false },
	{ "process_execed_again", NULL, false },
	{ "process_forked", NULL, false },
	{ "process_forked_again", NULL, false },
	{ "process_moved", "processes that join the cgroup will go unseen", false },
	{ "signal_delivered", "a process that is killed will leave no snapshot", true },
	{ "file_opened", "the first calls of a new process may go unseen", true },
	{ "file_mapped", "libraries that are loaded late may go unseen", true },
};

struct tracer {
	struct source source; /* first, so that its callbacks can find the rest */
	const struct capture_options *options;
	struct bpf *bpf;
	struct holds *holds;
	struct probes *probes; /* NULL beside the agent */
	struct hooks *hooks;
	struct decoder *decoder;
	struct probe *links[ARRAY_SIZE(watches)];
	GHashTable *loading; /* processes to inspect when the ring is drained */
	u64 lost[LOSS_KINDS];
	u64 roll_called;
};

static void inspect(struct source *source, struct process *process, u32 detail)
{
	struct tracer *tracer = (struct tracer *)source;

	/* Until its exec, our child has only our own libraries. */
	if (tracer->options->launch && process->identity.event.detail == PROCESS_FOUND)
		return;
	if (!detail) {
		g_hash_table_add(tracer->loading, process);
		return;
	}
	g_hash_table_remove(tracer->loading, process);
	probes_inspect(tracer->probes, process, detail & LIBRARY_IN_USE);
	if (detail & LIBRARY_HELD)
		holds_release(tracer->holds, process->identity.pid);
}

static void forget(struct source *source, struct process *process)
{
	struct tracer *tracer = (struct tracer *)source;

	g_hash_table_remove(tracer->loading, process);
	probes_forget(tracer->probes, process);
}

static void set_plain(struct source *source, u64 epoch, u64 kernel_object, bool plain)
{
	bpf_set_plain(((struct tracer *)source)->bpf, epoch, kernel_object, plain);
}

static void set_ring(struct source *source, u64 epoch, u32 slot, const struct ring_place *place)
{
	bpf_set_ring(((struct tracer *)source)->bpf, epoch, slot, place);
}

int tracer_find_cgroup(const char *path, u64 *id)
{
	struct statfs filesystem;
	struct stat status;

	if (statfs(path, &filesystem) || stat(path, &status))
		return log_error(
			-ENOENT,
			"cannot use cgroup %s: %s; give its directory under /sys/fs/cgroup", path,
			g_strerror(errno));
	if (filesystem.f_type != CGROUP2_SUPER_MAGIC || !S_ISDIR(status.st_mode))
		return log_error(
			-ENOTDIR,
			"%s is not a version 2 cgroup: give a directory under /sys/fs/cgroup, or use -p",
			path);
	*id = status.st_ino;
	return 0;
}

int tracer_open(const struct capture_options *options, bool uprobes, struct tracer **opened)
{
	u64 cgroup = options->all ? EVERY_CGROUP : 0;
	int err = options->cgroup ? tracer_find_cgroup(options->cgroup, &cgroup) : 0;
	struct tracer *tracer;

	if (err)
		return err;
	tracer = g_new0(struct tracer, 1);
	tracer->source = (struct source){ inspect, forget, set_plain, set_ring, false, NULL };
	tracer->options = options;
	tracer->loading = g_hash_table_new(NULL, NULL);
	err = bpf_load(options->ring_bytes, cgroup, options->stacks, &tracer->bpf);
	if (!err && uprobes && options->launch) {
		err = holds_start(bpf_held_map(tracer->bpf), &tracer->holds);
		if (err)
			log_error(err, NO_HELPER, g_strerror(-err));
	}
	if (err) {
		tracer_close(tracer);
		return err;
	}
	if (uprobes) {
		tracer->source.sees_returns = return_probes_are_safe();
		tracer->probes = probes_new(tracer->bpf);
	}
	*opened = tracer;
	return 0;
}

struct source *tracer_source(struct tracer *tracer)
{
	return &tracer->source;
}

static int attach_watches(struct tracer *tracer)
{
	for (size_t i = 0; i < ARRAY_SIZE(watches); i++) {
		g_autofree char *detail = NULL;
		bool on_opens = g_str_equal(watches[i].program, "file_opened");

		if ((watches[i].serves_uprobes && !tracer->probes) ||
		    (on_opens && tracer->options->resident))
			continue;
		tracer->links[i] = bpf_attach(tracer->bpf, watches[i].program);
		if (tracer->links[i] && on_opens)
			bpf_rely_on_opens(tracer->bpf);
		if (tracer->links[i])
			continue;
		if (!watches[i].without)
			return log_error(-errno, "cannot attach %s: %s; -v shows more",
					 watches[i].program, g_strerror(errno));
		detail = g_strdup_printf("cannot attach it (%m), so %s", watches[i].without);
		decoder_report_gap(tracer->decoder, NULL, watches[i].program, detail);
	}
	return 0;
}

static void count_losses(struct tracer *tracer)
{
	for (int kind = 0; kind < LOSS_KINDS; kind++)
		decoder_tally_lost(tracer->decoder, NULL, kind, bpf_lost(tracer->bpf, kind),
				   &tracer->lost[kind]);
}

static void consume(void *tracer, const struct event *event)
{
	decoder_feed(((struct tracer *)tracer)->decoder, event);
}

bool tracer_drain(struct tracer *tracer)
{
	bool complete;

	count_losses(tracer);
	if (tracer->hooks)
		hooks_poll(tracer->hooks);
	complete = bpf_drain(tracer->bpf, consume, tracer);
	count_losses(tracer);
	return complete;
}

static int inspect_loading(void *process, void *value, void *probes)
{
	probes_inspect(probes, process, false);
	return true;
}

int tracer_start(struct tracer *tracer, struct decoder *decoder)
{
	const struct capture_options *options = tracer->options;
	int err;

	tracer->decoder = decoder;
	if (!decoder->source->sees_returns)
		decoder_report_gap(
			decoder, NULL, "return probes",
			"on this kernel they can kill a process in a container, so allocations and waits will go unseen; update the kernel");
	err = attach_watches(tracer);
	if (err)
		return err;
	for (u32 i = 0; !err && i < options->pids->len; i++)
		err = bpf_add_root(tracer->bpf, g_array_index(options->pids, pid_t, i),
				   tracer->holds ? TARGET_LAUNCHED : 0);
	err = err ?: bpf_find_targets(tracer->bpf);
	if (err)
		return log_error(err, "cannot list the processes to trace: %s; -v shows more",
				 g_strerror(-err));
	tracer_drain(tracer);
	/* Last, since what they see is sorted by the processes that are known. */
	tracer->hooks = hooks_attach(tracer->bpf, decoder);
	return 0;
}

/* The event of an exit can be lost or skipped, and the recording would then never end. */
static void call_roll(struct tracer *tracer)
{
	g_autoptr(GArray) absent = g_array_new(false, false, sizeof(struct event));
	GHashTableIter each;
	struct process *process;

	tracer->roll_called = now_ns();
	g_hash_table_iter_init(&each, tracer->decoder->processes);
	while (g_hash_table_iter_next(&each, NULL, (void **)&process))
		if (kill(process->identity.pid, 0) && errno == ESRCH)
			g_array_append_val(absent, process->identity.event);
	if (!absent->len || !tracer_drain(tracer))
		return;
	for (u32 i = 0; i < absent->len; i++) {
		struct event *end = &g_array_index(absent, struct event, i);

		process = g_hash_table_lookup(tracer->decoder->processes, as_key(end->tgid));
		if (!process || process->identity.event.time != end->time)
			continue;
		/* The trace lacks nothing for a process that it never mentioned. */
		if (process->id)
			decoder_count_lost(tracer->decoder, "exits", 1);
		bpf_remove_target(tracer->bpf, end->tgid, process->identity.pid);
		*end = (struct event){ now_ns(), .pid_tgid = end->pid_tgid, EVENT_EXIT,
				       EXIT_UNSEEN };
		consume(tracer, end);
	}
}

void tracer_raise(struct tracer *tracer, struct process *process, void *asker)
{
	if (!process->runtime || tracer->decoder->level == LEVEL_TIMELINE)
		return;
	if (!g_slist_find(process->raised_for, asker))
		process->raised_for = g_slist_prepend(process->raised_for, asker);
	if (process->level == LEVEL_TIMELINE)
		return;
	probes_raise(tracer->probes, process);
	process_set_level(process, LEVEL_TIMELINE);
}

void tracer_release(struct tracer *tracer, void *asker)
{
	for (GList *link = tracer->decoder->gpu_processes.head; link; link = link->next) {
		struct process *process = link->data;

		if (!g_slist_find(process->raised_for, asker))
			continue;
		process->raised_for = g_slist_remove(process->raised_for, asker);
		process->released_at = now_ns();
	}
}

/* Not at the release itself, when the ring may still hold events that were asked for. */
static void lower_released(struct tracer *tracer)
{
	for (GList *link = tracer->decoder->gpu_processes.head; link; link = link->next) {
		struct process *process = link->data;

		if (process->raised_for || !process->released_at ||
		    process->released_at > tracer->decoder->drained)
			continue;
		process->released_at = 0;
		probes_lower(tracer->probes, process);
		process_set_level(process, LEVEL_FAULTS);
	}
}

void tracer_tend(struct tracer *tracer)
{
	bool resident = tracer->options->resident;

	if (tracer->probes)
		probes_drop_changed(tracer->probes);
	g_hash_table_foreach_remove(tracer->loading, inspect_loading, tracer->probes);
	if (now_ns() - tracer->roll_called >= (resident ? RESIDENT_ROLL_CALL_NS : ROLL_CALL_NS)) {
		call_roll(tracer);
		if (resident)
			probes_drop_idle(tracer->probes);
	}
	if (resident) {
		lower_released(tracer);
		hooks_follow_driver(tracer->hooks);
	}
	if (tracer->holds)
		holds_tend(tracer->holds, now_ns());
}

void tracer_wait(struct tracer *tracer, int milliseconds)
{
	bpf_wait(tracer->bpf, milliseconds);
}

const struct hooks *tracer_hooks(const struct tracer *tracer)
{
	return tracer->hooks;
}

void tracer_stop(struct tracer *tracer)
{
	hooks_count_losses(tracer->hooks);
	/* Nothing may be left stopped while we wait for the disk. */
	holds_abandon(tracer->holds);
}

void tracer_detach(struct tracer *tracer)
{
	for (size_t i = 0; i < ARRAY_SIZE(watches); i++)
		bpf_detach(tracer->bpf, g_steal_pointer(&tracer->links[i]));
	hooks_detach(g_steal_pointer(&tracer->hooks));
}

void tracer_close(struct tracer *tracer)
{
	probes_free(tracer->probes);
	if (tracer->bpf)
		bpf_await_detaches(tracer->bpf);
	holds_stop(tracer->holds);
	bpf_unload(tracer->bpf);
	g_hash_table_unref(tracer->loading);
	g_free(tracer);
}
