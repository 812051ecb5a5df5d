/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The loaded BPF programs and their maps. */
#ifndef GPUTRACE_CAPTURE_BPF_H
#define GPUTRACE_CAPTURE_BPF_H

#include <glib.h>
#include <sys/types.h>

#include "capture/decoder.h"
#include "control.h"
#include "event.h"

struct bpf;
struct bpf_link;
struct probe;

/* On failure, says why and what to do about it. @cgroup is its id, EVERY_CGROUP or 0. */
int bpf_load(u32 ring_bytes, u64 cgroup, enum stack_choice stacks, struct bpf **bpf);
void bpf_unload(struct bpf *bpf);

/* @name is a program's. @pid 0 means every process that maps @file. Sets errno on failure. */
struct probe *bpf_attach_uprobe(struct bpf *bpf, const char *name, int file, u64 site, pid_t pid,
				bool on_return);
/* Whether programs may call bpf_find_vma() on this kernel */
bool bpf_finds_vmas(void);
/* The one for libc's ioctl() that suits this kernel. */
const char *bpf_ioctl_program(const struct bpf *bpf);
const char *bpf_doorbell_program(const struct bpf *bpf);
/* For a program whose section says where it goes. */
struct probe *bpf_attach(struct bpf *bpf, const char *name);
/* For a link of another object's program. */
struct probe *bpf_adopt(struct bpf_link *link);
/* Detaching waits for RCU, so it happens in the background. */
void bpf_detach(struct bpf *bpf, struct probe *probe);
void bpf_await_detaches(struct bpf *bpf);

int bpf_add_root(struct bpf *bpf, u32 pid, enum target_flags flags);
/* Makes targets of the roots, their descendants, and the cgroup's members. */
int bpf_find_targets(struct bpf *bpf);
/* Whether it has called exec since @epoch, which its events may not yet have said. */
bool bpf_has_execed(struct bpf *bpf, u32 tgid, u64 epoch);
/* For one whose exit the programs did not see. */
void bpf_remove_target(struct bpf *bpf, u32 tgid, u32 pid);
/* In these two, NULL removes the entry. */
void bpf_set_facts(struct bpf *bpf, u64 epoch, const struct target_facts *facts);
void bpf_set_ring(struct bpf *bpf, u64 epoch, u32 slot, const struct ring_place *place);
void bpf_set_plain(struct bpf *bpf, u64 epoch, u64 kernel_object, bool plain);
/*
 * Watches what the children of @parent map, or nothing if it is 0. Returns the kernel's own name
 * for the inode behind the last such file, or 0.
 */
u64 bpf_watch_jobs(struct bpf *bpf, pid_t parent);
/* Says that file_opened is attached. */
void bpf_rely_on_opens(struct bpf *bpf);
/* Each file is news again when it is next mapped. */
void bpf_forget_files(struct bpf *bpf);
int bpf_held_map(struct bpf *bpf);
int bpf_ring_map(struct bpf *bpf);
u32 bpf_ring_bytes(struct bpf *bpf);
u64 bpf_lost(struct bpf *bpf, enum loss loss);

/* Sleeps, unless an urgent event comes. */
void bpf_wait(struct bpf *bpf, int milliseconds);
/* New data on @fd counts as one, until it is closed. */
int bpf_wake_on(struct bpf *bpf, int fd);
/*
 * Hands the events that are in the ring now to @consume. Returns false if one that is still being
 * written held back the rest.
 */
bool bpf_drain(struct bpf *bpf, void (*consume)(void *context, const struct event *event),
	       void *context);

#endif
