// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <fcntl.h>
#include <unistd.h>

#include "capture/devices.h"
#include "capture/driver.h"
#include "capture/failure.h"
#include "capture/hooks.h"
#include "capture/member.h"
#include "capture/signal.h"
#include "capture/smi.h"
#include "util/clock.h"
#include "util/proc.h"

#define VIGIL_PERIOD_NS (250 * NSEC_PER_MSEC)
#define SMI_FILE	"anon_inode:kfd_smi_ev"
#define PF_EXITING	0x4

/* Those that name a process, and so cannot come twice */
#define OWN_SIGHTS (smi_sights() & ~(1ULL << SIGHT_FAULTING_GPU | 1ULL << SIGHT_RESET))

struct process *member_introduce(struct decoder *decoder, u32 pid, u32 uid, u32 gid)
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

struct member *member_new(struct process *process, const struct agent_message *hello,
			  const struct channel *channel, int memory)
{
	g_autoptr(GArray) maps = maps_read(process->identity.pid);
	const struct mapping *runtime = maps_find(maps, hello->hello.runtime);
	struct member *member = g_new0(struct member, 1);

	member->process = process;
	member->channel = *channel;
	/* Yama may keep even an ancestor out. Root needs no help, and trusts no file of a user's. */
	if (geteuid() && process->memory < 0)
		process->memory = memory;
	else
		close(memory);
	process_open(process);
	process->source_data = member;
	process->inspected = process->sees_driver = true;
	process->coverage = COVERED;
	process->loader_debug = hello->hello.loader_debug;
	process_adopt(process, maps, runtime ? runtime->path : "");
	devices_find_open(process);
	return member;
}

void member_free(struct member *member)
{
	member->process->source_data = NULL;
	channel_unmap(&member->channel);
	smi_close(member->smi);
	g_clear_pointer(&member->vigil.glimpses, g_hash_table_unref);
	g_free(member);
}

u64 member_smi_mask(void)
{
	return smi_mask(OWN_SIGHTS);
}

void member_add_smi(struct member *member, u32 gpu, int fd)
{
	g_autofree char *path = proc_fd_path(fd), *kind = g_file_read_link(path, NULL);
	struct record record = { .type = RECORD_PROBE };
	struct process *process = member->process;
	bool works = !g_strcmp0(kind, SMI_FILE);

	record.probe = (struct record_probe){
		process->id, works, HOOK_PREFIX "SMI events",
		works ? "the process's own evictions and migrations" :
			"the driver refuses them, so evictions and migrations will go unseen"
	};
	if (!member->smi)
		emit(process->decoder, &record);
	member->smi = member->smi ?: smi_new(OWN_SIGHTS, process);
	if (works && !process->decoder->driver)
		driver_start(process->decoder, NULL);
	if (works)
		smi_add(member->smi, gpu, fd);
	else if (fd >= 0)
		close(fd);
}

static void consume(void *context, struct event *event)
{
	struct process *process = ((struct member *)context)->process;
	struct gap_event *gap = (void *)event;

	event->tgid = process->identity.event.tgid;
	if (event->kind == EVENT_LEAVING) {
		signals_settle(process);
	} else if (event->kind == EVENT_GAP) {
		gap->name[sizeof(gap->name) - 1] = gap->detail[sizeof(gap->detail) - 1] = '\0';
		process->sees_driver &= !g_str_equal(gap->name, "ioctl");
		decoder_report_gap(process->decoder, process, gap->name, gap->detail);
	} else {
		decoder_feed(process->decoder, event);
	}
}

static void count_losses(struct member *member)
{
	struct decoder *decoder = member->process->decoder;

	for (int kind = 0; kind < LOSS_KINDS; kind++)
		decoder_tally_lost(decoder, kind,
				   MAX(member->channel.shared->lost[kind], member->lost[kind]),
				   &member->lost[kind]);
	decoder_tally_lost(decoder, LOSS_STATE, member->channel.malformed, &member->malformed);
}

bool member_drain(struct member *member, bool ended)
{
	bool complete;

	count_losses(member);
	if (member->smi)
		smi_read(member->smi, member->process->decoder);
	complete = channel_drain(&member->channel, ended, consume, member);
	count_losses(member);
	return complete;
}

/* A read of an address space that has gone gets nothing, and one of a bad address an error. */
static bool is_gone(const struct process *process)
{
	char byte;

	return process->memory < 0 || !pread(process->memory, &byte, 1, 0);
}

/* The agent leaves signals alone, so nothing happens between a kill and the end. */
void member_keep_vigil(struct member *member)
{
	struct thread fresh = { 0 };
	GHashTable *stale;

	if (now_ns() - member->watched_at < VIGIL_PERIOD_NS)
		return;
	member->watched_at = now_ns();
	failure_rehearse(member->process, &fresh);
	stale = fresh.glimpses;
	if (!is_gone(member->process)) {
		stale = member->vigil.glimpses;
		member->vigil = fresh;
	}
	if (stale)
		g_hash_table_unref(stale);
}

bool member_has_ended(const struct member *member, const struct launch *launch, struct event *end)
{
	const struct process_event *identity = &member->process->identity;
	u64 flags, status;
	u32 said;

	if (!is_gone(member->process))
		return false;
	said = member->channel.shared->exit_status;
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
		end->detail = flags && member->process->memory >= 0 ? EXIT_BY_EXEC : EXIT_UNSEEN;
	return true;
}

void member_flush(struct member *member, int signal)
{
	member_drain(member, true);
	if (signal && member->vigil.glimpses)
		failure_kill_seen(member->process, &member->vigil, &(struct event){ .detail = signal },
				  now_ns());
}
