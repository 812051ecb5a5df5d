// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "capture/buffer.h"
#include "capture/call.h"
#include "capture/code.h"
#include "capture/devices.h"
#include "capture/placement.h"
#include "capture/queue.h"
#include "capture/ring.h"
#include "capture/signal.h"
#include "capture/stack.h"
#include "util/clock.h"
#include "util/launcher.h"
#include "util/proc.h"

/* Threads end unseen, so past this many the idle ones are forgotten. */
#define THREADS_MAX 16384

static void thread_free(void *entry)
{
	struct thread *thread = entry;

	g_ptr_array_unref(thread->peeks);
	g_clear_pointer(&thread->glimpses, g_hash_table_unref);
	g_clear_pointer(&thread->image, g_bytes_unref);
	budget_free(thread);
}

struct process *process_new(struct decoder *decoder, const struct process_event *identity)
{
	struct process *process = g_new0(struct process, 1);

	process->decoder = decoder;
	process->identity = *identity;
	process->identity.name[sizeof(identity->name) - 1] = '\0';
	process->coverage = identity->event.detail == PROCESS_FOUND ? STARTED_EARLIER : COVERED;
	process->level = decoder->level;
	process->link.data = process;
	process->budget = budget_open(decoder->budgets, identity->uid);
	process->user = (struct credentials){ .uid = identity->uid, .gid = identity->gid };
	process->memory = process->root = process->mount_namespace = -1;
	process->threads = g_hash_table_new_full(NULL, NULL, NULL, thread_free);
	process->agents = g_hash_table_new(NULL, NULL);
	process->queues = queues_new();
	process->signals = signals_new();
	process->code = code_new();
	process->placement = placement_new();
	process->buffers = buffers_new();
	process->rings = rings_new();
	process->stacks = stacks_new();
	process->devices = devices_new();
	return process;
}

static void abandon_calls(void *tid, void *thread, void *process)
{
	calls_abandon(process, thread);
}

void process_free(struct process *process, struct record *end)
{
	struct decoder *decoder = process->decoder;

	g_hash_table_foreach(process->threads, abandon_calls, process);
	queues_free(process);
	signals_free(process->signals);
	code_free(process->code);
	placement_free(process->placement);
	buffers_free(process->buffers);
	rings_free(process);
	stacks_free(process);
	devices_free(process->devices);
	if (process->id) {
		g_queue_unlink(&decoder->gpu_processes, &process->link);
		decoder->timeline_processes -= process->level == LEVEL_TIMELINE;
		if (end) {
			end->process_end.process = process->id;
			emit(decoder, end);
		}
	}
	decoder->source->forget(decoder->source, process);
	g_hash_table_unref(process->threads);
	g_hash_table_unref(process->agents);
	if (process->memory >= 0) {
		close(process->memory);
		close(process->root);
		close(process->mount_namespace);
	}
	remote_free(process->remote);
	budget_close(process->budget);
	g_slist_free(process->raised_for);
	g_free(process->runtime);
	g_free(process->mishaps);
	g_free(process);
}

int process_credentials(u32 pid, struct credentials *user)
{
	g_autofree char *status = proc_read(pid, "status");
	const char *groups;
	int length;

	*user = (struct credentials){ 0 };
	if (sscanf(proc_status_field(status, "Uid"), "%*u %*u %*u %u", &user->uid) != 1 ||
	    sscanf(proc_status_field(status, "Gid"), "%*u %*u %*u %u", &user->gid) != 1)
		return -ESRCH;
	user->capabilities = strtoull(proc_status_field(status, "CapEff"), NULL, 16);
	groups = proc_status_field(status, "Groups");
	while (user->group_count < GROUPS_MAX &&
	       sscanf(groups, "%u%n", &user->groups[user->group_count], &length) == 1) {
		user->group_count++;
		groups += length;
	}
	return 0;
}

static int read_credentials(struct process *process)
{
	struct credentials user;
	int err = process_credentials(process->identity.pid, &user);

	if (err)
		return err;
	/* Events lag, and by now the pid may be a setuid program's. Only root's may change. */
	if (process->user.uid && (user.uid != process->user.uid || user.gid != process->user.gid))
		return user.uid || process->memory >= 0 ? 0 : -ESRCH;
	process->user = user;
	return 0;
}

int process_open(struct process *process)
{
	int err = read_credentials(process);

	if (err || process->root >= 0)
		return err;
	/* Unlike process_vm_readv(), this reaches VRAM, and never follows an exec. */
	if (process->memory < 0)
		process->memory = proc_open(process->identity.pid, "mem", O_RDONLY);
	if (process->memory < 0)
		return process->memory;
	process->root = proc_open(process->identity.pid, "root", O_PATH);
	process->mount_namespace = proc_open(process->identity.pid, "ns/mnt", O_RDONLY);
	return 0;
}

void process_announce(struct process *process, bool attached_late)
{
	const struct process_event *identity = &process->identity;
	struct decoder *decoder = process->decoder;
	struct record record = { .type = RECORD_PROCESS };
	g_auto(GStrv) environment = NULL;

	if (process->id)
		return;
	environment = proc_environment(identity->pid);
	devices_read_variables(process->devices, environment);
	process->id = ++decoder->last_process;
	g_queue_push_tail_link(&decoder->gpu_processes, &process->link);
	decoder->timeline_processes += process->level == LEVEL_TIMELINE;
	record.process = (struct record_process){
		.process = process->id,
		.pid = identity->pid,
		.namespace_pid = identity->namespace_pid,
		.parent_pid = identity->parent_pid,
		.uid = process->user.uid,
		.attached_late = attached_late,
		.start_ns = identity->start_ns,
		.name = identity->name,
		.runtime = process->runtime,
		.job = launcher_says(environment, LAUNCHER_JOB),
		.step = launcher_says(environment, LAUNCHER_STEP),
		.rank = launcher_says(environment, LAUNCHER_RANK),
		.ranks = launcher_says(environment, LAUNCHER_RANKS),
	};
	emit(decoder, &record);
}

/* The recorder's container may hide what the target's shows. */
static void borrow_topology(struct process *process)
{
	struct decoder *decoder = process->decoder;
	u64 began = now_ns();
	int err;

	if (decoder->topology.count || !budget_allows(process, EXPENSE_LIBRARIES))
		return;
	err = topology_read(&decoder->topology, decoder->worker, &process->user, process->root);
	budget_spend(process, EXPENSE_LIBRARIES, began, err != -ETIMEDOUT);
	if (!err)
		topology_write(&decoder->topology, decoder->writer, decoder->watermark);
}

static bool uses_gpu(GArray *maps)
{
	for_each_mapping(mapping, maps)
		if (mapping_render_minor(mapping))
			return true;
	return false;
}

void process_adopt(struct process *process, GArray *maps, const char *runtime)
{
	bool late = process->coverage != COVERED && uses_gpu(maps);

	process->runtime = g_strdup(runtime);
	process->decoder->totals.processes++;
	borrow_topology(process);
	process_announce(process, late);
	placement_adopt(process, maps, late);
	code_read_loader_list(process, late);
	stacks_learn_code(process, maps);
	/* Nothing held it, so it may have made queues before its own probe on ioctl() was there. */
	if (process->coverage == COVERED && !(process->decoder->resident && uses_gpu(maps)))
		return;
	devices_find_open(process);
	queues_scan(process, maps);
}

static void adopt_queues(struct process *process)
{
	g_autoptr(GList) rings = rings_list(process);
	struct hsa_queue state;

	for (GList *link = rings; link; link = link->next) {
		const struct ring_place *place = &((struct ring *)link->data)->place;

		if (!place->sdma_bytes &&
		    !process_read(process, queue_of_ring(place), &state, sizeof(state)) &&
		    is_plausible_queue(&state))
			queue_adopt(process, queue_of_ring(place), &state, place->gpu);
	}
}

void process_set_level(struct process *process, enum level level)
{
	process->level = level;
	if (level == LEVEL_TIMELINE) {
		process->decoder->timeline_processes++;
		process->coverage = STARTED_EARLIER;
		adopt_queues(process);
		return;
	}
	process->decoder->timeline_processes--;
	queues_free(process);
	process->queues = queues_new();
	signals_free(process->signals);
	process->signals = signals_new();
}

int process_read(struct process *process, u64 address, void *buffer, size_t size)
{
	return remote_read(process, address, buffer, size) == (ssize_t)size ? 0 : -EFAULT;
}

char *process_read_text(struct process *process, u64 address, size_t size)
{
	g_autofree char *text = g_malloc(size);
	ssize_t length = remote_read(process, address, text, size - 1);

	return length > 0 ? g_strndup(text, strnlen(text, length)) : NULL;
}

GArray *process_maps(struct process *process)
{
	u64 began = now_ns();
	GArray *maps;

	if (remote_is_stuck(process) || !budget_allows(process, EXPENSE_MAPS))
		return maps_parse(NULL);
	maps = maps_read(process->identity.pid);
	budget_spend(process, EXPENSE_MAPS, began, true);
	return maps;
}

void process_count_lost(struct process *process, const char *source, u64 count)
{
	process->lost += !!count;
	decoder_count_lost(process->decoder, source, count);
}

static int is_idle(void *tid, void *thread, void *unused)
{
	return !((struct thread *)thread)->calls.length;
}

static void forget_threads(struct process *process)
{
	g_hash_table_foreach_remove(process->threads, is_idle, NULL);
	if (g_hash_table_size(process->threads) <= THREADS_MAX / 2)
		return;
	/* Otherwise each new thread would cost another pass. */
	process_count_lost(process, "unreadable calls", g_hash_table_size(process->threads));
	g_hash_table_foreach(process->threads, abandon_calls, process);
	g_hash_table_remove_all(process->threads);
}

static struct thread *add_thread(struct process *process, u32 tid)
{
	struct record record = { .type = RECORD_THREAD };
	g_autofree char *path = NULL, *name = NULL;
	struct thread *thread;

	if (g_hash_table_size(process->threads) >= THREADS_MAX)
		forget_threads(process);
	thread = budget_alloc(process, EXPENSE_THREADS, sizeof(*thread));
	if (!thread)
		return NULL;
	path = g_strdup_printf("task/%u/comm", tid);
	name = proc_read(process->identity.pid, path);
	thread->tid = tid;
	thread->peeks = g_ptr_array_new_with_free_func(budget_free);
	g_hash_table_insert(process->threads, as_key(tid), thread);
	record.thread = (struct record_thread){ process->id, tid,
						name ? g_strchomp(name) : process->identity.name };
	emit(process->decoder, &record);
	return thread;
}

struct thread *process_thread(struct process *process, u32 tid)
{
	if (!process->recent_thread || process->recent_thread->tid != tid)
		process->recent_thread = g_hash_table_lookup(process->threads, as_key(tid)) ?:
						 add_thread(process, tid);
	return process->recent_thread;
}
