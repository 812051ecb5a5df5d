/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The kernel half: whatever hooks on the driver this kernel allows, and SMI events for the rest. */
#ifndef GPUTRACE_CAPTURE_HOOKS_H
#define GPUTRACE_CAPTURE_HOOKS_H

#include "capture/bpf.h"
#include "capture/decoder.h"

/* Why a hook is not attached */
enum hook_gap {
	GAP_NONE,
	GAP_NO_BTF,
	GAP_ABSENT,
	GAP_CHANGED,
	GAP_REFUSED,
	GAPS
};

struct hooks;

/* Records what it could and could not attach. */
struct hooks *hooks_attach(struct bpf *bpf, struct decoder *decoder);
void hooks_detach(struct hooks *hooks);
/*
 * For a resident recorder to call often. It hooks a driver that has been loaded since, and lets go
 * of one that nobody else uses, so that it can be unloaded.
 */
void hooks_follow_driver(struct hooks *hooks);
bool hooks_have_driver(const struct hooks *hooks);
/* @name is a sight's. */
enum hook_gap hooks_gap(const struct hooks *hooks, const char *name);
/* Needs no privileges. */
bool hooks_driver_has_btf(void);

/* Feeds the decoder what does not come through the ring, and now and then counts losses. */
void hooks_poll(struct hooks *hooks);
void hooks_count_losses(struct hooks *hooks);

#endif
