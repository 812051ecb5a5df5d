/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the decoder knows of one traced address space. */
#ifndef GPUTRACE_CAPTURE_PROCESS_H
#define GPUTRACE_CAPTURE_PROCESS_H

#include "capture/budget.h"
#include "capture/decoder.h"
#include "capture/maps.h"
#include "capture/remote.h"

enum coverage {
	COVERED,	   /* the probes were there before the process used its runtime */
	STARTED_MEANWHILE, /* it may have outrun them, but not the start of the trace */
	STARTED_EARLIER,
};

struct thread {
	u32 tid;
	GPtrArray *peeks;     /* for its next call or return */
	GQueue calls;	      /* that have not returned, innermost first */
	u32 stack;	      /* of its next call or doorbell */
	GHashTable *glimpses; /* for its next snapshot, by address; or NULL */
	/* Of the last thing that the driver allocated or imported for it */
	struct memory driver_memory;
	/* The last code object that it offered from memory */
	GBytes *image;
	u64 image_address;
};

struct process {
	struct decoder *decoder;
	struct process_event identity;
	enum coverage coverage;
	enum level level;
	GSList *raised_for; /* those who want that above the decoder's */
	u64 released_at;
	u64 packets;	/* that its AQL rings were seen to pass */
	u32 id;		/* 0 until it is in the trace */
	bool inspected; /* since it first used a probed library */
	bool sees_driver;
	u64 loader_debug;
	char *runtime;
	GList link;
	void *source_data;
	struct budget *budget;
	u64 lost; /* how often events of its own were */

	struct credentials user;
	int memory;
	struct remote *remote; /* or NULL */
	int root;
	int mount_namespace; /* keeps @root's mounts after the process has gone */

	GHashTable *threads;
	struct thread *recent_thread;
	GHashTable *agents;
	struct queues *queues;
	struct signals *signals;
	struct code *code;
	struct placement *placement;
	struct buffers *buffers;
	struct rings *rings;
	struct stacks *stacks;
	struct devices *devices;
	struct mishaps *mishaps; /* or NULL */
	bool failed;		 /* its queues have been halted, so they are not hung */
};

struct process *process_new(struct decoder *decoder, const struct process_event *identity);
/* @end is NULL if it outlives the trace. */
void process_free(struct process *process, struct record *end);

/* Those with which any process or thread opens files */
int process_credentials(u32 pid, struct credentials *user);
/* Gains access to its files, and to its memory unless it has that already. */
int process_open(struct process *process);
/* Once its probes are in place: puts it in the trace, with what it already has. */
void process_adopt(struct process *process, GArray *maps, const char *runtime);
/* Puts it in the trace, if it is not there yet. */
void process_announce(struct process *process, bool attached_late);

/* For one that is in the trace, once its probes have been changed to suit. */
void process_set_level(struct process *process, enum level level);

int process_read(struct process *process, u64 address, void *buffer, size_t size);
/* At most @size bytes with the NUL, or NULL. */
char *process_read_text(struct process *process, u64 address, size_t size);
/* As maps_read(), but also empty if the process has had its share of that. */
GArray *process_maps(struct process *process);

/* NULL if there is no room for another. */
struct thread *process_thread(struct process *process, u32 tid);

void process_count_lost(struct process *process, const char *source, u64 count);

/* Changes whenever one of its events may have been lost, but not for another process's doing. */
static inline u64 process_losses(const struct process *process)
{
	return process->lost + process->decoder->lost_by_anyone;
}

/* GLib's direct hash tables hold integers as pointers. */
static inline void *as_key(u64 number)
{
	return (void *)(size_t)number;
}

#endif
