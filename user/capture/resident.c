// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

#include "capture/devices.h"
#include "capture/driver.h"
#include "capture/failure.h"
#include "capture/hooks.h"
#include "capture/resident.h"
#include "capture/signal.h"
#include "capture/smi.h"
#include "util/clock.h"
#include "util/proc.h"

#define VIGIL_PERIOD_NS	  (250 * NSEC_PER_MSEC)
#define VIGIL_REST_FACTOR 8
/* A preempted thread holds its channel up, but not for this long without a break. */
#define HELD_UP_FREE_NS NSEC_PER_SEC
#define SMI_FILE	"anon_inode:kfd_smi_ev"

/* Those that name a process, and so cannot come twice */
#define OWN_SIGHTS (smi_sights() & ~(1ULL << SIGHT_FAULTING_GPU | 1ULL << SIGHT_RESET))

struct process *resident_introduce(struct decoder *decoder, u32 pid, u32 uid, u32 gid)
{
	g_autofree char *status = proc_read(pid, "status"), *name = proc_read(pid, "comm");
	struct process_event identity = {
		.event = { now_ns(), .tid = pid, .tgid = pid, EVENT_PROCESS, PROCESS_FORKED },
		.start_ns = proc_stat_number(pid, STAT_START_TIME) * NSEC_PER_SEC /
			    sysconf(_SC_CLK_TCK),
		.pid = pid,
		.parent_pid = proc_stat_number(pid, STAT_PARENT),
		.namespace_pid = pid,
		.uid = uid,
		.gid = gid,
	};
	const char *pids = proc_status_field(status, "NSpid");

	for (char *end; *pids == '\t'; pids = end)
		identity.namespace_pid = strtoul(pids, &end, 10);
	g_strlcpy(identity.name, name ? g_strchomp(name) : "", sizeof(identity.name));
	decoder_feed(decoder, &identity.event);
	return g_hash_table_lookup(decoder->processes, as_key(pid));
}

struct resident *resident_new(struct process *process, const struct agent_message *hello,
			      const struct channel *channel, int memory)
{
	g_autoptr(GArray) maps = maps_read(process->identity.pid);
	const struct mapping *runtime = maps_find(maps, hello->hello.runtime);
	struct resident *resident = g_new0(struct resident, 1);

	resident->process = process;
	resident->channel = *channel;
	/* Yama may keep even an ancestor out. Root needs no help, and trusts no file of a user's.
	 */
	if (geteuid() && process->memory < 0)
		process->memory = memory;
	else
		close(memory);
	process_open(process);
	process->source_data = resident;
	process->inspected = process->sees_driver = true;
	process->coverage = COVERED;
	process->loader_debug = hello->hello.loader_debug;
	process_adopt(process, maps, runtime ? runtime->path : "");
	devices_find_open(process);
	return resident;
}

void resident_free(struct resident *resident)
{
	resident->process->source_data = NULL;
	channel_unmap(&resident->channel);
	smi_close(resident->smi);
	g_clear_pointer(&resident->vigil.glimpses, g_hash_table_unref);
	g_free(resident);
}

u64 resident_smi_mask(void)
{
	return smi_mask(OWN_SIGHTS);
}

void resident_add_smi(struct resident *resident, u32 gpu, int fd)
{
	g_autofree char *path = proc_fd_path(fd), *kind = g_file_read_link(path, NULL);
	struct record record = { .type = RECORD_PROBE };
	struct process *process = resident->process;
	bool works = !g_strcmp0(kind, SMI_FILE);

	record.probe = (struct record_probe){
		process->id, works, HOOK_PREFIX "SMI events",
		works ? "the process's own evictions and migrations" :
			"the driver refuses them, so evictions and migrations will go unseen"
	};
	if (!resident->smi)
		emit(process->decoder, &record);
	resident->smi = resident->smi ?: smi_new(OWN_SIGHTS, process);
	if (works && !process->decoder->driver)
		driver_start(process->decoder, NULL);
	if (works && smi_count_streams(resident->smi) < GPUS_MAX)
		smi_add(resident->smi, gpu, fd);
	else if (fd >= 0)
		close(fd);
}

static void consume(void *context, struct event *event)
{
	struct process *process = ((struct resident *)context)->process;
	struct gap_event *gap = (void *)event;

	event->tgid = process->identity.event.tgid;
	if (event->kind == EVENT_LEAVING) {
		signals_settle(process);
	} else if (event->kind == EVENT_GAP) {
		gap->name[sizeof(gap->name) - 1] = gap->detail[sizeof(gap->detail) - 1] = '\0';
		process->sees_driver &= !g_str_equal(gap->name, "ioctl");
		if (budget_allows_gap(process))
			decoder_report_gap(process->decoder, process, gap->name, gap->detail);
	} else {
		decoder_feed(process->decoder, event);
	}
}

static void count_losses(struct resident *resident)
{
	struct decoder *decoder = resident->process->decoder;

	for (int kind = 0; kind < LOSS_KINDS; kind++)
		decoder_tally_lost(decoder, resident->process, kind,
				   MAX(resident->channel.shared->lost[kind], resident->lost[kind]),
				   &resident->lost[kind]);
	decoder_tally_lost(decoder, resident->process, LOSS_STATE, resident->channel.malformed,
			   &resident->malformed);
}

/* Whether the other processes' samples should go on waiting for this one's events. */
static bool may_hold_up(struct resident *resident)
{
	u64 now = now_ns();

	resident->held_since = resident->held_since ?: now;
	if (now - resident->held_since < HELD_UP_FREE_NS)
		return true;
	if (!budget_allows(resident->process, EXPENSE_WAITS))
		return false;
	budget_spend(resident->process, EXPENSE_WAITS,
		     MAX(resident->held_since + HELD_UP_FREE_NS, resident->held_paid), false);
	resident->held_paid = now;
	return true;
}

bool resident_drain(struct resident *resident, bool ended)
{
	bool complete;

	count_losses(resident);
	if (resident->smi)
		smi_read(resident->smi, resident->process->decoder);
	complete = channel_drain(&resident->channel, ended, consume, resident);
	count_losses(resident);
	if (complete)
		resident->held_since = 0;
	return complete || !may_hold_up(resident);
}

/* A read of an address space that has gone gets nothing, and one of a bad address an error. */
static bool is_gone(struct process *process)
{
	char byte;

	if (remote_is_stuck(process))
		return kill(process->identity.pid, 0) && errno == ESRCH;
	return process->memory < 0 || !pread(process->memory, &byte, 1, 0);
}

/* The agent leaves signals alone, so nothing happens between a kill and the end. */
void resident_keep_vigil(struct resident *resident)
{
	struct thread fresh = { 0 };
	u64 began = now_ns();
	GHashTable *stale;

	if (began < resident->vigil_due)
		return;
	failure_rehearse(resident->process, &fresh);
	resident->vigil_due = began + MAX(VIGIL_PERIOD_NS,
					  VIGIL_REST_FACTOR * MIN(now_ns() - began, NSEC_PER_SEC));
	stale = fresh.glimpses;
	if (!is_gone(resident->process)) {
		stale = resident->vigil.glimpses;
		resident->vigil = fresh;
	}
	if (stale)
		g_hash_table_unref(stale);
}

bool resident_has_ended(const struct resident *resident, const struct launch *launch,
			struct event *end)
{
	const struct process_event *identity = &resident->process->identity;
	u64 flags, status;
	u32 said;

	if (!is_gone(resident->process))
		return false;
	said = resident->channel.shared->exit_status;
	status = proc_stat_number(identity->pid, STAT_EXIT_CODE);
	flags = proc_stat_number(identity->pid, STAT_FLAGS);
	*end = (struct event){ now_ns(), .pid_tgid = identity->event.pid_tgid, EVENT_EXIT };
	if (launch->ended && launch->pid == (pid_t)identity->pid)
		end->detail = launch->wait_status;
	else if (flags & PF_EXITING)
		end->detail = status;
	else if (said & CHANNEL_EXITED)
		end->detail = (said & 0xff) << 8;
	else
		end->detail = flags && resident->process->memory >= 0 ? EXIT_BY_EXEC : EXIT_UNSEEN;
	return true;
}

void resident_flush(struct resident *resident, int signal)
{
	resident_drain(resident, true);
	if (signal && resident->vigil.glimpses)
		failure_kill_seen(resident->process, &resident->vigil,
				  &(struct event){ .detail = signal }, now_ns());
}
