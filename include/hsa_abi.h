/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What we read of the HSA runtime's memory, on x86-64. Unless a comment says otherwise, a layout
 * is part of the runtime's public ABI, and is the same from ROCm 5.2 to 7.2.
 */
#ifndef GPUTRACE_HSA_ABI_H
#define GPUTRACE_HSA_ABI_H

#include "types.h"

#define SIGNAL_KIND_USER	    1
#define SIGNAL_KIND_DOORBELL	    (-1)
#define SIGNAL_KIND_LEGACY_DOORBELL (-2)

/* amd_signal_t. A signal's handle is its address. */
struct hsa_signal {
	s64 kind;
	s64 value; /* of a doorbell: the address of its register, which must never be read */
	u64 event[2];
	u64 start_ticks;
	u64 end_ticks;
	u64 queue;
	u64 reserved;
};

struct hsa_signal_head {
	s64 kind;
	s64 value;
};

#define SIGNAL_MAGIC 0x71fcca6a3d5d5276ULL

/* The runtime's private wrapper. Its tail is laid out like this only if @magic matches. */
struct hsa_shared_signal {
	struct hsa_signal signal;
	u64 sdma_start_ticks;
	u64 object;
	u64 magic;
	u64 reserved;
	u64 sdma_end_ticks;
};

/* The start of amd_queue_t. */
struct hsa_queue {
	u32 type;
	u32 features;
	u64 ring;
	u64 doorbell;
	u32 slots;
	u32 reserved;
	u64 id;
	u64 reserved2[2];
	u64 write_index;
	u64 reserved3[8];
	u64 read_index;
};

#define QUEUE_SLOTS_MAX (1U << 24)

static inline bool is_doorbell(const struct hsa_signal *signal)
{
	return signal->kind == SIGNAL_KIND_DOORBELL || signal->kind == SIGNAL_KIND_LEGACY_DOORBELL;
}

static inline bool is_plausible_queue(const struct hsa_queue *queue)
{
	return queue->ring && !(queue->ring & 63) && queue->slots &&
	       queue->slots <= QUEUE_SLOTS_MAX && !(queue->slots & (queue->slots - 1));
}

enum aql_type {
	AQL_VENDOR = 0,
	AQL_INVALID = 1,
	AQL_DISPATCH = 2,
	AQL_BARRIER_AND = 3,
	AQL_AGENT_DISPATCH = 4,
	AQL_BARRIER_OR = 5,
};

enum aql_vendor_format {
	AQL_VENDOR_BARRIER_VALUE = 2,
	AQL_VENDOR_EXTENDED_DISPATCH = 3, /* up to ROCm 7.2, an NPU packet */
};

#define AQL_BARRIER_BIT (1 << 0)

struct aql_packet {
	u8 type;
	u8 control;
	u8 vendor_format;
	u8 reserved;
	union {
		struct __attribute__((packed)) {
			u16 workgroup[3];
			u16 reserved2;
			union {
				u32 grid[3];
				struct {
					u32 x;
					u16 y, z;
					u8 size[3];
				} clusters;
			};
			u32 private_bytes;
			u32 group_bytes;
			u64 kernel_object;
			u64 arguments;
		};
		struct __attribute__((packed)) {
			u32 reserved3;
			u64 dependencies[5];
		};
	};
	u64 reserved4;
	u64 completion_signal;
};

/* Its signal is the first dependency, and then come a value, a mask and a condition. */
static inline bool is_barrier_value(const struct aql_packet *packet)
{
	return packet->type == AQL_VENDOR && packet->vendor_format == AQL_VENDOR_BARRIER_VALUE;
}

static inline u64 aql_slot_address(u64 ring, u64 slots, u64 index)
{
	return ring + (index & (slots - 1)) * sizeof(struct aql_packet);
}

/* The values of hsa_status_t that a queue's error handler gets */
enum hsa_queue_status {
	STATUS_APERTURE_VIOLATION = 41,
	STATUS_ILLEGAL_INSTRUCTION = 42,
	STATUS_MEMORY_FAULT = 43,
	STATUS_OUT_OF_RESOURCES = 0x1008,
	STATUS_INVALID_PACKET = 0x1009,
	STATUS_EXCEPTION = 0x1016,
};

/* As against a packet that was rejected before it could run */
static inline bool is_raised_by_kernel(u32 status)
{
	return status == STATUS_APERTURE_VIOLATION || status == STATUS_ILLEGAL_INSTRUCTION ||
	       status == STATUS_EXCEPTION;
}

/* hsa_pitched_ptr_t */
struct hsa_pitched_pointer {
	u64 base;
	u64 pitch;
	u64 slice;
};

enum hsa_batch_type {
	BATCH_LINEAR = 0,
	BATCH_BROADCAST = 1,
	BATCH_SWAP = 2,
};

/* hsa_amd_memory_copy_op_t, newer than ROCm 7.2. With @entries, some members point to arrays. */
struct hsa_batch_operation {
	u16 version;
	u16 type;
	u16 entries;
	u16 traffic_class;
	u64 completion_signal;
	u64 src;
	u64 src_agent;
	u64 dst_agent;
	u64 dst;
	u64 size;
	u64 reserved[9];
};

/* hsa_amd_svm_attribute_pair_t, and hsa_amd_memory_access_desc_t with its 32-bit key. */
struct hsa_pair {
	u64 key;
	u64 value;
};

#define SVM_READ_ONLY	       1
#define SVM_PREFERRED_LOCATION 4
#define SVM_AGENT_ACCESSIBLE   0x200
#define SVM_AGENT_NO_ACCESS    0x202

/* _amdgpu_r_debug and its list, which the runtime keeps for debuggers. */
struct hsa_loader_debug {
	u64 version;
	u64 first;
};

struct hsa_loader_node {
	u64 load_delta;
	u64 uri;
	u64 dynamic;
	u64 next;
	u64 previous;
};

/* KFD's ioctls, by number alone: their argument structures grow from release to release. */
#define KFD_IOCTL_TYPE 'K'

enum kfd_ioctl {
	KFD_CREATE_QUEUE = 0x02,
	KFD_DESTROY_QUEUE = 0x03,
	KFD_GET_CLOCK_COUNTERS = 0x05,
	KFD_UPDATE_QUEUE = 0x07,
	KFD_WAIT_EVENTS = 0x0c,
	KFD_ACQUIRE_VM = 0x15,
	KFD_ALLOC_MEMORY = 0x16,
	KFD_FREE_MEMORY = 0x17,
	KFD_GET_DMABUF_INFO = 0x1c,
};

#define KFD_SMI_EVENTS 0x1f

struct kfd_smi_arguments {
	u32 gpu;
	u32 fd;
};

#define KFD_QUEUE_PM4	0
#define KFD_QUEUE_AQL	2
#define KFD_MEMORY_VRAM (1 << 0)

struct kfd_clock_counters {
	u64 gpu_ticks;
	u64 cpu_ns;
	u64 boottime_ns;
	u64 frequency;
	u32 gpu;
	u32 pad;
};

/* The two that we make ourselves */
#define OPEN_SMI_EVENTS	   _IOWR(KFD_IOCTL_TYPE, KFD_SMI_EVENTS, struct kfd_smi_arguments)
#define GET_CLOCK_COUNTERS _IOWR(KFD_IOCTL_TYPE, KFD_GET_CLOCK_COUNTERS, struct kfd_clock_counters)

union kfd_arguments {
	struct {
		u64 ring;
		u64 write_index_address;
		u64 read_index_address;
		u64 doorbell_offset;
		u32 ring_bytes;
		u32 gpu;
		u32 type;
		u32 percentage;
		u32 priority;
		u32 id;
	} create_queue;
	struct {
		u32 id;
	} destroy_queue;
	struct {
		u64 ring;
		u32 id;
		u32 ring_bytes;
		u32 percentage; /* 0 suspends it */
	} update_queue;
	struct {
		u32 render_node;
		u32 gpu;
	} acquire;
	struct kfd_clock_counters clock;
	struct {
		u64 events;
		u32 count;
	} wait;
	struct {
		u64 address;
		u64 bytes;
		u64 handle;
		u64 mmap_offset;
		u32 gpu;
		u32 flags;
	} alloc;
	struct {
		u64 handle;
	} free;
	struct {
		u64 bytes;
		u64 metadata;
		u32 metadata_bytes;
		u32 gpu;
		u32 flags;
	} dmabuf;
};

/* One entry of WAIT_EVENTS. The caller zeroes it, and only a memory fault sets @gpu. */
struct kfd_event_data {
	u32 not_present;
	u32 read_only;
	u32 no_execute;
	u32 imprecise;
	u64 address;
	u32 gpu;
	u32 error_type;
	u64 reserved[2];
};

/* The offset of a doorbell page in /dev/kfd holds its GPU's id. */
static inline u32 kfd_offset_gpu(u64 offset)
{
	return offset >> 46 & 0xffff;
}

_Static_assert(sizeof(struct hsa_signal) == 64, "");
_Static_assert(offsetof(struct hsa_shared_signal, sdma_end_ticks) == 96, "");
_Static_assert(offsetof(struct hsa_queue, write_index) == 56, "");
_Static_assert(offsetof(struct hsa_queue, read_index) == 128, "");
_Static_assert(offsetof(struct aql_packet, kernel_object) == 32, "");
_Static_assert(sizeof(struct aql_packet) == 64, "");
_Static_assert(sizeof(struct hsa_batch_operation) == 128, "");
_Static_assert(sizeof(struct kfd_event_data) == 48, "");

#endif
