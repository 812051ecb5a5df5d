/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The parts of the agent. Each wraps what it needs, between runtime_open() and runtime_close(). */
#ifndef GPUTRACE_AGENT_PARTS_H
#define GPUTRACE_AGENT_PARTS_H

#include "agent/peek.h"
#include "agent/runtime.h"

/* The functions of api.h */
void calls_install(void);

/* What KFD tells the runtime */
void ioctls_install(void);
/* Sends this process's rings: those on @gpu in full, and the rest briefly. */
void glimpse_rings(u32 gpu);
/* The AQL queue that this thread has made since it last asked, or 0. */
u64 take_created_queue(void);
/* Sends each GPU's counter, unless that was done within @period. */
void sample_clocks(u64 period);

/* Faults and queue errors */
void failures_install(void);

struct error_handler {
	void (*callback)(u32 status, struct hsa_queue *source, void *data);
	void *data;
	u64 ring;
};

/* Reports the error, and passes it to the struct error_handler. */
void queue_failed(u32 status, struct hsa_queue *source, void *handler);

void doorbells_install(void);
void replacements_install(void);

#endif
