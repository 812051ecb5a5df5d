/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A process whose agent has called. */
#ifndef GPUTRACE_CAPTURE_MEMBER_H
#define GPUTRACE_CAPTURE_MEMBER_H

#include "capture/channel.h"
#include "capture/launch.h"
#include "capture/process.h"

struct member {
	struct process *process;
	struct channel channel;
	struct smi *smi;
	u64 lost[LOSS_KINDS];
	u64 malformed;
	/* Its glimpses are a stalled process's rings, in case that is killed. */
	struct thread vigil;
	u64 watched_at;
};

/* Tells the decoder of the process, as BPF would. */
struct process *member_introduce(struct decoder *decoder, u32 pid, u32 uid, u32 gid);
/* Puts it in the trace. Takes over @memory, and @channel. */
struct member *member_new(struct process *process, const struct agent_message *hello,
			  const struct channel *channel, int memory);
void member_free(struct member *member);

/* The SMI events that a process can see of itself, as a mask for its descriptors */
u64 member_smi_mask(void);
/* Takes over @fd, which is -1 if the driver refused. */
void member_add_smi(struct member *member, u32 gpu, int fd);

bool member_drain(struct member *member, bool ended);
void member_keep_vigil(struct member *member);

/* If its address space has gone, fills in the event that says how. */
bool member_has_ended(const struct member *member, const struct launch *launch, struct event *end);
/* Feeds the last of its events, and its stalled rings if it died of @signal. */
void member_flush(struct member *member, int signal);

#endif
