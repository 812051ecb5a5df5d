/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The emulated machine: its options, the identity and clock of each GPU, and its files. */
#ifndef GPUEMU_MACHINE_H
#define GPUEMU_MACHINE_H

#include <glib.h>

#include "types.h"

#define MAX_GPUS	   16
#define VRAM_BYTES	   (64UL << 30)
#define GPU_CLOCK_HZ	   100000000
#define GPU_DEVICE_ID	   0x740f
#define GFX90A		   90010
#define FIRST_RENDER_MINOR 128
#define RENDER_PREFIX	   "/dev/dri/renderD"
#define KFD_PATH	   "/dev/kfd"
#define KFD_SYSFS	   "/sys/devices/virtual/kfd/kfd"
#define NEVER		   G_MAXUINT64

/* Windows of /dev/kfd: the first holds plain registers, the rest one process's doorbells each. */
#define MMIO_WINDOW	 0
#define REGISTER_WINDOWS (1 << 14)

enum read_index_mode {
	READ_INDEX_EARLY,
	READ_INDEX_LATE,
	READ_INDEX_LAZY
};

/* Assumptions about hardware that can be made false. */
enum breakage {
	BREAK_BODIES = 1,
	BREAK_READ_INDEX = 2,
	BREAK_READABLE = 4
};

struct machine {
	int gpus;
	int target; /* gfx_target_version */
	bool small_bar;
	bool logs_code;
	bool driver;
	bool pfnmap;
	enum read_index_mode read_index;
	unsigned int broken; /* enum breakage */
	int kfd_fd;	     /* holds the doorbells */
	int vram_fd;	     /* every render node is a link to this file, which holds the buffers */
};

extern struct machine machine;

u64 now_ns(void);
u64 gpu_ticks(int gpu, u64 time_ns);
u32 gpu_id_of(int gpu);
int pci_bus_of(int gpu);
/* The index of the GPU, or -EINVAL. */
int gpu_by_id(u32 gpu_id);
/* Where a window lies in /dev/kfd. ROCm 5.2 drops the low 32 bits of this offset. */
u64 register_offset(int gpu, int window);

/* Prints "gpuemu: cannot ...: REASON" for errno, and returns it negated. */
G_GNUC_PRINTF(1, 2) int cannot(const char *format, ...);

int namespace_enter(void);
int topology_write(void);
G_GNUC_PRINTF(3, 4) int sysfs_put(const char *directory, const char *name, const char *format, ...);

#endif
