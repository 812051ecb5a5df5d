/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The records of a trace, as the writer takes them and the reader returns them.
 * Documentation/trace-format.md gives their encoding. Numbers here are on disk: never change one.
 *
 * Processes, queues, images, code objects, kernels, operations, stacks and snapshots each have ids
 * that count from 1 and are never reused. 0 means unknown. A GPU goes by KFD's gpu_id, never 0.
 * Text is bytes, not necessarily UTF-8, and a NULL string is written as an empty one.
 */
#ifndef GPUTRACE_TRACE_RECORD_H
#define GPUTRACE_TRACE_RECORD_H

#include "trace/driver.h"
#include "trace/snapshot.h"

#define TRACE_MAJOR 1
#define TRACE_MINOR 4

/* The writer cuts longer strings, and refuses larger blobs. */
#define TRACE_STRING_MAX (256 * KiB)
#define TRACE_BLOB_MAX	 (256 * KiB)

enum record_type {
	/* In state frames */
	RECORD_SESSION = 1,
	RECORD_GPU = 2,
	RECORD_LINK = 3,
	RECORD_PROCESS = 4,
	RECORD_THREAD = 5,
	RECORD_QUEUE = 6,
	RECORD_IMAGE = 7,
	RECORD_IMAGE_DATA = 8,
	RECORD_KERNEL = 9,
	RECORD_CODE_OBJECT = 10,
	RECORD_CODE_UNLOAD = 11,
	RECORD_ALLOC = 12,
	RECORD_FREE = 13,
	RECORD_ACCESS = 14,
	RECORD_PROBE = 15,
	RECORD_STACK = 16,
	RECORD_RING = 17,
	RECORD_HELD_PACKET = 18,
	RECORD_HELD_COPY = 19,
	RECORD_SNAPSHOT = 20,
	RECORD_RESUMED = 21,
	RECORD_FORGOTTEN = 22,
	RECORD_ALARM = 23,

	/* In event frames */
	RECORD_PACKET = 32,
	RECORD_DOORBELL = 33,
	RECORD_PROGRESS = 34,
	RECORD_TRANSFER = 35,
	RECORD_COMPLETION = 36,
	RECORD_CLOCK = 37,
	RECORD_WAIT = 38,
	RECORD_RANGE = 39,
	RECORD_FAULT = 40,
	RECORD_QUEUE_END = 41,
	RECORD_PROCESS_END = 42,
	RECORD_LOST = 43,
	RECORD_DRIVER = 44,
};

enum memory_kind {
	MEMORY_UNKNOWN = 0,
	MEMORY_SYSTEM = 1,
	MEMORY_VRAM = 2,
	MEMORY_MANAGED = 3, /* migrates between the two */
	MEMORY_FILE = 4,
};

struct memory {
	u32 kind;
	u32 gpu; /* whose VRAM */
};

/* The first record. Its time and @realtime_ns are one instant. */
struct record_session {
	u64 realtime_ns;
	u64 sample_period_ns; /* of queue progress and signals */
	const char *host;
	const char *kernel_release;
	const char *boot_id;
	const char *backend;
	const char *level;
	u64 clock_error_ns; /* the most that @realtime_ns is wrong by, or 0 if that is unknown */
};

struct record_gpu {
	u32 gpu;
	u32 index; /* among the GPUs, from 0, in KFD node order */
	u32 kfd_node;
	u32 render_minor;
	u32 compute_units;
	u64 vram_bytes;
	const char *pci;
	const char *arch;
};

struct record_link {
	u32 gpu;
	u32 peer; /* 0: a CPU */
	u32 type; /* KFD's: 2 is PCIe, 11 is xGMI */
	u32 max_mb_per_s;
};

/* One address space: after exec the same pid is a new process. */
struct record_process {
	u32 process;
	u32 pid;	   /* as the recorder sees it */
	u32 namespace_pid; /* as the process sees it */
	u32 parent_pid;
	u32 uid;
	u32 attached_late; /* it used the GPU before its probes were in place */
	u64 start_ns;
	const char *name;
	const char *runtime; /* the library's path */
	/* As its launcher's variables spell them */
	const char *job;
	const char *step;
	const char *rank;
	const char *ranks;
};

struct record_thread {
	u32 process;
	u32 tid;
	const char *name;
};

struct record_queue {
	u32 queue;
	u32 process;
	u32 gpu;
	u32 slots;
	u64 hsa_id;
	u64 ring_address;
	u64 first_index; /* packets below it are not in the trace */
};

/* The contents of a code object, however many times it is loaded. */
struct record_image {
	u32 image;
	u32 kernels;
	u64 bytes;
	const char *arch;
	const char *sha256; /* empty if only the loaded segments could be read */
};

struct record_image_data {
	u32 image;
	u64 offset;
	struct blob data;
};

enum argument_kind {
	ARGUMENT_OTHER = 0,
	ARGUMENT_POINTER = 1,
	ARGUMENT_VALUE = 2,
	ARGUMENT_HIDDEN = 3,
};

/* Little-endian, as on disk. */
struct kernel_argument {
	u32 offset;
	u32 size;
	u32 kind;
};

/* What each wave of a kernel is allotted. All are unknown if @vgprs is 0. */
struct registers {
	u32 vgprs;
	u32 accum_vgprs;
	u32 sgprs;
};

struct record_kernel {
	u32 kernel;
	u32 image;
	u64 descriptor; /* its address in the image */
	const char *symbol;
	const char *name;	    /* demangled */
	struct blob arguments;	    /* an array of struct kernel_argument, perhaps unaligned */
	struct blob argument_names; /* in the same order, each ending with a NUL, and often empty */
	struct registers registers;
};

struct record_code_object {
	u32 code_object;
	u32 process;
	u32 image; /* 0 if it could not be read */
	u32 gpu;
	u32 before_attach;
	u64 load_address;
	const char *uri;
	u64 bytes; /* from @load_address on */
	u32 stack;
	const char
		*replaces; /* the SHA-256 of what the program asked to load, if that was another */
};

struct record_code_unload {
	u32 code_object;
	u32 stack;
};

enum buffer_origin {
	BUFFER_ALLOCATED = 1,
	BUFFER_LOCKED = 2, /* @alias is the address that the GPU uses */
	BUFFER_IPC = 3,
	BUFFER_INTEROP = 4,
	BUFFER_RESERVED = 5, /* addresses with nothing behind them */
	BUFFER_HANDLE = 6,   /* memory with no address: @address is its handle */
	BUFFER_IMPORTED_HANDLE = 7,
	BUFFER_MAPPED = 8, /* @alias is the handle that it maps */
	BUFFER_MANAGED = 9,
	BUFFER_FOUND = 10, /* a block of VRAM that was there at the attach */
};

/* RECORD_ALLOC and RECORD_FREE. A free of a buffer that predates the trace has @bytes 0. */
struct record_buffer {
	u32 process;
	u32 tid;
	u32 origin;
	struct memory memory;
	u64 address;
	u64 bytes;
	u64 alias;
	u32 stack; /* of the call. Its RECORD_STACK may come much later, or never */
};

enum access_kind {
	ACCESS_ALLOW = 1,     /* hsa_amd_agents_allow_access */
	ACCESS_MAPPING = 2,   /* hsa_amd_vmem_set_access: @value is the permission */
	ACCESS_ATTRIBUTE = 3, /* hsa_amd_svm_attributes_set: @attribute and @value, or @gpu */
	ACCESS_EXPORT = 4,    /* hsa_amd_ipc_memory_create */
};

/* One for each agent or attribute of the call. */
struct record_access {
	u32 process;
	u32 tid;
	u32 kind;
	u32 gpu; /* 0: a CPU, or none */
	u64 address;
	u64 bytes;
	u64 attribute;
	u64 value;
};

/* What could not be observed, so that it never looks like a quiet GPU. */
struct record_probe {
	u32 process; /* 0: all */
	u32 attached;
	const char *name;
	const char *detail;
};

/* A host call stack, without the runtime's own frames. See trace/stack.h. */
struct record_stack {
	u32 stack;
	u32 truncated;	   /* its outermost callers are missing */
	const char *entry; /* the function by which it entered the runtime, such as hipFree */
	struct blob frames;
};

/* What a recording of limited size has dropped so far. Each replaces the last. */
struct record_forgotten {
	u64 events_before; /* a time, or 0 */
	u64 images;	   /* whose contents are gone */
	u64 kernels;
	u64 freed_buffers;
	u64 live_buffers;
	u64 other;
};

enum packet_kind {
	PACKET_UNKNOWN = 0, /* consumed before it was read, and not a dispatch */
	PACKET_DISPATCH = 1,
	PACKET_BARRIER_AND = 2,
	PACKET_BARRIER_OR = 3,
	PACKET_BARRIER_VALUE = 4,
	PACKET_VENDOR = 5,
	PACKET_AGENT_DISPATCH = 6,
};

enum packet_flags {
	/* The doorbell's value was this packet's index. Otherwise a later index covered it. */
	PACKET_RUNG = 1 << 0,
	/* It starts only when all earlier packets of its queue have finished. */
	PACKET_ORDERED = 1 << 1,
	/* The GPU had reset the header, so PACKET_ORDERED is unknown, and clear. */
	PACKET_CONSUMED = 1 << 2,
	/* It was waiting at the attach: its thread and submit time are unknown. */
	PACKET_BEFORE_ATTACH = 1 << 3,
	/* A barrier that names signals, so it may take any time. */
	PACKET_WAITS = 1 << 4,
	/* One of HIP's copy or fill kernels. A RECORD_TRANSFER with its @operation precedes it. */
	PACKET_TRANSFER = 1 << 5,
};

/*
 * An AQL packet, at the time and on the thread of the doorbell that showed it. Each index of a
 * queue appears at most once, but not always in order.
 */
struct record_packet {
	u32 queue;
	u32 tid;
	u32 kind;
	u32 flags;
	u64 index;
	u64 operation; /* nonzero if it has a completion signal or is a transfer */
	u32 kernel;
	u32 grid[3];
	u32 workgroup[3];
	u32 private_bytes;
	u32 group_bytes;
};

/*
 * A doorbell that has no PACKET_RUNG record, usually because another thread's had already shown
 * its packet. A packet was submitted by the doorbell with the lowest index at or above its own,
 * and cannot have started before the earliest such doorbell.
 */
struct record_doorbell {
	u32 queue;
	u32 tid;
	u64 index;
};

/* The read index reached @read_index during the @window_ns before this record's time. */
struct record_progress {
	u32 queue;
	u64 read_index;
	u64 window_ns;
};

enum transfer_kind {
	TRANSFER_COPY = 1,
	TRANSFER_FILL = 2,
	TRANSFER_PREFETCH = 3,
};

enum transfer_call {
	CALL_KERNEL = 1, /* see PACKET_TRANSFER */
	CALL_ASYNC = 2,
	CALL_ON_ENGINE = 3,
	CALL_RECT = 4,
	CALL_BATCH = 5,
	CALL_SYNC = 6,
	CALL_FILE = 7,
	CALL_PREFETCH = 8,
};

/* One of the @parts of a copy or fill, which are adjacent. Its time is that of the call. */
struct record_transfer {
	u32 process;
	u32 tid;
	u64 operation;
	u32 part;
	u32 parts;
	u32 kind;
	u32 call;
	u32 gpu;	 /* that does the work, if known */
	u32 engine_mask; /* CALL_ON_ENGINE */
	struct memory src_memory;
	struct memory dst_memory;
	u64 src; /* an offset, in a file */
	u64 dst;
	u64 bytes;
};

/*
 * An operation had finished by this record's time; at most one for each. It was last seen
 * unfinished @window_ns earlier, or never if that is 0. The ticks are 0 unless @gpu stamped them.
 */
struct record_completion {
	u64 operation;
	u64 window_ns;
	u32 gpu;
	u64 start_ticks;
	u64 end_ticks;
};

/* The GPU's counter at this record's time. */
struct record_clock {
	u32 gpu;
	u64 ticks;
};

/* The beginning or end of a thread's wait. Either may be missing at the edges of a trace. */
struct record_wait {
	u32 process;
	u32 tid;
	u32 end;
	u32 signals;
	u64 signal; /* the first */
};

enum range_action {
	RANGE_MARK = 1,
	RANGE_PUSH = 2,
	RANGE_POP = 3,
	RANGE_START = 4,
	RANGE_STOP = 5,
};

struct record_range {
	u32 process;
	u32 tid;
	u32 action;
	u64 id; /* pairs a start with its stop, on any thread */
	const char *text;
};

enum fault_flags {
	FAULT_NOT_PRESENT = 1 << 0,
	FAULT_READ_ONLY = 1 << 1,
	FAULT_NO_EXECUTE = 1 << 2,
	FAULT_IMPRECISE = 1 << 3,
};

/* KFD's numbers */
enum fault_error {
	FAULT_ERROR_SRAM_ECC = 1,
	FAULT_ERROR_POISON = 2,
	FAULT_ERROR_HANG = 3,
};

/* A VM fault, when the runtime heard of it. */
struct record_fault {
	u32 process;
	u32 gpu;
	u32 flags;
	u32 error_type; /* enum fault_error */
	u64 address;
	u32 snapshot;
};

/* Nothing of this queue runs after this time, finished or not. */
struct record_queue_end {
	u32 queue;
};

/* Likewise for a process, which exited or called exec. */
struct record_process_end {
	u32 process;
	u32 exec;
	u32 wait_status;
	u32 status_unknown;
};

struct record_lost {
	u64 count;
	const char *source;
};

struct record {
	u32 type;
	u64 time; /* CLOCK_BOOTTIME; close to ascending, see trace_writer_advance() */
	union {
		struct record_session session;
		struct record_gpu gpu;
		struct record_link link;
		struct record_process process;
		struct record_thread thread;
		struct record_queue queue;
		struct record_image image;
		struct record_image_data image_data;
		struct record_kernel kernel;
		struct record_code_object code_object;
		struct record_code_unload code_unload;
		struct record_buffer buffer;
		struct record_access access;
		struct record_probe probe;
		struct record_stack stack;
		struct record_ring ring;
		struct record_held_packet held_packet;
		struct record_held_copy held_copy;
		struct record_snapshot snapshot;
		struct record_resumed resumed;
		struct record_forgotten forgotten;
		struct record_packet packet;
		struct record_doorbell doorbell;
		struct record_progress progress;
		struct record_transfer transfer;
		struct record_completion completion;
		struct record_clock clock;
		struct record_wait wait;
		struct record_range range;
		struct record_fault fault;
		struct record_queue_end queue_end;
		struct record_process_end process_end;
		struct record_lost lost;
		struct record_driver driver;
		struct record_alarm alarm;
	};
};

#endif
