/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What a source of events hands to the decoder: raw copies of the target's packets and arguments.
 * These never reach the disk, so they may change freely.
 */
#ifndef GPUTRACE_EVENT_H
#define GPUTRACE_EVENT_H

#include "api.h"
#include "hsa_abi.h"

enum event_kind {
	EVENT_PACKET,
	EVENT_QUEUE,
	EVENT_PEEK,
	EVENT_AGENT,
	EVENT_CALL,
	EVENT_RETURN,
	EVENT_SIGNAL,
	EVENT_CODE,
	EVENT_IOCTL,
	EVENT_STACK,
	EVENT_GLIMPSE,
	EVENT_FAULT,
	EVENT_QUEUE_ERROR,
	EVENT_KILLED,
	EVENT_PROCESS,
	EVENT_EXIT,
	EVENT_LIBRARY,
	EVENT_HOOK, /* see hook.h */
	EVENT_GAP,  /* this and the next: see agent.h */
	EVENT_LEAVING,
};

/* The ids are the kernel's own, whatever the recorder's pid namespace. */
struct event {
	u64 time;
	union {
		struct {
			u32 tid;
			u32 tgid;
		};
		u64 pid_tgid;
	};
	u32 kind;
	u32 detail;
};

enum packet_detail {
	SEEN_RUNG = 1 << 0,	 /* the doorbell's value is this index */
	SEEN_PASSED = 1 << 1,	 /* the read index was already beyond it */
	SEEN_LAPPED = 1 << 2,	 /* its slot may hold a later packet */
	SEEN_TRUNCATED = 1 << 3, /* the doorbell also covers earlier packets, which were not sent */
	SEEN_SIGNAL = 1 << 4,
	SEEN_ARGUMENTS = 1 << 5,
};

struct packet_event {
	struct event event;
	u64 doorbell;
	u64 index;
	struct aql_packet packet;
};

/* Enough for the longest of HIP's copy kernels. */
#define ARGUMENT_BYTES 128

/* For a packet with SEEN_SIGNAL or SEEN_ARGUMENTS. */
struct long_packet_event {
	struct packet_event seen;
	u64 signal_time; /* after it was read */
	struct hsa_shared_signal signal;
	u8 arguments[ARGUMENT_BYTES];
};

/* Precedes the first packet of a queue, and is repeated now and then. */
struct queue_event {
	struct event event;
	u64 address;
	u64 doorbell_register;
	struct hsa_queue queue;
};

/* Some of the target's memory, for the thread's next call or return. @detail is the length. */
struct peek_event {
	struct event event;
	u64 address;
	u8 bytes[];
};

/*
 * EVENT_AGENT is a peek at the start of an agent object, where a GPU's has its PCI identity. A
 * CPU's is longer than this, so the identity of a neighbour on the heap is out of reach.
 */
#define AGENT_BYTES    512
#define TEXT_BYTES     1024
#define CALL_ARGUMENTS 10

/* @detail is an enum api. @frame is the stack pointer, which pairs a call with its return. */
struct call_event {
	struct event event;
	u64 frame;
	u64 arguments[CALL_ARGUMENTS];
};

struct return_event {
	struct event event;
	u64 frame;
	u64 value;
};

/* What an unwinder needs on x86-64: the stack pointer, and the registers that a call preserves */
struct stack_registers {
	u64 sp;
	u64 bp, bx, r12, r13, r14, r15;
};

#define STACK_PAGES 3

/* For the thread's next call or doorbell. @detail is the length. */
struct stack_event {
	struct event event;
	struct stack_registers registers;
	u8 bytes[STACK_PAGES * 4096];
};

enum signal_detail {
	SIGNAL_OBSERVED,
	SIGNAL_SUBMITTED, /* a copy is about to use it */
};

/* Its time is after the read. */
struct signal_event {
	struct event event;
	u64 handle;
	struct hsa_shared_signal signal;
};

#define URI_BYTES 4096

/* One of the newest entries in the loader's list. It may have been sent before. */
struct code_event {
	struct event event;
	u64 executable;
	u64 load_delta;
	char uri[URI_BYTES];
};

/* A KFD ioctl that succeeded. @detail is its number. */
struct ioctl_event {
	struct event event;
	union kfd_arguments arguments;
};

enum fault_detail {
	FAULT_LOOKED_UP = 1 << 0, /* the mapping's members are set, and zero if there is none */
	FAULT_IN_HEAP = 1 << 1,
	FAULT_IN_STACK = 1 << 2,
};

/*
 * This and the next two end a snapshot. Before them come events like peeks, but of the kind
 * EVENT_GLIMPSE, with what rings.h says. EVENT_KILLED has only a signal's number, in @detail.
 */
struct fault_event {
	struct event event;
	struct kfd_event_data data;
	u64 agent; /* names the GPU, if @data does not */
	struct {
		u64 start;
		u64 end;
		u64 flags; /* the kernel's */
		char name[64];
	} mapping;
};

/* @detail is the hsa_status_t. */
struct queue_error_event {
	struct event event;
	u64 ring; /* or 0 */
};

enum process_detail {
	PROCESS_FOUND,
	PROCESS_FORKED,
	PROCESS_EXECED,
};

/* An address space to trace. The event's time is its epoch, which tells it from all others. */
struct process_event {
	struct event event;
	u64 start_ns;
	u32 pid; /* in the recorder's namespace */
	u32 parent_pid;
	u32 namespace_pid;
	u32 uid;
	u32 gid;
	char name[16];
};

/* EVENT_EXIT has the wait status in @detail, or one of these. */
#define EXIT_UNSEEN  (~0U)
#define EXIT_BY_EXEC (~1U)

/* EVENT_LIBRARY has these. */
enum library_detail {
	LIBRARY_IN_USE = 1 << 0, /* otherwise it has only mapped a file that is new to us */
	LIBRARY_HELD = 1 << 1,	 /* it is stopped until the recorder has looked */
};

#endif
