/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* KFD's stream of events as text, one for each GPU. It needs no BTF. */
#ifndef GPUTRACE_CAPTURE_SMI_H
#define GPUTRACE_CAPTURE_SMI_H

#include "capture/bpf.h"
#include "capture/decoder.h"
#include "hook.h"

struct smi;

/* Sets of sights have a bit for each. These are all that it can bring. */
u64 smi_sights(void);

/* Its events will end a sleep in bpf_wait(). */
int smi_open(const struct topology *topology, u64 sights, struct bpf *bpf, struct smi **smi);
/* For the descriptors that a process has opened itself. smi_add() takes one over. */
struct smi *smi_new(u64 sights, const struct process *owner);
void smi_add(struct smi *smi, u32 gpu, int fd);
u32 smi_count_streams(const struct smi *smi);
void smi_close(struct smi *smi);
void smi_read(struct smi *smi, struct decoder *decoder);

/* smi_line.c */

/* What to write to a descriptor to get those sights. */
u64 smi_mask(u64 sights);
/* Makes a line, without its end, look like a hook's event. Its time is 0 if the line has none. */
int smi_parse(const char *line, u32 gpu, struct hook_event *event);

#endif
