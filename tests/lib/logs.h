/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Lines of logs, and the incidents that are read from them. */
#ifndef GPUTRACE_TESTS_LOGS_H
#define GPUTRACE_TESTS_LOGS_H

#include "diagnose/log.h"

#define PAGE 0x7e51c0a04000ULL

#define ROCR(node, agent, address)                                                                 \
	"Memory access fault by GPU node-" #node " (Agent handle: " #agent ") on address " address \
	". Reason: Unknown.\n"
#define FAULT ROCR(3, 0x55d0, "0x7e51c0a04000")
#define ECC(address) \
	"Memory access fault by GPU node-3 on address " address ". Reason: DRAM ECC failure.\n"
#define HIP(index)                                                                         \
	":0:rocdevice.cpp :3781: 99 us:  Memory Fault Error [host: n7, GPU index: " #index \
	", faulting addr: 0x0, kernel: axpy(float*)]\n"
#define BLOCK(prefix, pid)                                                                               \
	prefix "amdgpu 0000:c1:00.0: [gfxhub] page fault (src_id:0 ring:24 vmid:8 pasid:32801)\n" prefix \
	       "amdgpu 0000:c1:00.0:  Process heat pid " #pid " thread heat pid 9\n" prefix              \
	       "amdgpu 0000:c1:00.0:   in page starting at address 0x00007e51c0a04000 from client 10\n"
#define HEADLINE(address, pid)                                                                 \
	"gputrace: Memory access fault at " address ", probably in axpy<1, 2>(int), pid " #pid \
	"\n"                                                                                   \
	"gputrace: Memory access fault: use after free (likely)\n  process   heat, pid " #pid "\n"
#define HANG(rank) "gputrace: GPU hang, probably in a barrier, pid 7" #rank ", rank " #rank "\n"
#define NO_HANG	   "gputrace: the GPU's queues have moved again, so that was no hang\n"
#define TRAP                                                                                 \
	"Callback: Queue 0x7e00 aborting with error : HSA_STATUS_ERROR_EXCEPTION: An HSAIL " \
	"operation resulted in a hardware exception. code: 0x1016\n"

GPtrArray *new_list(void);
/* Reads the output of a shell command that runs in tests/logs. */
int read_pipe(const char *command, GPtrArray *incidents);
GPtrArray *from_command(const char *command);
GPtrArray *from_text(const char *text);
struct incident *nth(GPtrArray *incidents, u32 index);
struct fact fact(const struct incident *incident, const char *key);
int count_notes(GPtrArray *incidents, const char *part);

/* A use after free at PAGE, as a trace gives it; and what is left when @text is matched to one. */
struct incident *add_traced(GPtrArray *incidents, s64 rank, s64 pid);
GPtrArray *beside_trace(const char *text);

#endif
